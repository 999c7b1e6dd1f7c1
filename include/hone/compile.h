/* Compiling an input to a folder of C. */
#ifndef HONE_COMPILE_H
#define HONE_COMPILE_H

#include "core.h"

/* Writes the whole folder or nothing, and answers with its manifest, plus `folder` and a
 * `note` for each kernel. Never writes to the records. */
HONE_API hone_status hone_compile(hone *h, const hone_option *options, char **json);

#endif
