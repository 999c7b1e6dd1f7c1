#include "tuner/accuracy/rounding.h"

#include "tuner/accuracy/offers.h"
#include "tuner/plan/built.h"

enum { FITTING_STEPS = 6, MOST_FITTING_STEPS = 16, MOST_CONFIRMATIONS = 4 };

/* Builds may have taken all the time by then, but offers that are not weighed cannot be chosen. */
static const double TIMING_SHARE = 0.25, WEIGHING_SHARE = 0.2;

/* The search aims a little below the bound, since other samples and schedules have yet to agree. */
static const double AIM = 0.95, NEAR = 0.8;

/* Of all that can be saved, as in the head of a language model. */
static const double DOMINANT_SHARE = 0.25;

/* For the report, the bound is also taken this many times tighter and wider. */
static const double OTHER_BOUNDS[] = {1 / 3.0, 3};

typedef struct {
    const Venue *venue;
    Gauge *gauge;
    double seconds;
    int64_t end;
    json_t *calibration, *partial; /* for plans, and for the switches */
    GArray *offers;
    bool weighed, has_switches;
    int layers;
    Tensor formats;  /* the assignment in hand */
    double *worst;   /* its error on each open sample */
    double *errors;  /* of each output */
    GArray *results; /* of Rounding */
} Search;

static void search_clear(Search *search) {
    gauge_rest(search->gauge);
    json_decref(search->calibration);
    json_decref(search->partial);
    g_clear_pointer(&search->offers, g_array_unref);
    g_clear_pointer(&search->results, g_array_unref);
    g_free(search->formats.data);
    g_free(search->worst);
    g_free(search->errors);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Search, search_clear)

static double seconds_left(const Search *search) {
    return -seconds_since(search->end);
}

static double assign(const Search *search, double budget) {
    return assign_formats(search->offers, search->layers, gauge_output_count(search->gauge), budget,
                          search->formats.data);
}

static bool load_switches(Search *search, GError **error) {
    g_autoptr(json_t) plan = plan_of_decisions(
        decisions_of_switches(search->venue->program, search->offers, search->partial));
    search->has_switches = search->has_switches || gauge_load(search->gauge, plan, error);
    return search->has_switches;
}

/* The bound that the open samples give the assignment in hand. */
static bool try_formats(Search *search, double *bound, GError **error) {
    int count = gauge_open_samples(search->gauge);
    for (int i = 0; i < count; i++) {
        if (!load_switches(search, error) ||
            !gauge_run(search->gauge, i, &search->formats, search->errors, error))
            return false;
        search->worst[i] = worst_error(search->errors, gauge_output_count(search->gauge));
    }
    g_autofree double *sorted = g_memdup2(search->worst, count * sizeof *sorted);
    *bound = error_bound(sorted, count);
    return true;
}

static int worst_first(const void *a, const void *b, void *worst) {
    double first = ((double *)worst)[*(const int *)a], second = ((double *)worst)[*(const int *)b];
    return (first < second) - (first > second);
}

/* The bound is set by the hardest samples, so those are the ones to weigh the offers on. */
static bool weigh(Search *search, GError **error) {
    int count = gauge_open_samples(search->gauge);
    g_autofree int *samples = g_new(int, count);
    for (int i = 0; i < count; i++)
        samples[i] = i;
    qsort_r(samples, count, sizeof *samples, worst_first, search->worst);
    search->weighed =
        search->weighed || (load_switches(search, error) &&
                            offers_weigh(search->offers, search->gauge, search->layers, samples,
                                         WEIGHING_SHARE * search->seconds, error));
    return search->weighed;
}

/* Errors do not add quite as their squares, so the knapsack's budget is adjusted, between one that
 * has kept the aim and one that has not, until the samples say that it is just kept. */
static bool fit(Search *search, double aim, GError **error) {
    double kept = 0, missed = INFINITY, budget = aim, most_gain = 0, best = 0, bound;
    for (int step = 0; step < MOST_FITTING_STEPS; step++) {
        double gain = assign(search, budget);
        if (!try_formats(search, &bound, error))
            return false;
        *(bound <= aim ? &kept : &missed) = budget;
        if (bound <= aim && gain > most_gain) {
            most_gain = gain;
            best = budget;
        }
        if (kept > 0 && (step + 1 >= FITTING_STEPS || (bound <= aim && bound > AIM * aim)))
            break;
        budget *= CLAMP(0.98 * aim / bound, 0.25, 2);
        budget = budget > kept && budget < missed ? budget : sqrt(kept * missed);
    }
    assign(search, best);
    return true;
}

static void rounding_clear(void *rounding) {
    json_decref(((Rounding *)rounding)->decisions);
}

