#include "hone/tune.h"

#include "api/handle.h"
#include "api/inputs.h"
#include "api/options.h"
#include "measure/backends/backend.h"
#include "measure/pool/client.h"
#include "tuner/accuracy/samples.h"
#include "tuner/job/job.h"

#include <string.h>

static bool choose_here(const hone_option *options, GArray *targets, GError **error) {
    g_autofree const char **names = option_list(options, "target");
    Target first, other;
    if (!option_local_target(options, names[0], &first, error))
        return false;
    for (const char **name = names + (*names != NULL); *name; name++) {
        if (!option_local_target(options, *name, &other, error))
            return false;
        if (strcmp(other.name, first.name) != 0)
            return fail(error, HONE_USAGE,
                        "a job without --pool has one target; tune for %s and %s in turn",
                        first.name, other.name);
    }
    g_array_append_val(targets, first);
    return true;
}

/* Unless told: the pool's only target, or else this machine's. */
static char **default_targets(Client *client, GError **error) {
    g_auto(GStrv) names = client_targets(client, error);
    Target host;
    if (!names || !names[1])
        return g_steal_pointer(&names);
    if (!backend_for(NULL)->describe(&host, error))
        return NULL;
    if (g_strv_contains((const char *const *)names, host.name))
        return g_strsplit(host.name, ",", -1);
    g_autofree char *list = g_strjoinv(", ", names);
    return fail_null(error, HONE_USAGE,
                     "the pool has the targets %s; choose with --target NAME, or "
                     "--target all",
                     list);
}

/* In a pool, "opencl" is its only device. */
static char **only_device(Client *client, GError **error) {
    g_auto(GStrv) names = client_targets(client, error);
    if (!names)
        return NULL;
    const char *found = NULL;
    int count = 0;
    for (char **name = names; *name; name++)
        if (target_name_is_device(*name) && count++ == 0)
            found = *name;
    g_autofree char *list = g_strjoinv(", ", names);
    return count == 1 ? g_strsplit(found, ",", -1)
                      : fail_null(error, HONE_USAGE, "the pool has the targets %s; %s", list,
                                  count ? "choose a device by its name"
                                        : "start a worker with --target opencl");
}

static char **pool_targets(const hone_option *options, Client *client, GError **error) {
    g_autofree const char **given = option_list(options, "target");
    g_autofree char *list = g_strjoinv(",", (char **)given);
    if (strcmp(list, "opencl") == 0 || (!*list && option_needs_device(options)))
        return only_device(client, error);
    if (!*list)
        return default_targets(client, error);
    return strcmp(list, "all") == 0 ? client_targets(client, error) : g_strsplit(list, ",", -1);
}

static bool choose_in_pool(const hone_option *options, Client *client, GArray *targets,
                           GError **error) {
    g_auto(GStrv) names = pool_targets(options, client, error);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (char **name = names; names && *name; name++) {
        Target target;
        if (!g_hash_table_add(seen, g_strstrip(*name)))
            continue;
        if (!client_find_target(client, *name, &target, error))
            return false;
        g_array_append_val(targets, target);
    }
    return names != NULL;
}

/* Every option as a list of its values. */
static json_t *describe_command(const hone_option *options) {
    json_t *command = json_object();
    for (const hone_option *option = options; option->name; option++) {
        if (!json_object_get(command, option->name))
            json_object_set_new(command, option->name, json_array());
        json_array_append_new(json_object_get(command, option->name), text_or_null(option->value));
    }
    return command;
}

/* A job's settings, with what they point to. */
typedef struct {
    GArray *targets, *settings;
    GPtrArray *opened;  /* of Input */
    GPtrArray *inputs;  /* an array of JobInput for each target */
    GPtrArray *samples; /* of the one model, with --max-error */
    GPtrArray *tasks;   /* of models, on the targets after the first */
} JobParts;

