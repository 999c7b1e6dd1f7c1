#include "compiler/readers/onnx/size_names.h"

#include "compiler/graph/ties.h"

typedef struct {
    Value *value;
    Shape shape;
    Expr *elements;
} Change;

typedef struct {
    GHashTable *sums;
    guint changes;
} Level;

struct Trial {
    Ties ties;
    Interner *interner;
    GArray *inputs;   /* of Shape, as they began */
    int symbols;      /* of the inputs */
    GPtrArray *alike; /* pairs of symbols to unite, unless that unites a pair that is apart */
    GArray *changes;  /* of Change, to undo on leaving a subgraph */
    GArray *levels;   /* of Level, one for each subgraph entered */
};

bool separate_sizes(DeclaredInput *inputs, int count) {
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    bool shared = false;
    for (int i = 0; i < count; i++)
        for (int axis = 0; axis < inputs[i].rank; axis++)
            if (inputs[i].symbols[axis]) {
                shared |= !g_hash_table_add(names, (void *)inputs[i].symbols[axis]);
                inputs[i].keys[axis] = 1 + i * MAX_RANK + axis;
            }
    return shared;
}

Trial *trial_new(const Graph *graph) {
    Trial *trial = g_new(Trial, 1);
    *trial = (Trial){.ties = ties_new(graph),
                     .interner = graph->interner,
                     .inputs = g_array_new(FALSE, FALSE, sizeof(Shape)),
                     .symbols = interner_symbol_count(graph->interner),
                     .alike = g_ptr_array_new(),
                     .changes = g_array_new(FALSE, FALSE, sizeof(Change)),
                     .levels = g_array_new(FALSE, FALSE, sizeof(Level))};
    for (guint i = 0; i < graph->main->parameters->len; i++)
        g_array_append_val(trial->inputs, ((Value *)graph->main->parameters->pdata[i])->shape);
    return trial;
}

void trial_free(Trial *trial) {
    ties_clear(&trial->ties);
    g_array_unref(trial->inputs);
    g_ptr_array_unref(trial->alike);
    g_array_unref(trial->changes);
    g_array_unref(trial->levels);
    g_free(trial);
}

void trial_simplify(Trial *trial, Value *value) {
    if (value->data)
        return;
    if (trial->levels->len)
        g_array_append_val(trial->changes, ((Change){value, value->shape, value->elements}));
    for (int axis = 0; axis < value->shape.rank; axis++)
        value->shape.dims[axis] = ties_apply(&trial->ties, value->shape.dims[axis]);
    int64_t count = value->elements ? value_count(value)->constant.integer : 0;
    if (count)
        value->elements = interner_copy(trial->interner, value->elements, count * sizeof(Expr));
    for (int64_t i = 0; i < count; i++)
        value->elements[i] = ties_apply(&trial->ties, value->elements[i]);
    if (value_storage(value) != value)
        trial_simplify(trial, value_storage(value));
}

static void add_pair(GPtrArray *pairs, Dim x, Dim y) {
    g_ptr_array_add(pairs, (void *)x);
    g_ptr_array_add(pairs, (void *)y);
}

/* Pairs each of the symbols with the first that has its name, and with `equal`, also its size. */
static void pair_namesakes(Trial *trial, const GPtrArray *symbols, bool equal) {
    g_autoptr(GHashTable) firsts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < symbols->len; i++) {
        Dim symbol = symbols->pdata[i];
        g_autofree char *key = g_strdup_printf("%d %d", ties_by_name(&trial->ties, symbol)->id,
                                               equal ? ties_apply(&trial->ties, symbol)->id : 0);
        Dim first = g_hash_table_lookup(firsts, key);
        if (first)
            add_pair(trial->alike, first, symbol);
        else
            g_hash_table_insert(firsts, g_steal_pointer(&key), (void *)symbol);
    }
}

static void pair_equals(Trial *trial) {
    g_autoptr(GPtrArray) symbols = g_ptr_array_new();
    for (int i = 0; i < trial->symbols; i++)
        g_ptr_array_add(symbols, (void *)interner_symbol(trial->interner, i));
    pair_namesakes(trial, symbols, true);
}

