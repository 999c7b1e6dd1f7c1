/* The 256 values that each channel of an edge may take.
 *
 * A channel's step is at least what its range needs. The layers that read it multiply their weights
 * by the steps, so a narrow channel is left with small weights, which round badly. Its step is
 * therefore widened until the two errors balance. */
#include "compiler/precision/rounding.h"

enum { TOP = UINT8_MAX, MIDDLE = 128, SAMPLED_FILTERS = 64, BALANCES = 12 };

/* Keeps products of steps far from underflow. */
static const float LEAST_STEP = 1e-15F;

static const float RELU6_STEP = 6.0F / TOP;

static bool is_never_negative(const Edge *edge) {
    for (int64_t c = 0; c < edge->channels; c++)
        if (edge->statistics->low[c] < 0)
            return false;
    return true;
}

/* Padding is the byte `zero`, which must then stand for 0. */
static bool is_padded(const Edge *edge) {
    for (guint i = 0; i < edge->layers->len; i++)
        for (Key key = KEY_PAD_TOP; key <= KEY_PAD_RIGHT; key++)
            if (((const Layer *)edge->layers->pdata[i])->node->tuned->workload.size[key])
                return true;
    return false;
}

static float step_around(int zero, float low, float high) {
    return fmaxf(zero ? -low / (float)zero : 0, high / (float)(TOP - zero));
}

static int best_zero(const Edge *edge, const float *low, const float *high) {
    int best = MIDDLE;
    double least = INFINITY;
    for (int zero = 2; zero < TOP; zero += 2) {
        double squares = 0;
        for (int64_t c = 0; c < edge->channels; c++)
            squares += pow(step_around(zero, low[c], high[c]), 2);
        best = squares < least ? zero : best;
        least = fmin(least, squares);
    }
    return best;
}

static void cover_ranges(const Rounding *r, Edge *edge) {
    const float *low = edge->statistics->low, *high = edge->statistics->high;
    bool positive = is_never_negative(edge), centred = !positive && !is_padded(edge);
    Grid *grid = &edge->grid;
    *grid = (Grid){.zero = positive  ? 0
                           : centred ? MIDDLE
                                     : best_zero(edge, low, high),
                   .step = floats_new(r, edge->channels),
                   .offset = floats_new(r, edge->channels)};
    float widest = 0;
    for (int64_t c = 0; c < edge->channels; c++) {
        grid->offset[c] = centred ? (low[c] + high[c]) / 2 : 0;
        grid->step[c] =
            step_around(grid->zero, low[c] - grid->offset[c], high[c] - grid->offset[c]);
        widest = fmaxf(widest, grid->step[c]);
    }
    /* A tensor that was all zeros shows no scale, and is given that of normalised data. */
    float least = widest > 0 ? fmaxf(widest / 4096, LEAST_STEP) : 1.0F / 32;
    for (int64_t c = 0; c < edge->channels; c++)
        grid->step[c] = fmaxf(grid->step[c], least);
}

/* One of the filters that stand for all those of an edge's layers: its channels, and the largest
 * weight for each. */
typedef struct {
    int64_t first, count, taps;
    float *largest;
} Filter;

typedef struct {
    GArray *filters;
    double *energy; /* the sum of each channel's squared weights */
} Readers;

static void sample_filters(Readers *readers, const Layer *layer) {
    int64_t run = layer->channels / layer->groups;
    int64_t count = MIN(layer->filters, SAMPLED_FILTERS * layer->groups);
    g_autofree float *room = g_new(float, layer->terms);
    for (int64_t i = 0; i < count; i++) {
        int64_t index = i * layer->filters / count;
        Filter filter = {layer_first_channel(layer, index), run, layer->terms / run,
                         g_new0(float, run)};
        const float *weights = layer_filter(layer, index, room);
        for (int64_t tap = 0; tap < filter.taps; tap++)
            for (int64_t c = 0; c < run; c++, weights++) {
                filter.largest[c] = MAX(filter.largest[c], fabsf(*weights));
                readers->energy[filter.first + c] += (double)*weights * *weights;
            }
        g_array_append_val(readers->filters, filter);
    }
}

/* A quiet channel may not stay so. */
static float spread_of(const Edge *edge, int64_t c) {
    return hypotf(edge->statistics->deviation[c], edge->grid.step[c] * 4);
}

/* In proportion to the variance that rounding the input and the weights adds to the outputs. */
static double expected_error(const Edge *edge, const Readers *readers, const float *steps) {
    g_autofree double *spreads = g_new0(double, edge->channels + 1); /* running sums, in steps */
    double error = 0, inexact = edge->grid.zero ? 1 : 0.5;           /* zeros are exact */
    for (int64_t c = 0; c < edge->channels; c++) {
        error += inexact * readers->energy[c] * steps[c] * steps[c];
        spreads[c + 1] = spreads[c] + pow(spread_of(edge, c) / steps[c], 2);
    }
    for (guint i = 0; i < readers->filters->len; i++) {
        const Filter *filter = &g_array_index(readers->filters, Filter, i);
        float largest = 0;
        for (int64_t c = 0; c < filter->count; c++)
            largest = MAX(largest, filter->largest[c] * steps[filter->first + c]);
        error += pow(largest / (double)INT8_MAX, 2) * (double)filter->taps *
                 (spreads[filter->first + filter->count] - spreads[filter->first]);
    }
    return error;
}

