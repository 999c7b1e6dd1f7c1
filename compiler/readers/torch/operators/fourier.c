/* torch.fft, torch.stft and torch.istft. */
#include "compiler/readers/lowering/fourier.h"
#include "compiler/readers/lowering/pad.h"
#include "compiler/readers/torch/operators/complex.h"

enum { INVERSE = 1, ONE_SIDED = 2, PLANE = 4 /* two axes unless others are given */ };

/* What a transform is divided by, as ATen numbers them: 1, the root of its length, or that. */
enum { UNSCALED, BY_ROOT, BY_LENGTH };

/* With a last axis for the one or two parts of each number. */
static Value *arg_signal(const AtenCall *c, int i) {
    if (aten_is_complex(c->at[i]))
        return complex_join(c->b, arg_complex(c, i));
    Value *x = arg_tensor(c, i);
    return build_unsqueeze(c->b, dtype_is_float(x->dtype) ? x : build_cast(c->b, x, DTYPE_F32), -1);
}

static Aten signal_result(const AtenCall *c, Value *x) {
    if (expr_is(size_along(c->b, x, -1), 1))
        return strided_result(c, build_squeeze(c->b, x, -1));
    return complex_result(c, complex_split(c->b, x));
}

/* Multiplies by the length to the power of so many halves. */
static Value *rescaled(Builder *b, Value *x, Dim length, int halves) {
    Expr factor = expr_with(EXPR_POW, expr_cast(length, DTYPE_F64), halves / 2.0);
    return halves ? build_map(b, &x->shape, expr_mul(value_load(x), expr_cast(factor, x->dtype)))
                  : x;
}

/* A length of NULL or -1 is the signal's own. */
static Value *transform_axis(Builder *b, Value *x, int axis, Dim length, int kind, int scaling) {
    if (b->error)
        return b->nothing;
    Shape shape = x->shape;
    Dim parts = shape.dims[--shape.rank];
    Shape rows = shape_around_axis(b, &shape, build_dim(b, axis));
    shape_append(b, &rows, parts);
    bool inverse = kind & INVERSE, one_sided = kind & ONE_SIDED;
    if (!length || expr_is(length, -1))
        length = inverse && one_sided ? dim_affine(rows.dims[1], 2, -2) : rows.dims[1];
    Value *y = build_fourier(b, build_reshape(b, x, &rows), length, inverse, one_sided);
    shape.dims[axis] = size_along(b, y, 1);
    shape_append(b, &shape, size_along(b, y, 3));
    return rescaled(b, build_reshape(b, y, &shape), length, (inverse ? BY_LENGTH : 0) - scaling);
}

typedef struct {
    int count;
    Dim axes[MAX_RANK], lengths[MAX_RANK];
} Transforms;

/* Only the last axis has one side. It goes first from a real signal, and last towards one. */
static Aten transform_all(const AtenCall *c, const Transforms *all, int kind, int scaling) {
    Builder *b = c->b;
    Value *x = arg_signal(c, 0);
    for (int n = 0; n < all->count; n++) {
        int i = kind & INVERSE ? n : all->count - 1 - n;
        int64_t axis = 0;
        build_expect(b, dim_is_static(all->axes[i], &axis), "the axes must be known");
        x = transform_axis(b, x, build_axis(b, axis, x->shape.rank - 1), all->lengths[i],
                           i == all->count - 1 ? kind : kind & INVERSE, scaling);
    }
    return signal_result(c, x);
}

static Aten fft(const AtenCall *c) {
    int kind = c->op->variant, rank = arg_complex(c, 0).re->shape.rank;
    Transforms all = {0};
    int lengths = arg_given(c, 1) ? arg_dims(c, 1, all.lengths, MAX_RANK) : 0;
    if (arg_given(c, 2))
        all.count = arg_dims(c, 2, all.axes, MAX_RANK);
    else
        for (int count = kind & PLANE ? 2 : lengths ?: rank; all.count < count; all.count++)
            all.axes[all.count] = build_dim(c->b, all.count - count);
    build_expect(c->b, all.count > 0 && (lengths == 0 || lengths == all.count),
                 "it needs an axis, and a length for each or for none");
    int norm = arg_choice(c, 3, "None backward ortho forward");
    bool scaled = (norm == 3) != (kind & INVERSE);
    return transform_all(c, &all, kind, norm == 2 ? BY_ROOT : scaled ? BY_LENGTH : UNSCALED);
}

enum { FROM_REAL, TO_REAL, BOTH_COMPLEX };

/* What run_decompositions() leaves. The meaning of the last argument goes with the variant. */
static Aten primitive(const AtenCall *c) {
    Transforms all = {0};
    all.count = arg_dims(c, 1, all.axes, MAX_RANK);
    int64_t scaling = arg_int(c, 2);
    if (!build_expect(c->b, all.count > 0 && scaling >= UNSCALED && scaling <= BY_LENGTH,
                      "it needs an axis, and a normalisation from 0 to 2"))
        return (Aten){0};
    if (c->op->variant == TO_REAL)
        all.lengths[all.count - 1] = arg_dim(c, 3);
    int kind = c->op->variant == TO_REAL     ? INVERSE | ONE_SIDED
               : c->op->variant == FROM_REAL ? (arg_flag(c, 3) ? ONE_SIDED : 0)
                                             : (arg_flag(c, 3) ? 0 : INVERSE);
    return transform_all(c, &all, kind, (int)scaling);
}

