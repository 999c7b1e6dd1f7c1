/* The shared library of a compiled folder, built as its Makefile would. */
#pragma once

#include "compiler/emit/sources.h"
#include "measure/toolchain.h"

/* `sources` is a GArray of SourceFile, which `folder` has too. The library gets `name` there. */
bool library_build(Toolchain *toolchain, const GArray *sources, const char *folder,
                   const char *name, GError **error);
