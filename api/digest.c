#include "api/digest.h"

#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <utime.h>

enum { DIGITS = 32, BLOCK_BYTES = 1 << 18, LEAST_NOTED_BYTES = 1 << 20 };

Digest *digest_new(void) {
    Digest *digest = EVP_MD_CTX_new();
    EVP_DigestInit(digest, EVP_sha256());
    return digest;
}

void digest_bytes(Digest *digest, const void *bytes, size_t size) {
    EVP_DigestUpdate(digest, &size, sizeof size);
    EVP_DigestUpdate(digest, bytes, size);
}

void digest_text(Digest *digest, const char *text) {
    digest_bytes(digest, text, text ? strlen(text) + 1 : 0);
}

char *digest_spell(const Digest *digest) {
    g_autoptr(Digest) copy = EVP_MD_CTX_new();
    unsigned char bytes[EVP_MAX_MD_SIZE] = {0};
    EVP_MD_CTX_copy(copy, digest);
    EVP_DigestFinal(copy, bytes, NULL);
    GString *text = g_string_new(NULL);
    for (int i = 0; i < DIGITS / 2; i++)
        g_string_append_printf(text, "%02x", bytes[i]);
    return g_string_free(text, FALSE);
}

static int64_t microseconds(struct timespec time) {
    return time.tv_sec * G_USEC_PER_SEC + time.tv_nsec / 1000;
}

/* Some file systems count in steps of up to two seconds. */
static int64_t change_time(const struct stat *status) {
    return microseconds(status->st_ctim) + (status->st_ctim.tv_nsec ? 0 : 2 * G_USEC_PER_SEC);
}

int64_t file_change_time(const char *path) {
    struct stat target, link;
    return stat(path, &target) == 0 && lstat(path, &link) == 0
               ? MAX(change_time(&target), change_time(&link))
               : 0;
}

/* Files are stamped by a clock that ticks every few milliseconds. */
static int64_t coarse_time(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    return microseconds(now);
}

int64_t file_clock_now(void) {
    struct timespec tick;
    clock_getres(CLOCK_REALTIME_COARSE, &tick);
    int64_t now = g_get_real_time();
    g_usleep(2 * microseconds(tick));
    return now;
}

static char *digest_contents(int file, const Observer *observer) {
    g_autoptr(Digest) digest = digest_new();
    g_autofree char *block = g_malloc(BLOCK_BYTES);
    for (ssize_t got; !observer_interrupted(observer);) {
        if ((got = read(file, block, BLOCK_BYTES)) <= 0)
            return got == 0 ? digest_spell(digest) : NULL;
        EVP_DigestUpdate(digest, block, got);
    }
    return NULL;
}

/* No program can put a file's time of change back. */
static char *note_path(const FileDigests *files, const struct stat *status) {
    int64_t identity[] = {(int64_t)status->st_dev, (int64_t)status->st_ino, status->st_size,
                          microseconds(status->st_mtim), microseconds(status->st_ctim)};
    g_autoptr(Digest) digest = digest_new();
    digest_bytes(digest, identity, sizeof identity);
    g_autofree char *name = digest_spell(digest);
    return g_strdup_printf("%s/%s.digest", files->notes, name);
}

/* A file that changed within this tick could change again unseen. So could one that is mapped for
 * writing, until it is flushed; and flushing also keeps the note true after a power cut. */
static char *digest_large(const FileDigests *files, int file, const struct stat *status) {
    g_autofree char *note = note_path(files, status);
    g_autofree char *known = read_text(note, DIGITS, NULL);
    if (known && strlen(known) == DIGITS) {
        utime(note, NULL);
        return g_steal_pointer(&known);
    }
    bool is_settled = change_time(status) < coarse_time() && fdatasync(file) == 0;
    char *contents = digest_contents(file, files->observer);
    if (contents && is_settled)
        write_text(note, contents, NULL);
    return contents;
}

static char *digest_of_path(const FileDigests *files, const char *path) {
    struct stat status;
    if (stat(path, &status) != 0)
        return errno == ENOENT || errno == ENAMETOOLONG ? g_strdup("absent") : NULL;
    int file = S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0)
        return NULL;
    bool is_large = fstat(file, &status) == 0 && status.st_size >= LEAST_NOTED_BYTES;
    char *contents =
        is_large ? digest_large(files, file, &status) : digest_contents(file, files->observer);
    close(file);
    return contents;
}

void digest_file(Digest *digest, const FileDigests *files, const char *path) {
    g_autofree char *contents = digest_of_path(files, path) ?: g_uuid_string_random();
    digest_text(digest, contents);
}
