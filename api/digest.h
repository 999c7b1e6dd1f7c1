/* SHA-256 of texts and files. */
#pragma once

#include "base/observer.h"

#include <openssl/evp.h>

typedef EVP_MD_CTX Digest;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Digest, EVP_MD_CTX_free)

Digest *digest_new(void);

/* Each part stays apart from the next, and a NULL text differs from an empty one. */
void digest_bytes(Digest *digest, const void *bytes, size_t size);
void digest_text(Digest *digest, const char *text);

/* Of all that was added so far, as 32 hexadecimal digits. */
char *digest_spell(const Digest *digest);

typedef struct {
    const char *notes; /* a folder that keeps large files' digests for as long as they are true */
    const Observer *observer;
} FileDigests;

/* Adds the file's contents, or that there is no such file. A pipe, a read error or an interruption
 * adds something that never comes again. */
void digest_file(Digest *digest, const FileDigests *files, const char *path);

/* When the file or its name last changed, in microseconds of real time, rounded up by the step of
 * the file system's clock. 0 if there is no such file. */
int64_t file_change_time(const char *path);

/* A time after which any change to a file raises its file_change_time above this result. */
int64_t file_clock_now(void);
