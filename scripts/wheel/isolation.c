/* Linked into the wheel's libhone alone. The libraries that the wheel carries are hone's own, so
 * the machine's plug-ins and settings, which are meant for other copies, must not reach them. */
#include <openssl/crypto.h>

#define EXPORTED __attribute__((visibility("default")))

/* bundle.py binds the libraries' calls to these. */
EXPORTED void *hone_bundled_dlopen(void) {
    return NULL;
}

EXPORTED char *hone_bundled_getenv(void) {
    return NULL;
}

/* The machine's configuration may leave only providers that would have to be loaded. */
__attribute__((constructor)) static void ignore_openssl_configuration(void) {
    OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, NULL);
}
