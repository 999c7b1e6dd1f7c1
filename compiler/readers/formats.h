/* Which reader a file is for. */
#pragma once

#include "compiler/readers/reader.h"

#define MODEL_FORMATS "ONNX, .pt2, TorchScript and .formula files"

/* By the file's first bytes, or else by its ending, so that a missing or damaged model still gets
 * its reader's message. NULL if neither is a model's. */
ModelReader *format_reader(const char *path);

/* Whether it is a file that is text in no encoding. */
bool format_is_binary(const char *path);
