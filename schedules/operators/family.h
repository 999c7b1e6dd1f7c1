/* Operators that are made at run time, from a definition that their spellings do not hold. */
#pragma once

#include "schedules/operators/operator.h"

typedef struct {
    const char *prefix, *characters; /* of the spellings */
    bool (*receive)(json_t *definition, Workload *workload, GError **error);

    /* For a recorded winner that goes into a build of the user's own. */
    json_t *(*macros)(const char *spelling); /* what to define beside its knobs */
    bool any_text;       /* its knobs reach no compiler, and so need not be plain */
    const char *caution; /* for when the definition is not at hand */
} Family;

extern const Family USER_KERNELS, USER_COMMANDS;

/* NULL if the spelling is of none, and so is for workload_parse. */
const Family *family_of(const char *spelling);

/* What another machine needs beside the spelling: JSON's null for a built-in workload. */
json_t *workload_define(const Workload *workload, GError **error);

/* Makes the same workload there, for the caller to close. */
bool workload_receive(const char *spelling, json_t *definition, Workload *workload, GError **error);
