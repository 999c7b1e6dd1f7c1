/* What a file declares about its values. */
#pragma once

#include "compiler/readers/onnx/tensors.h"
#include "compiler/readers/reader.h"

/* The graph's inputs, as a GArray of DeclaredInput. */
GArray *declared_inputs(Builder *b, const GraphProto *graph);

/* The rank is -1 if the graph does not say. */
DeclaredInput declared_value(const GraphProto *graph, const char *name);
