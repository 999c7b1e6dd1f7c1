#include "compiler/cache_sizes.h"

#include <string.h>

typedef struct {
    const Graph *graph;
    const Ties *ties;
    CacheSizes found;
    int caches;
} Search;

static const Value *input_at(const Search *s, guint position) {
    return s->graph->main->parameters->pdata[position];
}

/* The first of its name if it is a free size of the inputs, and otherwise NULL. */
static Dim input_size(const Search *s, Dim dim) {
    return g_hash_table_lookup(s->ties->leaders, dim);
}

/* A cache comes out longer along one axis, by another of the free sizes. */
static void compare(Search *s, const Value *input, const Value *output) {
    if (input->dtype != output->dtype || input->shape.rank != output->shape.rank ||
        input->shape.rank < 3)
        return;
    CacheSizes sizes = {0};
    int differences = 0;
    for (int axis = 0; axis < input->shape.rank; axis++) {
        Dim before = ties_by_name(s->ties, input->shape.dims[axis]);
        Dim after = ties_by_name(s->ties, output->shape.dims[axis]);
        if (before != after && ties_apply(s->ties, before) != ties_apply(s->ties, after)) {
            sizes =
                (CacheSizes){input_size(s, before), input_size(s, expr_sub(after, before)), NULL};
            differences++;
        }
    }
    if (differences == 1 && sizes.past && sizes.fresh && sizes.past != sizes.fresh &&
        !s->found.past)
        s->found = sizes;
    s->caches += differences == 1 && sizes.past && sizes.past == s->found.past &&
                 sizes.fresh == s->found.fresh;
}

static void compare_output(Search *s, Value *output) {
    const Node *node = value_storage(output)->node;
    for (int i = 0; node && node->kind == NODE_IF && i < node->output_count; i++)
        for (int side = 0; side < 2 && node->outputs[i] == output; side++)
            compare_output(s, node->regions[side]->results->pdata[i]);
    /* The new keys may have the shape of the cache, but they come before it. */
    for (guint i = s->graph->main->parameters->len; i-- > 0 && s->caches < 2;)
        compare(s, input_at(s, i), output);
}

/* That axis of the first input of the rank whose name has the word in it. */
static Dim size_of_named(const Search *s, const char *word, int rank, int axis) {
    for (guint i = 0; i < s->graph->input_names->len; i++)
        if (input_at(s, i)->shape.rank == rank && strstr(s->graph->input_names->pdata[i], word))
            return input_size(s, input_at(s, i)->shape.dims[axis]);
    return NULL;
}

static int count_uses(const Search *s, Dim size) {
    int uses = 0;
    for (guint i = 0; i < s->graph->main->parameters->len; i++)
        for (int axis = 0; axis < input_at(s, i)->shape.rank; axis++)
            uses += input_size(s, input_at(s, i)->shape.dims[axis]) == size;
    return uses;
}

/* Fused attention takes its lengths from data, and then only the inputs' names tell. */
CacheSizes find_cache_sizes(const Graph *graph, const Ties *ties) {
    Search s = {.graph = graph, .ties = ties};
    for (guint i = 0; i < graph->main->results->len && s.caches < 2; i++)
        compare_output(&s, graph->main->results->pdata[i]);
    CacheSizes sizes = s.found;
    if (s.caches < 2)
        sizes = (CacheSizes){
            size_of_named(&s, "past", 4, 2),
            size_of_named(&s, "input_ids", 2, 1) ?: size_of_named(&s, "embeds", 3, 1), NULL};
    if (!sizes.past || !sizes.fresh || sizes.past == sizes.fresh)
        return (CacheSizes){0};
    Dim mask = size_of_named(&s, "mask", 2, 1);
    sizes.mask = mask && count_uses(&s, mask) == 1 ? mask : NULL;
    return sizes;
}
