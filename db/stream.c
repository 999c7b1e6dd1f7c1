#include "db/stream.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

Stream *stream_open(const char *path, GError **error) {
    static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF";
    bool standard = strcmp(path, "-") == 0;
    const char *name = standard ? "standard input" : path;
    gzFile file = standard ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path, "rbe");
    if (!file)
        return fail_null(error, HONE_IO, "cannot read %s: %s", name, g_strerror(errno));
    Stream *stream = g_new0(Stream, 1);
    stream->name = name;
    stream->file = file;
    stream_refill(stream);
    if (g_str_has_prefix(stream->next, BYTE_ORDER_MARK))
        stream->next += strlen(BYTE_ORDER_MARK);
    return stream;
}

void stream_close(Stream *stream) {
    gzclose(stream->file);
    g_free(stream);
}

bool stream_refill(Stream *stream) {
    int count = gzread(stream->file, stream->buffer, sizeof stream->buffer - 1);
    if (count < (int)sizeof stream->buffer - 1 && !stream->problem)
        stream->problem = errno;
    stream->next = stream->buffer;
    stream->end = stream->buffer + MAX(count, 0);
    *stream->end = 0;
    return count > 0;
}

bool stream_finish(Stream *stream, bool ok, GError **error) {
    int code;
    gzerror(stream->file, &code);
    if (code == Z_OK)
        return ok;
    g_clear_error(error);
    if (code == Z_ERRNO)
        return fail(error, HONE_IO, "cannot read %s: %s", stream->name,
                    g_strerror(stream->problem));
    return fail(error, HONE_INPUT, "%s is a gzip file that is %s; copy it again", stream->name,
                code == Z_BUF_ERROR ? "cut off" : "damaged");
}
