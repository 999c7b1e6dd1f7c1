/* Sums, extremes, moments, norms and orders along axes. */
#include "compiler/readers/lowering/normalize.h"
#include "compiler/readers/torch/operator.h"

#include <math.h>

/* Unless a type is given, integers add up as i64. */
static Value *summand(const AtenCall *c, int dtype) {
    DType own = arg_tensor(c, 0)->dtype;
    return aten_operand(c->b, c->at[0], arg_dtype(c, dtype, dtype_is_float(own) ? own : DTYPE_I64));
}

static Aten total(const AtenCall *c) {
    Value *x = summand(c, 3);
    Reducer reducer = x->dtype != DTYPE_BOOL         ? (Reducer)c->op->variant
                      : c->op->variant == REDUCE_SUM ? REDUCE_MAX
                                                     : REDUCE_MIN;
    return result(c, build_reduce(c->b, reducer, x, arg_axes(c, 1, x), arg_flag(c, 2)));
}

static Aten mean(const AtenCall *c) {
    Value *x = summand(c, 3);
    build_expect(c->b, dtype_is_float(x->dtype), "a mean needs floats");
    return result(c, build_mean(c->b, x, arg_axes(c, 1, x), arg_flag(c, 2)));
}

static Aten extreme(const AtenCall *c) {
    Value *x = arg_tensor(c, 0);
    return result(c, build_reduce(c->b, c->op->variant, x, arg_axes(c, 1, x), arg_flag(c, 2)));
}

static Aten extreme_and_position(const AtenCall *c) {
    Value *x = arg_tensor(c, 0);
    Reducer finder = c->op->variant == REDUCE_MAX ? REDUCE_ARGMAX : REDUCE_ARGMIN;
    Value *position = build_reduce(c->b, finder, x, arg_axes(c, 1, x), arg_flag(c, 2));
    return aten_list(c->b, (Aten[]){extreme(c), result(c, position)}, 2);
}

static Aten any_or_all(const AtenCall *c) {
    Builder *b = c->b;
    Value *x = arg_tensor(c, 0);
    unsigned axes = c->at[1].kind == ATEN_LIST && !c->at[1].count ? 0 : arg_axes(c, 1, x);
    Value *y = build_reduce(b, c->op->variant, build_cast(b, x, DTYPE_BOOL), axes, arg_flag(c, 2));
    return result(c, build_cast(b, y, x->dtype == DTYPE_U8 ? DTYPE_U8 : DTYPE_BOOL));
}

static Aten count_nonzero(const AtenCall *c) {
    return ATEN(c->b, "aten::sum", result(c, aten_operand(c->b, c->at[0], DTYPE_BOOL)), c->at[1]);
}

enum { ROOT = 1, WITH_MEAN = 2, WHOLE = 4 };

/* `unbiased`, as a number, is the correction. */
static Aten variance(const AtenCall *c) {
    Builder *b = c->b;
    Value *given = arg_tensor(c, 0), *x = build_widened(b, given);
    bool whole = c->op->variant & WHOLE, keep = arg_flag(c, 3);
    unsigned axes = whole ? axes_from_on(x, 0) : arg_axes(c, 1, x);
    Expr count =
        expr_number(b->interner, DTYPE_F64, arg_given(c, 2 - whole) ? -arg_real(c, 2 - whole) : -1);
    Dim terms = build_dim(b, 1);
    for (int axis = 0; axis < x->shape.rank; axis++)
        terms = axes >> axis & 1 ? expr_mul(terms, x->shape.dims[axis]) : terms;
    count = expr_cast(expr_with(EXPR_MAX, expr_add(count, terms), 0), x->dtype);
    Value *centred = build_centred(b, x, axes);
    Value *sum =
        build_reduce(b, REDUCE_SUM, build_binary(b, EXPR_MUL, centred, centred), axes, keep);
    Expr y = expr_div(value_load(sum), count);
    y = expr_cast(c->op->variant & ROOT ? expr_unary(EXPR_SQRT, y) : y, given->dtype);
    Value *both[] = {build_map(b, &sum->shape, y), build_mean(b, given, axes, keep)};
    return c->op->variant & WITH_MEAN ? results(c, both, 2) : result(c, both[0]);
}

