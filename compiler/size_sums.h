/* What compiling and `hone bench` both need in order to choose free sizes. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum { MOST_SUM_TERMS = 8 };

/* sizes[total] = constant + the sum of factors[i] * sizes[terms[i]], where factors are positive and
 * no term is another sum's total. */
typedef struct {
    int total, count;
    int terms[MOST_SUM_TERMS];
    int64_t factors[MOST_SUM_TERMS], constant;
} SizeSum;

/* Changes sizes that are not `given` until the sums hold: totals first, and then terms, the last
 * first. Returns whether they do hold. */
bool sums_complete(const GArray *sums, int64_t *sizes, const bool *given, int count);

/* The input of the spelling INPUT:AXIS, and its axis, which may be negative; else NULL. */
char *axis_split(const char *spelling, int64_t *axis);

/* Whether the spelling is an input's name or its position. */
bool input_is_called(const char *name, int position, const char *spelling);
