/* From a call's options to the records that it means. */
#include "api/records.h"

#include "db/check.h"
#include "db/file_kind.h"
#include "db/instant.h"
#include "measure/backends/backend.h"
#include "measure/backends/opencl/devices.h"

#include <string.h>

static bool add_inputs(hone *h, Selection *selection, const hone_option *options, json_t *workloads,
                       GError **error) {
    /* A model's workloads depend on the target, but a filter may name one that is not described. */
    Target target;
    if (!option_target(options, selection->db, &target, NULL) &&
        !backend_for(NULL)->describe(&target, error))
        return false;
    GPtrArray *inputs = selection->inputs = inputs_open(options, &target, &h->observer, error);
    selection->workloads = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; inputs && i < inputs->len; i++) {
        const Input *input = inputs->pdata[i];
        g_autofree char *model = input->program ? program_digest(input->program, &target) : NULL;
        if (model)
            json_array_append_new(json_object_get(selection->filter, "models"), json_string(model));
        const GArray *tasks = input->tasks;
        for (guint k = 0; k < tasks->len; k++) {
            Workload *workload = &g_array_index(tasks, Task, k).workload;
            char *spelling = workload_format(workload);
            json_array_append_new(workloads, json_string(spelling));
            g_hash_table_replace(selection->workloads, spelling, workload);
        }
    }
    return inputs;
}

static bool is_cache(const char *path) {
    FileKind kind;
    return file_kind(path, &kind, NULL) && kind == FILE_KERNEL_TUNER;
}

/* Beside the usual inputs, any workload may be named as the records spell it, or by its cache. */
static bool filter_inputs(hone *h, const hone_option *options, Selection *selection,
                          GError **error) {
    if (!option_text(options, "input"))
        return true;
    json_t *workloads = json_array();
    json_object_set_new(selection->filter, "workloads", workloads);
    json_object_set_new(selection->filter, "models", json_array());
    g_autoptr(GArray) others = g_array_new(TRUE, TRUE, sizeof(hone_option));
    for (const hone_option *option = options; option->name; option++) {
        bool is_input = strcmp(option->name, "input") == 0;
        if (is_input && workload_is_opaque(option->value) &&
            !g_file_test(option->value, G_FILE_TEST_EXISTS))
            json_array_append_new(workloads, json_string(option->value));
        else if (!is_input || !is_cache(option->value))
            g_array_append_vals(others, option, 1);
        else if (!kernel_tuner_list_workloads(option->value, workloads, error))
            return false;
    }
    const hone_option *rest = (const hone_option *)others->data;
    return !option_text(rest, "input") || add_inputs(h, selection, rest, workloads, error);
}

static void filter_threads(const hone_option *options, json_t *filter) {
    g_autoptr(GArray) counts = option_thread_counts(options);
    if (counts->len)
        json_object_set_new(filter, "threads", json_array());
    for (guint i = 0; i < counts->len; i++)
        json_array_append_new(json_object_get(filter, "threads"),
                              json_integer(g_array_index(counts, int, i)));
}

/* A date, a date and time, or a time ago. A bare date that ends a range includes its day. */
static bool parse_moment(const char *text, bool ends, int64_t *instant) {
    const char *const endings[] = {"", ":00", ends ? "T23:59:59.999999" : "T00:00:00"};
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++) {
        g_autofree char *whole = g_strconcat(text, endings[i], NULL);
        if (instant_parse(whole, instant))
            return true;
    }
    double seconds = duration_parse(text);
    if (!(seconds > 0) || !g_ascii_isalpha(text[strlen(text) - 1]))
        return false;
    *instant = (int64_t)fmax(0, (double)g_get_real_time() - seconds * G_USEC_PER_SEC);
    return true;
}

static bool filter_moment(const hone_option *options, const char *name, json_t *filter,
                          GError **error) {
    const char *text = option_text(options, name);
    int64_t instant;
    if (!text)
        return true;
    if (!parse_moment(text, strcmp(name, "until") == 0, &instant))
        return fail(error, HONE_USAGE,
                    "--%s takes a date such as 2025-03-01 or '2025-03-01 18:00', or a time ago "
                    "such as 12h; not '%s'",
                    name, text);
    g_autofree char *spelling = instant_format(instant);
    json_object_set_new(filter, name, json_string(spelling));
    return true;
}

static bool filter_job(Db *db, const hone_option *options, json_t *filter, GError **error) {
    const char *text = option_text(options, "job");
    int64_t job;
    if (!text)
        return true;
    if (!db_find_job(db, text, &job, error))
        return false;
    json_object_set_new(filter, "job", json_integer(job));
    return true;
}

static void filter_names(const hone_option *options, json_t *filter) {
    static const struct {
        const char *name;
        bool any_case;
    } NAMES[] = {{"operator", true}, {"status", true},  {"source", true},
                 {"kind", true},     {"target", false}, {"template", false}};
    for (size_t i = 0; i < G_N_ELEMENTS(NAMES); i++) {
        const char *text = option_text(options, NAMES[i].name);
        if (!text)
            continue;
        g_autofree char *value = NAMES[i].any_case ? g_ascii_strdown(text, -1) : g_strdup(text);
        json_object_set_new(filter, NAMES[i].name, text_or_null(value));
    }
}

/* The records know a device by its name, not by its number here. */
static bool filter_device(const hone_option *options, json_t *filter, GError **error) {
    const char *text = option_text(options, "target");
    Target target;
    if (!opencl_is_selector(text))
        return true;
    return opencl_find(text, &target, error) &&
           json_object_set_new(filter, "target", json_string(target.name)) == 0;
}

bool selection_open(hone *h, const hone_option *options, SelectionMode mode, Selection *selection,
                    GError **error) {
    const char *path = option_db_path(options);
    bool exported = option_text(options, "schedules");
    bool missing = !exported && !g_file_test(path, G_FILE_TEST_EXISTS);
    if (missing && (mode == SELECT_EXISTING || mode == SELECT_TO_CHANGE))
        return fail(error, HONE_DATABASE,
                    "%s does not exist; run `hone tune` first, or name the records with --db",
                    path);
    Db *db = selection->db =
        exported ? option_schedules(options, error)
                 : db_open(path, mode == SELECT_TO_CHANGE ? DB_WRITE : DB_READ, error);
    json_t *filter = selection->filter = json_object();
    if (!db)
        return false;
    db_observe(db, &h->observer);
    if (missing && mode == SELECT_ANY)
        observer_say(&h->observer, HONE_EVENT_NOTICE,
                     "%s does not exist; `hone tune` makes it, and --db names another", path);
    filter_names(options, filter);
    filter_threads(options, filter);
    return filter_device(options, filter, error) &&
           filter_moment(options, "since", filter, error) &&
           filter_moment(options, "until", filter, error) &&
           filter_job(db, options, filter, error) && filter_inputs(h, options, selection, error);
}

bool stream_row(void *context, json_t *row, GError **error) {
    RowStream *stream = context;
    g_autofree char *text = json_dumps(row, stream->dump_flags);
    stream->stopped = stream->visit(stream->context, text) != 0;
    if (stream->stopped || observer_interrupted(&stream->h->observer))
        return fail(error, HONE_INTERRUPTED, "interrupted");
    return true;
}
