/* Operators that are a few calls of others. */
#include "compiler/readers/torch/operator.h"

#include <string.h>

/* view_copy and its kind. */
static Aten copied_view(const AtenCall *c) {
    g_autofree char *view = g_strndup(c->name, strlen(c->name) - strlen("_copy"));
    Aten arguments[5] = {result(c, arg_tensor(c, 0)), c->at[1], c->at[2], c->at[3], c->at[4]};
    int count = G_N_ELEMENTS(arguments);
    while (count > 1 && !arg_given(c, count - 1))
        count--;
    Aten made = aten_call(c->b, view, arguments, NULL, count);
    return made.kind == ATEN_TENSOR ? result(c, aten_read(c->b, made)) : made;
}

static Aten diff(const AtenCall *c) {
    Builder *b = c->b;
    Aten parts[] = {c->at[3], c->at[0], c->at[4]}, none = {0}, axis = c->at[2];
    Aten list = aten_list(b, parts + !arg_given(c, 3), 1 + arg_given(c, 3) + arg_given(c, 4));
    int64_t order = arg_int(c, 1);
    build_expect(b, order >= 0 && order <= MAX_ELEMENTS, "n must be from 0 to %d", MAX_ELEMENTS);
    Aten x = order ? ATEN(b, "aten::cat", list, axis) : result(c, arg_tensor(c, 0));
    for (int i = 0; !b->error && i < order; i++)
        x = ATEN(b, aten_read(b, x)->dtype == DTYPE_BOOL ? "aten::ne" : "aten::sub",
                 ATEN(b, "aten::slice", x, axis, aten_int(b, 1)),
                 ATEN(b, "aten::slice", x, axis, none, aten_int(b, -1)));
    return x;
}

static Aten is_in(const AtenCall *c) {
    Builder *b = c->b;
    DType dtype = aten_result_type(c->at, 2);
    Aten last = aten_int(b, -1), x = result(c, aten_operand(b, c->at[0], dtype));
    Aten among = ATEN(b, "aten::flatten", result(c, aten_operand(b, c->at[1], dtype)));
    Aten found =
        ATEN(b, "aten::any", ATEN(b, "aten::eq", ATEN(b, "aten::unsqueeze", x, last), among), last);
    return arg_flag(c, 3) ? ATEN(b, "aten::logical_not", found) : found;
}

/* The boundaries below each element, or with `right`, those that are not above it. */
static Aten bucketize(const AtenCall *c) {
    Builder *b = c->b;
    Aten last = aten_int(b, -1), x = ATEN(b, "aten::unsqueeze", c->at[0], last);
    Aten passed = ATEN(b, "aten::logical_not",
                       ATEN(b, arg_flag(c, 3) ? "aten::lt" : "aten::le", x, c->at[1]));
    Aten dtype = {ATEN_DTYPE, .dtype = arg_flag(c, 2) ? DTYPE_I32 : DTYPE_I64};
    return ATEN(b, "aten::sum", passed, last, aten_bool(b, false), dtype);
}

static Aten least_and_greatest(const AtenCall *c) {
    const Aten *at = c->at;
    return aten_list(c->b,
                     (Aten[]){ATEN(c->b, "aten::amin", at[0], at[1], at[2]),
                              ATEN(c->b, "aten::amax", at[0], at[1], at[2])},
                     2);
}

static Aten pairwise_distance(const AtenCall *c) {
    Aten gap = ATEN(c->b, "aten::add", ATEN(c->b, "aten::sub", c->at[0], c->at[1]), c->at[3]);
    return ATEN(c->b, "aten::norm", gap, c->at[2], aten_int(c->b, -1), c->at[4]);
}

static Aten all_distances(const AtenCall *c) {
    Builder *b = c->b;
    Aten gaps = ATEN(b, "aten::sub", ATEN(b, "aten::unsqueeze", c->at[0], aten_int(b, -2)),
                     ATEN(b, "aten::unsqueeze", c->at[1], aten_int(b, -3)));
    return ATEN(b, "aten::norm", gaps, c->at[2], aten_int(b, -1));
}

