/* Containers' limits, in made-up folders of control groups. */
#include "base/runtime/hone_limits.h"
#include "measure/toolchain.h"
#include "tests/support/machines.h"

#define GROUPS "proc/self/cgroup"
#define AT "sys/fs/cgroup/"

enum { NONE = -1, MIB = 1 << 20 };

static const struct {
    const char *name;
    double cpus, bytes;
    const char *files[16];
} CASES[] = {
    {"no groups", NONE, NONE, {NULL}},
    {"version 2",
     2.5,
     64 * MIB,
     {GROUPS, "0::/\n", AT "cpu.max", "250000 100000\n", AT "memory.max", "67108864\n"}},
    {"version 2 without limits",
     NONE,
     NONE,
     {GROUPS, "0::/\n", AT "cpu.max", "max 100000\n", AT "memory.max", "max\n"}},
    {"the least of a nest",
     1.5,
     32 * MIB,
     {GROUPS, "0::/a/b c:d/e\n", AT "a/cpu.max", "75000 50000\n", AT "a/b c:d/cpu.max",
      "400000 100000\n", AT "a/b c:d/e/cpu.max", "max 100000\n", AT "a/memory.max", "67108864\n",
      AT "a/b c:d/e/memory.max", "33554432\n"}},
    {"other groups' limits",
     NONE,
     NONE,
     {GROUPS, "0::/a/b\n", AT "a/b/cpu.max", "max 100000\n", AT "b/cpu.max", "1000 100000\n",
      AT "a/b/c/memory.max", "4096\n"}},
    {"version 1",
     3,
     64 * MIB,
     {GROUPS, "5:cpuset:/x\n4:memory:/m\n3:cpuacct,cpu:/a\n0::/\n", AT "cpu/a/cpu.cfs_quota_us",
      "300000\n", AT "cpu/a/cpu.cfs_period_us", "100000\n", AT "cpu/x/cpu.cfs_quota_us", "1000\n",
      AT "cpu/x/cpu.cfs_period_us", "100000\n", AT "memory/m/memory.limit_in_bytes", "67108864\n"}},
    {"version 1 without limits",
     NONE,
     NONE,
     {GROUPS, "4:memory:/\n3:cpu:/\n", AT "cpu/cpu.cfs_quota_us", "-1\n",
      AT "cpu/cpu.cfs_period_us", "100000\n", AT "memory/memory.limit_in_bytes",
      "9223372036854771712\n"}},
    {"only the end of the path mounted",
     0.5,
     32 * MIB,
     {GROUPS, "4:memory:/docker/1f/job\n3:cpu,cpuacct:/docker/1f\n", AT "cpu/cpu.cfs_quota_us",
      "50000\n", AT "cpu/cpu.cfs_period_us", "100000\n", AT "memory/memory.limit_in_bytes",
      "67108864\n", AT "memory/job/memory.limit_in_bytes", "33554432\n"}},
    {"nonsense",
     NONE,
     NONE,
     {GROUPS, "\n:\nwords\n0::\n0::/\n", AT "cpu.max", "100000 0\n", AT "memory.max", ""}},
};

static void the_least_limit_is_found(G_GNUC_UNUSED void **state) {
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(Scratch) root = scratch_new();
        machine_write(root, CASES[i].files);
        double cpus = hone_cpu_quota(root), bytes = hone_memory_limit(root);
        if (cpus != (CASES[i].cpus == NONE ? INFINITY : CASES[i].cpus) ||
            bytes != (CASES[i].bytes == NONE ? hone_physical_memory() : CASES[i].bytes))
            fail_msg("%s: found %g CPUs and %g bytes", CASES[i].name, cpus, bytes);
    }
}

static const Cluster EIGHT_CORES[] = {{8, 32 << 10, 1 << 20, 0}, {0}};

