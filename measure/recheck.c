#include "measure/recheck.h"

#include "measure/backends/cpu/host.h"
#include "measure/runner.h"
#include "schedules/operators/operator.h"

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
    observer_say(observer, HONE_EVENT_PROGRESS, "checking a recorded winner");
    g_autoptr(Device) device =
        device_open(backend_of(problem), problem->target,
                    &(DeviceOptions){.threads = problem->threads, .observer = observer}, error);
    Build builds[SETTINGS] = {0};
    bool checked = device &&
                   device->backend->build(device, settings, SETTINGS, SETTINGS, builds, error) &&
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

/* The notes for each outcome. */
typedef struct {
    const char *right, *wrong, *no_default, *unchecked;
} Wording;

/* `trusted` is the verdict where the check cannot be made. */
static bool recheck(const Schedule *winner, const Wording *wording, bool trusted,
                    const Observer *observer, Recheck *verdict, GError **error) {
    const Schedule settings[SETTINGS] = {schedule_default(&winner->problem), *winner};
    const Goal *goal = winner->problem.workload.op->goal;
    if (memcmp(settings[DEFAULT].knobs, winner->knobs, sizeof winner->knobs) == 0 &&
        !(goal && goal->limits->len))
        return true;
    Measurement results[SETTINGS];
    g_autoptr(GError) cause = NULL;
    if (!check_settings(settings, observer, results, &cause)) {
        if (g_error_matches(cause, HONE_ERROR, HONE_INTERRUPTED))
            return fail(error, HONE_INTERRUPTED, "interrupted");
        *verdict = (Recheck){.usable = trusted,
                             .note = g_strconcat(wording->unchecked, ": ", cause->message, NULL)};
    } else if (!measurement_ok(&results[DEFAULT])) {
        *verdict = (Recheck){.note = describe_failure(wording->no_default, &results[DEFAULT])};
    } else if (!measurement_ok(&results[WINNER])) {
        *verdict =
            (Recheck){.note = describe_failure(wording->wrong, &results[WINNER]),
                      .default_is_barred =
                          measurement_within(&results[DEFAULT], 0, goal).status != STATUS_OK};
    } else {
        verdict->note = g_strdup(wording->right);
    }
    return true;
}

bool recheck_winner(const Schedule *winner, const char *version, bool new_compiler,
                    const Observer *observer, Recheck *verdict, GError **error) {
    *verdict = (Recheck){.usable = true};
    const Operator *op = winner->problem.workload.op;
    g_autofree char *present = template_version(winner->template, &winner->problem);
    if (!op->fallible || (g_strcmp0(version, present) == 0 && !new_compiler))
        return true;
    bool changed = !op->changed_since || op->changed_since(&winner->problem.workload, version);
    Wording wording = {
        "its winner was checked again, and is right", "its winner now fails the check",
        "its winner cannot be checked again, as the default fails",
        changed ? "the kernel has changed since tuning, and its winner cannot be checked again"
                : "its winner cannot be checked again"};
    return recheck(winner, &wording, !changed, observer, verdict, error);
}

bool recheck_borrowed(const Schedule *borrowed, const Observer *observer, Recheck *verdict,
                      GError **error) {
    static const Wording WORDING = {"checked here", "it fails the check here",
                                    "it cannot be checked, as the default fails",
                                    "it cannot be checked"};
    *verdict = (Recheck){.usable = true};
    return !borrowed->problem.workload.op->fallible ||
           recheck(borrowed, &WORDING, false, observer, verdict, error);
}
