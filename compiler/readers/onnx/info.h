/* What an ONNX file says of itself, whether or not hone can compile it. */
#pragma once

#include "base/json.h"

/* The answer of hone_model_info. */
json_t *onnx_info(const char *path, GError **error);
