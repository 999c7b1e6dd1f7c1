/* The syntax of Kernel Tuner's cache files: one JSON object as Python writes it, whose member
 * "cache" holds an entry for each setting. Only one entry is in memory at a time. */
#pragma once

#include "base/json.h"
#include "db/stream.h"

typedef struct {
    /* Called once, first, with the file's other members. */
    bool (*header)(void *context, json_t *header, GError **error);
    bool (*entry)(void *context, json_t *entry, GError **error);
    void *context;
} CacheVisitor;

/* NaN, Infinity and -Infinity arrive as strings. The closing braces may be missing, as a killed run
 * leaves them. A visitor's error gets the file, and an entry's line and key, in front. */
bool cache_json_read(Stream *stream, const CacheVisitor *visitor, GError **error);
