/* The builder: NumPy-like operations that append nodes to a graph. It alone knows broadcasting,
 * promotion and shape inference.
 *
 * Errors are sticky. After the first, every call does nothing and returns a harmless f32 scalar,
 * never NULL, so a reader looks at `error` once for each operator. A NULL Value or Expr where one
 * is required is an error too. Axes may be negative, counting from the end, and are checked. What
 * cannot be checked now, because a size is free, is checked at run time.
 *
 * Tensors of up to MAX_ELEMENTS that depend only on constants and symbols are evaluated at once, so
 * that arithmetic on shapes leaves no trace. Larger constants are folded by the passes.
 */
#pragma once

#include "compiler/graph/graph.h"

enum { MAX_ELEMENTS = 64 };

typedef struct {
    Graph *graph;
    Interner *interner;
    Region *region;   /* where nodes go */
    const char *name; /* set by builder_name */
    GError *error;    /* the first failure; its message starts with the node's name */
    Value *nothing;   /* what calls return after a failure */

    const struct InputOverrides *overrides; /* the user's options, for readers; may be NULL */
} Builder;

Builder builder_new(Graph *graph);

/* Hands over the error, if any, and returns whether there was none. */
bool builder_finish(Builder *b, GError **error);

/* Names the nodes and errors that follow, such as "/layer1/conv (Conv)". The text is copied.
 * Fails the builder if its interner has been interrupted. */
void builder_name(Builder *b, const char *name);

/* Fails if the interner has been interrupted. Returns whether there is still no error. */
bool builder_may_go_on(Builder *b);

