/* A formula as plain loops, just as it is written: what every schedule of it is checked against. */
#pragma once

#include "ir/code.h"
#include "ir/formula/formula.h"

/* Defines KERNEL(reference). Of an output that would take seconds it computes points spread all
 * over, and leaves the others as KERNEL(run) gives them. Unless it `can_run` that, they stay as
 * they were. The formula has no free sizes. */
void plain_emit(Code *code, const Formula *formula, bool can_run);
