#include "ir/nest.h"

ExprOp reducer_op(Reducer reducer) {
    static const ExprOp OPS[] = {
        [REDUCE_SUM] = EXPR_ADD,         [REDUCE_PRODUCT] = EXPR_MUL,    [REDUCE_MIN] = EXPR_MIN,
        [REDUCE_MAX] = EXPR_MAX,         [REDUCE_ARGMIN] = EXPR_MIN,     [REDUCE_ARGMAX] = EXPR_MAX,
        [REDUCE_ARGMIN_LAST] = EXPR_MIN, [REDUCE_ARGMAX_LAST] = EXPR_MAX};
    return OPS[reducer];
}

Expr nest_identity(const Nest *nest) {
    ExprOp op = reducer_op(nest->reducer);
    return op == EXPR_MIN   ? expr_highest(nest->interner, nest->body->dtype)
           : op == EXPR_MAX ? expr_lowest(nest->interner, nest->body->dtype)
                            : expr_like(nest->body, op == EXPR_MUL);
}

typedef struct {
    Value *(*storage)(Value *);
    GPtrArray *operands;
    GHashTable *stand_ins; /* by the value whose memory is read */
} Flattening;

static Value *stand_in(Flattening *flattening, Value *value, Interner *interner) {
    Value *storage = flattening->storage(value);
    Value *flat = g_hash_table_lookup(flattening->stand_ins, storage);
    if (flat)
        return flat;
    flat = interner_alloc(interner, sizeof *flat);
    *flat = (Value){.interner = interner,
                    .id = (int)flattening->operands->len,
                    .dtype = value->dtype,
                    .shape = *SHAPE(expr_int(interner, INT64_MAX))};
    g_ptr_array_add(flattening->operands, storage);
    g_hash_table_insert(flattening->stand_ins, storage, flat);
    return flat;
}

static Expr flatten_load(Expr x, void *flattening) {
    if (x->op != EXPR_LOAD)
        return x;
    return expr_load(stand_in(flattening, x->value, x->interner), (Expr[]){load_offset(x)});
}

Dim nest_extent(const Nest *nest, int axis) {
    int rank = nest->shape.rank;
    return axis < rank ? nest->shape.dims[axis] : nest->domain.dims[axis - rank];
}

Expr nest_axis(const Nest *nest, int number) {
    return expr_axis(number, nest_extent(nest, number));
}

/* The axes of a size other than 1, each with the next such axis that it might merge into. */
typedef struct {
    const Nest *nest;
    int count;
    int next[MAX_AXES]; /* -1 for none, or once an access has ruled the merge out */
    GHashTable *seen;
} Merging;

static void propose_merges(Merging *merging, int first, int end) {
    for (int axis = end - 1, next = -1; axis >= first; axis--) {
        bool unit = expr_is(nest_extent(merging->nest, axis), 1);
        merging->next[axis] = unit ? -1 : next;
        next = unit ? next : axis;
    }
}

/* Two axes merge if they occur only in linear forms that step over both as over one. */
static void rule_out_merges(Merging *merging, Expr x) {
    if (!x || !x->axes || !g_hash_table_add(merging->seen, (void *)x))
        return;
    Dim strides[MAX_AXES], base;
    if (x->dtype != DTYPE_I64 || !expr_strides(x, merging->count, strides, &base)) {
        for (int i = 0; i < x->count; i++)
            rule_out_merges(merging, x->args[i]);
        return;
    }
    for (int axis = 0; axis < merging->count; axis++) {
        int next = merging->next[axis];
        if (next >= 0 && strides[axis] != expr_mul(strides[next], nest_extent(merging->nest, next)))
            merging->next[axis] = -1;
    }
}

/* Each run of merged axes lives on in its last one, and the others become 0. */
static Shape merge_axes(const Merging *merging, int first, int end, int number, Expr *index) {
    Interner *interner = merging->nest->interner;
    Shape merged = {0};
    Dim extent = expr_int(interner, 1);
    for (int axis = first; axis < end; axis++) {
        Dim own = nest_extent(merging->nest, axis);
        extent = expr_mul(extent, own);
        index[axis] = expr_int(interner, 0);
        if (merging->next[axis] >= 0 || expr_is(own, 1))
            continue;
        index[axis] = expr_axis(number + merged.rank, extent);
        merged.dims[merged.rank++] = extent;
        extent = expr_int(interner, 1);
    }
    return merged.rank > 0 ? merged : *SHAPE(extent);
}

Nest nest_simplify(const Nest *nest, Value *(*storage)(Value *)) {
    Nest simple = *nest;
    Expr *parts[] = {&simple.body, &simple.finish, &simple.target};
    int rank = nest->shape.rank, count = rank + nest->domain.rank;
    simple.operands = g_ptr_array_new();
    g_autoptr(GHashTable) stand_ins = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    Merging merging = {.nest = nest, .count = count, .seen = seen};
    propose_merges(&merging, 0, rank);
    propose_merges(&merging, rank, count);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        *parts[i] = expr_rewrite(*parts[i], flatten_load,
                                 &(Flattening){storage, simple.operands, stand_ins});
        rule_out_merges(&merging, *parts[i]);
    }

    Expr index[MAX_AXES];
    simple.shape = merge_axes(&merging, 0, rank, 0, index);
    if (nest->kind != NEST_MAP)
        simple.domain = merge_axes(&merging, rank, count, simple.shape.rank, index);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        *parts[i] = expr_substitute(*parts[i], index, count);
    return simple;
}

void nest_clear(Nest *nest) {
    g_clear_pointer(&nest->operands, g_ptr_array_unref);
}

Expr expr_slope(Expr x, Expr axis, Expr *start) {
    Expr first = expr_replace(x, axis, expr_int(x->interner, 0));
    Expr slope = expr_sub(expr_replace(x, axis, expr_int(x->interner, 1)), first);
    if (start)
        *start = first;
    return expr_add(first, expr_mul(slope, axis)) == x ? slope : NULL;
}

Accesses expr_accesses(Expr x, Expr axis) {
    Accesses accesses = {0};
    g_autoptr(GPtrArray) loads = expr_collect(x, EXPR_LOAD);
    for (guint i = 0; i < loads->len; i++) {
        Expr load = loads->pdata[i];
        if (!(load->axes & axis->axes))
            continue;
        if (expr_is(expr_slope(load->args[0], axis, NULL), 1))
            accesses.contiguous++;
        else
            accesses.scattered++;
    }
    return accesses;
}
