/* Statistics on their way from an observed program's outputs, through JSON, to the edges.
 *
 * A calibration is {EDGE: TEXT}, with null for an edge that had no rows or was not finite. The text
 * is base64 of little-endian bf16[4,channels]: the low, high, mean and deviation of Statistics. */
#include "base/runtime/hone_half.h"
#include "compiler/precision/headroom.h"
#include "compiler/precision/rounding.h"
#include "compiler/program_graph.h"

enum { LOW, HIGH, MEAN, DEVIATION, STORED_ROWS };

/* Beyond this the squares of steps could overflow. */
static const float LARGEST = 1e15F;

typedef struct {
    char *name;
    int64_t channels, runs;
    double *totals; /* as an observed tensor */
    double *second; /* as its first two rows: the greatest of any other run */
} Tally;

struct Calibration {
    int count;
    Tally tallies[];
};

char *edge_name(const Edge *edge) {
    return g_strdup_printf("%s.%s", edge->observer->listed.name, edge->role);
}

Calibration *calibration_new(const Program *observed) {
    const Graph *graph = observed->graph;
    Calibration *calibration = g_malloc0(sizeof(Calibration) + graph->observed * sizeof(Tally));
    calibration->count = graph->observed;
    for (int i = 0; i < calibration->count; i++) {
        guint output = graph->main->results->len - graph->observed + i;
        int64_t channels = ((const Value *)graph->main->results->pdata[output])->shape.dims[1]->low;
        Tally *tally = &calibration->tallies[i];
        *tally =
            (Tally){.name = g_strdup(graph->output_names->pdata[output]), .channels = channels};
        tally->totals = g_malloc0_n(channels, (OBSERVED_ROWS + OBSERVED_SUM) * sizeof(double));
        tally->second = tally->totals + OBSERVED_ROWS * channels;
        for (int64_t k = 0; k < OBSERVED_SUM * channels; k++)
            tally->totals[k] = tally->second[k] = -INFINITY;
    }
    return calibration;
}

void calibration_free(Calibration *calibration) {
    for (int i = 0; calibration && i < calibration->count; i++) {
        g_free(calibration->tallies[i].name);
        g_free(calibration->tallies[i].totals);
    }
    g_free(calibration);
}

static void tally_add(Tally *tally, const Tensor *output) {
    int64_t channels = tally->channels;
    const double *seen = output->data;
    if (output->dtype != DTYPE_F64 || tensor_count(output) != OBSERVED_ROWS * channels ||
        !(seen[OBSERVED_COUNT * channels] > 0))
        return;
    for (int64_t i = 0; i < OBSERVED_SUM * channels; i++) {
        tally->second[i] = fmax(tally->second[i], fmin(tally->totals[i], seen[i]));
        tally->totals[i] = fmax(tally->totals[i], seen[i]);
    }
    for (int64_t i = OBSERVED_SUM * channels; i < OBSERVED_ROWS * channels; i++)
        tally->totals[i] += seen[i];
    tally->runs++;
}

void calibration_add(Calibration *calibration, const Tensor *outputs, int count) {
    for (int i = 0; count >= calibration->count && i < calibration->count; i++)
        tally_add(&calibration->tallies[i], &outputs[count - calibration->count + i]);
}

/* The ends of a range round outwards. */
static uint16_t to_stored(double number, int row) {
    uint16_t bits = hone_f32_to_bf16((float)number);
    double excess = hone_bf16_to_f32(bits) - number;
    if ((row == LOW && excess > 0) || (row == HIGH && excess < 0))
        bits += (number < 0) == (row == LOW) ? 1 : -1;
    return GUINT16_TO_LE(bits);
}

