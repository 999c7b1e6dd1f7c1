/* What a line must satisfy before it is stored. */
#pragma once

#include "db/db.h"

typedef struct Checker Checker;

/* Finds the targets that lines name in `db`, which is borrowed. */
Checker *checker_new(Db *db);
void checker_free(Checker *checker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Checker, checker_free)

/* Checks the types of a line's members, and that those in `required`, which ends with NULL, are
 * there. Each time, such as `measured_at`, is also set as an instant. */
bool check_members(json_t *line, const char *const *required, GError **error);

/* Checks the workload, target and threads, and respells the workload canonically. */
bool check_key(Checker *checker, json_t *line, GError **error);

/* After check_key: checks the outcome, and the knobs against the template's space. Knobs of
 * another version of the template are `stale`, and need only be plain. */
bool check_measurement(Checker *checker, const json_t *line, bool *stale, GError **error);

/* Checks that the line's target is described, or needs no description. */
bool check_target(Checker *checker, const json_t *line, GError **error);

/* Checks a workload, and a `template` and `knobs` that may be of any version of the template. */
bool check_plain_schedule(Checker *checker, const char *workload, const json_t *schedule,
                          GError **error);

/* Whether the text spells a workload without defining it: one of a Family, or another tuner's. */
bool workload_is_opaque(const char *text);

/* Whether a knob's value is compiler flags, as opposed to the value of a macro. */
bool knob_is_flags(const json_t *value);

/* Fails unless names are identifiers, and values are numbers, words or flags that only tune. */
bool check_plain_knobs(const json_t *knobs, GError **error);

/* The same for the knobs of that workload, which may be any text if it is a command. */
bool check_opaque_knobs(const char *workload, const json_t *knobs, GError **error);
