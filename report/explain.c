/* Why a winner won. */
#include "report/report.h"

#include "base/metrics.h"
#include "db/analysis.h"

enum { RUNNERS_UP = 5 };

/* Its time is the one that it had in the winner's race, unless the speed-up may be of something
 * else. Its own trial then tells, as it does the knobs of a user's file that is not at hand. */
static json_t *describe_default(const Selection *selection, const json_t *best,
                                const json_t *trial) {
    double speedup = row_number(best, "speedup");
    if (isnan(speedup))
        return json_null();
    Target target;
    Problem problem;
    const char *template = row_text(trial, "template") ?: row_text(best, "template");
    json_t *knobs = NULL;
    if (row_problem(selection, best, &target, &problem)) {
        Schedule schedule = schedule_default(&problem);
        template = template_name(schedule.template);
        knobs = schedule_knobs(&schedule);
    }
    const json_t *source = row_has_metrics(best) ? trial : best;
    double slowdown = source == best ? speedup : 1;
    return json_pack("{ss so? so so sf sO? sb}", "template", template, "knobs",
                     knobs ?: json_incref(json_object_get(trial, "knobs")), "seconds",
                     number_or_null(row_number(source, "seconds") * slowdown), "gflops",
                     number_or_null(row_number(source, "gflops") / slowdown), "speedup", 1.0,
                     "metrics", json_object_get(trial, "metrics"), "busy",
                     row_flag(source, "busy"));
}

static json_t *describe_loops(const Selection *selection, const json_t *best) {
    Target target;
    Problem problem;
    Schedule schedule;
    if (!row_problem(selection, best, &target, &problem) ||
        !schedule_from_record(&problem, row_text(best, "template"), json_object_get(best, "knobs"),
                              &schedule, NULL))
        return json_null();
    g_autofree char *loops = schedule_describe(&schedule);
    return text_or_null(loops);
}

static json_t *describe_peak(const json_t *best, json_t *peak) {
    if (!json_object_size(peak))
        return json_null();
    double gflops = row_number(best, "gflops"), compute = row_number(peak, "gflops");
    double intensity = row_number(best, "flops") / row_number(best, "bytes");
    json_object_set_new(peak, "share", number_or_null(gflops / compute));
    json_object_set_new(peak, "flops_per_byte", number_or_null(intensity));
    json_object_set_new(peak, "memory_gflops",
                        number_or_null(intensity * row_number(peak, "gbytes")));
    return json_incref(peak);
}

/* The share of the variance in speed that a knob's value explains, less what as many groups would
 * explain by chance (omega squared). */
static double explained_share(const json_t *values) {
    double count = 0, sum = 0, squares = 0, between = 0;
    for (size_t i = 0; i < json_array_size(values); i++) {
        const json_t *value = json_array_get(values, i);
        double trials = row_number(value, "trials"), mean = row_number(value, "mean");
        count += trials;
        sum += trials * mean;
        squares += trials * row_number(value, "square");
        between += trials * mean * mean;
    }
    double groups = (double)json_array_size(values);
    double noise = (squares - between) / (count - groups);
    double share = (between - sum * sum / count - (groups - 1) * noise) /
                   (squares - sum * sum / count + noise);
    return groups > 1 && count > groups && isfinite(share) ? CLAMP(share, 0, 1) : 0;
}

/* Speeds become shares of the fastest trial's. */
static json_t *describe_knob(const char *name, const json_t *values, const json_t *best) {
    double top = 0;
    for (size_t i = 0; i < json_array_size(values); i++)
        top = fmax(top, row_number(json_array_get(values, i), "top"));
    json_t *described = json_array();
    for (size_t i = 0; i < json_array_size(values); i++) {
        const json_t *row = json_array_get(values, i);
        json_t *value = row_pick(row, (const char *[]){"value", "trials", NULL});
        json_object_set_new(value, "best", number_or_null(row_number(row, "top") / top));
        json_object_set_new(value, "mean", number_or_null(row_number(row, "mean") / top));
        json_array_append_new(described, value);
    }
    return json_pack("{ss sf sO? so}", "knob", name, "importance", explained_share(values),
                     "winner", json_object_get(json_object_get(best, "knobs"), name), "values",
                     described);
}

/* Most important first. */
static json_t *describe_knobs(const json_t *speeds, const json_t *best) {
    json_t *knobs = json_array();
    g_autoptr(json_t) values = json_array();
    for (size_t i = 0; i < json_array_size(speeds); i++) {
        const char *name = row_text(json_array_get(speeds, i), "knob");
        json_array_append(values, json_array_get(speeds, i));
        if (g_strcmp0(name, row_text(json_array_get(speeds, i + 1), "knob")) == 0)
            continue;
        json_t *knob = describe_knob(name, values, best);
        size_t place = 0;
        while (row_number(json_array_get(knobs, place), "importance") >=
               row_number(knob, "importance"))
            place++;
        json_array_insert_new(knobs, place, knob);
        json_array_clear(values);
    }
    return knobs;
}

json_t *explain_best(const Selection *selection, const json_t *best, GError **error) {
    Db *db = selection->db;
    g_autoptr(json_t) peak = db_peak(db, best, error);
    g_autoptr(json_t) runners_up = peak ? db_runners_up(db, best, RUNNERS_UP, error) : NULL;
    g_autoptr(json_t) speeds = runners_up ? db_knob_speeds(db, best, error) : NULL;
    g_autoptr(json_t) untuned = speeds ? db_default_trial(db, best, error) : NULL;
    if (!untuned)
        return NULL;
    json_t *answer = row_pick(best, (const char *[]){"workload", "target", "threads", "source",
                                                     "trials", "stale", "changed", "busy", NULL});
    json_t *winner = row_pick(best, (const char *[]){"template", "knobs", "seconds", "gflops",
                                                     "speedup", "noise", "busy", "metrics",
                                                     "measured_at", "compiler", NULL});
    json_object_update_new(
        answer, json_pack("{so so sO so so so}", "winner", winner, "default",
                          describe_default(selection, best, untuned), "runners_up", runners_up,
                          "peak", describe_peak(best, peak), "knobs", describe_knobs(speeds, best),
                          "loops", describe_loops(selection, best)));
    return answer;
}
