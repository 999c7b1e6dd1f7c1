/* How much of a program's work its tuned kernels do. */
#pragma once

#include "compiler/plan/plan.h"

/* Shares are of the operations of one run, in kernels and generated loops alike. */
typedef struct {
    int tuned_kernels;
    double tuned_share;
    double untunable_share; /* in loops, which have no template */
} Coverage;

/* Both need a complete plan. */
Coverage plan_coverage(const Plan *plan, const Program *program);

/* What --strict asks: fails with a list of the kernels that are not tuned, if they matter. */
bool plan_check_tuned(const Plan *plan, const Program *program, GError **error);
