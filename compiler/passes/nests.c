/* Maps and Reduces that take real time become tuned nodes. Each distinct one costs a C file to
 * build and a share of the tuning budget, so the slight ones stay loops. */
#include "compiler/free_sizes.h"
#include "compiler/passes/lift.h"
#include "compiler/passes/rewrite.h"
#include "ir/work.h"

#include <math.h>

enum {
    LEAST_POINTS = 100000, /* times terms */
    MOST_NESTS = 24,
    FEW_OPERATIONS = 16,
    SLOW_FUNCTION_OPERATIONS = 192,
    FLOPS_PER_OPERATION = 16, /* that a kernel does in the time of a loop's operation or byte */
};
static const double LEAST_SHARE = 0.01;

/* The nodes of one nest, with the one that gives its output last. */
typedef struct {
    Node *nodes[MAX_LIFTED_STAGES];
    int count;
} Chain;

typedef struct {
    Node *node;
    Lifted lifted;
} Candidate;

/* The candidates with one text. */
typedef struct {
    const Operator *op;
    double time;
} Group;

typedef struct {
    const int64_t *sample;
    GHashTable *times; /* from each node that runs to a double: its estimated time in a run */
    double total;
    GArray *candidates, *groups;
} Survey;

static bool is_loop(const Node *node) {
    return node->kind == NODE_MAP || node->kind == NODE_REDUCE;
}

static double points_of(const Node *node, const int64_t *sample) {
    return shape_points(&node->outputs[0]->shape, sample) * shape_points(&node->domain, sample);
}

static double bytes_of(const Value *value, const int64_t *sample, double most_elements) {
    return fmin(shape_points(&value->shape, sample), most_elements) *
           dtype_info(value->dtype)->size;
}

/* Plain loops call libm for these, one element at a time. */
static void count_slow_function(Expr x, void *count) {
    bool logs_or_turns =
        x->op == EXPR_LOG || x->op == EXPR_SIN || x->op == EXPR_COS || x->op == EXPR_POW;
    bool grows = x->op == EXPR_EXP || x->op == EXPR_TANH || x->op == EXPR_SIGMOID;
    *(int *)count +=
        x->axes && dtype_is_float(x->dtype) && (logs_or_turns || (grows && x->dtype == DTYPE_F64));
}

static int slow_functions(const Node *node) {
    int count = 0;
    expr_walk(node->body, count_slow_function, &count);
    return count;
}

static double estimate_time(const Node *node, const int64_t *sample) {
    Workload workload;
    if (node->tuned)
        return tuned_workload_at(node->tuned, sample, &workload)
                   ? fmax(workload_flops(&workload), workload_bytes(&workload)) /
                         FLOPS_PER_OPERATION
                   : 0;
    if (!is_loop(node))
        return 0;
    double bytes = bytes_of(node->outputs[0], sample, INFINITY);
    for (int i = 0; i < node->input_count; i++)
        bytes += bytes_of(node->inputs[i], sample, points_of(node, sample));
    return fmax(bytes, nest_operations((Nest[]){node_nest(node)}, sample)) +
           points_of(node, sample) * slow_functions(node) * SLOW_FUNCTION_OPERATIONS;
}

static void time_node(const Node *node, const int64_t *sample, double calls, void *context) {
    Survey *survey = context;
    double time = calls * estimate_time(node, sample);
    g_hash_table_insert(survey->times, (void *)node, g_memdup2(&time, sizeof time));
    survey->total += time;
}

static bool is_heavy(const Node *node, const int64_t *sample) {
    return is_loop(node) && points_of(node, sample) >= LEAST_POINTS;
}

/* Whether it is a norm's mean or factor for each channel, a few steps from its moments. */
static bool comes_from_moments(Value *value, int steps) {
    const Node *node = value_storage(value)->node;
    if (node && node->tuned)
        return node->tuned->workload.op == &OP_MOMENTS;
    return node && node->input_count > 0 && steps > 0 &&
           comes_from_moments(node->inputs[0], steps - 1);
}

/* Whether it normalises one image, and reads nothing else that is large. */
static bool applies_moments(const Node *node) {
    const Shape *shape = &node->outputs[0]->shape;
    bool normalises = false, streams = false;
    g_autoptr(GPtrArray) loads = expr_collect(node->body, EXPR_LOAD);
    for (guint i = 0; i < loads->len; i++) {
        Expr load = loads->pdata[i];
        bool per_channel = shape->rank > 2 && !(load->axes & ~(1U | 1U << (shape->rank - 1)));
        if (!per_channel && !is_elementwise(load, shape))
            return false;
        normalises |= per_channel && comes_from_moments(load->value, 2);
        streams |= !per_channel;
    }
    return normalises && streams;
}

/* Such a Map runs in place, at the speed of memory. */
static bool only_streams(const Node *node) {
    if (slow_functions(node) || node->kind != NODE_MAP ||
        expr_operations(node->body) > FEW_OPERATIONS)
        return false;
    g_autoptr(GPtrArray) loads = expr_collect(node->body, EXPR_LOAD);
    for (guint i = 0; i < loads->len; i++) {
        Expr load = loads->pdata[i];
        if (load->axes && !is_elementwise(load, &node->outputs[0]->shape))
            return applies_moments(node);
    }
    return true;
}

