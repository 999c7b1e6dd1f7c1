/* The sets of sizes that --dim lists. */
#include "compiler/free_sizes.h"
#include "compiler/readers/override_lists.h"
#include "schedules/user/size_lists.h"

/* For each symbol, the last --dim that names it, or NULL. */
static const Override **lists_of_symbols(const InputOverrides *overrides, const Graph *graph) {
    int symbols = interner_symbol_count(graph->interner);
    const Override **lists = g_new0(const Override *, symbols + 1);
    for (guint entry = 0; overrides && entry < overrides->dims->len; entry++) {
        const Override *list = &g_array_index(overrides->dims, Override, entry);
        const char *name = free_size_name(graph, list->name);
        for (int i = 0; name && i < symbols; i++)
            if (g_strcmp0(interner_symbol(graph->interner, i)->text, name) == 0)
                lists[i] = list;
    }
    return lists;
}

bool *overrides_unlisted(const InputOverrides *overrides, const Graph *graph) {
    int symbols = interner_symbol_count(graph->interner);
    g_autofree const Override **lists = lists_of_symbols(overrides, graph);
    bool *unlisted = g_new(bool, symbols + 1);
    for (int i = 0; i < symbols; i++)
        unlisted[i] = !lists[i];
    return unlisted;
}

/* The first symbol that has the list of this one. */
static int first_with_list(const Override **lists, int symbol) {
    int first = 0;
    while (lists[first] != lists[symbol])
        first++;
    return first;
}

static void follow_ties(const Graph *graph, int64_t *sizes) {
    for (int i = 0; i < interner_symbol_count(graph->interner); i++) {
        Dim tie = g_hash_table_lookup(graph->ties, interner_symbol(graph->interner, i));
        if (tie)
            sizes[i] = dim_evaluate(tie, sizes);
    }
}

/* Every combination of the sizes; or, if those are too many, the lists side by side. */
GPtrArray *overrides_samples(const InputOverrides *overrides, const Graph *graph) {
    int symbols = interner_symbol_count(graph->interner), combinations = 1, longest = 1;
    g_autofree const Override **lists = lists_of_symbols(overrides, graph);
    for (int i = 0; i < symbols; i++)
        if (lists[i] && first_with_list(lists, i) == i) {
            combinations = MIN(combinations * lists[i]->count, MAX_SIZE_SETS + 1);
            longest = MAX(longest, lists[i]->count);
        }
    bool combined = combinations <= MAX_SIZE_SETS;
    GPtrArray *samples = g_ptr_array_new_with_free_func(g_free);
    for (int sample = 0; sample < (combined ? combinations : longest); sample++) {
        int64_t *sizes = typical_sizes(graph);
        for (int i = symbols - 1, rest = sample; i >= 0; i--)
            if (lists[i] && first_with_list(lists, i) == i) {
                int count = lists[i]->count;
                sizes[i] = lists[i]->sizes[combined ? rest % count : MIN(sample, count - 1)];
                rest /= count;
            }
        for (int i = 0; i < symbols; i++)
            sizes[i] = sizes[lists[i] ? first_with_list(lists, i) : i];
        follow_ties(graph, sizes);
        g_ptr_array_add(samples, sizes);
    }
    return samples;
}
