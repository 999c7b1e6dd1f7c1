/* Convolutions and pooling. Each also takes an image without a batch. */
#include "compiler/readers/torch/operator.h"

static Value *batched(const AtenCall *c, int spatial) {
    Value *x = arg_tensor(c, 0);
    expect_rank(c->b, x, spatial + 1, spatial + 2, "the input");
    return x->shape.rank == spatial + 1 ? build_unsqueeze(c->b, x, 0) : x;
}

static Value *as_given(const AtenCall *c, Value *y) {
    return y->shape.rank > arg_tensor(c, 0)->shape.rank ? build_squeeze(c->b, y, 0) : y;
}

/* Where each form has its arguments. Position 0 stands for one that it lacks. */
typedef struct {
    int dilation, groups, output_padding, transposed;
} ConvForm;

enum { PLAIN, TRANSPOSED, GENERAL };

static void read_conv_padding(const AtenCall *c, const Value *w, Window *window) {
    int spatial = w->shape.rank - 2;
    bool named = c->at[4].kind == ATEN_STRING, same = named && arg_choice(c, 4, "valid same");
    if (!named)
        arg_ints(c, 4, window->before, spatial);
    for (int axis = 0; axis < spatial; axis++) {
        int64_t reach = (uint64_t)window->dilation[axis] * (w->shape.dims[2 + axis]->low - 1);
        window->before[axis] = same ? reach / 2 : window->before[axis];
        window->after[axis] = same ? reach - reach / 2 : window->before[axis];
    }
}

static Aten convolution(const AtenCall *c) {
    static const ConvForm FORMS[] = {
        [PLAIN] = {5, 6, 0, 0}, [TRANSPOSED] = {7, 6, 5, 0}, [GENERAL] = {5, 8, 7, 6}};
    const ConvForm *form = &FORMS[c->op->variant];
    Builder *b = c->b;
    Value *w = arg_tensor(c, 1), *bias = arg_optional(c, 2);
    if (!expect_rank(b, w, 3, MAX_RANK, "the weights"))
        return (Aten){0};
    int spatial = w->shape.rank - 2;
    Value *x = batched(c, spatial);
    Window window = window_new();
    arg_ints(c, 3, window.stride, spatial);
    arg_ints(c, form->dilation, window.dilation, spatial);
    read_conv_padding(c, w, &window);
    int64_t groups = arg_int(c, form->groups), extra[MAX_SPATIAL] = {0};
    if (!(form->transposed ? arg_flag(c, form->transposed) : c->op->variant == TRANSPOSED))
        return result(c, as_given(c, build_conv(b, x, w, bias, &window, groups)));
    arg_ints(c, form->output_padding, extra, spatial);
    for (int axis = 0; axis < spatial; axis++)
        window.after[axis] = (uint64_t)window.after[axis] - extra[axis];
    return result(c, as_given(c, build_conv_transpose(b, x, w, bias, &window, groups)));
}

/* A variant is the number of spatial axes, and these flags. */
enum { AXES = 3, INDICES = 4 };

/* Kernel, stride and padding are the second to fourth arguments of all pooling. */
static Window pooling_window(const AtenCall *c, int ceil_mode) {
    int spatial = c->op->variant & AXES;
    Window window = window_new();
    arg_ints(c, 1, window.kernel, spatial);
    arg_ints(c, 1, window.stride, spatial);
    arg_ints(c, 2, window.stride, spatial);
    arg_ints(c, 3, window.before, spatial);
    arg_ints(c, 3, window.after, spatial);
    window.ceil_mode = arg_flag(c, ceil_mode);
    return window;
}

static Aten max_pool(const AtenCall *c) {
    Builder *b = c->b;
    Value *x = batched(c, c->op->variant & AXES), *positions = NULL;
    Window window = pooling_window(c, 5);
    arg_ints(c, 4, window.dilation, c->op->variant & AXES);
    Value *y = build_max_pool(b, x, &window, c->op->variant & INDICES ? &positions : NULL);
    if (!positions)
        return result(c, as_given(c, y));
    Dim plane = shape_product(b->interner, &x->shape, 2, x->shape.rank);
    positions = build_map(b, &y->shape, expr_mod(value_load(positions), plane));
    return results(c, (Value *[]){as_given(c, y), as_given(c, positions)}, 2);
}

/* Each window's sum over a divisor. Padded far enough, every window has all of its cells. */
static Value *window_sums(Builder *b, Value *x, Window window, const Shape *shape, double divisor) {
    Dim zero = build_dim(b, 0), before[MAX_RANK] = {zero, zero}, after[MAX_RANK] = {zero, zero};
    double cells = 1;
    for (int axis = 0; axis < x->shape.rank - 2; axis++) {
        before[2 + axis] = build_dim(b, window.before[axis]);
        after[2 + axis] = build_dim(b, window.after[axis] + window.stride[axis]);
        window.before[axis] = window.after[axis] = 0;
        cells *= (double)window.kernel[axis];
    }
    window.ceil_mode = false;
    x = build_pad(b, build_widened(b, x), before, after,
                  expr_number(b->interner, working_type(x->dtype), 0));
    Expr mean = expr_load(build_avg_pool(b, x, &window, false), shape_axes(shape).at);
    return build_map(b, shape, expr_with(EXPR_MUL, mean, cells / divisor));
}

