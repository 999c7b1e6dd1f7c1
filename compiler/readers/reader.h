/* What a model reader and the program that calls it know of each other. */
#pragma once

#include "base/observer.h"
#include "compiler/graph/builder.h"

/* The user's --shape, --dtype, --dim and --size. */
typedef struct InputOverrides InputOverrides;

/* An input as its file declares it. */
typedef struct {
    const char *name;
    DType dtype;                   /* DTYPE_NONE if the file does not say */
    int rank;                      /* -1 if the file does not say */
    int64_t sizes[MAX_RANK];       /* negative where free */
    const char *symbols[MAX_RANK]; /* the name of a free size, or NULL */
    bool example; /* the sizes are only an example's: --shape changes them, and --dim frees them */
    int keys[MAX_RANK]; /* unless 0, only axes with the same key are the same size */
} DeclaredInput;

/* Applies the overrides and adds all the graph's inputs, in order. Call it once. */
void reader_add_inputs(Builder *b, const InputOverrides *overrides, const DeclaredInput *inputs,
                       int count, Value **values);

/* The same for a graph that will be thrown away, whose sizes may yet be renamed. */
void reader_try_inputs(Builder *b, const InputOverrides *overrides, const DeclaredInput *inputs,
                       int count, Value **values);

/* A reader builds the model in the file, from reader_add_inputs to build_output. It fails through
 * the builder; the caller puts the path before the message. */
typedef void ModelReader(Builder *b, const char *path, const InputOverrides *overrides,
                         const Observer *observer);

ModelReader formula_read, onnx_read, torch_read;
