/* ONNX wants nodes listed in an order in which they can run, but graph editors often leave another.
 */
#pragma once

#include "compiler/graph/builder.h"
#include "compiler/readers/onnx/wire.h"

/* The nodes, each after those whose outputs it or its subgraphs use, and otherwise as listed.
 * Fails on a cycle, and on a name that two of them write. */
GPtrArray *order_nodes(Builder *b, NodeProto *const *nodes, size_t count);
