#include "api/handle.h"

#include "api/options.h"
#include "measure/backends/cpu/affinity.h"

#include <locale.h>

const char *hone_version(void) {
    return HONE_VERSION;
}

hone *hone_new(void) {
    return g_new0(hone, 1);
}

void hone_free(hone *h) {
    if (h)
        g_free(h->error);
    g_free(h);
}

const char *hone_error(const hone *h) {
    return h->error ? h->error : "";
}

void hone_listen(hone *h, hone_listener *listener, void *context) {
    h->observer.listener = listener;
    h->observer.context = context;
}

void hone_watch(hone *h, hone_watcher *watcher, void *context) {
    h->observer.watcher = watcher;
    h->observer.watcher_context = context;
}

void hone_interrupt(hone *h) {
    h->observer.interrupted = true;
}

hone_status handle_finish(hone *h, GError *error) {
    g_clear_pointer(&h->error, g_free);
    h->observer.interrupted = false;
    if (!error)
        return HONE_OK;
    hone_status status = error->domain == HONE_ERROR ? (hone_status)error->code : HONE_FAILED;
    h->error = g_strdup(error->message);
    g_error_free(error);
    return status;
}

/* The caller's locale may write 0,5, which is neither C nor JSON. */
typedef locale_t CallersLocale;

static CallersLocale use_plain_locale(void) {
    return uselocale(newlocale(LC_ALL_MASK, "C", NULL));
}

static void restore_locale(CallersLocale callers) {
    freelocale(uselocale(callers));
}
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(CallersLocale, restore_locale, NULL)

hone_status handle_call(hone *h, JsonCall *call, const char *name, const hone_option *given,
                        char **json) {
    G_GNUC_UNUSED g_auto(Unbinding) unbinding = affinity_unbind();
    G_GNUC_UNUSED g_auto(CallersLocale) locale = use_plain_locale();
    GError *error = NULL;
    g_autofree hone_option *options = options_read(name, given, &error);
    g_autoptr(json_t) result = options ? call(h, options, &error) : NULL;
    if (json)
        *json = result ? json_dumps(result, JSON_INDENT(2) | JSON_REAL_PRECISION(9)) : NULL;
    return handle_finish(h, error);
}
