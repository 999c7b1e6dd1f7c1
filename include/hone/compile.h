/* Compiling an input to a folder of C. */
#ifndef HONE_COMPILE_H
#define HONE_COMPILE_H

#include "core.h"

/* Writes the whole folder or nothing, and answers with its manifest, plus `folder` and a
 * `note` for each kernel. Never writes to the records. */
HONE_API hone_status hone_compile(hone *h, const hone_option *options, char **json);

/* The same into the build cache, so it takes no `output`. While the input, the options, the
 * records, the compiler and the machine stay the same, it answers with the same `folder` at once,
 * repeats the notices, and sets `cached`. The folder stays for ten minutes at least, and for as
 * long as any process holds a shared flock on it. Do not write to it. */
HONE_API hone_status hone_compile_cached(hone *h, const hone_option *options, char **json);

/* What the ONNX file `input` declares, even one that hone cannot compile: its `inputs`, its
 * `outputs` and the `initializers` that are inputs too, each with a `name`, a `type` in ONNX's
 * spelling and a `shape` or null, and its `metadata`. */
HONE_API hone_status hone_model_info(hone *h, const hone_option *options, char **json);

#endif
