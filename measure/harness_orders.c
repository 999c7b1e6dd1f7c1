/* What each kind of order does. A cost is a schedule's time over the anchor's. */
#include "measure/harness_state.h"

#include <math.h>

enum { RACE_ATTEMPTS = 3, BUSY_PAUSE_MICROSECONDS = 20000 };

/* A first sample this much slower than the best is not worth a second. */
static const double CLEAR_LOSS = 1.1;
/* A leap like this is more often a hiccup of the anchor's, and would mislead the model. */
static const double SURPRISING_GAIN = 0.9;
static const double TRIAL_SECONDS = 0.006;

/* One order being carried out. */
typedef struct {
    Runner *runner;
    Order *order;
    OrderListener *listener;
    Build builds[LARGEST_ORDER];
} Session;

/* A race that is run again if other processes disturbed it. */
static bool race(Session *session, const Candidate *candidates, int count, RacePlan plan,
                 Measurement *result, GError **error) {
    for (int attempt = 1;; attempt++) {
        if (!runner_race(session->runner, candidates, count, plan, result, error))
            return false;
        if (result->disturbed <= plan.least_rounds || 4 * result->disturbed <= result->rounds)
            return true;
        session->order->report.disturbed = true;
        if (attempt == RACE_ATTEMPTS || plan.seconds > 0.05)
            return true; /* a long race makes up for it in rounds, and needs a clear winner */
        g_usleep(BUSY_PAUSE_MICROSECONDS);
    }
}

static bool tell(Session *session, GError **error) {
    return !session->listener || session->listener(session->order, error);
}

static Candidate candidate_at(const Session *session, int index) {
    return (Candidate){&session->order->schedules[index], session->builds[index].path};
}

static bool admit(Session *session, int index, bool check, GError **error) {
    Measurement *result = &session->order->report.results[index];
    if (session->builds[index].path && check)
        return runner_check(session->runner, candidate_at(session, index), result, error);
    *result = session->builds[index].path ? (Measurement){.status = "ok"}
                                          : measurement_of_build(&session->builds[index]);
    return true;
}

static bool time_trial(Session *session, int index, GError **error) {
    Order *order = session->order;
    Measurement *result = &order->report.results[index];
    Candidate candidate = candidate_at(session, index);
    if (!race(session, &candidate, 1, (RacePlan){3, 7, TRIAL_SECONDS, CLEAR_LOSS * order->best},
              result, error))
        return false;
    if (measurement_ok(result) &&
        measurement_ratio(result, 1, 0) <= SURPRISING_GAIN * order->best &&
        !race(session, &candidate, 1, (RacePlan){5, 5, 0, 0}, result, error))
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
        if (!tell(session, error))
            return false;
    }
    return true;
}

/* The form that ships is other machine code than was tried, so it is checked afresh. */
static bool run_race(Session *session, GError **error) {
    Order *order = session->order;
    Report *report = &order->report;
    Candidate candidates[MAX_CONTESTANTS];
    int ready = 0;
    for (; report->done < order->count; report->done++) {
        if (!admit(session, report->done, order->kind == ORDER_FINAL, error))
            return false;
        if (measurement_ok(&report->results[report->done]))
            candidates[ready++] = candidate_at(session, report->done);
    }
    return race(session, candidates, ready, order->plan, &report->race, error);
}

/* Its check must not pass for its timing, should that be cut short. */
static bool time_anchor(Session *session, GError **error) {
    Measurement *result = &session->order->report.anchor;
    *result = (Measurement){0};
    return race(session, NULL, 0, (RacePlan){3, 15, 0.02, 0}, result, error);
}

static bool run_entered(Harness *harness, Session *session, GError **error) {
    Order *order = session->order;
    Report *report = &order->report;
    if (order->kind == ORDER_DEFAULT && !time_anchor(session, error))
        return false;
    if (!measurement_ok(&report->anchor))
        return true;
    if (!tell(session, error) ||
        (order->wants_peaks &&
         !runner_peaks(session->runner, harness->target, &report->peaks, error)))
        return false;
    if (order->kind == ORDER_DEFAULT)
        return true;
    bool done = harness_build(harness, order, order->kind == ORDER_FINAL, session->builds, error) &&
                (order->kind == ORDER_TRIALS ? run_trials : run_race)(session, error);
    builds_clear(session->builds, order->count);
    return done;
}

bool harness_run(Harness *harness, Order *order, int64_t deadline, OrderListener *listener,
                 GError **error) {
    int64_t start = g_get_monotonic_time();
    g_autoptr(GError) cause = NULL;
    if (harness_enter(harness, order, deadline, &cause) && measurement_ok(&order->report.anchor))
        run_entered(harness, &(Session){harness->rig->runner, order, listener, {{0}}}, &cause);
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
