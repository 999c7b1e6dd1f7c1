/* The shared library of a compiled folder, built as its Makefile would. */
#pragma once

#include "compiler/emit/sources.h"
#include "measure/toolchain.h"

/* `sources` is a GArray of SourceFile. */
bool library_build(Toolchain *toolchain, const GArray *sources, const char *path, GError **error);