/* The first arguments of stft and istft. The window is centred in a frame of zeros. */
typedef struct {
    Dim length, step;
    Value *window;
} Frames;

static Frames arg_frames(const AtenCall *c, DType dtype) {
    Builder *b = c->b;
    Dim length = arg_dim(c, 1), width = arg_given(c, 3) ? arg_dim(c, 3) : length;
    Dim step = arg_given(c, 2) ? arg_dim(c, 2) : expr_with(EXPR_FLOOR_DIV, length, 4);
    require_between(b, step, 1, MAX_DIM, "hop_length must be positive");
    Dim spare = expr_sub(length, width), before = expr_with(EXPR_FLOOR_DIV, spare, 2);
    require_between(b, spare, 0, MAX_DIM, "win_length must not exceed n_fft");
    Value *window = arg_optional(c, 4) ?: build_filled(b, SHAPE(width), dtype, 1);
    expect_shape(b, window, SHAPE(width), "the window");
    window = build_cast(b, build_reshape(b, window, SHAPE(width)), dtype);
    window = build_pad(b, window, &before, (Dim[]){expr_sub(spare, before)}, build_dim(b, 0));
    return (Frames){length, step, window};
}

static Value *centred(const AtenCall *c, Value *x, Dim length) {
    static const Border BORDERS[] = {BORDER_CONSTANT, BORDER_REFLECT, BORDER_EDGE, BORDER_WRAP};
    Dim zero = build_dim(c->b, 0), widths[] = {zero, expr_with(EXPR_FLOOR_DIV, length, 2), zero};
    Border border = BORDERS[arg_choice(c, 6, "constant reflect replicate circular")];
    return c->b->error ? x : build_border_pad(c->b, x, border, widths, widths, zero);
}

/* The variant is the place of `normalized`, which `center` and `pad_mode` may come before. */
static Aten stft(const AtenCall *c) {
    Builder *b = c->b;
    int at = c->op->variant;
    Value *x = arg_signal(c, 0);
    if (arg_given(c, at + 3) && arg_flag(c, at + 3))
        return refuse(c, "align_to_window");
    if (!build_expect(b, x->shape.rank == 2 || x->shape.rank == 3,
                      "the signal must have rank 1 or 2"))
        return (Aten){0};
    bool batched = x->shape.rank == 3, is_complex = aten_is_complex(c->at[0]);
    Frames frames = arg_frames(c, x->dtype);
    x = batched ? x : build_unsqueeze(b, x, 0);
    x = at > 5 && arg_flag(c, 5) ? centred(c, x, frames.length) : x;
    Value *y = build_stft(b, x, frames.step, frames.length, frames.window,
                          arg_given(c, at + 1) ? arg_flag(c, at + 1) : !is_complex);
    y = build_move_axis(b, rescaled(b, y, frames.length, -arg_flag(c, at)), 1, 2);
    y = batched ? y : build_squeeze(b, y, 0);
    return (arg_given(c, at + 2) ? arg_flag(c, at + 2) : is_complex) ? signal_result(c, y)
                                                                     : strided_result(c, y);
}

static Aten istft(const AtenCall *c) {
    enum { CENTER = 5, NORMALIZED, SIDES, LENGTH, RETURN_COMPLEX };
    Builder *b = c->b;
    if (arg_flag(c, RETURN_COMPLEX))
        return refuse(c, "a complex result");
    Value *x = arg_signal(c, 0);
    if (!build_expect(b, aten_is_complex(c->at[0]) && x->shape.rank >= 3 && x->shape.rank <= 4,
                      "the spectrum must be complex, and have rank 2 or 3"))
        return (Aten){0};
    bool batched = x->shape.rank == 4;
    Frames frames = arg_frames(c, x->dtype);
    x = build_move_axis(b, batched ? x : build_unsqueeze(b, x, 0), 1, 2);
    Dim half = expr_with(EXPR_FLOOR_DIV, frames.length, 2), bins = size_along(b, x, 2);
    build_require(b, expr_or(expr_eq(bins, frames.length), expr_eq(bins, dim_affine(half, 1, 1))),
                  "the spectrum's bins do not match n_fft");
    x = transform_axis(b, x, 2, frames.length, INVERSE | ONE_SIDED,
                       arg_flag(c, NORMALIZED) ? BY_ROOT : BY_LENGTH);
    x = build_binary(b, EXPR_MUL, build_squeeze(b, x, -1), frames.window);
    Value *squares = build_expand(b, build_binary(b, EXPR_MUL, frames.window, frames.window),
                                  SHAPE(build_dim(b, 1), size_along(b, x, 1), frames.length));
    Value *y = build_overlap_add(b, x, frames.step);
    y = build_binary(b, EXPR_DIV, y, build_overlap_add(b, squares, frames.step));
    Dim zero = build_dim(b, 0), cut = arg_flag(c, CENTER) ? dim_affine(half, -1, 0) : zero;
    Dim after = arg_given(c, LENGTH)
                    ? expr_sub(arg_dim(c, LENGTH), expr_add(size_along(b, y, 1), cut))
                    : cut;
    y = build_pad(b, y, (Dim[]){zero, cut}, (Dim[]){zero, after}, zero);
    return strided_result(c, batched ? y : build_squeeze(b, y, 0));
}

