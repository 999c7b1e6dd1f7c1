#include "compiler/emit/coverage.h"

#include <math.h>

typedef struct {
    const Program *program;
    GHashTable *tuned; /* the texts of the workloads that are */
    double tuned_work, untuned_work, loop_work;
} Tally;

/* Finding the element that a load reads is not counted, as it is not for a kernel. */
static int count_operations(Expr expr, GHashTable *seen) {
    if (!expr || expr->op <= EXPR_LOAD || !g_hash_table_add(seen, (void *)expr))
        return 0;
    int count = (expr->uses & (USES_LOAD | USES_TOTAL)) != 0;
    for (int i = 0; i < expr->count; i++)
        count += count_operations(expr->args[i], seen);
    return count;
}

static double operations_in(Expr expr) {
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    return count_operations(expr, seen);
}

static double points_in(const Shape *shape, const int64_t *sample) {
    double points = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        points *= (double)MAX(dim_evaluate(shape->dims[axis], sample), 0);
    return points;
}

/* Moving an element counts as one operation. */
static double loop_operations(const Node *node, const int64_t *sample) {
    switch (node->kind) {
    case NODE_MAP:
        return points_in(&node->outputs[0]->shape, sample) * fmax(operations_in(node->body), 1);
    case NODE_REDUCE:
        return points_in(&node->outputs[0]->shape, sample) *
               (points_in(&node->domain, sample) * (operations_in(node->body) + 1) +
                operations_in(node->finish));
    case NODE_SCATTER:
        return points_in(&node->domain, sample) * (operations_in(node->body) + 1);
    case NODE_CUMULATE:
    case NODE_TOP_K:
    case NODE_SORT_ROWS:
    case NODE_NONZERO:
    case NODE_NMS:
        return points_in(&node->inputs[0]->shape, sample);
    default:
        return 0;
    }
}

/* Each size of a layer stands for an equal share of the runs. A user's kernel may declare no work.
 */
static void tally_kernel(Tally *tally, const Node *node, double calls) {
    g_autoptr(GArray) workloads = program_node_workloads(tally->program, node);
    for (guint i = 0; i < workloads->len; i++) {
        const Workload *workload = &g_array_index(workloads, Workload, i);
        g_autofree char *text = workload_format(workload);
        double work = calls * fmax(workload_flops(workload), 1) / workloads->len;
        if (g_hash_table_contains(tally->tuned, text))
            tally->tuned_work += work;
        else
            tally->untuned_work += work;
    }
}

static void tally_region(Tally *tally, const Region *region, const int64_t *sample, double calls) {
    for (guint i = 0; i < region->nodes->len; i++) {
        const Node *node = region->nodes->pdata[i];
        if (node->tuned)
            tally_kernel(tally, node, calls);
        tally->loop_work += calls * loop_operations(node, sample);
        for (int r = 0; r < 2 && node->regions[r]; r++)
            tally_region(tally, node->regions[r], sample, calls * node_typical_trips(node, sample));
    }
}

Coverage coverage_of(const Emitter *emitter) {
    g_autoptr(GHashTable) tuned = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < emitter->usages->len; i++) {
        const Choice *choice = g_array_index(emitter->usages, Usage, i).choice;
        if (choice->source == SOURCE_TUNED)
            g_hash_table_add(tuned, workload_format(&choice->schedule.problem.workload));
    }
    const Program *program = emitter->program;
    Tally tally = {.program = program, .tuned = tuned};
    for (guint i = 0; i < program->samples->len; i++)
        tally_region(&tally, program->graph->main, program->samples->pdata[i], 1);
    double work = tally.tuned_work + tally.untuned_work + tally.loop_work;
    bool known = work > 0 && isfinite(work);
    return (Coverage){(int)g_hash_table_size(tuned), known ? tally.tuned_work / work : 0,
                      known ? tally.loop_work / work : 0};
}
