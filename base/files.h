/* Files and folders, with errors in hone's terms. */
#pragma once

#include "base/error.h"

/* Makes the folder and its parents. */
bool make_folder(const char *path, GError **error);

/* Removes a file or a whole folder as far as it can, without following links. */
void remove_tree(const char *path);

/* Replaces the file in one step: readers see the old text or the new. */
bool write_text(const char *path, const char *text, GError **error);

/* The first of `paths` that leads to the same file as `path`, by any link or spelling; or NULL. The
 * file need not exist yet. `paths` may be NULL. */
const char *find_same_file(const char *path, const GPtrArray *paths);

/* Refuses to let a call write `output` if that is one of the files that it reads. */
bool check_not_input(const char *output, const GPtrArray *inputs, GError **error);

/* The UTF-8 text of a file of at most `limit` bytes, without its byte-order mark. */
char *read_text(const char *path, size_t limit, GError **error);

/* The same for C source, which is bytes in no particular encoding. */
char *read_source(const char *path, size_t limit, GError **error);

/* Splits text at LF, CRLF or CR. */
char **split_lines(const char *text);
