/* Walks an ONNX model: names to values, nodes to their operators' readers, functions inlined. */
#pragma once

#include "compiler/readers/onnx/catalogue.h"
#include "compiler/readers/onnx/size_names.h"

typedef struct {
    Builder *b;
    ModelFiles *files;
    const Catalogue *catalogue;
    int nodes_read, depth;
    Choices choices;
    Trial *trial; /* NULL unless the model is being read on trial */
} Reader;

/* `values` are those of the inputs, which the builder's graph has already. */
void read_main_graph(Reader reader, const GArray *inputs, Value *const *values);
