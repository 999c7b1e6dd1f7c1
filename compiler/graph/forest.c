/* Every kind of split becomes tests of one kind, x <= limit, in tables that are constants. */
#include "compiler/graph/forest.h"

#include "compiler/graph/edit.h"
#include "compiler/runtime/hone_trees.h"

#include <math.h>
#include <stdlib.h>

Forest forest_new(void) {
    return (Forest){.splits = g_array_new(FALSE, FALSE, sizeof(Split)),
                    .votes = g_array_new(FALSE, FALSE, sizeof(Vote)),
                    .roots = g_array_new(FALSE, FALSE, sizeof(int64_t)),
                    .members = g_array_new(FALSE, FALSE, sizeof(double)),
                    .reducer = REDUCE_SUM};
}

void forest_clear(Forest *forest) {
    g_array_unref(forest->splits);
    g_array_unref(forest->votes);
    g_array_unref(forest->roots);
    g_array_unref(forest->members);
}

static const Split *split_at(const Forest *forest, int64_t number) {
    return &g_array_index(forest->splits, Split, number);
}

static bool is_place(const Forest *forest, int64_t place) {
    return place < 0 ? ~place < forest->leaves : place < forest->splits->len;
}

static bool check_numbers(Builder *b, const Forest *forest) {
    if (MAX(MAX(forest->splits->len, forest->votes->len), forest->members->len) > FOREST_MOST ||
        forest->leaves > FOREST_MOST || forest->targets > FOREST_MOST)
        build_fail(b, HONE_UNSUPPORTED, "the trees have more than %d nodes, votes or targets",
                   FOREST_MOST);
    bool places = true, features = true, votes = true;
    for (guint i = 0; i < forest->splits->len; i++) {
        const Split *split = split_at(forest, i);
        places &= is_place(forest, split->yes) && is_place(forest, split->no);
        features &= split->feature >= 0 && split->feature < FOREST_MOST;
    }
    for (guint i = 0; i < forest->roots->len; i++)
        places &= is_place(forest, g_array_index(forest->roots, int64_t, i));
    for (guint i = 0; i < forest->votes->len; i++) {
        const Vote *vote = &g_array_index(forest->votes, Vote, i);
        places &= vote->leaf >= 0 && vote->leaf < forest->leaves;
        votes &= vote->target >= 0 && vote->target < forest->targets;
    }
    build_expect(b, forest->targets > 0 && forest->roots->len > 0, "it has no trees or no targets");
    build_expect(b, places, "a tree refers to a node that it lacks");
    build_expect(b, features, "the number of a feature is out of range");
    return build_expect(b, votes, "a leaf votes for a target or class that is out of range");
}

/* Takes away the splits that none leads to, until none is left. */
static bool is_acyclic(const Forest *forest) {
    guint count = forest->splits->len, freed = 0;
    g_autofree guint *parents = g_new0(guint, count + 1), *queue = g_new(guint, count + 1);
    for (guint i = 0; i < 2 * count; i++) {
        int64_t child = i % 2 ? split_at(forest, i / 2)->yes : split_at(forest, i / 2)->no;
        if (child >= 0)
            parents[child]++;
    }
    for (guint i = 0; i < count; i++)
        if (parents[i] == 0)
            queue[freed++] = i;
    for (guint i = 0; i < 2 * freed; i++) {
        const Split *split = split_at(forest, queue[i / 2]);
        int64_t child = i % 2 ? split->yes : split->no;
        if (child >= 0 && --parents[child] == 0)
            queue[freed++] = (guint)child;
    }
    return freed == count;
}

typedef struct {
    const Forest *forest;
    GArray *tests;        /* of hone_tree_test: one for each split, and then those of sets */
    GArray *limits;       /* of double: one for each test */
    GArray *votes;        /* of hone_tree_vote */
    int32_t *first_votes; /* of each leaf */
} Tables;

static bool counts(const Forest *forest, const Vote *vote) {
    return vote->weight != 0 || forest->reducer != REDUCE_SUM;
}

/* The first vote changes nothing, and serves every leaf that has no other. */
static void list_votes(Tables *tables) {
    const Forest *forest = tables->forest;
    const Vote *votes = (const Vote *)forest->votes->data;
    g_autofree int32_t *left = g_new0(int32_t, forest->leaves + 1);
    for (guint i = 0; i < forest->votes->len; i++)
        left[votes[i].leaf] += counts(forest, &votes[i]);
    int32_t total = 1;
    for (int64_t leaf = 0; leaf < forest->leaves; leaf++) {
        tables->first_votes[leaf] = left[leaf] ? total : 0;
        total += left[leaf];
    }
    hone_tree_vote *table = (hone_tree_vote *)g_array_set_size(tables->votes, total)->data;
    table[0].weight = forest->reducer == REDUCE_SUM ? 0 : NAN;
    g_autofree int32_t *placed = g_new0(int32_t, forest->leaves + 1);
    for (guint i = 0; i < forest->votes->len; i++) {
        int64_t leaf = votes[i].leaf;
        if (counts(forest, &votes[i]))
            table[tables->first_votes[leaf] + placed[leaf]++] =
                (hone_tree_vote){votes[i].weight, (int32_t)votes[i].target, --left[leaf] > 0};
    }
}

static int32_t place_in_tables(const Tables *tables, int64_t place) {
    return place < 0 ? ~tables->first_votes[~place] : (int32_t)place;
}

/* The limit for x < value. Nothing is within a limit of NaN. */
static double just_below(double value) {
    return value == -INFINITY ? NAN : nextafter(value, -INFINITY);
}

static float rounded_down(double limit) {
    float nearest = (float)limit;
    return nearest > limit ? nextafterf(nearest, -INFINITY) : nearest;
}

