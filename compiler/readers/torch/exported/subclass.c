/* Weights of a tensor subclass, as torchao's quantisers leave them. Each is a file of torch.save,
 * and the graph takes the plain tensors inside it by name. */
#include "compiler/readers/torch/exported/exported.h"
#include "compiler/readers/torch/pickle.h"

/* A subclass's settings name its own classes and PyTorch's types, and are never looked at. */
static const char *const GLOBALS[] = {"collections.OrderedDict", "torch.*", "torchao.*", NULL};

enum { STATE_ARGUMENT = 3, MOST_PARTS = 64 };

static bool is_call(const Pickled *item, const char *name) {
    return item->kind == PICKLED_CALL && g_str_equal(item->text, name);
}

static Aten read_part(Builder *b, Archive *archive, const Pickled *call, const char *name) {
    StoredTensor layout;
    const char *key = pickled_tensor(b, call, name, &layout);
    g_autofree char *entry = g_strconcat("data/", key, NULL);
    Aten part = aten_tensor(b, key ? archive_tensor(b, archive, entry, &layout, name) : NULL);
    part.tensor->read_only = true;
    return part;
}

static Aten read_parts(Builder *b, Archive *archive, const Pickled *root, const char *name) {
    const Pickled *state = is_call(root, "torch._tensor._rebuild_from_type_v2")
                               ? pickled_item(root, STATE_ARGUMENT, PICKLED_DICT)
                               : NULL;
    Aten items[2 * MOST_PARTS];
    int count = 0;
    for (guint i = 0; state && i < MIN(state->items->len, G_N_ELEMENTS(items)); i += 2) {
        const Pickled *key = pickled_item(state, i, PICKLED_TEXT),
                      *part = state->items->pdata[i + 1];
        if (key && is_call(part, "torch._utils._rebuild_tensor_v2")) {
            items[count++] = aten_string(b, key->text);
            items[count++] = read_part(b, archive, part, name);
        }
    }
    if (!count)
        build_fail(b, HONE_UNSUPPORTED,
                   "%s is neither a plain tensor nor a subclass that holds some; save the model "
                   "after run_decompositions()",
                   name);
    return aten_list(b, items, count);
}

Aten read_subclass(Builder *b, Archive *outer, const char *entry, const char *name) {
    g_autoptr(Archive) archive = archive_open_entry(b, outer, entry);
    GBytes *bytes = archive ? archive_read(b, archive, "data.pkl") : NULL;
    if (!bytes)
        return (Aten){0};
    g_autoptr(GError) error = NULL;
    g_autoptr(Pickle) pickle =
        pickle_read(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), GLOBALS, &error);
    if (pickle)
        return read_parts(b, archive, pickle->root, name);
    build_fail(b, (hone_status)error->code, "%s: %s; save the model after run_decompositions()",
               name, error->message);
    return (Aten){0};
}