static Aten avg_pool(const AtenCall *c) {
    Builder *b = c->b;
    Value *x = batched(c, c->op->variant);
    Window window = pooling_window(c, 4);
    Value *y = build_avg_pool(b, x, &window, arg_flag(c, 5));
    if (arg_given(c, 6) && build_expect(b, dtype_is_float(x->dtype), "a divisor needs floats"))
        y = build_cast(b, window_sums(b, x, window, &y->shape, arg_real(c, 6)), x->dtype);
    return result(c, as_given(c, y));
}

/* The cells of adaptive pooling, whose windows differ in size, as a reduction over the largest. */
typedef struct {
    Shape domain;
    Index starts, lengths;
    Expr element, inside;
} Adaptive;

static Adaptive adaptive_cells(Builder *b, Value *x, const Shape *shape) {
    Adaptive a = {{.rank = shape->rank - 2}, .inside = expr_number(b->interner, DTYPE_BOOL, 1)};
    Index index = shape_axes(shape);
    for (int axis = 0; axis < a.domain.rank; axis++) {
        Dim in = x->shape.dims[2 + axis], out = shape->dims[2 + axis];
        Expr at = index.at[2 + axis], uneven = expr_lt(build_dim(b, 0), expr_mod(in, out));
        a.domain.dims[axis] = expr_add(dim_ceil_div(in, out), expr_cast(uneven, DTYPE_I64));
        a.starts.at[axis] = expr_floor_div(expr_mul(at, in), out);
        Expr end = dim_ceil_div(expr_mul(dim_affine(at, 1, 1), in), out);
        Expr cell = expr_axis(shape->rank + axis, a.domain.dims[axis]);
        a.lengths.at[axis] = expr_sub(end, a.starts.at[axis]);
        a.inside = expr_and(a.inside, expr_lt(cell, a.lengths.at[axis]));
        index.at[2 + axis] = expr_add(a.starts.at[axis], cell);
    }
    a.element = expr_load(x, index.at);
    return a;
}

static Shape adaptive_shape(const AtenCall *c, const Value *x) {
    Shape shape = x->shape, sizes = arg_shape(c, 1);
    build_expect(c->b, sizes.rank == 1 || sizes.rank == shape.rank - 2,
                 "output_size needs one size for each axis");
    for (int axis = 2; !c->b->error && axis < shape.rank; axis++) {
        shape.dims[axis] = sizes.dims[sizes.rank > 1 ? axis - 2 : 0];
        require_between(c->b, shape.dims[axis], 1, 1 << 22, "output_size is out of range");
        require_between(c->b, x->shape.dims[axis], 1, MAX_DIM, "the image is empty");
    }
    return shape;
}

/* Whether the windows are all alike and side by side, so that plain pooling serves. */
static bool tiles_evenly(const Value *x, const Shape *shape, Window *window) {
    for (int axis = 2; axis < shape->rank; axis++) {
        Dim in = x->shape.dims[axis], out = shape->dims[axis];
        if (!expr_is(expr_mod(in, out), 0) ||
            !dim_is_static(expr_floor_div(in, out), &window->kernel[axis - 2]))
            return false;
        window->stride[axis - 2] = window->kernel[axis - 2];
    }
    return true;
}

static Aten adaptive_avg_pool(const AtenCall *c) {
    Builder *b = c->b;
    Value *x = batched(c, c->op->variant);
    Shape shape = adaptive_shape(c, x);
    Window window = window_new();
    if (b->error || shape_equal(&shape, &x->shape))
        return result(c, arg_tensor(c, 0));
    if (expr_is(shape_product(b->interner, &shape, 2, shape.rank), 1))
        return result(c, as_given(c, build_mean(b, x, ~0U << 2, true)));
    if (tiles_evenly(x, &shape, &window))
        return result(c, as_given(c, build_avg_pool(b, x, &window, false)));
    Adaptive a = adaptive_cells(b, x, &shape);
    DType real = dtype_promote(x->dtype, DTYPE_F32);
    Expr term = expr_guard(a.inside, expr_cast(a.element, real), expr_number(b->interner, real, 0));
    Expr count = build_dim(b, 1);
    for (int axis = 0; axis < a.domain.rank; axis++)
        count = expr_mul(count, a.lengths.at[axis]);
    Expr mean = expr_cast(expr_div(expr_total(b->interner, real), count), x->dtype);
    return result(c, as_given(c, build_reduction(b, &shape, &a.domain, REDUCE_SUM, term, mean)));
}

