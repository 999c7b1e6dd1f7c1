/* Saturating costs far more than rounding, and how often a new input sets a record differs between
 * tensors: seldom after a norm, and all the time after a GELU. So the headroom is chosen by leaving
 * out the run that set each channel's record, and seeing what would have become of it. */
#include "compiler/precision/headroom.h"

#include <glib.h>
#include <math.h>
#include <stdlib.h>

/* Multiples of a channel's own reach from its mean, and of the usual one. The second keeps a
 * channel that was silent from saturating at once. */
typedef struct {
    double own, usual;
} Headroom;

static const double OWN[] = {1, 1.1, 1.2, 1.35, 1.5, 2};
static const double USUAL[] = {0.25, 0.35, 0.5, 0.7, 1, 1.4, 2, 2.8};

/* One run leaves nothing to judge by. */
static const Headroom BLIND = {1.5, 1.4};

static int rising(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* How far nine in ten of the channels that pass the whole tensor's mean reach from it. */
static double usual_reach(const Extremes *seen, const double *ends) {
    double mean = 0;
    for (int64_t c = 0; c < seen->channels; c++)
        mean += seen->mean[c] / (double)seen->channels;
    g_autofree double *reaches = g_new(double, seen->channels);
    int64_t count = 0;
    for (int64_t c = 0; c < seen->channels; c++)
        if (ends[c] > mean)
            reaches[count++] = ends[c] - mean;
    qsort(reaches, count, sizeof *reaches, rising);
    return count ? reaches[count * 9 / 10] : 0;
}

static double widened(double mean, double end, double usual, Headroom room) {
    double own = room.own * fmax(end - mean, 0), shared = room.usual * usual;
    return mean + sqrt(own * own + shared * shared);
}

/* The squared errors of all the rows. Rounding counts twice, since the weights pay for a wide
 * step too. */
static double error_with(const Extremes *seen, double usual, Headroom room) {
    double clipped = 0, rounded = 0;
    for (int64_t c = 0; c < seen->channels; c++) {
        double end = widened(seen->mean[c], seen->second[c], usual, room);
        double excess = fmax(seen->most[c] - end, 0), step = (end - seen->least[c]) / UINT8_MAX;
        clipped += excess * excess;
        rounded += step * step / 12;
    }
    return clipped + 2 * seen->rows * rounded;
}

static Headroom best_headroom(const Extremes *seen) {
    double usual = usual_reach(seen, seen->second), least = INFINITY;
    Headroom best = BLIND;
    for (size_t i = 0; i < G_N_ELEMENTS(OWN); i++)
        for (size_t j = 0; j < G_N_ELEMENTS(USUAL); j++) {
            Headroom room = {OWN[i], USUAL[j]};
            double error = error_with(seen, usual, room);
            best = error < least ? room : best;
            least = fmin(least, error);
        }
    return best;
}

void widen_ends(const Extremes *seen, double *ends) {
    Headroom room = seen->runs > 1 ? best_headroom(seen) : BLIND;
    double usual = usual_reach(seen, seen->most);
    for (int64_t c = 0; c < seen->channels; c++)
        ends[c] = widened(seen->mean[c], seen->most[c], usual, room);
}
