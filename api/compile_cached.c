/* Compiled folders in the cache. RECIPE.files lists the further files of a recipe's last build, and
 * the folder is named by recipe_complete. It arrives by one rename, with a receipt that holds the
 * answer, the notices and the digest of its files. */
#include "api/compile.h"
#include "api/options.h"
#include "api/recipe.h"
#include "base/files.h"
#include "compiler/emit/staging.h"
#include "hone/compile.h"
#include "measure/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <sys/file.h>
#include <utime.h>

#define RECEIPT_FILE "receipt.json"

enum { POLL_MICROSECONDS = 20000, LONGEST_WAIT_SECONDS = 600 };

typedef struct {
    hone *h;
    const hone_option *options;
    Cache cache;
    FileDigests files;
    char *recipe, *list_path;
} Request;

static void request_clear(Request *request) {
    cache_close(&request->cache);
    g_free(request->recipe);
    g_free(request->list_path);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Request, request_clear)

static void add_file(Digest *digest, const Request *request, const char *folder, const char *name) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    digest_file(digest, &request->files, path);
}

static char *digest_folder(const Request *request, const char *folder, const json_t *answer) {
    g_autoptr(Digest) digest = digest_new();
    const json_t *names = json_object_get(answer, "files");
    add_file(digest, request, folder, MANIFEST_FILE);
    for (size_t i = 0; i < json_array_size(names); i++)
        add_file(digest, request, folder, json_string_value(json_array_get(names, i)));
    return digest_spell(digest);
}

/* NULL unless the folder is whole. It then counts as just used. */
static json_t *read_receipt(const Request *request, const char *folder) {
    G_GNUC_UNUSED g_auto(CacheHold) hold = cache_hold(folder);
    g_autofree char *path = g_build_filename(folder, RECEIPT_FILE, NULL);
    g_autoptr(json_t) receipt = json_load_file(path, JSON_ALLOW_NUL, NULL);
    const json_t *answer = json_object_get(receipt, "answer");
    g_autofree char *digest = answer ? digest_folder(request, folder, answer) : NULL;
    if (!digest || g_strcmp0(digest, row_text(receipt, "digest")) != 0)
        return NULL;
    utime(folder, NULL);
    return g_steal_pointer(&receipt);
}

static json_t *answer_for(const json_t *receipt, const char *folder, bool cached) {
    json_t *answer = json_incref(json_object_get(receipt, "answer"));
    json_object_set_new(answer, "folder", text_or_null(folder));
    json_object_set_new(answer, "cached", json_boolean(cached));
    return answer;
}

static json_t *look_up(const Request *request) {
    char *list;
    size_t size;
    if (!g_file_get_contents(request->list_path, &list, &size, NULL))
        return NULL;
    utime(request->list_path, NULL);
    g_autoptr(GBytes) further = g_bytes_new_take(list, size);
    g_autofree char *name =
        recipe_complete(request->recipe, request->options, further, &request->files, NULL);
    g_autofree char *folder = g_build_filename(request->cache.compiled, name, NULL);
    g_autoptr(json_t) receipt = read_receipt(request, folder);
    const json_t *notices = json_object_get(receipt, "notices");
    for (size_t i = 0; i < json_array_size(notices); i++)
        observer_say(&request->h->observer, HONE_EVENT_NOTICE, "%s",
                     json_string_value(json_array_get(notices, i)) ?: "");
    return receipt ? answer_for(receipt, folder, true) : NULL;
}

/* Stands between a build and the caller's listener. */
typedef struct {
    Observer caller;
    json_t *notices;
} Recorder;

static void record(void *context, hone_event event, const char *text) {
    const Recorder *recorder = context;
    if (event == HONE_EVENT_NOTICE)
        json_array_append_new(recorder->notices, text_or_null(text));
    observer_say(&recorder->caller, event, "%s", text);
}

static json_t *build_with_receipt(const Request *request, const char *folder, GPtrArray **read,
                                  GError **error) {
    g_autoptr(GArray) options = g_array_new(TRUE, TRUE, sizeof(hone_option));
    for (const hone_option *option = request->options; option->name; option++)
        g_array_append_vals(options, option, 1);
    g_array_append_vals(options, &(hone_option){"output", folder}, 1);
    hone *h = request->h;
    g_autoptr(json_t) notices = json_array();
    Recorder recorder = {{.listener = h->observer.listener, .context = h->observer.context},
                         notices};
    hone_listen(h, record, &recorder);
    g_autoptr(json_t) answer = compile_folder(h, (const hone_option *)options->data, read, error);
    hone_listen(h, recorder.caller.listener, recorder.caller.context);
    if (!answer)
        return NULL;
    g_autofree char *digest = digest_folder(request, folder, answer);
    g_autoptr(json_t) receipt =
        json_pack("{ss sO sO}", "digest", digest, "notices", notices, "answer", answer);
    g_autofree char *text = json_dumps(receipt, JSON_COMPACT);
    g_autofree char *path = g_build_filename(folder, RECEIPT_FILE, NULL);
    return write_text(path, text, error) ? g_steal_pointer(&receipt) : NULL;
}

