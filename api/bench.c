#include "hone/run.h"

#include "api/arrays.h"
#include "api/handle.h"
#include "api/options.h"
#include "compiler/folder/direct.h"
#include "compiler/folder/samples.h"
#include "compiler/size_sums.h"
#include "measure/clock.h"
#include "measure/load.h"
#include "measure/timing.h"

#include <string.h>
#include <unistd.h>

static bool parse_size(const char *text, int64_t *size) {
    return g_ascii_string_to_signed(text, 10, 0, INT64_MAX, size, NULL);
}

static bool add_shape(const Folder *folder, const char *text, GPtrArray *arrays, GError **error) {
    const char *value;
    const json_t *port = split_input_option(folder, "shape", text, &value, error);
    if (!port)
        return false;
    Tensor tensor = port_tensor(port);
    g_auto(GStrv) sizes = g_strsplit_set(value, "xX,", -1);
    bool sound = g_strv_length(sizes) == (guint)tensor.rank;
    for (int axis = 0; sound && axis < tensor.rank; axis++)
        sound = parse_size(g_strstrip(sizes[axis]), &tensor.shape[axis]);
    g_autofree char *wanted = port_describe(port);
    if (!sound)
        return fail(error, HONE_USAGE, "--shape %s does not give the sizes of %s, as in 1x128",
                    text, wanted);
    if (arrays_find(arrays, port_name(port)))
        return fail(error, HONE_USAGE, "--shape %s: that input is already given", text);
    arrays_put(arrays, port_name(port), &tensor);
    return true;
}

static bool has_free_dimension(const Folder *folder, const char *name) {
    size_t index, axis;
    const json_t *port, *size;
    json_array_foreach(folder_list(folder, "inputs"), index, port) {
        json_array_foreach(json_object_get(port, "shape"), axis, size) {
            if (g_strcmp0(json_string_value(size), name) == 0)
                return true;
        }
    }
    return false;
}

/* A kernel's size need not be an axis of any input, and so may be negative. */
static bool was_compiled_for(const Folder *folder, const char *name, const char *text,
                             int64_t *size) {
    if (!g_ascii_string_to_signed(text, 10, INT64_MIN, INT64_MAX, size, NULL))
        return false;
    const json_t *sizes = json_object_get(folder_list(folder, "dims"), name);
    for (size_t i = 0; i < json_array_size(sizes); i++)
        if (json_integer_value(json_array_get(sizes, i)) == *size)
            return true;
    return false;
}

/* The name of the size that is spelled INPUT:AXIS, or else the spelling itself. */
static char *dimension_name(const Folder *folder, char *spelling) {
    int64_t axis = 0;
    g_autofree char *input = axis_split(g_strstrip(spelling), &axis);
    const json_t *shape = input ? json_object_get(folder_find_input(folder, input), "shape") : NULL;
    axis += axis < 0 ? (int64_t)json_array_size(shape) : 0;
    const char *name = json_string_value(json_array_get(shape, (size_t)axis));
    return g_strdup(name && !has_free_dimension(folder, spelling) ? name : spelling);
}

static bool add_dimension(const Folder *folder, const char *text, json_t *sizes, GError **error) {
    const char *sign = strrchr(text, '=');
    int64_t size;
    g_autofree char *spelling = g_strndup(text, sign ? sign - text : 0);
    g_autofree char *name = dimension_name(folder, spelling);
    bool listed = sign && was_compiled_for(folder, name, sign + 1, &size);
    if (!sign || !(listed || parse_size(sign + 1, &size)))
        return fail(error, HONE_USAGE, "--dim takes one size here, as in seq=128, not '%s'", text);
    if (!listed && !has_free_dimension(folder, name))
        return json_object_get(folder_list(folder, "dims"), name)
                   ? fail(error, HONE_USAGE,
                          "the folder was not compiled for %s; its manifest lists the sizes", text)
                   : fail(error, HONE_USAGE,
                          "no input has a free dimension '%s'; the manifest gives their shapes",
                          name);
    json_object_set_new(sizes, name, json_integer(size));
    return true;
}

