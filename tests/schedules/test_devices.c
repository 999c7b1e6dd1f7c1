/* Generated kernels for devices against the interpreter, on seeded random formulas and knobs: on
 * this machine's device, and on a simulator that sees the races which a CPU would hide.
 * HONE_TEST_ROUNDS asks for more cases, and HONE_TEST_SEED for others. */
#include "measure/backends/opencl/builders.h"
#include "measure/runner.h"
#include "schedules/nest/workload.h"
#include "schedules/template.h"
#include "tests/support/commands.h"
#include "tests/support/nest_cases.h"
#include "tests/support/opencl.h"
#include "tests/support/properties.h"
#include "tests/support/random_formulas.h"

#include <glib/gstdio.h>
#include <math.h>

enum { CASES = 51, RUNS = 4 };

static const char *const EXAMPLES[] = {"cost_volume", "gaussian_blur", "gemm_f64", "harris",
                                       "heat",        "l1_distance",   "min_plus", "mttkrp",
                                       "permute",     "triples"};

static const char *const LAYERS[] = {
    "dense m=27 n=37 k=19 bias=1 act=gelu",
    "dense m=1 n=45 k=67 residual=before act=relu6",
    "batch_matmul b=3 m=25 n=11 k=9 bias=1 act=silu",
    "conv2d n=2 h=7 w=5 c=3 f=10 kernel=3 stride=2 pad=1 bias=1 act=relu",
    "conv2d n=1 h=6 w=7 c=9 f=9 kernel=3 pad=2 dilation=2 groups=9",
    "einsum ij,jk,kl->il i=9 j=11 k=13 l=10",
    "einsum abc,cd->dba a=5 b=7 c=11 d=13 dtype=f64",
};

/* What a device does in another way than C. */
static const char *const OWN_FORMULAS[] = {
    "size N = 23; size K = 77; input x f32[N][K]; let q[i < N][k < K] = floor(x[i][k] * 2);"
    "output first[i < N] = argmax[k < K](q[i][k]); output last[i < N] = argmin_last[k < "
    "K](q[i][k]);"
    "output all = argmax_last[i < N][k < K](x[i][k] > 2 ? 1 : 0)",
    "size N = 19; input a i32[N][N]; input b u16[N][N]; input s i32; output y[i < N][j < N] ="
    "sum[k < N](a[i][k] * 4000037 * a[k][j] + abs(-s)); output z[i < N] ="
    "product[k < N](b[i][k] * 131 + 1); output w[i < N][j < N] = i * j * 100000007 / (a[i][j] % 7)",
    "size N = 29; input x f32[N]; input z f64[N]; output y[i < N] = sin(x[i]) + atanh(x[i] / 2) +"
    "expm1(x[i]) + pow(x[i], 1.5) + sigmoid(x[i]) + erf(x[i]) + log1p(x[i]); output w[i < N] ="
    "cosh(z[i]) + tanh(z[i]) + rem(z[i], 0.3) + (is_inf(1 / (z[i] - z[i])) ? sqrt(z[i]) : -inf)",
};

typedef struct {
    Target target;
    Device *device;
    Runner *runner;
    GRand *random;
    const char *log; /* of the simulator, or NULL */
} Bench;

static double simulated_work(const Workload *workload) {
    return workload_flops(workload) + workload_bytes(workload);
}

/* Down to odd sizes, as far as the formula allows. */
static Workload shrunk(Workload workload, double most_work) {
    for (KeySet left = workload_is_nest(&workload) ? workload_free_keys(&workload) : 0;
         left && simulated_work(&workload) > most_work;) {
        int key = __builtin_ctz(left);
        for (int other = 0; other < MAX_KEYS; other++)
            key =
                (left & KEY_BIT(other)) && workload.size[other] > workload.size[key] ? other : key;
        Workload smaller = workload;
        smaller.size[key] = workload.size[key] * 2 / 3 | 1;
        if (smaller.size[key] < workload.size[key] && workload_check(&smaller, NULL))
            workload = smaller;
        else
            left &= ~KEY_BIT(key);
    }
    return workload;
}

