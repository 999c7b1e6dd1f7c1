/* Checks and times built candidates in a separate process, which is restarted as they crash it.
 *
 * A candidate's failure is the status of its Measurement. A call itself fails only when
 * interrupted, when the device's deadline passes (both HONE_INTERRUPTED), or when no runner can be
 * started.
 */
#pragma once

#include "measure/backends/backend.h"
#include "measure/fixture.h"
#include "measure/measurement.h"

typedef struct Runner Runner;

/* The device is borrowed. */
Runner *runner_new(Device *device);
void runner_free(Runner *runner);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Runner, runner_free)

/* Turns to a workload and checks its baseline, the default schedule, which may also supply expected
 * outputs. The fixture is borrowed until the next use or stop. */
bool runner_use(Runner *runner, const Fixture *fixture, Candidate baseline, Measurement *result,
                GError **error);
double runner_baseline_seconds(const Runner *runner);
void runner_stop(Runner *runner);

/* One call, with poisoned outputs and guards. seconds[0][0] is how long it took. */
bool runner_check(Runner *runner, Candidate candidate, Measurement *result, GError **error);

/* Times up to MAX_CONTESTANTS checked candidates in turn. One without a library is the baseline. */
bool runner_race(Runner *runner, const Candidate *candidates, int count, RacePlan plan,
                 Measurement *result, GError **error);

/* Runs a compiled model once, and leaves its outputs in the fixture: see model_fixture.h. */
bool runner_outputs(Runner *runner, Candidate model, Measurement *result, GError **error);

/* The speed of a multiply-add loop and of reading memory; needs a workload in use. */
bool runner_peaks(Runner *runner, Measurement *result, GError **error);

/* Ok, or what the compiler said. */
Measurement measurement_of_build(const Build *build);
