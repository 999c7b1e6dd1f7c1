/* A decoder's key-value cache: an output that extends an input, and that only attention reads. It
 * becomes an append, whose memory has room to grow, and the attention's strides follow that. */
#include "compiler/passes/cache_forms.h"

typedef struct {
    Builder *b;
    GHashTable *inputs;
    GHashTable *checks;  /* the conditions that have been required so far */
    GHashTable *outputs; /* from a result to a GPtrArray of the nodes that read it */
    int readers;         /* that a past has, if only its extension reads it: an If counts too */
} Search;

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
        if (!respace_reader(search->checks, readers->pdata[i], cache, &spaced, &tuned))
            return false;
    spaced.dims[extension->axis] = new_room(b);
    for (guint i = 0; i < readers->len; i++) {
        const Node *reader = readers->pdata[i];
        respace_reader(search->checks, reader, cache, &spaced, &tuned);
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
        if (find_extension(search->checks, node, axis, &extension))
            return g_hash_table_contains(search->inputs, extension.past) &&
                   extension.past->readers == search->readers &&
                   (axis > 0 || search->readers == 1) && become_cache(search, node, &extension);
    return false;
}

/* Leaves out memory that several results share. */
static GHashTable *find_readers_of_outputs(const Region *region) {
    GHashTable *outputs =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < region->results->len; i++) {
        Value *result = region->results->pdata[i], *storage = value_storage(result);
        if (g_hash_table_add(seen, storage) && result == storage)
            g_hash_table_insert(outputs, result, g_ptr_array_new());
        else
            g_hash_table_remove(outputs, storage);
    }
    for (guint n = 0; n < region->nodes->len; n++) {
        Node *node = region->nodes->pdata[n];
        for (int i = 0; i < node->input_count && node->kind != NODE_RESHAPE; i++) {
            GPtrArray *readers = g_hash_table_lookup(outputs, value_storage(node->inputs[i]));
            if (readers && (!readers->len || readers->pdata[readers->len - 1] != node))
                g_ptr_array_add(readers, node);
        }
    }
    return outputs;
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

static void search_branches(const Search *outer, const Node *choice);

/* The checks of a branch count only there. */
static void search_region(const Search *search, Region *region) {
    g_autoptr(GPtrArray) nodes = region->nodes, own_checks = g_ptr_array_new();
    region->nodes = g_ptr_array_sized_new(nodes->len);
    for (guint i = 0; i < nodes->len; i++) {
        Node *node = nodes->pdata[i];
        if (node->kind == NODE_CHECK && g_hash_table_add(search->checks, (void *)node->body))
            g_ptr_array_add(own_checks, (void *)node->body);
        if (node->kind == NODE_IF && region == search->b->graph->main)
            search_branches(search, node);
        search->b->region = region;
        if (!replace_by_append(search, node))
            g_ptr_array_add(region->nodes, node);
    }
    for (guint i = 0; i < own_checks->len; i++)
        g_hash_table_remove(search->checks, own_checks->pdata[i]);
}

/* Makes the result of a branch that has no use for the past the whole of a cache. */
static void start_cache(Builder *b, Region *branch, int position, const Node *extension) {
    Value *first = branch->results->pdata[position];
    b->region = branch;
    b->name = extension->name;
    Value *operands[] = {extension->inputs[0], first,
                         build_map(b, SHAPE(first->shape.dims[0]), build_dim(b, 0))};
    branch->results->pdata[position] = value_new(b->graph, first->dtype, &first->shape);
    append(b, branch->results->pdata[position], operands, 3, extension->axis, new_room(b));
}

/* A decoder that is merged with the model of its first step is one If. */
static void search_branches(const Search *outer, const Node *choice) {
    g_autofree bool *done = g_new0(bool, choice->output_count + 1);
    for (int side = 0; side < 2; side++) {
        Region *branch = choice->regions[side];
        g_autoptr(GHashTable) outputs = find_readers_of_outputs(branch);
        for (int i = 0; i < choice->output_count; i++) {
            const GPtrArray *readers = g_hash_table_lookup(outer->outputs, choice->outputs[i]);
            if (!readers || readers->len)
                g_hash_table_remove(outputs, branch->results->pdata[i]);
        }
        search_region(&(Search){outer->b, outer->inputs, outer->checks, outputs, 2}, branch);
        for (int i = 0; i < choice->output_count; i++) {
            const Node *node = ((const Value *)branch->results->pdata[i])->node;
            if (done[i] || !node || node->kind != NODE_APPEND ||
                !g_hash_table_contains(outputs, node->outputs[0]))
                continue;
            start_cache(outer->b, choice->regions[!side], i, node);
            done[i] = true;
        }
    }
}

void find_caches(Builder *b) {
    Region *main = b->graph->main;
    g_autoptr(GHashTable) inputs = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) checks = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) outputs = find_readers_of_outputs(main);
    for (guint i = 0; i < main->parameters->len; i++)
        g_hash_table_add(inputs, main->parameters->pdata[i]);
    const Search search = {b, inputs, checks, outputs, 1};
    search_region(&search, main);
    b->region = main;
    pass_on_inputs(&search, main);
}