/* If anything changed during the build, it is not known which state was read. The folder then gets
 * a name that no call looks for. */
static char *choose_name(const Request *request, const GPtrArray *read, int64_t started) {
    g_autoptr(GBytes) further = recipe_list_further(request->options, read);
    int64_t changed = 0;
    g_autofree char *name =
        recipe_complete(request->recipe, request->options, further, &request->files, &changed);
    g_autofree char *recipe = recipe_digest(request->options, &request->files, NULL);
    size_t size;
    const char *list = g_bytes_get_data(further, &size);
    bool reusable =
        changed <= started && g_strcmp0(recipe, request->recipe) == 0 &&
        g_file_set_contents_full(request->list_path, list, (gssize)size,
                                 G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING,
                                 0666, NULL);
    return reusable ? g_steal_pointer(&name) : g_uuid_string_random();
}

/* A whole folder of that name is as good, and may be in use. */
static bool publish(const Request *request, const char *built, const char *folder, GError **error) {
    if (g_rename(built, folder) == 0)
        return true;
    g_autoptr(json_t) rival = read_receipt(request, folder);
    if (observer_interrupted(&request->h->observer))
        return fail(error, HONE_INTERRUPTED, "interrupted");
    if (!rival)
        remove_tree(folder);
    return rival || g_rename(built, folder) == 0 ||
           fail(error, HONE_IO, "cannot write %s: %s", folder, g_strerror(errno));
}

static json_t *build_in(const Request *request, const char *scratch, GError **error) {
    G_GNUC_UNUSED g_auto(CacheHold) hold = cache_hold(scratch);
    g_autofree char *built = g_build_filename(scratch, "folder", NULL);
    int64_t started = file_clock_now();
    g_autoptr(GPtrArray) read = NULL;
    g_autoptr(json_t) receipt = build_with_receipt(request, built, &read, error);
    if (!receipt)
        return NULL;
    g_autofree char *name = choose_name(request, read, started);
    g_autofree char *folder = g_build_filename(request->cache.compiled, name, NULL);
    return publish(request, built, folder, error) ? answer_for(receipt, folder, false) : NULL;
}

static json_t *build(const Request *request, GError **error) {
    g_autofree char *scratch = g_build_filename(request->cache.compiled, "XXXXXX.part", NULL);
    if (!g_mkdtemp(scratch))
        return fail_null(error, HONE_IO, "cannot write to the build cache %s: %s",
                         request->cache.root, g_strerror(errno));
    json_t *answer = build_in(request, scratch, error);
    remove_tree(scratch);
    cache_trim_compiled(&request->cache);
    return answer;
}

/* This only saves work, so a rival that is stopped is not waited for without end. */
static CacheHold wait_for_turn(const Request *request) {
    const Observer *observer = &request->h->observer;
    CacheHold turn = open(request->list_path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    int64_t deadline = g_get_monotonic_time() + (int64_t)LONGEST_WAIT_SECONDS * G_USEC_PER_SEC;
    while (flock(turn, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
           !observer_interrupted(observer) && g_get_monotonic_time() < deadline) {
        observer_say(observer, HONE_EVENT_PROGRESS, "waiting for another build of the same");
        g_usleep(POLL_MICROSECONDS);
    }
    return turn;
}

static json_t *compile_cached(hone *h, const hone_option *options, GError **error) {
    g_auto(Request) request = {.h = h, .options = options};
    if (!cache_open(&request.cache, error) || !make_folder(request.cache.compiled, error))
        return NULL;
    request.files = (FileDigests){request.cache.compiled, &h->observer};
    if (!(request.recipe = recipe_digest(options, &request.files, error)))
        return NULL;
    request.list_path = g_strdup_printf("%s/%s.files", request.cache.compiled, request.recipe);
    json_t *answer = look_up(&request);
    if (answer)
        return answer;
    G_GNUC_UNUSED g_auto(CacheHold) turn = wait_for_turn(&request);
    if (observer_interrupted(&h->observer))
        return fail_null(error, HONE_INTERRUPTED, "interrupted");
    return look_up(&request) ?: build(&request, error);
}

hone_status hone_compile_cached(hone *h, const hone_option *options, char **json) {
    return handle_call(h, compile_cached, "compile_cached", options, json);
}