static Value *norm_of(Builder *b, Value *x, double p, unsigned axes, bool keep) {
    Value *sizes = build_unary(b, EXPR_ABS, x);
    if (isinf(p))
        return build_reduce(b, p > 0 ? REDUCE_MAX : REDUCE_MIN, sizes, axes, keep);
    Value *terms = p == 0   ? build_cast(b, build_cast(b, x, DTYPE_BOOL), x->dtype)
                   : p == 1 ? sizes
                   : p == 2 ? build_binary(b, EXPR_MUL, x, x)
                            : build_with(b, EXPR_POW, sizes, p);
    Value *sum = build_reduce(b, REDUCE_SUM, terms, axes, keep);
    if (p == 0 || p == 1)
        return sum;
    return p == 2 ? build_unary(b, EXPR_SQRT, sum) : build_with(b, EXPR_POW, sum, 1 / p);
}

/* For variant 1, an order with two axes means a norm of matrices. */
static Aten norm(const AtenCall *c) {
    Builder *b = c->b;
    Value *x = summand(c, 4);
    unsigned axes = arg_axes(c, 2, x);
    bool frobenius = c->at[1].kind == ATEN_STRING && arg_choice(c, 1, "fro") == 0;
    bool ordered = arg_given(c, 1) && !frobenius;
    if (c->op->variant && ordered && __builtin_popcount(axes) > 1)
        return refuse(c, "a norm of matrices other than Frobenius'");
    build_expect(b, dtype_is_float(x->dtype), "a norm needs floats");
    Value *y = norm_of(b, build_widened(b, x), ordered ? arg_real(c, 1) : 2, axes, arg_flag(c, 3));
    return result(c, build_cast(b, y, x->dtype));
}

static Aten cosine_similarity(const AtenCall *c) {
    Builder *b = c->b;
    Pointwise p = pointwise(c, 2, PROMOTE_TO_FLOAT);
    Value *unit[2];
    for (int i = 0; i < 2; i++) {
        Value *x = build_map(b, &p.shape, p.in[i]),
              *length = norm_of(b, x, 2, arg_axes(c, 2, x), true);
        unit[i] = build_binary(b, EXPR_DIV, x, build_with(b, EXPR_MAX, length, arg_real(c, 3)));
    }
    Value *terms = build_binary(b, EXPR_MUL, unit[0], unit[1]);
    return result(c, build_cast(b, build_reduce(b, REDUCE_SUM, terms, arg_axes(c, 2, terms), false),
                                p.dtype));
}

static Aten logsumexp(const AtenCall *c) {
    Builder *b = c->b;
    Pointwise p = pointwise(c, 1, PROMOTE_TO_FLOAT);
    Value *x = build_map(b, &p.shape, p.in[0]);
    unsigned axes = arg_axes(c, 1, x);
    Value *peak = build_reduce(b, REDUCE_MAX, x, axes, true);
    peak = build_where(b, build_unary(b, EXPR_IS_INF, peak), build_scalar(b, x->dtype, 0), peak);
    Value *terms = build_unary(b, EXPR_EXP, build_binary(b, EXPR_SUB, x, peak));
    Value *y = build_unary(b, EXPR_LOG, build_reduce(b, REDUCE_SUM, terms, axes, arg_flag(c, 2)));
    y = build_binary(b, EXPR_ADD, y, build_reshape(b, peak, &y->shape));
    return result(c, build_cast(b, y, p.dtype));
}

static Aten cumulate(const AtenCall *c) {
    Value *x = summand(c, 2);
    int axis = arg_axis(c, 1, x);
    return result(c,
                  x->shape.rank ? build_cumulate(c->b, c->op->variant, x, axis, false, false) : x);
}