static GPtrArray *make_inputs(hone *h, const hone_option *options, const Folder *folder,
                              json_t *sizes, GError **error) {
    g_autoptr(GPtrArray) arrays = option_arrays(options, folder, &h->observer, error);
    if (!arrays)
        return NULL;
    for (const hone_option *option = options; option->name; option++) {
        if (strcmp(option->name, "shape") == 0 && !add_shape(folder, option->value, arrays, error))
            return NULL;
        if (strcmp(option->name, "dim") == 0 && !add_dimension(folder, option->value, sizes, error))
            return NULL;
    }
    return folder_make_samples(folder, arrays, sizes, error) ? g_steal_pointer(&arrays) : NULL;
}

static json_t *gflops(double flops, double seconds) {
    return flops > 0 && seconds > 0 ? json_real(flops / seconds * 1e-9) : json_null();
}

static double number_field(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

static void add_to_field(json_t *object, const char *key, double amount) {
    json_object_set_new(object, key, json_real(number_field(object, key) + amount));
}

static json_t *timing_json(const Timing *timing, double flops) {
    return json_pack("{s:f, s:f, s:f, s:I, s:o}", "seconds", timing->median, "p10_seconds",
                     timing->low, "p90_seconds", timing->high, "runs", (json_int_t)timing->runs,
                     "gflops", gflops(flops, timing->median));
}

typedef struct {
    Folder *folder;
    double *step_seconds; /* NULL unless profiling */
    int64_t runs;
} ModelRun;

static bool run_model(void *context, GError **error) {
    ModelRun *run = context;
    run->runs++;
    return folder_run(run->folder, run->step_seconds, error);
}

static int slowest_first(const void *a, const void *b) {
    double first = number_field(*(json_t *const *)a, "seconds");
    double second = number_field(*(json_t *const *)b, "seconds");
    return (first < second) - (first > second);
}

/* Steps that do the same thing share a row. Work is known only where no size is free. */
static json_t *profile_rows(const ModelRun *run, bool fixed_sizes) {
    g_autoptr(json_t) by_kernel = json_object();
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    double total = 0;
    const json_t *steps = folder_list(run->folder, "steps"), *variant = folder_variant(run->folder);
    size_t first = row_integer(variant, "first_step"), end = json_array_size(steps);
    if (json_object_get(variant, "step_count"))
        end = MIN(end, first + row_integer(variant, "step_count"));
    for (size_t index = first; index < end; index++) {
        const json_t *step = json_array_get(steps, index);
        const char *what = row_text(step, "what");
        json_t *row = json_object_get(by_kernel, what ? what : "");
        if (!row) {
            row = json_pack("{s:s?, s:[]}", "kernel", what, "nodes");
            json_object_set_new(by_kernel, what ? what : "", row);
            g_ptr_array_add(rows, row);
        }
        json_array_append(json_object_get(row, "nodes"), json_object_get(step, "node"));
        add_to_field(row, "seconds", run->step_seconds[index] / (double)run->runs);
        add_to_field(row, "flops", fixed_sizes ? number_field(step, "flops") : 0);
        total += run->step_seconds[index] / (double)run->runs;
    }
    g_ptr_array_sort(rows, slowest_first);
    json_t *profile = json_array();
    for (guint i = 0; i < rows->len; i++) {
        json_t *row = rows->pdata[i];
        double seconds = number_field(row, "seconds");
        json_int_t count = (json_int_t)json_array_size(json_object_get(row, "nodes"));
        json_object_update_new(row, json_pack("{s:I, s:f, s:o}", "steps", count, "share",
                                              total > 0 ? seconds / total : 0, "gflops",
                                              gflops(number_field(row, "flops"), seconds)));
        json_object_del(row, "flops");
        json_array_append(profile, row);
    }
    return profile;
}

static json_t *profile_model(hone *h, Folder *folder, double budget, bool fixed_sizes,
                             GError **error) {
    g_autofree double *seconds = g_new0(double, json_array_size(folder_list(folder, "steps")) + 1);
    ModelRun run = {.folder = folder, .step_seconds = seconds};
    if (!time_in_turn(&(Contestant){.run = run_model, .context = &run}, 1, budget, &h->observer,
                      error))
        return NULL;
    return profile_rows(&run, fixed_sizes);
}

static json_t *bench_model(hone *h, const hone_option *options, Folder *folder, double budget,
                           GError **error) {
    g_autoptr(json_t) sizes = json_object();
    g_autoptr(GPtrArray) inputs = make_inputs(h, options, folder, sizes, error);
    if (!inputs || !folder_bind(folder, inputs, error))
        return NULL;
    if (!folder_run(folder, NULL, error))
        return fail_null_within(
            error, "the model refuses these inputs (--dim, --shape and --inputs choose "
                   "others): ");
    int held;
    if (!folder_hold_caches(folder, &held, error))
        return NULL;
    bool profiling = option_flag(options, "profile"), fixed_sizes = json_object_size(sizes) == 0;
    budget /= profiling ? 2 : 1;
    Contestant model = {.run = run_model, .context = &(ModelRun){.folder = folder}};
    if (!time_in_turn(&model, 1, budget, &h->observer, error))
        return NULL;
    double flops = fixed_sizes ? number_field(folder_variant(folder), "flops") : 0;
    g_autoptr(json_t) answer = timing_json(&model.timing, flops);
    json_object_set(answer, "dims", sizes);
    json_object_set_new(answer, "caches", json_integer(held));
    if (profiling && json_object_set_new(answer, "profile",
                                         profile_model(h, folder, budget, fixed_sizes, error)) != 0)
        return NULL;
    return g_steal_pointer(&answer);
}

/* Kernels are timed one after another, each with the caches to itself, and the times added up. */
static json_t *bench_kernels(hone *h, const Folder *folder, double budget, GError **error) {
    g_autoptr(json_t) rows = json_array();
    Timing total = {.runs = INT64_MAX};
    double flops = 0;
    size_t index;
    json_t *entry, *row;
    const json_t *kernels = json_object_get(folder_variant(folder), "kernels");
    json_array_foreach(kernels, index, entry) {
        g_autoptr(DirectKernel) kernel = direct_kernel_open(folder, entry, error);
        Contestant one = {.run = direct_kernel_run, .context = kernel};
        if (!kernel ||
            !time_in_turn(&one, 1, budget / (double)json_array_size(kernels), &h->observer, error))
            return NULL;
        double work = workload_flops(&kernel->workload);
        row = json_pack("{s:O, s:O?}", "kernel", json_object_get(entry, "workload"), "source",
                        json_object_get(entry, "source"));
        json_object_update_new(row, timing_json(&one.timing, work));
        json_array_append_new(rows, row);
        total = (Timing){total.median + one.timing.median, total.low + one.timing.low,
                         total.high + one.timing.high, MIN(total.runs, one.timing.runs)};
        flops += work;
    }
    json_array_foreach(rows, index, row) {
        json_object_set_new(row, "share", json_real(number_field(row, "seconds") / total.median));
    }
    json_t *answer = timing_json(&total, flops);
    json_object_set(answer, "profile", rows);
    return answer;
}

static bool chooses_inputs(const hone_option *options) {
    return option_text(options, "inputs") || option_text(options, "input") ||
           option_text(options, "shape") || option_text(options, "dim");
}

static LoadMark load_now(const Folder *folder) {
    int threads = folder_threads(folder);
    return load_of_process(getpid(), CLAMP(threads, 1, (int)g_get_num_processors()));
}

static json_t *bench(hone *h, const hone_option *options, GError **error) {
    double budget = option_seconds(options, "time");
    int64_t start = g_get_monotonic_time();
    g_autoptr(Folder) folder = option_folder(options, error);
    if (!folder)
        return NULL;
    double open_seconds = seconds_since(start);
    bool direct = folder_is_direct(folder) && !chooses_inputs(options);
    if (direct && option_text(options, "threads"))
        return fail_null(error, HONE_USAGE,
                         "workloads are timed without a handle, whose threads --threads would set; "
                         "set OMP_NUM_THREADS for fewer, or compile them for more");
    LoadMark before = load_now(folder);
    json_t *answer = direct ? bench_kernels(h, folder, budget, error)
                            : bench_model(h, options, folder, budget, error);
    if (!answer)
        return NULL;
    LoadMark after = load_now(folder);
    bool busy = load_process_was_busy(&before, &after);
    if (busy)
        observer_say(
            &h->observer, HONE_EVENT_NOTICE,
            "the machine is busy: other programs took the cores, so these times are too long");
    const char *target = row_text(json_object_get(folder_variant(folder), "target"), "name");
    json_object_update_new(answer, json_pack("{s:s?, s:i, s:f, s:b}", "target", target, "threads",
                                             folder_threads(folder), "open_seconds", open_seconds,
                                             "busy", busy));
    return answer;
}

hone_status hone_bench(hone *h, const hone_option *options, char **json) {
    return handle_call(h, bench, "bench", options, json);
}
