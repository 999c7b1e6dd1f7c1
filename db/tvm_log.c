#include "db/tvm_log.h"

#include "db/instant.h"
#include "db/lines.h"
#include "db/store.h"
#include "db/tvm_task.h"

#include <string.h>

/* A line's parts, which it owns. */
typedef struct {
    const char *target, *task;
    json_t *arguments, *knobs, *costs;
    int outcome;
    double timestamp;
} Entry;

bool tvm_log_is_entry(const json_t *line) {
    return (json_object_get(line, "input") && json_object_get(line, "result")) ||
           (json_object_get(line, "i") && json_object_get(line, "r"));
}

static bool read_entry(const json_t *line, Entry *entry, GError **error) {
    bool old = json_object_get(line, "i");
    json_t *input = json_object_get(line, old ? "i" : "input");
    json_t *config = old ? json_array_get(input, 5) : json_object_get(line, "config");
    double cost;
    entry->knobs = json_object_get(config, old ? "e" : "entity");
    if (json_unpack(input, "[sso]", &entry->target, &entry->task, &entry->arguments) != 0 ||
        json_unpack(json_object_get(line, old ? "r" : "result"), "[oiFF]", &entry->costs,
                    &entry->outcome, &cost, &entry->timestamp) != 0 ||
        !json_is_array(entry->arguments) || !json_is_array(entry->costs) ||
        !json_is_array(entry->knobs))
        return fail(error, HONE_INPUT,
                    "not a record of AutoTVM, which has an input, a config and a result");
    return true;
}

/* Each of TVM's knobs is [name, kind, value]. */
static json_t *entry_knobs(const Entry *entry, GError **error) {
    g_autoptr(json_t) knobs = json_object();
    for (size_t i = 0; i < json_array_size(entry->knobs); i++) {
        const char *name, *kind;
        json_t *value;
        if (json_unpack(json_array_get(entry->knobs, i), "[sso]", &name, &kind, &value) != 0)
            return fail_null(error, HONE_INPUT, "knob %zu is not [name, kind, value]", i + 1);
        json_object_set(knobs, name, value);
    }
    return g_steal_pointer(&knobs);
}

/* TVM ranks by the mean of the costs. */
static void add_timing(const Entry *entry, json_t *trial) {
    json_t *samples = json_array();
    double total = 0;
    for (size_t i = 0; i < json_array_size(entry->costs); i++) {
        double cost = json_number_value(json_array_get(entry->costs, i));
        json_array_append_new(samples, store_number(cost));
        total += cost;
    }
    json_object_set_new(trial, "seconds", store_number(total / (double)json_array_size(samples)));
    json_object_set_new(trial, "samples", samples);
}

static void add_outcome(const Entry *entry, json_t *trial) {
    /* By TVM's MeasureErrorNo. */
    static const struct {
        const char *status, *message;
    } OUTCOMES[] = {
        {"ok", NULL},
        {"build_error", "TVM could not instantiate the template"},
        {"build_error", "TVM could not compile for the host"},
        {"build_error", "TVM could not compile for the device"},
        {"crash", "TVM's kernel failed on the device"},
        {"wrong", "TVM's kernel gave a wrong answer"},
        {"timeout", "TVM's build took too long"},
        {"timeout", "TVM's kernel took too long"},
        {"error", "TVM gave no cause"},
    };
    size_t at = MIN((size_t)entry->outcome, G_N_ELEMENTS(OUTCOMES) - 1);
    json_object_set_new(trial, "status", json_string(OUTCOMES[at].status));
    json_object_set_new(trial, "message", text_or_null(OUTCOMES[at].message));
    if (at == 0)
        add_timing(entry, trial);
}

static char *entry_workload(const Entry *entry) {
    Workload workload;
    if (tvm_task_workload(entry->task, entry->arguments, &workload, NULL))
        return workload_format(&workload);
    g_autofree char *description = tvm_task_describe(entry->task, entry->arguments);
    return g_strconcat("tvm ", description, NULL);
}

json_t *tvm_log_trial(const json_t *line, GError **error) {
    const double last_second = 253402300799; /* of the year 9999 */
    Entry entry;
    if (!read_entry(line, &entry, error))
        return NULL;
    if (entry.timestamp < 0 || entry.timestamp > last_second)
        return fail_null(error, HONE_INPUT, "the timestamp is not in seconds since 1970");
    json_t *knobs = entry_knobs(&entry, error);
    if (!knobs)
        return NULL;
    g_autofree char *workload = entry_workload(&entry);
    g_autofree char *time = instant_format(llround(entry.timestamp * G_USEC_PER_SEC));
    const char *version = row_text(line, "tvm_version");
    g_autofree char *compiler = g_strjoin(" ", "TVM", version, NULL);
    json_t *trial = json_pack("{ss ss ss ss ss so ss ss}", "record", "trial", "source", "tvm",
                              "workload", workload, "target", entry.target, "template", entry.task,
                              "knobs", knobs, "compiler", compiler, "measured_at", time);
    add_outcome(&entry, trial);
    return trial;
}

typedef struct {
    const char *path;
    const Observer *observer;
    GHashTable *seen; /* spellings of workloads, and of tasks that have none */
    GArray *workloads;
} Census;

static bool list_workload(void *context, json_t *line, GError **error) {
    Census *census = context;
    Entry entry;
    if (!read_entry(line, &entry, error))
        return false;
    char *spelling = entry_workload(&entry);
    if (!g_hash_table_add(census->seen, spelling))
        return true;
    Workload workload;
    g_autoptr(GError) reason = NULL;
    if (tvm_task_workload(entry.task, entry.arguments, &workload, &reason))
        g_array_append_val(census->workloads, workload);
    else
        observer_say(census->observer, HONE_EVENT_NOTICE, "%s: skipping %s: %s", census->path,
                     spelling + strlen("tvm "), reason->message);
    return true;
}

GArray *tvm_log_workloads(const char *path, const Observer *observer, GError **error) {
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GArray) workloads = g_array_new(FALSE, FALSE, sizeof(Workload));
    g_autoptr(Stream) stream = stream_open(path, error);
    if (!stream ||
        !lines_each(stream, list_workload, &(Census){path, observer, seen, workloads}, error))
        return NULL;
    if (!workloads->len)
        return fail_null(error, HONE_UNSUPPORTED,
                         "%s has no float32 dense, batch_matmul, conv2d or depthwise task", path);
    return g_steal_pointer(&workloads);
}
