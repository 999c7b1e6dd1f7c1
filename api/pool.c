#include "hone/pool.h"

#include "api/handle.h"
#include "api/options.h"
#include "base/tensor.h"
#include "measure/pool/client.h"
#include "measure/pool/setup.h"
#include "measure/pool/worker.h"
#include "tuner/plan/contest.h"

#include <math.h>

static const double LEAST_MEMORY = 64 << 20;

static json_t *init(G_GNUC_UNUSED hone *h, const hone_option *options, GError **error) {
    return pool_set_up(option_text(options, "folder"), option_text(options, "listen"), error);
}

hone_status hone_pool_init(hone *h, const hone_option *options, char **json) {
    return handle_call(h, init, "pool_init", options, json);
}

static json_t *status(hone *h, const hone_option *options, GError **error) {
    g_autoptr(Client) client = client_open(option_text(options, "pool"), &h->observer, error);
    return client ? client_status(client, error) : NULL;
}

hone_status hone_pool_status(hone *h, const hone_option *options, char **json) {
    return handle_call(h, status, "pool_status", options, json);
}

static bool read_memory(const hone_option *options, uint64_t *bytes, GError **error) {
    const char *text = option_text(options, "memory");
    *bytes = memory_limit() / 4 * 3;
    if (!text)
        return true;
    char *unit;
    double number = g_ascii_strtod(text, &unit);
    bool has_unit =
        g_regex_match_simple("^ ?[MGT](i?B)?\\z", unit, G_REGEX_CASELESS | G_REGEX_RAW, 0);
    char letter = g_ascii_toupper(unit[*unit == ' ']);
    number = ldexp(number, letter == 'M' ? 20 : letter == 'G' ? 30 : 40);
    if (!has_unit || !(number >= LEAST_MEMORY && number < 0x1p62))
        return fail(error, HONE_USAGE, "--memory takes a size from 64M up, such as 4G, not '%s'",
                    text);
    *bytes = (uint64_t)number;
    return true;
}

static json_t *hold(Harness *harness, const json_t *request, int64_t deadline,
                    const Observer *observer, GError **error) {
    g_autoptr(Program) program =
        program_from_source(json_object_get(request, "source"), NULL, NULL, observer, error);
    return program ? contest_hold(harness, program, request, deadline, observer, error) : NULL;
}

static json_t *work(hone *h, const hone_option *options, GError **error) {
    uint64_t memory;
    Target target;
    if (!read_memory(options, &memory, error) ||
        !option_local_target(options, option_text(options, "target"), &target, error))
        return NULL;
    double idle = option_seconds(options, "idle");
    g_autoptr(Link) link = link_open(option_text(options, "pool"), WORKER, error);
    return link ? worker_serve_here(link, &target, memory, idle, hold, &h->observer, error) : NULL;
}

hone_status hone_worker(hone *h, const hone_option *options, char **json) {
    return handle_call(h, work, "worker", options, json);
}
