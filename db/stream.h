/* A file or standard input, gzipped or not, read a byte at a time in constant memory. */
#pragma once

#include "base/error.h"

#include <stdio.h>
#include <zlib.h>

/* The most that a reader holds at once: a line, or an entry. */
enum { LONGEST_RECORD = 16 << 20 };

typedef struct {
    const char *name; /* for messages */
    gzFile file;
    int problem;      /* the errno of a read that failed */
    char *next, *end; /* the unread bytes of `buffer`, which a zero follows */
    char buffer[(1 << 16) + 1];
} Stream;

/* The path, which is borrowed, is "-" for standard input. At first `next` is the start of the text,
 * after any byte-order mark. */
Stream *stream_open(const char *path, GError **error);
void stream_close(Stream *stream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stream, stream_close)

/* False at the end, or after a fault. */
bool stream_refill(Stream *stream);

/* Ends a reading that was `ok` or set the error. A fault of the stream takes that error's place,
 * since it is the cause. */
bool stream_finish(Stream *stream, bool ok, GError **error);

static inline int stream_peek(Stream *stream) {
    return stream->next < stream->end || stream_refill(stream) ? (unsigned char)*stream->next : EOF;
}

static inline int stream_take(Stream *stream) {
    int c = stream_peek(stream);
    stream->next += c != EOF;
    return c;
}
