/* Programs from models and from workloads, and the tasks in them. */
#include "base/spelling.h"
#include "compiler/free_sizes.h"
#include "compiler/graph/edit.h"
#include "compiler/passes/passes.h"
#include "compiler/program_graph.h"
#include "compiler/readers/formats.h"
#include "compiler/readers/overrides.h"
#include "compiler/readers/remedies.h"
#include "compiler/sample_sizes.h"
#include "compiler/source.h"
#include "schedules/nest/workload.h"

bool program_is_model(const char *path) {
    return format_reader(path) != NULL;
}

bool program_is_formula(const char *path) {
    return format_reader(path) == formula_read;
}

static Program *program_new(void) {
    Program *program = g_new0(Program, 1);
    program->graph = graph_new();
    return program;
}

void program_free(Program *program) {
    graph_free(program->graph);
    g_clear_pointer(&program->samples, g_ptr_array_unref);
    json_decref(program->source);
    g_free(program->unlisted);
    g_clear_pointer(&program->sums, g_array_unref);
    g_clear_pointer(&program->repeats, g_array_unref);
    g_clear_pointer(&program->ops, custom_ops_unref);
    g_free(program);
}

/* A formula is one node already, with nothing for the passes to do. */
static bool finish_graph(Builder *b, ModelReader *read, const Observer *observer, GError **error) {
    return builder_finish(b, error) &&
           (read == formula_read ? graph_verify(b->graph, error)
                                 : graph_optimise(b->graph, observer, error));
}

/* As compilers write it: FILE:LINE:COLUMN: cause. */
static const char *after_path(GError **error) {
    return error && g_regex_match_simple("^\\d+:\\d+: ", (*error)->message, G_REGEX_RAW, 0) ? ":"
                                                                                            : ": ";
}

Program *program_from_model(const char *path, const ModelOptions *options, const Observer *observer,
                            GError **error) {
    ModelReader *read = format_reader(path);
    if (!read)
        return fail_null(error, HONE_UNSUPPORTED, "%s is no model: hone reads " MODEL_FORMATS,
                         path);
    g_autoptr(InputOverrides) overrides = overrides_parse(options, error);
    if (!overrides)
        return NULL;
    g_autoptr(Program) program = program_new();
    program->source = source_describe(path, options);
    program->graph->decisions = options ? json_incref((json_t *)options->decisions) : NULL;
    interner_observe(program->graph->interner, observer);
    Builder b = builder_new(program->graph);
    b.overrides = overrides;
    program->ops = options && options->ops ? custom_ops_ref(options->ops) : NULL;
    read(&b, path, overrides, observer);
    if (!finish_graph(&b, read, observer, error)) {
        refusal_add_remedy(read, error);
        return fail_null_within(error, "%s%s", path, after_path(error));
    }
    if (program->graph->has_custom_ops)
        json_object_set_new(program->source, "needs_ops", json_true());
    program->samples = overrides_samples(overrides, program->graph);
    program->crowded = graph_is_crowded(program->graph);
    program->unlisted = overrides_unlisted(overrides, program->graph);
    if (read != formula_read)
        program_fit_samples(program);
    return g_steal_pointer(&program);
}

const GPtrArray *program_data_files(const Program *program) {
    return program->graph->data_files;
}

static void add_workload(Builder *b, const Workload *workload, const char *suffix) {
    g_autofree char *spelling = workload_format(workload);
    g_autofree char *text = spelling_brief(spelling);
    builder_name(b, text);
    if (workload_has_checks(workload))
        build_fail(b, HONE_UNSUPPORTED,
                   "its indices are checked at run time, and a workload's direct functions cannot "
                   "fail; write it in a .formula file, and compile that");
    Tuned tuned = {.workload = *workload};
    Operand operands[MAX_OPERANDS];
    Value *inputs[MAX_OPERANDS], *outputs[MAX_OPERANDS];
    int count = workload_operands(workload, operands);
    Node node = {.kind = NODE_TUNED, .inputs = inputs, .outputs = outputs, .tuned = &tuned};
    for (int i = 0; i < count; i++) {
        const Tensor *tensor = &operands[i].tensor;
        Shape shape = shape_static(b->interner, tensor->rank, tensor->shape);
        g_autofree char *name = g_strconcat(operands[i].name, suffix, NULL);
        if (operands[i].role != ROLE_OUTPUT)
            inputs[node.operands++] = build_input(b, name, tensor->dtype, &shape);
        if ((operands[i].role == ROLE_OUTPUT || operands[i].role == ROLE_IN_OUT) &&
            builder_check_shape(b, &shape)) {
            outputs[node.output_count] = value_new(b->graph, tensor->dtype, &shape);
            build_output(b, name, outputs[node.output_count++]);
        }
    }
    builder_append(b, node);
}

Program *program_from_workloads(const Workload *workloads, int count, GError **error) {
    g_autoptr(Program) program = program_new();
    Builder b = builder_new(program->graph);
    for (int i = 0; i < count; i++) {
        g_autofree char *suffix = count > 1 ? g_strdup_printf("_%d", i) : g_strdup("");
        add_workload(&b, &workloads[i], suffix);
    }
    program->from_workloads = true;
    program->samples = overrides_samples(NULL, program->graph);
    return builder_finish(&b, error) ? g_steal_pointer(&program) : NULL;
}

