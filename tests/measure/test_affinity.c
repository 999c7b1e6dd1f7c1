/* OpenMP's binding must hide no cores from hone or its children, and must not undo taskset. */
#include "hone.h"
#include "measure/backends/cpu/host.h"
#include "tests/support/commands.h"

#include <sched.h>
#include <stdio.h>

static char *first_cpu, *last_cpu, *self;
static char *bindings[5];

static int cores_in(Outcome outcome) {
    g_autoptr(json_t) target = outcome_json(outcome);
    return (int)json_integer_value(json_object_get(target, "cores"));
}

static int find_cpus(G_GNUC_UNUSED void **state) {
    g_autoptr(GArray) cpus = host_cpus(NULL);
    first_cpu = g_strdup_printf("%d", g_array_index(cpus, int, 0));
    last_cpu = g_strdup_printf("%d", g_array_index(cpus, int, cpus->len - 1));
    bindings[0] = "OMP_PROC_BIND=true";
    bindings[1] = "OMP_PLACES=cores";
    bindings[2] = g_strdup_printf("OMP_PLACES={%s}", last_cpu);
    bindings[3] = g_strdup_printf("GOMP_CPU_AFFINITY=%s %s", first_cpu, last_cpu);
    return 0;
}

static void the_command_sees_the_cores_that_it_was_given(G_GNUC_UNUSED void **state) {
    const char *hone = g_getenv("HONE");
    int all = cores_in(run_hone(NULL, "target", "--json"));
    for (char **binding = bindings; *binding; binding++) {
        assert_int_equal(cores_in(run_program(NULL, "env", *binding, hone, "target", "--json")),
                         all);
        assert_int_equal(cores_in(run_program(NULL, "taskset", "-c", last_cpu, "env", *binding,
                                              hone, "target", "--json")),
                         1);
    }
}

static void assert_compilers_run_on(const char *cpus, const char *binding) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autofree char *script = scratch_write(
        folder, "spy", "grep Cpus_allowed_list /proc/self/status >>\"$0.log\"; exec cc \"$@\"\n");
    g_autofree char *compiler = g_strconcat("CC=sh ", script, NULL);
    g_auto(Outcome) stopped =
        run_program(folder, "taskset", "-c", cpus, "env", binding, compiler, g_getenv("HONE"),
                    "tune", "softmax m=3 n=9", "--time", "0.001s");
    assert_contains(stopped.err, "--time ran out");
    g_autofree char *expected = outcome_text(
        run_program(NULL, "taskset", "-c", cpus, "grep", "Cpus_allowed_list", "/proc/self/status"));
    g_autofree char *found = outcome_text(run_program(folder, "sort", "-u", "spy.log"));
    assert_string_equal(found, expected);
}

static void compilers_get_those_cores(G_GNUC_UNUSED void **state) {
    g_autofree char *both = g_strconcat(first_cpu, ",", last_cpu, NULL);
    assert_compilers_run_on(both, bindings[0]);
    assert_compilers_run_on(both, bindings[2]);
    assert_compilers_run_on(last_cpu, bindings[3]);
}

/* Its result is right only if each of two threads has a CPU of its own. */
static const char APART[] =
    "#pragma hone kernel count\n#pragma hone reference two\n#pragma hone output y f32[1]\n"
    "#pragma hone knob K = 1\n"
    "int sched_getaffinity(int, unsigned long, void *);\n"
    "int omp_get_thread_num(void);\n"
    "void count(float *y) {\n"
    "    unsigned long cpus[2][16] = {0};\n"
    "#pragma omp parallel num_threads(2)\n"
    "    sched_getaffinity(0, sizeof *cpus, cpus[omp_get_thread_num()]);\n"
    "    *y = __builtin_memcmp(cpus[0], cpus[1], sizeof *cpus) ? 2 : 1;\n"
    "}\n"
    "void two(float *y) { *y = 2; }\n";

