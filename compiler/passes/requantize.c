/* What follows the exact sums of an 8-bit layer moves into its kernel: scale, bias, clamps, a
 * quantised residual and the rounding back to 8 bits; or for a real result, a real residual and an
 * activation. The pass reads outwards from the sums, one operation at a time, and keeps what it has
 * read in the form that operators/builtin.h gives. */
#include "compiler/graph/integer.h"
#include "compiler/passes/rewrite.h"
#include "schedules/kernels/hone_quant.h"

#include <math.h>

typedef struct {
    const Body *body;
    const Shape *shape;
    Shape per_channel;
    DType stored;

    Expr result; /* the part of the body that has been read */
    Expr scale, bias;
    double quant[QUANT_COUNT];
    Value *residual;
    Activation activation;
    bool rounded; /* to 8 bits, before any residual */
} Chain;

static bool is_unclamped(const Chain *c) {
    return isinf(c->quant[QUANT_LOW]) && isinf(c->quant[QUANT_HIGH]);
}

static bool is_affine(const Chain *c) {
    return is_unclamped(c) && !c->residual && !c->rounded;
}

/* The operation around what has been read, if it is this one; else NULL. */
static Expr next(const Chain *c, ExprOp op) {
    Expr parent = sole_parent(c->body, c->result);
    bool commutes = op == EXPR_ADD || op == EXPR_MUL || op == EXPR_MIN || op == EXPR_MAX;
    return parent && parent->op == op && (commutes || parent->args[0] == c->result) ? parent : NULL;
}

static Expr operand(const Chain *c, ExprOp op) {
    Expr parent = next(c, op);
    return parent ? body_rebuild(c->body, other_argument(c->body, parent, c->result)) : NULL;
}

/* NaN unless the next operation is this one, with a constant. */
static double constant_operand(const Chain *c, ExprOp op) {
    Expr x = operand(c, op);
    return x && x->op == EXPR_CONST ? expr_real(x) : NAN;
}

static bool advance(Chain *c, ExprOp op) {
    c->result = next(c, op);
    return true;
}

static bool take_cast(Chain *c, DType dtype) {
    return next(c, EXPR_CAST) && next(c, EXPR_CAST)->dtype == dtype && advance(c, EXPR_CAST);
}

static bool take_affine(Chain *c, ExprOp op) {
    Expr x = operand(c, op);
    if (!x || !is_affine(c) || !varies_only_by_channel(x, &c->per_channel))
        return false;
    x = expr_cast(x, DTYPE_F32);
    if (op == EXPR_MUL || op == EXPR_DIV)
        c->scale = expr_binary(op, c->scale, x);
    if (op == EXPR_ADD || op == EXPR_SUB || !expr_is(c->bias, 0))
        c->bias = expr_binary(op, c->bias, x);
    return advance(c, op);
}

/* A positive factor passes through clamps and sums. */
static bool take_factor(Chain *c, ExprOp op) {
    double number = constant_operand(c, op), factor = op == EXPR_MUL ? number : 1 / number;
    if (!(factor > 0) || !isnormal((float)factor))
        return false;
    if (!c->rounded) {
        c->scale = expr_with(op, c->scale, number);
        c->bias = expr_with(op, c->bias, number);
    }
    static const int SCALED[] = {QUANT_LOW, QUANT_HIGH, QUANT_RESIDUAL_SCALE, QUANT_SUM_SCALE};
    for (size_t i = 0; i < G_N_ELEMENTS(SCALED); i++)
        c->quant[SCALED[i]] *= factor;
    return advance(c, op);
}

static void narrow(Chain *c, ExprOp op, double bound) {
    for (int side = QUANT_LOW; side <= QUANT_HIGH; side++)
        c->quant[side] = (op == EXPR_MIN ? fmin : fmax)(c->quant[side], bound);
}

/* `zero` has been added to the values by now. A whole bound may move before their rounding. */
static bool take_clamp(Chain *c, double zero, bool whole) {
    ExprOp op = next(c, EXPR_MIN) ? EXPR_MIN : EXPR_MAX;
    double bound = constant_operand(c, op);
    if (!isfinite(bound) || (whole && bound != rint(bound)))
        return false;
    narrow(c, op, bound - zero);
    return advance(c, op);
}

static bool take_residual(Chain *c) {
    Expr x = operand(c, EXPR_ADD);
    Dequantized parts;
    if (!x || c->residual || !is_unclamped(c) || !match_dequantized(x, &parts) ||
        parts.stored->dtype != c->stored || !is_elementwise(parts.stored, c->shape) ||
        parts.zero->op != EXPR_CONST || parts.scale->op != EXPR_CONST)
        return false;
    c->residual = parts.stored->value;
    c->quant[QUANT_RESIDUAL_ZERO] = expr_real(parts.zero);
    c->quant[QUANT_RESIDUAL_SCALE] = expr_real(parts.scale);
    return advance(c, EXPR_ADD);
}

static void take_real_operations(Chain *c) {
    while (take_affine(c, EXPR_MUL) || take_affine(c, EXPR_DIV) || take_affine(c, EXPR_ADD) ||
           take_affine(c, EXPR_SUB) || take_factor(c, EXPR_MUL) || take_factor(c, EXPR_DIV) ||
           take_clamp(c, 0, false) || take_residual(c))
        continue;
}

