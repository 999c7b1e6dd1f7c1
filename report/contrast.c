#include "report/contrast.h"

#include "base/metrics.h"
#include "db/kernel_tuner.h"

/* Relative standard errors of a speed-up. A race cannot see the first: where its code and data
 * happen to lie. The others stand in for a race that recorded none, and add to one under load. */
static const double PLACEMENT_NOISE = 0.007, UNRECORDED_NOISE = 0.02, BUSY_NOISE = 0.05;

/* Of a time that was taken under load. */
static const double BUSY_TIME_NOISE = 0.35;

static bool agree(const json_t *a, const json_t *b, const char *const *members) {
    while (*members && row_same(a, b, *members))
        members++;
    return !*members;
}

/* A version covers the template's default. Those of two templates say nothing of each other. */
static bool share_a_default(const json_t *a, const json_t *b) {
    return row_number(a, "speedup") > 0 && row_number(b, "speedup") > 0 &&
           agree(a, b, (const char *[]){"target", "threads", "compiler", "flags", "cold", NULL}) &&
           (!row_same(a, b, "template") || row_same(a, b, "template_version"));
}

static double speedup_noise(const json_t *best) {
    double noise = row_number(best, "noise");
    if (row_number(best, "speedup") == 1) /* the default over itself */
        return PLACEMENT_NOISE;
    return hypot(hypot(isnan(noise) ? UNRECORDED_NOISE : noise, PLACEMENT_NOISE),
                 row_flag(best, "busy") ? BUSY_NOISE : 0);
}

/* Which of a command's metrics it is tuned for is not in its records, whereas another tuner's
 * workload says so. A negative cost is a score to be maximized. */
static double ratio_of_costs(const json_t *a, const json_t *b) {
    if (row_integer(a, "threads") && (row_has_metrics(a) || row_has_metrics(b)))
        return NAN;
    double before = foreign_cost(row_text(a, "workload"), a);
    double after = foreign_cost(row_text(b, "workload"), b);
    return before > 0 ? before / after : after / before;
}

Contrast contrast_of(const json_t *a, const json_t *b) {
    double noise = hypot(speedup_noise(a), speedup_noise(b));
    bool busy = row_flag(a, "busy") || row_flag(b, "busy");
    if (!share_a_default(a, b)) {
        double ratio = a && b ? ratio_of_costs(a, b) : NAN;
        return ratio > 0 && isfinite(ratio)
                   ? (Contrast){BASIS_TIMES, ratio, busy ? BUSY_TIME_NOISE : noise, NAN}
                   : (Contrast){BASIS_NONE, NAN, NAN, NAN};
    }
    bool same = row_same(a, b, "template") && row_same(a, b, "knobs");
    double ratio = same ? 1 : row_number(b, "speedup") / row_number(a, "speedup");
    double times = row_number(a, "seconds") / row_number(b, "seconds");
    bool timed_well = !row_has_metrics(a) && !row_has_metrics(b) && !busy;
    return (Contrast){same ? BASIS_SAME : BASIS_SPEEDUPS, ratio, same ? 0 : noise,
                      timed_well ? times / ratio : NAN};
}
