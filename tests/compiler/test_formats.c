/* Models are known by their content. */
#include "tests/support/testing.h"

static char *write_bytes(const Scratch *folder, const char *name, const char *data, size_t size) {
    char *path = g_build_filename(folder, name, NULL);
    assert_true(g_file_set_contents(path, data, (gssize)size, NULL));
    return path;
}

static void a_model_is_read_under_any_name(G_GNUC_UNUSED void **state) {
    static const char *const MODELS[] = {"tests/compiler/onnx/fixtures/einsum.onnx",
                                         "tests/compiler/torch/exported/layers.exported.pt2",
                                         "tests/compiler/torch/script_fixtures/block.traced.pt"};
    static const char *const NAMES[] = {"m.jit", "m.ts", "m", "m.onnx", "m.pt", "m.txt"};
    g_autoptr(Scratch) folder = scratch_new();
    for (size_t i = 0; i < G_N_ELEMENTS(MODELS); i++) {
        g_autofree char *data = NULL;
        size_t size = 0;
        assert_true(g_file_get_contents(MODELS[i], &data, &size, NULL));
        g_auto(Outcome) expected = run_hone(NULL, "tasks", MODELS[i]);
        for (size_t k = 0; k < G_N_ELEMENTS(NAMES); k++) {
            g_autofree char *path = write_bytes(folder, NAMES[k], data, size);
            g_auto(Outcome) got = run_hone(NULL, "tasks", path);
            assert_int_equal(got.status, 0);
            assert_string_equal(got.out, expected.out);
        }
    }
}

#define BYTES(text) text, sizeof(text) - 1

static void other_files_are_refused_by_their_cause(G_GNUC_UNUSED void **state) {
    static const struct {
        const char *data;
        size_t size;
        const char *message;
    } CASES[] = {
        {BYTES("PK\3\4\0\0"), "archive is truncated"},
        {BYTES("\10\7\22\7py"), "truncated, damaged or not an ONNX model"},
        {BYTES("\200\2\212\nl\374"), "torch.export.save"},
        {BYTES("\211HDF\r\n\32\n\0\0"), "reads ONNX, .pt2, TorchScript"},
        {BYTES("\377\376d\0e\0"), "save it as UTF-8"},
    };
    g_autoptr(Scratch) folder = scratch_new();
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autofree char *path = write_bytes(folder, "file.bin", CASES[i].data, CASES[i].size);
        g_auto(Outcome) outcome = run_hone(NULL, "tasks", path);
        assert_int_not_equal(outcome.status, 0);
        assert_contains(outcome.err, CASES[i].message);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_model_is_read_under_any_name),
        cmocka_unit_test(other_files_are_refused_by_their_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