/* The k best and their positions; all of them for a k of NULL. */
static Aten best(const AtenCall *c, Dim k, int dim, bool largest) {
    Builder *b = c->b;
    Value *given = arg_tensor(c, 0), *x = given->shape.rank ? given : build_unsqueeze(b, given, 0);
    int axis = arg_axis(c, dim, x);
    Value *positions = build_top_k(b, x, axis, k ? k : size_along(b, x, axis), largest);
    Value *both[] = {build_gather_elements(b, x, positions, axis), positions};
    for (int i = 0; !given->shape.rank && i < 2; i++)
        both[i] = build_reshape(b, both[i], &given->shape);
    return results(c, both, 2);
}

static Aten top_k(const AtenCall *c) {
    return best(c, arg_dim(c, 1), 2, arg_flag(c, 3));
}

static Aten sort(const AtenCall *c) {
    Aten both = best(c, NULL, 1, arg_flag(c, 2));
    return c->op->variant ? both.items[1] : both;
}

#define ALONG "self dim=None keepdim=False"
#define BIASED "self unbiased:b"
#define CORRECTED "self dim=None correction=None keepdim=False"
#define NORM "self ord=None dim=None keepdim=False dtype=None"

const AtenOperator ATEN_REDUCTIONS[] = {
    {"sum", "self:t dim=None keepdim=False dtype=None", total, REDUCE_SUM, 0},
    {"prod", ALONG " dtype=None", total, REDUCE_PRODUCT, 0},
    {"mean", ALONG " dtype=None", mean, 0, 0},
    {"amax", ALONG, extreme, REDUCE_MAX, MOVES_ELEMENTS},
    {"amin", ALONG, extreme, REDUCE_MIN, MOVES_ELEMENTS},
    {"max", "self:t", extreme, REDUCE_MAX, MOVES_ELEMENTS},
    {"min", "self:t", extreme, REDUCE_MIN, MOVES_ELEMENTS},
    {"max", "self dim:i keepdim=False", extreme_and_position, REDUCE_MAX, 0},
    {"min", "self dim:i keepdim=False", extreme_and_position, REDUCE_MIN, 0},
    {"argmax", ALONG, extreme, REDUCE_ARGMAX, 0},
    {"argmin", ALONG, extreme, REDUCE_ARGMIN, 0},
    {"any", ALONG, any_or_all, REDUCE_MAX, 0},
    {"all", ALONG, any_or_all, REDUCE_MIN, 0},
    {"count_nonzero", "self dim=None", count_nonzero, 0, 0},
    {"var", BIASED, variance, WHOLE, 0},
    {"std", BIASED, variance, WHOLE | ROOT, 0},
    {"var_mean", BIASED, variance, WHOLE | WITH_MEAN, 0},
    {"std_mean", BIASED, variance, WHOLE | ROOT | WITH_MEAN, 0},
    {"var", CORRECTED, variance, 0, 0},
    {"std", CORRECTED, variance, ROOT, 0},
    {"var_mean", CORRECTED, variance, WITH_MEAN, 0},
    {"std_mean", CORRECTED, variance, ROOT | WITH_MEAN, 0},
    {"norm linalg_vector_norm", NORM, norm, 0, 0},
    {"linalg_norm", NORM, norm, 1, 0},
    {"cosine_similarity", "x1 x2 dim=1 eps=1e-8", cosine_similarity, 0, 0},
    {"logsumexp special_logsumexp", ALONG, logsumexp, 0, 0},
    {"cumsum", "self dim dtype=None", cumulate, REDUCE_SUM, 0},
    {"cumprod", "self dim dtype=None", cumulate, REDUCE_PRODUCT, 0},
    {"topk", "self k dim=-1 largest=True sorted=True", top_k, 0, 0},
    {"sort", "self:t dim=-1 descending=False stable=None", sort, 0, 0},
    {"argsort", "self dim=-1 descending=False stable=None", sort, 1, 0},
    {0},
};
