#include "compiler/plan/coverage.h"

#include "base/spelling.h"
#include "compiler/program_graph.h"
#include "ir/work.h"

#include <math.h>

enum { LISTED_KERNELS = 20 };

typedef struct {
    const Plan *plan;
    const Program *program;
    GPtrArray *kernels; /* of Choice: distinct, in order of first use */
    int tuned_kernels;
    double tuned_work, untuned_work, loop_work;
} Tally;

static double loop_operations(const Node *node, const int64_t *sample) {
    switch (node->kind) {
    case NODE_MAP:
    case NODE_REDUCE:
    case NODE_SCATTER:
        return nest_operations((Nest[]){node_nest(node)}, sample);
    case NODE_CUMULATE:
    case NODE_TOP_K:
    case NODE_SORT_ROWS:
    case NODE_NONZERO:
    case NODE_NMS:
    case NODE_FOURIER:
        return shape_points(&node->inputs[0]->shape, sample);
    case NODE_FOREST:
        return shape_points(SHAPE(node->inputs[0]->shape.dims[0], value_count(node->inputs[1])),
                            sample);
    default:
        return 0;
    }
}

/* Each size of a layer stands for an equal share of the runs. A user's kernel may declare no work,
 * and then its bytes stand in.
 */
static void tally_kernel(Tally *tally, const Node *node, double calls) {
    g_autoptr(GArray) workloads = program_node_workloads(tally->program, node);
    for (guint i = 0; i < workloads->len; i++) {
        const Workload *workload = &g_array_index(workloads, Workload, i);
        Choice *choice = plan_find(tally->plan, workload);
        if (!g_ptr_array_find(tally->kernels, choice, NULL)) {
            g_ptr_array_add(tally->kernels, choice);
            tally->tuned_kernels += choice->source == SOURCE_TUNED;
        }
        double work =
            calls * fmax(workload_flops(workload) ?: workload_bytes(workload), 1) / workloads->len;
        if (choice->source == SOURCE_TUNED)
            tally->tuned_work += work;
        else
            tally->untuned_work += work;
    }
}

static void tally_node(const Node *node, const int64_t *sample, double calls, void *context) {
    Tally *tally = context;
    if (node->tuned)
        tally_kernel(tally, node, calls);
    tally->loop_work += calls * loop_operations(node, sample);
}

static Coverage tally_program(const Plan *plan, const Program *program, GPtrArray *kernels) {
    Tally tally = {.plan = plan, .program = program, .kernels = kernels};
    program_walk(program, tally_node, &tally);
    double work = tally.tuned_work + tally.untuned_work + tally.loop_work;
    bool known = work > 0 && isfinite(work);
    return (Coverage){tally.tuned_kernels, known ? tally.tuned_work / work : 0,
                      known ? tally.loop_work / work : 0};
}

Coverage plan_coverage(const Plan *plan, const Program *program) {
    g_autoptr(GPtrArray) kernels = g_ptr_array_new();
    return tally_program(plan, program, kernels);
}

/* A job spends its time where a model does, so it may never search for the slightest kernels. */
static bool untuned_work_is_slight(const Program *program, Coverage coverage) {
    const double SLIGHT = 0.02;
    return !program->from_workloads && coverage.tuned_kernels > 0 &&
           coverage.tuned_share >= (1 - SLIGHT) * (1 - coverage.untunable_share);
}

bool plan_check_tuned(const Plan *plan, const Program *program, GError **error) {
    g_autoptr(GPtrArray) kernels = g_ptr_array_new();
    bool slight = untuned_work_is_slight(program, tally_program(plan, program, kernels));
    g_autoptr(GString) list = g_string_new(NULL);
    int untuned = 0;
    for (guint i = 0; i < kernels->len; i++) {
        const Choice *choice = kernels->pdata[i];
        if (choice->source == SOURCE_TUNED || (slight && choice->default_only) ||
            ++untuned > LISTED_KERNELS)
            continue;
        g_autofree char *spelling = workload_format(&choice->schedule.problem.workload);
        g_autofree char *workload = spelling_brief(spelling);
        g_string_append_printf(list, "\n  %s (%s)", workload, choice->note ?: "no record");
    }
    if (untuned > LISTED_KERNELS)
        g_string_append_printf(list, "\n  and %d more", untuned - LISTED_KERNELS);
    const char *remedy = target_is_generic(plan->target)
                             ? "a generic target only borrows records, so name one from `hone best`"
                             : "run `hone tune` on the same input first";
    return untuned == 0 ||
           fail(error, HONE_FAILED,
                "--strict: %d of %u kernels are not tuned for %s with --threads %d; %s:%s", untuned,
                kernels->len, plan->target->name, plan->threads, remedy, list->str);
}
