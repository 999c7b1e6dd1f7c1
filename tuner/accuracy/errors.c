#include "tuner/accuracy/errors.h"

#include "base/compare.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool same_shape(const Tensor *a, const Tensor *b) {
    return a->rank == b->rank && memcmp(a->shape, b->shape, a->rank * sizeof *a->shape) == 0;
}

double output_error(const Tensor *found, const Tensor *expected) {
    if (!same_shape(found, expected))
        return INFINITY;
    Comparison comparison = tensor_compare(found, expected);
    return comparison.unequal ? INFINITY : comparison.error;
}

static bool name_has(const char *name, const char *words) {
    return g_regex_match_simple(words, name, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static bool holds_scores(const char *name, const Tensor *output) {
    if (name_has(name, "logit|score|prob|pred|class|softmax"))
        return output->rank > 0;
    return output->rank == 2 && !name_has(name, "embed|hidden|pool|feature|state");
}

static int64_t greatest_at(const Tensor *scores, int64_t first, int64_t count, int64_t stride) {
    int64_t best = 0;
    double most = -INFINITY;
    for (int64_t i = 0; i < count; i++) {
        double score = dtype_load(scores->dtype, scores->data, first + i * stride);
        best = score > most ? i : best;
        most = fmax(most, score);
    }
    return best;
}

/* The classes of an image's pixels come before its rows. */
void agreement_add(Agreement *agreement, const char *name, const Tensor *found,
                   const Tensor *expected) {
    if (!holds_scores(name, expected) || !same_shape(found, expected))
        return;
    int axis = expected->rank > 3 ? 1 : expected->rank - 1;
    int64_t classes = expected->shape[axis], stride = 1;
    for (int later = axis + 1; later < expected->rank; later++)
        stride *= expected->shape[later];
    for (int64_t row = 0; classes > 1 && row < tensor_count(expected) / classes; row++) {
        int64_t first = row / stride * stride * classes + row % stride;
        agreement->rows++;
        agreement->agreed += greatest_at(found, first, classes, stride) ==
                             greatest_at(expected, first, classes, stride);
    }
}

static int descending(const void *a, const void *b) {
    double first = *(const double *)a, second = *(const double *)b;
    return (first < second) - (first > second);
}

/* The logarithms of the worst errors are taken to have an exponential tail. Its scale is the mean
 * of the gaps between them, each times its rank, and of one usual gap that steadies a short list.
 * A fresh input exceeds the worst of n once in n + 1, and each further scale is e times rarer. */
double error_bound(double *errors, int count) {
    enum { MOST_GAPS = 4, ONCE_IN = 100 };
    static const double USUAL_GAP = 0.15, WIDEST_GAP = 0.45, ALLOWED_EXCESS = 1.1;
    qsort(errors, count, sizeof *errors, descending);
    int gaps = 0;
    double sum = USUAL_GAP;
    for (; gaps < MOST_GAPS && gaps + 1 < count && errors[gaps + 1] > 0; gaps++)
        sum += fmin((gaps + 1) * log(errors[gaps] / errors[gaps + 1]), WIDEST_GAP);
    double margin = pow(ONCE_IN / (count + 1.0), sum / (gaps + 1));
    return errors[0] * fmax(1, margin / ALLOWED_EXCESS);
}
