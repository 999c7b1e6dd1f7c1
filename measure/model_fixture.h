/* The fixture of compiled models: their inputs, and what the runner leaves after them. */
#pragma once

#include "measure/fixture.h"

/* It has no inputs yet. `flops` bounds how long a run may take. */
Fixture *model_fixture_new(double flops, GError **error);

/* For the runner's next requests, of models that have at most so many outputs. */
bool model_fixture_set(Fixture *fixture, const Tensor *inputs, int count, int outputs,
                       GError **error);

/* Copies the tensors that the last request left, as a GArray of Tensor that owns their data. */
GArray *model_fixture_results(const Fixture *fixture, int count, GError **error);

/* An empty one. */
GArray *tensors_new(void);