/* In turn: each of the lists above, with a random formula after every two of theirs. */
static Workload next_workload(int number, GRand *random) {
    size_t at = (number - number / 3) % (G_N_ELEMENTS(EXAMPLES) + G_N_ELEMENTS(LAYERS) +
                                         G_N_ELEMENTS(OWN_FORMULAS) + RARE_FORMULA_COUNT);
    g_autofree char *text = NULL;
    Workload workload;
    if (number % 3 == 2)
        return workload_of_formula(text = random_formula(random));
    if (at < G_N_ELEMENTS(EXAMPLES)) {
        g_autofree char *path = g_strdup_printf("examples/formulas/%s.formula", EXAMPLES[at]);
        assert_true(g_file_get_contents(path, &text, NULL, NULL));
        return workload_of_formula(text);
    }
    if ((at -= G_N_ELEMENTS(EXAMPLES)) < G_N_ELEMENTS(LAYERS)) {
        assert_true(workload_parse(LAYERS[at], &workload, NULL));
        return workload;
    }
    at -= G_N_ELEMENTS(LAYERS);
    return workload_of_formula(at < G_N_ELEMENTS(OWN_FORMULAS)
                                   ? OWN_FORMULAS[at]
                                   : RARE_FORMULAS[at - G_N_ELEMENTS(OWN_FORMULAS)]);
}

/* A split and lanes along the sum rule other choices out, so half the cases have neither. */
static Schedule pick_schedule(const Problem *problem, GRand *random) {
    g_autoptr(Space) space = template_space(&DEVICE_TEMPLATE, problem);
    Config config =
        g_rand_int_range(random, 0, 6) ? pick_config(space, NULL, random) : space->start;
    const char *const plainer[] = {"split", "vector_along"};
    for (size_t i = 0; i < G_N_ELEMENTS(plainer); i++)
        if (space_find_knob(space, plainer[i]) >= 0 && g_rand_boolean(random))
            config.choice[space_find_knob(space, plainer[i])] = 0;
    return schedule_at(problem, &DEVICE_TEMPLATE, space, &config);
}

static char *read_log(const Bench *bench) {
    char *text = NULL;
    return bench->log && g_file_get_contents(bench->log, &text, NULL, NULL) ? text : g_strdup("");
}

/* Returns what the runner or the simulator has against it; empty if nothing. */
static char *run_source(Bench *bench, const Schedule *schedule, const char *source,
                        const Fixture *fixture) {
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) flags = schedule_flags(schedule);
    g_auto(Build) build = {source, LANGUAGE_C, (const char *const *)flags, .kind = BUILD_LIBRARY};
    assert_true(toolchain_build(bench->device->toolchain, &build, 1, NULL));
    Measurement result = measurement_of_build(&build);
    if (build.path)
        runner_use(bench->runner, fixture, (Candidate){schedule, build.path}, &result, &error);
    assert_no_error(error);
    runner_stop(bench->runner);
    g_autofree char *log = read_log(bench);
    return g_strconcat(log, result.message, NULL);
}

/* With fixed sizes, the last run is checked as a job checks it, which tests the plain loops too. */
static void run_case(Bench *bench, const Schedule *schedule, const SourceForm *form) {
    const Workload *tuned = &schedule->problem.workload;
    g_autofree char *source = schedule_source(schedule, form);
    bool is_free = form->free;
    int runs = !workload_is_nest(tuned) || (bench->log && !is_free) ? 1 : RUNS;
    for (int run = 0; run < runs; run++) {
        Workload workload = is_free && run ? workload_resized(*tuned, bench->random) : *tuned;
        if (!workload_check(&workload, NULL))
            continue;
        g_autoptr(Fixture) fixture = fixture_new(&workload, false, NULL, NULL);
        if (workload_is_nest(tuned) && (is_free || run < RUNS - 1))
            fixture_interpret(fixture, &workload, (double[RUNS]){0, NAN, INFINITY}[run],
                              bench->random);
        g_autofree char *complaint = run_source(bench, schedule, source, fixture);
        if (!*complaint)
            continue;
        g_autoptr(json_t) knobs = schedule_knobs(schedule);
        g_autofree char *text = json_dumps(knobs, 0), *spelling = workload_format(&workload);
        g_autofree char *loops = schedule_describe(schedule);
        fprintf(stderr, "%s\n%s%s\n%.2000s\n", spelling, loops, text, complaint);
        fail_msg("in run %d, with %s sizes", run, is_free ? "free" : "fixed");
    }
}

