/* Reading what a runner has measured. */
#pragma once

#include "measure/runner/hone_protocol.h"
#include "schedules/operators/goal.h"

#include <glib.h>
#include <stdbool.h>

/* As the records and the messages spell it. An unknown name gives STATUS_NONE. */
const char *status_name(Status status);
Status status_from_name(const char *name);

G_GNUC_PRINTF(2, 3) Measurement measurement_failure(Status status, const char *format, ...);

static inline bool measurement_ok(const Measurement *measurement) {
    return measurement->status == STATUS_OK;
}

/* Whether the machine, rather than the candidate, may be to blame. */
bool failure_is_transient(Status status, const char *message);

/* The median over the rounds of a contestant's time, and of its cost over another's. */
double measurement_seconds(const Measurement *measurement, int contestant);
double measurement_ratio(const Measurement *measurement, int contestant, int other);

/* The relative standard error of a contestant's ratio to the first; NAN from a single round. */
double measurement_noise(const Measurement *measurement, int contestant);

/* More wins than a fair coin would often give: all, or a standard deviation above half. */
bool measurement_clearly_beats(const Measurement *result, int challenger, int holder);

/* A contestant's metrics by name, or NULL if it has none. A failure has one set, whoever asks. */
json_t *measurement_metrics(const Measurement *measurement, int contestant);
void measurement_set_metrics(Measurement *measurement, int contestant, const json_t *values);

/* A copy, or the failure of that contestant if its metrics break a limit. `goal` may be NULL. */
Measurement measurement_within(const Measurement *measurement, int contestant, const Goal *goal);

/* Sorts the values. */
double median(double *values, int count);

/* Copies as much of the text as fits, ending before any broken character. The two may overlap. */
void copy_text(char *to, size_t size, const char *text);
