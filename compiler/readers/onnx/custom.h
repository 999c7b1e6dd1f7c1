/* A node whose operator the user defines. */
#pragma once

#include "compiler/readers/custom/call.h"
#include "compiler/readers/onnx/operator.h"

/* `declared` has what the model says of each output. */
void apply_custom(Op *op, const CustomOp *custom, const DeclaredInput *declared);
