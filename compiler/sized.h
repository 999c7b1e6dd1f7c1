/* One kernel at several sizes, each of which is a build of its own. */
#pragma once

#include "compiler/program.h"

/* The workloads are distinct, and differ only in their sizes. A run takes the one whose inputs have
 * the given shapes, or fails. A size that the shapes do not tell is one more input, an i64. */
Program *program_from_sizes(const Workload *workloads, int count, GError **error);

/* The keys whose values tell such workloads apart, without those that follow from earlier ones. */
KeySet sizes_chosen(const Workload *workloads, int count);

/* "N=256,1024 M=3,5", of those keys. These two take up to MAX_SIZE_SETS workloads. */
char *sizes_format(const Workload *workloads, int count);
