/* A program: any input that can be compiled, read and optimised for no target in particular. */
#pragma once

#include "base/observer.h"
#include "base/target.h"
#include "compiler/readers/custom/ops.h"
#include "schedules/workload.h"

typedef struct Program Program;

/* Each list ends with NULL and may be NULL. Entries are as on the command line. */
typedef struct {
    const char *const *shapes; /* NAME=1x3x224x224 */
    const char *const *dtypes; /* NAME=i32 */
    const char *const *dims;   /* seq=16,64,256 */
    const char *const *sizes;  /* H=720, of a formula */
    bool lenient;   /* ignore entries that name nothing here: they are meant for another input */
    CustomOps *ops; /* may be NULL */
    const json_t *decisions; /* a plan's, for the passes; may be NULL */
} ModelOptions;

/* Whether it is a model file, by its content or else by its ending. */
bool program_is_model(const char *path);

/* Whether it is a .formula file, which is a model too. */
bool program_is_formula(const char *path);

Program *program_from_model(const char *path, const ModelOptions *options, const Observer *observer,
                            GError **error);

/* The same model, read again so that the passes follow a plan's decisions. */
Program *program_decide(const Program *program, const json_t *decisions, const Observer *observer,
                        GError **error);

/* What a model was read from: {path, shapes, dtypes, dims, sizes, lenient}, and `needs_ops` if
 * --op defines some of its operators. NULL for workloads. */
const json_t *program_source(const Program *program);

/* `ops` and `decisions` may be NULL. */
Program *program_from_source(const json_t *source, CustomOps *ops, const json_t *decisions,
                             const Observer *observer, GError **error);

/* Runs each workload once, on operands that are all inputs and outputs of the program. */
Program *program_from_workloads(const Workload *workloads, int count, GError **error);

void program_free(Program *program);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Program, program_free)

/* Of char: the paths of a model's external data, and of its operators' definitions. */
const GPtrArray *program_data_files(const Program *program);

/* How many of its nodes are kernels. */
int program_kernel_count(const Program *program);

/* The distinct workloads in order of first use, as a GArray of Task. */
GArray *program_tasks(const Program *program, const Target *target);

/* What its plans are recorded under: a digest of its tasks, which other weights leave alone. */
char *program_digest(const Program *program, const Target *target);