/* Leaves the chain as it is unless all of a quantisation follows. */
static bool take_quantize(Chain *chain) {
    Chain c = *chain;
    if (!next(&c, EXPR_ROUND))
        return false;
    advance(&c, EXPR_ROUND);
    double zero = next(&c, EXPR_ADD) ? constant_operand(&c, EXPR_ADD) : 0;
    double least = c.stored == DTYPE_U8 ? 0 : INT8_MIN, most = least + UINT8_MAX;
    if (zero != rint(zero) || zero < least || zero > most)
        return false;
    if (zero != 0)
        advance(&c, EXPR_ADD);
    while (take_clamp(&c, zero, true))
        continue;
    if (!take_cast(&c, c.stored))
        return false;
    narrow(&c, EXPR_MAX, least - zero);
    narrow(&c, EXPR_MIN, most - zero);
    while (take_clamp(&c, zero, true))
        continue;
    c.quant[QUANT_Y_ZERO] = zero;
    *chain = c;
    return true;
}

/* Goes on past a quantisation, if its result is dequantised at once to meet a residual. */
static bool take_later_residual(Chain *chain) {
    Chain c = *chain;
    double *quant = c.quant;
    if (c.residual || !take_cast(&c, DTYPE_I32))
        return false;
    if (quant[QUANT_Y_ZERO] != 0 &&
        !(constant_operand(&c, EXPR_SUB) == quant[QUANT_Y_ZERO] && advance(&c, EXPR_SUB)))
        return false;
    if (!take_cast(&c, DTYPE_F32))
        return false;
    c.rounded = true;
    quant[QUANT_SUM_LOW] = quant[QUANT_LOW];
    quant[QUANT_SUM_HIGH] = quant[QUANT_HIGH];
    quant[QUANT_SUM_SCALE] = 1;
    quant[QUANT_LOW] = -INFINITY;
    quant[QUANT_HIGH] = INFINITY;
    take_real_operations(&c);
    if (!c.residual)
        return false;
    take_quantize(&c);
    *chain = c;
    return true;
}

/* What may end a layer whose result stays in f32, as dynamic quantisation leaves it. */
static void take_real_ending(Chain *c) {
    Expr x = operand(c, EXPR_ADD), applied = NULL;
    if (x && is_affine(c) && is_elementwise(x, c->shape)) {
        c->residual = x->value;
        advance(c, EXPR_ADD);
    }
    c->activation = activation_around(c->body, c->result, &applied);
    c->result = c->activation ? applied : c->result;
}

static int residual_kind(const Chain *c) {
    if (!c->residual)
        return RESIDUAL_NONE;
    return c->residual->dtype == DTYPE_F32 ? RESIDUAL_REAL
           : c->rounded                    ? RESIDUAL_AFTER
                                           : RESIDUAL_BEFORE;
}

static Value *build_requantized(Builder *b, const Node *producer, const Chain *c) {
    Tuned tuned = *producer->tuned;
    int64_t *size = tuned.workload.size;
    size[KEY_OUT] = c->result->dtype == DTYPE_F32 ? OUT_F32 : OUT_SAME;
    size[KEY_BIAS] = !expr_is(c->bias, 0);
    size[KEY_RESIDUAL] = residual_kind(c);
    size[KEY_ACT] = c->activation;
    Value *operands[MAX_OPERANDS] = {producer->inputs[0], producer->inputs[1],
                                     build_map(b, &c->per_channel, c->scale)};
    int count = 3;
    if (size[KEY_BIAS])
        operands[count++] = build_map(b, &c->per_channel, c->bias);
    if (c->residual)
        operands[count++] = c->residual;
    Expr numbers[QUANT_COUNT];
    for (int i = 0; i < QUANT_COUNT; i++)
        numbers[i] = i == QUANT_X_ZERO ? build_element(b, producer->inputs[2], i)
                                       : expr_number(b->interner, DTYPE_F32, c->quant[i]);
    operands[count++] =
        build_from_elements(b, DTYPE_F32, SHAPE(build_dim(b, QUANT_COUNT)), numbers);
    return build_tuned_as(b, producer, &tuned, operands, count, c->shape);
}

void absorb_requantization(Builder *b, const Node *producer, const Shape *shape, Body *body,
                           Expr load) {
    if (producer->tuned->workload.size[KEY_OUT] != OUT_I32)
        return;
    const int64_t *size = producer->tuned->workload.size;
    Chain c = {.body = body,
               .shape = shape,
               .stored = producer->inputs[0]->dtype,
               .result = load,
               .scale = expr_number(b->interner, DTYPE_F32, 1),
               .bias = expr_number(b->interner, DTYPE_F32, 0),
               .quant = {[QUANT_LOW] = -INFINITY, [QUANT_HIGH] = INFINITY}};
    if (!find_channel_shape(c.shape, size[size[KEY_GROUPS] ? KEY_F : KEY_N], &c.per_channel))
        return;
    take_affine(&c, EXPR_ADD); /* a bias in the units of the sums */
    if (!take_cast(&c, DTYPE_F32))
        return;
    take_real_operations(&c);
    if (take_quantize(&c))
        take_later_residual(&c);
    else
        take_real_ending(&c);
    body_replace(body, c.result, value_load(build_requantized(b, producer, &c)));
}
