/* A decoder's key-value cache: an output that extends an input, and that only attention reads. It
 * becomes an append, whose memory has room to grow, and the attention's strides follow that. */
#include "compiler/passes/attention_scores.h"

enum { KEYS = 1, VALUES = 2 };

typedef struct {
    Builder *b;
    GHashTable *inputs;
    GHashTable *checks;  /* the conditions that have been required so far */
    GHashTable *outputs; /* from a result to a GPtrArray of the nodes that read it */
} Search;

/* output[axis] = axis < start ? past[axis] : axis < start + count ? added : 0 */
typedef struct {
    Value *past;
    int axis;
    Expr start, added;
    Dim count;
    bool ragged; /* it does not start at the end of the past */
} Extension;

static bool are_equal(const Search *search, Dim x, Dim y) {
    return x == y || g_hash_table_contains(search->checks, expr_eq(x, y)) ||
           g_hash_table_contains(search->checks, expr_eq(y, x));
}

static bool stays_within(const Search *search, Dim extent, Dim size) {
    return are_equal(search, extent, size) ||
           (size->op == EXPR_MAX && (size->args[0] == extent || size->args[1] == extent));
}

/* The bound of `axis < bound ? ... : ...`; or NULL. */
static Expr bound_of(Expr x, Expr axis) {
    bool splits = x->op == EXPR_GUARD && x->args[0]->op == EXPR_LT && x->args[0]->args[0] == axis;
    return splits ? x->args[0]->args[1] : NULL;
}

static bool reads_whole_input(const Search *search, Expr load, const Shape *shape, int axis) {
    if (load->op != EXPR_LOAD || load->count != shape->rank || load->value->readers != 1 ||
        !g_hash_table_contains(search->inputs, load->value))
        return false;
    Index axes = shape_axes(shape);
    for (int i = 0; i < shape->rank; i++)
        if (load->args[i] != axes.at[i] ||
            (i != axis && !are_equal(search, load->value->shape.dims[i], shape->dims[i])))
            return false;
    return true;
}

static void note_load_of(Expr x, void *context) {
    Value **past = context;
    if (x->op == EXPR_LOAD && value_storage(x->value) == *past)
        *past = NULL;
}

static bool find_extension(const Search *search, const Node *map, int axis, Extension *found) {
    const Shape *shape = &map->outputs[0]->shape;
    Expr position = shape_axes(shape).at[axis], start = bound_of(map->body, position);
    if (!start || !reads_whole_input(search, map->body->args[1], shape, axis))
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
static Dim respace(const Search *search, Dim stride, Dim extent, const Shape *shape,
                   const Shape *spaced) {
    Interner *interner = stride->interner;
    if (expr_is(stride, 0) || expr_is(extent, 1))
        return expr_int(interner, 0);
    for (int axis = 0; axis < shape->rank - 1; axis++)
        if (stride == shape_product(interner, shape, axis + 1, shape->rank) &&
            stays_within(search, extent, shape->dims[axis]))
            return shape_product(interner, spaced, axis + 1, shape->rank);
    return NULL;
}

/* Changes the strides in `tuned`, a copy of the node's. False unless they are all it takes. */
static bool respace_reader(const Search *search, const Node *node, const Value *cache,
                           const Shape *spaced, Tuned *tuned) {
    Interner *interner = search->b->interner;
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
            strides[axis] = respace(search, strides[axis], extents[axis], shape, spaced);
            if (!strides[axis])
                return false;
        }
    }
    return true;
}

static void append(Builder *b, Value *output, Value **operands, int count, int axis, Dim room) {
    builder_append(b, (Node){.kind = NODE_APPEND,
                             .inputs = operands,
                             .operands = count,
                             .outputs = &output,
                             .output_count = 1,
                             .binds = &room,
                             .bind_count = 1,
                             .axis = axis});
}

static Dim new_room(Builder *b) {
    return expr_symbol(b->interner, NULL, 0, MAX_DIM);
}

