/* What a plan decides, in a few words. */
#pragma once

#include "base/json.h"

/* Gives a row of the `plans` view a `summary`, such as "12 chains, 40 int8, 3 w8". It is null if
 * the plan decides nothing above its layers. */
void plan_summarize(json_t *row);
