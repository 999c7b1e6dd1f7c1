/* The tables of a forest of decision trees, as the compiler writes them into the weights. A place
 * in a tree is the number of a test, or if negative, the complement of that of a leaf's first vote.
 */
#ifndef HONE_TREES_H
#define HONE_TREES_H

#include <stdint.h>

typedef struct {
    uint32_t feature; /* twice its number, plus 1 if NaN counts as within the limit */
    float limit;      /* for f64 features, a table of doubles replaces it */
    int32_t next[2];  /* for a feature up to the limit, and for any other */
} hone_tree_test;

typedef struct {
    double weight;
    int32_t target;
    int32_t more; /* whether the next vote belongs to the same leaf */
} hone_tree_vote;

#endif
