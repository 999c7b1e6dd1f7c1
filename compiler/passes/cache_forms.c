#include "compiler/passes/cache_forms.h"

#include "compiler/passes/attention_scores.h"

enum { KEYS = 1, VALUES = 2 };

static bool are_equal(GHashTable *checks, Dim x, Dim y) {
    return x == y || g_hash_table_contains(checks, expr_eq(x, y)) ||
           g_hash_table_contains(checks, expr_eq(y, x));
}

static bool stays_within(GHashTable *checks, Dim extent, Dim size) {
    return are_equal(checks, extent, size) ||
           (size->op == EXPR_MAX && (size->args[0] == extent || size->args[1] == extent));
}

/* The bound of `axis < bound ? ... : ...`; or NULL. */
static Expr bound_of(Expr x, Expr axis) {
    bool splits = x->op == EXPR_GUARD && x->args[0]->op == EXPR_LT && x->args[0]->args[0] == axis;
    return splits ? x->args[0]->args[1] : NULL;
}

static bool reads_whole(GHashTable *checks, Expr load, const Shape *shape, int axis) {
    if (load->op != EXPR_LOAD || load->count != shape->rank)
        return false;
    Index axes = shape_axes(shape);
    for (int i = 0; i < shape->rank; i++)
        if (load->args[i] != axes.at[i] ||
            (i != axis && !are_equal(checks, load->value->shape.dims[i], shape->dims[i])))
            return false;
    return true;
}

static void note_load_of(Expr x, void *context) {
    Value **past = context;
    if (x->op == EXPR_LOAD && value_storage(x->value) == *past)
        *past = NULL;
}

bool find_extension(GHashTable *checks, const Node *map, int axis, Extension *found) {
    const Shape *shape = &map->outputs[0]->shape;
    Expr position = shape_axes(shape).at[axis], start = bound_of(map->body, position);
    if (!start || !reads_whole(checks, map->body->args[1], shape, axis))
        return false;
    Value *past = map->body->args[1]->value;
    Expr rest = map->body->args[2], end = shape->dims[axis];
    bool ragged = start != past->shape.dims[axis];
    if (ragged) {
        end = bound_of(rest, position);
        if (!end || axis == 0 || start->axes > 1 || !expr_is(rest->args[2], 0))
            return false;
        rest = rest->args[1];
    } else if (start->op != EXPR_SYMBOL) { /* the output could never be passed back */
        return false;
    }
    *found = (Extension){past, axis, start, rest, expr_sub(end, start), ragged};
    expr_walk(rest, note_load_of, &found->past);
    return found->past && !(found->count->uses & ~USES_SYMBOL) && found->count->low >= 0;
}

/* The same stride in memory of the shape `spaced`, if it steps along just one axis. */
static Dim respace(GHashTable *checks, Dim stride, Dim extent, const Shape *shape,
                   const Shape *spaced) {
    Interner *interner = stride->interner;
    if (expr_is(stride, 0) || expr_is(extent, 1))
        return expr_int(interner, 0);
    for (int axis = 0; axis < shape->rank - 1; axis++)
        if (stride == shape_product(interner, shape, axis + 1, shape->rank) &&
            stays_within(checks, extent, shape->dims[axis]))
            return shape_product(interner, spaced, axis + 1, shape->rank);
    return NULL;
}

bool respace_reader(GHashTable *checks, const Node *node, const Value *cache, const Shape *spaced,
                    Tuned *tuned) {
    Interner *interner = cache->interner;
    const Shape *shape = &cache->shape;
    if (!node->tuned || node->tuned->workload.op != &OP_ATTENTION)
        return false;
    *tuned = *node->tuned;
    const int64_t *size = tuned->workload.size;
    const Dim extents[] = {tuned_size(interner, tuned, KEY_B),
                           expr_int(interner, size[KEY_HEADS] / size[KEY_SHARE]),
                           tuned_size(interner, tuned, KEY_N)};
    for (int operand = 0; operand < node->operands; operand++) {
        if (value_storage(node->inputs[operand]) != cache)
            continue;
        if ((operand != KEYS && operand != VALUES) || !expr_is(tuned->offsets[operand], 0) ||
            !expr_is(shape->dims[shape->rank - 1], (double)size[KEY_K]))
            return false;
        Dim *strides = &tuned->arguments[ATTENTION_STRIDES + 3 * operand];
        for (int axis = BATCH; axis <= ROW; axis++) {
            strides[axis] = respace(checks, strides[axis], extents[axis], shape, spaced);
            if (!strides[axis])
                return false;
        }
    }
    return true;
}
