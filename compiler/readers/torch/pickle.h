/* Reads a pickle as plain data. Calls and objects are recorded as they stand and never run. */
#pragma once

#include "compiler/readers/torch/archive.h"

typedef enum {
    PICKLED_NONE,
    PICKLED_BOOL,  /* `integer` */
    PICKLED_INT,   /* `integer` */
    PICKLED_FLOAT, /* `real` */
    PICKLED_TEXT,  /* `text` */
    PICKLED_TUPLE,
    PICKLED_LIST,
    PICKLED_DICT,    /* the items are key, value, key, value... */
    PICKLED_GLOBAL,  /* `text` is "module.name" */
    PICKLED_STORAGE, /* a persistent id: the items are those of its tuple */
    PICKLED_CALL,    /* the global `text`, with the items as its arguments */
    PICKLED_OBJECT,  /* of the class `text`; its one item, if any, is its state */
} PickledKind;

/* Items may be shared, and may even contain themselves. */
typedef struct {
    PickledKind kind;
    int64_t integer;
    double real;
    const char *text;
    GPtrArray *items; /* of Pickled; NULL for the kinds that have none */
} Pickled;

typedef struct {
    const Pickled *root;
    GPtrArray *all;
    GStringChunk *texts;
} Pickle;

/* Patterns for the globals that TorchScript itself writes, ending with NULL. */
extern const char *const TORCHSCRIPT_GLOBALS[];

/* Refuses, as HONE_UNSUPPORTED and by name, a global that matches none of the patterns. */
Pickle *pickle_read(const uint8_t *bytes, size_t size, const char *const *globals, GError **error);
void pickle_free(Pickle *pickle);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pickle, pickle_free)

/* NULL unless `whole` has an item there, of that kind. */
const Pickled *pickled_item(const Pickled *whole, guint at, PickledKind kind);

/* The same within the description of a tensor. A wrong item fails, and gives one that is empty. */
const Pickled *pickled_part(Builder *b, const Pickled *whole, guint at, PickledKind kind,
                            const char *tensor);

/* Describes the tensor of a call of _rebuild_tensor_v2 or _rebuild_qtensor, and returns the key of
 * its storage; NULL after a failure. */
const char *pickled_tensor(Builder *b, const Pickled *call, const char *name, StoredTensor *tensor);
