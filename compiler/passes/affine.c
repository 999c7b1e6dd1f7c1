/* Batch norm, biases and scales: whatever multiplies or shifts each channel of a convolution, a
 * dense layer or a layer norm by a constant moves into its weights and its bias. */
#include "compiler/passes/rewrite.h"
#include "ir/evaluate.h"
#include "schedules/operators/strips.h"

#include <math.h>

/* Weights that other nodes read too are copied only if they are this small. */
enum { MOST_SHARED_WEIGHTS = 1 << 22 };

/* Constants have been folded by now, so a larger operand is not worth searching. */
enum { MAX_OPERAND_SIZE = 128 };

typedef struct {
    const Node *producer;
    int64_t channels;
    Shape per_channel; /* the Map's shape, with 1 for each axis that does not tell channels apart */
    bool may_scale, scaled;
    double *scale, *shift;
} Affine;

static Value *bias_of(const Node *node) {
    const Workload *workload = &node->tuned->workload;
    return workload->op == &OP_LAYER_NORM || workload->size[KEY_BIAS] ? node->inputs[2] : NULL;
}

static bool start_affine(const Node *producer, const Shape *shape, Affine *affine) {
    const Workload *workload = &producer->tuned->workload;
    const Operator *op = workload->op;
    bool convolves = op == &OP_CONV2D || op == &OP_CONV3D;
    Key key = convolves ? KEY_F : KEY_N;
    if ((!convolves && op != &OP_DENSE && op != &OP_LAYER_NORM) || producer->tuned->free[key] ||
        workload->size[KEY_ACT] || workload->size[KEY_RESIDUAL] ||
        (bias_of(producer) && !bias_of(producer)->data))
        return false;
    const Value *weights = producer->inputs[1];
    *affine = (Affine){.producer = producer, .channels = workload->size[key]};
    /* An embedding reads strips through constants of its own, so it is not among their readers. */
    bool shared = weights->readers > 1 || workload->size[KEY_WEIGHTS];
    affine->may_scale =
        weights->data && (!shared || value_count(weights)->low <= MOST_SHARED_WEIGHTS);
    return find_channel_shape(shape, affine->channels, &affine->per_channel);
}

/* The operand's value for each channel, if it depends on nothing else. */
static float *channel_constants(const Affine *affine, Expr operand) {
    if (operand->size > MAX_OPERAND_SIZE || (operand->uses & USES_SYMBOL) ||
        !varies_only_by_channel(operand, &affine->per_channel))
        return NULL;
    bool known = true;
    g_autoptr(GPtrArray) loads = expr_collect(operand, EXPR_LOAD);
    for (guint i = 0; i < loads->len; i++)
        known &= ((Expr)loads->pdata[i])->value->data != NULL;
    g_autofree float *numbers = g_new0(float, affine->channels);
    known = known && evaluate_map(&affine->per_channel, operand, numbers);
    for (int64_t c = 0; known && c < affine->channels; c++)
        known = isfinite(numbers[c]);
    return known ? g_steal_pointer(&numbers) : NULL;
}

/* Takes in `x op operand`. */
static bool apply_step(Affine *affine, ExprOp op, Expr operand) {
    bool scales = op == EXPR_MUL || op == EXPR_DIV;
    g_autofree float *numbers =
        scales && !affine->may_scale ? NULL : channel_constants(affine, operand);
    if (!numbers)
        return false;
    for (int64_t c = 0; op == EXPR_DIV && c < affine->channels; c++)
        if (!isfinite(1 / numbers[c]))
            return false;
    for (int64_t c = 0; c < affine->channels; c++) {
        double factor = !scales ? 1 : op == EXPR_MUL ? numbers[c] : 1.0 / numbers[c];
        double term = scales ? 0 : op == EXPR_ADD ? numbers[c] : -numbers[c];
        affine->scale[c] *= factor;
        affine->shift[c] = affine->shift[c] * factor + term;
    }
    affine->scaled |= scales;
    return true;
}

/* The largest expression around x that is an affine function of it. */
static Expr grow(Affine *affine, const Body *body, Expr x) {
    for (;;) {
        Expr parent = sole_parent(body, x), applied = NULL;
        if (!parent || parent->op < EXPR_ADD || parent->op > EXPR_DIV)
            return x;
        bool commutes = parent->op == EXPR_ADD || parent->op == EXPR_MUL;
        /* A hard sigmoid starts with a scale and a shift, which it must keep to be recognised. */
        if ((!commutes && parent->args[0] != x) || activation_around(body, x, &applied) ||
            !apply_step(affine, parent->op, other_argument(body, parent, x)))
            return x;
        x = parent;
    }
}

static Value *scaled_strips(Builder *b, const Affine *affine, const Value *weights) {
    hone_strips form = workload_strips(&affine->producer->tuned->workload);
    void *data = g_memdup2(weights->data, g_bytes_get_size(weights->bytes));
    for (int64_t c = 0; c < form.columns; c++) {
        for (int64_t group = 0; group < hone_group_count(form); group++) {
            *strips_scale(form, data, c, group) *= (float)affine->scale[c];
            if (form.zeros == ZEROS_OFFSETS)
                *strips_offset(form, data, c, group) *= (float)affine->scale[c];
        }
    }
    return value_from_memory(b->graph, DTYPE_U8, &weights->shape, data);
}

static Value *scaled_weights(Builder *b, const Affine *affine) {
    const Value *weights = affine->producer->inputs[1];
    if (affine->producer->tuned->workload.size[KEY_WEIGHTS])
        return scaled_strips(b, affine, weights);
    int64_t row = value_count(weights)->low / affine->channels;
    const float *from = weights->data;
    float *to = g_new(float, row * affine->channels);
    for (int64_t c = 0; c < affine->channels; c++)
        for (int64_t i = c * row; i < (c + 1) * row; i++)
            to[i] = (float)(from[i] * affine->scale[c]);
    return value_from_memory(b->graph, DTYPE_F32, &weights->shape, to);
}

static Value *apply_affine(Builder *b, const Affine *affine, const Shape *shape) {
    const Node *producer = affine->producer;
    const Value *old = bias_of(producer);
    float *bias = g_new(float, affine->channels);
    bool biased = old;
    for (int64_t c = 0; c < affine->channels; c++) {
        bias[c] = (float)((old ? ((const float *)old->data)[c] * affine->scale[c] : 0) +
                          affine->shift[c]);
        biased |= affine->shift[c] != 0;
    }
    Value *operands[] = {
        producer->inputs[0], producer->inputs[1],
        value_from_memory(b->graph, DTYPE_F32, SHAPE(build_dim(b, affine->channels)), bias)};
    if (affine->scaled)
        operands[1] = scaled_weights(b, affine);
    Tuned tuned = *producer->tuned;
    if (tuned.workload.op != &OP_LAYER_NORM)
        tuned.workload.size[KEY_BIAS] = biased;
    return build_tuned_as(b, producer, &tuned, operands, 2 + biased, shape);
}

void fold_affine(Builder *b, const Node *producer, const Shape *shape, Body *body, Expr load) {
    Affine affine;
    if (!start_affine(producer, shape, &affine))
        return;
    g_autofree double *numbers = g_new0(double, 2 * affine.channels);
    affine.scale = numbers;
    affine.shift = numbers + affine.channels;
    for (int64_t c = 0; c < affine.channels; c++)
        affine.scale[c] = 1;
    Expr whole = grow(&affine, body, load);
    if (whole != load)
        body_replace(body, whole, value_load(apply_affine(b, &affine, shape)));
}
