#include "db/kernel_tuner.h"

#include "db/cache_json.h"
#include "db/instant.h"
#include "db/store.h"

#include <string.h>

#define METRIC_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_.-/"

enum { LONGEST_WORD = 200 };

typedef struct {
    CacheEntryVisitor *visit;
    void *context;
    CacheEntry entry; /* what the header says is set once */
    json_t *header, *knob_names;
    char *workload;
    bool has_entries;
} Cache;

static char *plain_word(const char *text) {
    return g_strcanon(g_strndup(text, LONGEST_WORD), METRIC_CHARACTERS, '_');
}

static void append_word(GString *text, const char *before, const char *word) {
    g_autofree char *plain = plain_word(word);
    g_string_append_printf(text, "%s%s", before, plain);
}

static bool ranks_by_time(const Ranking *ranking) {
    return strcmp(ranking->name, "time") == 0 && !ranking->maximizes;
}

static const char *name_or_unknown(const json_t *header, const char *member) {
    const char *name = row_text(header, member);
    return name && *name ? name : "unknown";
}

/* The size is a number, an expression, or a list of those. */
static char *spell_workload(const json_t *header, const Ranking *ranking) {
    const json_t *size = json_object_get(header, "problem_size");
    size_t axes = json_is_array(size) ? json_array_size(size) : size && !json_is_null(size);
    GString *text = g_string_new(KERNEL_TUNER);
    append_word(text, " ", name_or_unknown(header, "kernel_name"));
    for (size_t i = 0; i < axes; i++) {
        const json_t *axis = json_array_get(size, i) ?: size;
        g_autofree char *number = json_dumps(axis, JSON_ENCODE_ANY | JSON_COMPACT);
        append_word(text, i ? "x" : " size=", json_string_value(axis) ?: number);
    }
    if (!ranks_by_time(ranking))
        append_word(text, ranking->maximizes ? " maximize=" : " minimize=", ranking->name);
    return g_string_free(text, FALSE);
}

static const char *first_objective(const json_t *header) {
    const json_t *objective = json_object_get(header, "objective");
    return json_string_value(json_array_get(objective, 0) ?: objective) ?: "time";
}

/* The file has the objective's name but not its direction, which Kernel Tuner too infers. */
static bool read_ranking(const json_t *header, Ranking *ranking, GError **error) {
    const char *name = first_objective(header);
    *ranking = (Ranking){name, g_regex_match_simple("^fitness$|flops$|(flops?|b)/[swj]$", name,
                                                    G_REGEX_CASELESS, 0)};
    return ranking->maximizes ||
           g_regex_match_simple("(^|_)(time|energy|cost|loss)$", name, G_REGEX_CASELESS, 0) ||
           fail(error, HONE_INPUT,
                "it does not say whether more or less of its objective is better; give "
                "--maximize '%s' or --minimize '%s'",
                name, name);
}

static bool read_knob_names(Cache *cache, GError **error) {
    const json_t *keys = json_object_get(cache->header, "tune_params_keys");
    bool named = true;
    for (size_t i = 0; i < json_array_size(keys); i++)
        named &= json_object_set_new(cache->knob_names, json_string_value(json_array_get(keys, i)),
                                     json_null()) == 0;
    if (!keys)
        json_object_update(cache->knob_names, json_object_get(cache->header, "tune_params"));
    return (named && json_object_size(cache->knob_names)) ||
           fail(error, HONE_INPUT, "\"tune_params_keys\" must list the names of the parameters");
}

static bool read_header(void *context, json_t *header, GError **error) {
    Cache *cache = context;
    cache->header = json_copy(header); /* which keeps its strings, whatever follows */
    cache->entry.device = name_or_unknown(header, "device_name");
    cache->entry.kernel = name_or_unknown(header, "kernel_name");
    if (!read_knob_names(cache, error) ||
        (!cache->entry.ranking.name && !read_ranking(header, &cache->entry.ranking, error)))
        return false;
    cache->entry.workload = cache->workload = spell_workload(header, &cache->entry.ranking);
    return true;
}

