/* Folding, and torchvision's operators on boxes. */
#include "compiler/readers/lowering/patterns.h"
#include "compiler/readers/lowering/sample.h"
#include "compiler/readers/torch/operator.h"

static Aten col2im(const AtenCall *c) {
    Builder *b = c->b;
    Value *x = arg_tensor(c, 0);
    Shape image = arg_shape(c, 1);
    Window w = window_new();
    int64_t *lists[] = {w.kernel, w.dilation, w.before, w.stride};
    for (int i = 0; i < 4; i++) {
        arg_ints(c, 2 + i, lists[i], 2);
        for (int axis = 0; axis < 2; axis++)
            build_expect(b, lists[i][axis] >= (lists[i] != w.before) && lists[i][axis] <= INT32_MAX,
                         "%s is out of range", parameter_name(c, 2 + i));
    }
    arg_ints(c, 4, w.after, 2);
    if (!expect_rank(b, x, 2, 3, "the input") ||
        !build_expect(b, image.rank == 2, "output_size must be a height and a width"))
        return (Aten){0};
    bool batched = x->shape.rank == 3;
    Shape block = shape_static(b->interner, 2, w.kernel);
    Value *y = build_fold(b, batched ? x : build_unsqueeze(b, x, 0), &image, &block, &w);
    return result(c, batched ? y : build_squeeze(b, y, 0));
}

static Aten roi_align(const AtenCall *c) {
    Builder *b = c->b;
    Value *rois = arg_tensor(c, 1);
    if (!expect_rank(b, rois, 2, 2, "the boxes"))
        return (Aten){0};
    Crops crops = {build_narrow(b, rois, 1, build_dim(b, 1), build_dim(b, 4)),
                   build_at(b, rois, 1, build_dim(b, 0)), arg_dim(c, 3), arg_dim(c, 4)};
    RoiAlign align = {
        .scale = arg_real(c, 2), .samples = MAX(arg_int(c, 5), 0), .half_pixel = arg_flag(c, 6)};
    return result(c, build_roi_align(b, arg_tensor(c, 0), &crops, &align));
}

/* The node would drop a score of NaN or -inf, and turn round a box that is inside out, which here
 * overlaps nothing. So it gets sorted boxes with equal scores, and such a box becomes empty. */
static Aten nms(const AtenCall *c) {
    Builder *b = c->b;
    Value *boxes = arg_tensor(c, 0), *scores = arg_tensor(c, 1);
    Dim count = size_along(b, boxes, 0);
    expect_shape(b, boxes, SHAPE(count, build_dim(b, 4)), "the boxes");
    expect_shape(b, scores, SHAPE(count), "the scores");
    Value *order = build_top_k(b, scores, 0, count, true);
    boxes = build_gather(b, boxes, order, 0);
    if (b->error)
        return (Aten){0};
    Index i = shape_axes(&boxes->shape);
    Expr start = expr_load(boxes, (Expr[]){i.at[0], expr_with(EXPR_MOD, i.at[1], 2)});
    boxes = build_map(b, &boxes->shape, expr_max(value_load(boxes), start));
    Value *level = build_filled(b, SHAPE(build_dim(b, 1), build_dim(b, 1), count), DTYPE_F32, 0);
    Value *chosen = build_nms(b, build_unsqueeze(b, boxes, 0), level, count, arg_number(c, 2),
                              expr_number(b->interner, DTYPE_F32, -1));
    return result(c, build_gather(b, order, build_at(b, chosen, 1, build_dim(b, 2)), 0));
}

const AtenOperator ATEN_VISION[] = {
    {"col2im", "self output_size kernel_size dilation padding stride", col2im, 0, 0},
    {"torchvision::roi_align",
     "input rois spatial_scale pooled_height pooled_width sampling_ratio aligned", roi_align, 0, 0},
    {"torchvision::nms", "dets scores iou_threshold", nms, 0, 0},
    {0},
};
