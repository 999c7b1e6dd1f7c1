#include "compiler/graph/ties.h"

#include "compiler/graph/edit.h"

/* Choices between sizes are made as they would be if every size were this one. */
enum { ORDINARY_SIZE = 24, LARGEST_CONDITION = 2000, DEEPEST_UNFOLDING = 12 };

Ties ties_new(const Graph *graph) {
    Ties ties = {g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL),
                 g_hash_table_new(NULL, NULL), g_ptr_array_new()};
    g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < graph->main->parameters->len; i++) {
        const Shape *shape = &((const Value *)graph->main->parameters->pdata[i])->shape;
        for (int axis = 0; axis < shape->rank; axis++) {
            Dim size = shape->dims[axis];
            if (size->op != EXPR_SYMBOL)
                continue;
            void *leader =
                (size->text ? g_hash_table_lookup(named, size->text) : NULL) ?: (void *)size;
            g_hash_table_insert(named, (void *)size->text, leader);
            g_hash_table_insert(ties.leaders, (void *)size, leader);
            if (axis == 0 && shape->rank > 1)
                g_hash_table_insert(ties.batches, (void *)size, (void *)expr_like(size, 1));
        }
    }
    return ties;
}

void ties_clear(Ties *ties) {
    g_hash_table_unref(ties->sums);
    g_hash_table_unref(ties->leaders);
    g_hash_table_unref(ties->batches);
    g_ptr_array_unref(ties->apart);
}

static Expr replace_symbol(Expr x, void *table) {
    return (x->op == EXPR_SYMBOL ? g_hash_table_lookup(table, x) : NULL) ?: x;
}

static Expr replace_symbols(Expr x, GHashTable *table) {
    return x->uses & USES_SYMBOL ? expr_rewrite(x, replace_symbol, table) : x;
}

Expr ties_apply(const Ties *ties, Expr x) {
    return replace_symbols(x, ties->sums);
}

Expr ties_by_name(const Ties *ties, Expr x) {
    return replace_symbols(x, ties->leaders);
}

static bool is_modest(Dim dim) {
    return dim->op == EXPR_CONST && dim->low > INT32_MIN && dim->high < INT32_MAX;
}

static bool add_terms(Dim dim, Linear *linear) {
    if (dim->op == EXPR_ADD)
        return add_terms(dim->args[0], linear) && add_terms(dim->args[1], linear);
    if (is_modest(dim)) {
        linear->constant += dim->constant.integer;
        return true;
    }
    bool scaled = dim->op == EXPR_MUL && is_modest(dim->args[1]);
    Dim symbol = scaled ? dim->args[0] : dim;
    if (symbol->op != EXPR_SYMBOL || linear->count == MOST_LINEAR_TERMS)
        return false;
    linear->symbols[linear->count] = symbol;
    linear->factors[linear->count++] = scaled ? dim->args[1]->constant.integer : 1;
    return true;
}

bool dim_to_linear(Dim dim, Linear *linear) {
    *linear = (Linear){0};
    return add_terms(dim, linear);
}

static Expr to_ordinary(Expr x, G_GNUC_UNUSED void *context) {
    return x->op == EXPR_SYMBOL ? expr_like(x, ORDINARY_SIZE) : x;
}

static int64_t ordinary_value(Expr x) {
    return expr_rewrite(x, to_ordinary, NULL)->constant.integer;
}

/* A floor is taken not to be reached. A choice between equals is left open. */
static Expr make_choice(Expr x, G_GNUC_UNUSED void *context) {
    if (x->op == EXPR_SELECT)
        return x->args[ordinary_value(x->args[0]) ? 1 : 2];
    if ((x->op != EXPR_MIN && x->op != EXPR_MAX) || x->dtype != DTYPE_I64)
        return x;
    if (x->op == EXPR_MAX && x->args[1]->op == EXPR_CONST)
        return x->args[0];
    int64_t first = ordinary_value(x->args[0]), second = ordinary_value(x->args[1]);
    return first == second ? x : x->args[(first < second) == (x->op == EXPR_MAX)];
}

static void bind(Ties *ties, Dim symbol, Dim size) {
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, ties->sums);
    for (void *sum; g_hash_table_iter_next(&iterator, NULL, &sum);)
        g_hash_table_iter_replace(&iterator, (void *)expr_replace(sum, symbol, size));
    g_hash_table_insert(ties->sums, (void *)symbol, (void *)size);
}

static void note_apart(Ties *ties, const Linear *zero) {
    for (int i = 0; i < zero->count; i++)
        for (int j = 0; j < zero->count; j++)
            if (zero->factors[i] > 0 && zero->factors[j] < 0 &&
                ties_by_name(ties, zero->symbols[i]) == ties_by_name(ties, zero->symbols[j])) {
                g_ptr_array_add(ties->apart, (void *)zero->symbols[i]);
                g_ptr_array_add(ties->apart, (void *)zero->symbols[j]);
            }
}

