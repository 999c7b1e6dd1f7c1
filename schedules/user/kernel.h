/* A user's own kernel, as an operator with one template. From there on it is measured,
 * searched, recorded and compiled like any other. */
#pragma once

#include "schedules/user/declared.h"

typedef struct {
    Declared base; /* first, so that a workload leads back to its kernel */
    Unit *unit;
    GPtrArray *further;  /* of Unit: its other source files */
    const char *defines; /* lines of C; this and the next are in the declaration's strings */
    const char *data;
    char *folder; /* of `data`, if that was received */
} UserKernel;

static inline UserKernel *kernel_of(const Workload *workload) {
    return (UserKernel *)workload->op;
}

/* Fills in the operator and its template from all the rest. The workload owns the kernel. */
Workload kernel_describe(UserKernel *kernel);

/* Those that its pragmas, its options and a setting give, ending with NULL. */
char **kernel_own_flags(const Schedule *schedule);

/* The operator's `define`, in family.c. */
json_t *kernel_define(const Workload *workload, GError **error);

void kernel_free(UserKernel *kernel);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(UserKernel, kernel_free)
