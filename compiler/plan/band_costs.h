/* What a chain is likely to save, and with which rows. */
#pragma once

#include "compiler/plan/chains.h"

/* Sets the chain's `rows` and `usual`. Returns the cycles that the likeliest rows save, over all
 * threads; if that is not above 0, no rows are worth a race. */
double chain_choose_rows(Chain *chain, const Target *target, int threads, const int64_t *sample);
