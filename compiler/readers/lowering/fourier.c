#include "compiler/readers/lowering/fourier.h"

#include "compiler/graph/edit.h"

Value *build_fourier(Builder *b, Value *x, Dim length, bool inverse, bool one_sided) {
    require_between(b, length, 1, INT32_MAX, "the length of the transform is out of range");
    require_between(b, size_along(b, x, 3), 1, 2,
                    "the last axis must hold a real or a complex number");
    if (!build_expect(b, dtype_is_float(x->dtype), "the signal must hold floats"))
        return b->nothing;
    const Dim *in = x->shape.dims;
    Dim side = dim_affine(expr_with(EXPR_FLOOR_DIV, length, 2), 1, 1),
        rows = expr_mul(in[0], in[2]);
    Dim bins = one_sided && !inverse ? side : length,
        parts = build_dim(b, 2 - (inverse && one_sided));
    Value *signal =
        build_alias(b, build_move_axis(b, build_widened(b, x), 1, 2), SHAPE(rows, in[1], in[3]));
    Node node = {.kind = NODE_FOURIER,
                 .inputs = &signal,
                 .operands = 1,
                 .domain = *SHAPE(length),
                 .body = expr_number(b->interner, DTYPE_BOOL, inverse)};
    Value *y = builder_emit(b, node, signal->dtype, SHAPE(rows, bins, parts));
    y = build_move_axis(b, build_alias(b, y, SHAPE(in[0], in[2], bins, parts)), 2, 1);
    return build_cast(b, y, x->dtype);
}

Value *build_stft(Builder *b, Value *x, Dim step, Dim length, Value *window, bool one_sided) {
    if (!expect_rank(b, x, 3, 3, "the signal"))
        return b->nothing;
    Dim samples = x->shape.dims[1];
    require_between(b, step, 1, MAX_DIM, "the step between frames is not positive");
    build_require(b, expr_inside(length, dim_affine(samples, 1, 1)),
                  "a frame does not fit the signal");
    Dim count = dim_affine(expr_floor_div(expr_sub(samples, length), step), 1, 1);
    Shape shape = *SHAPE(x->shape.dims[0], count, length, x->shape.dims[2]);
    Index i = shape_axes(&shape);
    Expr sample =
        expr_load(x, (Expr[]){i.at[0], expr_add(expr_mul(i.at[1], step), i.at[2]), i.at[3]});
    if (window)
        sample = expr_mul(sample, expr_load(build_reshape(b, window, SHAPE(length)), &i.at[2]));
    Value *frames = build_reshape(
        b, build_map(b, &shape, sample),
        SHAPE(expr_mul(shape.dims[0], count), length, build_dim(b, 1), shape.dims[3]));
    Value *y = build_fourier(b, frames, length, false, one_sided);
    return build_reshape(b, y, SHAPE(shape.dims[0], count, size_along(b, y, 1), build_dim(b, 2)));
}

Value *build_overlap_add(Builder *b, Value *frames, Dim step) {
    if (!expect_rank(b, frames, 3, 3, "the frames"))
        return b->nothing;
    const Dim *dims = frames->shape.dims;
    Shape shape = *SHAPE(dims[0], expr_add(expr_mul(dim_affine(dims[1], 1, -1), step), dims[2]));
    Index i = shape_axes(&frames->shape);
    i.at[1] = expr_add(expr_mul(i.at[1], step), i.at[2]);
    return build_scatter(b, build_filled(b, &shape, frames->dtype, 0), &frames->shape, i.at, 0,
                         value_load(frames), REDUCE_SUM);
}
