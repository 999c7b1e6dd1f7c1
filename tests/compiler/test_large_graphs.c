/* The work on a graph grows as the graph does, and stops when asked. */
#include "hone.h"
#include "tests/support/commands.h"

#include <sys/resource.h>

static double seconds_of_children(void) {
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

/* The CPU time of reading, the passes and emitting: --strict stops short of the C compiler. */
static double cost(const char *folder, const char *family, const char *size) {
    g_autofree char *model = g_strdup_printf("%s_%s.onnx", family, size);
    double start = seconds_of_children();
    g_auto(Outcome) outcome =
        run_hone(folder, "compile", model, "--threads=1", "--strict", "-oout");
    assert_contains(outcome.err, "kernels are not tuned");
    return seconds_of_children() - start;
}

/* Twenty times the graph may cost a hundred times as much; a square law would give four hundred. */
static void work_grows_in_proportion(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autofree char *script = g_canonicalize_filename("tests/compiler/large_graphs.py", NULL);
    assert_succeeds(run_python(folder, script, "20"));
    g_autofree char *names = outcome_text(run_python(folder, script, "400"));
    g_auto(GStrv) families = g_strsplit(g_strchomp(names), "\n", -1);
    assert_non_null(*families);
    for (char **family = families; *family; family++) {
        double small = cost(folder, *family, "20"), large = cost(folder, *family, "400");
        if (large > 100 * small)
            fail_msg("%s takes %.3f s at 20 and %.3f s at 400", *family, small, large);
    }
}

static void write_model(const char *folder, const char *body) {
    static const char PROGRAM[] =
        "import sys, onnx, onnx.parser\n"
        "onnx.save(onnx.parser.parse_model('<ir_version: 8, opset_import: [\"\": 17]>'\n"
        "    'g (double[1] x) => (double[1] y) { %s }' % sys.argv[1]), 'm.onnx')";
    assert_succeeds(run_python(folder, "-c", PROGRAM, body));
}

/* One pass has two billion terms of constants to fold here. */
static void a_signal_stops_a_pass(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autoptr(GString) body = g_string_new("shape = Constant<value = int64[2] {90, 90}>() "
                                           "c0 = ConstantOfShape<value = double[1] {1}>(shape)");
    for (int i = 0; i < 3000; i++)
        g_string_append_printf(body, " c%d = MatMul(c%d, c%d)", i + 1, i, i);
    write_model(folder, g_string_append(body, " y = Add(x, c3000)")->str);
    g_auto(Outcome) outcome =
        run_program(folder, "timeout", "--foreground", "--preserve-status", "--kill-after=10", "1",
                    g_getenv("HONE"), "tasks", "m.onnx");
    assert_contains(outcome.err, "interrupted");
    assert_int_equal(outcome.status, 130);
}

/* A reader that went on would meet the fault in the last node. */
static void an_interruption_stops_a_reader(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    write_model(folder, "a = Neg(x) y = Transpose<perm = [5]>(a)");
    g_autofree char *path = g_build_filename(folder, "m.onnx", NULL);
    const hone_option options[] = {{"input", path}, {0}};
    hone *h = hone_new();
    assert_int_equal(hone_tasks(h, options, NULL), HONE_INPUT);
    hone_interrupt(h);
    assert_int_equal(hone_tasks(h, options, NULL), HONE_INTERRUPTED);
    hone_free(h);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(work_grows_in_proportion),
        cmocka_unit_test(a_signal_stops_a_pass),
        cmocka_unit_test(an_interruption_stops_a_reader),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
