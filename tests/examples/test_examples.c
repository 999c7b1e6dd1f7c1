/* Installs hone into a scratch folder and runs the installed examples there, as a user would. */
#include "base/npy.h"
#include "tests/support/commands.h"

/* Runs a target in the checkout, on the build under test as it stands. */
static Outcome run_make(const char *target, const char *variable, const char *folder) {
    g_autofree char *build = g_path_get_dirname(g_getenv("HONE"));
    g_autofree char *of_build = g_strconcat("BUILD=", build, NULL);
    g_autofree char *setting = g_strconcat(variable, "=", folder, NULL);
    return run_program(NULL, "make", "--old-file=all", target, of_build, setting);
}

static Outcome run_installed(const char *folder, const char *commands) {
    g_autofree char *script = g_strconcat("export PATH=$PWD/prefix/bin:$PATH "
                                          "PKG_CONFIG_PATH=$PWD/prefix/lib/pkgconfig;"
                                          "examples=$PWD/prefix/share/doc/hone/examples;",
                                          commands, NULL);
    return run_program(folder, "sh", "-ec", script);
}

/* The demo leaves a small network with its records, its compiled folder and its expected logits. */
static int install_and_run_demo(void **state) {
    *state = scratch_new();
    g_autofree char *prefix = g_build_filename(*state, "prefix", NULL);
    assert_succeeds(run_make("install", "PREFIX", prefix));
    g_free(scratch_write(*state, "few.txt", "dense m=4 n=8 k=8 bias=1 act=relu # one layer\n"));
    g_autofree char *said = outcome_text(
        run_installed(*state, "$PYTHON -B $examples/demo.py . --layers few.txt --blocks 0 "
                              "--budget '--trials 2'; hone export --best >schedules.jsonl"));
    assert_contains(said, "Relative error against NumPy");
    return 0;
}

static void assert_prints_logits(const char *folder, const char *commands) {
    g_autofree char *printed = outcome_text(run_installed(folder, commands));
    g_autofree char *path = g_build_filename(folder, "expected.npy", NULL);
    g_auto(Tensor) expected = {0};
    assert_true(npy_read(path, &expected, NULL));
    g_auto(GStrv) lines = g_strsplit(g_strstrip(printed), "\n", -1);
    assert_int_equal(g_strv_length(lines), tensor_count(&expected));
    for (int i = 0; lines[i]; i++)
        assert_float_equal(g_ascii_strtod(lines[i], NULL),
                           dtype_load(expected.dtype, expected.data, i), 1e-5);
}

static void c_calls_a_model(void **state) {
    assert_prints_logits(*state, "cc $examples/classify.c -Inetwork -Lnetwork -lmodel "
                                 "-Wl,-rpath,network -o shared;"
                                 "./shared network/model.weights image.f32");
}

static void python_calls_a_model(void **state) {
    assert_prints_logits(*state, "PYTHONPATH=network $PYTHON -B $examples/classify.py image.npy");
}

static void make_builds_a_model_in(void **state) {
    assert_prints_logits(
        *state, "make -j2 -f $examples/make/Makefile SCHEDULES=schedules.jsonl THREADS=2 >&2;"
                "make -q -f $examples/make/Makefile SCHEDULES=schedules.jsonl >&2;"
                "rm model/libmodel.so; ./classify model/model.weights image.f32");
}

static void cmake_builds_a_model_in(void **state) {
    assert_prints_logits(*state, "cmake -S $examples/cmake -B b -DMODEL=$PWD/network.onnx "
                                 "-DSCHEDULES=$PWD/schedules.jsonl >&2;"
                                 "cmake --build b >&2; rm b/model/libmodel.so;"
                                 "b/classify b/model/model.weights image.f32");
}

static void a_program_uses_the_library(void **state) {
    g_autoptr(json_t) timing = outcome_json(
        run_installed(*state, "cc " LIBRARY_FLAGS " $examples/api.c $(pkg-config --cflags --libs "
                              "hone) -Wl,-rpath,prefix/lib -o api;"
                              "./api 'dense m=4 n=8 k=8 bias=1 act=relu' 2 by-api"));
    const json_t *kernel = json_array_get(json_object_get(timing, "profile"), 0);
    assert_string_equal(json_string_value(json_object_get(kernel, "source")), "tuned");
}

static void the_library_exports_only_its_interface(void **state) {
    g_autofree char *others =
        outcome_text(run_installed(*state, "nm -Dg --defined-only prefix/lib/libhone.so >symbols;"
                                           "nm -g --defined-only prefix/lib/libhone.a >>symbols;"
                                           "awk '$2 == \"T\" && $3 !~ /^hone_/' symbols"));
    assert_string_equal(others, "");
}

static void the_debian_package_works_where_it_is_unpacked(void **state) {
    assert_succeeds(run_make("package", "DEB_FOLDER", *state));
    g_autofree char *said = outcome_text(
        run_program(*state, "sh", "-ec",
                    "dpkg-deb --field hone_*.deb Depends; dpkg-deb --extract hone_*.deb root;"
                    "test -s root/usr/share/man/man1/hone.1.gz;"
                    "root/usr/bin/hone compile network.onnx -o by-deb; root/usr/bin/hone "
                    "run by-deb -i image.npy"));
    assert_contains(said, "libxgboost");
    assert_contains(said, "logits");
}

static void uninstalling_leaves_no_file(void **state) {
    g_autofree char *prefix = g_build_filename(*state, "prefix", NULL);
    assert_succeeds(run_make("uninstall", "PREFIX", prefix));
    g_autofree char *left = outcome_text(run_program(NULL, "find", prefix, "!", "-type", "d"));
    assert_string_equal(left, "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(c_calls_a_model),
        cmocka_unit_test(python_calls_a_model),
        cmocka_unit_test(make_builds_a_model_in),
        cmocka_unit_test(cmake_builds_a_model_in),
        cmocka_unit_test(a_program_uses_the_library),
        cmocka_unit_test(the_library_exports_only_its_interface),
        cmocka_unit_test(the_debian_package_works_where_it_is_unpacked),
        cmocka_unit_test(uninstalling_leaves_no_file),
    };
    return cmocka_run_group_tests(tests, install_and_run_demo, remove_scratch);
}
