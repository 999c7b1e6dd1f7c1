/* Forests of decision trees. A place in a tree is the number of a split, or if negative, the
 * complement of the number of a leaf. */
#pragma once

#include "compiler/graph/builder.h"

/* Of splits, leaves, votes, members of sets, features and targets alike. */
enum { FOREST_MOST = 1 << 27 };

/* Numbered as ONNX's TreeEnsemble numbers them. */
typedef enum {
    SPLIT_LEQ,
    SPLIT_LT,
    SPLIT_GTE,
    SPLIT_GT,
    SPLIT_EQ,
    SPLIT_NEQ,
    SPLIT_MEMBER,
    SPLIT_MODES,
} SplitMode;

typedef struct {
    SplitMode mode;
    bool missing_is_true; /* NaN goes to `yes`, as it always does for SPLIT_NEQ */
    int64_t feature, yes, no;
    double value;
    guint first_member, member_count; /* for SPLIT_MEMBER */
} Split;

typedef struct {
    int64_t leaf, target;
    double weight;
} Vote;

typedef struct {
    GArray *splits;  /* of Split */
    GArray *votes;   /* of Vote, in any order */
    GArray *roots;   /* of int64_t: places */
    GArray *members; /* of double, none of them NaN */
    int64_t leaves, targets;
    Reducer reducer; /* of each target's votes: SUM, MIN or MAX */
} Forest;

Forest forest_new(void);
void forest_clear(Forest *forest);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Forest, forest_clear)

/* x[rows,features] -> f64[rows,targets], where a target without votes is 0. Features other than f64
 * are taken as f32. Checks every number in the forest, and that no path comes back on itself. */
Value *build_forest(Builder *b, Value *x, const Forest *forest);
