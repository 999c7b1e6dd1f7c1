/* The tree ensembles of ai.onnx.ml. */
#include "compiler/graph/forest.h"
#include "compiler/readers/onnx/operators/scores.h"

#include <math.h>
#include <string.h>

/* Numbered as TreeEnsemble numbers them. */
enum { AVERAGE, SUM, LEAST, GREATEST, AGGREGATES };
static const Reducer REDUCERS[] = {REDUCE_SUM, REDUCE_SUM, REDUCE_MIN, REDUCE_MAX};

enum { LEAF = SPLIT_MODES };

static void expect_length(Op *op, const char *name, int64_t length, int64_t wanted) {
    build_expect(op->b, length == wanted,
                 "%s has %" G_GINT64_FORMAT " entries, where %" G_GINT64_FORMAT " are needed", name,
                 length, wanted);
}

static const int64_t *integers(Op *op, const char *name, int64_t count) {
    Ints list = attr_ints(op, name);
    expect_length(op, name, list.count, count);
    return list.at;
}

static const Value *reals(Op *op, const char *name, int64_t count) {
    const Value *list = attr_list(op, name);
    expect_length(op, name, list_length(list), count);
    return list;
}

static double real_at(const Value *list, int64_t i) {
    return dtype_load(list->dtype, list->data, i);
}

/* What both forms list for each node. */
typedef struct {
    int count;
    const int64_t *features, *yes, *no, *missing; /* the last may be NULL */
    const Value *values;
} Nodes;

static Nodes read_nodes(Op *op, const char *values) {
    static const char MISSING[] = "nodes_missing_value_tracks_true";
    Ints features = attr_ints(op, "nodes_featureids");
    Nodes nodes = {features.count, .features = features.at};
    nodes.yes = integers(op, "nodes_truenodeids", nodes.count);
    nodes.no = integers(op, "nodes_falsenodeids", nodes.count);
    nodes.missing = attr_ints(op, MISSING).count ? integers(op, MISSING, nodes.count) : NULL;
    nodes.values = reals(op, values, nodes.count);
    attr_ignore(op, "nodes_hitrates");
    attr_ignore(op, "nodes_hitrates_as_tensor");
    return nodes;
}

static Split split_from(const Nodes *nodes, int i, SplitMode mode, int64_t yes, int64_t no) {
    return (Split){.mode = mode,
                   .missing_is_true = nodes->missing && nodes->missing[i],
                   .feature = nodes->features[i],
                   .yes = yes,
                   .no = no,
                   .value = real_at(nodes->values, i)};
}

static Value *aggregate(Op *op, Forest *forest, int function) {
    forest->reducer = REDUCERS[function];
    Value *y = build_forest(op->b, feature_rows(op->b, op->in[0]), forest);
    return function == AVERAGE ? build_with(op->b, EXPR_DIV, y, forest->roots->len) : y;
}

/* ---- The older form, in which a node is known by its tree's id and its own ---- */

typedef struct {
    int64_t tree, node;
    int64_t place;
} NodeId;

static guint hash_id(const void *key) {
    const NodeId *id = key;
    return (guint)id->tree * 2654435761U + (guint)id->node;
}

static gboolean same_id(const void *a, const void *b) {
    const NodeId *first = a, *second = b;
    return first->tree == second->tree && first->node == second->node;
}

/* Past every split if there is no such node, which the builder refuses. */
static int64_t find_place(GHashTable *ids, int64_t tree, int64_t node) {
    const NodeId *id = g_hash_table_lookup(ids, &(NodeId){tree, node, 0});
    return id ? id->place : INT64_MAX;
}

static int mode_named(Builder *b, ProtobufCBinaryData name) {
    static const char *const NAMES[] = {[SPLIT_LEQ] = "BRANCH_LEQ",
                                        [SPLIT_LT] = "BRANCH_LT",
                                        [SPLIT_GTE] = "BRANCH_GTE",
                                        [SPLIT_GT] = "BRANCH_GT",
                                        [SPLIT_EQ] = "BRANCH_EQ",
                                        [SPLIT_NEQ] = "BRANCH_NEQ",
                                        [LEAF] = "LEAF"};
    for (int mode = 0; mode <= LEAF; mode++)
        if (NAMES[mode] && strlen(NAMES[mode]) == name.len &&
            memcmp(NAMES[mode], name.data, name.len) == 0)
            return mode;
    build_fail(b, HONE_INPUT, "nodes_modes holds an unknown mode");
    return LEAF;
}

