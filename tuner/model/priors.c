#include "tuner/model/priors.h"

#include "tuner/model/training.h"

#include <math.h>
#include <string.h>

enum { MOST_PRIORS = 1500 };

typedef struct {
    float merit, weight;
    double ticket; /* the lowest loses its place */
    float features[];
} Prior;

static int by_ticket(gconstpointer a, gconstpointer b, gpointer unused) {
    (void)unused;
    double first = ((const Prior *)a)->ticket;
    double second = ((const Prior *)b)->ticket;
    return (first > second) - (first < second);
}

/* Weighted reservoir sampling: keep the rows with the highest log(uniform) / weight. */
void priors_add(Priors *priors, GRand *random, const float *features, int feature_count,
                double share, double weight) {
    Prior *prior = g_malloc(sizeof *prior + feature_count * sizeof *features);
    prior->merit = merit_of_share((float)share);
    prior->weight = (float)weight;
    prior->ticket = log1p(-g_rand_double(random)) / weight;
    memcpy(prior->features, features, feature_count * sizeof *features);
    g_sequence_insert_sorted(priors, prior, by_ticket, NULL);
    if (g_sequence_get_length(priors) > MOST_PRIORS)
        g_sequence_remove(g_sequence_get_begin_iter(priors));
}

Trees *priors_fit(Priors *priors, const Space *space, guint32 seed, GError **error) {
    size_t rows = g_sequence_get_length(priors), feature_count = space->feature_count;
    g_autofree float *values = g_new(float, rows *feature_count);
    g_autofree float *labels = g_new(float, rows);
    g_autofree float *weights = g_new(float, rows);
    for (size_t i = 0; i < rows; i++) {
        GSequenceIter *first = g_sequence_get_begin_iter(priors);
        const Prior *prior = g_sequence_get(first);
        memcpy(values + i * feature_count, prior->features, feature_count * sizeof *values);
        labels[i] = prior->merit - guessed_merit(space, prior->features);
        weights[i] = prior->weight;
        g_sequence_remove(first);
    }
    make_finite(values, rows * feature_count);
    return trees_fit((Matrix){values, rows, feature_count}, labels, weights, seed, error);
}