static Aten cross(const AtenCall *c) {
    Builder *b = c->b;
    Aten axis = c->at[2], turned[2];
    for (int i = 0; i < 2; i++)
        turned[i] = ATEN(b, "aten::roll", c->at[i], aten_int(b, -1), axis);
    Aten y = ATEN(b, "aten::sub", ATEN(b, "aten::mul", c->at[0], turned[1]),
                  ATEN(b, "aten::mul", turned[0], c->at[1]));
    return ATEN(b, "aten::roll", y, aten_int(b, -1), axis);
}

static Aten take_along(const AtenCall *c) {
    Builder *b = c->b;
    if (!arg_given(c, 2))
        return ATEN(b, "aten::gather", ATEN(b, "aten::flatten", c->at[0]), aten_int(b, 0),
                    ATEN(b, "aten::flatten", c->at[1]));
    Value *in[] = {arg_tensor(c, 0), arg_tensor(c, 1)};
    int axis = arg_axis(c, 2, in[0]);
    for (int i = 0; i < 2; i++) {
        Shape shape = in[!i]->shape;
        shape.dims[axis] = build_dim(b, 1);
        in[i] = build_expand(b, in[i], &shape);
    }
    return result(c, build_gather_elements(b, in[0], in[1], axis));
}

static Aten diag_embed(const AtenCall *c) {
    Builder *b = c->b;
    Value *x = arg_tensor(c, 0);
    int64_t offset = CLAMP(arg_int(c, 1), -MAX_DIM, MAX_DIM);
    Dim side = dim_affine(size_along(b, x, -1), 1, ABS(offset));
    Shape shape = shape_splice(b, &x->shape, x->shape.rank - 1, x->shape.rank, SHAPE(side, side));
    Aten last[] = {aten_int(b, -2), aten_int(b, -1)};
    Aten y = ATEN(b, "aten::diagonal_scatter", result(c, build_filled(b, &shape, x->dtype, 0)),
                  c->at[0], c->at[1], last[0], last[1]);
    return ATEN(b, "aten::movedim", y, aten_list(b, last, 2), aten_list(b, c->at + 2, 2));
}

static Aten diag(const AtenCall *c) {
    bool vector = arg_tensor(c, 0)->shape.rank == 1;
    return ATEN(c->b, vector ? "aten::diag_embed" : "aten::diagonal_copy", c->at[0], c->at[1]);
}

/* The variant is the rank. */
static Aten at_least(const AtenCall *c) {
    Aten x = c->at[0];
    for (int rank = arg_tensor(c, 0)->shape.rank; rank < c->op->variant; rank++)
        x = ATEN(c->b, "aten::unsqueeze", x, aten_int(c->b, rank == 2 ? 2 : 0));
    return x;
}

const AtenOperator ATEN_COMPOSITES[] = {
    {"alias_copy view_copy permute_copy transpose_copy t_copy squeeze_copy unsqueeze_copy "
     "expand_copy "
     "slice_copy select_copy narrow_copy diagonal_copy unfold_copy unbind_copy split_copy "
     "split_with_sizes_copy",
     "self first=None second=None third=None fourth=None", copied_view, 0, 0},
    {"diff", "self n=1 dim=-1 prepend=None append=None", diff, 0, 0},
    {"isin", "elements test_elements assume_unique=False invert=False", is_in, 0, 0},
    {"bucketize", "self:t boundaries out_int32=False right=False", bucketize, 0, 0},
    {"aminmax", "self dim=None keepdim=False", least_and_greatest, 0, 0},
    {"pairwise_distance", "x1 x2 p=2 eps=1e-6 keepdim=False", pairwise_distance, 0, 0},
    {"cdist _cdist_forward", "x1 x2 p=2 compute_mode=None", all_distances, 0, 0},
    {"linalg_cross", "self other dim=-1", cross, 0, 0},
    {"cross", "self other dim:i", cross, 0, 0},
    {"take_along_dim", "self indices dim=None", take_along, 0, 0},
    {"diag_embed", "self offset=0 dim1=-2 dim2=-1", diag_embed, 0, 0},
    {"diag", "self diagonal=0", diag, 0, 0},
    {"atleast_1d", "self:t", at_least, 1, 0},
    {"atleast_2d", "self:t", at_least, 2, 0},
    {"atleast_3d", "self:t", at_least, 3, 0},
    {0},
};
