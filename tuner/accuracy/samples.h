/* The user's sample inputs of a model. */
#pragma once

#include "base/tensor.h"
#include "compiler/program.h"

enum { FEWEST_SAMPLES = 2, MOST_SAMPLES = 256 };

typedef struct {
    char *name;     /* for messages */
    GArray *inputs; /* of Tensor, in the model's order */
} Sample;

/* Of Sample, all distinct and at least FEWEST_SAMPLES. Each file is an .npz, or an .npy for a lone
 * input, and may hold several samples along a first axis. `paths` ends with NULL. */
GPtrArray *samples_read(const Program *program, const char *const *paths, const Observer *observer,
                        GError **error);
