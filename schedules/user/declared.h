/* An operator with one template, whose sizes, knobs and constraints come from a user's pragmas. */
#pragma once

#include "schedules/template.h"
#include "schedules/user/declaration.h"

typedef struct {
    Operator op; /* first, so that a workload leads back to the rest */
    Parameter sizes[MAX_KEYS];
    const Parameter *parameters[MAX_KEYS + 1];
    Template template;
    const Template *templates[2];
    const GPtrArray *pragmas;
    Declaration declaration; /* at the sizes that it was opened with */
    GSList *resized;         /* of Declaration: at each other set of sizes that has been checked */
} Declared;

static inline Declared *declared_of(const Workload *workload) {
    return (Declared *)workload->op;
}

/* At the workload's sizes. NULL only for a workload that has not been checked. */
const Declaration *declaration_of(const Workload *workload);

/* Takes the text, and gives a copy that lasts as long as the operator. */
const char *declared_keep(Declared *declared, char *text);

/* Adds to the operator and its template all that follows from the declaration, which was read from
 * those pragmas. They are borrowed. */
Workload declared_describe(Declared *declared, const GPtrArray *pragmas, const Directive *origin);

/* The template's add_knobs, unless it has another. */
void declared_add_knobs(const Problem *problem, Space *space);

/* A workload's sizes, for another machine, and back. */
json_t *declared_sizes_to_json(const Workload *workload);
void declared_sizes_from_json(const json_t *json, int64_t sizes[MAX_KEYS]);

/* The sizes in a spelling, by name: a Family's `macros`. */
json_t *declared_sizes_in(const char *spelling);

void declared_clear(Declared *declared);
