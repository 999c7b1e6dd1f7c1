/* Replaces each layer with the format that is wanted of it, or with a choice among several. A
 * result in bytes also gets a Map back to f32, which is dead code unless something reads it. */
#include "compiler/precision/pass.h"

#include "compiler/graph/control.h"
#include "compiler/passes/rewrite.h"
#include "compiler/precision/rounding.h"

static Expr has_format(const Rounding *r, const Layer *layer, Format format) {
    bool wanted = layer->wanted & FORMAT_BIT(format);
    if (!r->switches || !wanted)
        return expr_number(r->b->interner, DTYPE_BOOL, wanted);
    Dim position = build_dim(r->b, layer->node->tuned->layer - 1);
    return expr_with(EXPR_EQ, expr_load(r->switches, &position), format);
}

/* Under switches every layer gives f32, so a residual is rounded here if it would be in bytes. */
static Value *switched_residual(Rounding *r, const Layer *layer) {
    Edge *edge = layer->residual;
    if (!edge || !edge->grid.step)
        return layer_residual(layer);
    const Layer *producer = g_hash_table_lookup(r->layer_of, edge->value->node);
    Expr in_bytes = producer && producer->y == edge
                        ? expr_or(layer->gives_bytes, producer->gives_bytes)
                        : layer->gives_bytes;
    Value *rounded = build_from_bytes(r, edge, build_bytes(r, edge));
    return build_map(r->b, &edge->value->shape,
                     expr_select(in_bytes, value_load(rounded), value_load(edge->value)));
}

/* A chain of Ifs over the formats in the set, which ends with the exact layer. */
static Value *build_switched(Rounding *r, const Layer *layer, unsigned formats) {
    Builder *b = r->b;
    const Node *node = layer->node;
    if (!formats || b->error)
        return build_tuned(b, node->tuned, node->inputs, node->operands, &node->outputs[0]->shape);
    Format format = __builtin_ctz(formats);
    Fork fork = fork_begin(b, build_map(b, &(Shape){0}, has_format(r, layer, format)));
    fork_enter(&fork, 0);
    Value *rounded = format == FORMAT_INT8
                         ? build_int8_layer(r, layer, switched_residual(r, layer), false)
                         : build_narrow_layer(r, layer, format);
    fork_enter(&fork, 1);
    Value *other = build_switched(r, layer, formats & ~FORMAT_BIT(format));
    fork_leave(&fork);
    Value *result = fork_join(&fork, rounded, other);
    fork_end(&fork);
    return result;
}

static Value *build_rounded(Rounding *r, const Layer *layer) {
    if (!layer->wanted)
        return NULL;
    if (r->switches)
        return build_switched(r, layer, layer->wanted);
    if (layer->wanted != FORMAT_BIT(FORMAT_INT8))
        return build_narrow_layer(r, layer, __builtin_ctz(layer->wanted));
    if (!expr_is(layer->gives_bytes, 1))
        return build_int8_layer(r, layer, layer_residual(layer), false);
    Value *residual = layer->residual ? build_bytes(r, layer->residual) : NULL;
    layer->y->bytes = build_int8_layer(r, layer, residual, true);
    return build_from_bytes(r, layer->y, layer->y->bytes);
}

static Value *build_replacement(Rounding *r, const Node *node) {
    const Layer *layer = g_hash_table_lookup(r->layer_of, node);
    if (layer)
        return build_rounded(r, layer);
    Edge *result = edge_of_result(r, r->b->region, node);
    if (!result)
        return NULL;
    result->bytes = build_moved_bytes(r, node, result);
    return result->bytes ? build_from_bytes(r, result, result->bytes) : NULL;
}

static void round_region(Rounding *r, Region *region) {
    Builder *b = r->b;
    g_autoptr(GPtrArray) nodes = region->nodes;
    region->nodes = g_ptr_array_new();
    for (guint i = 0; i < nodes->len && builder_may_go_on(b); i++) {
        Node *node = nodes->pdata[i];
        for (int side = 0; side < 2 && node->regions[side]; side++)
            round_region(r, node->regions[side]);
        b->region = region;
        b->name = node->name;
        Value *replacement = build_replacement(r, node);
        if (replacement)
            node->outputs[0]->replacement = replacement;
        else
            g_ptr_array_add(region->nodes, node);
    }
}

static Value *keep_node(G_GNUC_UNUSED Builder *b, G_GNUC_UNUSED Node *node) {
    return NULL;
}

/* A layer whose input calibration could not measure stays exact. */
static void plan_int8(Rounding *r, bool calibrated) {
    unsigned wanted = 0;
    for (guint i = 0; i < r->layers->len; i++) {
        Layer *layer = r->layers->pdata[i];
        if (calibrated && !layer->x->statistics) {
            layer->listed.formats &= ~FORMAT_BIT(FORMAT_INT8);
            layer->wanted &= ~FORMAT_BIT(FORMAT_INT8);
        }
        layer->is_int8 = has_format(r, layer, FORMAT_INT8);
        wanted |= layer->wanted;
    }
    if (wanted & FORMAT_BIT(FORMAT_INT8))
        choose_grids(r);
    choose_bytes(r);
}

static void follow_decisions(Rounding *r, const json_t *decisions) {
    Builder *b = r->b;
    const json_t *calibration = json_object_get(decisions, "calibration");
    read_formats(r, decisions);
    read_calibration(r, calibration);
    if (json_object_get(decisions, "switches"))
        r->switches =
            build_input(b, SWITCHES_INPUT, DTYPE_I32, SHAPE(build_dim(b, r->layers->len)));
    if (b->error)
        return;
    plan_int8(r, calibration);
    b->graph->roundable = list_layers(r->layers);
    if (row_flag(decisions, "observe"))
        observe_edges(r);
    round_region(r, b->graph->main);
    graph_rewrite(b, &(Pass){.rewrite = keep_node}); /* which brings in the replacements */
}

void round_layers(Builder *b) {
    g_autoptr(GPtrArray) layers = find_layers(b->graph);
    g_autoptr(GHashTable) layer_of = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) shared = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (guint i = 0; i < layers->len; i++)
        g_hash_table_insert(layer_of, ((Layer *)layers->pdata[i])->node, layers->pdata[i]);
    Rounding r = {.b = b, .layers = layers, .layer_of = layer_of, .shared = shared};
    find_edges(&r);
    b->name = "";
    follow_decisions(&r, b->graph->decisions);
    g_hash_table_unref(r.edge_of);
    g_ptr_array_unref(r.edges);
}
