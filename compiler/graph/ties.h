/* How the free sizes of a model's inputs depend on each other, as far as its checks show: that a
 * mask is as long as the cache and the new tokens together. This is advice for choosing sizes and
 * symbols, and never replaces a check. */
#pragma once

#include "compiler/graph/graph.h"

typedef struct {
    GHashTable *sums;    /* from a tied symbol to its size, a sum of multiples of untied symbols */
    GHashTable *leaders; /* from each symbol of the inputs to the first that has its name */
    GHashTable *batches; /* from the symbols of inputs' first axes to 1 */
    GPtrArray *apart;    /* pairs of symbols that have one name, and were found to differ */
} Ties;

/* The graph's inputs must be complete. */
Ties ties_new(const Graph *graph);
void ties_clear(Ties *ties);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Ties, ties_clear)

/* The expression over untied symbols. */
Expr ties_apply(const Ties *ties, Expr x);

/* The expression if all symbols of one name were one. */
Expr ties_by_name(const Ties *ties, Expr x);

/* Ties a size so that the condition holds, if it needs that. Only a condition that is `certain` to
 * be checked ties a size to a constant. */
void ties_learn(Ties *ties, Expr condition, bool certain);

/* Appends the node's checks that depend on sizes alone. A checked index counts at the node's last
 * point, where one that counts positions is greatest. */
void node_size_conditions(const Node *node, GPtrArray *conditions);

enum { MOST_LINEAR_TERMS = 8 };

/* constant + the sum of factors[i] * symbols[i] */
typedef struct {
    int count;
    Dim symbols[MOST_LINEAR_TERMS];
    int64_t factors[MOST_LINEAR_TERMS], constant;
} Linear;

/* False unless it has that form, with modest numbers. */
bool dim_to_linear(Dim dim, Linear *linear);
