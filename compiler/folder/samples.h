/* Inputs made up for timing. */
#pragma once

#include "compiler/folder/folder.h"

/* Gives a described tensor data. Floats are uniform from -1 to 1. Integers and booleans are 1,
 * which is a valid token, mask, position, count and divisor. */
bool tensor_make_sample(Tensor *tensor, GRand *random, GError **error);

/* Completes `arrays` with a sample for each input that it lacks or holds without data.
 *
 * `sizes` is an object that maps free dimensions to sizes, and is completed too: a dimension is as
 * large as in the arrays, else as in `sizes`, else what the manifest's sums make it, else the
 * first size it was compiled for, else 1. */
bool folder_make_samples(const Folder *folder, GPtrArray *arrays, json_t *sizes, GError **error);

/* An input's type and rank, with every size 0. */
Tensor port_tensor(const json_t *port);
