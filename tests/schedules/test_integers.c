/* 8-bit sums stay exact at the deepest workload of each template, with every term at its extreme.
 */
#include "measure/backends/cpu/host.h"
#include "measure/runner.h"
#include "schedules/kernels/hone_quant.h"
#include "schedules/operators/integers.h"
#include "schedules/operators/operator.h"
#include "tests/support/testing.h"

#include <string.h>

static const char *const DEEPEST[] = {
    "dense m=2 n=3 k=65793 dtype=u8 out=i32",
    "conv2d n=1 h=14 w=14 c=227 f=8 kernel=3x3 dtype=u8 out=i32",
    "conv2d n=1 h=4 w=4 c=3640 f=8 kernel=3x3 dtype=u8 out=i32",
    "conv2d n=1 h=257 w=3 c=2 f=2 kernel=257x2 groups=2 dtype=u8 out=i32",
};

static int extreme_x;

static bool fill_extremes(const Workload *workload, Tensor *operands,
                          G_GNUC_UNUSED GError **error) {
    memset(operands[0].data, extreme_x, tensor_bytes(&operands[0]));
    memset(operands[1].data, INT8_MIN, tensor_bytes(&operands[1]));
    integer_quant(workload, operands)[QUANT_X_ZERO] = (float)(UINT8_MAX - extreme_x);
    return true;
}

static void assert_exact(Toolchain *toolchain, Runner *runner, Schedule schedule) {
    g_autofree char *source = schedule_source(&schedule, &(SourceForm){.name = CANDIDATE_NAME});
    Build build = {.kind = BUILD_LIBRARY, .source = source};
    assert_true(toolchain_build(toolchain, &build, 1, NULL) && build.path);
    Operator extreme = *schedule.problem.workload.op;
    extreme.fill = fill_extremes;
    schedule.problem.workload.op = &extreme;
    for (extreme_x = 0; extreme_x <= UINT8_MAX; extreme_x += UINT8_MAX) {
        g_autoptr(Fixture) fixture = fixture_new(&schedule.problem.workload, false, NULL, NULL);
        Measurement result;
        assert_true(runner_use(runner, fixture, (Candidate){&schedule, build.path}, &result, NULL));
        if (!measurement_ok(&result))
            fail_msg("%s\n%s", result.message, source);
        runner_stop(runner);
    }
    build_clear(&build);
}

static void assert_exact_on(const Target *target) {
    g_autoptr(Device) device =
        device_open(backend_for(target), target, &(DeviceOptions){.threads = 1}, NULL);
    assert_non_null(device);
    g_autoptr(Runner) runner = runner_new(device);
    g_autoptr(json_t) largest_patches = json_pack("{si}", "points", 6);
    for (size_t i = 0; i < G_N_ELEMENTS(DEEPEST); i++) {
        Problem problem = {.target = target, .threads = 1};
        assert_true(workload_parse(DEEPEST[i], &problem.workload, NULL));
        Schedule schedule = schedule_default(&problem);
        schedule_adapt(&problem, "integer_winograd", largest_patches, &schedule);
        assert_exact(device->toolchain, runner, schedule);
    }
}

static void extreme_sums_are_exact(G_GNUC_UNUSED void **state) {
    Target target;
    assert_true(target_generic("portable", &target));
    bool tried[5] = {false};
    for (target.isa = ISAS; target.isa->name; target.isa++)
        if (host_runs(target.isa) && !tried[target.isa->terms]) {
            tried[target.isa->terms] = true;
            assert_exact_on(&target);
        }
}

static void assert_refused(const char *text, const char *message) {
    g_autoptr(GError) error = NULL;
    Workload workload;
    assert_false(workload_parse(text, &workload, &error));
    assert_contains(error->message, message);
}

static void what_cannot_be_exact_is_refused(G_GNUC_UNUSED void **state) {
    assert_refused("dense m=2 n=3 k=65794 dtype=i8", "could overflow 32 bits");
    assert_refused("dense m=2 n=3 k=4 bias=1 dtype=u8 out=i32", "takes no bias");
    assert_refused("dense m=2 n=3 k=4 act=gelu dtype=u8", "need out=f32");
    assert_refused("dense m=2 n=3 k=4 dtype=u8 dtype=i8", "given twice");
    assert_refused("softmax m=2 n=3 dtype=u8", "dense and conv2d also u8 or i8");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(extreme_sums_are_exact),
        cmocka_unit_test(what_cannot_be_exact_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