static bool become_cache(const Search *search, const Node *map, const Extension *extension) {
    Builder *b = search->b;
    Value *cache = map->outputs[0];
    const GPtrArray *readers = g_hash_table_lookup(search->outputs, cache);
    Shape spaced = cache->shape, added = cache->shape;
    Tuned tuned;
    for (guint i = 0; i < readers->len; i++)
        if (!respace_reader(search, readers->pdata[i], cache, &spaced, &tuned))
            return false;
    spaced.dims[extension->axis] = new_room(b);
    for (guint i = 0; i < readers->len; i++) {
        const Node *reader = readers->pdata[i];
        respace_reader(search, reader, cache, &spaced, &tuned);
        *reader->tuned = tuned;
    }
    added.dims[extension->axis] = extension->count;
    Index index = shape_axes(&added);
    index.at[extension->axis] = expr_add(index.at[extension->axis], extension->start);
    b->name = map->name;
    Value *operands[] = {
        extension->past,
        build_map(b, &added, expr_substitute(extension->added, index.at, added.rank)),
        extension->ragged ? build_map(b, SHAPE(added.dims[0]), extension->start) : NULL};
    append(b, cache, operands, 2 + extension->ragged, extension->axis,
           spaced.dims[extension->axis]);
    return true;
}

static bool replace_by_append(const Search *search, const Node *node) {
    const GPtrArray *readers =
        node->kind == NODE_MAP ? g_hash_table_lookup(search->outputs, node->outputs[0]) : NULL;
    Extension extension;
    for (int axis = 0; readers && readers->len && axis < node->outputs[0]->shape.rank - 1; axis++)
        if (find_extension(search, node, axis, &extension))
            return become_cache(search, node, &extension);
    return false;
}

/* Leaves out memory that several results share. */
static void find_readers_of_outputs(const Region *main, GHashTable *outputs) {
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < main->results->len; i++) {
        Value *result = main->results->pdata[i], *storage = value_storage(result);
        if (g_hash_table_add(seen, storage) && result == storage)
            g_hash_table_insert(outputs, result, g_ptr_array_new());
        else
            g_hash_table_remove(outputs, storage);
    }
    for (guint n = 0; n < main->nodes->len; n++) {
        Node *node = main->nodes->pdata[n];
        for (int i = 0; i < node->input_count && node->kind != NODE_RESHAPE; i++) {
            GPtrArray *readers = g_hash_table_lookup(outputs, value_storage(node->inputs[i]));
            if (readers && (!readers->len || readers->pdata[readers->len - 1] != node))
                g_ptr_array_add(readers, node);
        }
    }
}

/* The keys and values of cross-attention, which some decoders hand on as they came. */
static void pass_on_inputs(const Search *search, const Region *main) {
    for (guint i = 0; i < main->results->len; i++) {
        Value *input = main->results->pdata[i];
        const GPtrArray *readers = g_hash_table_lookup(search->outputs, input);
        if (!readers || !readers->len || !g_hash_table_contains(search->inputs, input))
            continue;
        const Node *reader = readers->pdata[0];
        if (!reader->tuned || reader->tuned->workload.op != &OP_ATTENTION || !input->shape.rank)
            continue;
        search->b->name = reader->name;
        main->results->pdata[i] = value_new(search->b->graph, input->dtype, &input->shape);
        append(search->b, main->results->pdata[i], &input, 1, 0, new_room(search->b));
    }
}

void find_caches(Builder *b) {
    Region *main = b->region = b->graph->main;
    g_autoptr(GHashTable) inputs = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) checks = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) outputs =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    const Search search = {b, inputs, checks, outputs};
    for (guint i = 0; i < main->parameters->len; i++)
        g_hash_table_add(inputs, main->parameters->pdata[i]);
    find_readers_of_outputs(main, outputs);
    g_autoptr(GPtrArray) nodes = main->nodes;
    main->nodes = g_ptr_array_sized_new(nodes->len);
    for (guint i = 0; i < nodes->len; i++) {
        Node *node = nodes->pdata[i];
        if (node->kind == NODE_CHECK)
            g_hash_table_add(checks, (void *)node->body);
        if (!replace_by_append(&search, node))
            g_ptr_array_add(main->nodes, node);
    }
    pass_on_inputs(&search, main);
}
