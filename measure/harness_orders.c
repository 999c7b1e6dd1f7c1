/* What each kind of order does. A cost is a schedule's time over the default's. */
#include "measure/harness_state.h"

#include "schedules/operators/operator.h"

#include <math.h>

enum { RACE_ATTEMPTS = 3, BUSY_PAUSE_MICROSECONDS = 20000 };

/* A leap like this is more often a hiccup of the anchor's, and would mislead the model. */
static const double SURPRISING_GAIN = 0.9;

/* A candidate that takes this many times the best is a loser whatever the drift of so many seconds.
 */
static const double CLEAR_LOSS = 1.5, FRESH_SECONDS = 2;

/* A default that is quicker than this costs too little to be worth another anchor. */
static const double SLOW_DEFAULT_SECONDS = 1e-3;

static const double LONG_RUN_SECONDS = 5;

/* A longer call averages more of the noise away, so it needs fewer rounds. A candidate that has
 * taken `cutoff` times the best in every round so far gets no more. */
static const struct Effort {
    double below_seconds;
    RacePlan trial;
    int rounds_to_confirm, rounds_of_default;
} EFFORTS[] = {{LONG_CALL_SECONDS, {3, 7, 0.006, 1.1}, 5, 3},
               {0.15, {2, 2, 0, 1.05}, 3, 3},
               {INFINITY, {1, 1, 0, 0}, 0, 1}};

/* One order being carried out. */
typedef struct {
    Runner *runner;
    Order *order;
    Build builds[LARGEST_ORDER], anchor; /* without a path, the default is the anchor */
    double anchor_cost;

    /* The anchor's latest long call, as a time of the default's; 0 if there was none. */
    double anchor_sample;
    int64_t sampled_at;
    bool sample_is_last, sample_was_busy; /* nothing else has run since */
} Session;

static const Goal *goal_of(const Session *session) {
    return session->order->baseline.problem.workload.op->goal;
}

/* A command starts afresh each time, so however quick it is, no call warms the next one up. */
static const struct Effort *effort_for(const Session *session) {
    const struct Effort *effort = goal_of(session) ? EFFORTS + 1 : EFFORTS;
    while (session->anchor_cost * runner_baseline_seconds(session->runner) >= effort->below_seconds)
        effort++;
    return effort;
}

/* A race that is run again if other processes disturbed it. The anchor takes the first place. */
static bool race(Session *session, Candidate *candidates, int count, RacePlan plan,
                 Measurement *result, GError **error) {
    candidates[0] = (Candidate){&session->order->anchor, session->anchor.path};
    if (!session->anchor.path)
        candidates[0].schedule = &session->order->baseline;
    plan.cutoff /= session->anchor_cost;
    for (int attempt = 1;; attempt++) {
        if (!runner_race(session->runner, candidates, count, plan, result, error))
            return false;
        for (int round = 0; round < result->rounds; round++)
            result->seconds[0][round] /= session->anchor_cost;
        if (session->anchor.path)
            measurement_set_metrics(result, 0, NULL);
        /* With no round disturbed, a candidate has lost by more than the load can explain. */
        if (!result->busy || !result->disturbed)
            return true;
        if (attempt == RACE_ATTEMPTS || plan.seconds > 0.05)
            return true; /* a long race makes up for it in rounds, and needs a clear winner */
        g_usleep(BUSY_PAUSE_MICROSECONDS);
    }
}

static bool tell(Order *order, GError **error) {
    return !order->listener || order->listener(order, error);
}

static Candidate candidate_at(const Session *session, int index) {
    return (Candidate){&session->order->schedules[index], session->builds[index].path};
}

static bool admit(Session *session, int index, bool check, GError **error) {
    Measurement *result = &session->order->report.results[index];
    *result = measurement_of_build(&session->builds[index]);
    return !measurement_ok(result) || !check ||
           runner_check(session->runner, candidate_at(session, index), result, error);
}

static void keep_sample(Session *session, const Measurement *result, double sample) {
    session->anchor_sample = sample;
    session->sampled_at = g_get_monotonic_time();
    session->sample_is_last = true;
    session->sample_was_busy = result->busy;
}