/* The name of a failure stands in "__error__", or in older files in place of the objective. */
static bool read_named_failure(CacheEntry *entry) {
    static const struct {
        const char *name, *status, *message;
    } FAILURES[] = {
        {"InvalidConfig", "build_error", "Kernel Tuner found the setting invalid"},
        {"CompilationFailedConfig", "build_error", "Kernel Tuner could not compile the kernel"},
        {"RuntimeFailedConfig", "crash", "Kernel Tuner could not run the kernel"},
        {"ErrorConfig", "error", "Kernel Tuner gave no cause"},
    };
    const char *name;
    json_t *value;
    json_object_foreach(entry->results, name, value) {
        for (size_t i = 0; json_is_string(value) && i < G_N_ELEMENTS(FAILURES); i++)
            if (strcmp(json_string_value(value), FAILURES[i].name) == 0) {
                entry->status = FAILURES[i].status;
                entry->message = FAILURES[i].message;
                return true;
            }
    }
    return false;
}

/* The oldest files have 1e20 for a failure. */
static bool is_no_result(const json_t *value) {
    static const char *const WORDS[] = {"NaN", "Infinity", "-Infinity", "", NULL};
    return json_is_null(value) || fabs(json_number_value(value)) >= 1e20 ||
           (json_is_string(value) && g_strv_contains(WORDS, json_string_value(value)));
}

static bool read_outcome(CacheEntry *entry, GError **error) {
    const char *name = entry->ranking.name;
    const json_t *score = json_object_get(entry->results, name);
    if (read_named_failure(entry))
        return true;
    if (json_object_get(entry->results, "__error__") || is_no_result(score) ||
        is_no_result(json_object_get(entry->results, "time")) ||
        row_number(entry->results, "time") == 0) {
        entry->status = "error";
        entry->message = "Kernel Tuner recorded no usable result";
        return true;
    }
    if (!score)
        return fail(error, HONE_INPUT,
                    "it has no result \"%s\"; name another with --minimize or --maximize", name);
    entry->status = "ok";
    entry->message = NULL;
    entry->score = json_number_value(score);
    return json_is_number(score) ||
           fail(error, HONE_INPUT, "\"%s\" must be a number, or the name of a failure", name);
}

static bool read_entry(void *context, json_t *members, GError **error) {
    Cache *cache = context;
    g_autoptr(json_t) knobs = json_object();
    const char *name;
    json_t *unused;
    json_object_foreach(cache->knob_names, name, unused) {
        if (json_object_set(knobs, name, json_object_get(members, name)) != 0)
            return fail(error, HONE_INPUT, "it has no value for the parameter \"%s\"", name);
        json_object_del(members, name);
    }
    cache->has_entries = true;
    cache->entry.knobs = knobs;
    cache->entry.results = members;
    return read_outcome(&cache->entry, error) && cache->visit(cache->context, &cache->entry, error);
}

bool kernel_tuner_read(Stream *stream, const Ranking *ranking, CacheEntryVisitor *visit,
                       void *context, GError **error) {
    g_autoptr(json_t) knob_names = json_object();
    Cache cache = {visit, context, .knob_names = knob_names};
    if (ranking)
        cache.entry.ranking = *ranking;
    bool ok = cache_json_read(stream, &(CacheVisitor){read_header, read_entry, &cache}, error);
    json_decref(cache.header);
    g_free(cache.workload);
    return ok && (cache.has_entries ||
                  fail(error, HONE_INPUT, "%s is a cache with no entries", stream->name));
}

/* Ends the reading, with no error. */
static bool list_workloads(void *workloads, json_t *header, G_GNUC_UNUSED GError **error) {
    const char *objective = first_objective(header);
    const Ranking rankings[] = {{"time", false}, {objective, false}, {objective, true}};
    for (size_t i = 0; i < G_N_ELEMENTS(rankings); i++) {
        g_autofree char *workload = spell_workload(header, &rankings[i]);
        json_array_append_new(workloads, json_string(workload));
    }
    return false;
}

bool kernel_tuner_list_workloads(const char *path, json_t *workloads, GError **error) {
    size_t count = json_array_size(workloads);
    g_autoptr(Stream) stream = stream_open(path, error);
    if (stream)
        cache_json_read(stream, &(CacheVisitor){list_workloads, NULL, workloads}, error);
    return json_array_size(workloads) > count;
}

