/* From a program and a plan to a folder. No record is read here. */
#pragma once

#include "compiler/plan/plan.h"

typedef struct {
    const char *folder;
    const char *name;        /* prefixes files and symbols */
    const GPtrArray *inputs; /* of char: paths that must not be replaced; may be NULL */
    const Observer *observer;
    bool quiet;            /* it is part of other work, which shows its own progress */
    bool without_spares;   /* speed matters only at the sizes that it is tuned for */
    GPtrArray *step_nodes; /* unless NULL, gets the Node of each step, or the first of several */
} CompileOptions;

/* Writes the whole folder or nothing, and returns what `hone compile --json` prints. */
json_t *program_compile(const Program *program, const Plan *plan, const CompileOptions *options,
                        GError **error);

/* The name becomes a C type, and the start of symbols and file names. */
bool compile_check_name(const char *name, GError **error);
