/* What a formula needs wherever it stands in a graph. */
#pragma once

#include "compiler/graph/builder.h"
#include "ir/formula/formula.h"

enum { MAX_FORMULA_FILE_BYTES = 1 << 20 };

/* Requires its free sizes and all its extents to be at least 1. symbols[i] is the graph's Dim for
 * the formula's symbol i. */
void require_formula_extents(Builder *b, const Formula *formula, const Dim *symbols);
