/* What the tests of generated schedules share, whatever they are generated for. */
#pragma once

#include "schedules/workload.h"

#include <glib.h>

/* What chance would seldom compose. */
extern const char *const RARE_FORMULAS[];
extern const size_t RARE_FORMULA_COUNT;

Workload workload_of_formula(const char *text);

/* With each of its free sizes anywhere from 1 to half as much again. */
Workload workload_resized(Workload workload, GRand *random);