static Workload workload_in_sample(const Node *node, const int64_t *sample) {
    Workload workload;
    return tuned_workload_at(node->tuned, sample, &workload) ? workload : node->tuned->workload;
}

GArray *program_node_workloads(const Program *program, const Node *node) {
    GArray *workloads = g_array_new(FALSE, FALSE, sizeof(Workload));
    for (guint sample = 0; sample < program->samples->len; sample++) {
        Workload workload = workload_in_sample(node, program->samples->pdata[sample]);
        bool known = false;
        for (guint i = 0; i < workloads->len; i++)
            known |= workload_equal(&g_array_index(workloads, Workload, i), &workload);
        if (!known)
            g_array_append_val(workloads, workload);
    }
    return workloads;
}

/* A loop whose length is not known is taken to make this many trips. */
enum { TYPICAL_TRIPS = 16, MOST_TRIPS = 1 << 20 };

static void walk_region(const Region *region, const int64_t *sample, double calls,
                        NodeVisitor *visit, void *context) {
    for (guint i = 0; i < region->nodes->len; i++) {
        const Node *node = region->nodes->pdata[i];
        visit(node, sample, calls, context);
        int64_t trips = node->trips ? dim_evaluate(node->trips, sample) : 1;
        trips = trips > MOST_TRIPS ? TYPICAL_TRIPS : MAX(trips, 1);
        for (int r = 0; r < 2 && node->regions[r]; r++)
            walk_region(node->regions[r], sample, calls * (double)trips, visit, context);
    }
}

void graph_walk(const Graph *graph, const int64_t *sample, NodeVisitor *visit, void *context) {
    walk_region(graph->main, sample, 1, visit, context);
}

void program_walk(const Program *program, NodeVisitor *visit, void *context) {
    for (guint i = 0; i < program->samples->len; i++)
        walk_region(program->graph->main, program->samples->pdata[i],
                    program->repeats ? g_array_index(program->repeats, double, i) : 1, visit,
                    context);
}

static void count_kernel(Node *node, void *count) {
    *(int *)count += node->tuned != NULL;
}

int program_kernel_count(const Program *program) {
    int count = 0;
    region_walk(program->graph->main, count_kernel, &count);
    return count;
}

typedef struct {
    GArray *tasks;
    GHashTable *positions; /* from a workload's text to its place in `tasks`, plus 1 */
    GHashTable *weights;
    double weight_bytes;
} Census;

static Task *task_of(Census *census, const Workload *workload) {
    char *text = workload_format(workload);
    guint place = GPOINTER_TO_UINT(g_hash_table_lookup(census->positions, text));
    if (!place) {
        Task task = {.workload = *workload};
        g_array_append_val(census->tasks, task);
        place = census->tasks->len;
    }
    g_hash_table_insert(census->positions, text, GUINT_TO_POINTER(place));
    return &g_array_index(census->tasks, Task, place - 1);
}

static void count_call(const Node *node, const int64_t *sample, double calls, void *census) {
    if (!node->tuned)
        return;
    Workload workload = workload_in_sample(node, sample);
    task_of(census, &workload)->calls += calls;
}

static void count_node(const Node *node, const int64_t *sample, double calls, void *context) {
    Census *census = context;
    if (!node->tuned)
        return;
    Workload workload = workload_in_sample(node, sample);
    task_of(census, &workload)->count += calls;
    for (int i = 0; i < node->operands; i++)
        if (node->inputs[i]->data && g_hash_table_add(census->weights, node->inputs[i]))
            census->weight_bytes += (double)g_bytes_get_size(node->inputs[i]->bytes);
}

GArray *program_tasks(const Program *program, const Target *target) {
    g_autoptr(GHashTable) positions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) weights = g_hash_table_new(NULL, NULL);
    Census census = {g_array_new(FALSE, FALSE, sizeof(Task)), positions, weights, 0};
    program_walk(program, count_node, &census);
    for (guint i = 0; i < program->samples->len; i++)
        graph_walk(program->graph, program->samples->pdata[i], count_call, &census);
    for (guint i = 0; i < census.tasks->len; i++)
        g_array_index(census.tasks, Task, i).cold = census.weight_bytes > (double)target->l2;
    return census.tasks;
}

char *program_digest(const Program *program, const Target *target) {
    enum { DIGEST_DIGITS = 16 };
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_autoptr(GArray) tasks = program_tasks(program, target);
    for (guint i = 0; i < tasks->len; i++) {
        const Task *task = &g_array_index(tasks, Task, i);
        g_autofree char *text = workload_format(&task->workload);
        g_autofree char *line = g_strdup_printf("%.0f %s\n", task->count, text);
        g_checksum_update(checksum, (const guchar *)line, -1);
    }
    return g_strndup(g_checksum_get_string(checksum), DIGEST_DIGITS);
}
