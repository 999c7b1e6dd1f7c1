/* The file that an export or a report goes to. */
#pragma once

#include "base/error.h"

#include <stdio.h>

typedef struct {
    const char *path;
    FILE *file;
    char *draft; /* where it is written until it is whole; NULL for a link, pipe or device */
} Output;

/* Refuses a path that the call reads. `inputs` is of Input, and may be NULL. */
bool output_open(Output *output, const char *path, const hone_option *options,
                 const GPtrArray *inputs, GError **error);

/* Puts the file in place if it is `whole` and every write worked; else leaves what was there. */
bool output_close(Output *output, bool whole, GError **error);
