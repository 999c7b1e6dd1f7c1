/* Parameters, buffers and constants: raw files, described by a configuration in their folder. */
#include "compiler/readers/torch/exported/exported.h"

static const char *const FOLDERS[] = {"weights", "constants"};

typedef struct {
    Builder *b;
    Archive *archive;
    json_t *configs[G_N_ELEMENTS(FOLDERS)];
    GHashTable *loaded; /* a description to its Value, so that tied weights are one constant */
} Weights;

static json_t *read_config(Builder *b, Archive *archive, const char *folder) {
    g_autofree char *name = g_strdup_printf("data/%s/model_%s_config.json", folder, folder);
    if (!archive_has(archive, name))
        build_fail(b, HONE_UNSUPPORTED,
                   "the archive lacks %s, as those from before torch 2.9 do; export the model with "
                   "a later version",
                   name);
    return exported_json(b, archive, name);
}

static Value *read_plain(Weights *w, const char *path, const json_t *meta, const char *name) {
    Builder *b = w->b;
    StoredTensor layout;
    if (!exported_layout(meta, &layout))
        return build_fail(b, HONE_UNSUPPORTED, "%s is not a plain tensor of up to %d dimensions",
                          name, MAX_RANK);
    layout.dtype = exported_dtype(b, member(meta, "dtype"));
    g_autofree char *described = json_dumps(meta, JSON_COMPACT);
    char *key = g_strconcat(path, described, NULL);
    Value *value = g_hash_table_lookup(w->loaded, key);
    value = value ? value : archive_tensor(b, w->archive, path, &layout, name);
    g_hash_table_insert(w->loaded, key, value);
    return value;
}

static Aten read_payload(Weights *w, const char *folder, const json_t *payload, const char *name) {
    g_autofree char *path =
        g_strdup_printf("data/%s/%s", folder, text_of(member(payload, "path_name")));
    if (json_is_true(member(payload, "use_pickle")))
        return read_subclass(w->b, w->archive, path, name);
    Aten weight = aten_tensor(w->b, read_plain(w, path, member(payload, "tensor_meta"), name));
    weight.tensor->read_only = true;
    return weight;
}

static Aten read_weight(Weights *w, const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(FOLDERS); i++)
        if (member(w->configs[i], "config", name))
            return read_payload(w, FOLDERS[i], member(w->configs[i], "config", name), name);
    build_fail(w->b, HONE_INPUT, "the archive lacks the weight %s", name);
    return (Aten){0};
}

static const char *weight_name(const json_t *spec) {
    static const char *const KINDS[][2] = {{"parameter", "parameter_name"},
                                           {"buffer", "buffer_name"},
                                           {"tensor_constant", "tensor_constant_name"}};
    for (size_t i = 0; i < G_N_ELEMENTS(KINDS); i++)
        if (member(spec, KINDS[i][0]))
            return text_of(member(spec, KINDS[i][0], KINDS[i][1]));
    return NULL;
}

void define_weights(Frame *frame, Archive *archive, const json_t *specs) {
    Builder *b = frame->b;
    g_autoptr(json_t) weights = read_config(b, archive, FOLDERS[0]);
    g_autoptr(json_t) constants = read_config(b, archive, FOLDERS[1]);
    g_autoptr(GHashTable) loaded = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Weights w = {b, archive, {weights, constants}, loaded};
    for (size_t i = 0; !b->error && i < json_array_size(specs); i++) {
        const char *name = weight_name(json_array_get(specs, i));
        if (name)
            frame_define(frame, json_array_get(member(frame->graph, "inputs"), i),
                         read_weight(&w, name));
    }
}