/* One call of the anchor serves the candidates on both sides of it, and clear losers for longer.
 * A failure is left in `result`. */
static bool sample_anchor(Session *session, const Measurement *check, Measurement *result,
                          GError **error) {
    double checked = check->seconds[0][0], took = check->run_seconds[0] ?: checked;
    bool is_adjacent = session->sample_is_last;
    session->sample_is_last = false;
    if (check->is_steady)
        session->anchor_sample = 1;
    if (check->is_steady || is_adjacent ||
        (checked > CLEAR_LOSS * session->order->best * session->anchor_sample &&
         session->anchor_sample > 0 && seconds_since(session->sampled_at) < took + FRESH_SECONDS))
        return true;
    if (!race(session, &(Candidate){0}, 1, (RacePlan){1, 1, 0, 0}, result, error))
        return false;
    if (measurement_ok(result))
        keep_sample(session, result, result->seconds[0][result->rounds - 1]);
    return true;
}

/* A long call needs no warm-up, so the check that is in `result` gives its first round. */
static bool race_checked(Session *session, Candidate *pair, RacePlan plan, Measurement *result,
                         GError **error) {
    const Measurement check = *result;
    double checked = check.seconds[0][0];
    if (effort_for(session) == EFFORTS || (checked < LONG_CALL_SECONDS && !goal_of(session)) ||
        check.disturbed || session->order->cold) {
        session->sample_is_last = false;
        return race(session, pair, 2, plan, result, error);
    }
    if (!sample_anchor(session, &check, result, error))
        return false;
    if (!measurement_ok(result))
        return true;
    g_autoptr(json_t) metrics = measurement_metrics(&check, 0);
    *result = (Measurement){.status = STATUS_OK,
                            .has_costs = check.has_costs,
                            .is_steady = check.is_steady,
                            .run_seconds[1] = check.run_seconds[0]};
    measurement_set_metrics(result, 1, metrics);
    plan.least_rounds = --plan.most_rounds;
    bool again =
        plan.most_rounds && !check.is_steady && checked < plan.cutoff * session->anchor_sample;
    session->sample_is_last &= !again;
    if (again && !race(session, pair, 2, plan, result, error))
        return false;
    result->busy |= !check.is_steady && (check.busy || session->sample_was_busy);
    result->seconds[0][result->rounds] = session->anchor_sample;
    result->seconds[1][result->rounds++] = checked;
    return true;
}

static bool time_trial(Session *session, int index, GError **error) {
    Order *order = session->order;
    Measurement *result = &order->report.results[index];
    Candidate pair[] = {[1] = candidate_at(session, index)};
    RacePlan plan = effort_for(session)->trial;
    int again = effort_for(session)->rounds_to_confirm;
    plan.cutoff *= order->best;
    if (!race_checked(session, pair, plan, result, error))
        return false;
    bool surprises = again && measurement_ok(result) && !result->is_steady &&
                     measurement_ratio(result, 1, 0) <= SURPRISING_GAIN * order->best;
    session->sample_is_last &= !surprises;
    if (surprises && !race(session, pair, 2, (RacePlan){again, again, 0, 0}, result, error))
        return false;
    *result = measurement_within(result, 1, goal_of(session));
    if (measurement_ok(result))
        order->best = fmin(order->best, measurement_ratio(result, 1, 0));
    return true;
}

static bool run_trials(Session *session, GError **error) {
    Report *report = &session->order->report;
    for (int i = 0; i < session->order->count; i++) {
        if (!admit(session, i, true, error) ||
            (measurement_ok(&report->results[i]) && !time_trial(session, i, error)))
            return false;
        session->sample_is_last &= measurement_ok(&report->results[i]);
        report->done++;
        if (!tell(session->order, error))
            return false;
    }
    return true;
}

