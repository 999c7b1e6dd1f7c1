/* Values that real data has now and then, and that a kernel must not lose, invent or spread. */
#pragma once

#include "measure/fixture.h"

/* Puts a NaN, an infinity or a number that dwarfs the rest in one input of an f32 workload, and
 * works out the expected output again. */
void fixture_add_outlier(const Fixture *fixture, const Workload *workload, GRand *random);