/* The two errors of a channel have their least sum at a step that falls as the root of its weights.
 * The factor is found by trial. */
static void balance_steps(Edge *edge, const Readers *readers) {
    int64_t channels = edge->channels;
    g_autofree float *ideal = g_new(float, channels), *trial = g_new(float, channels);
    g_autofree float *best = g_memdup2(edge->grid.step, channels * sizeof(float));
    double energy = 0, factor = 0, least = expected_error(edge, readers, best);
    for (int64_t c = 0; c < channels; c++)
        energy += readers->energy[c] / (double)channels;
    if (!(energy > 0))
        return;
    for (int64_t c = 0; c < channels; c++) {
        ideal[c] = (float)pow(readers->energy[c] / energy + 1e-3, -0.25);
        factor = fmax(factor, edge->grid.step[c] / ideal[c]);
    }
    for (int i = 0; i < BALANCES; i++, factor *= M_SQRT1_2) {
        for (int64_t c = 0; c < channels; c++)
            trial[c] = MAX(edge->grid.step[c], (float)(factor * ideal[c]));
        double error = expected_error(edge, readers, trial);
        for (int64_t c = 0; error < least && c < channels; c++)
            best[c] = trial[c];
        least = fmin(least, error);
    }
    for (int64_t c = 0; c < channels; c++)
        edge->grid.step[c] = best[c];
}

static void balance_with_weights(Edge *edge) {
    g_autoptr(GArray) filters = g_array_new(FALSE, FALSE, sizeof(Filter));
    g_autofree double *energy = g_new0(double, edge->channels);
    Readers readers = {filters, energy};
    for (guint i = 0; i < edge->layers->len; i++)
        sample_filters(&readers, edge->layers->pdata[i]);
    balance_steps(edge, &readers);
    for (guint i = 0; i < filters->len; i++)
        g_free(g_array_index(filters, Filter, i).largest);
}

static float typical_step(const Edge *edge) {
    double sum = 0;
    for (int64_t c = 0; c < edge->channels; c++)
        sum += edge->grid.step[c];
    return (float)(sum / (double)edge->channels);
}

/* Makes the steps of each stream's tensors multiples of one profile, and none smaller. */
static void align_streams(const Rounding *r) {
    g_autoptr(GHashTable) profiles = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (int round = 0; round < 2; round++)
        for (guint i = 0; i < r->edges->len; i++) {
            Edge *edge = r->edges->pdata[i];
            if (!edge->grid.step)
                continue;
            if (!g_hash_table_contains(profiles, edge->stream))
                g_hash_table_insert(profiles, edge->stream, g_new0(float, edge->channels));
            float *profile = g_hash_table_lookup(profiles, edge->stream), unit = typical_step(edge);
            for (int64_t c = 0; c < edge->channels; c++)
                if (round == 0)
                    profile[c] = fmaxf(profile[c], edge->grid.step[c] / unit);
                else
                    edge->grid.step[c] = profile[c] * unit;
        }
}

/* A kernel has one upper bound for all channels, so ReLU6 is left to saturation. */
static void stop_at_ceiling(Edge *edge) {
    const Node *producer = producer_of(edge->value, NODE_TUNED);
    if (!producer || !producer->tuned->layer || edge->grid.zero || edge->adders->len ||
        edge->stream != edge || producer->tuned->workload.size[KEY_ACT] != ACT_RELU6 ||
        producer->tuned->workload.size[KEY_RESIDUAL])
        return;
    for (int64_t c = 0; c < edge->channels; c++)
        edge->grid.step[c] = fminf(edge->grid.step[c], RELU6_STEP);
}

bool grid_applies(const Edge *edge, Activation activation) {
    const Grid *grid = &edge->grid;
    for (int64_t c = 0; activation != ACT_NONE && c < edge->channels; c++)
        if (grid->offset[c] != 0 ||
            (activation == ACT_RELU6 && (grid->zero || grid->step[c] > RELU6_STEP)))
            return false;
    return true;
}

void choose_grids(Rounding *r) {
    for (guint i = 0; i < r->edges->len && builder_may_go_on(r->b); i++) {
        Edge *edge = r->edges->pdata[i];
        if (!edge->statistics)
            continue;
        cover_ranges(r, edge);
        balance_with_weights(edge);
    }
    align_streams(r);
    for (guint i = 0; i < r->edges->len; i++) {
        Edge *edge = r->edges->pdata[i];
        const Grid *whole = edge->next ? &edge->next->grid : NULL;
        if (whole && whole->step)
            edge->grid =
                (Grid){whole->zero, whole->step + edge->first, whole->offset + edge->first};
        else if (edge->grid.step)
            stop_at_ceiling(edge);
    }
}
