/* A user's own C kernel, as an operator with one template. From there on it is measured,
 * searched, recorded and compiled like any other. */
#pragma once

#include "schedules/template.h"
#include "schedules/user/declaration.h"

typedef struct {
    Operator op; /* first, so that a workload leads back to its kernel */
    Parameter sizes[MAX_KEYS];
    const Parameter *parameters[MAX_KEYS + 1];
    Template template;
    const Template *templates[2];
    Unit *unit;
    Declaration declaration; /* at the sizes that it was opened with */
    GSList *resized;         /* of Declaration: at each other set of sizes that has been checked */
    const char *defines;     /* lines of C; this and the next are in the declaration's strings */
    const char *data;
    char *folder; /* of `data`, if that was received */
} UserKernel;

static inline UserKernel *kernel_of(const Workload *workload) {
    return (UserKernel *)workload->op;
}

/* Takes the text, and gives a copy that lasts as long as the kernel. */
const char *kernel_keep(UserKernel *kernel, char *text);

/* Fills in the operator and its template from all the rest. The workload owns the kernel. */
Workload kernel_describe(UserKernel *kernel);

/* The operator's `define`, in family.c. */
json_t *kernel_define(const Workload *workload, GError **error);

void kernel_free(UserKernel *kernel);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(UserKernel, kernel_free)