/* Every number but the time, and those that say how long Kernel Tuner's own steps took. */
static json_t *entry_metrics(const CacheEntry *entry) {
    static const char *const TIMES[] = {"time",
                                        "compile_time",
                                        "verification_time",
                                        "benchmark_time",
                                        "strategy_time",
                                        "framework_time",
                                        NULL};
    g_autoptr(json_t) metrics = json_object();
    const char *name;
    json_t *value;
    json_object_foreach(entry->results, name, value) {
        bool ranks = strcmp(name, entry->ranking.name) == 0 && !ranks_by_time(&entry->ranking);
        if (!*name || !json_is_number(value) || (g_strv_contains(TIMES, name) && !ranks))
            continue;
        g_autofree char *plain = plain_word(name);
        json_object_set_new(metrics, plain, store_number(json_number_value(value)));
    }
    return json_object_size(metrics) ? g_steal_pointer(&metrics) : json_null();
}

static json_t *entry_samples(const CacheEntry *entry) {
    const json_t *times = json_object_get(entry->results, "times");
    g_autoptr(json_t) samples = json_array();
    for (size_t i = 0; i < json_array_size(times); i++)
        if (json_number_value(json_array_get(times, i)) > 0)
            json_array_append_new(samples,
                                  store_number(json_number_value(json_array_get(times, i)) / 1e3));
    return json_array_size(samples) ? g_steal_pointer(&samples) : json_null();
}

/* What is tuned for a score alone has no time but that of its whole benchmark. */
static bool add_timing(const CacheEntry *entry, json_t *trial, GError **error) {
    double milliseconds =
        json_number_value(json_object_get(entry->results, "time")
                              ?: json_object_get(entry->results, "benchmark_time"));
    if (milliseconds <= 0)
        return fail(error, HONE_INPUT, "\"time\" must be a positive number of milliseconds");
    json_object_set_new(trial, "seconds", store_number(milliseconds / 1e3));
    json_object_set_new(trial, "samples", entry_samples(entry));
    json_object_set_new(trial, "metrics", entry_metrics(entry));
    return true;
}

/* An entry without a date needs the same one at every import, to be known again. */
static char *entry_date(const CacheEntry *entry, GError **error) {
    const json_t *stamp = json_object_get(entry->results, "timestamp");
    int64_t instant = 0;
    if (stamp && !json_is_null(stamp) && !instant_parse(json_string_value(stamp) ?: "", &instant))
        return fail_null(error, HONE_INPUT,
                         "\"timestamp\" must be a time such as 2025-03-01 18:00:00+00:00");
    return instant_format(instant);
}

json_t *kernel_tuner_trial(const CacheEntry *entry, GError **error) {
    g_autofree char *date = entry_date(entry, error);
    if (!date)
        return NULL;
    /* Fractions are cut to the digits that an export keeps, or its trials would seem new. */
    g_autofree char *knobs = json_dumps(entry->knobs, JSON_REAL_PRECISION(15));
    g_autoptr(json_t) trial =
        json_pack("{ss ss ss ss ss so? ss ss ss ss?}", "record", "trial", "source", KERNEL_TUNER,
                  "workload", entry->workload, "target", entry->device, "template", entry->kernel,
                  "knobs", json_loads(knobs, 0, NULL), "compiler", "Kernel Tuner", "measured_at",
                  date, "status", entry->status, "message", entry->message);
    return entry->message || add_timing(entry, trial, error) ? g_steal_pointer(&trial) : NULL;
}

bool kernel_tuner_is_workload(const char *text) {
    return g_str_has_prefix(text, KERNEL_TUNER " ") && !text[strspn(text, METRIC_CHARACTERS " =")];
}

double foreign_cost(const char *workload, const json_t *record) {
    const char *least = strstr(workload, " minimize="), *most = strstr(workload, " maximize=");
    if (!least && !most)
        return row_number(record, "seconds");
    double score = row_number(json_object_get(record, "metrics"), strchr(least ?: most, '=') + 1);
    return least ? score : -score;
}
