/* How a pickle describes a tensor. */
#include "compiler/readers/torch/aten.h"
#include "compiler/readers/torch/pickle.h"

const Pickled *pickled_item(const Pickled *whole, guint at, PickledKind kind) {
    const Pickled *item =
        whole && whole->items && at < whole->items->len ? whole->items->pdata[at] : NULL;
    return item && item->kind == kind ? item : NULL;
}

const Pickled *pickled_part(Builder *b, const Pickled *whole, guint at, PickledKind kind,
                            const char *tensor) {
    static const Pickled NOTHING = {.text = ""};
    const Pickled *item = pickled_item(whole, at, kind);
    build_expect(b, item, "the pickle is damaged: it misdescribes the tensor \"%s\"", tensor);
    return item ?: &NOTHING;
}

/* The call starts (("storage", type, key, ...), offset, sizes, strides). */
const char *pickled_tensor(Builder *b, const Pickled *call, const char *name,
                           StoredTensor *tensor) {
    const Pickled *storage = pickled_part(b, call, 0, PICKLED_STORAGE, name);
    const Pickled *sizes = pickled_part(b, call, 2, PICKLED_TUPLE, name);
    const Pickled *strides = pickled_part(b, call, 3, PICKLED_TUPLE, name);
    const char *type = pickled_part(b, storage, 1, PICKLED_GLOBAL, name)->text;
    *tensor = (StoredTensor){.dtype = aten_storage_type(type),
                             .offset = pickled_part(b, call, 1, PICKLED_INT, name)->integer,
                             .rank = sizes->items ? (int)sizes->items->len : 0};
    if (!tensor->dtype)
        build_fail(b, HONE_UNSUPPORTED, "the tensor \"%s\" is in a %s, a type that hone lacks",
                   name, type);
    if (!build_expect(b, tensor->rank <= MAX_RANK, "the tensor \"%s\" has more than %d dimensions",
                      name, MAX_RANK))
        return NULL;
    for (int axis = 0; axis < tensor->rank; axis++) {
        tensor->sizes[axis] = pickled_part(b, sizes, axis, PICKLED_INT, name)->integer;
        tensor->strides[axis] = pickled_part(b, strides, axis, PICKLED_INT, name)->integer;
    }
    const char *key = pickled_part(b, storage, 2, PICKLED_TEXT, name)->text;
    return b->error ? NULL : key;
}
