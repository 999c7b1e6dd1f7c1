/* A formula's sizes, from the shapes that --shape gives its inputs. */
#pragma once

#include "compiler/readers/overrides.h"

/* Adds the sizes that follow from the shapes to `settings`, a zero-terminated array of SizeSetting.
 * Fails if no sizes give those shapes. The names last as long as the graph. */
bool formula_fit_shapes(Builder *b, const char *text, const InputOverrides *overrides,
                        GArray *settings);
