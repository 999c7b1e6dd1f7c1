#include "report/marks.h"

#include "measure/backends/backend.h"

#include <string.h>

const Mark MARKS[] = {{"stale", "whose template, file or compiler has changed since"},
                      {"busy", "timed while other programs took the cores"},
                      {0}};

char *mark_warning(const Mark *mark, const json_t *bests) {
    int count = 0;
    for (size_t i = 0; i < json_array_size(bests); i++)
        count += row_flag(json_array_get(bests, i), mark->name);
    return count
               ? g_strdup_printf("%d of these winners, %s; the next job measures them again first",
                                 count, mark->meaning)
               : NULL;
}

/* This machine, as far as anything has asked. */
typedef struct {
    bool described;
    Target target;
    char *compilers[LANGUAGE_LIMIT];
} Here;

static bool is_here(Here *here, const Target *target) {
    if (!here->described && !backend_for(NULL)->describe(&here->target, NULL))
        *here->target.name = '\0';
    here->described = true;
    return strcmp(here->target.name, target->name) == 0;
}

/* Only this machine's compilers can be asked, and one that does not answer has not changed.
 * A device has the driver that its latest job found. */
static bool has_other_compiler(Here *here, const Problem *problem, const char *recorded) {
    if (recorded && target_is_device(problem->target))
        return strcmp(problem->target->device.driver, recorded) != 0;
    if (!recorded || !is_here(here, problem->target))
        return false;
    for (Language language = 0; language < LANGUAGE_LIMIT; language++) {
        if (language == LANGUAGE_CXX && !workload_needs_cxx(&problem->workload))
            continue;
        if (!here->compilers[language])
            here->compilers[language] = compiler_version(language) ?: g_strdup("");
        if (!*here->compilers[language])
            return false;
    }
    g_autofree char *compiler = compiler_for(&problem->workload, here->compilers[LANGUAGE_C],
                                             here->compilers[LANGUAGE_CXX]);
    return strcmp(compiler, recorded) != 0;
}

static const char *what_changed(const Selection *selection, Here *here, const json_t *row) {
    Target target;
    Problem problem;
    if (!row_problem(selection, row, &target, &problem))
        return NULL;
    const Template *template = problem_find_template(&problem, row_text(row, "template"), NULL);
    g_autofree char *version = template ? template_version(template, &problem) : NULL;
    if (!version || g_strcmp0(version, row_text(row, "template_version")) != 0)
        return g_strcmp0(row_text(row, "template"), "user") == 0 ? "file" : "template";
    return has_other_compiler(here, &problem, row_text(row, "compiler")) ? "compiler" : NULL;
}

void mark_stale(const Selection *selection, const json_t *bests) {
    Here here = {0};
    for (size_t i = 0; i < json_array_size(bests); i++) {
        json_t *best = json_array_get(bests, i);
        const char *changed = what_changed(selection, &here, best);
        json_object_set_new(best, "stale", json_boolean(changed));
        json_object_set_new(best, "changed", text_or_null(changed));
    }
    for (int i = 0; i < LANGUAGE_LIMIT; i++)
        g_free(here.compilers[i]);
}
