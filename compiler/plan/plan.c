#include "compiler/plan/plan.h"

#include "compiler/free_sizes.h"

const char *schedule_source_name(ScheduleSource source) {
    static const char *const NAMES[] = {"tuned", "nearest", "default"};
    return NAMES[source];
}

static void choice_free(void *pointer) {
    Choice *choice = pointer;
    g_free(choice->note);
    g_free(choice);
}

Plan *plan_new(const Target *target, int threads) {
    Plan plan = {target, threads,
                 g_hash_table_new_full(g_str_hash, g_str_equal, g_free, choice_free), json_object(),
                 NAN};
    return g_memdup2(&plan, sizeof plan);
}

void plan_free(Plan *plan) {
    g_hash_table_unref(plan->choices);
    json_decref(plan->decisions);
    g_free(plan);
}

Choice *plan_set(Plan *plan, Choice choice) {
    Choice *kept = g_memdup2(&choice, sizeof choice);
    g_hash_table_insert(plan->choices, workload_format(&choice.schedule.problem.workload), kept);
    return kept;
}

Choice *plan_find(const Plan *plan, const Workload *workload) {
    g_autofree char *text = workload_format(workload);
    return g_hash_table_lookup(plan->choices, text);
}

Plan *plan_copy(const Plan *plan) {
    Plan *copy = plan_new(plan->target, plan->threads);
    GHashTableIter each;
    g_hash_table_iter_init(&each, plan->choices);
    for (void *choice; g_hash_table_iter_next(&each, NULL, &choice);)
        plan_set(copy, *(Choice *)choice)->note = NULL;
    const char *name;
    json_t *section;
    json_object_foreach(plan->decisions, name, section) {
        json_object_set_new(copy->decisions, name, json_copy(section));
    }
    return copy;
}

bool choices_equal(const Choice *a, const Choice *b) {
    return schedules_equal(&a->schedule, &b->schedule) && a->threads == b->threads;
}

bool plans_equal(const Plan *a, const Plan *b) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, a->choices);
    for (void *text, *choice; g_hash_table_iter_next(&each, &text, &choice);) {
        const Choice *other = g_hash_table_lookup(b->choices, text);
        if (!other || !choices_equal(choice, other))
            return false;
    }
    return g_hash_table_size(a->choices) == g_hash_table_size(b->choices) &&
           json_equal(a->decisions, b->decisions);
}

static int most_work_first(const void *a, const void *b) {
    double first = workload_flops(&(*(Choice *const *)a)->schedule.problem.workload);
    double second = workload_flops(&(*(Choice *const *)b)->schedule.problem.workload);
    return (first < second) - (first > second);
}

/* Follows the first settled size that it can. Layers share choices, so a settled one stays. */
static void settle(Choice *choice, const GPtrArray *sizes, GHashTable *settled) {
    for (guint i = 0; i < sizes->len && !g_hash_table_contains(settled, choice); i++) {
        const Choice *leader = sizes->pdata[i];
        if (g_hash_table_contains(settled, leader) &&
            schedule_follow(&choice->schedule, &leader->schedule))
            break;
    }
    g_hash_table_add(settled, choice);
}

static void complete_layer(Plan *plan, const GArray *workloads, GHashTable *settled) {
    g_autoptr(GPtrArray) sizes = g_ptr_array_new();
    for (guint i = 0; i < workloads->len; i++) {
        Problem problem = {g_array_index(workloads, Workload, i), plan->target, plan->threads};
        Choice *choice = plan_find(plan, &problem.workload)
                             ?: plan_set(plan, (Choice){.schedule = schedule_default(&problem),
                                                        .source = SOURCE_DEFAULT});
        if (choice->source == SOURCE_TUNED && !choice->dethroned)
            g_hash_table_add(settled, choice);
        g_ptr_array_add(sizes, choice);
    }
    g_ptr_array_sort(sizes, most_work_first);
    for (guint i = 0; i < sizes->len; i++)
        settle(sizes->pdata[i], sizes, settled);
}

void plan_complete(Plan *plan, const Program *program) {
    g_autoptr(GHashTable) settled = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) layers = program_layers(program, plan->target->isa);
    for (guint i = 0; i < layers->len; i++)
        complete_layer(plan, layers->pdata[i], settled);
}

Plan *plan_default(const Program *program, const Target *target, int threads) {
    Plan *plan = plan_new(target, threads);
    plan_complete(plan, program);
    return plan;
}
