/* The tensors between layers, and which of them stay in bytes. The edges depend on the model alone,
 * so a tensor has the same name and grid under all decisions. */
#include "compiler/precision/rounding.h"

static guint edge_hash(const void *key) {
    return (guint)((const Edge *)key)->value->id;
}

static gboolean edge_equal(const void *first, const void *second) {
    const Edge *a = first, *b = second;
    return a->value == b->value && a->region == b->region && a->channels == b->channels;
}

static void edge_free(void *pointer) {
    Edge *edge = pointer;
    g_ptr_array_unref(edge->layers);
    g_ptr_array_unref(edge->adders);
    g_free(edge);
}

static Edge *find_edge(const Rounding *r, const Region *region, Value *value, int64_t channels) {
    Edge key = {.value = value_storage(value), .region = (Region *)region, .channels = channels};
    return g_hash_table_lookup(r->edge_of, &key);
}

static Edge *add_edge(Rounding *r, Region *region, Value *value, int64_t channels) {
    Edge *edge = find_edge(r, region, value, channels);
    if (edge)
        return edge;
    edge = g_new(Edge, 1);
    *edge = (Edge){.value = value_storage(value),
                   .region = region,
                   .channels = channels,
                   .layers = g_ptr_array_new(),
                   .adders = g_ptr_array_new(),
                   .stream = edge};
    g_ptr_array_add(r->edges, edge);
    g_hash_table_add(r->edge_of, edge);
    return edge;
}

/* 0 unless it is known. */
static int64_t last_size(const Value *value) {
    int64_t size = 0;
    return value->shape.rank && dim_is_static(value->shape.dims[value->shape.rank - 1], &size)
               ? size
               : 0;
}

Edge *edge_of_result(const Rounding *r, const Region *region, const Node *node) {
    const Layer *layer = g_hash_table_lookup(r->layer_of, node);
    if (node->output_count != 1 || node->kind == NODE_RESHAPE)
        return NULL;
    return find_edge(r, region, node->outputs[0],
                     layer ? layer->filters : last_size(node->outputs[0]));
}

/* Whether every node that reads it could read bytes. */
static bool is_closed(const Edge *edge) {
    return edge && edge->takers == edge->value->readers;
}

static bool only_clamps(const Layer *layer) {
    const int64_t *size = layer->node->tuned->workload.size;
    return size[KEY_ACT] <= ACT_RELU6 && size[KEY_RESIDUAL] != RESIDUAL_AFTER;
}

static void observe_as(Edge *edge, Layer *layer, const char *role) {
    edge->observer = layer;
    edge->role = role;
}

/* A kernel has one factor for its residual, so the steps of the two tensors must be in proportion.
 */
static void add_residual(Rounding *r, Layer *layer) {
    Edge *edge = add_edge(r, layer->region, layer_residual(layer), layer->filters);
    layer->residual = edge;
    g_ptr_array_add(edge->adders, layer);
    edge->takers += edge != layer->x;
    if (!is_closed(layer->y) || !layer->y->observer || !only_clamps(layer) || edge->stream != edge)
        return;
    edge->stream = layer->y->stream;
    observe_as(edge, layer, "residual");
}

static void add_layer_edges(Rounding *r, Layer *layer) {
    layer->y = edge_of_result(r, layer->region, layer->node);
    layer->x = add_edge(r, layer->region, layer->node->inputs[0], layer->channels);
    observe_as(layer->x, layer, "x");
    if (!(layer->listed.formats & FORMAT_BIT(FORMAT_INT8)))
        return;
    g_ptr_array_add(layer->x->layers, layer);
    layer->x->takers++;
    if (layer->node->tuned->workload.size[KEY_RESIDUAL] == RESIDUAL_BEFORE)
        add_residual(r, layer);
}

/* Rounding commutes with a maximum and a copy, so their input can have the grid of their result. */
static void add_passage(Rounding *r, Edge *result, Value *input, int64_t first) {
    int64_t channels = last_size(input);
    if (value_storage(input)->readers != 1 || !channels || first < 0 ||
        first + channels > result->channels)
        return;
    Edge *edge = add_edge(r, result->region, input, channels);
    edge->next = result;
    edge->first = first;
    edge->takers = 1;
}

static bool collect_choices(Expr x, GPtrArray *loads) {
    if (x->op == EXPR_GUARD || x->op == EXPR_SELECT)
        return !(x->args[0]->uses & USES_LOAD) && collect_choices(x->args[1], loads) &&
               collect_choices(x->args[2], loads);
    if (x->op != EXPR_LOAD || !x->count)
        return false;
    for (int i = 0; i < x->count; i++)
        if (x->args[i]->uses & USES_LOAD)
            return false;
    for (guint i = 0; i < loads->len; i++)
        if (value_storage(((Expr)loads->pdata[i])->value) == value_storage(x->value))
            return false;
    g_ptr_array_add(loads, (void *)x);
    return true;
}

