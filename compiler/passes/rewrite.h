/* What the passes share: a way to replace nodes, and questions about loads. */
#pragma once

#include "compiler/graph/edit.h"
#include "compiler/passes/body.h"

/* Builds something to stand for the node's one output and returns it, or returns NULL to keep the
 * node. A node without outputs is dropped by returning b->nothing. */
typedef Value *NodeRewrite(Builder *b, Node *node);
NodeRewrite choose_layout, fold_constants, recognise_norms, recognise_attention, fuse_elementwise,
    merge_projections, skip_unused_rows, gate_weights, fuse_maps, fold_padding, remove_round_trips;

NodeRewrite centre_variances, split_extremes;

/* The part of the layout pass for a tuned node. */
NodeRewrite normalise_channels_last;

/* Whether it is a Map that only reorders the axes of one value. It may be NULL. */
bool is_transpose(const Node *node);

/* Moves some of what lies around a load of the producer into a new tuned node, and replaces that
 * part of the body. It is offered each load in a Map that alone uses a tuned node's result, element
 * for element. `shape` is the Map's. */
typedef void Absorber(Builder *b, const Node *producer, const Shape *shape, Body *body, Expr load);
Absorber fold_affine, absorb_epilogues, absorb_requantization;

/* A NodeRewrite that remembers the region's earlier nodes in `seen`, whose keys are GBytes. */
Value *find_duplicate(Builder *b, Node *node, GHashTable *seen);

/* Moves arithmetic on f16 and bf16 to f32. */
void widen_halves(Builder *b);

/* Weighs every node against the rest, and changes some in place. */
void lift_nests(Builder *b);

/* Turns a decoder's caches into appends, and changes the strides of their readers in place. */
void find_caches(Builder *b);
NodeRewrite transpose_tables;

/* Changes dense layers and lookups in place. */
void narrow_weights(Builder *b);

/* A pass does one of the four. */
typedef struct {
    const char *name;
    NodeRewrite *rewrite;
    Absorber *absorb;
    bool merges_duplicates;
    void (*whole)(Builder *b);
    bool (*only_if)(const json_t *decisions); /* NULL if it always runs */
} Pass;

/* Shows every node to the pass in order, its inputs already replaced. Earlier nodes are never
 * changed, so a stale count of readers can cost time but not correctness. Only built-in tuned
 * nodes are shown to a NodeRewrite or an Absorber, which may thus read their keys. */
void graph_rewrite(Builder *b, const Pass *pass);

/* Drops what no output needs, frees unused constants, and counts each value's readers. */
void remove_dead_code(Graph *graph);

/* producer_of, for one operator. */
Node *tuned_producer(Value *value, const Operator *op);

/* A copy of a Map or Reduce with new expressions and an output of this shape. */
Value *rebuild_node(Builder *b, const Node *node, const Shape *shape, Expr body, Expr finish);

/* A tuned node that replaces `original`, and keeps its name. */
Value *build_tuned_as(Builder *b, const Node *original, const Tuned *tuned, Value *const *operands,
                      int count, const Shape *shape);

/* Whether a load in a Map of this shape reads the element at the Map's own offset. */
bool is_elementwise(Expr load, const Shape *shape);

/* If a load in a Map of this shape reads a reduction along the last axis, the term that is reduced,
 * over the Map's own axes; else NULL. */
Expr reduced_along_rows(const Shape *shape, Expr load, Reducer reducer);

/* Looks behind loads for an operation; NULL if another is there. */
Expr as_operation(Expr x, ExprOp op);

/* The offset that a load reads, with any division that cancels out removed. */
Expr flat_offset(Expr load);

/* Whether an axis is divided anywhere in it. */
bool divides_axes(Expr x);

/* `shape` with 1 for each axis before those that hold a row of channels; false if none do. */
bool find_channel_shape(const Shape *shape, int64_t channels, Shape *per_channel);
bool varies_only_by_channel(Expr x, const Shape *per_channel);

/* The activation through which alone the body uses x, and in `applied` its result; else ACT_NONE.
 */
Activation activation_around(const Body *body, Expr x, Expr *applied);