/* The inverse of Tensor.unfold, which a decomposed istft adds its frames with. */
static Aten unfold_backward(const AtenCall *c) {
    Builder *b = c->b;
    Shape shape = arg_shape(c, 1);
    Value *x = arg_tensor(c, 0);
    int axis = build_axis(b, arg_int(c, 2), shape.rank);
    if (!expect_rank(b, x, shape.rank + 1, shape.rank + 1, "the frames"))
        return (Aten){0};
    Index i = shape_axes(&x->shape);
    i.at[axis] = expr_add(expr_mul(i.at[axis], arg_dim(c, 4)), i.at[shape.rank]);
    return result(c, build_scatter(b, build_filled(b, &shape, x->dtype, 0), &x->shape, i.at, 0,
                                   value_load(x), REDUCE_SUM));
}

/* The variant is 100 times the constant term. */
static Aten window(const AtenCall *c) {
    Dim size = arg_dim(c, 0);
    bool bare = c->at[1].kind != ATEN_BOOL;
    Dim period = bare || arg_flag(c, 1) ? size : dim_affine(size, 1, -1);
    Expr turns = expr_div(expr_cast(expr_axis(0, size), DTYPE_F64), period);
    double level = c->op->variant / 100.0;
    Expr y =
        expr_with(EXPR_MUL, expr_unary(EXPR_COS, expr_with(EXPR_MUL, turns, 2 * G_PI)), level - 1);
    y = expr_select(expr_with(EXPR_EQ, size, 1), expr_like(y, 1), expr_with(EXPR_ADD, y, level));
    return result(c, build_map(c->b, SHAPE(size), expr_cast(y, arg_dtype(c, 2 - bare, DTYPE_F32))));
}

#define LINE "self:t n=None dim=-1 norm=None"
#define SPACE "self:t s=None dim=None norm=None"
#define FRAMES "self:t n_fft hop_length=None win_length=None window=None"
#define SPECTRUM " normalized:b=False onesided=None return_complex=None align_to_window=None"
#define OPTIONS " dtype:d=None layout=None device=None pin_memory=None"

const AtenOperator ATEN_FOURIER[] = {
    {"fft_fft", LINE, fft, 0, TAKES_COMPLEX},
    {"fft_ifft", LINE, fft, INVERSE, TAKES_COMPLEX},
    {"fft_rfft", LINE, fft, ONE_SIDED, TAKES_COMPLEX},
    {"fft_irfft", LINE, fft, INVERSE | ONE_SIDED, TAKES_COMPLEX},
    {"fft_fft2", SPACE, fft, PLANE, TAKES_COMPLEX},
    {"fft_ifft2", SPACE, fft, PLANE | INVERSE, TAKES_COMPLEX},
    {"fft_rfft2", SPACE, fft, PLANE | ONE_SIDED, TAKES_COMPLEX},
    {"fft_irfft2", SPACE, fft, PLANE | INVERSE | ONE_SIDED, TAKES_COMPLEX},
    {"fft_fftn", SPACE, fft, 0, TAKES_COMPLEX},
    {"fft_ifftn", SPACE, fft, INVERSE, TAKES_COMPLEX},
    {"fft_rfftn", SPACE, fft, ONE_SIDED, TAKES_COMPLEX},
    {"fft_irfftn", SPACE, fft, INVERSE | ONE_SIDED, TAKES_COMPLEX},
    {"_fft_r2c", "self:t dim normalization onesided", primitive, FROM_REAL, TAKES_COMPLEX},
    {"_fft_c2r", "self:t dim normalization last_dim_size", primitive, TO_REAL, TAKES_COMPLEX},
    {"_fft_c2c", "self:t dim normalization forward", primitive, BOTH_COMPLEX, TAKES_COMPLEX},
    {"stft", FRAMES " center:b pad_mode:s" SPECTRUM, stft, 7, TAKES_COMPLEX},
    {"stft", FRAMES SPECTRUM, stft, 5, TAKES_COMPLEX},
    {"istft", FRAMES " center=True normalized=False onesided=None length=None return_complex=False",
     istft, 0, TAKES_COMPLEX},
    {"unfold_backward", "grad_in input_sizes dim size step", unfold_backward, 0, 0},
    {"hann_window", "window_length periodic:b" OPTIONS, window, 50, 0},
    {"hann_window", "window_length" OPTIONS, window, 50, 0},
    {"hamming_window", "window_length periodic:b" OPTIONS, window, 54, 0},
    {"hamming_window", "window_length" OPTIONS, window, 54, 0},
    {0},
};
