/* Runs a forest of decision trees: see NODE_FOREST in hone's graph. */
#ifndef HONE_FOREST_H
#define HONE_FOREST_H

#include "hone_program.h"
#include "hone_trees.h"

#include <math.h>

enum { HONE_VOTES_SUM, HONE_VOTES_MIN, HONE_VOTES_MAX };

/* So many pairs of a row and a tree go down together, a level at a time. Their loads overlap, and
 * no branch depends on the data. */
enum { HONE_WALKS = 256 };

typedef struct {
    double *y;
    const void *x;
    const int32_t *roots;
    const hone_tree_test *tests;
    const hone_tree_vote *votes;
    const double *wide_limits; /* NULL if x is f32 */
    int64_t features, trees, targets;
    int combine;
} hone_forest;

typedef struct {
    int64_t row; /* the offset of its features */
    int32_t place, slot;
} hone_walk;

/* Leaves each walk's last place in its slot of `ends`. */
static inline __attribute__((always_inline)) void hone_forest_descend(const hone_forest *forest,
                                                                      hone_walk *walks,
                                                                      int64_t count, int32_t *ends,
                                                                      int wide) {
    const hone_tree_test *tests = forest->tests;
    const double *limits = forest->wide_limits, *doubles = forest->x;
    const float *floats = forest->x;
    while (count > 0) {
        hone_walk *kept = walks;
        for (int64_t i = 0; i < count; i++) {
            hone_walk walk = walks[i];
            const hone_tree_test *test = &tests[walk.place];
            int64_t at = walk.row + (test->feature >> 1);
            unsigned within = wide ? doubles[at] <= limits[walk.place] : floats[at] <= test->limit;
            unsigned missing = wide ? doubles[at] != doubles[at] : floats[at] != floats[at];
            ends[walk.slot] = walk.place = test->next[(within | (missing & test->feature)) ^ 1];
            *kept = walk;
            kept += walk.place >= 0;
        }
        count = kept - walks;
    }
}

static inline void hone_forest_count(const hone_tree_vote *vote, int combine, double *y) {
    do {
        double *total = &y[vote->target];
        *total = combine == HONE_VOTES_SUM   ? *total + vote->weight
                 : combine == HONE_VOTES_MIN ? fmin(*total, vote->weight)
                                             : fmax(*total, vote->weight);
    } while (vote++->more);
}

/* Votes are counted in the order of the trees, so a row's result is the same in any batch. */
static void hone_forest_block(const hone_forest *forest, int64_t first_row, int64_t rows,
                              int64_t first_tree, int64_t trees) {
    hone_walk walks[HONE_WALKS];
    int32_t ends[HONE_WALKS], slot = 0;
    int64_t count = 0;
    for (int64_t tree = first_tree; tree < first_tree + trees; tree++) {
        int32_t root = forest->roots[tree];
        for (int64_t row = first_row; row < first_row + rows; row++, slot++) {
            walks[count] = (hone_walk){row * forest->features, ends[slot] = root, slot};
            count += root >= 0;
        }
    }
    if (forest->wide_limits)
        hone_forest_descend(forest, walks, count, ends, 1);
    else
        hone_forest_descend(forest, walks, count, ends, 0);
    for (const int32_t *end = ends; end < ends + slot;)
        for (int64_t row = first_row; row < first_row + rows; row++)
            hone_forest_count(&forest->votes[~*end++], forest->combine,
                              forest->y + row * forest->targets);
}

/* The body of a loop over rows, whose only tensor is the hone_forest. */
static int hone_forest_rows(void *const *tensors, const int64_t *symbols, hone_tile tile) {
    (void)symbols;
    const hone_forest *forest = tensors[0];
    for (int64_t i = tile.first_row * forest->targets; i < tile.end_row * forest->targets; i++)
        forest->y[i] = forest->combine == HONE_VOTES_SUM ? 0 : NAN;
    for (int64_t row = tile.first_row; row < tile.end_row; row += HONE_WALKS) {
        int64_t rows = tile.end_row - row < HONE_WALKS ? tile.end_row - row : HONE_WALKS;
        int64_t step = HONE_WALKS / rows;
        for (int64_t tree = 0; tree < forest->trees; tree += step)
            hone_forest_block(forest, row, rows, tree,
                              forest->trees - tree < step ? forest->trees - tree : step);
    }
    return 0;
}

#endif
