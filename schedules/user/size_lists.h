/* The sets of sizes that options such as `--size N=256,1024 --size M=3,5` stand for. */
#pragma once

#include "base/error.h"

enum { MAX_SIZE_SETS = 64 };

/* `lists` has entries NAME=VALUE[,VALUE...], ends with NULL and may be NULL. Gives every
 * combination, with the last list changing fastest, as a GPtrArray of GStrv of NAME=VALUE; there is
 * at least one. Two may still come to the same sizes, as N=4,2*2 does. */
GPtrArray *size_lists_expand(const char *const *lists, GError **error);