/* `side` is OBSERVED_HIGH or OBSERVED_MINUS_LOW. */
static void find_ends(const Tally *tally, int side, const double *means, double *ends) {
    int64_t channels = tally->channels;
    double sign = side == OBSERVED_HIGH ? 1 : -1;
    g_autofree double *mean = g_new(double, channels), *least = g_new(double, channels);
    Extremes seen = {.channels = channels,
                     .runs = (double)tally->runs,
                     .rows = tally->totals[OBSERVED_COUNT * channels],
                     .mean = mean,
                     .most = tally->totals + side * channels,
                     .second = tally->second + side * channels,
                     .least = least};
    bool passes_zero = side == OBSERVED_HIGH;
    for (int64_t c = 0; c < channels; c++) {
        mean[c] = sign * means[c];
        least[c] = -tally->totals[!side * channels + c];
        passes_zero |= seen.most[c] > 0;
    }
    widen_ends(&seen, ends);
    for (int64_t c = 0; c < channels; c++)
        ends[c] = passes_zero ? sign * ends[c] : 0;
}

static json_t *tally_to_json(const Tally *tally) {
    int64_t channels = tally->channels, count = STORED_ROWS * channels;
    double rows = tally->totals[OBSERVED_COUNT * channels];
    g_autofree double *numbers = g_new0(double, count);
    for (int64_t c = 0; c < channels; c++) {
        double mean = tally->totals[OBSERVED_SUM * channels + c] / rows;
        double squares = tally->totals[OBSERVED_SQUARES * channels + c] / rows;
        if (!isfinite(squares))
            return json_null();
        numbers[MEAN * channels + c] = mean;
        numbers[DEVIATION * channels + c] = sqrt(fmax(squares - mean * mean, 0));
    }
    find_ends(tally, OBSERVED_MINUS_LOW, numbers + MEAN * channels, numbers + LOW * channels);
    find_ends(tally, OBSERVED_HIGH, numbers + MEAN * channels, numbers + HIGH * channels);
    g_autofree uint16_t *stored = g_new(uint16_t, count);
    for (int64_t i = 0; i < count; i++) {
        if (!(fabs(numbers[i]) < LARGEST / 2))
            return json_null();
        stored[i] = to_stored(numbers[i], (int)(i / channels));
    }
    g_autofree char *text = g_base64_encode((const guchar *)stored, count * sizeof *stored);
    return json_string(text);
}

json_t *calibration_finish(const Calibration *calibration) {
    json_t *json = json_object();
    for (int i = 0; i < calibration->count; i++)
        json_object_set_new(json, calibration->tallies[i].name,
                            tally_to_json(&calibration->tallies[i]));
    return json;
}

/* NULL if it is malformed. */
static Statistics *statistics_from_json(const Rounding *r, const json_t *json, int64_t channels) {
    gsize length = 0;
    g_autofree uint16_t *stored =
        (uint16_t *)g_base64_decode(json_string_value(json) ?: "", &length);
    if (length != STORED_ROWS * channels * sizeof *stored)
        return NULL;
    float *all = floats_new(r, STORED_ROWS * channels);
    for (int64_t i = 0; i < STORED_ROWS * channels; i++) {
        all[i] = hone_bf16_to_f32(GUINT16_FROM_LE(stored[i]));
        if (!(fabsf(all[i]) < LARGEST))
            return NULL;
    }
    Statistics s = {all + LOW * channels, all + HIGH * channels, all + MEAN * channels,
                    all + DEVIATION * channels};
    for (int64_t c = 0; c < channels; c++)
        if (s.low[c] > s.high[c] || s.deviation[c] < 0)
            return NULL;
    return interner_copy(r->b->interner, &s, sizeof s);
}

void read_calibration(Rounding *r, const json_t *calibration) {
    for (guint i = 0; calibration && i < r->edges->len; i++) {
        Edge *edge = r->edges->pdata[i];
        g_autofree char *name = edge->observer ? edge_name(edge) : NULL;
        if (!name || json_is_null(json_object_get(calibration, name)))
            continue;
        edge->statistics =
            statistics_from_json(r, json_object_get(calibration, name), edge->channels);
        build_expect(r->b, edge->statistics,
                     "the calibration of %s is missing or damaged; the plan does not fit this "
                     "model, so tune it again",
                     name);
    }
}
