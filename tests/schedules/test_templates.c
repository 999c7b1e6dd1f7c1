/* Every template against the plain-loop reference, on seeded random shapes and knobs, for each
 * instruction set that this machine runs or emulates, on ordinary data and with outliers.
 * HONE_TEST_ROUNDS asks for more cases, HONE_TEST_SEED for others, and HONE_TEST_TEMPLATES, a
 * regular expression, for those of some templates only. */
#include "measure/runner.h"
#include "schedules/operators/builtin.h"
#include "schedules/template.h"
#include "tests/support/outliers.h"
#include "tests/support/properties.h"
#include "tests/support/testing.h"

enum { RUN_TIME_VARIANTS = 6, OUTLIER_RUNS = 4 };

/* Each "%" becomes a random size up to the number after it, and each "(a|b)" one of its parts. */
#define EPILOGUE                                                                                   \
    " bias=(0|1) residual=(none|before|after) "                                                    \
    "act=(none|none|relu|relu6|sigmoid|tanh|silu|gelu|gelu_tanh|hardsigmoid|hardswish)"
#define REQUANTIZE                                                                                 \
    " dtype=(u8|i8) (out=i32|out=f32 bias=1|residual=before|bias=1|bias=1 residual=after|"         \
    "out=f32 bias=1 act=gelu|out=f32 residual=real act=silu)"
#define NARROW_SIZES "dense m=(1|%7|%40) n=(%20|%100) k=(%40|%500|192)"
#define INTEGER_WEIGHTS " weights=(u8|u4|u4|u2) group=(0|16|32|48|128)"
#define WINDOW " kernel=%4x%4 stride=%3x%2 pad=(0|1|2x1|0x1x2x0) dilation=(1|1|2x1|1x3)"
#define DEPTH " d=%7 kernel_d=(3|3|%5) stride_d=(1|1|%3) pad_front=(0|1|%4) pad_back=(0|1|%4)"
#define ANY_WINDOW                                                                                 \
    " kernel=(3x3|%4x%4|%7x%7|1x%20) stride=(1|1|2|%3x%3) pad=(0|1|%3x%9|0x1x2x0) "                \
    "dilation=(1|1|1|2|%3x%9)"

