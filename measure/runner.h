/* Checks and times built candidates in a separate process, which is restarted as they crash it.
 *
 * A candidate's failure is the status of its Measurement. A call itself fails only when
 * interrupted, when its deadline passes (both HONE_INTERRUPTED), or when no runner can be started.
 */
#pragma once

#include "measure/fixture.h"
#include "measure/runner/hone_protocol.h"
#include "measure/toolchain.h"
#include "schedules/schedule.h"

typedef struct Runner Runner;

typedef struct {
    int threads;
    const Observer *observer;
    const char *const *emulator; /* a command to run it under, ending with NULL; may be NULL */
    bool tight; /* unaligned operands that end exactly at their guards; for testing, not timing */
    uint64_t memory; /* the most address space that it may take, in bytes; 0 for no limit */
} RunnerOptions;

/* The name that candidates are built under. */
#define CANDIDATE_NAME "kernel"

typedef struct {
    const Schedule *schedule;
    const char *library;
} Candidate;

/* The build of a candidate, in the form for tuning or in the form that ships. */
Build describe_build(const Schedule *schedule, bool shipping);
void builds_clear(Build *builds, int count);

Runner *runner_new(Toolchain *toolchain, const RunnerOptions *options, GError **error);
void runner_free(Runner *runner);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Runner, runner_free)

/* On the monotonic clock, in microseconds. */
void runner_set_deadline(Runner *runner, int64_t deadline);

/* Turns to a workload and checks its anchor. The fixture is borrowed until the next use or stop. */
bool runner_use(Runner *runner, const Fixture *fixture, Candidate anchor, Measurement *result,
                GError **error);
void runner_stop(Runner *runner);

/* One call, with poisoned outputs and guards. seconds[0][0] is how long it took. */
bool runner_check(Runner *runner, Candidate candidate, Measurement *result, GError **error);

/* Times the anchor, as contestant 0, in turn with fewer than MAX_CONTESTANTS checked candidates. */
bool runner_race(Runner *runner, const Candidate *candidates, int count, RacePlan plan,
                 Measurement *result, GError **error);

/* The speed of a multiply-add loop and of reading memory; needs a workload in use. */
bool runner_peaks(Runner *runner, const Target *target, Measurement *result, GError **error);

/* The failure of a build that has a problem. */
Measurement measurement_of_build(const Build *build);

/* Copies as much of the text as fits, ending before any broken character. The two may overlap. */
void copy_text(char *to, size_t size, const char *text);

bool measurement_ok(const Measurement *measurement);

/* The median over the rounds of a contestant's time, and of its time over another's. */
double measurement_seconds(const Measurement *measurement, int contestant);
double measurement_ratio(const Measurement *measurement, int contestant, int other);