/* A contestant that fails in the race, or breaks a limit, is left out of the next attempt. */
static bool race_admitted(Session *session, GError **error) {
    Order *order = session->order;
    Report *report = &order->report;
    Candidate candidates[MAX_CONTESTANTS];
    int places[MAX_CONTESTANTS], ready = 1;
    for (int i = 0; i < order->count; i++) {
        if (!measurement_ok(&report->results[i]))
            continue;
        places[ready] = i;
        candidates[ready++] = candidate_at(session, i);
    }
    Measurement result;
    if (!race(session, candidates, ready, order->plan, &result, error))
        return false;
    for (int i = 1; i < ready; i++)
        result = measurement_within(&result, i, goal_of(session));
    bool has_culprit = !measurement_ok(&result) && result.culprit > 0 && result.culprit < ready;
    *(has_culprit ? &report->results[places[result.culprit]] : &report->race) = result;
    return !has_culprit || race_admitted(session, error);
}

/* The form that ships is other machine code than was tried, so it is checked afresh. A command has
 * one form, and is checked on every run. */
static bool run_leaders(Session *session, GError **error) {
    Order *order = session->order;
    bool check = order->kind == ORDER_FINAL && !goal_of(session);
    for (; order->report.done < order->count; order->report.done++)
        if (!admit(session, order->report.done, check, error))
            return false;
    return race_admitted(session, error);
}

/* Its check must not pass for its timing, should that be cut short. Only a command that runs for so
 * long that a cold start is lost in it is spared a second run. */
static bool time_baseline(Session *session, GError **error) {
    Measurement *result = &session->order->report.baseline;
    if (result->run_seconds[0] > LONG_RUN_SECONDS) {
        result->rounds = 1;
        return true;
    }
    *result = (Measurement){0};
    return race(session, &(Candidate){0}, 1,
                (RacePlan){effort_for(session)->rounds_of_default, 15, 0.02, 0}, result, error);
}

/* An anchor that fails here would have its faults laid on every candidate, so it is checked. */
static bool choose_anchor(Device *device, Session *session, GError **error) {
    Order *order = session->order;
    if (order->anchor_cost == 0 || runner_baseline_seconds(session->runner) < SLOW_DEFAULT_SECONDS)
        return true;
    Build *build = &session->anchor;
    Measurement check = {0};
    if (!device->backend->build(device, &order->anchor, 1, 0, build, error) ||
        (build->path &&
         !runner_check(session->runner, (Candidate){&order->anchor, build->path}, &check, error)))
        return false;
    if (!measurement_ok(&check)) {
        build_clear(build);
        return true;
    }
    session->anchor_cost = order->anchor_cost;
    if (goal_of(session)) /* a kernel's first call also loads it */
        keep_sample(session, &check, check.seconds[0][0] / session->anchor_cost);
    return true;
}

static bool run_entered(Device *device, Session *session, GError **error) {
    Order *order = session->order;
    Report *report = &order->report;
    if (order->kind == ORDER_DEFAULT && !time_baseline(session, error))
        return false;
    if (!measurement_ok(&report->baseline))
        return true;
    if (!tell(order, error) ||
        (order->wants_peaks && !runner_peaks(session->runner, &report->peaks, error)))
        return false;
    if (order->kind == ORDER_DEFAULT)
        return true;
    bool done = harness_build(device, order->schedules, order->count,
                              order->kind == ORDER_FINAL ? order->count : 0, session->builds,
                              report, error) &&
                choose_anchor(device, session, error) &&
                (order->kind == ORDER_TRIALS ? run_trials : run_leaders)(session, error);
    for (int i = 0; i < order->count; i++)
        build_clear(&session->builds[i]);
    build_clear(&session->anchor);
    return done;
}

bool harness_run(Harness *harness, Order *order, GError **error) {
    int64_t start = g_get_monotonic_time();
    g_autoptr(GError) cause = NULL;
    if (harness_enter(harness, order, &cause) && measurement_ok(&order->report.baseline))
        run_entered(harness->device,
                    &(Session){.runner = harness->runner, .order = order, .anchor_cost = 1},
                    &cause);
    order->report.seconds = seconds_since(start);
    if (!cause)
        return true;
    harness_leave(harness);
    if (g_error_matches(cause, HONE_ERROR, HONE_FAILED)) {
        copy_text(order->report.failure, sizeof order->report.failure, cause->message);
        return true;
    }
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}
