/* One call of a command's script, watched to its end in bounded memory. */
#pragma once

#include "measure/backends/backend.h"
#include "measure/measurement.h"

/* The limit on a step that has no time to go by. */
static const double FIRST_STEP_SECONDS = 3600;

typedef struct {
    const Schedule *schedule;
    const char *script; /* an absolute path */
    bool builds;        /* else it runs */
    const char *work, *metrics;
    double limit;     /* in seconds */
    int64_t deadline; /* on the monotonic clock */
} Step;

/* A standard output, as far as it is kept. */
typedef struct {
    unsigned char digest[32];
    uint64_t bytes;
    char start[64];
} Printed;

typedef struct {
    Status status;
    char message[sizeof((Measurement){0}.message)];
    double seconds;
    Printed printed;
} Outcome;

/* The script's failure is the outcome's status. The call itself fails when it is interrupted, when
 * the deadline passes, or when no process can be made. Any thread may make it. */
bool step_take(const Step *step, const DeviceOptions *options, Outcome *outcome, GError **error);

G_GNUC_PRINTF(3, 4) void outcome_fail(Outcome *outcome, Status status, const char *format, ...);
