/* `hone run` and `hone bench`, on a compiled workload and on a model with a free dimension. */
#include "base/files.h"
#include "compiler/folder/folder.h"
#include "tests/support/commands.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

static const char WORKLOAD[] = "dense m=3 n=5 k=7";

/* The model looks `ids` up in a table, and adds and subtracts `a=b`. */
static const char FIXTURES[] =
    "import numpy as np, onnx\n"
    "from onnx import helper as h, numpy_helper\n"
    "random = np.random.default_rng(0)\n"
    "x, w, table = (random.standard_normal(s, 'f4') for s in [(3, 7), (5, 7), (6, 4)])\n"
    "np.savez_compressed('dense.npz', x=np.asfortranarray(x), w=w, spare=x)\n"
    "np.savez('unnamed.npz', x, w)\n"
    "ids, shift = np.array([5, 0, 2]), np.ones((3, 4), 'f4')\n"
    "arrays = dict(x=x, w=w, ids=ids, shift=shift, table=table, doubles=x.astype('f8'), far=ids + "
    "9)\n"
    "for name, array in arrays.items():\n"
    "    np.save(name, array)\n"
    "port = h.make_tensor_value_info\n"
    "nodes = [h.make_node('Gather', ['table', 'ids'], ['rows'], 'lookup'),\n"
    "         h.make_node('Add', ['rows', 'a=b'], ['out/sum']),\n"
    "         h.make_node('Sub', ['rows', 'a=b'], ['difference'])]\n"
    "graph = h.make_graph(nodes, 'g', [port('ids', 7, ['seq']), port('a=b', 1, ['seq', 4])],\n"
    "                     [port(name, 1, ['seq', 4]) for name in ('out/sum', 'difference')],\n"
    "                     [numpy_helper.from_array(table, 'table')])\n"
    "onnx.save(h.make_model(graph), 'lookup.onnx')\n";

static int compile_fixtures(void **state) {
    *state = scratch_new();
    assert_succeeds(run_python(*state, "-c", FIXTURES));
    assert_succeeds(run_hone(*state, "compile", WORKLOAD, "-o", "dense", "--threads=2"));
    assert_succeeds(run_hone(*state, "compile", "lookup.onnx", "-o", "lookup", "--name=net",
                             "--dim=seq=5,9", "--threads=1"));
    return chdir(*state);
}

static void assert_numpy_agrees(const char *found, const char *expected) {
    g_autofree char *program =
        g_strdup_printf("from numpy import load, testing\n"
                        "testing.assert_allclose(%s, %s, rtol=1e-5, atol=1e-5)",
                        found, expected);
    assert_succeeds(run_python(NULL, "-c", program));
}

static void inputs_go_by_name_or_position(G_GNUC_UNUSED void **state) {
    g_auto(Outcome) named = run_hone(NULL, "run", "dense", "--inputs", "dense.npz", "-o", "a.npz");
    assert_int_equal(named.status, 0);
    assert_contains(named.out, "[3,5]");
    assert_contains(named.err, "Ignoring 'spare'");
    assert_succeeds(run_hone(NULL, "run", "dense", "--inputs", "unnamed.npz", "-o", "b.npy"));
    assert_succeeds(run_hone(NULL, "run", "dense/", "-i", "1=w.npy", "-i", "x=x.npy", "-oc.npy"));
    assert_numpy_agrees("[load('a.npz')['y'], load('b.npy'), load('c.npy')]",
                        "[load('x.npy') @ load('w.npy').T] * 3");
}

static void every_output_is_saved_under_its_name(G_GNUC_UNUSED void **state) {
    g_autoptr(json_t) answer =
        outcome_json(run_hone(NULL, "run", "lookup", "-i", "ids=ids.npy", "-i", "a=b=shift.npy",
                              "-o", "out.npz", "--json"));
    assert_int_equal(json_array_size(json_object_get(answer, "outputs")), 2);
    assert_numpy_agrees("[load('out.npz')['out/sum'] - 1, load('out.npz')['difference'] + 1]",
                        "[load('table.npy')[[5, 0, 2]]] * 2");
}

