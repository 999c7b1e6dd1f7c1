/* What a model was read from, so that it can be read again, here or on another machine. */
#pragma once

#include "compiler/program.h"

/* As program_source gives it. `options` may be NULL. */
json_t *source_describe(const char *path, const ModelOptions *options);
