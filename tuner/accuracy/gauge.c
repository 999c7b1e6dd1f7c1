#include "tuner/accuracy/gauge.h"

#include "compiler/precision/precision.h"
#include "compiler/program_graph.h"
#include "measure/model_fixture.h"
#include "tuner/plan/built.h"

/* However short the time, so many are used if they are given. */
enum { SAMPLES_WORTH_ANY_TIME = 12 };

/* A plan on the runner. */
typedef struct {
    Built *built;
    Fixture *fixture;
    Runner *runner;
    bool is_ready;
} Loaded;

static void loaded_clear(Loaded *loaded) {
    g_clear_pointer(&loaded->runner, runner_free);
    g_clear_pointer(&loaded->fixture, fixture_free);
    g_clear_pointer(&loaded->built, built_free);
    loaded->is_ready = false;
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Loaded, loaded_clear)

struct Gauge {
    const Program *program;
    const Observer *observer;
    Target host;
    Harness *harness, *own_harness;
    int threads;

    GPtrArray *samples;  /* of Sample, borrowed: the open ones first */
    GPtrArray *expected; /* the outputs for each */
    int open;
    double run_seconds;
    Loaded loaded;
};

void gauge_rest(Gauge *gauge) {
    loaded_clear(&gauge->loaded);
    if (gauge->harness)
        harness_leave(gauge->harness);
}

void gauge_free(Gauge *gauge) {
    gauge_rest(gauge);
    g_clear_pointer(&gauge->own_harness, harness_free);
    g_ptr_array_unref(gauge->samples);
    g_ptr_array_unref(gauge->expected);
    g_free(gauge);
}

int gauge_output_count(const Gauge *gauge) {
    return (int)gauge->program->graph->main->results->len;
}

int gauge_open_samples(const Gauge *gauge) {
    return gauge->open;
}

double gauge_run_seconds(const Gauge *gauge) {
    return gauge->run_seconds;
}

static bool load(const Gauge *gauge, const json_t *plan, Loaded *loaded, GError **error) {
    Device *device =
        harness_take(gauge->harness, backend_for(NULL), gauge->threads, INT64_MAX, error);
    if (!device || !(loaded->built = built_new(device, gauge->program, plan, error)))
        return false;
    loaded->runner = runner_new(device);
    loaded->fixture =
        model_fixture_new(row_number(folder_manifest(loaded->built->folder), "flops"), error);
    return loaded->fixture != NULL;
}

bool gauge_load(Gauge *gauge, const json_t *plan, GError **error) {
    loaded_clear(&gauge->loaded);
    return load(gauge, plan, &gauge->loaded, error);
}

static GArray *run_sample(Loaded *loaded, const Sample *sample, const Tensor *formats,
                          GError **error) {
    g_autoptr(GArray) inputs = g_array_new(FALSE, FALSE, sizeof(Tensor));
    g_array_append_vals(inputs, sample->inputs->data, sample->inputs->len);
    g_array_append_vals(inputs, formats, formats != NULL);
    int outputs = (int)json_array_size(folder_list(loaded->built->folder, "outputs"));
    Candidate model = built_candidate(loaded->built);
    Measurement result = {.status = STATUS_OK};
    if (!model_fixture_set(loaded->fixture, (Tensor *)inputs->data, (int)inputs->len, outputs,
                           error) ||
        (!loaded->is_ready &&
         !runner_use(loaded->runner, loaded->fixture, model, &result, error)) ||
        (measurement_ok(&result) && !runner_outputs(loaded->runner, model, &result, error)))
        return NULL;
    if (!measurement_ok(&result))
        return fail_null(error, HONE_INPUT, "%s: the model does not run on it: %s", sample->name,
                         strstr(result.message, ": ") ? strstr(result.message, ": ") + 2
                                                      : result.message);
    loaded->is_ready = true;
    return model_fixture_results(loaded->fixture, outputs, error);
}

static bool is_float(const Tensor *tensor) {
    return dtype_info(tensor->dtype)->kind == KIND_FLOAT;
}

static bool compare_run(Gauge *gauge, Loaded *loaded, int sample, const Tensor *formats,
                        double *errors, Agreement *agreement, GError **error) {
    int64_t start = g_get_monotonic_time();
    bool is_warm = loaded->is_ready;
    g_autoptr(GArray) found = run_sample(loaded, gauge->samples->pdata[sample], formats, error);
    const GArray *expected = gauge->expected->pdata[sample];
    for (guint i = 0; found && i < expected->len; i++) {
        const Tensor *output = &g_array_index(found, Tensor, i);
        const Tensor *right = &g_array_index(expected, Tensor, i);
        errors[i] = is_float(right) ? output_error(output, right) : 0;
        if (agreement && is_float(right))
            agreement_add(agreement, gauge->program->graph->output_names->pdata[i], output, right);
    }
    if (is_warm)
        gauge->run_seconds += 0.1 * (seconds_since(start) - gauge->run_seconds);
    return found != NULL;
}

bool gauge_run(Gauge *gauge, int sample, const Tensor *formats, double *errors, GError **error) {
    return compare_run(gauge, &gauge->loaded, sample, formats, errors, NULL, error);
}

