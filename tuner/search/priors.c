#include "tuner/search/priors.h"

#include <math.h>
#include <string.h>

enum { MOST_PRIORS = 1500 };

static int by_ticket(gconstpointer a, gconstpointer b, gpointer unused) {
    (void)unused;
    double first = ((const Prior *)a)->ticket;
    double second = ((const Prior *)b)->ticket;
    return (first > second) - (first < second);
}

/* Weighted reservoir sampling: keep the rows with the highest log(uniform) / weight. */
void priors_add(Priors *priors, GRand *random, const float *features, int feature_count,
                double share, double weight) {
    if (!priors->sample)
        priors->sample = g_sequence_new(g_free);
    Prior *prior = g_malloc(sizeof *prior + feature_count * sizeof *features);
    prior->share = (float)share;
    prior->weight = (float)weight;
    prior->ticket = log1p(-g_rand_double(random)) / weight;
    memcpy(prior->features, features, feature_count * sizeof *features);
    g_sequence_insert_sorted(priors->sample, prior, by_ticket, NULL);
    if (g_sequence_get_length(priors->sample) > MOST_PRIORS)
        g_sequence_remove(g_sequence_get_begin_iter(priors->sample));
}

void priors_clear(Priors *priors) {
    g_clear_pointer(&priors->sample, g_sequence_free);
}
