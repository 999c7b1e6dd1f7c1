/* A dense layer with its weights rounded into strips. */
#include "base/runtime/hone_half.h"
#include "compiler/graph/strips.h"
#include "compiler/precision/rounding.h"

#include <string.h>

typedef struct {
    int type, group, zeros;
    bool rounds_x;
    int trials;          /* the steps tried for each group */
    float least, widest; /* their range, as multiples of the one that just covers the group */
} Recipe;

enum { LANES = 8 };

/* With rounds_x each group ends in conversions and products of floats, so groups are longer. */
static const Recipe RECIPES[FORMAT_LIMIT] = {
    [FORMAT_F16] = {.type = WEIGHTS_F16},
    [FORMAT_W8] = {WEIGHTS_U8, 64, ZEROS_MIDDLE, false, 4, 0.997F, 1.04F},
    [FORMAT_W4] = {WEIGHTS_U4, 64, ZEROS_POINTS, false, 4, 0.85F, 1},
    [FORMAT_W8A8] = {WEIGHTS_U8, 128, ZEROS_MIDDLE, true, 4, 0.997F, 1.04F},
    [FORMAT_W4A8] = {WEIGHTS_U4, 64, ZEROS_POINTS, true, 4, 0.85F, 1},
};

static const float LARGEST_F16 = 65504;

/* Whether the layer's codes are those of the recipe already, and only its input is not rounded. */
static bool keeps_codes(const Layer *layer, const Recipe *recipe) {
    const Workload *workload = &layer->node->tuned->workload;
    return recipe->rounds_x && workload->size[KEY_WEIGHTS] == recipe->type &&
           !workload->size[KEY_ROUND_X] && strips_can_round(workload_strips(workload));
}

unsigned weight_formats(const Layer *layer, float largest_weight) {
    int bits = WEIGHT_BITS(layer->node->tuned->workload.size[KEY_WEIGHTS]);
    unsigned formats = 0;
    for (Format format = FORMAT_F16; format <= FORMAT_W4A8; format++)
        if (WEIGHT_BITS(RECIPES[format].type) < bits || keeps_codes(layer, &RECIPES[format]))
            formats |= FORMAT_BIT(format);
    if (largest_weight > LARGEST_F16)
        formats &= ~FORMAT_BIT(FORMAT_F16);
    return suits_strips(layer->filters, layer->terms) ? formats : 0;
}

/* The length up to the recipe's that pads the depth least. */
static int64_t group_length(const Recipe *recipe, int64_t depth) {
    int64_t groups = (depth - 1) / recipe->group + 1;
    return ((depth - 1) / (groups * GROUP_GRAIN) + 1) * GROUP_GRAIN;
}

/* A group of a filter, padded with zeros. */
typedef struct {
    const float *weights;
    const float *energies, *means; /* of the inputs that they multiply */
    int count;
} Group;

/* Codes run from `low` to `high` around the zero. */
typedef struct {
    float step, low, high;
} Levels;

static inline float nearest(float steps, Levels levels) {
    steps = steps > levels.low ? steps : levels.low;
    steps = steps < levels.high ? steps : levels.high;
    return steps + ROUNDER - ROUNDER;
}

/* These loops keep a total for each lane, so that compilers may use vectors. */
static float group_error(const Group *group, Levels levels) {
    float inverse = 1 / levels.step, sums[LANES] = {0}, sum = 0;
    for (int i = 0; i < group->count; i += LANES)
        for (int lane = 0; lane < LANES; lane++) {
            float steps = group->weights[i + lane] * inverse, lost = steps - nearest(steps, levels);
            sums[lane] += lost * lost * group->energies[i + lane];
        }
    for (int lane = 0; lane < LANES; lane++)
        sum += sums[lane];
    return sum;
}

static void group_range(const Group *group, float *low, float *high) {
    float lows[LANES] = {0}, highs[LANES] = {0};
    for (int i = 0; i < group->count; i += LANES)
        for (int lane = 0; lane < LANES; lane++) {
            lows[lane] = MIN(lows[lane], group->weights[i + lane]);
            highs[lane] = MAX(highs[lane], group->weights[i + lane]);
        }
    *low = *high = 0;
    for (int lane = 0; lane < LANES; lane++) {
        *low = MIN(*low, lows[lane]);
        *high = MAX(*high, highs[lane]);
    }
}

static Levels best_levels(const Group *group, const Recipe *recipe) {
    float low = 0, high = 0, top = recipe->type == WEIGHTS_U8 ? 255 : 15;
    group_range(group, &low, &high);
    float zero = (top + 1) / 2, step = MAX(high / (top - zero), -low / zero);
    if (recipe->zeros == ZEROS_POINTS)
        step = high / top - low / top;
    if (!(step > LEAST_ROUNDED))
        return (Levels){1, -zero, top - zero};
    zero = recipe->zeros == ZEROS_POINTS ? -low / step + ROUNDER - ROUNDER : zero;
    Levels best = {step, -zero, top - zero}, trial = best;
    float least = INFINITY, stride = (recipe->widest - recipe->least) / (float)(recipe->trials - 1);
    for (int i = 0; i < recipe->trials; i++) {
        float factor = recipe->least + stride * (float)i;
        trial.step = step * factor;
        float error = group_error(group, trial) * factor * factor;
        best = error < least ? trial : best;
        least = MIN(least, error);
    }
    return best;
}

