/* A template's version: a checksum of its source, its space and its default. */
#include "base/embedded.h"
#include "schedules/template.h"

#include <string.h>

enum { VERSION_DIGITS = 12, CONSTRAINT_PROBES = 512 };

static void add_text(GChecksum *checksum, const char *text) {
    g_checksum_update(checksum, (const guchar *)text, (gssize)strlen(text) + 1);
}

/* The text, and once each the embedded files that it includes. */
static void add_source(GChecksum *checksum, const char *text, GHashTable *seen) {
    static const char INCLUDE[] = "#include \"";
    add_text(checksum, text);
    while ((text = strstr(text, INCLUDE))) {
        text += strlen(INCLUDE);
        g_autofree char *path = g_strndup(text, strcspn(text, "\""));
        g_autofree char *name = g_path_get_basename(path);
        g_autofree char *ending = g_strconcat("/", name, NULL);
        for (const EmbeddedFile *file = EMBEDDED_FILES; file->path; file++)
            if (g_str_has_suffix(file->path, ending) && g_hash_table_add(seen, (void *)file))
                add_source(checksum, file->text, seen);
    }
}

static void add_knobs(GChecksum *checksum, const Space *space) {
    for (const Knob *knob = space->knobs; knob < space->knobs + space->knob_count; knob++) {
        add_text(checksum, knob->name);
        g_checksum_update(checksum, (const guchar *)knob->values,
                          knob->count * (gssize)sizeof(int64_t));
        for (char **label = knob->labels; label && *label; label++)
            add_text(checksum, *label);
    }
}

/* A constraint is code, so it is known by its verdicts on points spread over the space. */
static void add_constraints(GChecksum *checksum, const Space *space) {
    const uint64_t prime = 2654435761;
    guchar verdicts[CONSTRAINT_PROBES];
    for (int i = 0; i < CONSTRAINT_PROBES; i++) {
        Config config = space_config(space, i * prime);
        verdicts[i] = space_valid(space, &config);
    }
    g_checksum_update(checksum, verdicts, sizeof verdicts);
}

char *template_version(const Template *template, const Problem *problem) {
    if (template->version)
        return g_strdup(template->version);
    /* Machines of one name share their records, even if their caches differ. */
    Target usual = {.isa = problem->target->isa, .l1 = 32 << 10, .l2 = 512 << 10, .l3 = 8 << 20};
    if (target_is_device(problem->target))
        usual = target_of_device(&problem->target->device, 0);
    Problem alike = {problem->workload, &usual, problem->threads};
    g_autoptr(Space) space = template_space(template, &alike);
    Schedule start = schedule_at(&alike, template, space, &space->start);
    g_autofree char *source = schedule_source(&start, &(SourceForm){.name = "kernel"});
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_MD5);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    add_source(checksum, source, seen);
    add_knobs(checksum, space);
    if (!template->space) /* whose verdicts are dear */
        add_constraints(checksum, space);
    return g_strndup(g_checksum_get_string(checksum), VERSION_DIGITS);
}
