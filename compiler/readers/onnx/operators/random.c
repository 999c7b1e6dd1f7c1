/* Operators that draw random numbers. */
#include "compiler/readers/lowering/random.h"
#include "compiler/readers/onnx/operator.h"

#include <string.h>

static Expr key_of(Builder *b, Op *op) {
    if (!attr_find(op, "seed", ATTRIBUTE(FLOAT), NULL))
        return build_random_key(b, NULL);
    float seed = (float)attr_float(op, "seed", 0);
    uint32_t bits;
    memcpy(&bits, &seed, sizeof bits);
    return build_random_key(b, &bits);
}

static Expr number_of(Op *op, const char *name, float otherwise) {
    return expr_number(op->b->interner, DTYPE_F32, attr_float(op, name, otherwise));
}

enum { UNIFORM, NORMAL };

static Value *read_random(Builder *b, Op *op) {
    const Value *like = op->in[0];
    Value *sizes = like ? NULL : attr_numbers(op, "shape");
    if (!build_expect(b, like || sizes, "it needs the attribute 'shape'"))
        return b->nothing;
    Shape shape = like ? like->shape : build_to_shape(b, sizes);
    DType dtype = attr_dtype(op, "dtype", like ? like->dtype : DTYPE_F32);
    Expr key = key_of(b, op);
    if (op->variant == NORMAL)
        return build_normal(b, key, &shape, dtype, number_of(op, "mean", 0),
                            number_of(op, "scale", 1));
    return build_uniform(b, key, &shape, dtype, number_of(op, "low", 0), number_of(op, "high", 1));
}

static Value *read_bernoulli(Builder *b, Op *op) {
    Value *x = op->in[0];
    return build_bernoulli(b, key_of(b, op), &x->shape, attr_dtype(op, "dtype", x->dtype),
                           value_load(x));
}

/* The input holds the logarithms of the weights. */
static Value *read_multinomial(Builder *b, Op *op) {
    DType dtype = attr_dtype(op, "dtype", DTYPE_I32);
    build_expect(b, dtype == DTYPE_I32 || dtype == DTYPE_I64, "'dtype' must be int32 or int64");
    Value *x = build_widened(b, op->in[0]);
    if (!expect_rank(b, x, 2, 2, "the input"))
        return b->nothing;
    x = build_binary(b, EXPR_SUB, x, build_reduce(b, REDUCE_MAX, x, 1U << 1, true));
    Dim samples = build_dim(b, attr_positive(op, "sample_size", 1));
    return build_cast(b, build_multinomial(b, key_of(b, op), build_unary(b, EXPR_EXP, x), samples),
                      dtype);
}

static Value *read_dropout(Builder *b, Op *op) {
    Value *x = op->in[0];
    DType mask = op->version < 10 ? x->dtype : DTYPE_BOOL;
    Expr ratio =
        scalar_or(op, input_or_attr(op, 1, "ratio"), expr_number(b->interner, DTYPE_F32, 0.5));
    Expr training = expr_cast(scalar_or(op, op->in[2], build_dim(b, 0)), DTYPE_BOOL);
    uint32_t seed = (uint32_t)attr_int(op, "seed", 0);
    if (b->error)
        return b->nothing;
    ratio =
        expr_select(training, expr_cast(ratio, DTYPE_F32), expr_number(b->interner, DTYPE_F32, 0));
    if (expr_is(ratio, 0)) {
        op->out[1] = wants_output(op, 1) ? build_filled(b, &x->shape, mask, 1) : NULL;
        return x;
    }
    build_require(b, expr_and(expr_le(expr_like(ratio, 0), ratio), expr_with(EXPR_LT, ratio, 1)),
                  "the ratio must be from 0 to below 1");
    Expr key = build_random_key(b, attr_find(op, "seed", ATTRIBUTE(INT), NULL) ? &seed : NULL);
    Expr chance = expr_sub(expr_like(ratio, 1), ratio);
    Value *kept = build_bernoulli(b, key, &x->shape, mask, chance);
    op->out[1] = wants_output(op, 1) ? kept : NULL;
    Expr wide = value_load(build_widened(b, x));
    return build_map(b, &x->shape,
                     expr_cast(expr_div(expr_mul(wide, value_load(kept)), chance), x->dtype));
}

const OpRow RANDOM_OPS[] = {
    {"RandomUniform", 1, read_random, 0, 0, UNIFORM},
    {"RandomUniformLike", 1, read_random, 1, 1, UNIFORM},
    {"RandomNormal", 1, read_random, 0, 0, NORMAL},
    {"RandomNormalLike", 1, read_random, 1, 1, NORMAL},
    {"Bernoulli", 15, read_bernoulli, 1, 1, 0},
    {"Multinomial", 7, read_multinomial, 1, 1, 0},
    {"Dropout", 7, read_dropout, 1, 3, 0},
    {0},
};