static const struct {
    const Template *template;
    const char *pattern;
} FAMILIES[] = {
    {&GEMM_TEMPLATE, "dense m=(1|%7|%70) n=(%9|%150) k=(%20|%700|1024)" EPILOGUE},
    {&GEMM_TEMPLATE, "conv2d n=%2 h=%9 w=%9 c=%90 f=%70 kernel=1x1" EPILOGUE},
    {&DOT_TEMPLATE, "dense m=(%4|%40) n=(1|%37) k=(128|%900)" EPILOGUE},
    {&NARROW_TEMPLATE, NARROW_SIZES " weights=(tied|f16|bf16|nf4|fp4 group=64)" EPILOGUE},
    {&NARROW_TEMPLATE, NARROW_SIZES INTEGER_WEIGHTS " zeros=(middle|points|offsets)" EPILOGUE},
    {&NARROW_TEMPLATE, NARROW_SIZES INTEGER_WEIGHTS " zeros=(middle|points) round_x=1" EPILOGUE},
    {&BATCH_GEMM_TEMPLATE, "batch_matmul b=%3 m=%40 n=(%70|64|48) k=%200" EPILOGUE},
    {&DIRECT_TEMPLATE, "conv2d n=%2 h=%12 w=%17 c=(%5|%170) f=%50" WINDOW EPILOGUE},
    {&DIRECT_TEMPLATE, "conv2d n=%2 h=%12 w=(40|61) c=%4 f=%50" WINDOW EPILOGUE},
    {&DIRECT_TEMPLATE, "conv2d n=%2 h=%9 w=%9 c=(6|42) f=(6|12|66) groups=(2|3|6)" WINDOW EPILOGUE},
    {&DEPTHWISE_TEMPLATE, "conv2d n=%2 h=%9 w=%40 c=(37 f=37 groups=37|2 f=2 groups=2|48 f=48 "
                          "groups=48)" WINDOW EPILOGUE},
    {&WINOGRAD_TEMPLATE, "conv2d n=%2 h=%20 w=%20 c=(%40|259) f=%70 kernel=(3x3|3x3|5x5) "
                         "pad=(0|1|2|0x1x3x0)" EPILOGUE},
    {&WINOGRAD_LINE_TEMPLATE, "conv2d n=%2 h=1 w=(%40|%400) c=(%40|259) f=%70 kernel=1x(%5|%13) "
                              "dilation=1x(1|%7) pad=(0|0x%9|0x%20x0x1)" EPILOGUE},
    {&INTEGER_TEMPLATE, "dense m=(1|%7|%70) n=(%9|%150) k=(%20|%700|64|1024)" REQUANTIZE},
    {&INTEGER_TEMPLATE,
     "conv2d n=%2 h=%9 w=%17 c=(3|6|42) f=(6|66) groups=(1|1|3)" WINDOW REQUANTIZE},
    {&INTEGER_DEPTHWISE_TEMPLATE,
     "conv2d n=%2 h=%9 w=%40 c=(37 f=37 groups=37|48 f=48 groups=48)" WINDOW REQUANTIZE},
    {&INTEGER_WINOGRAD_TEMPLATE,
     "conv2d n=%2 h=%20 w=%20 c=(%40|227|259) f=%70 kernel=3x3 pad=(0|1|0x1x3x0)" REQUANTIZE},
    {&POOLING_TEMPLATE, "(max_pool|avg_pool|avg_pool count_pad=1) n=%2 h=%9 w=%9 c=%140" WINDOW},
    {&SOFTMAX_TEMPLATE, "softmax m=%9 n=(%9|%300)"},
    {&LAYER_NORM_TEMPLATE, "layer_norm m=%9 n=(%9|%300) rms=(0|1)"},
    {&ATTENTION_TEMPLATE,
     "attention b=%2 (heads=6 share=2|heads=3 share=3|heads=14 share=7|heads=4 share=4) "
     "m=(1|%9|%20) n=(%40|%600) k=(%90|64) mask=(0|1)"},
    {&ATTENTION_TEMPLATE, "attention b=%2 heads=4 share=(1|2) m=(1|%3|%20) n=(%40|%300) "
                          "k=(%90|64) mask=(0|1) cache=(f16|bf16)"},
    {&ATTENTION_TEMPLATE, "attention b=%2 heads=%3 m=1 n=%70 k=(%90|64) mask=(0|1)"},
    {&ATTENTION_TEMPLATE, "attention b=%2 heads=%3 m=%40 n=%70 k=(%40|64) mask=(0|1)"},
    {&GROUPED_TEMPLATE,
     "conv2d n=%2 h=%7 w=(%9|%50) (c=36 f=36 groups=18|c=36 f=36 groups=9|c=40 f=40 groups=5|c=32 "
     "f=32 groups=2|c=42 f=42 groups=7|c=21 f=21 groups=7|c=11 f=22 groups=11|c=20 f=10 "
     "groups=5|c=14 f=21 groups=7)" ANY_WINDOW EPILOGUE},
    {&NEST_TEMPLATE, "(batch_matmul b=3 m=%140|dense m=1031) n=%60 k=%160" EPILOGUE},
    {&NEST_TEMPLATE, "conv2d n=%2 h=%60 w=%70 (c=%7 f=%30|c=80 f=80 groups=80)" WINDOW EPILOGUE},
    {&FEW_FILTERS_TEMPLATE,
     "conv2d n=%2 h=%7 w=(%9|%70) c=(%7|%70|32) f=(%3|%8)" ANY_WINDOW EPILOGUE},
    {&FEW_CHANNELS_TEMPLATE,
     "conv2d n=%2 h=(%4|%40) w=(%20|%300) c=(1|%4) f=(%3|%8)" ANY_WINDOW EPILOGUE},
    {&MOMENTS_TEMPLATE, "moments n=%3 m=(%9|%300|%900) c=(%9|%70|32)"},
    {&WINOGRAD_VOLUME_TEMPLATE, "conv3d n=%2 h=%20 w=%20 c=(%40|16) f=%70 kernel=(3x3|3x3|5x5) "
                                "pad=(0|1|2|0x1x3x0)" DEPTH EPILOGUE},
    {&DIRECT_TEMPLATE,
     "conv3d n=%2 h=%7 w=%9 (c=%20 f=%50|c=140 f=9|c=6 f=12 groups=3) dilation_d=%2" DEPTH WINDOW
         EPILOGUE},
    {&DEPTHWISE_TEMPLATE,
     "conv3d n=%2 h=%7 w=%30 c=(37 f=37 groups=37|16 f=16 groups=16) dilation_d=%2" DEPTH WINDOW
         EPILOGUE},
};