/* Returns the set of NodeId. A tree's root is the first of its nodes in the list. */
static GHashTable *read_named_nodes(Op *op, Forest *forest) {
    GHashTable *ids = g_hash_table_new_full(hash_id, same_id, g_free, NULL);
    Nodes nodes = read_nodes(op, "nodes_values");
    const int64_t *trees = integers(op, "nodes_treeids", nodes.count);
    const int64_t *numbers = integers(op, "nodes_nodeids", nodes.count);
    const AttributeProto *modes = attr_find(op, "nodes_modes", ATTRIBUTE(STRINGS), NULL);
    expect_length(op, "nodes_modes", modes ? (int64_t)modes->n_strings : 0, nodes.count);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_int64_hash, g_int64_equal);
    int64_t splits = 0;
    for (int i = 0; modes && i < nodes.count && !op->b->error; i++) {
        bool leaf = mode_named(op->b, modes->strings[i]) == LEAF;
        NodeId id = {trees[i], numbers[i], leaf ? ~forest->leaves++ : splits++};
        build_expect(op->b, g_hash_table_add(ids, g_memdup2(&id, sizeof id)),
                     "two nodes of a tree have the same id");
        if (g_hash_table_add(seen, (void *)&trees[i]))
            g_array_append_val(forest->roots, id.place);
    }
    for (int i = 0; modes && i < nodes.count && !op->b->error; i++) {
        int mode = mode_named(op->b, modes->strings[i]);
        if (mode == LEAF)
            continue;
        Split split = split_from(&nodes, i, mode, find_place(ids, trees[i], nodes.yes[i]),
                                 find_place(ids, trees[i], nodes.no[i]));
        g_array_append_val(forest->splits, split);
    }
    return ids;
}

/* `names` are the attributes of the votes' targets, trees, nodes and weights. */
static void read_named_forest(Op *op, const char *const *names, Forest *forest) {
    g_autoptr(GHashTable) ids = read_named_nodes(op, forest);
    Ints targets = attr_ints(op, names[0]);
    const int64_t *trees = integers(op, names[1], targets.count);
    const int64_t *nodes = integers(op, names[2], targets.count);
    const Value *weights = reals(op, names[3], targets.count);
    for (int i = 0; i < targets.count && !op->b->error; i++) {
        int64_t place = find_place(ids, trees[i], nodes[i]);
        Vote vote = {~place, targets.at[i], real_at(weights, i)};
        /* Some converters give weights to splits too, which no row can end at. */
        if (place < 0 || place == INT64_MAX)
            g_array_append_val(forest->votes, vote);
    }
}

static Value *add_base_values(Builder *b, Value *scores, Value *base) {
    if (base)
        scores = build_binary(b, EXPR_ADD, scores, build_cast(b, build_ravel(b, base), DTYPE_F64));
    return build_cast(b, scores, DTYPE_F32);
}

static Value *read_regressor(Builder *b, Op *op) {
    static const char *const VOTES[] = {"target_ids", "target_treeids", "target_nodeids",
                                        "target_weights"};
    static const int FUNCTIONS[] = {SUM, AVERAGE, LEAST, GREATEST};
    g_auto(Forest) forest = forest_new();
    read_named_forest(op, VOTES, &forest);
    forest.targets = attr_positive(op, "n_targets", 0);
    Value *base = attr_list(op, "base_values");
    if (base)
        expect_length(op, "base_values", list_length(base), forest.targets);
    int function = FUNCTIONS[attr_choice(op, "aggregate_function", "SUM", "AVERAGE", "MIN", "MAX")];
    return build_transformed(b, add_base_values(b, aggregate(op, &forest, function), base),
                             attr_transform(op));
}

/* Two classes usually have one score: that of the second, though it is filed under the first. It is
 * a probability if no weight is negative and no transform is to make it one, and else a margin. */
