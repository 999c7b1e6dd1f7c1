/* What the steps that call kernels and loops share with the step of a chain. */
#pragma once

#include "compiler/emit/step.h"

/* Its position among the emitter's kernels. The schedule must last as long as the emitter. */
int kernel_number(Emitter *emitter, const Schedule *schedule, KeySet free, bool prepacked);

/* NULL, after failing the emitter, if the plan has none. */
const Choice *planned_choice(Emitter *emitter, const Workload *workload);

/* Counts one call, and returns the workload's entry. */
Usage *count_usage(GArray *usages, GHashTable *index, Usage call);

bool has_constant_weights(const Node *node, const Workload *workload);

/* The weights as the kernel wants them. Those that are not constant are packed on every call. */
const char *weights_address(Step *step, Value *value, const Schedule *schedule, int kernel);

/* C for a call's `arguments`; NULL if it has none. */
const char *call_arguments(Step *step, const Tuned *tuned);

/* The N of the function loop_N with this body. */
guint loop_number(Emitter *emitter, const char *body);
