#include "measure/recheck.h"

#include "measure/backends/cpu/host.h"
#include "measure/runner.h"
#include "schedules/operators/operator.h"
#include "schedules/user/kernel.h"

#include <string.h>

enum { DEFAULT, WINNER, SETTINGS };

/* Stops at the first that does not pass. */
static bool run_builds(Device *device, const Schedule *settings, const Build *builds,
                       const Observer *observer, Measurement *results, GError **error) {
    for (int i = 0; i < SETTINGS; i++)
        results[i] = measurement_of_build(&builds[i]);
    if (!builds[DEFAULT].path || !builds[WINNER].path)
        return true;
    const Problem *problem = &settings->problem;
    g_autoptr(Fixture) fixture = fixture_check_size(&problem->workload, error)
                                     ? fixture_new(&problem->workload, false, observer, error)
                                     : NULL;
    g_autoptr(Runner) runner = runner_new(device);
    return fixture &&
           runner_use(runner, fixture, (Candidate){&settings[DEFAULT], builds[DEFAULT].path},
                      &results[DEFAULT], error) &&
           (!measurement_ok(&results[DEFAULT]) ||
            runner_check(runner, (Candidate){&settings[WINNER], builds[WINNER].path},
                         &results[WINNER], error));
}

/* Fails if the check cannot be made on this machine. */
static bool check_settings(const Schedule *settings, const Observer *observer, Measurement *results,
                           GError **error) {
    const Problem *problem = &settings->problem;
    if (!host_runs(problem->target->isa))
        return fail(error, HONE_UNSUPPORTED, "this machine cannot run code for %s",
                    problem->target->name);
    observer_say(observer, HONE_EVENT_PROGRESS, "checking the recorded winner again");
    g_autoptr(Device) device =
        device_open(problem->target,
                    &(DeviceOptions){.threads = problem->threads, .observer = observer}, error);
    Build builds[SETTINGS] = {0};
    bool checked = device &&
                   device->backend->build(device, settings, SETTINGS, true, builds, error) &&
                   run_builds(device, settings, builds, observer, results, error);
    for (int i = 0; i < SETTINGS; i++)
        build_clear(&builds[i]);
    return checked;
}

/* A compiler's message is cut down to its first error. */
static char *describe_failure(const char *what, const Measurement *result) {
    const char *start = strstr(result->message, "error: ") ?: result->message;
    return g_strdup_printf("%s (%s): %.*s", what, status_name(result->status),
                           (int)strcspn(start, "\n"), start);
}

static Recheck judge(const Measurement *results) {
    if (!measurement_ok(&results[DEFAULT]))
        return (Recheck){
            false, describe_failure("its winner cannot be checked again, as the default fails",
                                    &results[DEFAULT])};
    if (!measurement_ok(&results[WINNER]))
        return (Recheck){false,
                         describe_failure("its winner now fails the check", &results[WINNER])};
    return (Recheck){true, g_strdup("its winner was checked again, and is right")};
}

bool recheck_winner(const Schedule *winner, const char *version, bool new_compiler,
                    const Observer *observer, Recheck *verdict, GError **error) {
    *verdict = (Recheck){.usable = true};
    const Workload *workload = &winner->problem.workload;
    g_autofree char *present = template_version(winner->template, &winner->problem);
    if (!workload->op->origin || (g_strcmp0(version, present) == 0 && !new_compiler))
        return true;
    const Schedule settings[SETTINGS] = {schedule_default(&winner->problem), *winner};
    if (memcmp(settings[DEFAULT].knobs, winner->knobs, sizeof winner->knobs) == 0)
        return true;
    Measurement results[SETTINGS];
    g_autoptr(GError) cause = NULL;
    if (check_settings(settings, observer, results, &cause)) {
        *verdict = judge(results);
        return true;
    }
    if (g_error_matches(cause, HONE_ERROR, HONE_INTERRUPTED))
        return fail(error, HONE_INTERRUPTED, "interrupted");
    verdict->usable = !user_kernel_changed_since(workload, version);
    verdict->note = g_strdup_printf(
        "%sits winner cannot be checked again: %s",
        verdict->usable ? "" : "the kernel has changed since tuning, and ", cause->message);
    return true;
}
