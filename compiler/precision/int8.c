/* A layer as an 8-bit workload. The steps of its input go into its weights, and those of its output
 * into its scale and bias. */
#include "compiler/precision/rounding.h"
#include "schedules/kernels/hone_quant.h"
#include "schedules/operators/operator.h"

/* The share of a tap's error that its neighbours take on. */
static const float CARRIED = 0.5F;

/* Neighbouring pixels are alike, so a tap makes up for part of what the taps to its left and above
 * it lost. The weights are in steps, and `lost` is room for as many. */
static void round_taps(const Layer *layer, const float *weights, int8_t *codes, float *lost) {
    int64_t run = layer->channels / layer->groups, taps = layer->terms / run;
    int64_t width = taps > 1 ? layer->node->tuned->workload.size[KEY_KERNEL_W] : 1;
    for (int64_t tap = 0; tap < taps; tap++) {
        int64_t left = tap % width ? run : 0, up = tap >= width ? width * run : 0;
        for (int64_t i = tap * run; i < (tap + 1) * run; i++) {
            float carry = (left ? lost[i - left] : 0) + (up ? lost[i - up] : 0) -
                          (left && up ? CARRIED * lost[i - left - up] : 0);
            float aim = weights[i] + CARRIED * carry;
            codes[i] = (int8_t)(CLAMP(aim, -INT8_MAX, INT8_MAX) + ROUNDER - ROUNDER);
            lost[i] = aim - (float)codes[i];
        }
    }
}

typedef struct {
    float *room, *scaled, *lost; /* for one filter */
    float *centres;              /* each channel's mean, in steps from its offset */
} Workspace;

/* Returns the filter's scale. What the offsets add, and what rounding loses on average, goes to
 * the bias. */
static float round_filter(const Layer *layer, int64_t filter, const Workspace *space, int8_t *codes,
                          float *bias) {
    int64_t run = layer->channels / layer->groups, first = layer_first_channel(layer, filter);
    const float *weights = layer_filter(layer, filter, space->room);
    const float *step = layer->x->grid.step + first, *offset = layer->x->grid.offset + first;
    float largest = 0;
    double added = 0, lost = 0;
    for (int64_t i = 0; i < layer->terms; i += run)
        for (int64_t c = 0; c < run; c++) {
            space->scaled[i + c] = weights[i + c] * step[c];
            largest = MAX(largest, fabsf(space->scaled[i + c]));
            added += (double)weights[i + c] * offset[c];
        }
    float scale = largest / INT8_MAX, inverse = isnormal(scale) ? 1 / scale : 0;
    for (int64_t i = 0; i < layer->terms; i++)
        space->scaled[i] = inverse > 0 ? space->scaled[i] * inverse : 0;
    round_taps(layer, space->scaled, codes, space->lost);
    for (int64_t i = 0; i < layer->terms; i += run)
        for (int64_t c = 0; c < run; c++)
            lost += (space->scaled[i + c] - (float)codes[i + c]) * space->centres[first + c];
    *bias = (float)(layer_bias(layer, filter) + added + lost * scale);
    return scale;
}

static Value *round_filters(Builder *b, const Layer *layer, float *scales, float *biases) {
    const Edge *x = layer->x;
    g_autofree float *memory = g_new0(float, 3 * layer->terms + x->channels);
    Workspace space = {memory, memory + layer->terms, memory + 2 * layer->terms,
                       memory + 3 * layer->terms};
    for (int64_t c = 0; c < x->channels; c++)
        space.centres[c] = (x->statistics->mean[c] - x->grid.offset[c]) / x->grid.step[c];
    int8_t *codes = g_new0(int8_t, layer->filters * layer->terms);
    for (int64_t f = 0; f < layer->filters && builder_may_go_on(b); f++)
        scales[f] = round_filter(layer, f, &space, codes + f * layer->terms, &biases[f]);
    return value_from_memory(
        b->graph, DTYPE_I8, SHAPE(build_dim(b, layer->filters), build_dim(b, layer->terms)), codes);
}

static void count_in_steps(const Layer *layer, float *scales, float *biases, float *quant) {
    const Grid *y = &layer->y->grid, *residual = layer->residual ? &layer->residual->grid : NULL;
    for (int64_t f = 0; f < layer->filters; f++) {
        scales[f] /= y->step[f];
        biases[f] = (biases[f] + (residual ? residual->offset[f] : 0) - y->offset[f]) / y->step[f];
    }
    quant[QUANT_Y_ZERO] = (float)y->zero;
    quant[QUANT_RESIDUAL_ZERO] = residual ? (float)residual->zero : 0;
    quant[QUANT_RESIDUAL_SCALE] = residual ? residual->step[0] / y->step[0] : 0;
}

Tuned int8_tuned(const Layer *layer, bool to_bytes) {
    Tuned tuned = *layer->node->tuned;
    int64_t *size = tuned.workload.size;
    tuned.workload.op = tuned.workload.op->integer_form;
    size[KEY_WEIGHTS] = size[KEY_GROUP] = size[KEY_ZEROS] = size[KEY_ROUND_X] = 0;
    size[KEY_DTYPE] = STORED_U8;
    size[KEY_OUT] = to_bytes ? OUT_SAME : OUT_F32;
    size[KEY_BIAS] = true;
    size[KEY_ACT] = size[KEY_ACT] > ACT_RELU6 ? size[KEY_ACT] : ACT_NONE;
    size[KEY_RESIDUAL] = size[KEY_RESIDUAL] != RESIDUAL_BEFORE ? RESIDUAL_NONE
                         : to_bytes                            ? RESIDUAL_BEFORE
                                                               : RESIDUAL_REAL;
    return tuned;
}

Value *build_int8_layer(Rounding *r, const Layer *layer, Value *residual, bool to_bytes) {
    Builder *b = r->b;
    int64_t act = layer->node->tuned->workload.size[KEY_ACT];
    float quant[QUANT_COUNT] = {[QUANT_X_ZERO] = (float)layer->x->grid.zero,
                                [QUANT_LOW] = act == ACT_RELU || act == ACT_RELU6 ? 0 : -INFINITY,
                                [QUANT_HIGH] = act == ACT_RELU6 && !to_bytes ? 6 : INFINITY};
    g_autofree float *scales = g_new0(float, layer->filters);
    g_autofree float *biases = g_new0(float, layer->filters);
    Value *operands[MAX_OPERANDS] = {build_bytes(r, layer->x),
                                     round_filters(b, layer, scales, biases)};
    if (to_bytes)
        count_in_steps(layer, scales, biases, quant);
    Tuned tuned = int8_tuned(layer, to_bytes);
    int count = 2;
    operands[count++] = build_floats(b, scales, layer->filters);
    operands[count++] = build_floats(b, biases, layer->filters);
    if (tuned.workload.size[KEY_RESIDUAL])
        operands[count++] = residual;
    operands[count++] = build_floats(b, quant, QUANT_COUNT);
    const Shape *shape = &layer->node->outputs[0]->shape;
    Value *y = build_tuned(b, &tuned, operands, count, shape);
    if (!residual || tuned.workload.size[KEY_RESIDUAL])
        return y;
    return build_binary(b, EXPR_ADD, y, build_alias(b, residual, shape));
}
