#include "compiler/plan/stored.h"

#include "compiler/free_sizes.h"
#include "schedules/operators/operator.h"

#include <string.h>

bool decisions_change_graph(const json_t *decisions) {
    return json_object_size(decisions) > (json_object_get(decisions, "chains") != NULL);
}

static json_t *schedule_to_json(const Schedule *schedule) {
    return json_pack("{ss so}", "template", template_name(schedule->template), "knobs",
                     schedule_knobs(schedule));
}

static json_t *choice_to_json(const char *text, const Choice *choice, const Choice *best) {
    json_t *entry =
        json_pack("{ss ss}", "workload", text, "source", schedule_source_name(choice->source));
    json_object_update_new(entry, schedule_to_json(&choice->schedule));
    if (choice->dethroned)
        json_object_set_new(entry, "default", json_true());
    if (choice->threads)
        json_object_set_new(entry, "threads", json_integer(choice->threads));
    if (best && !schedules_equal(&best->schedule, &choice->schedule))
        json_object_set_new(entry, "instead_of", schedule_to_json(&best->schedule));
    return entry;
}

/* Of Workload: each of the program's, spares too, once and in order. */
static GArray *list_workloads(const Program *program, const Target *target) {
    GArray *all = g_array_new(FALSE, FALSE, sizeof(Workload));
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) layers = program_layers(program, target->isa);
    for (guint layer = 0; layer < layers->len; layer++) {
        const GArray *sizes = layers->pdata[layer];
        for (guint i = 0; i < sizes->len; i++)
            if (g_hash_table_add(seen, workload_format(&g_array_index(sizes, Workload, i))))
                g_array_append_vals(all, &g_array_index(sizes, Workload, i), 1);
    }
    return all;
}

json_t *plan_to_json(const Plan *plan, const Program *program, const Plan *bests) {
    json_t *kernels = json_array();
    g_autoptr(GArray) workloads = list_workloads(program, plan->target);
    for (guint i = 0; i < workloads->len; i++) {
        const Workload *workload = &g_array_index(workloads, Workload, i);
        g_autofree char *text = workload_format(workload);
        const Choice *choice = plan_find(plan, workload);
        if (choice)
            json_array_append_new(
                kernels, choice_to_json(text, choice, bests ? plan_find(bests, workload) : NULL));
    }
    return json_pack("{so so}", "kernels", kernels, "decisions", json_copy(plan->decisions));
}

static bool read_schedule(const Problem *problem, const json_t *entry, Schedule *schedule,
                          GError **error) {
    return schedule_from_record(problem, row_text(entry, "template") ?: "",
                                json_object_get(entry, "knobs"), schedule, error);
}

static void read_manner(const Plan *plan, const json_t *entry, Choice *choice) {
    json_int_t threads = row_integer(entry, "threads");
    choice->dethroned = row_flag(entry, "default");
    choice->threads = threads > 0 && threads < plan->threads ? (int)threads : 0;
}

static json_t *entries_by_workload(const json_t *stored) {
    json_t *entries = json_object(), *entry;
    size_t index;
    json_array_foreach(json_object_get(stored, "kernels"), index, entry) {
        json_object_set(entries, row_text(entry, "workload") ?: "", entry);
    }
    return entries;
}

static void take_decisions(Plan *plan, const json_t *stored) {
    json_object_update(plan->decisions, json_object_get(stored, "decisions"));
}

Plan *plan_from_json(const Program *program, const Target *target, int threads, const json_t *json,
                     GError **error) {
    g_autoptr(Plan) plan = plan_new(target, threads);
    g_autoptr(json_t) entries = entries_by_workload(json);
    g_autoptr(GArray) workloads = list_workloads(program, target);
    take_decisions(plan, json);
    for (guint i = 0; i < workloads->len; i++) {
        Problem problem = {g_array_index(workloads, Workload, i), target, threads};
        g_autofree char *text = workload_format(&problem.workload);
        const json_t *entry = json_object_get(entries, text);
        bool tuned = g_strcmp0(row_text(entry, "source"), schedule_source_name(SOURCE_TUNED)) == 0;
        Choice choice = {.source = tuned ? SOURCE_TUNED : SOURCE_DEFAULT};
        if (!entry)
            continue;
        if (!read_schedule(&problem, entry, &choice.schedule, error))
            return NULL;
        read_manner(plan, entry, &choice);
        plan_set(plan, choice);
    }
    return g_steal_pointer(&plan);
}

/* A user's kernel may have changed, and only its default and its best are checked again. */
static bool replace_schedule(const json_t *entry, Choice *choice) {
    const Problem *problem = &choice->schedule.problem;
    Schedule schedule = schedule_default(problem);
    if (!row_flag(entry, "default") &&
        (problem->workload.op->fallible || !read_schedule(problem, entry, &schedule, NULL)))
        return false;
    g_free(choice->note);
    choice->note = g_strdup_printf("%s was faster inside the model",
                                   row_flag(entry, "default") ? "the default" : "a runner-up");
    choice->schedule = schedule;
    choice->source = choice->source == SOURCE_TUNED ? SOURCE_TUNED : SOURCE_DEFAULT;
    return true;
}

void plan_follow(Plan *bests, const json_t *stored) {
    size_t index;
    const json_t *entry;
    take_decisions(bests, stored);
    json_array_foreach(json_object_get(stored, "kernels"), index, entry) {
        Choice *choice = g_hash_table_lookup(bests->choices, row_text(entry, "workload") ?: "");
        const json_t *loser = json_object_get(entry, "instead_of");
        Schedule then;
        if (choice && read_schedule(&choice->schedule.problem, loser ?: entry, &then, NULL) &&
            schedules_equal(&then, &choice->schedule) &&
            (!loser || replace_schedule(entry, choice)))
            read_manner(bests, entry, choice);
    }
}
