#include "compiler/plan/choice.h"

#include "measure/recheck.h"
#include "schedules/operators/operator.h"

#include <string.h>

/* Another epilogue, or a size within about a quarter. Further away, the template's own default
 * measures faster on average; docs/compiling.md has the figures. */
static const double NEAREST_LIMIT = 0.35;

/* A best of this target and thread count, which may lend its schedule to a similar workload. */
typedef struct {
    Workload workload;
    char *text, *template;
    json_t *knobs;
} Neighbour;

struct Chooser {
    Db *records;
    const Target *target;
    int threads;
    const char *compiler;
    const Observer *observer;
    GHashTable *choices; /* canonical workload to Choice */
    GArray *neighbours;  /* NULL until a workload has no record of its own */
};

/* What the records say of one workload. */
typedef struct {
    const Chooser *chooser;
    Problem problem;
    Choice *choice;
    GPtrArray *notes;
    GPtrArray *elsewhere; /* notes that matter only if no record applies */
    GError *error;
} Lookup;

const char *schedule_source_name(ScheduleSource source) {
    static const char *const NAMES[] = {"tuned", "nearest", "default"};
    return NAMES[source];
}

static void choice_free(void *pointer) {
    Choice *choice = pointer;
    g_free(choice->note);
    g_free(choice);
}

static void neighbour_clear(void *pointer) {
    Neighbour *neighbour = pointer;
    g_free(neighbour->text);
    g_free(neighbour->template);
    json_decref(neighbour->knobs);
}

Chooser *chooser_new(Db *records, const Target *target, int threads, const char *compiler,
                     const Observer *observer) {
    Chooser chooser = {.records = records,
                       .target = target,
                       .threads = threads,
                       .compiler = compiler,
                       .observer = observer,
                       .choices =
                           g_hash_table_new_full(g_str_hash, g_str_equal, g_free, choice_free)};
    return g_memdup2(&chooser, sizeof chooser);
}

void chooser_free(Chooser *chooser) {
    g_hash_table_unref(chooser->choices);
    g_clear_pointer(&chooser->neighbours, g_array_unref);
    g_free(chooser);
}

static void note_staleness(Lookup *lookup, const Trial *best) {
    Choice *choice = lookup->choice;
    g_autofree char *version = template_version(choice->schedule.template);
    if (g_strcmp0(version, best->template_version) != 0)
        g_ptr_array_add(lookup->notes,
                        g_strdup_printf("stale: the %s has changed since tuning",
                                        lookup->problem.workload.op->origin ? "kernel or its check"
                                                                            : "template"));
    else if (g_strcmp0(lookup->chooser->compiler, best->compiler) != 0)
        g_ptr_array_add(lookup->notes, g_strdup_printf("stale: tuned with %s",
                                                       best->compiler ?: "another compiler"));
    choice->stale = lookup->notes->len > 0;
}

static void apply_record(Lookup *lookup, const Trial *best) {
    const Chooser *chooser = lookup->chooser;
    Choice *choice = lookup->choice;
    g_autoptr(GError) reason = NULL;
    if (!schedule_from_record(&lookup->problem, best->template, best->knobs, &choice->schedule,
                              &reason)) {
        g_ptr_array_add(lookup->notes,
                        g_strdup_printf("its record does not apply: %s", reason->message));
        return;
    }
    Recheck verdict;
    if (!recheck_winner(&choice->schedule, best->template_version,
                        g_strcmp0(chooser->compiler, best->compiler) != 0, chooser->observer,
                        &verdict, &lookup->error))
        return;
    if (verdict.usable) {
        choice->source = SOURCE_TUNED;
        note_staleness(lookup, best);
    }
    if (verdict.note)
        g_ptr_array_add(lookup->notes, verdict.note);
}

static bool visit_own_record(void *context, const Trial *best) {
    Lookup *lookup = context;
    lookup->choice->default_only =
        best->default_only && !problem_has_one_schedule(&lookup->problem);
    if (lookup->choice->default_only)
        g_ptr_array_add(lookup->notes, g_strdup("only the default was measured; tune for longer"));
    else
        apply_record(lookup, best);
    return true;
}

static bool visit_other_record(void *context, const Trial *best) {
    Lookup *lookup = context;
    const Chooser *chooser = lookup->chooser;
    if (best->default_only)
        return true;
    if (strcmp(best->key.target, chooser->target->name) != 0)
        g_ptr_array_add(lookup->elsewhere,
                        g_strdup_printf("tuned for target %s, not %s", best->key.target,
                                        chooser->target->name));
    else if (best->key.threads != chooser->threads)
        g_ptr_array_insert(
            lookup->elsewhere, 0,
            g_strdup_printf("tuned for --threads %d, not %d", best->key.threads, chooser->threads));
    return true;
}

static bool visit_neighbour(void *neighbours, const Trial *best) {
    Neighbour neighbour;
    if (!best->default_only && workload_parse(best->key.workload, &neighbour.workload, NULL)) {
        neighbour.text = g_strdup(best->key.workload);
        neighbour.template = g_strdup(best->template);
        neighbour.knobs = json_deep_copy(best->knobs);
        g_array_append_val((GArray *)neighbours, neighbour);
    }
    return true;
}

