/* The folder of built products, shared by every hone of one user and bounded in size. */
#pragma once

#include "base/error.h"

typedef struct {
    char *root;
    char *sources;  /* holds include/, the embedded files of this version of hone */
    char *products; /* named by the checksum of what made them */
    char *compiled; /* whole compiled folders; it may not exist */
} Cache;

/* $HONE_CACHE, else hone in the user's cache folder. */
bool cache_open(Cache *cache, GError **error);
void cache_close(Cache *cache);

/* Removes the least recently used products once they take more than 256 MiB, and what killed
 * processes left behind. */
void cache_trim(const Cache *cache);

/* The same for compiled folders, past $HONE_MODEL_CACHE_MIB or else 4 GiB. */
void cache_trim_compiled(const Cache *cache);

/* Keeps any process from trimming a file or folder away. It is a descriptor with a lock, or -1. */
typedef int CacheHold;
CacheHold cache_hold(const char *path);
void cache_release(CacheHold hold);
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(CacheHold, cache_release, -1)
