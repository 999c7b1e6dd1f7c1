#include "compiler/plan/lenders.h"

#include "base/spelling.h"
#include "schedules/operators/operator.h"

#include <math.h>

/* Another epilogue, or a size within about a quarter. Further away, the template's own default
 * measures faster on average; docs/compiling.md has the figures. */
static const double NEAREST_LIMIT = 0.35;

/* In the order that they count. */
enum { OTHER_VECTORS, OTHER_WORKLOAD, OTHER_THREADS, FEWER_THREADS, OTHER_ISA, DISTANCES };

typedef struct {
    const Lender *lender;
    double distances[DISTANCES];
} Offer;

void lender_clear(void *pointer) {
    Lender *lender = pointer;
    g_free(lender->workload);
    g_free(lender->template);
    g_free(lender->version);
    g_free(lender->compiler);
    json_decref(lender->knobs);
}

/* Names break ties, so that these fall the same way however the records were stored. */
static int nearest_first(const void *a, const void *b) {
    const Offer *first = a, *second = b;
    for (int i = 0; i < DISTANCES; i++)
        if (first->distances[i] != second->distances[i])
            return first->distances[i] < second->distances[i] ? -1 : 1;
    return strcmp(first->lender->workload, second->lender->workload)
               ?: strcmp(first->lender->target.name, second->lender->target.name);
}

static bool has_setting_of(const Lender *lender, const Problem *problem) {
    return lender->threads == problem->threads &&
           strcmp(lender->target.name, problem->target->name) == 0;
}

static bool make_offer(const Lender *lender, const Problem *problem, Offer *offer) {
    Workload sibling;
    if (!workload_parse_sibling(&problem->workload, lender->workload, &sibling) ||
        (workload_equal(&problem->workload, &sibling) && has_setting_of(lender, problem)))
        return false;
    const Isa *own = problem->target->isa, *theirs = lender->target.isa;
    double more = MAX(lender->threads, problem->threads);
    *offer = (Offer){lender,
                     {[OTHER_VECTORS] = !isas_are_alike(own, theirs),
                      [OTHER_WORKLOAD] = workload_distance(&problem->workload, &sibling),
                      [OTHER_THREADS] = more / MIN(lender->threads, problem->threads),
                      [FEWER_THREADS] = lender->threads < problem->threads,
                      [OTHER_ISA] = own != theirs}};
    return offer->distances[OTHER_WORKLOAD] <= NEAREST_LIMIT;
}

static bool borrow(const Lender *lender, const Problem *problem, Schedule *schedule) {
    if (has_setting_of(lender, problem))
        return schedule_adapt(problem, lender->template, lender->knobs, schedule);
    Problem there = {problem->workload, &lender->target, lender->threads};
    Schedule lent;
    return schedule_adapt(&there, lender->template, lender->knobs, &lent) &&
           schedule_borrow(problem, &lent, schedule);
}

const Lender *lenders_find(const GArray *lenders, const Problem *problem, Schedule *schedule) {
    g_autoptr(GArray) offers = g_array_new(FALSE, FALSE, sizeof(Offer));
    for (guint i = 0; i < lenders->len; i++) {
        Offer offer;
        if (make_offer(&g_array_index(lenders, Lender, i), problem, &offer))
            g_array_append_val(offers, offer);
    }
    g_array_sort(offers, nearest_first);
    for (guint i = 0; i < offers->len; i++)
        if (borrow(g_array_index(offers, Offer, i).lender, problem, schedule))
            return g_array_index(offers, Offer, i).lender;
    return NULL;
}

char *lender_describe(const Lender *lender, const Problem *problem) {
    g_autofree char *own = workload_format(&problem->workload);
    g_autofree char *brief = spelling_brief(lender->workload);
    GString *text = g_string_new(strcmp(own, lender->workload) == 0 ? "the winner" : brief);
    if (strcmp(lender->target.name, problem->target->name) != 0)
        g_string_append_printf(text, " on %s", lender->target.name);
    if (lender->threads != problem->threads)
        g_string_append_printf(text, " with --threads %d", lender->threads);
    return g_string_free(text, FALSE);
}
