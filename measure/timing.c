#include "measure/timing.h"

#include "measure/measurement.h"
#include "measure/runner/hone_race.h"

typedef struct {
    Race race; /* first, so that it leads to the rest */
    Contestant *contestants;
    const Observer *observer;
    GError **error;
} LocalRace;

static double time_runs(Race *race, int index, int runs) {
    LocalRace *local = (LocalRace *)race;
    Contestant *contestant = &local->contestants[index];
    if (!race->stopped && observer_interrupted(local->observer))
        race->stopped = !fail(local->error, HONE_INTERRUPTED, "interrupted");
    contestant->timing.runs += runs;
    double start = now();
    for (int i = 0; i < runs && !race->stopped; i++)
        race->stopped = !contestant->run(contestant->context, local->error);
    return now() - start;
}

static void summarise(GArray *samples, Timing *timing) {
    double *values = (double *)samples->data;
    guint last = samples->len - 1;
    timing->median = median(values, (int)samples->len);
    timing->low = values[last / 10];
    timing->high = values[last - last / 10];
}

bool time_in_turn(Contestant *contestants, int count, double budget, const Observer *observer,
                  GError **error) {
    g_autofree const void **data = g_new0(const void *, count);
    g_autofree void *seconds = g_malloc0_n(count, sizeof(double[MAX_ROUNDS]));
    g_autofree GArray **samples = g_new(GArray *, count);
    /* Whole programs have threads to take back as well as caches, so longer ones are warmed up. */
    LocalRace local = {{.time_calls = time_runs,
                        .count = count,
                        .sample_seconds = 1e-3,
                        .warm_below_seconds = 0.05,
                        .data = data,
                        .seconds = seconds},
                       contestants,
                       observer,
                       error};
    Race *race = &local.race;
    double end = now() + budget;
    for (int i = 0; i < count; i++) {
        race->data[i] = &contestants[i];
        samples[i] = g_array_new(FALSE, FALSE, sizeof(double));
        time_runs(race, i, 1);
        contestants[i].timing = (Timing){0};
    }
    for (int least = 3; !race->stopped && (least || now() < end); least = 0) {
        Measurement result = {0};
        race->plan = (RacePlan){least, MAX_ROUNDS, end - now(), 0};
        run_race(race, &result);
        for (int i = 0; i < count; i++)
            g_array_append_vals(samples[i], race->seconds[i], result.rounds);
    }
    for (int i = 0; i < count; i++) {
        if (!race->stopped)
            summarise(samples[i], &contestants[i].timing);
        g_array_unref(samples[i]);
    }
    return !race->stopped;
}
