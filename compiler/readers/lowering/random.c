#include "compiler/readers/lowering/random.h"

#include "compiler/graph/edit.h"

#include <math.h>

Expr build_random_key(Builder *b, const uint32_t *seed) {
    Expr stream = build_dim(b, seed ? (int64_t)*seed : -(int64_t)++b->graph->streams);
    return value_load(
        builder_emit(b, (Node){.kind = NODE_DRAW, .body = stream}, DTYPE_U64, &(Shape){0}));
}

static Expr times(Expr x, uint64_t factor) {
    return expr_mul(x, expr_const(x->interner, DTYPE_U64, (Scalar){.integer = (int64_t)factor}));
}

static Expr stirred(Expr x, int shift) {
    return expr_binary(EXPR_XOR, x, expr_with(EXPR_SHR, x, shift));
}

/* SplitMix64, entered at any point of its sequence. Each element has two words, 0 and 1. */
static Expr random_word(Expr key, const Shape *shape, int word) {
    Expr offset = shape_offset(key->interner, shape, shape_axes(shape).at);
    Expr counter = expr_cast(dim_affine(offset, 2, word), DTYPE_U64);
    Expr x = expr_add(key, times(counter, UINT64_C(0x9e3779b97f4a7c15)));
    x = times(stirred(x, 30), UINT64_C(0xbf58476d1ce4e5b9));
    return stirred(times(stirred(x, 27), UINT64_C(0x94d049bb133111eb)), 31);
}

static Expr fraction(Expr word, DType dtype) {
    int bits = dtype == DTYPE_F64 ? 53 : dtype == DTYPE_F16 ? 11 : dtype == DTYPE_BF16 ? 8 : 24;
    Expr whole = expr_cast(expr_with(EXPR_SHR, word, 64 - bits), bits > 31 ? DTYPE_U64 : DTYPE_I32);
    return expr_with(EXPR_MUL, expr_cast(whole, working_type(dtype)), ldexp(1, -bits));
}

Expr expr_uniform(Expr key, const Shape *shape, DType dtype) {
    return fraction(random_word(key, shape, 0), dtype);
}

/* Box and Muller's transform. */
Expr expr_normal(Expr key, const Shape *shape, DType dtype) {
    Expr first = fraction(random_word(key, shape, 0), working_type(dtype));
    Expr second = fraction(random_word(key, shape, 1), working_type(dtype));
    Expr logarithm = expr_unary(EXPR_LOG, expr_sub(expr_like(first, 1), first));
    return expr_mul(expr_unary(EXPR_SQRT, expr_with(EXPR_MUL, logarithm, -2)),
                    expr_unary(EXPR_COS, expr_with(EXPR_MUL, second, 2 * G_PI)));
}

static bool expect_floats(Builder *b, DType dtype) {
    return build_expect(b, dtype_is_float(dtype), "it draws only floats; give it a float type");
}

Value *build_uniform(Builder *b, Expr key, const Shape *shape, DType dtype, Expr low, Expr high) {
    if (!expect_floats(b, dtype) || !builder_ready(b, low, high))
        return b->nothing;
    low = expr_cast(low, working_type(dtype));
    high = expr_cast(high, working_type(dtype));
    build_require(b, expr_le(low, high), "the lower bound is above the upper one");
    Expr step = expr_mul(expr_uniform(key, shape, dtype), expr_sub(high, low));
    Expr y = expr_cast(expr_add(low, step), dtype);
    /* Rounding can reach the upper bound. */
    return build_map(b, shape, expr_select(expr_lt(y, high), y, expr_cast(low, dtype)));
}

Value *build_random_integers(Builder *b, Expr key, const Shape *shape, DType dtype, Expr low,
                             Expr high) {
    build_require(b, expr_lt(low, high), "the lower bound is not below the upper one");
    if (b->error)
        return b->nothing;
    Expr first = expr_cast(low, DTYPE_U64), range = expr_sub(expr_cast(high, DTYPE_U64), first);
    Expr y = expr_add(first, expr_mod(random_word(key, shape, 0), range));
    return build_map(b, shape, expr_cast(expr_cast(y, DTYPE_I64), dtype));
}

Value *build_normal(Builder *b, Expr key, const Shape *shape, DType dtype, Expr mean,
                    Expr deviation) {
    if (!expect_floats(b, dtype))
        return b->nothing;
    Expr step = expr_mul(expr_normal(key, shape, dtype), expr_cast(deviation, working_type(dtype)));
    return build_map(b, shape,
                     expr_cast(expr_add(expr_cast(mean, working_type(dtype)), step), dtype));
}

Value *build_bernoulli(Builder *b, Expr key, const Shape *shape, DType dtype, Expr chance) {
    if (!builder_ready(b, key, chance))
        return b->nothing;
    DType real = chance->dtype == DTYPE_F64 ? DTYPE_F64 : DTYPE_F32;
    Expr hit = expr_lt(expr_uniform(key, shape, real), expr_cast(chance, real));
    return build_map(b, shape, expr_cast(hit, dtype));
}

/* A sample is the number of running totals that a random share of the whole has passed. */
Value *build_multinomial(Builder *b, Expr key, Value *weights, Dim samples) {
    if (!expect_rank(b, weights, 2, 2, "the input"))
        return b->nothing;
    Dim last = dim_affine(weights->shape.dims[1], 1, -1);
    require_between(b, last, 0, MAX_DIM, "there is no class to draw");
    Value *totals =
        build_cumulate(b, REDUCE_SUM, build_cast(b, weights, DTYPE_F64), 1, false, false);
    if (b->error)
        return b->nothing;
    Shape shape = *SHAPE(weights->shape.dims[0], samples);
    Index i = shape_axes(&shape), class = domain_axes(&shape, SHAPE(last));
    Expr whole = expr_load(totals, (Expr[]){i.at[0], last});
    Value *shares = build_map(b, &shape, expr_mul(expr_uniform(key, &shape, DTYPE_F64), whole));
    Expr passed = expr_le(expr_load(totals, (Expr[]){i.at[0], class.at[0]}), value_load(shares));
    return build_reduction(b, &shape, SHAPE(last), REDUCE_SUM, expr_cast(passed, DTYPE_I64), NULL);
}
