#include "measure/backends/command/runs.h"

#include "base/files.h"
#include "measure/backends/command/metrics.h"
#include "measure/load.h"
#include "measure/runner/hone_race.h"
#include "schedules/command/command.h"

#include <inttypes.h>
#include <string.h>

/* After so many equal values, the objective is taken to be free of noise. */
enum { STEADY_REPEATS = 3 };

/* A run is ended at this many times a limit on its seconds. */
static const double HOPELESS_RATIO = 3;

typedef struct {
    Outcome outcome;
    json_t *metrics; /* if it is ok */
    bool timed_itself;
} Run;

static void run_clear(Run *run) {
    g_clear_pointer(&run->metrics, json_decref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, run_clear)

static const UserCommand *command_in(Candidate candidate) {
    return command_of(&candidate.schedule->problem.workload);
}

static double value_of(Candidate candidate, const Run *run) {
    return row_number(run->metrics, command_in(candidate)->goal.metric);
}

static double cost_of(const Runs *runs, Candidate candidate, const Run *run) {
    return goal_cost(&command_in(candidate)->goal, value_of(candidate, run), runs->default_value);
}

static void read_metrics(const Step *step, const Goal *goal, Run *run) {
    g_autoptr(GError) cause = NULL;
    if (!(run->metrics = metrics_read(step->metrics, goal, &cause))) {
        outcome_fail(&run->outcome, STATUS_NO_METRIC, "%s", cause->message);
        return;
    }
    run->timed_itself = json_object_get(run->metrics, TIME_METRIC) != NULL;
    if (!run->timed_itself)
        json_object_set_new(run->metrics, TIME_METRIC, json_real(run->outcome.seconds));
}

/* A candidate without a folder is the default. */
static bool run_once(Device *device, Candidate candidate, double limit, Run *run, GError **error) {
    const Runs *runs = device->state;
    g_autofree char *script =
        workspace_script(runs->workspace, &candidate.schedule->problem.workload, error);
    Step step = {.schedule = candidate.schedule,
                 .script = script,
                 .work = candidate.library ?: runs->default_folder,
                 .metrics = workspace_metrics(runs->workspace),
                 .limit = limit,
                 .deadline = device->deadline};
    g_autoptr(GError) cause = NULL;
    run_clear(run);
    remove_tree(step.metrics);
    if (!g_file_set_contents_full(step.metrics, "", 0, G_FILE_SET_CONTENTS_NONE, 0600, &cause))
        return fail(error, HONE_IO, "cannot make a file for the metrics: %s", cause->message);
    if (!script || !step_take(&step, &device->options, &run->outcome, error))
        return false;
    if (run->outcome.status == STATUS_OK)
        read_metrics(&step, &command_in(candidate)->goal, run);
    return true;
}

static double usual_limit(const Runs *runs, Candidate candidate) {
    return command_in(candidate)->timeout ?: SLOWEST_RATIO * runs->default_seconds + SPARE_SECONDS;
}

static bool prints_as_expected(const Runs *runs, const Run *run) {
    return memcmp(run->outcome.printed.digest, runs->expected.digest,
                  sizeof runs->expected.digest) == 0;
}

static char *describe_printed(const Printed *printed) {
    g_autofree char *start = g_strescape(printed->start, NULL);
    return printed->bytes < sizeof printed->start
               ? g_strdup_printf("\"%s\"", start)
               : g_strdup_printf("\"%s\"... (%" PRIu64 " bytes)", start, printed->bytes);
}

/* Nothing can be measured against a default that fails twice running, or whose output varies. */
static bool run_default(Device *device, const Schedule *like, Run *run, GError **error) {
    Runs *runs = device->state;
    Schedule schedule = schedule_default(&like->problem);
    Candidate candidate = {&schedule, NULL};
    double limit = usual_limit(runs, candidate);
    if (!run_once(device, candidate, limit, run, error) ||
        (!run->metrics && !run_once(device, candidate, limit, run, error)))
        return false;
    if (!run->metrics)
        return fail(error, HONE_FAILED, "the default setting has stopped working (%s): %s",
                    status_name(run->outcome.status), run->outcome.message);
    bool same = runs->repeats >= 0 && value_of(candidate, run) == runs->default_value;
    runs->repeats = same ? runs->repeats + 1 : -1;
    if (prints_as_expected(runs, run))
        return true;
    g_autofree char *first = describe_printed(&runs->expected);
    g_autofree char *then = describe_printed(&run->outcome.printed);
    return fail(error, HONE_FAILED,
                "the default setting printed %s and then %s, so no output can be checked; send "
                "what varies to standard error, or write #pragma hone check none",
                first, then);
}

/* The strictest limit on the time that hone measures, or INFINITY. */
static double allowed_seconds(const Runs *runs, const Goal *goal) {
    double allowed = INFINITY;
    for (guint i = 0; i < goal->limits->len && !runs->times_itself; i++) {
        const Limit *limit = &g_array_index(goal->limits, Limit, i);
        if (!limit->is_floor && strcmp(limit->metric, TIME_METRIC) == 0)
            allowed = fmin(allowed, limit->bound);
    }
    return allowed;
}

/* A different output is the candidate's fault only if the default still prints the same. */
static bool check_run(Device *device, Candidate candidate, Run *run, GError **error) {
    const Runs *runs = device->state;
    if (runs->times_itself != run->timed_itself)
        outcome_fail(&run->outcome, STATUS_NO_METRIC,
                     "it %s its own " TIME_METRIC ", unlike the default, so the two do not compare",
                     run->timed_itself ? "reported" : "did not report");
    if (prints_as_expected(runs, run))
        return true;
    g_autofree char *actual = describe_printed(&run->outcome.printed);
    g_autofree char *expected = describe_printed(&runs->expected);
    outcome_fail(&run->outcome, STATUS_WRONG, "it printed %s, but the default %s", actual,
                 expected);
    g_auto(Run) again = {0};
    return run_default(device, candidate.schedule, &again, error);
}

static bool run_candidate(Device *device, Candidate candidate, Run *run, GError **error) {
    const Runs *runs = device->state;
    if (!candidate.library)
        return run_default(device, candidate.schedule, run, error);
    double allowed = allowed_seconds(runs, &command_in(candidate)->goal);
    double usual = usual_limit(runs, candidate), hopeless = HOPELESS_RATIO * allowed + 1;
    if (!run_once(device, candidate, fmin(usual, hopeless), run, error))
        return false;
    if (run->outcome.status == STATUS_TIMEOUT && hopeless < usual)
        outcome_fail(&run->outcome, STATUS_OVER_LIMIT,
                     "it was ended after %.3g s, as " TIME_METRIC " must be at most %.9g", hopeless,
                     allowed);
    return !run->metrics || check_run(device, candidate, run, error);
}

/* Load matters only to an objective that varies. */
static void note_conditions(const Runs *runs, Candidate candidate, const LoadMark *before,
                            Measurement *result) {
    LoadMark after = load_of_children();
    result->has_costs = !goal_is_time(&command_in(candidate)->goal);
    result->is_steady = result->has_costs && runs->repeats >= STEADY_REPEATS;
    result->busy = !result->is_steady && load_children_were_busy(before, &after);
}

static void describe_run(const Runs *runs, Candidate candidate, const Run *run,
                         Measurement *result) {
    *result = measurement_failure(run->outcome.status, "%s", run->outcome.message);
    if (!measurement_ok(result))
        return;
    result->seconds[0][0] = cost_of(runs, candidate, run);
    result->run_seconds[0] = run->outcome.seconds;
    measurement_set_metrics(result, 0, run->metrics);
}

bool runs_adopt(Device *device, Candidate baseline, Measurement *result, GError **error) {
    Runs *runs = device->state;
    g_auto(Run) run = {0};
    LoadMark before = load_of_children();
    if (!run_once(device, baseline, command_in(baseline)->timeout ?: FIRST_STEP_SECONDS, &run,
                  error))
        return false;
    g_free(runs->default_folder);
    *runs = (Runs){.workspace = runs->workspace,
                   .default_folder = g_strdup(baseline.library),
                   .expected = run.outcome.printed,
                   .default_seconds = run.outcome.seconds,
                   .default_value = value_of(baseline, &run),
                   .times_itself = run.timed_itself,
                   .repeats = 1};
    describe_run(runs, baseline, &run, result);
    note_conditions(runs, baseline, &before, result);
    return true;
}

bool runs_check(Device *device, Candidate candidate, Measurement *result, GError **error) {
    g_auto(Run) run = {0};
    LoadMark before = load_of_children();
    if (!run_candidate(device, candidate, &run, error))
        return false;
    describe_run(device->state, candidate, &run, result);
    note_conditions(device->state, candidate, &before, result);
    *result = measurement_within(result, 0, &command_in(candidate)->goal);
    return true;
}

typedef struct {
    Race race; /* first, so that it leads to the rest */
    Device *device;
    const Candidate *candidates;
    Measurement *result;
    json_t *metrics[MAX_CONTESTANTS]; /* of each one's runs */
    double seconds[MAX_CONTESTANTS];  /* of them all */
    GError *error;
} RunRace;

static double run_in_race(Race *race, int contestant, G_GNUC_UNUSED int calls) {
    RunRace *all = (RunRace *)race;
    Candidate candidate = all->candidates[contestant];
    g_auto(Run) run = {0};
    if (race->stopped)
        return 1;
    race->stopped = !run_candidate(all->device, candidate, &run, &all->error) ||
                    run.outcome.status != STATUS_OK;
    if (race->stopped) {
        *all->result = measurement_failure(run.outcome.status, "%s", run.outcome.message);
        all->result->culprit = contestant;
        return 1;
    }
    json_array_append(all->metrics[contestant], run.metrics);
    all->seconds[contestant] += run.outcome.seconds;
    return cost_of(all->device->state, candidate, &run);
}

/* Of each metric of the first run, over the runs that have it. */
static json_t *medians_of(const json_t *runs) {
    json_t *medians = json_object(), *first;
    g_autofree double *values = g_new(double, json_array_size(runs));
    const char *name;
    json_object_foreach(json_array_get(runs, 0), name, first) {
        int count = 0;
        for (size_t i = 0; i < json_array_size(runs); i++)
            count += !isnan(values[count] = row_number(json_array_get(runs, i), name));
        json_object_set_new(medians, name, number_or_null(median(values, count)));
    }
    return medians;
}

bool runs_race(Device *device, const Candidate *candidates, int count, RacePlan plan,
               Measurement *result, GError **error) {
    const void *data[MAX_CONTESTANTS] = {0};
    Measurement rounds = {.status = STATUS_OK};
    RunRace all = {{run_in_race, count, plan, .data = data, .seconds = rounds.seconds},
                   .device = device,
                   .candidates = candidates,
                   .result = result};
    for (int i = 0; i < count; i++)
        all.metrics[i] = json_array();
    LoadMark before = load_of_children();
    run_race(&all.race, &rounds);
    note_conditions(device->state, *candidates, &before, &rounds);
    for (int i = 0; i < count; i++) {
        g_autoptr(json_t) runs = all.metrics[i];
        g_autoptr(json_t) medians = medians_of(runs);
        measurement_set_metrics(&rounds, i, medians);
        rounds.run_seconds[i] = all.seconds[i] / (double)MAX(json_array_size(runs), 1);
    }
    if (all.error)
        *result = (Measurement){0};
    else if (!all.race.stopped)
        *result = rounds;
    if (all.error)
        g_propagate_error(error, all.error);
    return !all.error;
}
