/* The files of a compiled folder that serve its users: manifest, header, Makefile and loader. */
#pragma once

#include "compiler/emit/sources.h"
#include "compiler/emit/staging.h"

/* Also writes the folder include/. `flags` are the C compiler's. */
bool support_write(const Staging *staging, const Variants *variants, const GArray *sources,
                   const char *flags, GError **error);

/* The manifest, but for its list of files. */
json_t *manifest_new(const Variants *variants, const char *compiler);
