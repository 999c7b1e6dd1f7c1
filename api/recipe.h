/* What decides the bytes of a compiled folder. Part of it is known before the input is read: the
 * recipe. The rest is the further files that reading comes upon. Lists of those are as
 * recipe_list_further makes them. */
#pragma once

#include "api/digest.h"

/* The digest of this build of hone, the compilers, the machine, the options, the inputs and the
 * records. It does not depend on a model's folder. */
char *recipe_digest(const hone_option *options, const FileDigests *files, GError **error);

/* From the paths that compile_folder read: each further file, with a null after it. */
GBytes *recipe_list_further(const hone_option *options, const GPtrArray *read);

/* The digest of a recipe and those files together. Unless `changed` is NULL it gets the latest
 * file_change_time among them. */
char *recipe_complete(const char *recipe, const hone_option *options, GBytes *further,
                      const FileDigests *files, int64_t *changed);
