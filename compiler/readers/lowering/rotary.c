#include "compiler/readers/lowering/rotary.h"

/* With the check apart from the loads, the layers of a model share one copy of the rows. */
Rotation rotation_at(Builder *b, Value *cos, Value *sin, Value *positions, bool interleaved) {
    Rotation rotation = {cos, sin, size_along(b, cos, -1), interleaved};
    expect_rank(b, cos, 2, 2, "the table of cosines");
    expect_shape(b, sin, &cos->shape, "the table of sines");
    if (!expect_rank(b, positions, 2, 2, "the positions"))
        return rotation;
    positions = build_bounded(b, positions, cos->shape.dims[0],
                              "a position is outside the table of the rotary embedding");
    if (b->error)
        return rotation;
    Shape shape = *SHAPE(positions->shape.dims[0], positions->shape.dims[1], rotation.pairs);
    Index i = shape_axes(&shape);
    Expr entry[] = {expr_load(positions, i.at), i.at[2]};
    rotation.cos = build_map(b, &shape, expr_load(cos, entry));
    rotation.sin = build_map(b, &shape, expr_load(sin, entry));
    return rotation;
}

typedef struct {
    Value *x;
    int time;
    const Rotation *rotation;
    Index index; /* of the result; only the first three axes count */
} Turn;

static Expr element(const Turn *turn, Expr position) {
    Index index = turn->index;
    index.at[3] = position;
    return expr_load(turn->x, index.at);
}

static Expr factor(Builder *b, const Turn *turn, Value *table, Expr pair) {
    const Dim *dims = turn->x->shape.dims;
    Expr entry = build_load_as(b, table, SHAPE(dims[0], dims[turn->time], turn->rotation->pairs));
    return expr_substitute(entry, (Expr[]){turn->index.at[0], turn->index.at[turn->time], pair}, 3);
}

static Expr turned(Builder *b, const Turn *turn, Expr pair, bool second) {
    const Rotation *rotation = turn->rotation;
    Expr first = rotation->interleaved ? dim_affine(pair, 2, 0) : pair;
    Expr places[] = {first,
                     expr_add(first, rotation->interleaved ? build_dim(b, 1) : rotation->pairs)};
    return expr_binary(
        second ? EXPR_ADD : EXPR_SUB,
        expr_mul(element(turn, places[second]), factor(b, turn, rotation->cos, pair)),
        expr_mul(element(turn, places[!second]), factor(b, turn, rotation->sin, pair)));
}

/* A last axis of 2 is written out, and the pairs are vectorised. */
static Value *turn_neighbours(Builder *b, Turn *turn) {
    const Dim *dims = turn->x->shape.dims;
    Dim pairs = turn->rotation->pairs, width = dim_affine(pairs, 2, 0);
    Shape shape = *SHAPE(dims[0], dims[1], dims[2], pairs, build_dim(b, 2));
    Index i = turn->index = shape_axes(&shape);
    Value *y =
        build_map(b, &shape,
                  expr_select(expr_with(EXPR_EQ, i.at[4], 0), turned(b, turn, i.at[3], false),
                              turned(b, turn, i.at[3], true)));
    y = build_reshape(b, y, SHAPE(dims[0], dims[1], dims[2], width));
    if (width == dims[3])
        return y;
    Value *rest = build_narrow(b, turn->x, 3, width, expr_sub(dims[3], width));
    return build_concat(b, (Value *[]){y, rest}, 2, 3);
}

/* Guards cut the row into stretches, each of which is a loop of vectors. */
Value *build_rotated(Builder *b, Value *x, int time, const Rotation *rotation) {
    Dim pairs = rotation->pairs, width = dim_affine(pairs, 2, 0);
    build_require(b, expr_le(width, size_along(b, x, 3)),
                  "the rotary embedding is wider than a head");
    if (b->error)
        return b->nothing;
    Turn turn = {x, time, rotation, shape_axes(&x->shape)};
    if (rotation->interleaved)
        return turn_neighbours(b, &turn);
    Expr at = turn.index.at[3];
    Expr later =
        expr_guard(expr_lt(at, width), turned(b, &turn, expr_sub(at, pairs), true), value_load(x));
    return build_map(b, &x->shape,
                     expr_guard(expr_lt(at, pairs), turned(b, &turn, at, false), later));
}
