/* From a result for each pair of classes to one for each class. The pairs are in the order (0,1),
 * (0,2) ... (1,2) ..., and there are at least two classes. */
#pragma once

#include "compiler/graph/builder.h"

int64_t pair_count(int64_t classes);

/* Of two different classes, in either order. */
int64_t pair_number(int64_t classes, int64_t one, int64_t other);

/* scores[rows,pairs] -> [rows,classes]: how many pairs each class wins. The first of a pair wins if
 * the score is above 0. */
Value *build_wins(Builder *b, Value *scores, int64_t classes);

/* chances[rows,pairs] of each pair's first class -> probabilities[rows,classes], by the second
 * method of Wu, Lin and Weng (2004). It stops where LIBSVM does, well short of convergence, since
 * that decides the third digit. */
Value *build_coupled(Builder *b, Value *chances, int64_t classes);