void trial_learn(Trial *trial, const Region *region, guint first) {
    g_autoptr(GPtrArray) conditions = g_ptr_array_new();
    for (guint i = first; i < region->nodes->len; i++)
        node_size_conditions(region->nodes->pdata[i], conditions);
    for (guint i = 0; i < conditions->len; i++) {
        ties_learn(&trial->ties, conditions->pdata[i], true);
        Expr rest = ties_apply(&trial->ties, conditions->pdata[i]);
        g_autoptr(GPtrArray) symbols = expr_collect(rest, EXPR_SYMBOL);
        if (expr_is(ties_by_name(&trial->ties, rest), 1))
            pair_namesakes(trial, symbols, false);
    }
}

static void copy_entry(void *key, void *value, void *table) {
    g_hash_table_insert(table, key, value);
}

void trial_enter(Trial *trial) {
    Level level = {g_hash_table_new(NULL, NULL), trial->changes->len};
    g_hash_table_foreach(trial->ties.sums, copy_entry, level.sums);
    g_array_append_val(trial->levels, level);
}

void trial_leave(Trial *trial) {
    Level level = g_array_index(trial->levels, Level, trial->levels->len - 1);
    g_array_set_size(trial->levels, trial->levels->len - 1);
    if (g_hash_table_size(trial->ties.sums) > g_hash_table_size(level.sums))
        pair_equals(trial);
    g_hash_table_unref(trial->ties.sums);
    trial->ties.sums = level.sums;
    for (guint i = trial->changes->len; i-- > level.changes;) {
        const Change *change = &g_array_index(trial->changes, Change, i);
        change->value->shape = change->shape;
        change->value->elements = change->elements;
    }
    g_array_set_size(trial->changes, level.changes);
}

static int group_of(const int *groups, Dim symbol) {
    int at = symbol->number;
    while (groups[at] != at)
        at = groups[at];
    return at;
}

/* Whether two groups, the lower first, are known to differ. */
static bool are_apart(const Trial *trial, const int *groups, int low, int high) {
    const GPtrArray *apart = trial->ties.apart;
    for (guint i = 0; i < apart->len; i += 2) {
        int x = group_of(groups, apart->pdata[i]), y = group_of(groups, apart->pdata[i + 1]);
        if (MIN(x, y) == low && MAX(x, y) == high)
            return true;
    }
    Dim x = ties_apply(&trial->ties, interner_symbol(trial->interner, low));
    Dim y = ties_apply(&trial->ties, interner_symbol(trial->interner, high));
    return x != y && x->op == EXPR_CONST && y->op == EXPR_CONST;
}

/* For each symbol, a lower one of its group, or itself. The last pairs are the surest. */
static int *find_groups(Trial *trial) {
    int *groups = g_new0(int, trial->symbols + 1);
    for (int i = 0; i < trial->symbols; i++)
        groups[i] = i;
    pair_equals(trial);
    for (guint i = trial->alike->len; i > 0; i -= 2) {
        int x = group_of(groups, trial->alike->pdata[i - 2]),
            y = group_of(groups, trial->alike->pdata[i - 1]);
        if (x != y && !are_apart(trial, groups, MIN(x, y), MAX(x, y)))
            groups[MAX(x, y)] = MIN(x, y);
    }
    return groups;
}

static bool is_misnamed(const Trial *trial, const int *groups, Dim symbol) {
    for (int earlier = 0; earlier < symbol->number; earlier++)
        if (groups[earlier] == earlier &&
            interner_symbol(trial->interner, earlier)->text == symbol->text &&
            are_apart(trial, groups, earlier, symbol->number))
            return true;
    return false;
}

void trial_conclude(Trial *trial, DeclaredInput *inputs, Interner *interner) {
    g_autofree int *groups = find_groups(trial);
    g_autofree const char **names = g_new0(const char *, trial->symbols + 1);
    for (guint i = 0; i < trial->inputs->len; i++)
        for (int axis = 0; axis < inputs[i].rank; axis++) {
            Dim symbol = g_array_index(trial->inputs, Shape, i).dims[axis];
            if (symbol->op != EXPR_SYMBOL || !inputs[i].symbols[axis])
                continue;
            int group = group_of(groups, symbol);
            if (group == symbol->number && is_misnamed(trial, groups, symbol)) {
                g_autofree char *name = g_strdup_printf("%s_%d", inputs[i].name, axis);
                names[group] = interner_text(interner, name);
            }
            inputs[i].symbols[axis] = names[group] ?: inputs[i].symbols[axis];
            inputs[i].keys[axis] = 1 + group;
        }
}