static void parts_clear(JobParts *parts) {
    g_array_unref(parts->targets);
    g_array_unref(parts->settings);
    g_ptr_array_unref(parts->inputs);
    g_ptr_array_unref(parts->tasks);
    g_clear_pointer(&parts->samples, g_ptr_array_unref);
    g_clear_pointer(&parts->opened, g_ptr_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JobParts, parts_clear)

static const JobInput *inputs_on(JobParts *parts, const Target *target) {
    JobInput *inputs = g_new(JobInput, parts->opened->len);
    for (guint i = 0; i < parts->opened->len; i++) {
        const Input *input = parts->opened->pdata[i];
        GArray *tasks = input->tasks;
        if (input->program && parts->inputs->len > 0)
            g_ptr_array_add(parts->tasks, tasks = program_tasks(input->program, target));
        inputs[i] = (JobInput){input->name, tasks, input->program, parts->samples};
    }
    g_ptr_array_add(parts->inputs, inputs);
    return inputs;
}

static bool read_samples(hone *h, const hone_option *options, JobParts *parts, GError **error) {
    g_autofree const char **paths = option_list(options, "inputs");
    const Input *model = parts->opened->pdata[0];
    return (parts->samples = samples_read(model->program, paths, &h->observer, error)) != NULL;
}

static bool list_settings(hone *h, const hone_option *options, double max_error, JobParts *parts,
                          GError **error) {
    parts->opened = inputs_open(options, (const Target *)parts->targets->data, &h->observer, error);
    if (!parts->opened || (max_error > 0 && !read_samples(h, options, parts, error)))
        return false;
    for (guint i = 0; i < parts->targets->len; i++) {
        const Target *target = &g_array_index(parts->targets, Target, i);
        if (!inputs_suit(parts->opened, options, target, error))
            return false;
        g_autoptr(GArray) threads = option_thread_counts(options);
        if (!threads->len)
            g_array_append_vals(threads, &(int){option_threads(options, target)}, 1);
        const JobInput *inputs = inputs_on(parts, target);
        for (guint j = 0; j < threads->len; j++)
            g_array_append_vals(parts->settings,
                                &(JobSetting){target, g_array_index(threads, int, j), inputs}, 1);
    }
    return true;
}

/* What a job shares with the one that it carries on from: its records and what it tunes. */
static char *identify(const JobParts *parts, const char *db_path) {
    g_autofree char *path = g_canonicalize_filename(db_path, NULL);
    GString *text = g_string_new(path);
    for (guint i = 0; i < parts->settings->len; i++) {
        const JobSetting *setting = &g_array_index(parts->settings, JobSetting, i);
        g_string_append_printf(text, "\n%s %d", setting->target->name, setting->threads);
    }
    for (guint i = 0; i < parts->opened->len; i++)
        g_string_append_printf(text, "\n%s", ((const Input *)parts->opened->pdata[i])->name);
    return g_string_free(text, FALSE);
}

static json_t *tune(hone *h, const hone_option *options, GError **error) {
    JobOptions job = {.started = g_get_monotonic_time(),
                      .seconds = option_seconds(options, "time"),
                      .trials = option_integer(options, "trials", 0),
                      .seed = (uint64_t)option_integer(options, "seed", 0),
                      .strategy = option_text(options, "search"),
                      .db_path = option_db_path(options),
                      .observer = &h->observer};
    g_auto(JobParts) parts = {.targets = g_array_new(FALSE, FALSE, sizeof(Target)),
                              .settings = g_array_new(FALSE, FALSE, sizeof(JobSetting)),
                              .inputs = g_ptr_array_new_with_free_func(g_free),
                              .tasks =
                                  g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref)};
    const char *pool = option_text(options, "pool");
    g_autoptr(Client) client = NULL;
    if (!option_max_error(options, &job.max_error, error))
        return NULL;
    job.max_error = isnan(job.max_error) ? 0 : job.max_error;
    if ((pool && !(client = client_open(pool, &h->observer, error))) ||
        !(client ? choose_in_pool(options, client, parts.targets, error)
                 : choose_here(options, parts.targets, error)) ||
        !list_settings(h, options, job.max_error, &parts, error))
        return NULL;
    g_autofree char *identity = identify(&parts, job.db_path);
    if (client && !(job.workers = client_begin(client, identity, error)))
        return NULL;
    g_autoptr(json_t) command = describe_command(options);
    job.settings = (const JobSetting *)parts.settings->data;
    job.setting_count = (int)parts.settings->len;
    job.input_count = (int)parts.opened->len;
    g_autofree const char **tries = option_list(options, "try");
    job.tries = tries;
    job.command = command;
    return job_run(&job, error);
}

hone_status hone_tune(hone *h, const hone_option *options, char **json) {
    return handle_call(h, tune, "tune", options, json);
}

static json_t *list_tasks(hone *h, const hone_option *options, GError **error) {
    Target target;
    if (!option_target(options, NULL, &target, error))
        return NULL;
    g_autoptr(GPtrArray) inputs = inputs_open(options, &target, &h->observer, error);
    if (!inputs || !inputs_suit(inputs, options, &target, error))
        return NULL;
    json_t *rows = json_array();
    for (guint i = 0; i < inputs->len; i++) {
        const GArray *tasks = ((const Input *)inputs->pdata[i])->tasks;
        const Task *first = (const Task *)tasks->data;
        double total = 0;
        for (guint j = 0; j < tasks->len; j++)
            total += first[j].count * workload_flops(&first[j].workload);
        for (guint j = 0; j < tasks->len; j++) {
            g_autofree char *text = workload_format(&first[j].workload);
            double flops = workload_flops(&first[j].workload), count = first[j].count;
            json_t *times = count == (double)(json_int_t)count ? json_integer((json_int_t)count)
                                                               : json_real(count);
            json_array_append_new(rows, json_pack("{ss so sI sf}", "workload", text, "count", times,
                                                  "flops", (json_int_t)flops, "share",
                                                  total > 0 ? count * flops / total : 0));
        }
    }
    return rows;
}

hone_status hone_tasks(hone *h, const hone_option *options, char **json) {
    return handle_call(h, list_tasks, "tasks", options, json);
}
