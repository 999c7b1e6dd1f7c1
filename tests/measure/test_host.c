/* Hybrid and Arm machines, on made-up topologies. Core N has the logical CPUs 2N and 2N + 1. */
#include "measure/backends/cpu/host.h"
#include "tests/support/machines.h"

#define DENSE "dense m=9 n=24 k=70 bias=1 act=relu"

enum { KIB = 1024 };

static const Cluster BIG_FIRST[] = {
    {2, 48 * KIB, 2048 * KIB, 1}, {4, 32 * KIB, 4096 * KIB, 0}, {0}};
static const Cluster LITTLE_FIRST[] = {
    {2, 64 * KIB, 128 * KIB, 0}, {2, 64 * KIB, 512 * KIB, 1}, {0}};
static const Cluster THREE_KINDS[] = {
    {1, 48 * KIB, 2048 * KIB, 1}, {1, 48 * KIB, 3072 * KIB, 2}, {2, 32 * KIB, 4096 * KIB, 0}, {0}};
static const Cluster UNRANKED[] = {
    {2, 48 * KIB, 2048 * KIB, -1}, {2, 32 * KIB, 4096 * KIB, -1}, {0}};
static const Cluster ALIKE[] = {{4, 32 * KIB, 512 * KIB, 0}, {0}};

static void assert_times_on(int threads, const char *expected) {
    g_autoptr(GArray) cpus = host_fastest_cpus(threads, NULL);
    g_autoptr(GString) list = g_string_new(NULL);
    for (guint i = 0; i < cpus->len; i++)
        g_string_append_printf(list, "%s%d", i ? " " : "", g_array_index(cpus, int, i));
    assert_string_equal(list->str, expected);
}

static void the_fastest_cores_are_timed_and_described(G_GNUC_UNUSED void **state) {
    static const struct {
        const Cluster *clusters;
        int cores, l1_kib, l2_kib;
        const char *one, *three;
    } CASES[] = {{BIG_FIRST, 6, 48, 2048, "2", "2 0 10"},
                 {LITTLE_FIRST, 4, 64, 512, "6", "6 4 2"},
                 {THREE_KINDS, 4, 48, 3072, "2", "2 0 6"},
                 {UNRANKED, 4, 48, 2048, "2", "2 0 6"},
                 {ALIKE, 4, 32, 512, "6", "6 4 2"}};
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(Scratch) root = scratch_new();
        machine_enter(root, CASES[i].clusters, NULL);
        Target target;
        assert_true(host_target(&target, NULL));
        assert_int_equal(target.cores, CASES[i].cores);
        assert_int_equal(target.l1, CASES[i].l1_kib * KIB);
        assert_int_equal(target.l2, CASES[i].l2_kib * KIB);
        assert_times_on(1, CASES[i].one);
        assert_times_on(3, CASES[i].three);
    }
}

static void under_a_quota_any_core_as_fast_will_do(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) root = scratch_new();
    machine_enter(root, BIG_FIRST, NULL);
    machine_files(root, "proc/self/cgroup", "0::/\n", "sys/fs/cgroup/cpu.max", "300000 100000\n");
    assert_times_on(1, "2 0");
    assert_times_on(3, "2 0 10 8 6 4");
    assert_times_on(7, "2 0 10 8 6 4");
}

/* LITTLE_FIRST, with those parts for its two kinds. `details` are what hwloc knows. */
static void enter_arm(const Scratch *root, const char *little, const char *big,
                      const char *const *details) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (int cpu = 0; cpu < 8; cpu++)
        g_string_append_printf(text,
                               "processor\t: %d\nBogoMIPS\t: 50.00\nFeatures\t: fp asimd\n"
                               "CPU implementer\t: 0x41\nCPU architecture: 8\nCPU variant\t: 0x3\n"
                               "CPU part\t: %s\nCPU revision\t: 1\n\n",
                               cpu, cpu < 4 ? little : big);
    machine_files(root, "proc/cpuinfo", text->str);
    machine_enter(root, LITTLE_FIRST, details);
}

static const char *const OF_A_LITTLE_CORE[] = {"CPUImplementer", "0x41", "CPUPart", "0xd05", NULL};

static void assert_named(const char *design) {
    Target target;
    assert_true(host_target(&target, NULL));
    g_autofree char *expected = g_strconcat(design, target.isa->name, NULL);
    assert_string_equal(target.name, expected);
}

static void arm_machines_are_named_by_their_fastest_core(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) root = scratch_new();
    enter_arm(root, "0xd0c", "0xd0c", NULL);
    assert_named("0x41-0xd0c-");
    enter_arm(root, "0xd05", "0xd0b", NULL);
    assert_named("0x41-0xd0b-");
    enter_arm(root, "0xd05", "0xd41", OF_A_LITTLE_CORE);
    assert_named("0x41-0xd41-");
    machine_enter(root, ALIKE,
                  (const char *[]){"CPUVendor", "GenuineIntel", "CPUFamilyNumber", "6",
                                   "CPUModelNumber", "151", NULL});
    assert_named("intel-6-151-");
}

static void assert_winner_applies(const Scratch *root, const char *name) {
    assert_succeeds(run_hone(root, "compile", DENSE, "--threads", "1", "--strict", "-o", "out"));
    g_autofree char *flags = outcome_text(run_hone(root, "best", DENSE, "--format", "cflags"));
    g_autofree char *stored =
        outcome_text(run_hone(root, "best", DENSE, "--format", "cflags", "--target", name));
    assert_string_equal(flags, stored);
}

/* Without /proc/cpuinfo, the name comes from hwloc alone. */
static void check_records_made_under(const char *const *details) {
    g_autoptr(Scratch) root = scratch_new();
    Target before, after;
    machine_enter(root, LITTLE_FIRST, details);
    assert_true(host_target(&before, NULL));
    assert_succeeds(run_hone(root, "tune", DENSE, "--threads", "1", "--trials", "3"));

    enter_arm(root, "0xd05", "0xd0b", OF_A_LITTLE_CORE);
    assert_true(host_target(&after, NULL));
    assert_string_not_equal(before.name, after.name);
    assert_winner_applies(root, before.name);

    g_auto(Outcome) tuned = run_hone(root, "tune", DENSE, "--threads", "1", "--trials", "3");
    assert_contains(tuned.err, "is measured again first");
    g_autoptr(json_t) best = outcome_json(run_hone(root, "best", "--json"));
    assert_int_equal(json_array_size(best), 2);
    assert_winner_applies(root, after.name);

    /* A machine of another design does not get that new winner. */
    enter_arm(root, "0xd05", "0xd41", OF_A_LITTLE_CORE);
    g_autofree char *export =
        outcome_text(run_hone(root, "export", "--best", "--target", after.name));
    g_free(scratch_write(root, "new.jsonl", export));
    g_auto(Outcome) refused = run_hone(root, "compile", DENSE, "--threads", "1", "--strict", "-o",
                                       "out", "--schedules", "new.jsonl");
    assert_contains(refused.err, "tuned for target 0x41-0xd0b-");
    assert_int_equal(refused.status, 1);
}

static void records_under_a_vaguer_name_still_apply(G_GNUC_UNUSED void **state) {
    check_records_made_under(NULL);
    check_records_made_under(OF_A_LITTLE_CORE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        machine_test(the_fastest_cores_are_timed_and_described),
        machine_test(under_a_quota_any_core_as_fast_will_do),
        machine_test(arm_machines_are_named_by_their_fastest_core),
        machine_test(records_under_a_vaguer_name_still_apply),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