static gboolean pick_part(const GMatchInfo *match, GString *out, gpointer random) {
    g_autofree char *inside = g_match_info_fetch(match, 1);
    g_auto(GStrv) parts = g_strsplit(inside, "|", -1);
    g_string_append(out, parts[g_rand_int_range(random, 0, (int)g_strv_length(parts))]);
    return FALSE;
}

static gboolean pick_size(const GMatchInfo *match, GString *out, gpointer random) {
    g_autofree char *most = g_match_info_fetch(match, 1);
    g_string_append_printf(out, "%d", g_rand_int_range(random, 1, (int)strtol(most, NULL, 10) + 1));
    return FALSE;
}

static char *expand(const char *text, const char *pattern, GRegexEvalCallback pick, GRand *random) {
    g_autoptr(GRegex) regex = g_regex_new(pattern, 0, 0, NULL);
    return g_regex_replace_eval(regex, text, -1, 0, 0, pick, random, NULL);
}

/* False if the target has no use for the family's template. */
static bool pick_workload(size_t family, GRand *random, Problem *problem) {
    if (FAMILIES[family].template == &INTEGER_WINOGRAD_TEMPLATE && problem->target->isa->terms == 4)
        return false;
    for (;;) {
        g_autofree char *chosen =
            expand(FAMILIES[family].pattern, "\\((.*?)\\)", pick_part, random);
        g_autofree char *text = expand(chosen, "%(\\d+)", pick_size, random);
        if (workload_parse(text, &problem->workload, NULL) &&
            problem_find_template(problem, FAMILIES[family].template->name, NULL))
            return true;
    }
}

typedef enum { FORM_TUNING, FORM_SHIPPING, FORM_FREE, FORM_COUNT } Form;

typedef struct {
    Problem problem;
    const Template *template;
    Space *space;
    Config config;
    Form form;
} Case;

/* Another size for each free key, as a model with free dimensions would bring. */
static Workload resize(Workload workload, GRand *random) {
    for (;;) {
        Workload other = workload;
        for (int key = 0; key < KEY_LIMIT; key++)
            if (workload_free_keys(&workload) & KEY_BIT(key))
                other.size[key] = g_rand_int_range(random, 1, 2 * (int)workload.size[key] + 2);
        if (workload_check(&other, NULL))
            return other;
    }
}

static void assert_right(const Schedule *schedule, const Workload *workload, Form form,
                         const Measurement *result) {
    g_autofree char *built = workload_format(&schedule->problem.workload);
    g_autofree char *run = workload_format(workload);
    g_autoptr(json_t) knobs = schedule_knobs(schedule);
    g_autofree char *text = json_dumps(knobs, 0);
    if (!measurement_ok(result))
        fail_msg("%s, built for %s in form %d on %d threads, %s %s: %s", run, built, form,
                 schedule->problem.threads, schedule->template->name, text, result->message);
}

static void run_case(Runner *runner, const Case *test, const char *library, GRand *random) {
    g_autoptr(GError) error = NULL;
    Measurement result;
    Schedule schedule = schedule_at(&test->problem, test->template, test->space, &test->config);
    for (int i = 0; i < (test->form == FORM_FREE ? RUN_TIME_VARIANTS : 1); i++) {
        Workload workload = i ? resize(test->problem.workload, random) : test->problem.workload;
        g_autoptr(Fixture) fixture = fixture_new(&workload, false, NULL, &error);
        assert_no_error(error);
        assert_true(runner_use(runner, fixture, (Candidate){&schedule, library}, &result, &error));
        assert_right(&schedule, &workload, test->form, &result);
        for (int j = 0; j < RUN_TIME_VARIANTS && test->form == FORM_TUNING; j++) {
            Config config = pick_config(test->space, &test->config, random);
            Schedule variant = schedule_at(&test->problem, test->template, test->space, &config);
            assert_true(runner_check(runner, (Candidate){&variant, library}, &result, &error));
            assert_right(&variant, &workload, test->form, &result);
        }
        runner_stop(runner);
    }
}

