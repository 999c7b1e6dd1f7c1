#include "tuner/model/labels.h"

#include "tuner/model/training.h"

#include <math.h>

static const float RANKS_SAY = 0.65F;

/* Close to the quantile of a normal distribution, up to a factor (Tukey's lambda distribution). */
static double normal_score(double share) {
    return pow(share, 0.14) - pow(1 - share, 0.14);
}

/* Equal costs have the same place, so that the order of the trials means nothing. */
static guint first_of_equals(const GPtrArray *ranking, guint place) {
    while (place > 0 && ranked(ranking, place - 1)->cost == ranked(ranking, place)->cost)
        place--;
    return place;
}

float label_of_place(const GPtrArray *ranking, guint place) {
    double count = ranking->len + 1;
    guint rank = place < ranking->len ? first_of_equals(ranking, place) : place;
    double score = normal_score((rank + 0.5) / count);
    double standing = (1 + score / normal_score(0.5 / count)) / 2;
    double share = ranked(ranking, 0)->cost / ranked(ranking, MIN(place, ranking->len - 1))->cost;
    return (float)(RANKS_SAY * standing + (1 - RANKS_SAY) * share);
}

double cost_of_label(const GPtrArray *ranking, float label) {
    if (ranking->len == 0)
        return NAN;
    guint better = 0, worse = ranking->len - 1;
    float highest = 1, lowest = label_of_place(ranking, worse);
    if (label >= highest || label <= lowest) {
        /* Beyond the trials there are no ranks. A merit's scale is steep, so this is cautious. */
        const Observation *end = ranked(ranking, label >= highest ? better : worse);
        return end->cost / share_of_merit(fmax(1 + label - (label >= highest ? 1 : lowest), 1e-3));
    }
    while (worse - better > 1) {
        guint middle = (better + worse) / 2;
        float between = label_of_place(ranking, middle);
        *(between >= label ? &better : &worse) = middle;
        *(between >= label ? &highest : &lowest) = between;
    }
    double cheaper = ranked(ranking, better)->cost, dearer = ranked(ranking, worse)->cost;
    return cheaper * pow(dearer / cheaper, (highest - label) / (highest - lowest));
}
