#include "base/npy.h"
#include "schedules/template.h"
#include "schedules/user/open.h"
#include "tests/support/testing.h"

#define HEAD "#pragma hone kernel f\n#pragma hone size N = 8\n#pragma hone output y f32[N]\n"
#define PRAGMA "#pragma hone "

/* Its `op` is NULL on failure. */
static Workload open_text(const Scratch *folder, const char *text, UserKernelOptions options,
                          GError **error) {
    g_autofree char *path = scratch_write(folder, "k.c", text);
    Workload workload = {0};
    user_kernel_open(path, &options, &workload, error);
    return workload;
}

static Workload open_valid(const Scratch *folder, const char *text, UserKernelOptions options) {
    g_autoptr(GError) error = NULL;
    Workload kernel = open_text(folder, text, options, &error);
    assert_no_error(error);
    return kernel;
}

/* The workload, then each knob's values with a star on the default, then the valid count. */
static char *summarise(const char *text, UserKernelOptions options) {
    g_autoptr(Scratch) folder = scratch_new();
    g_auto(Workload) kernel = open_valid(folder, text, options);
    Problem problem = {kernel, NULL, 1};
    g_autoptr(Space) space = template_space(problem.workload.op->templates[0], &problem);
    g_autofree char *spelling = workload_format(&problem.workload);
    GString *summary = g_string_new(spelling);
    for (int i = 0; i < space->knob_count; i++) {
        const Knob *knob = &space->knobs[i];
        for (int at = 0; at < knob->count; at++) {
            g_autofree char *number = g_strdup_printf("%d", (int)knob->values[at]);
            g_string_append_printf(summary, "%s%s%s", at ? "," : "; ",
                                   at == space->start.choice[i] ? "*" : "",
                                   knob->labels ? knob->labels[at] : number);
        }
    }
    int valid = 0;
    for (int position = 0; position < space_size(space); position++) {
        Config config = {0};
        for (int i = 0, rest = position; i < space->knob_count; rest /= space->knobs[i++].count)
            config.choice[i] = rest % space->knobs[i].count;
        valid += space_valid(space, &config);
    }
    g_string_append_printf(summary, "; %d", valid);
    return g_string_free(summary, FALSE);
}

