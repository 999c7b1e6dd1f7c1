/* Ask and tell: the tuner's search over knobs that the caller declares and measures. */
#include "hone/search.h"

#include "api/handle.h"
#include "api/options.h"
#include "schedules/user/knobs.h"
#include "tuner/search/search.h"

#include <inttypes.h>
#include <math.h>

typedef struct {
    Config config;
    double cost; /* INFINITY until it succeeds */
} Attempt;

struct hone_search {
    hone *h;
    GPtrArray *directives;
    Declaration declaration;
    Search *search;
    GArray *attempts; /* of Attempt, by trial number */
};

static bool meets_constraints(const Space *space, const Config *config) {
    return !knobs_broken_by(space->context, config);
}

static bool declare(hone_search *search, const hone_option *options, GError **error) {
    static const char *const PRAGMAS[] = {"size", "knob", "require", NULL};
    for (int i = 0; options[i].name; i++) {
        if (!g_strv_contains(PRAGMAS, options[i].name))
            continue;
        g_autofree char *text = g_strconcat(options[i].name, " ", options[i].value, NULL);
        directives_add(search->directives, "options", i + 1, g_strdelimit(text, "\t\r\n", ' '));
    }
    Sizing sizing = {.any_text = option_flag(options, "any-text"), .any_default = true};
    if (!declaration_read(&search->declaration, search->directives, &sizing, error))
        return false;
    search->declaration.space->valid = meets_constraints;
    search->declaration.space->context = &search->declaration;
    return true;
}

static bool start(hone_search *search, const hone_option *given, GError **error) {
    g_autofree hone_option *options = options_read("search_open", given, error);
    if (!options || !declare(search, options, error))
        return false;
    const Space *space = search->declaration.space;
    int64_t seed = option_integer(options, "seed", 0);
    search->search = search_new(option_text(options, "search"), space, seed, error);
    if (search->search)
        search_suggest(search->search, &space->start);
    return search->search != NULL;
}

hone_status hone_search_open(hone *h, const hone_option *options, hone_search **search) {
    GError *error = NULL;
    *search = g_new(hone_search, 1);
    **search = (hone_search){.h = h,
                             .directives = directives_new(),
                             .attempts = g_array_new(FALSE, FALSE, sizeof(Attempt))};
    if (!start(*search, options, &error))
        g_clear_pointer(search, hone_search_close);
    return handle_finish(h, error);
}

void hone_search_close(hone_search *search) {
    if (!search)
        return;
    search_free(search->search);
    declaration_clear(&search->declaration);
    g_ptr_array_unref(search->directives);
    g_array_unref(search->attempts);
    g_free(search);
}

hone_status hone_search_ask(hone_search *search, int64_t *trial) {
    GError *error = NULL;
    Proposal proposal;
    *trial = -1;
    if (search_ask(search->search, 1, 1, &proposal, &error) == 1) {
        Attempt attempt = {proposal.config, INFINITY};
        *trial = search->attempts->len;
        g_array_append_val(search->attempts, attempt);
    }
    return handle_finish(search->h, error);
}

static Attempt *find_attempt(const hone_search *search, int64_t trial) {
    bool exists = trial >= 0 && trial < search->attempts->len;
    return exists ? &g_array_index(search->attempts, Attempt, trial) : NULL;
}

static bool tell(hone_search *search, int64_t trial, double cost, GError **error) {
    Attempt *attempt = find_attempt(search, trial);
    if (!attempt)
        return fail(error, HONE_USAGE, "trial %" PRId64 " was never asked for", trial);
    if (cost <= 0)
        return fail(error, HONE_USAGE, "a cost must be positive, or INFINITY for a failure, not %g",
                    cost);
    attempt->cost = isnan(cost) ? INFINITY : cost;
    search_tell(search->search, &attempt->config, attempt->cost);
    return true;
}

hone_status hone_search_tell(hone_search *search, int64_t trial, double cost) {
    GError *error = NULL;
    tell(search, trial, cost, &error);
    return handle_finish(search->h, error);
}

int64_t hone_search_best(const hone_search *search) {
    const Attempt *attempts = (const Attempt *)search->attempts->data;
    int64_t best = -1;
    for (guint i = 0; i < search->attempts->len; i++)
        if (attempts[i].cost < (best < 0 ? INFINITY : attempts[best].cost))
            best = i;
    return best;
}

int64_t hone_search_value(const hone_search *search, int64_t trial, const char *knob) {
    const Attempt *attempt = find_attempt(search, trial);
    int i = space_find_knob(search->declaration.space, knob);
    return attempt && i >= 0 ? config_value(search->declaration.space, &attempt->config, i)
                             : INT64_MIN;
}

const char *hone_search_text(hone_search *search, int64_t trial, const char *knob) {
    int i = space_find_knob(search->declaration.space, knob);
    if (i < 0 || !find_attempt(search, trial))
        return NULL;
    int64_t value = hone_search_value(search, trial, knob);
    if (search->declaration.space->knobs[i].labels)
        return search->declaration.space->knobs[i].labels[value];
    g_autofree char *text = g_strdup_printf("%" PRId64, value);
    return g_string_chunk_insert_const(search->declaration.strings, text);
}
