/* How much of a program's work its tuned kernels do. */
#pragma once

#include "compiler/emit/emitter.h"

/* Shares are of the operations of one run, in kernels and generated loops alike. */
typedef struct {
    int tuned_kernels;
    double tuned_share;
    double untunable_share; /* in loops, which have no template */
} Coverage;

Coverage coverage_of(const Emitter *emitter);