static void knobs_take_every_form(G_GNUC_UNUSED void **state) {
    static const char *const CASES[][2] = {
        {"knob A = 4, 1, 2, 4", "1,2,*4; 3"},
        {"knob A = -1..1, N, min(N, 3) * 2, -N", "-8,*-1,0,1,6,8; 6"},
        {"knob A = 8, 2..N + 1 step 3", "2,5,*8; 3"},
        {"knob A = pow2 3..2 * N", "*4,8,16; 3"},
        {"knob A = float, 0.5f, 4", "*float,0.5f,4; 3"},
        {"knob A = \"\", -O3, \"-Wl,-z,now -O2\"", "*,-O3,-Wl,-z,now -O2; 3"},
        {"require B != J || A > 1\n" PRAGMA "knob A = 1..3\n" PRAGMA "knob B = I, J",
         "*1,2,3; *I,J; 5"},
        {"knob A = 1, 0..8\n" PRAGMA "require N % A == 0", "0,*1,2,3,4,5,6,7,8; 4"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autofree char *text = g_strconcat(HEAD PRAGMA, CASES[i][0], NULL);
        g_autofree char *summary = summarise(text, (UserKernelOptions){0});
        g_autofree char *expected = g_strconcat("kernel f N=8; ", CASES[i][1], NULL);
        assert_string_equal(summary, expected);
    }
}

static void pragmas_are_read_as_a_preprocessor_would(G_GNUC_UNUSED void **state) {
    g_autofree char *summary =
        summarise("\xEF\xBB\xBF  #  pragma\thone KERNEL f // the one\r\n"
                  "/* #pragma hone knob B = 1\r\n#pragma hone knob C = 1 */\r\n"
                  "const char *s = \"/*\"; char c = '\"';\r\n"
                  "#if 0\r\n#pragma hone knob D = 1\r\n#else\r\n#pragma hone size N=8\r\n#endif\r\n"
                  "#pragma hone knob A = 1, /* two\r\n */ 2, \\ \r\n 3\r\n"
                  "#pragma\u00A0hone output\u00A0y F32 [ N ]",
                  (UserKernelOptions){0});
    assert_string_equal(summary, "kernel f N=8; *1,2,3; 3");
}

static void overridden_sizes_make_another_workload(G_GNUC_UNUSED void **state) {
    static const char TEXT[] = HEAD PRAGMA "size M = 2 * N\n" PRAGMA "knob A = M, 1";
    const char *const setting[] = {"N = 5", NULL};
    g_autofree char *sized = summarise(TEXT, (UserKernelOptions){.sizes = setting});
    g_autofree char *defined = summarise(TEXT, (UserKernelOptions){.defines = setting});
    assert_string_equal(sized, "kernel f N=5 M=10; 1,*10; 2");
    assert_string_equal(defined, sized);

    g_autoptr(Scratch) folder = scratch_new();
    g_autoptr(GError) error = NULL;
    assert_null(
        open_text(folder, TEXT, (UserKernelOptions){.sizes = (const char *[]){"K=1", NULL}}, &error)
            .op);
    assert_contains(error->message, "declares no size named K");
}

static void mistakes_name_the_line_and_the_cause(G_GNUC_UNUSED void **state) {
    static const char *const CASES[][2] = {
        {PRAGMA "nob A = 1", "k.c:4: unknown pragma 'nob'"},
        {PRAGMA "knob A 1, 2", "k.c:4: malformed pragma 'knob A 1, 2'; write it like: knob"},
        {PRAGMA "knob A = 1,, 2", "k.c:4: a value is missing"},
        {PRAGMA "knob A = 1 2", "k.c:4: expected one of C's operators at '2'"},
        {PRAGMA "knob A = 1..", "k.c:4: expected a number"},
        {PRAGMA "knob A = 9..1", "k.c:4: '9..1' is not a rising range"},
        {PRAGMA "knob A = 1..9999999999", "k.c:4: a knob may have at most 65535 values"},
        {PRAGMA "knob A = -O2, 3", "k.c:4: A mixes compiler flags"},
        {PRAGMA "knob A = \"-DB=\xE9\"", "k.c:4: a knob's values are recorded as text"},
        {PRAGMA "knob N = 1", "k.c:4: N is declared twice"},
        {PRAGMA "kernel g", "k.c:4: a file may have one such pragma"},
        {PRAGMA "input x float[N]", "k.c:4: unknown type 'float'; the types are: f32"},
        {PRAGMA "input x f32[M]", "k.c:4: unknown name 'M'"},
        {PRAGMA "input x f32[N - 8]", "k.c:4: the axis [N - 8] must be at least 1"},
        {PRAGMA "input x f32[N", "k.c:4: malformed"},
        {PRAGMA "input x f32[1 << 40][1 << 40]", "k.c:1: the shape is too large for memory"},
        {PRAGMA "input x f32[A]\n" PRAGMA "knob A = 1", "k.c:4: A is a knob"},
        {PRAGMA "scalar s u8 = 256", "k.c:4: 256 does not fit in u8"},
        {PRAGMA "tolerance tight", "k.c:4: malformed"},
        {PRAGMA "require TIEL > 1", "k.c:4: unknown name 'TIEL'"},
        {PRAGMA "knob A = 1..4\n" PRAGMA "require A > 2\n" PRAGMA "require A < 3",
         "k.c:6: no setting of the knobs satisfies 'require A < 3' together with"},
        {PRAGMA "knob A = 1..4\n" PRAGMA "require A > 2", "k.c:5: the default (A=1) breaks"},
        {PRAGMA "knob A = 1..4\n#define A 2", "k.c:5: hone defines A"},
        {"void f(double *y) {}", "k.c:3: 'output y f32[N]' does not match parameter 1 of f"},
        {PRAGMA "input x f32[N]\nvoid f(const float *x, float *y) {}", "in the order declared"},
        {"#include \"k.c\"", "headers nest over 200 deep"},
    };
    g_autoptr(Scratch) folder = scratch_new();
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autofree char *text = g_strconcat(HEAD, CASES[i][0], NULL);
        g_autoptr(GError) error = NULL;
        assert_null(open_text(folder, text, (UserKernelOptions){0}, &error).op);
        assert_contains(error->message, CASES[i][1]);
    }
}

