/* Formulas that are composed at random, and their results by the interpreter of ir/. */
#pragma once

#include "measure/fixture.h"

/* Its sizes are A, B, C and D, and it is right for any values of them from 1 up. */
char *random_formula(GRand *random);

/* Gives the fixture its expected outputs. An `outlier` that is not 0 first goes into each input of
 * floats, at one place. */
void fixture_interpret(const Fixture *fixture, const Workload *workload, double outlier,
                       GRand *random);
