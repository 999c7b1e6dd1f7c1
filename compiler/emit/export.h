/* How a program calls a user's kernel in a folder that was compiled from it. */
#pragma once

#include "compiler/emit/emitter.h"
#include "measure/toolchain.h"

/* Whether the folder is such a one. */
bool emitter_exports(const Emitter *emitter);

/* The linker's name for the user's own function; empty if the library does not export that.
 * The toolchain is that of the emitter's target. */
char *export_symbol(const Emitter *emitter, Toolchain *toolchain, GError **error);

/* NAME_call, which takes the sizes that differ and then the kernel's arguments. */
void export_declare_call(Code *code, const Emitter *emitter);
void export_define_call(Code *code, const Emitter *emitter);
