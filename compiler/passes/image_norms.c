/* Instance and group norms are read as layer norms, whose rows want channels first. Where the image
 * has them last, one pass finds each channel's moments instead, and a Map applies them. That Map
 * then joins the scale, the activation and whatever else writes the next layer's input. */
#include "compiler/passes/rewrite.h"

/* The result of a transpose, [batch..., channels..., pixels...], of [batch, pixels, channels]. */
typedef struct {
    const Node *transpose;
    int first_channel, first_pixel; /* its axes */
    Dim batch, channels, pixels;
    Dim members; /* the channels of a group */
} Image;

/* The source's shape, and where each axis of the result is in it. */
static Shape source_shape(const Image *image, int64_t *places) {
    const Shape *shape = &image->transpose->outputs[0]->shape;
    Shape source = *shape;
    for (int axis = 0; axis < shape->rank; axis++) {
        places[axis] = axis < image->first_channel ? axis
                       : axis < image->first_pixel
                           ? axis + shape->rank - image->first_pixel
                           : axis - (image->first_pixel - image->first_channel);
        source.dims[places[axis]] = shape->dims[axis];
    }
    return source;
}

/* Whether the axes divide as the image says, with whole channels in each row of this length. */
static bool measure(Interner *interner, Image *image, Dim row) {
    const Shape *shape = &image->transpose->outputs[0]->shape;
    int64_t places[MAX_RANK], channels = 0, members = 0;
    Shape source = source_shape(image, places);
    Index index = {0};
    for (int axis = 0; axis < shape->rank; axis++)
        index.at[places[axis]] = expr_axis(axis, shape->dims[axis]);
    image->batch = shape_product(interner, shape, 0, image->first_channel);
    image->channels = shape_product(interner, shape, image->first_channel, image->first_pixel);
    image->pixels = shape_product(interner, shape, image->first_pixel, shape->rank);
    if (load_offset(image->transpose->body) != shape_offset(interner, &source, index.at) ||
        !dim_is_static(image->channels, &channels) || channels < 2 || image->pixels->high < 2)
        return false;
    image->members = expr_floor_div(row, image->pixels);
    return dim_is_static(image->members, &members) && members > 0 && channels % members == 0 &&
           expr_mul(image->members, image->pixels) == row;
}

static bool find_image(Interner *interner, const Node *norm, Image *image) {
    image->transpose = producer_of(norm->inputs[0], NODE_MAP);
    int rank = is_transpose(image->transpose) ? image->transpose->outputs[0]->shape.rank : 0;
    /* Downwards, so that a batch of 1 is not taken for a part of the channels. */
    for (image->first_channel = rank - 2; image->first_channel >= 0; image->first_channel--)
        for (image->first_pixel = image->first_channel + 1; image->first_pixel < rank;
             image->first_pixel++)
            if (measure(interner, image, tuned_size(interner, norm->tuned, KEY_N)))
                return true;
    return false;
}

/* Each is [batch, groups, members], with the same value for all the members of a group. */
typedef struct {
    Value *mean, *variance;
} Moments;

/* A group's variance is the mean of its channels', plus that of their means. */
static Moments group_moments(Builder *b, const Image *image, Value *moments) {
    Shape shape =
        *SHAPE(image->batch, expr_floor_div(image->channels, image->members), image->members);
    Index i = shape_axes(&shape);
    Expr index[] = {i.at[0], build_dim(b, 0), expr_add(expr_mul(i.at[1], image->members), i.at[2])};
    Value *means = build_map(b, &shape, expr_load(moments, index));
    index[1] = build_dim(b, 1);
    Value *variances = build_map(b, &shape, expr_load(moments, index));
    if (expr_is(image->members, 1))
        return (Moments){means, variances};
    Value *mean = build_mean(b, means, 1U << 2, true);
    Value *apart = build_binary(b, EXPR_SUB, means, mean);
    variances = build_binary(b, EXPR_ADD, variances, build_binary(b, EXPR_MUL, apart, apart));
    return (Moments){build_expand(b, mean, &shape),
                     build_expand(b, build_mean(b, variances, 1U << 2, true), &shape)};
}

static Value *apply_moments(Builder *b, const Image *image, Moments moments, Expr epsilon) {
    int64_t places[MAX_RANK];
    Shape shape = source_shape(image, places), per_channel = shape;
    for (int axis = image->first_pixel; axis < shape.rank; axis++)
        per_channel.dims[places[axis]] = build_dim(b, 1);
    Expr deviation = expr_unary(EXPR_SQRT, expr_add(value_load(moments.variance), epsilon));
    Value *factor =
        build_map(b, &moments.variance->shape, expr_div(expr_like(deviation, 1), deviation));
    Expr x = value_load(build_alias(b, image->transpose->body->value, &shape));
    x = expr_sub(x, build_load_as(b, build_alias(b, moments.mean, &per_channel), &shape));
    x = expr_mul(x, build_load_as(b, build_alias(b, factor, &per_channel), &shape));
    return build_transpose(b, build_map(b, &shape, x), places);
}

/* The layer norm's own scale and bias are still ones and zeros. */
Value *normalise_channels_last(Builder *b, Node *node) {
    Image image;
    if (node->tuned->workload.op != &OP_LAYER_NORM || node->tuned->workload.size[KEY_RMS] ||
        !find_image(b->interner, node, &image))
        return NULL;
    Tuned tuned = tuned_new(&OP_MOMENTS);
    tuned_set(&tuned, KEY_N, image.batch);
    tuned_set(&tuned, KEY_M, image.pixels);
    tuned_set(&tuned, KEY_C, image.channels);
    if (!tuned_is_valid(&tuned))
        return NULL;
    Value *x = image.transpose->body->value;
    Value *moments =
        build_tuned(b, &tuned, &x, 1, SHAPE(image.batch, build_dim(b, 2), image.channels));
    Moments grouped = group_moments(b, &image, moments);
    if (b->error)
        return NULL;
    return build_alias(b, apply_moments(b, &image, grouped, node->tuned->arguments[0]),
                       &node->outputs[0]->shape);
}
