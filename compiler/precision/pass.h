/* The pass that follows the decisions of precision.h. */
#pragma once

#include "compiler/graph/builder.h"

/* Whether the decisions, which may be NULL, leave the pass anything to do. */
bool decides_precision(const json_t *decisions);

void round_layers(Builder *b);
