/* Recognises a decoder with a key-value cache from its inputs and outputs. */
#pragma once

#include "compiler/graph/ties.h"

/* Each is the first symbol of its name, or NULL. */
typedef struct {
    Dim past, fresh; /* the tokens in the cache, and the new ones */
    Dim mask; /* the length of an input that covers both, unless something else has its name */
} CacheSizes;

CacheSizes find_cache_sizes(const Graph *graph, const Ties *ties);
