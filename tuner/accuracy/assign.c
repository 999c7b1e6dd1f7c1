#include "tuner/accuracy/assign.h"

#include <math.h>

/* A format must save this much of a layer's time to replace another, whose error is smaller. */
static const double LEAST_GAIN = 0.1;

static void offer_clear(void *offer) {
    g_free(((Offer *)offer)->squares);
}

GArray *offers_new(void) {
    GArray *offers = g_array_new(FALSE, FALSE, sizeof(Offer));
    g_array_set_clear_func(offers, offer_clear);
    return offers;
}

typedef struct {
    const Offer **taken; /* for each layer; NULL while it is exact */
    double *totals;      /* of the squares, for each output */
    int outputs;
    double limit; /* on each of those */
} Knapsack;

static double total_with(const Knapsack *sack, const Offer *offer, int output) {
    const Offer *old = sack->taken[offer->layer];
    return sack->totals[output] + offer->squares[output] - (old ? old->squares[output] : 0);
}

/* The time that a change saves for the error that it adds; 0 if it is not to be made. The norm of
 * the totals makes error cheap in outputs that are far from the limit. */
static double worth(const Knapsack *sack, const Offer *offer) {
    const Offer *old = sack->taken[offer->layer];
    double gain = offer->gain - (old ? old->gain : 0), before = 0, after = 0;
    if (gain <= (old ? LEAST_GAIN * old->seconds : 0))
        return 0;
    for (int i = 0; i < sack->outputs; i++) {
        double total = total_with(sack, offer, i);
        if (!(total <= sack->limit))
            return 0;
        before += sack->totals[i] * sack->totals[i];
        after += total * total;
    }
    return gain / fmax(sqrt(after) - sqrt(before), 1e-30);
}

static const Offer *best_change(const Knapsack *sack, const GArray *offers) {
    const Offer *best = NULL;
    double most = 0;
    for (guint i = 0; i < offers->len; i++) {
        double value = worth(sack, &g_array_index(offers, Offer, i));
        best = value > most ? &g_array_index(offers, Offer, i) : best;
        most = fmax(most, value);
    }
    return best;
}

double assign_formats(const GArray *offers, int layers, int outputs, double budget,
                      int32_t *formats) {
    g_autofree const Offer **taken = g_new0(const Offer *, layers + 1);
    g_autofree double *totals = g_new0(double, outputs + 1);
    Knapsack sack = {taken, totals, isinf(budget) ? 0 : outputs, budget * budget};
    for (const Offer *offer; (offer = best_change(&sack, offers));) {
        for (int i = 0; i < sack.outputs; i++)
            totals[i] = total_with(&sack, offer, i);
        taken[offer->layer] = offer;
    }
    double gain = 0;
    for (int i = 0; i < layers; i++) {
        formats[i] = taken[i] ? (int32_t)taken[i]->format : FORMAT_EXACT;
        gain += taken[i] ? taken[i]->gain : 0;
    }
    return gain;
}