static void a_quota_sets_threads_and_builds(G_GNUC_UNUSED void **state) {
    static const struct {
        const char *quota;
        int cores;
    } QUOTAS[] = {
        {"max 100000", 8}, {"6400000 100000", 8}, {"350000 100000", 3}, {"10000 100000", 1}};
    g_autoptr(Scratch) root = scratch_new();
    machine_enter(root, EIGHT_CORES, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(QUOTAS); i++) {
        machine_files(root, GROUPS, "0::/\n", "sys/fs/cgroup/cpu.max", QUOTAS[i].quota);
        g_autoptr(json_t) target = outcome_json(run_hone(root, "target", "--json"));
        assert_int_equal(json_integer_value(json_object_get(target, "cores")), QUOTAS[i].cores);
    }
    assert_int_equal(toolchain_parallelism(), 1);
    g_autofree char *said = outcome_text(run_hone(root, "compile", "softmax m=3 n=9", "-o", "out"));
    assert_contains(said, ", 1 thread");
}

static void assert_too_large(Outcome outcome) {
    assert_contains(outcome.err, "container has 0.0671 GB");
    assert_int_equal(outcome.status, 1);
    outcome_clear(&outcome);
}

/* Each of its tensors would fit alone. */
static void a_memory_limit_refuses_only_what_would_use_the_memory(G_GNUC_UNUSED void **state) {
    static const char LARGE[] = "softmax m=4096 n=3072";
    g_autoptr(Scratch) root = scratch_new();
    machine_enter(root, EIGHT_CORES, NULL);
    machine_files(root, GROUPS, "0::/\n", "sys/fs/cgroup/memory.max", "67108864\n");
    assert_too_large(run_hone(root, "tune", LARGE, "--trials", "1", "--threads", "1"));
    assert_succeeds(run_hone(root, "tune", "softmax m=3 n=9", "--trials", "1", "--threads", "1"));

    /* This compiler fails if two run at once. */
    machine_files(root, "lone",
                  "mkdir \"$0.lock\" || exit; cc \"$@\"; ended=$?; rmdir \"$0.lock\"; exit $ended");
    g_autofree char *compiler = g_strconcat("CC=sh ", root, "/lone", NULL);
    assert_succeeds(
        run_program(root, "env", compiler, g_getenv("HONE"), "compile", LARGE, "-o", "out"));
    assert_too_large(run_hone(root, "bench", "out"));
}

static const char WRITE_MODEL[] =
    "import numpy, onnx.parser\n"
    "onnx.save(onnx.parser.parse_model('<ir_version: 8, opset_import: [\"\": 13]>'\n"
    "    'g (float[1] x, int64[1] s) => (float[n] y) { y = Expand(x, s) }'), 'm.onnx')\n"
    "for name, size in ('small', 5 << 20), ('large', 20 << 20):\n"
    "    numpy.savez(name, x=numpy.ones(1, 'f'), s=numpy.array([size]))\n";

/* A compiled model reads the real paths, so the made-up ones are mounted over them. */
static Outcome run_in_container(const Scratch *root, const char *inputs) {
    return run_program(root, "unshare", "-Urm", "sh", "-c",
                       "mount --bind " AT " /" AT " && exec \"$HONE\" run out --inputs $0", inputs);
}

static void a_compiled_model_refuses_to_outgrow_the_limit(G_GNUC_UNUSED void **state) {
    g_auto(Outcome) possible = run_program(NULL, "unshare", "-Urm", "test", "-d", "/sys/fs/cgroup");
    if (possible.status != 0)
        skip();
    g_autoptr(Scratch) root = scratch_new();
    machine_files(root, AT "memory.max", "67108864\n", AT "memory/memory.limit_in_bytes",
                  "67108864\n");
    assert_succeeds(run_python(root, "-c", WRITE_MODEL));
    assert_succeeds(run_hone(root, "compile", "m.onnx", "--threads", "1", "-o", "out"));
    assert_succeeds(run_in_container(root, "small.npz"));
    g_auto(Outcome) refused = run_in_container(root, "large.npz");
    assert_contains(refused.err, "not enough memory for 83886080 bytes");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_least_limit_is_found),
        machine_test(a_quota_sets_threads_and_builds),
        machine_test(a_memory_limit_refuses_only_what_would_use_the_memory),
        cmocka_unit_test(a_compiled_model_refuses_to_outgrow_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
