#include "compiler/free_sizes.h"

#include "compiler/graph/edit.h"
#include "compiler/size_sums.h"

enum { TYPICAL_BATCH = 1, TYPICAL_LENGTH = 128, TYPICAL_IMAGE = 224, TYPICAL_COUNT = 64 };

const char *free_size_name(const Graph *graph, const char *spelling) {
    for (int i = 0; i < interner_symbol_count(graph->interner); i++)
        if (g_strcmp0(interner_symbol(graph->interner, i)->text, spelling) == 0)
            return interner_symbol(graph->interner, i)->text;
    int64_t axis = 0;
    g_autofree char *input = axis_split(spelling, &axis);
    guint position = 0;
    if (!input)
        return NULL;
    if (!g_ptr_array_find_with_equal_func(graph->input_names, input, g_str_equal, &position))
        for (position = 0;
             position < graph->input_names->len && !input_is_called("", (int)position, input);)
            position++;
    if (position == graph->input_names->len)
        return NULL;
    const Shape *shape = &((const Value *)graph->main->parameters->pdata[position])->shape;
    axis += axis < 0 ? shape->rank : 0;
    return axis >= 0 && axis < shape->rank ? shape->dims[axis]->text : NULL;
}

static void collect_symbol(Expr x, void *symbols) {
    if (x->op == EXPR_SYMBOL)
        g_hash_table_add(symbols, (void *)x);
}

static void collect_sides(Node *node, void *symbols) {
    if (!node->tuned || !tuned_is_builtin(node->tuned))
        return;
    for (Key key = KEY_H; key <= KEY_W; key++)
        expr_walk(node->tuned->free[key], collect_symbol, symbols);
}

/* A cache with three heads has the shape of an RGB image, but no window slides along it. */
static int64_t typical_input_size(const Shape *shape, int axis, GHashTable *sides) {
    if (axis == 0 && shape->rank > 1)
        return TYPICAL_BATCH;
    bool image = shape->rank == 4 && expr_is(shape->dims[1], 3) &&
                 g_hash_table_contains(sides, shape->dims[axis]);
    return image ? TYPICAL_IMAGE : TYPICAL_LENGTH;
}

int64_t *typical_sizes(const Graph *graph) {
    int count = interner_symbol_count(graph->interner);
    int64_t *sizes = g_new(int64_t, count + 1);
    for (int i = 0; i < count; i++) {
        Dim symbol = interner_symbol(graph->interner, i);
        sizes[i] = CLAMP(TYPICAL_COUNT, symbol->low, symbol->high);
    }
    g_autoptr(GHashTable) sides = g_hash_table_new(NULL, NULL);
    region_walk(graph->main, collect_sides, sides);
    for (guint i = graph->main->parameters->len; i-- > 0;) {
        const Shape *shape = &((const Value *)graph->main->parameters->pdata[i])->shape;
        for (int axis = 0; axis < shape->rank; axis++)
            if (shape->dims[axis]->op == EXPR_SYMBOL)
                sizes[shape->dims[axis]->number] = typical_input_size(shape, axis, sides);
    }
    return sizes;
}

/* A schedule serves the rows up to the first of a list of bounds, or up to the second, and so on.
 * Each range costs a kernel to build, so they are fine only where weights make few rows slow. */
typedef struct {
    int64_t most_rows[6]; /* ends at 0 */
    bool smaller;         /* ranges below the typical size count too */
} Ranges;

/* A `crowded` program has so many distinct layers that the finer ranges would take minutes. */
static const Ranges *ranges_of(const Tuned *tuned, bool crowded) {
    static const Ranges MATRIX = {{1, 3, 9, 40, 192}, true}, HEADS = {{1, 9, 192}, true};
    static const Ranges IMAGE = {{3, 40, 192, 768}, false}, ROWS = {{192}, false};
    static const Ranges ONE_ROW = {{1}, true}, ANY = {{0}, false};
    const int64_t *size = tuned->workload.size;
    bool image = size[KEY_H] > 1 || tuned->free[KEY_H];
    if (crowded && !image)
        return size[KEY_K] && !size[KEY_B] ? &ONE_ROW : &ANY;
    if (size[KEY_B])
        return &HEADS;
    if (!size[KEY_K] && size[KEY_GROUPS] != 1)
        return &ROWS;
    return image ? &IMAGE : &MATRIX;
}

