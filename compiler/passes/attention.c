/* Attention: product, scale, mask, softmax and product become one kernel. Its strides reach back
 * through the transposes, splits and scalings around it, which then vanish. */
#include "compiler/passes/attention_scores.h"

#include <math.h>

enum { QUERY, KEY, VALUE, MASK, OUTPUT };
enum { MOST_SHARERS = 256 };
G_STATIC_ASSERT((int)ATTENTION_CAP < MAX_CALL_ARGUMENTS && (int)MASK < MAX_OFFSETS);

typedef struct {
    Tuned tuned;
    Value *operands[4];
    double scale;
} Kernel;

static bool try_strides(Kernel *kernel, int operand, Expr load, const Shape *shape) {
    Dim strides[4], base = NULL;
    if (load->op != EXPR_LOAD || !expr_strides(flat_offset(load), 4, strides, &base) ||
        !(expr_is(strides[COLUMN], 1) || expr_is(shape->dims[COLUMN], 1)))
        return false;
    for (int axis = BATCH; axis <= ROW; axis++)
        if (strides[axis]->low < 0)
            return false;
    kernel->operands[operand] = value_storage(load->value);
    kernel->tuned.offsets[operand] = base;
    for (int axis = BATCH; axis <= ROW; axis++)
        kernel->tuned.arguments[ATTENTION_STRIDES + 3 * operand + axis] = strides[axis];
    return true;
}

/* The shape, with 1 for each axis before the last that is not among `axes`. */
static Shape without_repeats(Builder *b, Shape shape, uint32_t axes) {
    for (int axis = BATCH; axis <= ROW; axis++)
        if (!(axes >> axis & 1))
            shape.dims[axis] = build_dim(b, 1);
    return shape;
}

/* A value of the attention's own. Its strides are products of sizes, whatever their bounds say. */
static void attach_copy(Builder *b, Kernel *kernel, int operand, Value *copy) {
    const Shape *shape = &copy->shape;
    if (b->error)
        return;
    kernel->operands[operand] = value_storage(copy);
    kernel->tuned.offsets[operand] = build_dim(b, 0);
    for (int axis = BATCH; axis <= ROW; axis++)
        kernel->tuned.arguments[ATTENTION_STRIDES + 3 * operand + axis] =
            expr_is(shape->dims[axis], 1)
                ? build_dim(b, 0)
                : shape_product(b->interner, shape, axis + 1, shape->rank);
}

/* Reads the operand from as far back as its rows stay contiguous in a value of that type. Returns
 * what to copy if there is none. */
static Expr attach_view(Kernel *kernel, int operand, Expr x, const Shape *shape, DType dtype) {
    double scale = 1, taken = 1;
    Expr view = x;
    for (int step = 0; step < MOST_STEPS && view->op == EXPR_LOAD; step++) {
        if (view->dtype == dtype && try_strides(kernel, operand, view, shape))
            taken = scale;
        /* A mask that is repeated for each head is copied only once. */
        x = operand == MASK && view->axes != x->axes ? view : x;
        view = unfold(view);
        if (operand <= KEY && view->dtype == DTYPE_F32 &&
            (view->op == EXPR_MUL || view->op == EXPR_DIV) && view->args[1]->op == EXPR_CONST) {
            scale *= view->op == EXPR_MUL ? expr_real(view->args[1]) : 1 / expr_real(view->args[1]);
            view = view->args[0];
        }
        if (view->op == EXPR_CAST && view->dtype == DTYPE_F32 && view->args[0]->dtype == dtype)
            view = view->args[0];
    }
    kernel->scale *= taken;
    return x;
}

static void attach(Builder *b, Kernel *kernel, int operand, Expr x, Shape shape) {
    x = attach_view(kernel, operand, x, &shape, DTYPE_F32);
    if (kernel->operands[operand])
        return;
    shape = without_repeats(b, shape, x->axes);
    attach_copy(b, kernel, operand, build_map(b, &shape, x));
}

/* Keys and values that are stored as halves are read so, since a wide copy costs more than a
 * decoder's attention. */
static bool attach_halves(Kernel *kernel, const Expr *loads, const Shape *shape) {
    for (int cache = CACHE_F16; cache <= CACHE_BF16; cache++) {
        Kernel trial = *kernel;
        trial.tuned.workload.size[KEY_CACHE] = cache;
        for (int operand = KEY; operand <= VALUE; operand++)
            attach_view(&trial, operand, loads[operand], shape,
                        attention_cache_type(&trial.tuned.workload));
        if (trial.operands[KEY] && trial.operands[VALUE] && tuned_is_valid(&trial.tuned)) {
            *kernel = trial;
            return true;
        }
    }
    return false;
}