/* Returns what the group's sum loses on average. */
static float encode_group(const Group *group, Levels levels, uint32_t *restrict codes) {
    float inverse = 1 / levels.step, sums[LANES] = {0}, sum = 0;
    for (int i = 0; i < group->count; i += LANES)
        for (int lane = 0; lane < LANES; lane++) {
            float steps = group->weights[i + lane] * inverse, code = nearest(steps, levels);
            codes[i + lane] = (int32_t)(code - levels.low);
            sums[lane] += (steps - code) * group->means[i + lane];
        }
    for (int lane = 0; lane < LANES; lane++)
        sum += sums[lane];
    return sum * levels.step;
}

/* The bias makes up for the mean, so a term's error counts by its input's variance. Some of the
 * mean counts too, since other inputs will have another. */
static void weigh_terms(const Statistics *s, int64_t depth, float *energies, float *means) {
    double typical = 0;
    for (int64_t k = 0; k < depth; k++) {
        means[k] = s ? s->mean[k] : 0;
        energies[k] = s ? s->deviation[k] * s->deviation[k] + means[k] * means[k] / 16 : 1;
        typical += energies[k] / (double)depth;
    }
    for (int64_t k = 0; k < depth; k++)
        energies[k] = (typical > 0 ? (float)(energies[k] / typical) : 0) + 0.05F;
}

static Strips round_to_codes(Builder *b, const Layer *layer, const Recipe *recipe,
                             const Statistics *statistics, float *biases) {
    hone_strips form = {layer->filters, layer->terms, recipe->type,
                        group_length(recipe, layer->terms), recipe->zeros};
    void *data = NULL;
    Strips strips = strips_new(b, form, &data);
    int64_t padded = hone_group_count(form) * form.group;
    g_autofree float *row = g_new0(float, 3 * padded);
    g_autofree uint32_t *codes = g_new(uint32_t, padded);
    weigh_terms(statistics, form.depth, row + padded, row + 2 * padded);
    for (int64_t f = 0; f < form.columns && builder_may_go_on(b); f++) {
        memmove(row, layer_filter(layer, f, row), form.depth * sizeof(float));
        for (int64_t g = 0, k = 0; k < padded; g++, k += form.group) {
            Group group = {row + k, row + padded + k, row + 2 * padded + k, (int)form.group};
            Levels levels = best_levels(&group, recipe);
            biases[f] += encode_group(&group, levels, codes + k);
            *strips_scale(form, data, f, g) = levels.step;
            if (form.zeros == ZEROS_POINTS)
                *strips_zero(form, data, f, g) = (uint8_t)-levels.low;
        }
        strips_put_codes(form, data, f, codes);
    }
    return strips;
}

static Strips round_to_halves(Builder *b, const Layer *layer) {
    hone_strips form = {layer->filters, layer->terms, WEIGHTS_F16, 0, ZEROS_MIDDLE};
    void *data = NULL;
    Strips strips = strips_new(b, form, &data);
    g_autofree float *room = g_new(float, form.depth);
    g_autofree uint32_t *codes = g_new(uint32_t, form.depth);
    for (int64_t f = 0; f < form.columns && builder_may_go_on(b); f++) {
        const float *weights = layer_filter(layer, f, room);
        for (int64_t k = 0; k < form.depth; k++)
            codes[k] = hone_f32_to_f16(weights[k]);
        strips_put_codes(form, data, f, codes);
        *strips_scale(form, data, f, 0) = 1;
    }
    return strips;
}

/* Weights that several layers read are rounded once, without regard to any one input. */
static Strips rounded_strips(Rounding *r, const Layer *layer, Format format, float *biases) {
    const Value *weights = layer->node->inputs[1];
    char *key = g_strdup_printf("%d %d %" G_GINT64_FORMAT, weights->id, format, layer->terms);
    Strips *known = g_hash_table_lookup(r->shared, key);
    const Statistics *statistics = weights->readers > 1 ? NULL : layer->x->statistics;
    Strips strips = known ? *known
                    : format == FORMAT_F16
                        ? round_to_halves(r->b, layer)
                        : round_to_codes(r->b, layer, &RECIPES[format], statistics, biases);
    g_hash_table_insert(r->shared, key, g_memdup2(&strips, sizeof strips));
    return strips;
}

Value *build_narrow_layer(Rounding *r, const Layer *layer, Format format) {
    const Node *node = layer->node;
    const Shape *shape = &node->outputs[0]->shape;
    Tuned tuned = *node->tuned;
    int64_t *size = tuned.workload.size;
    size[KEY_ROUND_X] |= RECIPES[format].rounds_x;
    if (keeps_codes(layer, &RECIPES[format]))
        return build_tuned(r->b, &tuned, node->inputs, node->operands, shape);
    g_autofree float *biases = g_new(float, layer->filters);
    for (int64_t f = 0; f < layer->filters; f++)
        biases[f] = layer_bias(layer, f);
    Strips strips = rounded_strips(r, layer, format, biases);
    workload_set_strips(&tuned.workload, strips.form);
    size[KEY_BIAS] |= format != FORMAT_F16;
    Value *operands[MAX_OPERANDS] = {node->inputs[0], strips.bytes};
    int count = 2;
    if (size[KEY_BIAS])
        operands[count++] = build_floats(r->b, biases, layer->filters);
    if (layer_residual(layer))
        operands[count++] = layer_residual(layer);
    return build_tuned(r->b, &tuned, operands, count, shape);
}