/* Whether the term is a sum of multiples of the others, with none of them negative. */
static bool is_total(const Linear *zero, int term) {
    int64_t factor = zero->factors[term];
    bool total = zero->constant % factor == 0 &&
                 (zero->constant == 0 || (zero->constant < 0) != (factor < 0));
    for (int i = 0; i < zero->count; i++)
        total &=
            i == term || (zero->factors[i] % factor == 0 && (zero->factors[i] < 0) != (factor < 0));
    return total;
}

static void tie(Ties *ties, Dim difference, const Linear *zero) {
    int total = -1;
    for (int i = 0; i < zero->count; i++) {
        if (!g_hash_table_contains(ties->leaders, zero->symbols[i]))
            return;
        total = is_total(zero, i) ? i : total;
    }
    if (total < 0)
        return;
    if (!expr_is(ties_by_name(ties, difference), 0))
        note_apart(ties, zero);
    Dim size = expr_int(difference->interner, -zero->constant / zero->factors[total]);
    for (int i = 0; i < zero->count; i++)
        if (i != total)
            size = expr_add(
                size, dim_affine(zero->symbols[i], -zero->factors[i] / zero->factors[total], 0));
    if (!expr_is(size, 0))
        bind(ties, zero->symbols[total], size);
}

static void tie_namesakes(Ties *ties, Expr x) {
    g_autoptr(GPtrArray) symbols = expr_collect(x, EXPR_SYMBOL);
    g_autoptr(GHashTable) firsts = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < symbols->len; i++) {
        void *leader = (void *)ties_by_name(ties, symbols->pdata[i]);
        Dim first = g_hash_table_lookup(firsts, leader);
        if (first)
            bind(ties, symbols->pdata[i], first);
        else
            g_hash_table_insert(firsts, leader, symbols->pdata[i]);
    }
}

static bool has_choice(Expr x) {
    g_autoptr(GPtrArray) least = expr_collect(x, EXPR_MIN), greatest = expr_collect(x, EXPR_MAX);
    return least->len || greatest->len;
}

/* An inequality that ordinary sizes break is met with nothing to spare. */
static void learn_comparison(Ties *ties, Expr comparison, bool certain) {
    Dim exact = dim_affine(expr_sub(comparison->args[1], comparison->args[0]), 1,
                           -(comparison->op == EXPR_LT));
    Dim slack = expr_rewrite(exact, make_choice, NULL);
    bool equal = comparison->op == EXPR_EQ;
    Linear zero;
    if (!dim_to_linear(slack, &zero)) {
        if (equal && !has_choice(slack) && expr_is(ties_by_name(ties, slack), 0)) {
            tie_namesakes(ties, slack);
            return;
        }
        slack = replace_symbols(slack, ties->batches);
    }
    if (dim_to_linear(slack, &zero) && (equal || ordinary_value(slack) < 0) &&
        (zero.count > 1 || (certain && equal && slack == exact)))
        tie(ties, slack, &zero);
}

/* Sizes that broadcast are taken to be equal. */
void ties_learn(Ties *ties, Expr condition, bool certain) {
    condition = ties_apply(ties, condition);
    const Expr *args = condition->args;
    if (condition->op == EXPR_AND) {
        ties_learn(ties, args[0], certain);
        ties_learn(ties, args[1], certain);
    } else if (condition->op == EXPR_OR) {
        if (args[0]->op == EXPR_EQ && !expr_is(args[0]->args[1], 1))
            ties_learn(ties, args[0], certain);
    } else if (condition->op >= EXPR_EQ && condition->op <= EXPR_LE &&
               args[0]->dtype == DTYPE_I64) {
        learn_comparison(ties, condition, certain);
    }
}

static Expr unfold_index(Expr x, G_GNUC_UNUSED void *context) {
    return x->op == EXPR_LOAD && !dtype_is_float(x->dtype) ? unfold(x) : x;
}

static void add_condition(Expr condition, GPtrArray *conditions) {
    for (int depth = 0; depth < DEEPEST_UNFOLDING && condition->uses & USES_LOAD &&
                        condition->size <= LARGEST_CONDITION;
         depth++)
        condition = expr_rewrite(condition, unfold_index, NULL);
    if (!(condition->uses & ~USES_SYMBOL) && condition->size <= LARGEST_CONDITION)
        g_ptr_array_add(conditions, (void *)condition);
}

void node_size_conditions(const Node *node, GPtrArray *conditions) {
    if (node->kind == NODE_CHECK)
        add_condition(node->body, conditions);
    if (node->kind != NODE_MAP || !(node->body->uses & USES_CHECK))
        return;
    const Shape *shape = &node->outputs[0]->shape;
    Index last = {0};
    for (int axis = 0; axis < shape->rank; axis++)
        last.at[axis] = dim_affine(shape->dims[axis], 1, -1);
    g_autoptr(GPtrArray) checks = expr_collect(node->body, EXPR_CHECK);
    for (guint i = 0; i < checks->len; i++)
        add_condition(expr_substitute(((Expr)checks->pdata[i])->args[0], last.at, shape->rank),
                      conditions);
}