static void the_runner_gets_a_core_for_each_thread(G_GNUC_UNUSED void **state) {
    g_autoptr(GArray) cpus = host_fastest_cpus(2, NULL);
    if (cpus->len != 2)
        skip();
    for (char **binding = bindings; *binding; binding++) {
        g_autoptr(Scratch) folder = scratch_new();
        g_free(scratch_write(folder, "apart.c", APART));
        assert_succeeds(run_program(folder, "env", *binding, g_getenv("HONE"), "tune", "apart.c",
                                    "--threads", "2"));
    }
}

/* This program, run again as a user's: prints the target, and fails if its binding has changed. */
static int call_the_library(void) {
    cpu_set_t before, after;
    sched_getaffinity(0, sizeof before, &before);
    hone *h = hone_new();
    g_autofree char *json = NULL;
    hone_status status = hone_target(h, (hone_option[]){{0}}, &json);
    hone_free(h);
    sched_getaffinity(0, sizeof after, &after);
    return status != HONE_OK || puts(json) < 0 || !CPU_EQUAL(&before, &after);
}

static void a_program_keeps_its_binding(G_GNUC_UNUSED void **state) {
    int all = cores_in(run_hone(NULL, "target", "--json"));
    for (char **binding = bindings; *binding; binding++)
        assert_int_equal(cores_in(run_program(NULL, "env", *binding, self, "call")), all);
}

static const char LOADS_LATE[] =
    "import ctypes, subprocess, sys, tempfile\n"
    "if sys.argv[2] == 'late': ctypes.CDLL('libgomp.so.1')\n"
    "if sys.argv[2] == 'after a renamed copy':\n"
    "    path = subprocess.check_output(['gcc', '-print-file-name=libgomp.so.1']).strip()\n"
    "    with tempfile.NamedTemporaryFile(prefix='libgomp-', buffering=0) as copy:\n"
    "        copy.write(open(path, 'rb').read().replace(b'libgomp.so.1', b'libgomp-1.so'))\n"
    "        ctypes.CDLL(copy.name)\n"
    "lib = ctypes.CDLL(sys.argv[1])\n"
    "lib.hone_new.restype = ctypes.c_void_p\n"
    "text = ctypes.c_char_p()\n"
    "lib.hone_target(ctypes.c_void_p(lib.hone_new()), bytes(16), ctypes.byref(text))\n"
    "print(text.value.decode())\n";

static void a_library_loaded_after_openmp_sees_them_too(G_GNUC_UNUSED void **state) {
#ifdef __SANITIZE_ADDRESS__
    skip(); /* Python cannot load a sanitized library */
#endif
    g_autofree char *build = g_path_get_dirname(g_getenv("HONE"));
    g_autofree char *library = g_build_filename(build, "libhone.so", NULL);
    int all = cores_in(run_hone(NULL, "target", "--json"));
    const char *const ways[][2] = {{bindings[2], "with"},
                                   {bindings[0], "late"},
                                   {bindings[1], "late"},
                                   {bindings[0], "after a renamed copy"}};
    for (size_t i = 0; i < G_N_ELEMENTS(ways); i++) {
        const char *python = g_getenv("PYTHON"), *binding = ways[i][0], *when = ways[i][1];
        assert_int_equal(
            cores_in(run_program(NULL, "env", binding, python, "-c", LOADS_LATE, library, when)),
            all);
        assert_int_equal(cores_in(run_program(NULL, "taskset", "-c", last_cpu, "env", binding,
                                              python, "-c", LOADS_LATE, library, when)),
                         1);
    }
}

int main(int argc, char **argv) {
    if (argc > 1)
        return call_the_library();
    self = argv[0];
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_command_sees_the_cores_that_it_was_given),
        cmocka_unit_test(compilers_get_those_cores),
        cmocka_unit_test(the_runner_gets_a_core_for_each_thread),
        cmocka_unit_test(a_program_keeps_its_binding),
        cmocka_unit_test(a_library_loaded_after_openmp_sees_them_too),
    };
    return cmocka_run_group_tests(tests, find_cpus, NULL);
}
