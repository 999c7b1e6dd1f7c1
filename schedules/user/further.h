/* The further source files of a user's kernel. */
#pragma once

#include "schedules/user/unit.h"

/* An empty list of Unit pointers, which owns what is added to it. */
GPtrArray *units_new(void);

/* Reads the files of `paths`, and those that `#pragma hone source` names in any file, once each.
 * `first` gains their pragmas, code, files and digests, and so speaks for the whole kernel. */
GPtrArray *further_read(Unit *first, const char *const *paths, const char *const *folders,
                        GError **error);
