/* From a program and a plan to a folder. No record is read here. */
#pragma once

#include "compiler/plan/plan.h"

typedef struct {
    const char *folder;
    const char *name;        /* prefixes files and symbols */
    const GPtrArray *inputs; /* of char: paths that must not be replaced; may be NULL */
    const Observer *observer;
    bool embeds_weights;
    bool quiet;            /* it is part of other work, which shows its own progress */
    bool without_spares;   /* speed matters only at the sizes that it is tuned for */
    GPtrArray *step_nodes; /* unless NULL, gets the Node of each step, or the first of several */
} CompileOptions;

typedef struct {
    const Program *program; /* as the plan's decisions made it */
    const Plan *plan;
} PlannedProgram;

/* One library for all these plans of one input, no two of which have the same target and threads.
 * Writes the whole folder or nothing, and returns what `hone compile --json` prints. */
json_t *programs_compile(const PlannedProgram *planned, int count, const CompileOptions *options,
                         GError **error);

static inline json_t *program_compile(const Program *program, const Plan *plan,
                                      const CompileOptions *options, GError **error) {
    return programs_compile(&(PlannedProgram){program, plan}, 1, options, error);
}

/* The name becomes a C type, and the start of symbols and file names. */
bool compile_check_name(const char *name, GError **error);