static Aten adaptive_max_pool(const AtenCall *c) {
    Builder *b = c->b;
    Value *x = batched(c, c->op->variant);
    Shape shape = adaptive_shape(c, x);
    if (b->error)
        return (Aten){0};
    Adaptive a = adaptive_cells(b, x, &shape);
    Expr term = expr_guard(a.inside, a.element, expr_lowest(b->interner, x->dtype));
    Index best = shape_unravel(&a.domain, expr_total(b->interner, DTYPE_I64));
    Expr offset = build_dim(b, 0);
    for (int axis = 0; axis < a.domain.rank; axis++)
        offset = expr_add(expr_mul(offset, x->shape.dims[2 + axis]),
                          expr_add(a.starts.at[axis], best.at[axis]));
    Value *y = build_reduction(b, &shape, &a.domain, REDUCE_MAX, term, NULL);
    Value *positions = build_reduction(b, &shape, &a.domain, REDUCE_ARGMAX, term, offset);
    return results(c, (Value *[]){as_given(c, y), as_given(c, positions)}, 2);
}

static Aten max_unpool(const AtenCall *c) {
    Builder *b = c->b;
    Value *x = build_flatten(b, batched(c, c->op->variant), 2);
    Shape sizes = arg_shape(c, 2), given = arg_tensor(c, 0)->shape;
    Shape shape = shape_splice(b, &given, given.rank - c->op->variant, given.rank, &sizes);
    Dim cells = shape_count(b->interner, &sizes);
    Value *positions = build_reshape(b, arg_positions(c, 1, cells), &x->shape);
    Value *y = build_filled(b, SHAPE(size_along(b, x, 0), cells), x->dtype, 0);
    Expr index[] = {shape_axes(&x->shape).at[0], value_load(positions)};
    y = build_scatter(b, y, &x->shape, index, 2, value_load(x), REDUCE_REPLACE);
    return result(c, build_reshape(b, y, &shape));
}

#define CONV "input weight bias=None stride=1 padding=0"
#define GENERAL_CONV "input weight bias stride padding dilation transposed output_padding groups"
#define MAX_POOL "self kernel_size stride=[] padding=0 dilation=1 ceil_mode=False"
#define AVG_POOL                                                                                   \
    "self kernel_size stride=[] padding=0 ceil_mode=False count_include_pad=True "                 \
    "divisor_override=None"

const AtenOperator ATEN_WINDOWS[] = {
    {"conv1d conv2d conv3d _convolution_mode", CONV " dilation=1 groups=1", convolution, PLAIN, 0},
    {"conv_transpose1d conv_transpose2d conv_transpose3d",
     CONV " output_padding=0 groups=1 dilation=1", convolution, TRANSPOSED, 0},
    {"convolution", GENERAL_CONV, convolution, GENERAL, 0},
    {"_convolution", GENERAL_CONV " benchmark deterministic cudnn_enabled allow_tf32=True",
     convolution, GENERAL, 0},
    {"max_pool1d", MAX_POOL, max_pool, 1, MOVES_ELEMENTS},
    {"max_pool2d", MAX_POOL, max_pool, 2, MOVES_ELEMENTS},
    {"max_pool3d", MAX_POOL, max_pool, 3, MOVES_ELEMENTS},
    {"max_pool1d_with_indices", MAX_POOL, max_pool, 1 | INDICES, 0},
    {"max_pool2d_with_indices", MAX_POOL, max_pool, 2 | INDICES, 0},
    {"max_pool3d_with_indices", MAX_POOL, max_pool, 3 | INDICES, 0},
    {"avg_pool1d", AVG_POOL, avg_pool, 1, 0},
    {"avg_pool2d", AVG_POOL, avg_pool, 2, 0},
    {"avg_pool3d", AVG_POOL, avg_pool, 3, 0},
    {"adaptive_avg_pool1d", "self output_size", adaptive_avg_pool, 1, 0},
    {"adaptive_avg_pool2d _adaptive_avg_pool2d", "self output_size", adaptive_avg_pool, 2, 0},
    {"adaptive_avg_pool3d _adaptive_avg_pool3d", "self output_size", adaptive_avg_pool, 3, 0},
    {"adaptive_max_pool1d", "self output_size", adaptive_max_pool, 1, 0},
    {"adaptive_max_pool2d", "self output_size", adaptive_max_pool, 2, 0},
    {"adaptive_max_pool3d", "self output_size", adaptive_max_pool, 3, 0},
    {"max_unpool2d", "self indices output_size", max_unpool, 2, 0},
    {"max_unpool3d", "self indices output_size stride padding", max_unpool, 3, 0},
    {0},
};
