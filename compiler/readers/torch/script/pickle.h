/* Reads a pickle as plain data. Calls and objects are recorded as they stand and never run. */
#pragma once

#include "base/error.h"

#include <stdint.h>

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

/* Refuses, as HONE_UNSUPPORTED and by name, any global that TorchScript itself does not write. */
Pickle *pickle_read(const uint8_t *bytes, size_t size, GError **error);
void pickle_free(Pickle *pickle);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pickle, pickle_free)
