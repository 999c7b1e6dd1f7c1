/* An einsum whose inputs' shapes are given, as x0=2x3x4 x1=4x5, in place of a size for each letter.
 */
#pragma once

#include "base/error.h"

bool einsum_has_shapes(char *const *pairs);

/* The same contraction with only letters, and a size for each. `...` becomes letters, and an axis
 * of size 1 that is broadcast leaves its input. */
char *einsum_from_shapes(const char *subscripts, char *const *pairs, GError **error);