/* Gives the bound of the assignment in hand, over all the samples; 0 if it rounds nothing. */
static bool confirm(Search *search, double *bound, GError **error) {
    g_autoptr(json_t) decisions =
        decisions_of_formats(search->venue->program, search->formats.data, search->calibration);
    *bound = 0;
    for (guint i = 0; i < search->results->len; i++) {
        const Rounding *known = &g_array_index(search->results, Rounding, i);
        if (row_same(known->decisions, decisions, "precision")) {
            *bound = known->accuracy.bound;
            return true;
        }
    }
    if (!json_object_size(json_object_get(decisions, "precision")))
        return true;
    g_autoptr(json_t) plan = plan_of_decisions(json_incref(decisions));
    Accuracy accuracy;
    if (!gauge_confirm(search->gauge, plan, &accuracy, error))
        return false;
    g_array_append_vals(search->results, &(Rounding){json_incref(decisions), accuracy}, 1);
    *bound = accuracy.bound;
    return true;
}

/* The search sees fewer samples and a poorer calibration than the result gets. So the aim moves by
 * as much as the result missed the bound, or while there is time, left it unused. */
static bool meet(Search *search, double max_error, double fastest_bound, GError **error) {
    double aim = AIM * max_error, bound = INFINITY;
    bool is_met = false;
    for (int attempt = 1; attempt <= MOST_CONFIRMATIONS; attempt++) {
        assign(search, INFINITY);
        if ((fastest_bound > aim && !(weigh(search, error) && fit(search, aim, error))) ||
            !confirm(search, &bound, error))
            return false;
        if (bound <= max_error ? fastest_bound <= aim || bound == 0 || bound > NEAR * max_error ||
                                     seconds_left(search) < 0
                               : is_met)
            break;
        is_met = bound <= max_error;
        aim = fmin(aim, fastest_bound) * CLAMP(pow(AIM, attempt) * max_error / bound, 0.25, 2);
    }
    return true;
}

static bool any_is_within(const Search *search, double max_error) {
    for (guint i = 0; i < search->results->len; i++)
        if (g_array_index(search->results, Rounding, i).accuracy.bound <= max_error)
            return true;
    return false;
}

/* Halves wherever they are on offer, and 8 bits for any layer where that saves `least_gain`. */
static bool confirm_plain(Search *search, double least_gain, GError **error) {
    int32_t *formats = memset(search->formats.data, 0, tensor_bytes(&search->formats));
    for (guint i = 0; i < search->offers->len; i++) {
        const Offer *offer = &g_array_index(search->offers, Offer, i);
        if (offer->format == FORMAT_W8 ? offer->gain >= least_gain
                                       : offer->format == FORMAT_F16 && !formats[offer->layer])
            formats[offer->layer] = (int32_t)offer->format;
    }
    double bound;
    return confirm(search, &bound, error);
}

static bool has_dominant_layer(const GArray *offers, double least_gain) {
    for (guint i = 0; i < offers->len; i++)
        if (g_array_index(offers, Offer, i).format == FORMAT_W8 &&
            g_array_index(offers, Offer, i).gain >= least_gain)
            return true;
    return false;
}

/* Where one sample's error is erratic, the knapsack spends the bound on small layers that were
 * lucky there. Two plain plans stand by, and the race decides. */
static bool fall_back(Search *search, double max_error, GError **error) {
    double dominant = DOMINANT_SHARE * assign(search, INFINITY);
    return (!search->weighed || !has_dominant_layer(search->offers, dominant) ||
            confirm_plain(search, dominant, error)) &&
           (any_is_within(search, max_error) || confirm_plain(search, INFINITY, error));
}

static bool explore(Search *search, double max_error, GError **error) {
    double fastest_bound, bound;
    assign(search, INFINITY);
    if (!try_formats(search, &fastest_bound, error) ||
        !meet(search, max_error, fastest_bound, error) || !fall_back(search, max_error, error))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(OTHER_BOUNDS) && seconds_left(search) > 0 &&
                       search->results->len + 1 < MAX_CONTESTANTS;
         i++) {
        double other = OTHER_BOUNDS[i] * fmin(max_error, fastest_bound);
        if (other < fastest_bound && !weigh(search, error))
            return false;
        assign(search, other < fastest_bound ? other : INFINITY);
        if (!confirm(search, &bound, error))
            return false;
    }
    return true;
}

GArray *rounding_search(const Venue *venue, Gauge *gauge, double max_error, double seconds,
                        GError **error) {
    int layers = (int)program_roundable(venue->program)->len;
    g_auto(Search) search = {.venue = venue,
                             .gauge = gauge,
                             .seconds = seconds,
                             .end = time_after(g_get_monotonic_time(), seconds),
                             .layers = layers,
                             .formats = {DTYPE_I32, 1, {layers}, g_new0(int32_t, layers + 1)},
                             .worst = g_new0(double, gauge_open_samples(gauge)),
                             .errors = g_new0(double, gauge_output_count(gauge)),
                             .results = g_array_new(FALSE, FALSE, sizeof(Rounding))};
    g_array_set_clear_func(search.results, rounding_clear);
    bool done =
        !layers ||
        (gauge_calibrate(gauge, &search.calibration, &search.partial, error) &&
         (search.offers = offers_time(venue, search.calibration, TIMING_SHARE * seconds, error)) &&
         (!search.offers->len || explore(&search, max_error, error)));
    return done ? g_steal_pointer(&search.results) : NULL;
}
