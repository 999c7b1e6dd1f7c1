#include "compiler/emit/weights.h"

#include <errno.h>
#include <stdio.h>

struct Weights {
    FILE *file;
    int failure; /* the errno of the first failed write */
    uint64_t bytes;
    GHashTable *offsets; /* by a tensor's digest */
    GChecksum *digest;   /* of those digests and the code */
};

static void append(Weights *weights, const void *data, size_t bytes) {
    if (!weights->failure && bytes > 0 && fwrite(data, 1, bytes, weights->file) != bytes)
        weights->failure = errno;
    weights->bytes += bytes;
}

Weights *weights_create(const char *path, GError **error) {
    FILE *file = fopen(path, "wbe");
    if (!file)
        return fail_null(error, HONE_IO, "cannot write %s: %s", path, g_strerror(errno));
    Weights *weights = g_new0(Weights, 1);
    weights->file = file;
    weights->offsets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    weights->digest = g_checksum_new(G_CHECKSUM_SHA256);
    append(weights, &(hone_weights_header){0}, sizeof(hone_weights_header));
    return weights;
}

void weights_free(Weights *weights) {
    if (weights->file)
        fclose(weights->file);
    g_hash_table_unref(weights->offsets);
    g_checksum_free(weights->digest);
    g_free(weights);
}

uint64_t weights_add(Weights *weights, const void *data, size_t bytes) {
    static const char PADDING[HONE_ALIGNMENT] = {0};
    /* Of GLib's digests that resist collisions, SHA-512 is the fastest on 64-bit processors. */
    g_autofree char *digest = g_compute_checksum_for_data(G_CHECKSUM_SHA512, data, bytes);
    uint64_t offset = GPOINTER_TO_SIZE(g_hash_table_lookup(weights->offsets, digest));
    if (offset)
        return offset;
    offset = weights->bytes;
    append(weights, data, bytes);
    append(weights, PADDING, -bytes % HONE_ALIGNMENT);
    g_checksum_update(weights->digest, (const guchar *)digest, -1);
    g_hash_table_insert(weights->offsets, g_steal_pointer(&digest), GSIZE_TO_POINTER(offset));
    return offset;
}

void weights_tie(Weights *weights, const char *code) {
    g_checksum_update(weights->digest, (const guchar *)code, -1);
}

bool weights_finish(Weights *weights, hone_weights_header *header, GError **error) {
    *header = (hone_weights_header){
        .magic = HONE_WEIGHTS_MAGIC, .format = HONE_WEIGHTS_FORMAT, .bytes = weights->bytes};
    g_strlcpy(header->digest, g_checksum_get_string(weights->digest), sizeof header->digest);
    if (fseek(weights->file, 0, SEEK_SET) != 0 && !weights->failure)
        weights->failure = errno;
    append(weights, header, sizeof *header);
    if (fclose(g_steal_pointer(&weights->file)) != 0 && !weights->failure)
        weights->failure = errno;
    if (weights->failure)
        return fail(error, HONE_IO, "cannot write the weights: %s", g_strerror(weights->failure));
    return true;
}
