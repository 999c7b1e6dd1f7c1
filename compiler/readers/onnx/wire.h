/* Parses the bytes of an ONNX file, safely and without copying its weights. */
#pragma once

#include "base/error.h"

#include <onnx.pb-c.h>

/* How deep subgraphs and calls of functions may nest. */
enum { ONNX_MAX_NESTING = 64 };

typedef Onnx__AttributeProto AttributeProto;
typedef Onnx__FunctionProto FunctionProto;
typedef Onnx__GraphProto GraphProto;
typedef Onnx__ModelProto ModelProto;
typedef Onnx__NodeProto NodeProto;
typedef Onnx__TensorProto TensorProto;
typedef Onnx__ValueInfoProto ValueInfoProto;

bool check_not_lfs_pointer(GBytes *file, GError **error);

/* Every string of the result is UTF-8: other bytes, and NUL, are spelt \xNN. */
ModelProto *wire_parse(GBytes *file, GError **error);

void wire_free(ModelProto *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ModelProto, wire_free)

/* The part of the parsed file that is the tensor's raw_data. The field itself holds its place. */
GBytes *wire_raw_data(GBytes *file, const TensorProto *tensor);

/* An absent string reads as an empty one. */
static inline const char *or_empty(const char *text) {
    return text ? text : "";
}
