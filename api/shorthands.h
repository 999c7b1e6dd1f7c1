/* What users type in place of an option. */
#pragma once

#include "base/error.h"

/* A copy of the options, with the same values, in which source files that declare no kernel are the
 * "source-file"s of the one that does, and a formula's lists of sizes are "dim"s. */
hone_option *shorthands_expand(const hone_option *options, GError **error);