static bool loads_directly(Expr root, const Value *storage) {
    g_autoptr(GPtrArray) loads = expr_collect(root, EXPR_LOAD);
    for (guint i = 0; i < loads->len; i++) {
        Expr load = loads->pdata[i];
        if (value_storage(load->value) == storage && !load_of_storage(load))
            return false;
    }
    return true;
}

/* Takes its producers out of `open`, the region's heavy nodes that are in no nest yet. `room` is
 * how many more nodes may join. */
static void gather(Node *node, GHashTable *open, int *room, Chain *chain) {
    for (int i = 0; i<node->input_count && * room> 0; i++) {
        Value *storage = value_storage(node->inputs[i]);
        if (storage->readers != 1 || !g_hash_table_contains(open, storage->node) ||
            !loads_directly(node->body, storage) || !loads_directly(node->finish, storage))
            continue;
        g_hash_table_remove(open, storage->node);
        --*room;
        gather(storage->node, open, room, chain);
    }
    chain->nodes[chain->count++] = node;
}

static Group *group_of(GArray *groups, const Operator *op) {
    for (guint i = 0; i < groups->len; i++)
        if (g_array_index(groups, Group, i).op == op)
            return &g_array_index(groups, Group, i);
    g_array_append_val(groups, (Group){.op = op});
    return &g_array_index(groups, Group, groups->len - 1);
}

static bool propose(Survey *survey, const Chain *chain) {
    Candidate candidate = {.node = chain->nodes[chain->count - 1]};
    if ((chain->count == 1 && only_streams(candidate.node)) ||
        !lift_nodes(chain->nodes, chain->count, survey->sample, &candidate.lifted))
        return false;
    g_array_append_val(survey->candidates, candidate);
    Group *group = group_of(survey->groups, candidate.lifted.tuned.workload.op);
    for (int i = 0; i < chain->count; i++)
        group->time += *(const double *)g_hash_table_lookup(survey->times, chain->nodes[i]);
    return true;
}

/* If the nodes make no nest together, the producers get their own turns. */
static void propose_node(Survey *survey, Node *node, GHashTable *open) {
    Chain chain = {0};
    gather(node, open, &(int){MAX_LIFTED_STAGES - 1}, &chain);
    if (propose(survey, &chain) || chain.count == 1)
        return;
    for (int i = 0; i < chain.count - 1; i++)
        g_hash_table_add(open, chain.nodes[i]);
    propose(survey, &(Chain){{node}, 1});
}

static void survey_region(Builder *b, Survey *survey, const Region *region) {
    g_autoptr(GHashTable) open = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < region->nodes->len; i++) {
        Node *node = region->nodes->pdata[i];
        if (g_hash_table_contains(survey->times, node) && is_heavy(node, survey->sample))
            g_hash_table_add(open, node);
    }
    for (guint i = region->nodes->len; i-- > 0 && builder_may_go_on(b);)
        if (g_hash_table_remove(open, region->nodes->pdata[i]))
            propose_node(survey, region->nodes->pdata[i], open);
}

static int slowest_first(const void *a, const void *b) {
    double first = ((const Group *)a)->time, second = ((const Group *)b)->time;
    return (first < second) - (first > second);
}

static bool is_chosen(const Survey *survey, const Candidate *candidate) {
    const Group *group = group_of(survey->groups, candidate->lifted.tuned.workload.op);
    return group - (const Group *)survey->groups->data < MOST_NESTS &&
           group->time >= LEAST_SHARE * survey->total;
}

/* Its earlier stages are left without a reader. */
static void become_tuned(Interner *interner, Node *node, const Lifted *lifted) {
    int count = lifted->operand_count;
    *node = (Node){.kind = NODE_TUNED,
                   .name = node->name,
                   .inputs = interner_copy(interner, lifted->operands, count * sizeof(Value *)),
                   .input_count = count,
                   .operands = count,
                   .outputs = node->outputs,
                   .output_count = 1,
                   .tuned = interner_copy(interner, &lifted->tuned, sizeof lifted->tuned)};
}

/* Typical sizes decide, and not those of --dim, so that every command finds the same nests. */
void lift_nests(Builder *b) {
    g_autofree int64_t *sample = typical_sizes(b->graph);
    g_autoptr(GHashTable) times = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(Candidate));
    g_autoptr(GArray) groups = g_array_new(FALSE, FALSE, sizeof(Group));
    Survey survey = {sample, times, 0, candidates, groups};
    graph_walk(b->graph, sample, time_node, &survey);
    for (guint i = 0; i < b->graph->regions->len; i++)
        survey_region(b, &survey, b->graph->regions->pdata[i]);
    g_array_sort(groups, slowest_first);
    for (guint i = 0; i < candidates->len; i++) {
        const Candidate *candidate = &g_array_index(candidates, Candidate, i);
        if (is_chosen(&survey, candidate))
            become_tuned(b->interner, candidate->node, &candidate->lifted);
    }
}