static void run_with_outliers(Runner *runner, const Case *test, const char *library,
                              GRand *random) {
    const Workload *workload = &test->problem.workload;
    Schedule schedule = schedule_at(&test->problem, test->template, test->space, &test->config);
    for (int i = 0; i < OUTLIER_RUNS && !workload->size[KEY_DTYPE]; i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(Fixture) fixture = fixture_new(workload, false, NULL, &error);
        assert_no_error(error);
        fixture_add_outlier(fixture, workload, random);
        Measurement result;
        assert_true(runner_use(runner, fixture, (Candidate){&schedule, library}, &result, &error));
        assert_right(&schedule, workload, test->form, &result);
        runner_stop(runner);
    }
}

static bool is_asked_for(const Template *template) {
    const char *asked = g_getenv("HONE_TEST_TEMPLATES");
    return !asked || g_regex_match_simple(asked, template->name, 0, 0);
}

static bool multiplies_integers(const Workload *workload) {
    return workload->size[KEY_DTYPE] || (workload->op == &OP_DENSE && workload->size[KEY_ROUND_X]);
}

static void run_round(Toolchain *toolchain, Runner *runner, Problem problem, int round,
                      bool integers_only, GRand *random) {
    Case cases[G_N_ELEMENTS(FAMILIES)];
    Build builds[G_N_ELEMENTS(FAMILIES)];
    int count = 0;
    for (size_t family = 0; family < G_N_ELEMENTS(FAMILIES); family++) {
        if (!is_asked_for(FAMILIES[family].template) || !pick_workload(family, random, &problem) ||
            (integers_only && !multiplies_integers(&problem.workload)))
            continue;
        int i = count++;
        Space *space = template_space(FAMILIES[family].template, &problem);
        cases[i] = (Case){problem, FAMILIES[family].template, space,
                          pick_config(space, NULL, random), (Form)((i + round) % FORM_COUNT)};
        KeySet free = cases[i].form == FORM_FREE ? workload_free_keys(&problem.workload) : 0;
        SourceForm form = {
            .name = CANDIDATE_NAME, .free = free, .tuning = cases[i].form == FORM_TUNING};
        Schedule schedule = schedule_at(&problem, cases[i].template, space, &cases[i].config);
        builds[i] = (Build){.kind = BUILD_LIBRARY,
                            .source = schedule_source(&schedule, &form),
                            .flags = (const char *const *)schedule_flags(&schedule)};
    }
    assert_true(toolchain_build(toolchain, builds, count, NULL));
    for (int i = 0; i < count; i++) {
        if (!builds[i].path)
            fail_msg("%s\n%s", builds[i].source, builds[i].problem);
        run_case(runner, &cases[i], builds[i].path, random);
        run_with_outliers(runner, &cases[i], builds[i].path, random);
        space_free(cases[i].space);
        g_free((char *)builds[i].source);
        g_strfreev((char **)builds[i].flags);
        build_clear(&builds[i]);
    }
}

typedef struct {
    const char *target, *compiler;
    const char *const *emulator;
    int threads, first_round, rounds;
    const Isa *isa; /* in place of the target's */
    bool integers_only;
} Setting;

static void test_setting(void **state) {
    const Setting *setting = *state;
    Target target;
    assert_true(target_generic(setting->target, &target));
    target.isa = setting->isa ? setting->isa : target.isa;
    g_autoptr(Device) device =
        open_test_device(&target, setting->compiler, setting->emulator, setting->threads);
    g_autoptr(Runner) runner = runner_new(device);
    g_autoptr(GRand) random = test_random_new(setting->target, setting->compiler);
    for (int round = 0; round < setting->rounds * number_from("HONE_TEST_ROUNDS", 1); round++)
        run_round(device->toolchain, runner,
                  (Problem){.target = &target, .threads = setting->threads},
                  setting->first_round + round, setting->integers_only, random);
}

