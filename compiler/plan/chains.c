/* Cuts the main region into the chains that save most together. */
#include "compiler/plan/chains.h"

#include "compiler/plan/band_costs.h"
#include "compiler/program_graph.h"

/* A layer is left alone unless it touches a tensor of this part of L2. */
enum { LEAST_PART = 16 };

typedef struct {
    const Target *target;
    int threads;
    const int64_t *sample;
    int *walked; /* for each node of the main region, its place in graph_walk's order */
    GArray *chains;
} Finder;

/* The best that the layers of a run up to some one can save, and the chain that ends there. */
typedef struct {
    double saving;
    int length; /* 1 if that layer stays apart */
} Cut;

static bool is_large(const Finder *finder, const Value *value) {
    double bytes = dtype_info(value->dtype)->size;
    for (int axis = 0; axis < value->shape.rank; axis++)
        bytes *= (double)dim_evaluate(value->shape.dims[axis], finder->sample);
    return !value->data && bytes * LEAST_PART >= (double)finder->target->l2 &&
           bytes <= (double)MAX_DIM;
}

static bool touches_much(const Finder *finder, const Node *node) {
    bool large = node->output_count > 0 && is_large(finder, node->outputs[0]);
    for (int i = 0; i < node->input_count; i++)
        large |= is_large(finder, node->inputs[i]);
    return large;
}

/* `chain` has no more than room for its bands. */
static double consider(const Finder *finder, const RowLayer *layers, int count, Chain *chain) {
    return bands_of(layers, count, finder->sample, chain->bands)
               ? chain_choose_rows(chain, finder->target, finder->threads, finder->sample)
               : 0;
}

static void insert_chain(Finder *finder, guint index, const RowLayer *layers, int count) {
    int first = finder->walked[layers[0].position];
    int last = finder->walked[layers[count - 1].position];
    Chain chain = {.first = first, .count = last - first + 1, .bands = g_new(Bands, 1)};
    g_snprintf(chain.name, sizeof chain.name, "%d+%d", first, count);
    consider(finder, layers, count, &chain);
    g_array_insert_val(finder->chains, index, chain);
}

static void cut_run(Finder *finder, const GArray *run) {
    if (run->len < 2)
        return;
    const RowLayer *layers = (const RowLayer *)run->data;
    g_autofree Cut *cuts = g_new0(Cut, run->len + 1);
    g_autofree Bands *bands = g_new(Bands, 1);
    for (int end = 1; end <= (int)run->len; end++) {
        cuts[end] = (Cut){cuts[end - 1].saving, 1};
        for (int count = 2; count <= MIN(end, MOST_MEMBERS); count++) {
            double saving = consider(finder, layers + end - count, count, &(Chain){.bands = bands});
            if (saving > 0 && cuts[end - count].saving + saving > cuts[end].saving)
                cuts[end] = (Cut){cuts[end - count].saving + saving, count};
        }
    }
    guint index = finder->chains->len;
    for (int end = (int)run->len; end > 0; end -= cuts[end].length)
        if (cuts[end].length > 1)
            insert_chain(finder, index, layers + end - cuts[end].length, cuts[end].length);
}

static void count_node(G_GNUC_UNUSED Node *node, void *count) {
    ++*(int *)count;
}

static int *walk_order(const Region *main) {
    int *walked = g_new(int, main->nodes->len + 1), count = 0;
    for (guint n = 0; n < main->nodes->len; n++) {
        const Node *node = main->nodes->pdata[n];
        walked[n] = count++;
        for (int r = 0; r < 2 && node->regions[r]; r++)
            region_walk(node->regions[r], count_node, &count);
    }
    return walked;
}

/* By the id of a storage. */
static int *last_readers(const Graph *graph) {
    int *readers = g_new0(int, graph->values->len + 1);
    for (guint n = 0; n < graph->main->nodes->len; n++) {
        const Node *node = graph->main->nodes->pdata[n];
        for (int i = 0; i < node->input_count && node->kind != NODE_RESHAPE; i++)
            readers[value_storage(node->inputs[i])->id] = (int)n;
    }
    for (guint i = 0; i < graph->main->results->len; i++)
        readers[value_storage(graph->main->results->pdata[i])->id] = INT_MAX;
    return readers;
}

static void chain_clear(void *chain) {
    g_free(((Chain *)chain)->bands);
}

GArray *program_chains(const Program *program, const Target *target, int threads) {
    const Region *main = program->graph->main;
    g_autofree int *walked = walk_order(main);
    g_autofree int *readers = last_readers(program->graph);
    Finder finder = {target, threads, program->samples->pdata[0], walked,
                     g_array_new(FALSE, FALSE, sizeof(Chain))};
    g_array_set_clear_func(finder.chains, chain_clear);
    g_autoptr(GArray) run = g_array_new(FALSE, FALSE, sizeof(RowLayer));
    for (guint n = 0; n < main->nodes->len && !program->from_workloads; n++) {
        const Node *node = main->nodes->pdata[n];
        RowLayer layer = {.position = (int)n};
        if (node->kind == NODE_RESHAPE)
            continue;
        if (touches_much(&finder, node) && row_layer_of(node, &layer)) {
            layer.last_reader = readers[node->outputs[0]->id];
            g_array_append_val(run, layer);
        } else {
            cut_run(&finder, run);
            g_array_set_size(run, 0);
        }
    }
    cut_run(&finder, run);
    return finder.chains;
}

int64_t chain_rows(const Chain *chain, const json_t *decisions) {
    const json_t *section = json_object_get(decisions, "chains");
    const json_t *decision = json_object_get(section, chain->name);
    if (!decision)
        return section && !json_is_object(section) ? 0 : chain->usual;
    int64_t rows = json_integer_value(decision);
    return rows >= 1 && rows <= chain->bands->height ? rows : 0;
}
