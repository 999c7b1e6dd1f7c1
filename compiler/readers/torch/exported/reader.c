/* A .pt2 file as a whole, and the names of its outputs. */
#include "compiler/readers/torch/exported/exported.h"

enum { SCHEMA_MAJOR = 8 };

static json_t *parse_text(const json_t *text) {
    return json_loads(text_of(text), 0, NULL);
}

/* The leaves of a pytree in order, each named by the keys and positions that lead to it. */
static void name_leaves(const json_t *tree, const char *path, GPtrArray *names) {
    if (!json_is_string(member(tree, "type"))) {
        g_ptr_array_add(names, g_strdup(path ? path : "output"));
        return;
    }
    g_autoptr(json_t) keys = parse_text(member(tree, "context"));
    const json_t *children = member(tree, "children_spec");
    for (size_t i = 0; i < json_array_size(children); i++) {
        const char *key = json_string_value(json_array_get(keys, i));
        g_autofree char *name = !key || !*key
                                    ? g_strdup_printf("%.200s_%zu", path ? path : "output", i)
                                : path ? g_strdup_printf("%.200s_%s", path, key)
                                       : g_strdup(key);
        name_leaves(json_array_get(children, i), name, names);
    }
}

static GPtrArray *output_names(const json_t *module) {
    const json_t *root = json_array_get(member(module, "module_call_graph"), 0);
    g_autoptr(json_t) spec = parse_text(member(root, "signature", "out_spec"));
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    name_leaves(json_array_get(spec, 1), NULL, names);
    return names;
}

/* What the model writes to its inputs is not handed back: a compiled model only reads them. */
static void add_outputs(const Frame *frame, const json_t *module) {
    Builder *b = frame->b;
    const json_t *specs = member(module, "signature", "output_specs");
    g_autoptr(GPtrArray) names = output_names(module);
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    builder_name(b, "the model's outputs");
    for (size_t i = 0, leaf = 0; !b->error && i < json_array_size(specs); i++) {
        const json_t *argument = member(json_array_get(specs, i), "user_output", "arg");
        Aten x = argument ? frame_read(frame, argument) : (Aten){0};
        leaf += argument != NULL;
        if (x.kind == ATEN_NONE || x.kind == ATEN_STRING)
            continue;
        GString *name = g_string_new(leaf <= names->len ? names->pdata[leaf - 1] : "output");
        while (g_hash_table_contains(taken, name->str))
            g_string_append_printf(name, "_%zu", leaf - 1);
        build_output(b, name->str, aten_value(b, x));
        g_hash_table_add(taken, g_string_free(name, FALSE));
    }
    build_expect(b, g_hash_table_size(taken), "there are none");
}

static void refuse_state(Builder *b, const json_t *specs) {
    for (size_t i = 0; i < json_array_size(specs); i++) {
        const json_t *name = member(json_array_get(specs, i), "buffer_mutation", "buffer_name");
        name =
            name ? name : member(json_array_get(specs, i), "parameter_mutation", "parameter_name");
        if (name)
            aten_refuse_state(b, text_of(name));
    }
}

void exported_read(Builder *b, Archive *archive, const InputOverrides *overrides) {
    g_autoptr(json_t) program = exported_json(b, archive, "models/model.json");
    const json_t *module = member(program, "graph_module"), *graph = member(module, "graph");
    json_int_t version = json_integer_value(member(program, "schema_version", "major"));
    if (build_expect(b, graph, "models/model.json holds no graph") && version != SCHEMA_MAJOR)
        build_fail(b, HONE_UNSUPPORTED,
                   "the file has version %" JSON_INTEGER_FORMAT
                   " of the format, and hone reads version %d",
                   version, SCHEMA_MAJOR);
    require_known_targets(b, graph);
    refuse_state(b, member(module, "signature", "output_specs"));
    int nodes_read = 0;
    g_auto(Frame) frame = frame_new(b, graph, 0, &nodes_read);
    define_weights(&frame, archive, member(module, "signature", "input_specs"));
    define_inputs(&frame, program, overrides);
    frame_run(&frame);
    add_outputs(&frame, module);
}