static void bad_inputs_are_named_and_nothing_is_written(G_GNUC_UNUSED void **state) {
    static const struct {
        const char *folder, *first, *second;
        int status;
        const char *said;
    } CASES[] = {
        {"dense", "x=x.npy", "x=x.npy", 1, "'w', f32[5,7], is missing"},
        {"dense", "x=doubles.npy", "w=w.npy", 1, "is f64[3,7], but the model takes f32[3,7]"},
        {"dense", "x=w.npy", "w=w.npy", 1, "[5,7]"},
        {"dense", "x=x.npy", "weights=w.npy", 2, "the inputs are 'x', 'w'"},
        {"dense", "x=x.npy", "w=absent.npy", 1, "absent.npy"},
        {"lookup", "ids=far.npy", "1=shift.npy", 1, "lookup"},
        {"lookup", "ids=ids.npy", "1=shift.npy", 2, "has 2 outputs"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_auto(Outcome) outcome = run_hone(NULL, "run", CASES[i].folder, "-i", CASES[i].first, "-i",
                                           CASES[i].second, "-o", "never.npy");
        assert_contains(outcome.err, CASES[i].said);
        assert_int_equal(outcome.status, CASES[i].status);
        assert_false(g_file_test("never.npy", G_FILE_TEST_EXISTS));
    }
}

static void a_damaged_folder_is_refused(G_GNUC_UNUSED void **state) {
    static const char *const CASES[][2] = {
        {"rm libnet.so", "make -C"},
        {"echo text > libnet.so", "cannot load the library"},
        {"rm net.weights", "net.weights"},
        {"truncate -s 40 manifest.json", "manifest.json:"},
        {"echo '[]' > manifest.json", "not a manifest"},
        {"sed -i 's/\"format\": *1/\"format\": 2/' manifest.json", "newer hone"},
        {"cp ../dense/libmodel.so libnet.so", "lacks net_open"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        remove_tree("damaged");
        assert_succeeds(run_program(NULL, "cp", "-r", "lookup", "damaged"));
        assert_succeeds(run_program("damaged", "sh", "-c", CASES[i][0]));
        g_auto(Outcome) outcome = run_hone(NULL, "bench", "damaged");
        assert_contains(outcome.err, CASES[i][1]);
        assert_int_equal(outcome.status, 1);
    }
}

static double number(const json_t *object, const char *key) {
    assert_true(json_is_number(json_object_get(object, key)));
    return json_number_value(json_object_get(object, key));
}

static void bench_times_a_workload_by_its_kernel(G_GNUC_UNUSED void **state) {
    g_autoptr(json_t) answer =
        outcome_json(run_hone(NULL, "bench", "dense", "--time=0.01s", "--json"));
    assert_float_equal(number(answer, "gflops") * number(answer, "seconds") * 1e9, 2 * 3 * 5 * 7,
                       0.01);
    const json_t *row = json_array_get(json_object_get(answer, "profile"), 0);
    assert_string_equal(json_string_value(json_object_get(row, "kernel")), WORKLOAD);
}

static void bench_sizes_free_dimensions(G_GNUC_UNUSED void **state) {
    static const struct {
        const char *option;
        int size;
    } CASES[] = {
        {"--json", 5}, {"--dim=seq=12", 12}, {"--shape=a=b=7x4", 7}, {"--input=ids=ids.npy", 3}};
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(json_t) answer = outcome_json(
            run_hone(NULL, "bench", "lookup", "--time=0.001s", "--json", CASES[i].option));
        assert_int_equal(number(json_object_get(answer, "dims"), "seq"), CASES[i].size);
    }
    for (const char **bad = (const char *[]){"--dim=batch=2", "--dim=seq=1,2", "--dim=seq=-1",
                                             "--shape=ids=2x2", "--shape=other=2", NULL};
         *bad; bad++) {
        g_auto(Outcome) outcome = run_hone(NULL, "bench", "lookup", *bad);
        assert_int_equal(outcome.status, 2);
    }
}

static void a_profile_accounts_for_all_the_time(G_GNUC_UNUSED void **state) {
    g_autoptr(json_t) answer =
        outcome_json(run_hone(NULL, "bench", "lookup", "--profile", "--time=0.01s", "--json"));
    double total = 0, previous = INFINITY;
    size_t index;
    const json_t *row;
    json_array_foreach(json_object_get(answer, "profile"), index, row) {
        assert_true(number(row, "seconds") <= previous);
        previous = number(row, "seconds");
        total += number(row, "share");
    }
    assert_float_equal(total, 1, 1e-6);
    g_autofree char *table =
        outcome_text(run_hone(NULL, "bench", "lookup", "--profile", "--time=0.01s"));
    assert_contains(table, "share");
    assert_contains(table, "seq=5");
}

/* Everything that is built says which process it was loaded into. */
static void a_job_times_its_model_outside_the_tuner(void **state) {
    g_autofree char *spy = scratch_write(
        *state, "spy.h",
        "int open(const char *, int, ...);\nint dprintf(int, const char *, ...);\n"
        "extern char *program_invocation_short_name;\n"
        "__attribute__((constructor)) static void spy(void) {\n"
        "    dprintf(open(\"loaded\", 02001), \"<%s>\", program_invocation_short_name);\n}\n");
    g_autofree char *log = scratch_write(*state, "loaded", "");
    g_autofree char *compiler = g_strconcat("CC=cc -include ", spy, NULL);
    g_autoptr(json_t) summary =
        outcome_json(run_program(*state, "env", compiler, g_getenv("HONE"), "tune", "lookup.onnx",
                                 "--dim=seq=5", "--threads=1", "--trials=1", "--json"));
    const json_t *input = json_array_get(json_object_get(summary, "inputs"), 0);
    assert_string_equal(json_string_value(json_object_get(input, "measured")), "end to end");
    assert_true(number(input, "default_seconds") > 0 && number(input, "tuned_seconds") > 0);
    g_autofree char *loaded = read_text(log, 1 << 20, NULL);
    assert_contains(loaded, ".run>");
    assert_null(strstr(loaded, "<hone>"));
}

/* The dynamic loader would answer with the earlier library, were that still loaded. */
static void a_folder_compiled_again_is_loaded_again(G_GNUC_UNUSED void **state) {
    for (const char **source = (const char *[]){"dense", "lookup", NULL}; *source; source++) {
        remove_tree("again");
        assert_succeeds(run_program(NULL, "cp", "-r", *source, "again"));
        assert_succeeds(run_program(
            "again", "sh", "-c", "mv lib*.so same.so; sed -i 's/lib[a-z]*\\.so/same.so/' *.json"));
        g_autoptr(GError) error = NULL;
        folder_close(folder_open("again", &error));
        assert_no_error(error);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(inputs_go_by_name_or_position),
        cmocka_unit_test(every_output_is_saved_under_its_name),
        cmocka_unit_test(bad_inputs_are_named_and_nothing_is_written),
        cmocka_unit_test(a_damaged_folder_is_refused),
        cmocka_unit_test(bench_times_a_workload_by_its_kernel),
        cmocka_unit_test(bench_sizes_free_dimensions),
        cmocka_unit_test(a_profile_accounts_for_all_the_time),
        cmocka_unit_test(a_job_times_its_model_outside_the_tuner),
        cmocka_unit_test(a_folder_compiled_again_is_loaded_again),
    };
    return cmocka_run_group_tests(tests, compile_fixtures, remove_scratch);
}