static Value *read_classifier(Builder *b, Op *op) {
    static const char *const VOTES[] = {"class_ids", "class_treeids", "class_nodeids",
                                        "class_weights"};
    Value *labels = attr_labels(op, "classlabels_int64s"), *base = attr_list(op, "base_values");
    Transform transform = attr_transform(op);
    g_auto(Forest) forest = forest_new();
    read_named_forest(op, VOTES, &forest);
    bool single = list_length(labels) == 2;
    bool probability = transform == TRANSFORM_NONE || transform == TRANSFORM_PROBIT;
    for (guint i = 0; i < forest.votes->len; i++) {
        single &= g_array_index(forest.votes, Vote, i).target == 0;
        probability &= g_array_index(forest.votes, Vote, i).weight >= 0;
    }
    forest.targets = single ? 1 : list_length(labels);
    if (single && list_length(base) == 2)
        base = build_narrow(b, build_ravel(b, base), 0, build_dim(b, 0), build_dim(b, 1));
    if (base)
        expect_length(op, "base_values", list_length(base), forest.targets);
    Value *scores = add_base_values(b, aggregate(op, &forest, SUM), base);
    op->out[1] = build_transformed(b, single ? build_both_scores(b, scores, probability) : scores,
                                   transform);
    return single ? build_binary_label(b, labels, scores, probability ? 0.5 : 0)
                  : build_best_label(b, labels, scores);
}

/* ---- TreeEnsemble, which lists splits and leaves apart and knows both by position ---- */

static int64_t numbered_place(int64_t number, bool leaf) {
    return number < 0 ? INT64_MAX : leaf ? ~number : number;
}

/* Each set ends with NaN. */
static void take_members(Op *op, const Value *sets, int64_t *next, Split *split, GArray *members) {
    build_expect(op->b, *next < list_length(sets), "membership_values has too few sets");
    split->first_member = members->len;
    while (*next < list_length(sets)) {
        double member = real_at(sets, (*next)++);
        if (isnan(member))
            break;
        g_array_append_val(members, member);
        split->member_count++;
    }
}

static void read_numbered_splits(Op *op, Forest *forest) {
    Nodes nodes = read_nodes(op, "nodes_splits");
    const int64_t *yes_leaf = integers(op, "nodes_trueleafs", nodes.count);
    const int64_t *no_leaf = integers(op, "nodes_falseleafs", nodes.count);
    const Value *modes = reals(op, "nodes_modes", nodes.count);
    const Value *sets = attr_list(op, "membership_values");
    int64_t next_member = 0;
    for (int i = 0; i < nodes.count && !op->b->error; i++) {
        double mode = real_at(modes, i);
        if (!build_expect(op->b, mode >= 0 && mode < SPLIT_MODES,
                          "nodes_modes holds an unknown mode"))
            return;
        Split split =
            split_from(&nodes, i, (SplitMode)mode, numbered_place(nodes.yes[i], yes_leaf[i]),
                       numbered_place(nodes.no[i], no_leaf[i]));
        if (split.mode == SPLIT_MEMBER)
            take_members(op, sets, &next_member, &split, forest->members);
        g_array_append_val(forest->splits, split);
    }
}

static Value *read_ensemble(Builder *b, Op *op) {
    g_auto(Forest) forest = forest_new();
    read_numbered_splits(op, &forest);
    Ints targets = attr_ints(op, "leaf_targetids"), roots = attr_ints(op, "tree_roots");
    const Value *weights = reals(op, "leaf_weights", targets.count);
    for (int i = 0; i < targets.count && !b->error; i++)
        g_array_append_vals(forest.votes, &(Vote){i, targets.at[i], real_at(weights, i)}, 1);
    for (int i = 0; i < roots.count; i++)
        g_array_append_vals(forest.roots, &(int64_t){numbered_place(roots.at[i], false)}, 1);
    forest.leaves = targets.count;
    forest.targets = attr_positive(op, "n_targets", 0);
    int64_t function = attr_int(op, "aggregate_function", SUM);
    int64_t transform = attr_int(op, "post_transform", TRANSFORM_NONE);
    build_expect(b, dtype_is_float(op->in[0]->dtype), "the input must be of floats");
    build_expect(b, function >= 0 && function < AGGREGATES, "aggregate_function is unknown");
    if (!build_expect(b, transform >= 0 && transform < TRANSFORM_LIMIT,
                      "post_transform is unknown"))
        return b->nothing;
    Value *y = build_cast(b, aggregate(op, &forest, (int)function), working_type(op->in[0]->dtype));
    return build_cast(b, build_transformed(b, y, transform), op->in[0]->dtype);
}

const OpRow TREE_OPS[] = {
    {"ai.onnx.ml.TreeEnsemble", 5, read_ensemble, 1, 1, 0},
    {"ai.onnx.ml.TreeEnsembleClassifier", 1, read_classifier, 1, 1, 0},
    {"ai.onnx.ml.TreeEnsembleRegressor", 1, read_regressor, 1, 1, 0},
    {0},
};