/* Sorted, so that ties fall the same way however the records were stored. */
static int compare_neighbours(const void *a, const void *b) {
    return strcmp(((const Neighbour *)a)->text, ((const Neighbour *)b)->text);
}

static bool load_neighbours(Chooser *chooser, GError **error) {
    chooser->neighbours = g_array_new(FALSE, FALSE, sizeof(Neighbour));
    g_array_set_clear_func(chooser->neighbours, neighbour_clear);
    if (!db_each_best_on(chooser->records, chooser->target, NULL, chooser->threads, visit_neighbour,
                         chooser->neighbours, error))
        return false;
    g_array_sort(chooser->neighbours, compare_neighbours);
    return true;
}

static void borrow_nearest(Lookup *lookup) {
    GArray *neighbours = lookup->chooser->neighbours;
    const Neighbour *nearest = NULL;
    double least = NEAREST_LIMIT;
    for (guint i = 0; i < neighbours->len; i++) {
        const Neighbour *neighbour = &g_array_index(neighbours, Neighbour, i);
        double distance = workload_distance(&lookup->problem.workload, &neighbour->workload);
        bool closer = nearest ? distance < least : distance <= least;
        Schedule adapted;
        if (closer && !workload_equal(&lookup->problem.workload, &neighbour->workload) &&
            schedule_adapt(&lookup->problem, neighbour->template, neighbour->knobs, &adapted)) {
            nearest = neighbour;
            least = distance;
            lookup->choice->schedule = adapted;
        }
    }
    if (!nearest)
        return;
    lookup->choice->source = SOURCE_NEAREST;
    g_ptr_array_add(lookup->notes, g_strdup_printf("adapted from %s", nearest->text));
}

static bool consult_records(Chooser *chooser, const char *text, Lookup *lookup, GError **error) {
    if (!db_each_best_on(chooser->records, chooser->target, text, chooser->threads,
                         visit_own_record, lookup, error))
        return false;
    if (lookup->error) {
        g_propagate_error(error, lookup->error);
        return false;
    }
    if (lookup->choice->source == SOURCE_TUNED)
        return true;
    if (!db_each_best(chooser->records, &(RecordKey){.workload = text}, visit_other_record, lookup,
                      error))
        return false;
    if (lookup->notes->len == 0 && lookup->elsewhere->len > 0)
        g_ptr_array_add(lookup->notes, g_ptr_array_steal_index(lookup->elsewhere, 0));
    if (!chooser->neighbours && !load_neighbours(chooser, error))
        return false;
    borrow_nearest(lookup);
    return true;
}

static Choice *pick_alone(Chooser *chooser, const Workload *workload, GError **error) {
    g_autofree char *text = workload_format(workload);
    Choice *choice = g_hash_table_lookup(chooser->choices, text);
    if (choice)
        return choice;
    choice = g_new0(Choice, 1);
    choice->source = SOURCE_DEFAULT;
    g_hash_table_insert(chooser->choices, g_strdup(text), choice);

    g_autoptr(GPtrArray) notes = g_ptr_array_new_null_terminated(2, g_free, TRUE);
    g_autoptr(GPtrArray) elsewhere = g_ptr_array_new_with_free_func(g_free);
    Lookup lookup = {
        chooser, {*workload, chooser->target, chooser->threads}, choice, notes, elsewhere, NULL};
    if (chooser->records && !consult_records(chooser, text, &lookup, error))
        return NULL;
    if (choice->source == SOURCE_DEFAULT)
        choice->schedule = schedule_default(&lookup.problem);
    if (notes->len > 0)
        choice->note = g_strjoinv("; ", (char **)notes->pdata);
    return choice;
}

static int compare_work(const void *a, const void *b) {
    double first = workload_flops(&(*(Choice *const *)a)->schedule.problem.workload);
    double second = workload_flops(&(*(Choice *const *)b)->schedule.problem.workload);
    return (first < second) - (first > second);
}

/* Follows the first settled choice that it can. */
static void settle(Choice *choice, const GPtrArray *choices) {
    for (guint i = 0; i < choices->len && !choice->settled; i++) {
        const Choice *leader = choices->pdata[i];
        choice->settled = leader->settled && schedule_follow(&choice->schedule, &leader->schedule);
    }
    choice->settled = true;
}

bool chooser_pick(Chooser *chooser, const Workload *workloads, int count, const Choice **choices,
                  GError **error) {
    g_autoptr(GPtrArray) picked = g_ptr_array_new();
    for (int i = 0; i < count; i++) {
        Choice *choice = pick_alone(chooser, &workloads[i], error);
        if (!choice)
            return false;
        choice->settled |= choice->source == SOURCE_TUNED;
        choices[i] = choice;
        g_ptr_array_add(picked, choice);
    }
    g_ptr_array_sort(picked, compare_work);
    for (guint i = 0; i < picked->len; i++)
        settle(picked->pdata[i], picked);
    return true;
}
