/* The layers that can round, and their constants. */
#include "compiler/graph/strips.h"
#include "compiler/precision/rounding.h"
#include "compiler/program_graph.h"

#include "base/runtime/hone_half.h"

/* In int8 each layer needs a copy of its weights, which an unrolled loop would multiply. */
enum { MOST_INT8_SHARERS = 16, LANES = 16 };

const float *layer_filter(const Layer *layer, int64_t filter, float *room) {
    const Workload *workload = &layer->node->tuned->workload;
    const void *data = layer->node->inputs[1]->data;
    if (!workload->size[KEY_WEIGHTS])
        return (const float *)data + filter * layer->terms;
    strips_get_weights(workload_strips(workload), data, filter, room);
    return room;
}

float layer_bias(const Layer *layer, int64_t filter) {
    const Node *node = layer->node;
    return node->tuned->workload.size[KEY_BIAS] ? ((const float *)node->inputs[2]->data)[filter]
                                                : 0;
}

Value *layer_residual(const Layer *layer) {
    const Node *node = layer->node;
    return node->tuned->workload.size[KEY_RESIDUAL] ? node->inputs[node->operands - 1] : NULL;
}

int64_t layer_first_channel(const Layer *layer, int64_t filter) {
    return filter / (layer->filters / layer->groups) * (layer->channels / layer->groups);
}

Value *build_floats(Builder *b, const float *numbers, int64_t count) {
    return value_from_memory(b->graph, DTYPE_F32, SHAPE(build_dim(b, count)),
                             g_memdup2(numbers, count * sizeof(float)));
}

/* Magnitudes are ordered as their bits are, with NaN last. */
static int32_t largest_bits(const float *numbers, int64_t count, int32_t most) {
    const hone_float_bits *each = (const hone_float_bits *)numbers;
    int32_t lanes[LANES] = {0};
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
        for (int lane = 0; lane < LANES; lane++)
            lanes[lane] = MAX(lanes[lane], (int32_t)(each[i + lane].bits & INT32_MAX));
    for (; i < count; i++)
        most = MAX(most, (int32_t)(each[i].bits & INT32_MAX));
    for (int lane = 0; lane < LANES; lane++)
        most = MAX(most, lanes[lane]);
    return most;
}

static float largest_weight(const Layer *layer) {
    g_autofree float *room = g_new(float, layer->terms);
    int32_t most = 0;
    for (int64_t filter = 0; filter < layer->filters; filter++)
        most = largest_bits(layer_filter(layer, filter, room), layer->terms, most);
    return (hone_float_bits){.bits = most}.value;
}

static bool suits_int8(const Layer *layer) {
    Tuned tuned = int8_tuned(layer, false);
    return WEIGHT_BITS(layer->node->tuned->workload.size[KEY_WEIGHTS]) >= 8 &&
           layer->node->inputs[1]->readers <= MOST_INT8_SHARERS && tuned_is_valid(&tuned);
}

static bool is_layer(const Node *node) {
    const Workload *workload = node->tuned ? &node->tuned->workload : NULL;
    return workload && (workload->op == &OP_DENSE || workload->op == &OP_CONV2D) &&
           node->inputs[1]->data && (!workload->size[KEY_BIAS] || node->inputs[2]->data);
}

static void add_layer(GPtrArray *layers, Node *node, Region *region) {
    const Workload *workload = &node->tuned->workload;
    bool dense = workload->op == &OP_DENSE;
    Layer layer = {.node = node,
                   .region = region,
                   .filters = workload->size[dense ? KEY_N : KEY_F],
                   .terms = (int64_t)product_terms(workload),
                   .channels = workload->size[dense ? KEY_K : KEY_C],
                   .groups = dense ? 1 : workload->size[KEY_GROUPS]};
    float largest = largest_weight(&layer);
    unsigned formats = (dense ? weight_formats(&layer, largest) : 0) |
                       (suits_int8(&layer) ? FORMAT_BIT(FORMAT_INT8) : 0);
    if (!isfinite(largest) || !formats)
        return;
    layer.listed.formats = formats | FORMAT_BIT(FORMAT_EXACT);
    g_snprintf(layer.listed.name, sizeof layer.listed.name, "%s%u", dense ? "dense" : "conv",
               layers->len);
    g_ptr_array_add(layers, g_memdup2(&layer, sizeof layer));
    node->tuned->layer = (int)layers->len;
}

static void add_layers(GPtrArray *layers, Region *region) {
    for (guint i = 0; i < region->nodes->len; i++) {
        Node *node = region->nodes->pdata[i];
        if (is_layer(node))
            add_layer(layers, node, region);
        for (int r = 0; r < 2 && node->regions[r]; r++)
            add_layers(layers, node->regions[r]);
    }
}

GPtrArray *find_layers(const Graph *graph) {
    GPtrArray *layers = g_ptr_array_new_with_free_func(g_free);
    add_layers(layers, graph->main);
    return layers;
}

GArray *list_layers(const GPtrArray *layers) {
    GArray *list = g_array_new(FALSE, FALSE, sizeof(RoundableLayer));
    for (guint i = 0; i < layers->len; i++) {
        RoundableLayer listed = ((const Layer *)layers->pdata[i])->listed;
        listed.node = -1;
        g_array_append_val(list, listed);
    }
    return list;
}

typedef struct {
    GArray *list;
    int place;
} Placing;

/* With switches a layer has several nodes, and the exact one is last. */
static void place_layer(Node *node, void *context) {
    Placing *placing = context;
    if (node->tuned && node->tuned->layer)
        g_array_index(placing->list, RoundableLayer, node->tuned->layer - 1).node = placing->place;
    placing->place++;
}

/* Where the pass had nothing to do, the layers are as it would have found them. */
const GArray *program_roundable(const Program *program) {
    Graph *graph = program->graph;
    if (!graph->roundable) {
        g_autoptr(GPtrArray) layers = find_layers(graph);
        graph->roundable = list_layers(layers);
    }
    region_walk(graph->main, place_layer, &(Placing){graph->roundable, 0});
    return graph->roundable;
}