/* Each row of the mask is followed by a row that says which scores are hidden. */
static void attach_flagged_mask(Builder *b, Kernel *kernel, const Scores *scores, Shape grid) {
    grid = without_repeats(b, grid, scores->mask->axes | scores->hidden->axes);
    Value *halves[] = {build_map(b, &grid, scores->mask),
                       build_map(b, &grid, expr_cast(scores->hidden, DTYPE_F32))};
    attach_copy(b, kernel, MASK, build_concat(b, halves, 2, COLUMN));
}

/* Reads a product's operand, which holds [batch,head,rows,columns], or else its transpose. */
static Expr load_matrices(Builder *b, int operand, Value *value, Shape shape) {
    Shape stored = shape;
    Index index = shape_axes(&shape);
    if (operand == KEY) {
        stored = *SHAPE(shape.dims[BATCH], shape.dims[HEAD], shape.dims[COLUMN], shape.dims[ROW]);
        index = (Index){{index.at[BATCH], index.at[HEAD], index.at[COLUMN], index.at[ROW]}};
    }
    return expr_load(build_alias(b, value, &stored), index.at);
}

/* x at one of the `share` consecutive heads that the head's axis now stands for. */
static Expr at_member(Expr x, const Shape *shape, int64_t share, Expr member) {
    Index index = shape_axes(shape);
    Expr group = expr_axis(HEAD, expr_with(EXPR_FLOOR_DIV, shape->dims[HEAD], (double)share));
    index.at[HEAD] = expr_add(dim_affine(group, share, 0), member);
    return expr_substitute(x, index.at, shape->rank);
}

/* Whether each run of `share` heads is one head, repeated. */
static bool repeats_heads(Expr x, const Shape *shape, int64_t share) {
    Expr member = expr_axis(shape->rank, expr_int(x->interner, share));
    x = at_member(x, shape, share, member);
    for (int step = 0; step < MOST_STEPS && x->axes & member->axes; step++) {
        bool scaled = (x->op == EXPR_MUL || x->op == EXPR_DIV) && !x->args[1]->axes;
        x = scaled || x->op == EXPR_CAST ? x->args[0] : unfold(x);
    }
    return !(x->axes & member->axes);
}

static int64_t count_sharers(Expr keys, Expr values, const Shape *shape) {
    int64_t heads = shape->dims[HEAD]->low;
    for (int64_t share = MIN(heads, MOST_SHARERS); share > 1; share--)
        if (heads % share == 0 && repeats_heads(keys, shape, share) &&
            repeats_heads(values, shape, share))
            return share;
    return 1;
}

static void attach_keys_and_values(Builder *b, Kernel *kernel, Value *keys, Value *values,
                                   Shape shape) {
    Expr loads[] = {[KEY] = load_matrices(b, KEY, keys, shape),
                    [VALUE] = load_matrices(b, VALUE, values, shape)};
    if (b->error)
        return;
    int64_t share = count_sharers(loads[KEY], loads[VALUE], &shape);
    kernel->tuned.workload.size[KEY_SHARE] = share;
    Shape own = shape;
    own.dims[HEAD] = expr_with(EXPR_FLOOR_DIV, shape.dims[HEAD], (double)share);
    for (int operand = KEY; operand <= VALUE; operand++)
        loads[operand] = at_member(loads[operand], &shape, share, build_dim(b, 0));
    if (attach_halves(kernel, loads, &own))
        return;
    for (int operand = KEY; operand <= VALUE; operand++)
        attach(b, kernel, operand, loads[operand], own);
}

/* The heads of a product: its last batch axis, or the constant factor of its only one. */
static Dim count_heads(Builder *b, const Node *product) {
    const Shape *shape = &product->outputs[0]->shape;
    Dim batches = tuned_size(b->interner, product->tuned, KEY_B);
    Dim heads = shape->rank >= 3 ? shape->dims[shape->rank - 3] : batches;
    if (heads->op == EXPR_MUL)
        heads = heads->args[1];
    return heads->op == EXPR_CONST && expr_is(expr_mod(batches, heads), 0) ? heads
                                                                           : build_dim(b, 1);
}

static bool has_sizes(Interner *interner, const Node *product, const Shape *grid, Dim depth) {
    const Tuned *tuned = product->tuned;
    return tuned_size(interner, tuned, KEY_B) == shape_product(interner, grid, BATCH, ROW) &&
           tuned_size(interner, tuned, KEY_M) == grid->dims[ROW] &&
           tuned_size(interner, tuned, KEY_N) == grid->dims[COLUMN] &&
           tuned_size(interner, tuned, KEY_K) == depth;
}

