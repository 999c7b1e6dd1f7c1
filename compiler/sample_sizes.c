/* Sizes to tune for that agree with each other. Sizes of one name are taken to be equal. */
#include "compiler/sample_sizes.h"

#include "compiler/cache_sizes.h"
#include "compiler/size_sums.h"
#include "schedules/user/size_lists.h"

#include <math.h>

/* A decoder is taken to write this many tokens for each prompt. */
enum { TOKENS_FOR_A_PROMPT = 32, MOST_REPAIRS = 8, MOST_SUSPECTS = 8 };

typedef struct {
    Ties ties;
    int symbols;
    GHashTable *seen;
    GPtrArray *conditions[2]; /* on the inputs' sizes: those that every run checks, and the rest */
    GArray *sums;
    bool *given;
    CacheSizes cache;
} Fitter;

static bool is_on_inputs(const Fitter *f, Expr condition) {
    g_autoptr(GPtrArray) symbols = expr_collect(condition, EXPR_SYMBOL);
    for (guint i = 0; i < symbols->len; i++)
        if (!g_hash_table_contains(f->ties.leaders, symbols->pdata[i]))
            return false;
    return symbols->len > 0;
}

/* `reached` says at which sizes the region runs. */
static void gather_conditions(Fitter *f, const Region *region, Expr reached, bool nested) {
    for (guint i = 0; i < region->nodes->len; i++) {
        const Node *node = region->nodes->pdata[i];
        g_autoptr(GPtrArray) found = g_ptr_array_new();
        node_size_conditions(node, found);
        for (guint k = 0; k < found->len; k++) {
            void *condition = (void *)ties_by_name(
                &f->ties, expr_select(reached, found->pdata[k], expr_like(reached, true)));
            if (is_on_inputs(f, condition) && g_hash_table_add(f->seen, (char *)condition + nested))
                g_ptr_array_add(f->conditions[nested], condition);
        }
        Expr test = node->kind == NODE_IF && node->inputs[0]->elements
                        ? node->inputs[0]->elements[0]
                        : NULL;
        for (int r = 0; r < 2 && node->regions[r]; r++)
            gather_conditions(f, node->regions[r],
                              test ? expr_and(reached, r ? expr_not(test) : test) : reached, true);
    }
}

static void learn_sums(Fitter *f, const Graph *graph) {
    for (int nested = 0; nested < 2; nested++)
        for (guint i = 0; i < f->conditions[nested]->len; i++)
            ties_learn(&f->ties, f->conditions[nested]->pdata[i], !nested);
    f->cache = find_cache_sizes(graph, &f->ties);
    Dim mask = f->cache.mask;
    if (mask && ties_apply(&f->ties, mask) == mask)
        ties_learn(&f->ties, expr_eq(mask, expr_add(f->cache.past, f->cache.fresh)), false);
    for (int i = 0; i < f->symbols; i++) {
        Dim total = g_hash_table_lookup(f->ties.sums, interner_symbol(graph->interner, i));
        Linear linear;
        if (!total || !dim_to_linear(total, &linear))
            continue;
        SizeSum sum = {.total = i, .count = linear.count, .constant = linear.constant};
        for (int term = 0; term < linear.count; term++) {
            sum.terms[term] = linear.symbols[term]->number;
            sum.factors[term] = linear.factors[term];
        }
        g_array_append_val(f->sums, sum);
    }
}

static int count_broken(const GPtrArray *conditions, const int64_t *sizes) {
    int broken = 0;
    for (guint i = 0; i < conditions->len; i++)
        broken += !dim_evaluate(conditions->pdata[i], sizes);
    return broken;
}

static int count_all_broken(const Fitter *f, const int64_t *sizes) {
    return count_broken(f->conditions[0], sizes) + count_broken(f->conditions[1], sizes);
}

static int64_t *copy_sizes(const Fitter *f, const int64_t *sizes) {
    return g_memdup2(sizes, (f->symbols + 1) * sizeof *sizes);
}

typedef struct {
    int broken;
    double distance;
    int64_t *sizes;
} Repair;

static void try_size(const Fitter *f, const int64_t *sizes, int symbol, int64_t size,
                     Repair *best) {
    if (size < 1 || size > INT16_MAX)
        return;
    g_autofree int64_t *tried = copy_sizes(f, sizes);
    tried[symbol] = size;
    sums_complete(f->sums, tried, f->given, f->symbols);
    /* Growing counts for a little more than shrinking. */
    double growth = log((double)size / (double)MAX(sizes[symbol], 1));
    Repair repair = {count_all_broken(f, tried), MAX(1.1 * growth, -growth), NULL};
    if (repair.broken < best->broken ||
        (repair.broken == best->broken && repair.distance < best->distance)) {
        g_free(best->sizes);
        *best = repair;
        best->sizes = g_steal_pointer(&tried);
    }
}

