/* Tells other tuners' files by their start. One that is damaged further on still counts, and so
 * gets an error about its own format. */
#pragma once

#include "db/stream.h"

typedef enum { FILE_OTHER, FILE_AUTOTVM, FILE_KERNEL_TUNER } FileKind;

/* Of a stream that was just opened. A format that hone knows and does not read is an error. */
bool stream_kind(const Stream *stream, FileKind *kind, GError **error);

/* The same of a path. A pipe or a missing file is FILE_OTHER, and is left alone. */
bool file_kind(const char *path, FileKind *kind, GError **error);