typedef struct {
    int64_t feature;
    double limit;
    int32_t within, beyond;
    bool missing_is_within;
} Test;

static int32_t put_test(Tables *tables, guint number, Test test) {
    g_array_set_size(tables->tests, MAX(tables->tests->len, number + 1));
    g_array_set_size(tables->limits, tables->tests->len);
    g_array_index(tables->limits, double, number) = test.limit;
    g_array_index(tables->tests, hone_tree_test, number) =
        (hone_tree_test){(uint32_t)test.feature * 2 + test.missing_is_within,
                         rounded_down(test.limit),
                         {test.within, test.beyond}};
    return (int32_t)number;
}

static int32_t add_test(Tables *tables, Test test) {
    return put_test(tables, tables->tests->len, test);
}

/* A binary search of sorted members. */
static int32_t add_search(Tables *tables, int64_t feature, const double *members, guint count,
                          int32_t found, int32_t absent) {
    if (count == 0)
        return absent;
    guint half = count / 2;
    int32_t less = add_search(tables, feature, members, half, found, absent);
    int32_t more = add_search(tables, feature, members + half + 1, count - half - 1, found, absent);
    int32_t at_most =
        add_test(tables, (Test){feature, just_below(members[half]), less, found, false});
    return add_test(tables, (Test){feature, members[half], at_most, more, false});
}

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The test that sets NaN apart, before a search. A value of NaN is an empty set in any mode. */
static Test membership_test(Tables *tables, const Split *split, int32_t yes, int32_t no) {
    bool listed = split->mode == SPLIT_MEMBER, opposite = split->mode == SPLIT_NEQ;
    guint count = listed ? split->member_count : !isnan(split->value);
    g_autofree double *members = g_new(double, count + 1);
    for (guint i = 0; i < count; i++)
        members[i] = listed
                         ? g_array_index(tables->forest->members, double, split->first_member + i)
                         : split->value;
    qsort(members, count, sizeof *members, compare_doubles);
    int32_t search = add_search(tables, split->feature, members, count, opposite ? no : yes,
                                opposite ? yes : no);
    return (Test){split->feature, INFINITY, search, opposite || split->missing_is_true ? yes : no,
                  false};
}

static Test first_test(Tables *tables, const Split *split) {
    int32_t yes = place_in_tables(tables, split->yes), no = place_in_tables(tables, split->no);
    if (split->mode >= SPLIT_EQ || isnan(split->value))
        return membership_test(tables, split, yes, no);
    bool strict = split->mode == SPLIT_LT || split->mode == SPLIT_GTE;
    double limit = strict ? just_below(split->value) : split->value;
    return split->mode <= SPLIT_LT
               ? (Test){split->feature, limit, yes, no, split->missing_is_true}
               : (Test){split->feature, limit, no, yes, !split->missing_is_true};
}

/* Takes the array. A row of the constant is one of its elements. */
static Value *table_from(Builder *b, GArray *array, DType dtype) {
    Shape shape = *SHAPE(build_dim(b, array->len),
                         build_dim(b, g_array_get_element_size(array) / dtype_info(dtype)->size));
    return value_from_memory(b->graph, dtype, &shape, g_array_free(array, FALSE));
}

static GArray *table_new(guint element_size, guint count) {
    return g_array_set_size(g_array_sized_new(FALSE, TRUE, element_size, count + 1), count);
}

Value *build_forest(Builder *b, Value *x, const Forest *forest) {
    if (!builder_ready(b, x) ||
        !build_expect(b, x->shape.rank == 2, "the input must have rank 2") ||
        !check_numbers(b, forest) || !build_expect(b, is_acyclic(forest), "a tree has a cycle"))
        return b->nothing;
    g_autofree int32_t *first_votes = g_new0(int32_t, forest->leaves + 1);
    Tables tables = {forest, table_new(sizeof(hone_tree_test), forest->splits->len),
                     table_new(sizeof(double), 0), table_new(sizeof(hone_tree_vote), 0),
                     first_votes};
    list_votes(&tables);
    int64_t features = 0;
    for (guint i = 0; i < forest->splits->len; i++) {
        put_test(&tables, i, first_test(&tables, split_at(forest, i)));
        features = MAX(features, split_at(forest, i)->feature + 1);
    }
    GArray *roots = table_new(sizeof(int32_t), forest->roots->len);
    for (guint i = 0; i < roots->len; i++)
        g_array_index(roots, int32_t, i) =
            place_in_tables(&tables, g_array_index(forest->roots, int64_t, i));
    build_require(b, expr_le(build_dim(b, features), x->shape.dims[1]),
                  "the input has fewer features than the trees use");
    bool wide = x->dtype == DTYPE_F64;
    Value *operands[5];
    operands[0] = wide ? x : build_cast(b, x, DTYPE_F32);
    operands[1] = table_from(b, roots, DTYPE_I32);
    operands[2] = table_from(b, tables.tests, DTYPE_I32);
    operands[3] = table_from(b, tables.votes, DTYPE_I64);
    operands[4] = table_from(b, tables.limits, DTYPE_F64);
    Node node = {
        .kind = NODE_FOREST, .inputs = operands, .operands = 4 + wide, .reducer = forest->reducer};
    Value *y =
        builder_emit(b, node, DTYPE_F64, SHAPE(x->shape.dims[0], build_dim(b, forest->targets)));
    if (forest->reducer == REDUCE_SUM)
        return y;
    Expr total = value_load(y);
    return build_map(b, &y->shape,
                     expr_select(expr_unary(EXPR_IS_NAN, total), expr_like(total, 0), total));
}
