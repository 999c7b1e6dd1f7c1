#include "tuner/plan/parts.h"

#include "compiler/program_graph.h"

char *chain_part(const Chain *chain) {
    return g_strconcat("chain ", chain->name, NULL);
}

char *layer_part(const RoundableLayer *layer) {
    return g_strconcat("layer ", layer->name, NULL);
}

void part_add(json_t *times, const char *part, int round, double seconds) {
    if (!json_object_get(times, part))
        json_object_set_new(times, part, json_array());
    json_t *rounds = json_object_get(times, part), *sum = json_array_get(rounds, round);
    if (sum)
        json_real_set(sum, json_real_value(sum) + seconds);
    else
        json_array_append_new(rounds, json_real(seconds));
}

static void number_node(Node *node, void *places) {
    g_hash_table_insert(places, node, GUINT_TO_POINTER(g_hash_table_size(places)));
}

static char *kernel_at(const Node *node, const int64_t *sample) {
    Workload workload;
    return node->tuned && tuned_workload_at(node->tuned, sample, &workload)
               ? workload_format(&workload)
               : NULL;
}

static char *chain_at(const GArray *chains, int place) {
    for (guint i = 0; i < chains->len; i++) {
        const Chain *chain = &g_array_index(chains, Chain, i);
        if (place >= chain->first && place < chain->first + chain->count)
            return chain_part(chain);
    }
    return NULL;
}

/* A layer answers for the loops and pools before it, which may round its input or run on bytes. */
static char *layer_at(const GArray *layers, const Node *node, int place) {
    const RoundableLayer *next = NULL;
    for (guint i = 0; layers && i < layers->len; i++) {
        const RoundableLayer *layer = &g_array_index(layers, RoundableLayer, i);
        if (layer->node >= place && (!next || layer->node < next->node))
            next = layer;
    }
    bool stands_alone =
        node->tuned && tuned_is_builtin(node->tuned) && node->tuned->workload.op != &OP_MAX_POOL;
    return next && (next->node == place || !stands_alone) ? layer_part(next) : NULL;
}

void parts_add(json_t *times, const Built *built, const Device *device, guint sample, double weight,
               const Tensor *steps) {
    const Program *program = built->program;
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
    region_walk(program->graph->main, number_node, places);
    g_autoptr(GArray) chains = program_chains(program, device->target, device->options.threads);
    const double *seconds = steps->data;
    for (int64_t step = 0; step < MIN(steps->shape[1], built->step_nodes->len); step++) {
        const Node *node = built->step_nodes->pdata[step];
        int place = GPOINTER_TO_INT(g_hash_table_lookup(places, node));
        char *parts[] = {kernel_at(node, program->samples->pdata[sample]), chain_at(chains, place),
                         layer_at(program_roundable(program), node, place)};
        for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
            for (int round = 0; parts[i] && round < steps->shape[0]; round++)
                part_add(times, parts[i], round, weight * seconds[round * steps->shape[1] + step]);
            g_free(parts[i]);
        }
    }
}
