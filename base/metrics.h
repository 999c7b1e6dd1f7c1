/* The numbers that a command, or another tuner, reported for a row of the records. */
#pragma once

#include "base/json.h"

/* Whether it has any but `seconds`. Its speed-up is then a gain in what may not be time. */
bool row_has_metrics(const json_t *row);

/* Those others as name=value pairs; NULL if there are none. */
char *row_spell_metrics(const json_t *row);
