#include "compiler/source.h"

#include "compiler/program_graph.h"

/* A path or an option need not be UTF-8, and must come back as it went in. */
static json_t *list_to_json(const char *const *list) {
    json_t *array = json_array();
    for (; list && *list; list++)
        json_array_append_new(array, json_string_nocheck(*list));
    return array;
}

static const char **list_from_json(const json_t *source, const char *key) {
    const json_t *array = json_object_get(source, key);
    const char **list = g_new0(const char *, json_array_size(array) + 1);
    for (size_t i = 0; i < json_array_size(array); i++)
        list[i] = json_string_value(json_array_get(array, i));
    return list;
}

json_t *source_describe(const char *path, const ModelOptions *options) {
    ModelOptions given = options ? *options : (ModelOptions){0};
    return json_pack("{so so so so so sb}", "path", json_string_nocheck(path), "shapes",
                     list_to_json(given.shapes), "dtypes", list_to_json(given.dtypes), "dims",
                     list_to_json(given.dims), "sizes", list_to_json(given.sizes), "lenient",
                     given.lenient);
}

const json_t *program_source(const Program *program) {
    return program->source;
}

Program *program_from_source(const json_t *source, CustomOps *ops, const json_t *decisions,
                             const Observer *observer, GError **error) {
    g_autofree const char **shapes = list_from_json(source, "shapes");
    g_autofree const char **dtypes = list_from_json(source, "dtypes");
    g_autofree const char **dims = list_from_json(source, "dims");
    g_autofree const char **sizes = list_from_json(source, "sizes");
    ModelOptions options = {
        shapes, dtypes,   dims, sizes, json_is_true(json_object_get(source, "lenient")),
        ops,    decisions};
    return program_from_model(row_text(source, "path") ?: "", &options, observer, error);
}

Program *program_decide(const Program *program, const json_t *decisions, const Observer *observer,
                        GError **error) {
    return program_from_source(program->source, program->ops, decisions, observer, error);
}
