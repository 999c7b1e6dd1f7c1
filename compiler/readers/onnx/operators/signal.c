/* Windows, Fourier transforms and mel filters. */
#include "compiler/readers/lowering/fourier.h"
#include "compiler/readers/onnx/operator.h"

static Expr angle_of(Expr step, Dim period) {
    return expr_div(expr_with(EXPR_MUL, expr_cast(step, DTYPE_F64), 2 * G_PI), period);
}

enum { HANN, HAMMING, BLACKMAN };

static Value *read_window(Builder *b, Op *op) {
    static const double TERMS[][3] = {{0.5, 0.5, 0}, {25.0 / 46, 21.0 / 46, 0}, {0.42, 0.5, 0.08}};
    double a0 = TERMS[op->variant][0], a1 = TERMS[op->variant][1], a2 = TERMS[op->variant][2];
    if (op->variant == HAMMING && op->version >= 29) {
        a0 = attr_float(op, "alpha", 0.54F);
        a1 = attr_float(op, "beta", 0.46F);
    }
    Dim size = scalar_dim(op, op->in[0]);
    Expr angle =
        angle_of(expr_axis(0, size), dim_affine(size, 1, attr_int(op, "periodic", 1) ? 0 : -1));
    Expr first = expr_with(EXPR_MUL, expr_unary(EXPR_COS, angle), -a1);
    Expr second = expr_with(EXPR_MUL, expr_unary(EXPR_COS, expr_with(EXPR_MUL, angle, 2)), a2);
    Expr y = expr_with(EXPR_ADD, expr_add(first, second), a0);
    return build_map(b, SHAPE(size), expr_cast(y, attr_dtype(op, "output_datatype", DTYPE_F32)));
}

static Value *read_dft(Builder *b, Op *op) {
    Value *x = op->in[0], *listed = input_or_attr(op, 2, "axis");
    bool inverse = attr_int(op, "inverse", 0), one_sided = attr_int(op, "onesided", 0);
    Axes axes =
        axes_from(b, listed ? listed : build_scalar(b, DTYPE_I64, op->version < 20 ? 1 : -2),
                  x->shape.rank, 0);
    if (!build_expect(b, axes.count == 1, "it needs one axis"))
        return b->nothing;
    require_between(b, axes.at[0], 0, x->shape.rank - 2, "the last axis cannot be transformed");
    Shape shape = x->shape;
    Dim parts = shape.dims[--shape.rank];
    Shape rows = shape_around_axis(b, &shape, axes.at[0]);
    shape_append(b, &rows, parts);
    Dim length = inverse && one_sided ? dim_affine(rows.dims[1], 2, -2) : rows.dims[1];
    Value *y = build_fourier(b, build_reshape(b, x, &rows),
                             op->in[1] ? scalar_dim(op, op->in[1]) : length, inverse, one_sided);
    for (int d = 0; d < shape.rank; d++)
        shape.dims[d] = axes_choose(&axes, d, (Dim[]){size_along(b, y, 1)}, shape.dims[d]);
    shape_append(b, &shape, size_along(b, y, 3));
    return build_reshape(b, y, &shape);
}

static Value *read_stft(Builder *b, Op *op) {
    Value *x = op->in[0]->shape.rank == 2 ? build_unsqueeze(b, op->in[0], 2) : op->in[0],
          *window = op->in[2];
    if (!expect_rank(b, x, 3, 3, "the signal"))
        return b->nothing;
    Dim step = scalar_dim(op, op->in[1]), samples = x->shape.dims[1];
    Dim length = window ? value_count(window) : op->in[3] ? scalar_dim(op, op->in[3]) : samples;
    if (window && op->in[3])
        build_same_dim(b, length, scalar_dim(op, op->in[3]),
                       "the lengths of the window and the frame");
    return build_stft(b, x, step, length, window, attr_int(op, "onesided", 1));
}

/* The mel scale, without its constant factor, which cancels. */
static Expr mel_of(Op *op, int input) {
    return expr_unary(
        EXPR_LOG1P,
        expr_with(EXPR_DIV, expr_cast(scalar_or(op, op->in[input], NULL), DTYPE_F64), 700));
}

static Value *read_mel_weights(Builder *b, Op *op) {
    Dim filters = scalar_dim(op, op->in[0]), length = scalar_dim(op, op->in[1]),
        points = dim_affine(filters, 1, 2);
    Expr low = mel_of(op, 3), step = expr_div(expr_sub(mel_of(op, 4), low), points);
    Expr hertz = expr_with(
        EXPR_MUL, expr_unary(EXPR_EXPM1, expr_add(low, expr_mul(expr_axis(0, points), step))), 700);
    Expr bin = expr_div(expr_mul(dim_affine(length, 1, 1), hertz), scalar_dim(op, op->in[2]));
    Value *bins = build_map(b, SHAPE(points), expr_unary(EXPR_FLOOR, bin));
    Shape shape = *SHAPE(dim_affine(expr_with(EXPR_FLOOR_DIV, length, 2), 1, 1), filters);
    Index i = shape_axes(&shape);
    Expr at = expr_cast(i.at[0], DTYPE_F64), corners[3];
    for (int c = 0; c < 3; c++)
        corners[c] = expr_load(bins, (Expr[]){dim_affine(i.at[1], 1, c)});
    Expr foot = expr_select(expr_lt(at, corners[1]), corners[0], corners[2]);
    Expr slope = expr_with(EXPR_MAX, expr_div(expr_sub(at, foot), expr_sub(corners[1], foot)), 0);
    slope = expr_select(expr_eq(foot, corners[1]), expr_like(at, 0), slope);
    Expr y = expr_select(expr_eq(at, corners[1]), expr_like(at, 1), slope);
    return build_map(b, &shape, expr_cast(y, attr_dtype(op, "output_datatype", DTYPE_F32)));
}

const OpRow SIGNAL_OPS[] = {
    {"HannWindow", 17, read_window, 1, 1, HANN},
    {"HammingWindow", 17, read_window, 1, 1, HAMMING},
    {"BlackmanWindow", 17, read_window, 1, 1, BLACKMAN},
    {"DFT", 17, read_dft, 1, 3, 0},
    {"STFT", 17, read_stft, 2, 4, 0},
    {"MelWeightMatrix", 17, read_mel_weights, 5, 5, 0},
    {0},
};