double worst_error(const double *errors, int count) {
    double worst = 0;
    for (int i = 0; i < count; i++)
        worst = fmax(worst, errors[i]);
    return worst;
}

bool gauge_confirm(Gauge *gauge, const json_t *plan, Accuracy *accuracy, GError **error) {
    int count = (int)gauge->samples->len, outputs = gauge_output_count(gauge);
    g_autofree double *worst = g_new0(double, count), *errors = g_new0(double, outputs);
    Agreement agreement = {0};
    g_auto(Loaded) loaded = {0};
    bool done = load(gauge, plan, &loaded, error);
    for (int i = 0; done && i < count; i++) {
        done = compare_run(gauge, &loaded, i, NULL, errors, &agreement, error);
        worst[i] = worst_error(errors, outputs);
    }
    if (!gauge->loaded.built)
        gauge_rest(gauge);
    *accuracy = (Accuracy){worst_error(worst, count), error_bound(worst, count),
                           agreement.rows ? (double)agreement.agreed / (double)agreement.rows : NAN,
                           count - gauge->open};
    return done;
}

static bool observe(Gauge *gauge, json_t **whole, json_t **partial, GError **error) {
    g_autoptr(Calibration) all = calibration_new(gauge->loaded.built->program);
    g_autoptr(Calibration) half = calibration_new(gauge->loaded.built->program);
    for (int i = 0; i < gauge->open; i++) {
        g_autoptr(GArray) outputs =
            run_sample(&gauge->loaded, gauge->samples->pdata[i], NULL, error);
        if (!outputs)
            return false;
        calibration_add(all, (Tensor *)outputs->data, (int)outputs->len);
        if (i % 2 == 0)
            calibration_add(half, (Tensor *)outputs->data, (int)outputs->len);
    }
    *whole = calibration_finish(all);
    *partial = calibration_finish(half);
    return true;
}

bool gauge_calibrate(Gauge *gauge, json_t **whole, json_t **partial, GError **error) {
    g_autoptr(json_t) plan = plan_of_decisions(json_pack("{sb}", "observe", true));
    bool done = gauge_load(gauge, plan, error) && observe(gauge, whole, partial, error);
    gauge_rest(gauge);
    return done;
}

/* Every third is kept back, from the second on, so that a sorted list gives some of each kind. */
static void add_sample(Gauge *gauge, Sample *sample, GArray *outputs) {
    int place = gauge->samples->len % 3 == 1 ? -1 : gauge->open++;
    g_ptr_array_insert(gauge->samples, place, sample);
    g_ptr_array_insert(gauge->expected, place, outputs);
}

static bool run_as_written(Gauge *gauge, const GPtrArray *samples, double seconds, GError **error) {
    g_autoptr(json_t) plan = plan_of_decisions(json_object());
    if (!gauge_load(gauge, plan, error))
        return false;
    int64_t start = g_get_monotonic_time();
    for (guint i = 0;
         i < samples->len && (i < SAMPLES_WORTH_ANY_TIME || seconds_since(start) < seconds); i++) {
        GArray *outputs = run_sample(&gauge->loaded, samples->pdata[i], NULL, error);
        if (!outputs)
            return false;
        add_sample(gauge, samples->pdata[i], outputs);
    }
    gauge->run_seconds = seconds_since(start) / (gauge->samples->len + 1);
    if (gauge->samples->len < samples->len)
        observer_say(gauge->observer, HONE_EVENT_NOTICE,
                     "the time allows for only the first %u samples", gauge->samples->len);
    gauge_rest(gauge);
    return true;
}

static bool check_outputs(const Graph *graph, const Observer *observer, GError **error) {
    const char *other = NULL;
    bool has_floats = false;
    for (guint i = 0; i < graph->main->results->len; i++)
        if (dtype_is_float(((const Value *)graph->main->results->pdata[i])->dtype))
            has_floats = true;
        else
            other = graph->output_names->pdata[i];
    if (has_floats && other)
        observer_say(observer, HONE_EVENT_NOTICE,
                     "--max-error does not cover outputs that are not floats, such as '%s'", other);
    return has_floats || fail(error, HONE_USAGE,
                              "--max-error bounds floating-point outputs, and the model has none; "
                              "export it with its scores");
}

Gauge *gauge_new(const Venue *venue, const GPtrArray *samples, double seconds, GError **error) {
    g_autoptr(Gauge) gauge = g_new(Gauge, 1);
    *gauge = (Gauge){.program = venue->program,
                     .observer = venue->observer,
                     .harness = venue->workers->harness,
                     .threads = venue->threads,
                     .samples = g_ptr_array_new(),
                     .expected = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref)};
    if (!gauge->harness) {
        if (!backend_for(NULL)->describe(&gauge->host, error))
            return NULL;
        gauge->harness = gauge->own_harness = harness_new(&gauge->host, 0, venue->observer);
        gauge->threads = gauge->host.cores;
    }
    return check_outputs(venue->program->graph, venue->observer, error) &&
                   run_as_written(gauge, samples, seconds, error)
               ? g_steal_pointer(&gauge)
               : NULL;
}
