/* Statistics on their way from an observed program's outputs, through JSON, to the edges.
 *
 * A calibration is {EDGE: {runs, rows, channels}}, with null for an edge that had no rows or was
 * not finite. `channels` is base64 of little-endian bf16[4,channels]: low, high, mean and
 * deviation. */
#include "base/runtime/hone_half.h"
#include "compiler/precision/rounding.h"
#include "compiler/program_graph.h"

enum { LOW, HIGH, MEAN, DEVIATION, STORED_ROWS };

/* Beyond this the squares of steps could overflow. */
static const float LARGEST = 1e15F;

typedef struct {
    char *name;
    int64_t channels, runs;
    double *totals; /* as an observed tensor */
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
        calibration->tallies[i] = (Tally){g_strdup(graph->output_names->pdata[output]), channels, 0,
                                          g_new0(double, OBSERVED_ROWS *channels)};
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
    for (int64_t i = 0; i < OBSERVED_ROWS * channels; i++)
        tally->totals[i] = !tally->runs                  ? seen[i]
                           : i < OBSERVED_SUM * channels ? fmax(tally->totals[i], seen[i])
                                                         : tally->totals[i] + seen[i];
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

static json_t *tally_to_json(const Tally *tally) {
    int64_t channels = tally->channels;
    double rows = tally->totals[OBSERVED_COUNT * channels];
    g_autofree uint16_t *stored = g_new(uint16_t, STORED_ROWS * channels);
    for (int64_t c = 0; c < channels; c++) {
        const double *totals = tally->totals + c;
        double mean = totals[OBSERVED_SUM * channels] / rows;
        double variance = totals[OBSERVED_SQUARES * channels] / rows - mean * mean;
        double numbers[] = {-totals[OBSERVED_MINUS_LOW * channels],
                            totals[OBSERVED_HIGH * channels], mean, sqrt(fmax(variance, 0))};
        for (int row = 0; row < STORED_ROWS; row++) {
            if (!(fabs(numbers[row]) < LARGEST / 2))
                return json_null();
            stored[row * channels + c] = to_stored(numbers[row], row);
        }
    }
    g_autofree char *text =
        g_base64_encode((const guchar *)stored, STORED_ROWS * channels * sizeof *stored);
    return json_pack("{sI sI ss}", "runs", (json_int_t)tally->runs, "rows", (json_int_t)rows,
                     "channels", text);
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
        (uint16_t *)g_base64_decode(row_text(json, "channels") ?: "", &length);
    if (length != STORED_ROWS * channels * sizeof *stored)
        return NULL;
    float *all = floats_new(r, STORED_ROWS * channels);
    for (int64_t i = 0; i < STORED_ROWS * channels; i++) {
        all[i] = hone_bf16_to_f32(GUINT16_FROM_LE(stored[i]));
        if (!(fabsf(all[i]) < LARGEST))
            return NULL;
    }
    Statistics s = {row_number(json, "runs"), row_number(json, "rows"), all + LOW * channels,
                    all + HIGH * channels,    all + MEAN * channels,    all + DEVIATION * channels};
    for (int64_t c = 0; c < channels; c++)
        if (s.low[c] > s.high[c] || s.deviation[c] < 0)
            return NULL;
    return s.runs >= 1 && s.rows >= 1 ? interner_copy(r->b->interner, &s, sizeof s) : NULL;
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