/* Defaults are computed, not searched for, so nothing else would notice an invalid one. */
static void test_every_default_is_valid(G_GNUC_UNUSED void **state) {
    static const char *const TARGETS[] = {"x86-64-v4", "x86-64-v3", "aarch64", "portable"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t i = 0; i < 200 * G_N_ELEMENTS(FAMILIES); i++) {
        Target target;
        assert_true(target_generic(TARGETS[g_rand_int_range(random, 0, 4)], &target));
        Problem problem = {.target = &target, .threads = g_rand_int_range(random, 1, 9)};
        pick_workload(i % G_N_ELEMENTS(FAMILIES), random, &problem);
        const Template *templates[MAX_TEMPLATES];
        for (int j = problem_templates(&problem, templates); j-- > 0;) {
            g_autoptr(Space) space = template_space(templates[j], &problem);
            g_autofree char *text = workload_format(&problem.workload);
            if (!space_valid(space, &space->start))
                fail_msg("%s for %s on %s", templates[j]->name, text, target.name);
        }
    }
}

/* A default that rounds to a few uneven chunks would leave a thread idle. */
static void test_default_products_have_chunks_for_every_thread(G_GNUC_UNUSED void **state) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    Target target;
    assert_true(target_generic("x86-64-v3", &target));
    for (int i = 0; i < 500; i++) {
        Problem problem = {workload_new(&OP_DENSE), &target, g_rand_int_range(random, 2, 9)};
        int64_t *size = problem.workload.size;
        size[KEY_M] = g_rand_int_range(random, 64, 600);
        size[KEY_N] = 64L * g_rand_int_range(random, 4, 50);
        size[KEY_K] = g_rand_int_range(random, 16, 4000);
        Schedule schedule = schedule_default(&problem);
        g_autoptr(json_t) knobs = schedule_knobs(&schedule);
        json_int_t rows, vectors, tiles, panels;
        assert_int_equal(json_unpack(knobs, "{sI sI sI sI}", "tile_rows", &rows, "tile_vectors",
                                     &vectors, "block_tiles", &tiles, "block_panels", &panels),
                         0);
        int64_t chunks = ((size[KEY_M] - 1) / (rows * tiles) + 1) *
                         ((size[KEY_N] - 1) / (8 * vectors * panels) + 1);
        assert_true(chunks >= 4L * problem.threads);
    }
}

int main(void) {
    /* No emulator at hand runs AVX-512, so its tiles and tails also run as plain 16-lane C. */
    static const Isa WIDE = {"wide", NULL, 16, 32, "-DHONE_PORTABLE -DLANES=16 -Wno-psabi -O0",
                             "",     4};
#define SETTING(name, ...)                                                                         \
    {                                                                                              \
        name, test_setting, NULL, NULL, &(Setting) {                                               \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_default_is_valid),
        cmocka_unit_test(test_default_products_have_chunks_for_every_thread),
        SETTING("avx2", "x86-64-v3", "x86_64-linux-gnu-gcc", X86_EMULATOR, 2, 0, 3, NULL, false),
        SETTING("avx2 with clang", "x86-64-v3", "clang", NULL, 1, 0, 1, NULL, false),
        SETTING("avx512", "x86-64-v4", "cc", NULL, 2, 0, 2, NULL, false),
        SETTING("avx512vnni", "x86-64-v4", "cc", NULL, 2, 0, 2, isa_find("avx512vnni"), true),
        SETTING("avxvnni", "x86-64-v3", "clang", NULL, 2, 1, 1, isa_find("avxvnni"), true),
        SETTING("neondot", "aarch64", "aarch64-linux-gnu-gcc", ARM_EMULATOR, 1, 2, 1,
                isa_find("neondot"), true),
        SETTING("16 lanes", "portable", "cc", NULL, 1, 0, 1, &WIDE, false),
        SETTING("neon", "aarch64", "aarch64-linux-gnu-gcc", ARM_EMULATOR, 1, 1, 1, NULL, false),
        SETTING("portable", "portable", "cc", NULL, 3, 2, 1, NULL, false),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
