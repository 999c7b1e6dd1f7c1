/* Random tensors. They follow the handle's seed, and not PyTorch's generator. */
#include "compiler/readers/lowering/random.h"
#include "compiler/readers/torch/operator.h"

#include <string.h>

/* These rows differ much in the order of their parameters. -1 if the row lacks this one. */
static int find(const AtenCall *c, const char *name) {
    int count = 1;
    for (const char *at = c->op->parameters; *at; at++)
        count += *at == ' ';
    for (int i = 0; i < count; i++)
        if (strcmp(parameter_name(c, i), name) == 0)
            return i;
    return -1;
}

static Expr key_of(const AtenCall *c) {
    if (arg_given(c, find(c, "generator")))
        refuse(c, "a torch.Generator");
    return build_random_key(c->b, NULL);
}

static Shape shape_of(const AtenCall *c) {
    return find(c, "size") < 0 ? arg_tensor(c, 0)->shape : arg_shape(c, find(c, "size"));
}

static DType type_of(const AtenCall *c, DType otherwise) {
    DType own = find(c, "self") < 0 ? otherwise : arg_tensor(c, 0)->dtype;
    return find(c, "dtype") < 0 ? own : arg_dtype(c, find(c, "dtype"), own);
}

static Expr number_of(const AtenCall *c, const char *name, int otherwise) {
    return find(c, name) < 0 ? build_dim(c->b, otherwise) : arg_number(c, find(c, name));
}

/* Two in-place forms have rows of their own, as their arguments are not the plain forms'. */
static Aten drawn(const AtenCall *c, Value *value) {
    int format = find(c, "memory_format");
    if (g_str_has_suffix(c->name, "_")) {
        aten_write(c->b, c->at[0], value);
        return c->at[0];
    }
    return format < 0 ? result(c, value) : aten_in_format(c, value, format);
}

static Aten uniform(const AtenCall *c) {
    Shape shape = shape_of(c);
    return drawn(c, build_uniform(c->b, key_of(c), &shape, type_of(c, DTYPE_F32),
                                  number_of(c, "from", 0), number_of(c, "to", 1)));
}

static Aten normal(const AtenCall *c) {
    Shape shape = shape_of(c);
    return drawn(c, build_normal(c->b, key_of(c), &shape, type_of(c, DTYPE_F32),
                                 number_of(c, "mean", 0), number_of(c, "std", 1)));
}

static Aten normal_around(const AtenCall *c) {
    Pointwise p = pointwise(c, 2, PROMOTE_TO_FLOAT);
    return result(c, build_normal(c->b, key_of(c), &p.shape, p.dtype, p.in[0], p.in[1]));
}

static Aten integers(const AtenCall *c) {
    Shape shape = shape_of(c);
    return drawn(c, build_random_integers(c->b, key_of(c), &shape, type_of(c, DTYPE_I64),
                                          number_of(c, "low", 0), number_of(c, "high", 1)));
}

/* The variant is the argument that holds the chances. */
static Aten bernoulli(const AtenCall *c) {
    Value *x = arg_tensor(c, 0), *chances = aten_operand(c->b, c->at[c->op->variant], DTYPE_F32);
    return drawn(c, build_bernoulli(c->b, key_of(c), &x->shape, x->dtype,
                                    build_load_as(c->b, chances, &x->shape)));
}

/* Without replacement, the classes race: each takes an exponential time at its own rate. */
static Value *without_replacement(Builder *b, Expr key, Value *weights, Dim samples) {
    if (b->error)
        return b->nothing;
    Expr time = expr_unary(EXPR_LOG, expr_uniform(key, &weights->shape, DTYPE_F64));
    Value *speeds = build_map(b, &weights->shape, expr_div(value_load(weights), time));
    return build_top_k(b, speeds, 1, samples, false);
}

static Aten multinomial(const AtenCall *c) {
    Builder *b = c->b;
    Value *x = arg_tensor(c, 0);
    if (!expect_rank(b, x, 1, 2, "the input"))
        return (Aten){0};
    Value *weights = build_flatten(b, x, x->shape.rank - 1);
    Expr least = value_load(build_reduce(b, REDUCE_MIN, weights, ~0U, false));
    Value *totals = build_reduce(b, REDUCE_SUM, build_widened(b, weights), 1U << 1, false);
    Expr emptiest = value_load(build_reduce(b, REDUCE_MIN, totals, ~0U, false));
    build_require(b, expr_and(expr_le(build_dim(b, 0), least), expr_lt(build_dim(b, 0), emptiest)),
                  "the weights must not be negative, NaN or all 0");
    Value *y = (arg_flag(c, 2) ? build_multinomial : without_replacement)(b, key_of(c), weights,
                                                                          arg_dim(c, 1));
    return result(c, x->shape.rank == 1 ? build_ravel(b, y) : y);
}

#define GENERATOR " generator=None"
#define OPTIONS GENERATOR " dtype:d=None layout=None device=None pin_memory=None"
#define LIKE OPTIONS " memory_format=None"

const AtenOperator ATEN_RANDOM[] = {
    {"rand", "size:l" OPTIONS, uniform, 0, 0},
    {"rand_like", "self" LIKE, uniform, 0, 0},
    {"uniform", "self from=0 to=1" GENERATOR, uniform, 0, 0},
    {"randn", "size:l" OPTIONS, normal, 0, 0},
    {"randn_like", "self" LIKE, normal, 0, 0},
    {"normal", "mean:if std:if size:l" OPTIONS, normal, 0, 0},
    {"normal", "mean:tif std:tif=1" GENERATOR, normal_around, 0, 0},
    {"normal_functional normal_", "self mean=0 std=1" GENERATOR, normal, 0, 0},
    {"randint", "low:i high:i size:l" OPTIONS, integers, 0, 0},
    {"randint", "high:i size:l" OPTIONS, integers, 0, 0},
    {"randint_like", "self low:i high:i" LIKE, integers, 0, 0},
    {"randint_like", "self high:i" LIKE, integers, 0, 0},
    {"bernoulli", "self p:tif" GENERATOR, bernoulli, 1, 0},
    {"bernoulli", "self" GENERATOR, bernoulli, 0, 0},
    {"bernoulli_", "self p:tif=0.5" GENERATOR, bernoulli, 1, 0},
    {"multinomial", "self num_samples replacement=False" GENERATOR, multinomial, 0, 0},
    {0},
};
