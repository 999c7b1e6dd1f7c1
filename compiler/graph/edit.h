/* Making and changing nodes by hand: for the builder's files and the passes. */
#pragma once

#include "compiler/graph/builder.h"

Region *region_new(Graph *graph);
Value *value_new(Graph *graph, DType dtype, const Shape *shape);

/* Takes memory from g_malloc that holds every element. */
Value *value_from_memory(Graph *graph, DType dtype, const Shape *shape, void *data);

/* Gives a constant's memory back. It must have no more use. */
void value_release(Value *value);

/* Lists the inputs again, after a change to the node's expressions or regions. */
void node_find_inputs(Graph *graph, Node *node);

/* Appends a copy of `fields` and of what they point to: `inputs` and `operands` give the operands,
 * and `outputs` are new values. Returns false once the builder has failed. */
bool builder_append(Builder *b, Node fields);

/* The same for a node with one output, which it returns after checking the shape. */
Value *builder_emit(Builder *b, Node fields, DType dtype, const Shape *shape);

/* Whether the builder is without error, and none of the arguments is NULL. */
bool builder_accepts(Builder *b, const void *const *arguments, int count);
#define builder_ready(b, ...)                                                                      \
    builder_accepts(b, (const void *const[]){__VA_ARGS__},                                         \
                    sizeof((const void *const[]){__VA_ARGS__}) / sizeof(void *))

/* build_axis for a value that may be NULL. */
int builder_axis_of(Builder *b, const Value *x, int64_t axis);

/* Requires a rank within the limit, and sizes that are neither negative nor too large. */
bool builder_check_shape(Builder *b, const Shape *shape);

/* A symbol that takes the value of x, an i64 without axes, at run time. */
Dim build_new_symbol(Builder *b, Expr x);

/* A reshape that the caller knows to keep the count. */
Value *build_alias(Builder *b, Value *x, const Shape *shape);

/* Starts from the operator's defaults. */
Tuned tuned_new(const Operator *op);

/* Sets a size, which may be free. */
void tuned_set(Tuned *tuned, Key key, Dim size);

/* Whether a kernel can run it: the workload is valid, and only its free keys are free. */
bool tuned_is_valid(const Tuned *tuned);

Value *build_tuned(Builder *b, const Tuned *tuned, Value *const *operands, int count,
                   const Shape *shape);

/* The dense workload of x[...,k] and n channels, and in `shape` that of its result. */
Tuned dense_tuned(const Value *x, Dim n, Dim k, Shape *shape);

/* Makes the indices along the axes in `mask` i64s counted from the start, and returns whether they
 * are all in range. */
Expr build_wrap_index(Builder *b, const Shape *shape, Index *index, unsigned mask);

/* The node of this kind that fills the value's memory, or NULL. */
Node *producer_of(Value *value, NodeKind kind);

/* Where the shortest runs of axes from i and j with equal products end; else at the ranks. */
void find_group(Interner *interner, const Shape *from, const Shape *to, int i, int j, int *i_end,
                int *j_end);

/* The index of the same element under another shape of the same count. */
Index reindex(Interner *interner, const Shape *from, const Expr *index, const Shape *to);

/* What the load reads, in terms of the inputs of the Map that made it; or the load itself, if no
 * Map did. */
Expr unfold(Expr load);

/* Whether it is a constant, or a few Maps away from being one. */
bool value_is_foldable(const Value *value);

/* Where a window lies along each spatial axis of an image [n,c,...]. */
typedef struct {
    int rank;
    Window window;
    Dim size[MAX_SPATIAL], out[MAX_SPATIAL], before[MAX_SPATIAL], after[MAX_SPATIAL];
} Geometry;

/* Checks the image's rank and the window's numbers. */
bool window_check(Builder *b, const Value *x, const Window *window);
Geometry window_geometry(Builder *b, const Value *x, const Window *window);

/* The position in the image that a cell of the kernel reads for an output position. */
Expr geometry_position(const Geometry *geometry, int axis, Expr out, Expr cell);

/* Sets the keys from KEY_H to KEY_DILATION_W, except channels, from the last two spatial axes, or
 * from the only one as the width. Padding that depends on a free size is set to 0: then it returns
 * false, and geometry_pad must supply it. */
bool geometry_to_tuned(const Geometry *geometry, Tuned *tuned);

/* Pads the image itself, and leaves the geometry with no padding. */
Value *geometry_pad(Builder *b, Geometry *geometry, Value *x, Expr fill);

/* [n,...,channels] from the geometry's output sizes. */
Shape geometry_channels_last(const Geometry *geometry, Dim batch, Dim channels);
Shape geometry_channels_first(const Geometry *geometry, Dim batch, Dim channels);

/* An expression of sizes alone, without its trips through 32 bits; any other is left as it is. */
Expr build_widened_sizes(Builder *b, Expr x);
