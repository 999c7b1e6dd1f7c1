/* What a file declares about its values. */
#pragma once

#include "compiler/readers/onnx/tensors.h"
#include "compiler/readers/reader.h"

/* A set, whose names belong to the graph. */
GHashTable *initializer_names(const GraphProto *graph);

/* The graph's inputs, as a GArray of DeclaredInput. */
GArray *declared_inputs(Builder *b, const GraphProto *graph);

/* The rank is -1 if the graph does not say. */
DeclaredInput declared_value(const GraphProto *graph, const char *name);
