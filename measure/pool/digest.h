/* SHA-256 by libcrypto, which is several times as fast as GLib's over a model's weights. */
#pragma once

#include <glib.h>
#include <openssl/evp.h>

enum { DIGEST_DIGITS = 64 };

typedef EVP_MD_CTX Digest;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Digest, EVP_MD_CTX_free)

static inline Digest *digest_new(void) {
    Digest *digest = EVP_MD_CTX_new();
    EVP_DigestInit(digest, EVP_sha256());
    return digest;
}

static inline void digest_add(Digest *digest, const void *bytes, size_t count) {
    EVP_DigestUpdate(digest, bytes, count);
}

/* In hexadecimal. Nothing may be added afterwards. */
static inline char *digest_finish(Digest *digest) {
    unsigned char bytes[EVP_MAX_MD_SIZE] = {0};
    EVP_DigestFinal(digest, bytes, NULL);
    GString *text = g_string_new(NULL);
    for (int i = 0; i < DIGEST_DIGITS / 2; i++)
        g_string_append_printf(text, "%02x", bytes[i]);
    return g_string_free(text, FALSE);
}
