/* The harness must catch every way in which a candidate can go wrong, and carry on. */
#include "measure/backends/cpu/host.h"
#include "measure/runner.h"
#include "tests/support/testing.h"

/* A plain dense m=3 n=5 k=7, which then commits the fault that its first knob names. */
static const char SOURCE[] =
    "#include \"include/hone_call.h\"\n#include <stdio.h>\n#include <stdlib.h>\n"
    "size_t kernel_scratch_bytes(const hone_call *call) { return 40; }\n"
    "void kernel_run(const hone_call *call) {\n"
    "    float *x = call->tensors[0], *w = call->tensors[1], *y = call->tensors[2];\n"
    "    int64_t fault = call->knobs[0];\n"
    "    for (int i = fault == 1; i < 15; i++) {\n"
    "        y[i] = 0;\n"
    "        for (int k = 0; k < 7; k++) y[i] += x[i / 5 * 7 + k] * w[i % 5 * 7 + k];\n"
    "    }\n"
    "    if (fault == 2) y[14] += 0.01F;\n"
    "    if (fault == 3) y[15] = 0;\n"
    "    if (fault == 4) y[-1] = 0;\n"
    "    if (fault == 5) y[0] += 0 * x[21];\n"
    "    if (fault == 6) y[0] = x[2000];\n"
    "    if (fault == 7) w[3] = 0;\n"
    "    if (fault == 8) ((float *)call->scratch)[10] = 0;\n"
    "    if (fault == 9) y[0] += 0 * *(float *)call->scratch;\n"
    "    if (fault == 10) *(volatile int *)fault = 0;\n"
    "    if (fault == 11) fputs(\"giving up\", stderr), exit(0);\n"
    "    for (volatile int spin = 0; fault == 12;) spin = 1;\n"
    "    for (int i = 0; fault == 13 && i < 50000; i++) puts(\"noise\"), fputs(\"noise\", "
    "stderr);\n"
    "}\n";

static const char *const EXPECTED[][2] = {
    {"ok", ""},
    {"wrong", "element 0 of y was never written"},
    {"wrong", "element 14 of y is"},
    {"overrun", "wrote outside y"},
    {"overrun", "wrote outside y"},
    {"wrong", "element 0 of y"},
    {"overrun", "past the end of x"},
    {"changed_input", "wrote to its input w"},
    {"overrun", "scratch"},
    {"wrong", "element 0 of y"},
    {"crash", "Segmentation fault"},
    {"crash", "exited with status 0: giving up"},
    {"timeout", "still running"},
    {"ok", ""},
};

static void test_faults_are_caught(G_GNUC_UNUSED void **state) {
    Target target;
    Problem problem = {.target = &target, .threads = 1};
    assert_true(host_target(&target, NULL) &&
                workload_parse("dense m=3 n=5 k=7", &problem.workload, NULL));
    g_autoptr(Device) device =
        device_open(backend_for(&target), &target, &(DeviceOptions){.threads = 1}, NULL);
    Build builds[] = {{.kind = BUILD_LIBRARY, .source = SOURCE},
                      {.kind = BUILD_LIBRARY, .source = "int broken("}};
    assert_true(toolchain_build(device->toolchain, builds, 2, NULL));
    assert_null(builds[1].path);
    assert_contains(measurement_of_build(&builds[1]).message, "error");

    g_autoptr(Fixture) fixture = fixture_new(&problem.workload, true, NULL, NULL);
    g_autoptr(Runner) runner = runner_new(device);
    Schedule schedule = schedule_default(&problem);
    Candidate candidate = {&schedule, builds[0].path};
    Measurement result;
    schedule.knobs[0] = 0;
    assert_true(runner_use(runner, fixture, candidate, &result, NULL));
    for (size_t fault = 0; fault < G_N_ELEMENTS(EXPECTED); fault++) {
        schedule.knobs[0] = (int64_t)fault;
        assert_true(runner_check(runner, candidate, &result, NULL));
        assert_contains(result.message, EXPECTED[fault][1]);
        assert_string_equal(status_name(result.status), EXPECTED[fault][0]);
    }

    schedule.knobs[0] = 0;
    assert_true(runner_race(runner, (Candidate[]){{0}, candidate}, 2, (RacePlan){4, 4, 0, 0},
                            &result, NULL));
    assert_int_equal(result.rounds, 4);
    assert_true(measurement_seconds(&result, 1) > 0);

    /* The baseline is held to the reference like any other. */
    schedule.knobs[0] = 2;
    assert_true(runner_use(runner, fixture, candidate, &result, NULL));
    assert_string_equal(status_name(result.status), "wrong");
    build_clear(&builds[0]);
    build_clear(&builds[1]);
}

static void test_medians(G_GNUC_UNUSED void **state) {
    Measurement race = {.rounds = 4, .seconds = {{1, 2, 4, 100}, {2, 4, 12, 100}}};
    assert_true(measurement_seconds(&race, 0) == 3);
    assert_true(measurement_ratio(&race, 1, 0) == 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_faults_are_caught),
                                       cmocka_unit_test(test_medians)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