static Bench open_bench(const char *log) {
    if (log)
        use_simulator(log);
    return (Bench){first_device(), .random = test_random_new("opencl", log ? "simulator" : ""),
                   .log = log};
}

static void start_bench(Bench *bench) {
    g_autoptr(GError) error = NULL;
    bench->device = device_open(backend_for(&bench->target), &bench->target,
                                &(DeviceOptions){.threads = 1, .tight = bench->log}, &error);
    assert_no_error(error);
    bench->runner = runner_new(bench->device);
}

static void close_bench(Bench *bench) {
    runner_free(bench->runner);
    device_close(bench->device);
    g_rand_free(bench->random);
}

typedef struct {
    Target target;
    Schedule schedule;
    SourceForm form;
} Case;

/* Kernels are laid out in one way for a CPU and in another for a GPU, and either runs anywhere. */
static void pick_case(Case *test, const Bench *bench, Workload workload) {
    hone_device_info *info = &test->target.device;
    test->target = bench->target;
    info->is_cpu = g_rand_boolean(bench->random);
    info->local_bytes = MIN(info->local_bytes, 32 << 10);
    info->group_threads = MIN(info->group_threads, 256);
    test->schedule = pick_schedule(&(Problem){workload, &test->target, 1}, bench->random);
    bool is_free = workload_is_nest(&workload) && !g_rand_int_range(bench->random, 0, 4);
    test->form = (SourceForm){CANDIDATE_NAME, is_free ? workload_free_keys(&workload) : 0,
                              .reference = true};
}

/* The runner would build the kernels itself, but one at a time. */
static void build_ahead(const Bench *bench, const Case *cases) {
    DeviceCode *codes[CASES];
    Build builds[CASES] = {0};
    for (int i = 0; i < CASES; i++)
        codes[i] = schedule_device_code(&cases[i].schedule, &cases[i].form);
    Builders *builders = builders_new(bench->device, bench->target.position);
    assert_true(builders_build(builders, codes, builds, CASES, NULL));
    builders_free(builders);
    for (int i = 0; i < CASES; i++) {
        device_code_free(codes[i]);
        build_clear(&builds[i]);
    }
}

static void run_cases(const char *log, double most_work) {
    Bench bench = open_bench(log);
    start_bench(&bench);
    g_autofree Case *cases = g_new(Case, CASES);
    for (int round = 0; round < number_from("HONE_TEST_ROUNDS", 1); round++) {
        for (int i = 0; i < CASES; i++)
            pick_case(&cases[i], &bench, shrunk(next_workload(i, bench.random), most_work));
        build_ahead(&bench, cases);
        for (int i = 0; i < CASES; i++)
            run_case(&bench, &cases[i].schedule, &cases[i].form);
    }
    close_bench(&bench);
}

static void test_kernels_are_right_on_the_device(G_GNUC_UNUSED void **state) {
    run_cases(NULL, 2e6);
}

static void test_kernels_have_no_races_or_stray_accesses(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autofree char *log = g_build_filename(folder, "log", NULL);
    run_cases(log, 3e4);
}

static void test_the_simulator_misses_neither_barrier(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autofree char *log = g_build_filename(folder, "log", NULL);
    Bench bench = open_bench(log);
    start_bench(&bench);
    Problem problem = {.target = &bench.target, .threads = 1};
    assert_true(workload_parse("dense m=8 n=8 k=16", &problem.workload, NULL));
    g_autoptr(json_t) knobs =
        json_pack("{ss si si si si si}", "rows_from", "local", "chunk", 4, "group_columns", 4,
                  "vector_width", 1, "tile_vectors", 1, "split", 1);
    Schedule schedule;
    assert_true(schedule_from_record(&problem, "device", knobs, &schedule, NULL));
    g_autoptr(Fixture) fixture = fixture_new(&problem.workload, false, NULL, NULL);
    for (int first = 0; first < 2; first++) {
        static const char BARRIER[] = " HONE_BARRIER();";
        g_autofree char *source = schedule_source(&schedule, &(SourceForm){.name = CANDIDATE_NAME});
        memset(first ? strstr(source, BARRIER) : g_strrstr(source, BARRIER), ' ', strlen(BARRIER));
        g_autofree char *complaint = run_source(&bench, &schedule, source, fixture);
        assert_contains(complaint, "data race");
        g_remove(log);
    }
    close_bench(&bench);
}

