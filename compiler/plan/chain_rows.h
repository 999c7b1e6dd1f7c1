/* Setting what a plan says of chains. */
#pragma once

#include "compiler/plan/chains.h"
#include "compiler/plan/plan.h"

/* The rows of a band, or 0 for layers apart. */
void plan_set_band(Plan *plan, const Chain *chain, int64_t rows);

/* Sets every band to 0. */
void plan_keep_apart(Plan *plan, const Program *program);