static unsigned range_bit(const Ranges *ranges, const Workload *workload) {
    unsigned range = 0;
    while (ranges->most_rows[range] && workload_rows(workload) > ranges->most_rows[range])
        range++;
    return 1U << range;
}

/* Tries whole tiles, so that the sizes agree on a tile and can share their packed weights. `served`
 * has a bit for each range. */
static void probe_symbol(const Program *program, const Tuned *tuned, Dim symbol, const Isa *isa,
                         unsigned *served, GArray *workloads) {
    g_autofree int64_t *sizes = g_memdup2(
        program->samples->pdata[0], interner_symbol_count(symbol->interner) * sizeof(int64_t));
    const Ranges *ranges = ranges_of(tuned, program->crowded);
    /* The tallest tile that is still wide enough to be efficient. */
    const int64_t tile = isa->registers >= 32 ? 9 : 6;
    const int64_t probes[] = {1, tile, 3, 3 * tile, 11 * tile, 57 * tile};
    for (size_t i = 0; i < G_N_ELEMENTS(probes); i++) {
        sizes[symbol->number] = CLAMP(probes[i], symbol->low, symbol->high);
        Workload workload;
        if (!tuned_workload_at(tuned, sizes, &workload) || *served & range_bit(ranges, &workload))
            continue;
        *served |= range_bit(ranges, &workload);
        g_array_append_val(workloads, workload);
    }
}

void add_spare_workloads(const Program *program, const Node *node, const Isa *isa,
                         GArray *workloads) {
    if (!program->unlisted || !tuned_free_keys(node->tuned) || !tuned_is_builtin(node->tuned))
        return;
    const Ranges *ranges = ranges_of(node->tuned, program->crowded);
    unsigned served = 0;
    for (guint i = 0; i < workloads->len; i++) {
        unsigned bit = range_bit(ranges, &g_array_index(workloads, Workload, i));
        served |= ranges->smaller ? bit : 2 * bit - 1;
    }
    for (Key key = 0; key < KEY_LIMIT; key++) {
        g_autoptr(GPtrArray) symbols = expr_collect(node->tuned->free[key], EXPR_SYMBOL);
        for (guint i = 0; i < symbols->len; i++)
            if (program->unlisted[((Dim)symbols->pdata[i])->number])
                probe_symbol(program, node->tuned, symbols->pdata[i], isa, &served, workloads);
    }
}

static void collect_tuned(Node *node, void *nodes) {
    if (node->tuned)
        g_ptr_array_add(nodes, node);
}

static void collect_free_workload(Node *node, void *spellings) {
    if (node->tuned && tuned_is_builtin(node->tuned) && tuned_free_keys(node->tuned))
        g_hash_table_add(spellings, workload_format(&node->tuned->workload));
}

bool graph_is_crowded(const Graph *graph) {
    enum { MANY_LAYERS = 24 };
    g_autoptr(GHashTable) spellings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    region_walk(graph->main, collect_free_workload, spellings);
    return g_hash_table_size(spellings) > MANY_LAYERS;
}

GPtrArray *program_layers(const Program *program, const Isa *isa) {
    g_autoptr(GPtrArray) nodes = g_ptr_array_new();
    region_walk(program->graph->main, collect_tuned, nodes);
    GPtrArray *layers = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (guint i = 0; i < nodes->len; i++) {
        g_ptr_array_add(layers, program_node_workloads(program, nodes->pdata[i]));
        add_spare_workloads(program, nodes->pdata[i], isa, layers->pdata[i]);
    }
    return layers;
}