static const hone_device_info GPU = {"A GPU",
                                     .has_f64 = 1,
                                     .units = 80,
                                     .lanes = 1,
                                     .group_threads = 1024,
                                     .group_sides = {1024, 1024, 64},
                                     .local_bytes = 48 << 10,
                                     .buffer_bytes = 1LL << 32};

static void test_the_same_text_builds_as_cuda(G_GNUC_UNUSED void **state) {
    g_autofree char *compiler = g_find_program_in_path("nvcc");
    if (!compiler)
        skip();
    g_autoptr(GRand) random = test_random_new("cuda", "");
    g_autoptr(GString) text = g_string_new(NULL);
    Target target = target_of_device(&GPU, 0);
    for (int i = 0; i < CASES; i++) {
        Problem problem = {next_workload(i, random), &target, 1};
        Schedule schedule = pick_schedule(&problem, random);
        KeySet free = i % 5 ? 0 : workload_free_keys(&problem.workload);
        g_autoptr(DeviceCode) code = schedule_device_code(&schedule, &(SourceForm){.free = free});
        g_autofree char *listing = device_code_listing(code),
                        *own = g_strdup_printf(") case%d_", i);
        g_autoptr(GString) renamed = g_string_new(listing);
        g_string_replace(renamed, ") stage", own, 0);
        g_string_append(text, renamed->str);
    }
    g_autoptr(Scratch) folder = scratch_new();
    g_free(scratch_write(folder, "all.cu", text->str));
    assert_succeeds(run_program(folder, compiler, "-w", "-cubin", "-Xptxas", "-O0", "all.cu"));
}

/* Defaults are computed, and so are the tilings of the stages that no knob shapes. */
static void test_defaults_keep_to_the_smallest_devices(G_GNUC_UNUSED void **state) {
    g_autoptr(GRand) random = test_random_new("defaults", "");
    for (int i = 0; i < 150; i++) {
        hone_device_info info = GPU;
        info.is_cpu = i % 3 == 0;
        info.group_threads = 1 << g_rand_int_range(random, 0, 11);
        info.local_bytes = 1 << g_rand_int_range(random, 10, 16);
        Target target = target_of_device(&info, 0);
        Problem problem = {next_workload(i, random), &target, 1};
        g_autoptr(Space) space = template_space(&DEVICE_TEMPLATE, &problem);
        float features[MAX_FEATURES];
        space->features(space, &space->start, features);
        for (int feature = 0; feature < space->feature_count; feature++)
            assert_true(isfinite(features[feature]));
        assert_float_equal(features[0], 1, 1e-3);
        Schedule schedule = schedule_default(&problem);
        g_autoptr(DeviceCode) code = schedule_device_code(&schedule, &(SourceForm){0});
        assert_string_equal(code->problem ?: "", "");
    }
}

static void test_our_constants_are_those_of_the_headers(G_GNUC_UNUSED void **state) {
    need_for_opencl(g_file_test("/usr/include/CL/cl.h", G_FILE_TEST_EXISTS), "no OpenCL headers");
    g_autoptr(Scratch) folder = scratch_new();
    g_autofree char *path = scratch_write(
        folder, "constants.c",
        "#define CL_TARGET_OPENCL_VERSION 120\n#include <CL/cl.h>\n#include \"hone_opencl_api.h\"\n"
        "#define SAME(name, value) _Static_assert(CL_##name == (value), #name);\n"
        "HONE_CL_CONSTANTS(SAME) HONE_CL_ERRORS(SAME)\n");
    assert_succeeds(
        run_program(NULL, "cc", "-D_GNU_SOURCE", "-Ibase/runtime", "-fsyntax-only", path));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_our_constants_are_those_of_the_headers),
        cmocka_unit_test(test_defaults_keep_to_the_smallest_devices),
        cmocka_unit_test(test_the_same_text_builds_as_cuda),
        cmocka_unit_test_teardown(test_the_simulator_misses_neither_barrier, forget_simulator),
        cmocka_unit_test_teardown(test_kernels_have_no_races_or_stray_accesses, forget_simulator),
        cmocka_unit_test(test_kernels_are_right_on_the_device),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
