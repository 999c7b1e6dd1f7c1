/* `hone compile`, for the calls that build on it. */
#pragma once

#include "api/handle.h"

/* Takes options that options_read has checked. Unless `read` is NULL it gets a new array of the
 * paths that were read, as from inputs_files. */
json_t *compile_folder(hone *h, const hone_option *options, GPtrArray **read, GError **error);
