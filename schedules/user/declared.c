#include "schedules/user/declared.h"

#include "schedules/user/knobs.h"

static bool declares(const Declaration *declaration, const Workload *workload) {
    for (int i = 0; i < declaration->size_count; i++)
        if (declaration->sizes[i].value != workload->size[i])
            return false;
    return true;
}

const Declaration *declaration_of(const Workload *workload) {
    const Declared *declared = declared_of(workload);
    if (declares(&declared->declaration, workload))
        return &declared->declaration;
    const GSList *link = declared->resized;
    while (link && !declares(link->data, workload))
        link = link->next;
    return link ? link->data : NULL;
}

static void declaration_free(gpointer declaration) {
    declaration_clear(declaration);
    g_free(declaration);
}

/* Shapes, knobs and constraints all follow from the sizes, so the pragmas are read again. */
static bool check(const Workload *workload, GError **error) {
    Declared *declared = declared_of(workload);
    if (declaration_of(workload))
        return true;
    Declaration *resized = g_new0(Declaration, 1);
    if (!declaration_read(
            resized, declared->pragmas,
            &(Sizing){.values = workload->size, .any_text = declared->declaration.any_text},
            error)) {
        declaration_free(resized);
        return false;
    }
    declared->resized = g_slist_prepend(declared->resized, resized);
    return true;
}

void declared_add_knobs(const Problem *problem, Space *space) {
    const Space *own = declaration_of(&problem->workload)->space;
    for (const Knob *knob = own->knobs; knob < own->knobs + own->knob_count; knob++) {
        if (knob->labels)
            space_add_word_knob(space, knob->name, (const char *const *)knob->labels, knob->count,
                                knob->rebuilds);
        else
            space_add_knob(space, knob->name, knob->values, knob->count, knob->rebuilds);
    }
    space->start = own->start;
}

static bool valid(const Schedule *schedule) {
    return !knobs_broken(declaration_of(&schedule->problem.workload), schedule->knobs);
}

/* The knobs themselves, so that the results of an earlier version can inform the search. */
static void features(const Schedule *schedule, float *values) {
    for (int i = 0; i < schedule->template->feature_count; i++)
        values[i] = (float)schedule->knobs[i];
}

const char *declared_keep(Declared *declared, char *text) {
    const char *kept = g_string_chunk_insert(declared->declaration.strings, text);
    g_free(text);
    return kept;
}

Workload declared_describe(Declared *declared, const GPtrArray *pragmas, const Directive *origin) {
    const Declaration *declaration = &declared->declaration;
    Workload workload = {.op = &declared->op};
    declared->pragmas = pragmas;
    declared->template.add_knobs = declared->template.add_knobs ?: declared_add_knobs;
    declared->template.valid = valid;
    declared->template.feature_count = declaration->space->knob_count;
    declared->template.features = features;
    declared->templates[0] = &declared->template;
    for (int i = 0; i < declaration->size_count; i++) {
        workload.size[i] = declaration->sizes[i].value;
        declared->sizes[i] = (Parameter){
            declaration->sizes[i].name, i, 1, true, INT64_MIN, INT64_MAX, .doubling = 1};
        declared->parameters[i] = &declared->sizes[i];
    }
    declared->op.parameters = declared->parameters;
    declared->op.origin =
        declared_keep(declared, g_strdup_printf("%s:%d", origin->file, origin->line));
    declared->op.templates = declared->templates;
    declared->op.check = check;
    declared->op.fallible = true;
    return workload;
}

json_t *declared_sizes_to_json(const Workload *workload) {
    json_t *sizes = json_array();
    for (int i = 0; i < declared_of(workload)->declaration.size_count; i++)
        json_array_append_new(sizes, json_integer(workload->size[i]));
    return sizes;
}

void declared_sizes_from_json(const json_t *json, int64_t sizes[MAX_KEYS]) {
    for (int i = 0; i < MAX_KEYS; i++)
        sizes[i] = json_integer_value(json_array_get(json, i));
}

json_t *declared_sizes_in(const char *spelling) {
    json_t *sizes = json_object();
    g_auto(GStrv) words = g_strsplit(spelling, " ", -1);
    for (char **word = words; *word; word++) {
        g_auto(GStrv) pair = g_strsplit(*word, "=", 2);
        if (pair[0] && pair[1])
            json_object_set_new(sizes, pair[0], json_integer(g_ascii_strtoll(pair[1], NULL, 10)));
    }
    return sizes;
}

void declared_clear(Declared *declared) {
    declaration_clear(&declared->declaration);
    g_slist_free_full(g_steal_pointer(&declared->resized), declaration_free);
}
