/* The elements of a TensorProto, wherever the file keeps them. */
#pragma once

#include "compiler/graph/builder.h"
#include "compiler/readers/onnx/wire.h"

/* A model file and the files of external data beside it, all mapped into memory. */
typedef struct {
    GBytes *model;
    char *folder;
    GPtrArray *data_folders; /* real paths of the folders that external data may lie in */
    GHashTable *external;    /* location to GBytes */
    GHashTable *sub_byte;    /* see sub_byte.h */
} ModelFiles;

bool model_files_open(ModelFiles *files, const char *path, GError **error);
void model_files_clear(ModelFiles *files);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ModelFiles, model_files_clear)

/* Refuses, by name, an ONNX element type that hone lacks. */
bool check_element_type(int64_t number, GError **error);

/* Constants from the file. Raw and external data are copied only if misaligned. */
Value *build_tensor_proto(Builder *b, ModelFiles *files, const TensorProto *proto);
Value *build_sparse_proto(Builder *b, ModelFiles *files, const Onnx__SparseTensorProto *proto);