/* Fails, unless it has already, and returns b->nothing. */
Value *build_fail(Builder *b, hone_status status, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Fails with HONE_INPUT unless the condition holds. Returns whether there is still no error. */
bool build_expect(Builder *b, bool condition, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* The axis counted from 0; after a failure, 0. */
int build_axis(Builder *b, int64_t axis, int rank);

/* ---- Inputs, outputs and constants ---- */

/* The free size of this name, the same each time; or for NULL, a new one. For inputs' shapes. */
Dim build_symbol(Builder *b, const char *name);
Value *build_input(Builder *b, const char *name, DType dtype, const Shape *shape);
void build_output(Builder *b, const char *name, Value *value);

/* Takes a reference to the bytes, whose length is checked. They are copied only if misaligned. */
Value *build_constant(Builder *b, DType dtype, int rank, const int64_t *sizes, GBytes *bytes);
Value *build_scalar(Builder *b, DType dtype, double number);

/* A tensor of a static shape from its elements, which have one type and no axes. */
Value *build_from_elements(Builder *b, DType dtype, const Shape *shape, const Expr *elements);

/* ---- Between tensors and dimensions ---- */

Dim build_dim(Builder *b, int64_t size);

/* i64[count]; ONNX's Shape is build_from_dims(b, x->shape.dims, x->shape.rank). */
Value *build_from_dims(Builder *b, const Dim *dims, int count);

/* Element `position` of a tensor, row-major, for use in any expression: a constant where it is
 * known now, and otherwise a load. */
Expr build_element(Builder *b, Value *x, int64_t position);

/* An integer expression without axes as a Dim: itself if it loads nothing, and otherwise a new
 * symbol bound at run time. It may be negative: using it as a size checks that it is not. */
Dim build_bind(Builder *b, Expr x);

/* Binds every element of a tensor of static count, at most `limit`, and returns the count. */
int build_to_dims(Builder *b, Value *x, Dim *dims, int limit);
Shape build_to_shape(Builder *b, Value *x);

/* Requires a bool without axes: now if it is constant, and otherwise at run time. */
void build_require(Builder *b, Expr condition, const char *message);

/* Requires two sizes to be equal, and returns the simpler. `what` is plural: "the inner sizes". */
Dim build_same_dim(Builder *b, Dim x, Dim y, const char *what);

/* ---- The primitives ---- */

/* The body is over shape_axes(shape), and its type is the result's. For example, a transpose:
 *
 *     Shape shape = *SHAPE(x->shape.dims[1], x->shape.dims[0]);
 *     Index i = shape_axes(&shape);
 *     return build_map(b, &shape, expr_load(x, (Expr[]){i.at[1], i.at[0]}));
 */
Value *build_map(Builder *b, const Shape *shape, Expr body);

/* The loop variables of a reduction: they follow those of the result. */
Index domain_axes(const Shape *shape, const Shape *domain);

/* `finish` is over expr_total() and the result's axes; NULL stands for the total itself. */
Value *build_reduction(Builder *b, const Shape *shape, const Shape *domain, Reducer reducer,
                       Expr body, Expr finish);

/* expr_check, with the current node's name before the message. */
Expr build_checked(Builder *b, Expr condition, Expr x, const char *message);

/* Loads at indices that come from data, of any integer type. Those along the axes in `mask`, one
 * bit each, count from the end if negative, and fail the run if out of range. */
Expr build_load_checked(Builder *b, Value *x, const Expr *index, unsigned mask);

/* The shape that the values broadcast to; loads[i] reads values[i] in a Map of that shape. */
Shape build_broadcast(Builder *b, Value *const *values, int count, Expr *loads);

/* Reads x in a Map of `shape`, to which it must broadcast. */
Expr build_load_as(Builder *b, Value *x, const Shape *shape);

/* ---- Elementwise ---- */

/* Reads x in a Map of its own shape: build_map(b, &x->shape, f(value_load(x))). */
Expr value_load(Value *x);

Value *build_unary(Builder *b, ExprOp op, Value *x);

/* Integer division and remainder by zero fail the run. */
Value *build_binary(Builder *b, ExprOp op, Value *x, Value *y);
Value *build_with(Builder *b, ExprOp op, Value *x, double number);
Value *build_cast(Builder *b, Value *x, DType dtype);
Value *build_bit_cast(Builder *b, Value *x, DType dtype);

/* A cast that the model itself spells. Any other to f16 or bf16 may be left out by the passes. */
Value *build_conversion(Builder *b, Value *x, DType dtype);
Value *build_where(Builder *b, Value *condition, Value *yes, Value *no);
Expr expr_activation(Activation activation, Expr x);
Value *build_activation(Builder *b, Activation activation, Value *x);

/* ---- Movement ---- */

/* One dimension may be the constant -1, or NULL, to be inferred. */
Value *build_reshape(Builder *b, Value *x, const Shape *shape);

/* [product of the dimensions before `axis`, product of the rest]; `axis` may be the rank. */
Value *build_flatten(Builder *b, Value *x, int64_t axis);
Value *build_ravel(Builder *b, Value *x); /* one axis */
Value *build_squeeze(Builder *b, Value *x, int64_t axis);
Value *build_unsqueeze(Builder *b, Value *x, int64_t axis);

/* Axis i of the result is axis order[i] of x; `order` has x's rank. */
Value *build_transpose(Builder *b, Value *x, const int64_t *order);
Value *build_move_axis(Builder *b, Value *x, int64_t from, int64_t to);
Value *build_reversed(Builder *b, Value *x, int64_t axis);

/* Broadcasts x and the shape against each other. */
Value *build_expand(Builder *b, Value *x, const Shape *shape);

/* As Python's x[start:end:step] along the axis: negative ends count back, and both are clamped. */
Value *build_slice(Builder *b, Value *x, int64_t axis, Dim start, Dim end, Dim step);

/* `size` elements from `start`, which must all exist. */
Value *build_narrow(Builder *b, Value *x, int64_t axis, Dim start, Dim size);
Value *build_concat(Builder *b, Value *const *values, int count, int64_t axis);

/* Constant padding, with one width before and one after each axis; negative widths crop. */
Value *build_pad(Builder *b, Value *x, const Dim *before, const Dim *after, Expr fill);

/* numpy.take and numpy.take_along_axis, with checked indices. */
Value *build_gather(Builder *b, Value *x, Value *indices, int64_t axis);
Value *build_gather_elements(Builder *b, Value *x, Value *indices, int64_t axis);

/* ---- Reductions; `axes` has one bit for each axis ---- */

Value *build_reduce(Builder *b, Reducer reducer, Value *x, unsigned axes, bool keep_dims);
Value *build_mean(Builder *b, Value *x, unsigned axes, bool keep_dims);

/* ---- Layers: tuned nodes for f32 where a workload fits, and Maps and Reduces otherwise ---- */

/* numpy.matmul. */
Value *build_matmul(Builder *b, Value *x, Value *y);

/* x[...,k] w[n,k] -> [...,n] */
Value *build_dense(Builder *b, Value *x, Value *w);

enum { MAX_SPATIAL = MAX_RANK - 2 };
typedef enum { PAD_EXPLICIT, PAD_SAME_UPPER, PAD_SAME_LOWER } Padding;

/* One entry for each spatial axis. Start from window_new(). */
typedef struct {
    int64_t kernel[MAX_SPATIAL]; /* pooling only: convolutions take it from their weights */
    int64_t stride[MAX_SPATIAL], dilation[MAX_SPATIAL];
    int64_t before[MAX_SPATIAL], after[MAX_SPATIAL]; /* with PAD_EXPLICIT */
    Padding padding;
    bool ceil_mode; /* pooling only; a window that would start in the end padding is dropped */
} Window;

Window window_new(void);

/* x[n,c,...] w[f,c/groups,...] and bias[f] or NULL -> [n,f,...] */
Value *build_conv(Builder *b, Value *x, Value *w, Value *bias, const Window *window,
                  int64_t groups);

/* x[n,c,...] w[c,f/groups,...] and bias[f] or NULL -> [n,f,...]. The padding is cropped from the
 * full result and may be negative: subtract output padding from `after`. PAD_SAME_* gives
 * size * stride, the odd cell cropped from the end for UPPER. */
Value *build_conv_transpose(Builder *b, Value *x, Value *w, Value *bias, const Window *window,
                            int64_t groups);

/* x[n,c,...]. `positions`, unless NULL, gets each maximum's row-major offset in all of x. */
Value *build_max_pool(Builder *b, Value *x, const Window *window, Value **positions);
Value *build_avg_pool(Builder *b, Value *x, const Window *window, bool count_pad);

Value *build_softmax(Builder *b, Value *x, int64_t axis);

/* Normalises over the axes from `axis` on. Scale and bias broadcast, and either may be NULL. */
Value *build_layer_norm(Builder *b, Value *x, Value *scale, Value *bias, int64_t axis,
                        double epsilon);

/* ---- Irregular operations ---- */

/* A copy of x in which, at each point of the domain, x[index] = reducer(x[index], update). `index`
 * and `update` are over shape_axes(domain). `mask` is as in build_load_checked; an index out of
 * range along any other axis skips its point. */
Value *build_scatter(Builder *b, Value *x, const Shape *domain, const Expr *index, unsigned mask,
                     Expr update, Reducer reducer);

/* Running sums or products. */
Value *build_cumulate(Builder *b, Reducer reducer, Value *x, int64_t axis, bool exclusive,
                      bool reverse);

/* The i64 positions of the k best along the axis; build_gather_elements gives their values. */
Value *build_top_k(Builder *b, Value *x, int64_t axis, Dim k, bool largest);

/* i64[count]: the row-major offsets of the elements that are not zero. */
Value *build_nonzero(Builder *b, Value *x);

typedef struct {
    Value *values, *first, *inverse, *counts;
} Unique;

/* numpy.unique along an axis: sorted, or in order of first occurrence. */
Unique build_unique(Builder *b, Value *x, int64_t axis, bool sorted);

/* See NODE_NMS. The last three are expressions without axes. */
Value *build_nms(Builder *b, Value *boxes, Value *scores, Expr most, Expr overlap, Expr least);

/* ---- Control flow. Bodies may use any value made before, and may be built more than once. ---- */

/* Builds one branch and fills in its results. */
typedef void BranchBuilder(Builder *b, bool branch, Value **results, void *context);

/* Builds only the branch taken if the condition, of one element, is known now. */
void build_if(Builder *b, Value *condition, BranchBuilder *branch, void *context, int count,
              Value **outputs);

/* Fills in `results`: the next condition (NULL for true), the next carried values, then scans. */
typedef void BodyBuilder(Builder *b, Dim counter, Value *const *carried, Value **results,
                         void *context);

typedef struct {
    Dim trips;        /* NULL for no limit */
    Value *condition; /* of one element; NULL for true */
    Value *const *initial;
    int carried, scans;
    BodyBuilder *body;
    void *context;
} LoopSpec;

/* `outputs` gets the last carried values and then the stacked scans. Carried values may change
 * their sizes, but not their type or rank. */
void build_loop(Builder *b, const LoopSpec *loop, Value **outputs);
