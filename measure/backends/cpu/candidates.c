#include "measure/backends/cpu/candidates.h"

#include "schedules/operators/operator.h"

/* For a build that owns its source and flags. */
static void free_recipe(Build *build) {
    g_free((char *)g_steal_pointer(&build->source));
    g_strfreev((char **)g_steal_pointer(&build->flags));
}

static void object_clear(void *object) {
    free_recipe(object);
    build_clear(object);
}

/* Takes the source. */
static void add_object(GArray *objects, const Build *library, Language language,
                       const char *source) {
    Build object = {source, language,
                    (const char *const *)flags_to_compile(library->flags, language),
                    .kind = BUILD_OBJECT, .fails_once = library->fails_once};
    g_array_append_val(objects, object);
}

/* A candidate of several files has an object for each, so that the cache serves those that a knob
 * does not change. Its library is then left with no source. */
static Build plan_library(const Schedule *schedule, bool tuning, GArray *objects) {
    const Workload *workload = &schedule->problem.workload;
    SourceForm form = {.name = CANDIDATE_NAME, .tuning = tuning, .reference = !tuning};
    g_auto(GStrv) flags = schedule_flags(schedule);
    g_autoptr(GArray) further = schedule_further_sources(schedule);
    Build library = {schedule_source(schedule, &form),
                     workload_needs_cxx(workload) ? LANGUAGE_CXX : LANGUAGE_C,
                     (const char *const *)flags, .kind = BUILD_LIBRARY, .fails_once = tuning};
    if (further->len > 0)
        add_object(objects, &library, workload->op->language, g_steal_pointer(&library.source));
    for (guint i = 0; i < further->len; i++) {
        FurtherSource *source = &g_array_index(further, FurtherSource, i);
        add_object(objects, &library, source->language, g_steal_pointer(&source->text));
    }
    library.flags = (const char *const *)flags_to_build(library.flags, library.language);
    return library;
}

/* The files find each other's names before those of the C library, as they do once sealed. */
static void take_objects(Build *library, const GArray *objects, guint first, guint end) {
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    for (guint i = first; i < end && !library->problem; i++) {
        const Build *object = &g_array_index(objects, Build, i);
        library->problem = g_strdup(object->problem);
        g_strv_builder_add_many(arguments, object->path, NULL);
    }
    g_strv_builder_add(arguments, "-Wl,-Bsymbolic");
    g_strv_builder_addv(arguments, (const char **)library->flags);
    g_strfreev((char **)library->flags);
    library->flags = (const char *const *)g_strv_builder_end(arguments);
}

bool candidates_build(Device *device, const Schedule *schedules, int count, int shipping,
                      Build *builds, GError **error) {
    g_autoptr(GArray) objects = g_array_new(FALSE, FALSE, sizeof(Build));
    g_array_set_clear_func(objects, object_clear);
    g_autofree guint *starts = g_new0(guint, count + 1);
    for (int i = 0; i < count; i++) {
        builds[i] = plan_library(&schedules[i], i >= shipping, objects);
        starts[i + 1] = objects->len;
    }
    bool done =
        toolchain_build(device->toolchain, (Build *)objects->data, (int)objects->len, error);
    for (int i = 0; done && i < count; i++)
        if (!builds[i].source)
            take_objects(&builds[i], objects, starts[i], starts[i + 1]);
    done = done && toolchain_build(device->toolchain, builds, count, error);
    for (int i = 0; i < count; i++)
        free_recipe(&builds[i]);
    return done;
}