GPtrArray *chosen_loads(const Node *node) {
    g_autoptr(GPtrArray) loads = g_ptr_array_new();
    return node->kind == NODE_MAP && collect_choices(node->body, loads) ? g_steal_pointer(&loads)
                                                                        : NULL;
}

/* Whether it is one whose result is [n,oh,ow,c], or [n,ow,c] for a line. */
static bool is_plain_max_pool(const Node *node) {
    const Tuned *tuned = node->tuned;
    if (!tuned || tuned->workload.op != &OP_MAX_POOL)
        return false;
    Value *y = node->outputs[0];
    int rank = y->shape.rank;
    if (rank < 3 || rank > 4 || last_size(y) != tuned->workload.size[KEY_C] ||
        y->shape.dims[0] != tuned_size(y->interner, tuned, KEY_N))
        return false;
    return tuned->free[KEY_H] ? rank == 4
                              : expr_is(shape_product(y->interner, &y->shape, 1, rank - 2),
                                        (double)window_output_height(&tuned->workload));
}

static void add_passages(Rounding *r, const Node *node, Edge *result) {
    const Shape *shape = &result->value->shape;
    if (is_plain_max_pool(node) && last_size(node->inputs[0]) == result->channels)
        add_passage(r, result, node->inputs[0], 0);
    g_autoptr(GPtrArray) loads = chosen_loads(node);
    for (guint i = 0; loads && i < loads->len; i++) {
        Expr load = loads->pdata[i];
        Expr first = expr_sub(shape_axes(shape).at[shape->rank - 1], load->args[load->count - 1]);
        if (first->op == EXPR_CONST)
            add_passage(r, result, load->value, first->low);
    }
}

/* Backwards, so that all the readers of a result are known at its node. */
static void add_edges(Rounding *r, Region *region) {
    for (guint i = region->nodes->len; i-- > 0;) {
        const Node *node = region->nodes->pdata[i];
        Layer *layer = g_hash_table_lookup(r->layer_of, node);
        Edge *result = edge_of_result(r, region, node);
        if (layer)
            add_layer_edges(r, layer);
        else if (is_closed(result))
            add_passages(r, node, result);
        for (int side = 0; side < 2 && node->regions[side]; side++)
            add_edges(r, node->regions[side]);
    }
}

void find_edges(Rounding *r) {
    r->edges = g_ptr_array_new_with_free_func(edge_free);
    r->edge_of = g_hash_table_new(edge_hash, edge_equal);
    add_edges(r, r->b->graph->main);
}

static Expr truth(const Rounding *r, bool holds) {
    return expr_number(r->b->interner, DTYPE_BOOL, holds);
}

/* The layers that add it have been decided already. One that gives f32 takes a copy in f32. */
static Expr wants_bytes(const Rounding *r, Edge *edge) {
    if (edge->wants_bytes)
        return edge->wants_bytes;
    if (!is_closed(edge) || !edge->grid.step)
        return edge->wants_bytes = truth(r, false);
    if (edge->next)
        return edge->wants_bytes = wants_bytes(r, edge->next);
    Expr all = truth(r, true), any = truth(r, edge->layers->len > 0);
    for (guint i = 0; i < edge->layers->len; i++)
        all = expr_and(all, ((const Layer *)edge->layers->pdata[i])->is_int8);
    for (guint i = 0; i < edge->adders->len; i++) {
        const Layer *adder = edge->adders->pdata[i];
        all = expr_and(all, adder->is_int8);
        any = edge->layers->len ? any : expr_or(any, adder->gives_bytes);
    }
    return edge->wants_bytes = expr_and(all, any);
}

static bool can_give_bytes(const Layer *layer) {
    const Edge *y = layer->y, *residual = layer->residual;
    return (layer->listed.formats & FORMAT_BIT(FORMAT_INT8)) && y && y->grid.step &&
           only_clamps(layer) &&
           grid_applies(y, (Activation)layer->node->tuned->workload.size[KEY_ACT]) &&
           (!residual || (residual->grid.step && residual->stream == y->stream));
}

void choose_bytes(Rounding *r) {
    for (guint i = r->layers->len; i-- > 0;) {
        Layer *layer = r->layers->pdata[i];
        layer->gives_bytes = can_give_bytes(layer)
                                 ? expr_and(layer->is_int8, wants_bytes(r, layer->y))
                                 : truth(r, false);
    }
}