static int rules_of(const Scores *scores, int zeroing) {
    int hiding = scores->mixed ? HONE_HIDE_FLAGGED : HONE_HIDE_MASKED;
    return zeroing | (is_always_zero(scores->hidden) ? 0 : hiding) |
           (scores->least > -INFINITY ? HONE_LIMIT_SCORES : 0) |
           (scores->capped ? HONE_CAP_SCORES : 0);
}

/* The kernel writes [batch,row,head,depth], the order that the next layer nearly always wants. */
static Value *build_kernel(Builder *b, Kernel *kernel, const Shape *result) {
    Dim heads = result->dims[HEAD], depth = result->dims[COLUMN], row = expr_mul(heads, depth);
    Dim *strides = &kernel->tuned.arguments[ATTENTION_STRIDES + 3 * OUTPUT];
    strides[BATCH] = expr_mul(result->dims[ROW], row);
    strides[HEAD] = depth;
    strides[ROW] = row;
    kernel->tuned.arguments[ATTENTION_SCALE] = expr_number(b->interner, DTYPE_F32, kernel->scale);
    bool masked = kernel->operands[MASK];
    Value *y = build_tuned(b, &kernel->tuned, kernel->operands, 3 + masked,
                           SHAPE(result->dims[BATCH], result->dims[ROW], heads, depth));
    return build_move_axis(b, y, 2, 1);
}

Value *recognise_attention(Builder *b, Node *node) {
    int zeroing = 0;
    const Node *softmax = node->tuned && node->tuned->workload.op == &OP_BATCH_MATMUL
                              ? find_softmax(node->inputs[0], &zeroing)
                              : NULL;
    if (!softmax)
        return NULL;
    Dim heads = count_heads(b, node), depth = tuned_size(b->interner, node->tuned, KEY_N);
    Dim batch = expr_floor_div(tuned_size(b->interner, node->tuned, KEY_B), heads);
    Dim m = tuned_size(b->interner, node->tuned, KEY_M),
        n = tuned_size(b->interner, node->tuned, KEY_K);
    Shape grid = *SHAPE(batch, heads, m, n), queries = *SHAPE(batch, heads, m, depth);
    const Shape *weights = &node->inputs[0]->shape;
    if (weights->dims[weights->rank - 1] != tuned_size(b->interner, softmax->tuned, KEY_N))
        return NULL;
    Scores scores = find_scores(b, softmax, zeroing, &grid);
    if (!scores.product || !has_sizes(b->interner, scores.product, &grid, depth) ||
        !isfinite(scores.scale) || scores.scale <= 0 || !isfinite(scores.cap) || scores.cap <= 0)
        return NULL;
    Kernel kernel = {.tuned = tuned_new(&OP_ATTENTION), .scale = scores.scale};
    const Key keys[] = {KEY_B, KEY_HEADS, KEY_M, KEY_N, KEY_K};
    for (int i = 0; i < 5; i++)
        tuned_set(&kernel.tuned, keys[i], i < 4 ? grid.dims[i] : depth);
    kernel.tuned.workload.size[KEY_MASK] =
        !is_always_zero(scores.mask) || !is_always_zero(scores.hidden);
    if (!tuned_is_valid(&kernel.tuned))
        return NULL;
    int rules = rules_of(&scores, zeroing);
    for (int i = ATTENTION_STRIDES; i < ATTENTION_RULES; i++)
        kernel.tuned.arguments[i] = build_dim(b, 0);
    kernel.tuned.arguments[ATTENTION_RULES] = build_dim(b, rules);
    kernel.tuned.arguments[ATTENTION_LEAST] = expr_number(b->interner, DTYPE_F32, scores.least);
    kernel.tuned.arguments[ATTENTION_CAP] = expr_number(b->interner, DTYPE_F32, scores.cap);
    attach(b, &kernel, QUERY, load_matrices(b, QUERY, scores.product->inputs[0], queries), queries);
    attach_keys_and_values(b, &kernel, scores.product->inputs[1], node->inputs[1],
                           *SHAPE(batch, heads, n, depth));
    if (rules & HONE_HIDE_FLAGGED)
        attach_flagged_mask(b, &kernel, &scores, grid);
    else if (kernel.tuned.workload.size[KEY_MASK])
        attach(b, &kernel, MASK, scores.mask, grid);
    return build_alias(b, build_kernel(b, &kernel, &queries), &node->outputs[0]->shape);
}
