/* What each kind of order does. A cost is a schedule's time over the default's. */
#include "measure/harness_state.h"

#include <math.h>

enum { RACE_ATTEMPTS = 3, BUSY_PAUSE_MICROSECONDS = 20000 };

/* A leap like this is more often a hiccup of the anchor's, and would mislead the model. */
static const double SURPRISING_GAIN = 0.9;

/* A default that is quicker than this costs too little to be worth another anchor. */
static const double SLOW_DEFAULT_SECONDS = 1e-3;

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
} Session;

static const struct Effort *effort_for(const Session *session) {
    const struct Effort *effort = EFFORTS;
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
        /* With no round disturbed, a candidate has lost by more than the load can explain. */
        if (!result->busy || !result->disturbed)
            return true;
        session->order->report.disturbed = true;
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

/* A long call needs no warm-up, so the check that is in `result` gives its first round. */
static bool race_checked(Session *session, Candidate *pair, RacePlan plan, Measurement *result,
                         GError **error) {
    double checked = result->seconds[0][0];
    if (effort_for(session) == EFFORTS || checked < LONG_CALL_SECONDS || result->disturbed ||
        session->order->cold)
        return race(session, pair, 2, plan, result, error);
    if (!race(session, pair, 1, (RacePlan){1, 1, 0, 0}, result, error))
        return false;
    if (!measurement_ok(result))
        return true;
    double anchor = result->seconds[0][--result->rounds];
    bool busy = result->busy;
    plan.least_rounds = --plan.most_rounds;
    if (plan.most_rounds && checked < plan.cutoff * anchor &&
        !race(session, pair, 2, plan, result, error))
        return false;
    result->busy |= busy;
    result->seconds[0][result->rounds] = anchor;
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
    if (again && measurement_ok(result) &&
        measurement_ratio(result, 1, 0) <= SURPRISING_GAIN * order->best &&
        !race(session, pair, 2, (RacePlan){again, again, 0, 0}, result, error))
        return false;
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
        report->done++;
        if (!tell(session->order, error))
            return false;
    }
    return true;
}

/* The form that ships is other machine code than was tried, so it is checked afresh. */
static bool run_leaders(Session *session, GError **error) {
    Order *order = session->order;
    Report *report = &order->report;
    Candidate candidates[MAX_CONTESTANTS];
    int ready = 1;
    for (; report->done < order->count; report->done++) {
        if (!admit(session, report->done, order->kind == ORDER_FINAL, error))
            return false;
        if (measurement_ok(&report->results[report->done]))
            candidates[ready++] = candidate_at(session, report->done);
    }
    return race(session, candidates, ready, order->plan, &report->race, error);
}

/* Its check must not pass for its timing, should that be cut short. */
static bool time_baseline(Session *session, GError **error) {
    Measurement *result = &session->order->report.baseline;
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
    if (measurement_ok(&check))
        session->anchor_cost = order->anchor_cost;
    else
        build_clear(build);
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
    bool done = choose_anchor(device, session, error) &&
                harness_build(device, order->schedules, order->count,
                              order->kind == ORDER_FINAL ? order->count : 0, session->builds,
                              report, error) &&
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
