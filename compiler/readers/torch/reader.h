/* PyTorch's two formats. A file's contents say which it is, whatever its name. */
#pragma once

#include "compiler/readers/reader.h"
#include "compiler/readers/torch/archive.h"

/* As ModelReader, on an open archive. */
typedef void ArchiveReader(Builder *b, Archive *archive, const InputOverrides *overrides);

ArchiveReader exported_read, script_read;
