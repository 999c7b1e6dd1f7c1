/* Matrix products and determinants. */
#include "compiler/readers/lowering/einsum.h"
#include "compiler/readers/onnx/operator.h"

static Value *read_matmul(Builder *b, Op *op) {
    return build_matmul(b, op->in[0], op->in[1]);
}

static Value *scaled(Builder *b, Value *x, double factor) {
    if (factor == 1)
        return x;
    return build_with(b, EXPR_MUL, dtype_is_float(x->dtype) ? x : build_cast(b, x, DTYPE_F64),
                      factor);
}

static Value *read_gemm(Builder *b, Op *op) {
    Value *x = build_widened(b, op->in[0]), *w = build_widened(b, op->in[1]);
    expect_rank(b, w, 2, 2, "B");
    if (attr_int(op, "transA", 0) && x->shape.rank > 1)
        x = build_move_axis(b, x, -1, -2);
    Value *y = attr_int(op, "transB", 0) ? build_dense(b, x, w) : build_matmul(b, x, w);
    y = scaled(b, y, attr_float(op, "alpha", 1));
    double beta = attr_float(op, "beta", 1);
    if (op->in[2] && beta != 0) {
        Expr bias = build_load_as(b, scaled(b, build_widened(b, op->in[2]), beta), &y->shape);
        y = build_map(b, &y->shape, expr_add(value_load(y), bias));
    }
    return build_cast(b, y, op->in[0]->dtype);
}

static Value *read_grouped_matmul(Builder *b, Op *op) {
    Value *x = op->in[0], *w = op->in[1], *groups = op->in[2];
    bool transposed = attr_int(op, "transB", 0);
    expect_rank(b, w, 3, 3, "the weights");
    Shape shape =
        *SHAPE(size_along(b, x, 0), size_along(b, groups, 1), size_along(b, w, transposed ? 1 : 2));
    Shape domain = *SHAPE(size_along(b, w, transposed ? 2 : 1));
    expect_shape(b, x, SHAPE(shape.dims[0], domain.dims[0]), "the input");
    expect_shape(b, groups, SHAPE(shape.dims[0], shape.dims[1]), "the group indices");
    if (b->error)
        return b->nothing;
    Index i = shape_axes(&shape);
    Expr k = domain_axes(&shape, &domain).at[0];
    Expr at[] = {expr_load(groups, i.at), transposed ? i.at[2] : k, transposed ? k : i.at[2]};
    Expr term = expr_mul(expr_load(build_widened(b, x), (Expr[]){i.at[0], k}),
                         build_load_checked(b, w, at, 1));
    Value *y = build_reduction(b, &shape, &domain, REDUCE_SUM, term, NULL);
    if (op->in[3])
        y = build_binary(b, EXPR_ADD, y, build_gather(b, op->in[3], groups, 0));
    return build_cast(b, y, x->dtype);
}

static Value *read_einsum(Builder *b, Op *op) {
    return build_einsum(b, attr_text(op, "equation", ""), op->in, op->inputs);
}

/* One column of Gaussian elimination with partial pivoting. The state is the matrices [batch,n,n]
 * and the product of their pivots so far. */
static void eliminate_column(Builder *b, Dim k, Value *const *state, Value **results,
                             G_GNUC_UNUSED void *context) {
    Value *a = state[0], *column = build_at(b, a, 2, k);
    Expr size = expr_unary(EXPR_ABS, value_load(column));
    Expr done = expr_lt(shape_axes(&column->shape).at[1], k);
    Value *sizes = build_map(b, &column->shape, expr_select(done, expr_like(size, -1), size));
    Index i = shape_axes(&a->shape);
    Expr best = expr_load(build_reduce(b, REDUCE_ARGMAX, sizes, 2, false), i.at);
    Expr pivot = expr_load(a, (Expr[]){i.at[0], best, k});
    Expr row = expr_select(expr_eq(i.at[1], best), k, i.at[1]);
    Expr factor = expr_div(expr_load(a, (Expr[]){i.at[0], row, k}), pivot);
    factor = expr_select(expr_with(EXPR_EQ, pivot, 0), pivot, factor);
    results[0] = NULL;
    results[1] =
        build_map(b, &a->shape,
                  expr_sub(expr_load(a, (Expr[]){i.at[0], row, i.at[2]}),
                           expr_mul(factor, expr_load(a, (Expr[]){i.at[0], best, i.at[2]}))));
    pivot = expr_select(expr_eq(best, k), pivot, expr_unary(EXPR_NEG, pivot));
    results[2] = build_map(b, &state[1]->shape, expr_mul(value_load(state[1]), pivot));
}

static Value *read_det(Builder *b, Op *op) {
    Value *x = op->in[0], *last[2];
    Dim n = build_same_dim(b, size_along(b, x, -1), size_along(b, x, -2), "the matrix's sides");
    Shape shape = shape_splice(b, &x->shape, x->shape.rank - 2, x->shape.rank, NULL);
    Dim batch = shape_count(b->interner, &shape);
    Value *first[] = {build_reshape(b, build_cast(b, x, DTYPE_F64), SHAPE(batch, n, n)),
                      build_filled(b, SHAPE(batch), DTYPE_F64, 1)};
    build_loop(b, &(LoopSpec){.trips = n, .initial = first, .carried = 2, .body = eliminate_column},
               last);
    return build_cast(b, build_reshape(b, last[1], &shape), x->dtype);
}

const OpRow LINEAR_OPS[] = {
    {"MatMul", 1, read_matmul, 2, 2, 0},
    {"Gemm", 7, read_gemm, 2, 3, 0},
    {"GroupedMatMul", 29, read_grouped_matmul, 3, 4, 0},
    {"Einsum", 12, read_einsum, 1, VARIADIC, 0},
    {"Det", 11, read_det, 1, 1, 0},
    {0},
};