static char *version_with(const char *inner, const char *define) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autoptr(Scratch) headers = scratch_new();
    g_free(scratch_write(folder, "outer.h",
                         "#pragma once\n#include <inner.h>\n#include \"outer.h\"\n"));
    g_free(scratch_write(headers, "inner.h", inner));
    g_auto(Workload) kernel =
        open_valid(folder, HEAD "#include <math.h>\n#include \"outer.h\"\n",
                   (UserKernelOptions){.include_folders = (const char *[]){headers, NULL},
                                       .defines = (const char *[]){define, NULL}});
    Problem problem = {.workload = kernel};
    return template_version(problem.workload.op->templates[0], &problem);
}

static void the_version_follows_headers_and_defines_but_not_paths(G_GNUC_UNUSED void **state) {
    g_autofree char *first = version_with("int a;\n", NULL);
    g_autofree char *moved = version_with("int a;\r\n", NULL);
    g_autofree char *edited = version_with("int b;\n", NULL);
    g_autofree char *defined = version_with("int a;\n", "FAST");
    assert_string_equal(first, moved);
    assert_string_not_equal(first, edited);
    assert_string_not_equal(first, defined);
}

/* Fills the operands of a kernel from an archive of one array of two doubles. */
static bool fill_from(const char *name, double first, Tensor *tensors, GError **error) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autofree char *archive = g_build_filename(folder, "in.npz", NULL);
    assert_true(
        npz_write(archive, &name, &(Tensor){DTYPE_F64, 1, {2}, (double[]){first, 7}}, 1, NULL));
    g_auto(Workload) kernel =
        open_valid(folder,
                   HEAD PRAGMA "input at i32[2]\n" PRAGMA "scalar big i64 = (1 << 60) + 1\n" PRAGMA
                               "input x f32[3]\n" PRAGMA "data \"in.npz\"",
                   (UserKernelOptions){0});
    return kernel.op->fill(&kernel, tensors, error);
}

static void inputs_come_from_an_archive_if_they_fit(G_GNUC_UNUSED void **state) {
    int32_t at[2];
    int64_t big = 0;
    Tensor tensors[] = {
        {DTYPE_I32, 1, {2}, at}, {DTYPE_I64, 0, {0}, &big}, {DTYPE_F32, 1, {3}, NULL}};
    assert_true(fill_from("at", 3, tensors, NULL));
    assert_memory_equal(at, ((int32_t[]){3, 7}), sizeof at);
    assert_true(big == ((int64_t)1 << 60) + 1);

    static const char *const CASES[][2] = {{"at", "values that do not fit"},
                                           {"x", "k.c:6: x is declared f32[3]"},
                                           {"z", "f has no such argument"}};
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(GError) error = NULL;
        assert_false(fill_from(CASES[i][0], 0.5, tensors, &error));
        assert_contains(error->message, CASES[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(knobs_take_every_form),
        cmocka_unit_test(pragmas_are_read_as_a_preprocessor_would),
        cmocka_unit_test(overridden_sizes_make_another_workload),
        cmocka_unit_test(mistakes_name_the_line_and_the_cause),
        cmocka_unit_test(the_version_follows_headers_and_defines_but_not_paths),
        cmocka_unit_test(inputs_come_from_an_archive_if_they_fit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