/* Tries powers of two, and the numbers in the condition, for each of its sizes. */
static void try_repairs(const Fitter *f, Expr condition, const int64_t *sizes, Repair *best) {
    condition = ties_apply(&f->ties, condition);
    g_autoptr(GPtrArray) symbols = expr_collect(condition, EXPR_SYMBOL);
    g_autoptr(GPtrArray) numbers = expr_collect(condition, EXPR_CONST);
    for (guint i = 0; i < symbols->len; i++) {
        Dim symbol = symbols->pdata[i];
        if (f->given[symbol->number])
            continue;
        for (int64_t size = 1; size <= INT16_MAX; size *= 2)
            try_size(f, sizes, symbol->number, size, best);
        for (guint k = 0; k < numbers->len; k++)
            try_size(f, sizes, symbol->number, ((Dim)numbers->pdata[k])->high, best);
    }
}

/* Changes one size if that meets more conditions, and returns whether it did. */
static bool repair(const Fitter *f, int64_t *sizes) {
    Repair best = {count_all_broken(f, sizes), 0, NULL};
    int suspects = 0;
    for (int nested = 0; nested < (f->cache.past ? 1 : 2); nested++)
        for (guint i = 0; i < f->conditions[nested]->len && suspects < MOST_SUSPECTS; i++)
            if (!dim_evaluate(f->conditions[nested]->pdata[i], sizes)) {
                try_repairs(f, f->conditions[nested]->pdata[i], sizes, &best);
                suspects++;
            }
    g_autofree int64_t *repaired = best.sizes;
    if (repaired)
        memcpy(sizes, repaired, f->symbols * sizeof *sizes);
    return repaired;
}

static void copy_from_leader(void *symbol, void *leader, void *sizes) {
    ((int64_t *)sizes)[((Dim)symbol)->number] = ((int64_t *)sizes)[((Dim)leader)->number];
}

/* Returns whether the model accepts the sizes, as far as can be told. */
static bool fit(const Fitter *f, int64_t *sizes) {
    sums_complete(f->sums, sizes, f->given, f->symbols);
    for (int round = 0; round < MOST_REPAIRS && repair(f, sizes);)
        round++;
    g_hash_table_foreach(f->ties.leaders, copy_from_leader, sizes);
    return count_broken(f->conditions[0], sizes) == 0;
}

static void set_unless_given(const Fitter *f, int64_t *sizes, Dim symbol, int64_t size) {
    symbol = ties_apply(&f->ties, symbol);
    if (symbol->op == EXPR_SYMBOL && !f->given[symbol->number])
        sizes[symbol->number] = size;
}

/* A decoder's new tokens are one after a cache, or a prompt before any. */
static GPtrArray *candidates(const Fitter *f, const GPtrArray *samples) {
    GPtrArray *all = g_ptr_array_new_with_free_func(g_free);
    bool varies = f->cache.past && !f->given[f->cache.fresh->number];
    for (int prompt = 0; prompt <= varies; prompt++)
        for (guint i = 0; i < samples->len && all->len < MAX_SIZE_SETS; i++) {
            int64_t *sizes = copy_sizes(f, samples->pdata[i]);
            if (varies)
                set_unless_given(f, sizes, prompt ? f->cache.past : f->cache.fresh, !prompt);
            g_ptr_array_add(all, sizes);
        }
    return all;
}

static bool is_among(const Fitter *f, const GPtrArray *samples, const int64_t *sizes) {
    for (guint i = 0; i < samples->len; i++)
        if (memcmp(samples->pdata[i], sizes, f->symbols * sizeof *sizes) == 0)
            return true;
    return false;
}

/* Combinations that the model refuses are left out, unless all are. */
static GPtrArray *fitted_samples(const Fitter *f, const GPtrArray *samples) {
    g_autoptr(GPtrArray) all = candidates(f, samples);
    g_autoptr(GPtrArray) kept = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < all->len; i++)
        if (fit(f, all->pdata[i]) && !is_among(f, kept, all->pdata[i]))
            g_ptr_array_add(kept, copy_sizes(f, all->pdata[i]));
    return g_ptr_array_ref(kept->len ? kept : all);
}

static GArray *count_repeats(const Fitter *f, const GPtrArray *samples) {
    GArray *repeats = g_array_new(FALSE, FALSE, sizeof(double));
    for (guint i = 0; i < samples->len; i++) {
        bool decodes = dim_evaluate(f->cache.fresh, samples->pdata[i]) == 1;
        g_array_append_val(repeats,
                           (double){decodes && samples->len > 1 ? TOKENS_FOR_A_PROMPT : 1});
    }
    return repeats;
}

void program_fit_samples(Program *program) {
    const Graph *graph = program->graph;
    int symbols = interner_symbol_count(graph->interner);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) certain = g_ptr_array_new(), nested = g_ptr_array_new();
    g_autofree bool *given = g_new(bool, symbols + 1);
    for (int i = 0; i < symbols; i++)
        given[i] = !program->unlisted[i];
    program->sums = g_array_new(FALSE, FALSE, sizeof(SizeSum));
    Fitter f = {ties_new(graph), symbols, seen, {certain, nested}, program->sums, given, {0}};
    gather_conditions(&f, graph->main, expr_number(graph->interner, DTYPE_BOOL, true), false);
    learn_sums(&f, graph);
    g_autoptr(GPtrArray) typical = program->samples;
    program->samples = fitted_samples(&f, typical);
    program->repeats = f.cache.past ? count_repeats(&f, program->samples) : NULL;
    ties_clear(&f.ties);
}
