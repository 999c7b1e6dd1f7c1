/* The operators that a model may use: the user's, the model's own functions, and hone's tables. */
#pragma once

#include "compiler/readers/onnx/custom.h"

enum { ONNX_NEWEST_OPSET = 29 };

/* The most nodes in a model, counting those of a function once for each call. */
enum { ONNX_MAX_NODES = 2000000 };

typedef struct {
    const Builder *b;
    const ModelProto *model;
    GHashTable *rows;      /* name to its first OpRow */
    GHashTable *functions; /* domain, name and overload to FunctionProto */
} Catalogue;

Catalogue catalogue_new(const Builder *b, const ModelProto *model);
void catalogue_clear(Catalogue *catalogue);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Catalogue, catalogue_clear)

/* At most one of the first three is set. */
typedef struct {
    const CustomOp *custom;
    const OpRow *row;
    const FunctionProto *function;
    int version;
} Definition;

/* `within` is the function that the node is part of, or NULL. */
Definition catalogue_find(const Catalogue *catalogue, const NodeProto *node,
                          const FunctionProto *within);

/* Refuses, in one message, every operator that has no definition; and also functions that call
 * themselves, or that nest or multiply past the limits. */
bool catalogue_check(Builder *b, const Catalogue *catalogue);

/* A node's name, or that of its first output if it has none. */
const char *node_label(const NodeProto *node);
