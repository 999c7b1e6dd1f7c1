/* The INPUT arguments of a call: workloads, files of them, models, AutoTVM logs and kernels. */
#pragma once

#include "compiler/program.h"

typedef struct {
    const char *name;  /* as the user gave it; borrowed from the options */
    GArray *tasks;     /* of Task: the distinct workloads */
    GArray *workloads; /* of Workload, in order with repeats; NULL for a model */
    Program *program;  /* NULL unless a model */
} Input;

/* Opens every "input", as a GPtrArray of Input that may be empty. */
GPtrArray *inputs_open(const hone_option *given, const Target *target, const Observer *observer,
                       GError **error);

/* Fails unless they can all be tuned and compiled for the target, with those options. */
bool inputs_suit(const GPtrArray *inputs, const hone_option *options, const Target *target,
                 GError **error);

/* The paths of all the files that a call with these options reads: those of its `inputs`, which may
 * be NULL, and of its records. */
GPtrArray *inputs_files(const hone_option *options, const GPtrArray *inputs);
