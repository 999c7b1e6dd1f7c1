/* What the reader refuses, and the unusual files that it must not. odd_models.py writes them. */
#include "compiler/program_graph.h"
#include "tests/support/commands.h"

static int write_models(void **state) {
    g_autofree char *script = g_canonicalize_filename("tests/compiler/onnx/odd_models.py", NULL);
    *state = scratch_new();
    assert_succeeds(run_python(*state, script));
    return 0;
}

static Program *read_model(const Scratch *folder, const char *name, GError **error) {
    g_autofree char *path = g_strdup_printf("%s/%s.onnx", folder, name);
    return program_from_model(path, &(ModelOptions){0}, NULL, error);
}

static void refusals_name_the_cause(void **state) {
    static const char *const CASES[][2] = {
        {"absent", "No such file"},
        {"folder", "not a regular file"},
        {"empty", "is empty"},
        {"truncated", "truncated"},
        {"page", "not an ONNX model"},
        {"pointer", "Git LFS pointer"},
        {"nested", "nested more than 64 deep"},
        {"data_missing", "tensor 'w': external data 'gone.data': it is missing"},
        {"data_short", "'weights.data' is truncated"},
        {"data_offset", "'-1', is not a size"},
        {"data_pointer", "Git LFS pointer"},
        {"inner/climbing", "leaves the model's folder"},
        {"inner/absolute", "leaves the model's folder"},
        {"inner/linked", "leaves the model's folder"},
        {"climbing_snapshot/model", "leaves the model's folder"},
        {"escaping_snapshot/model", "leaves the model's folder"},
        {"linked_store_snapshot/model", "leaves the model's folder"},
        {"few_values", "holds 8 bytes where its shape needs 12"},
        {"huge_shape", "too large"},
        {"strings", "element type string"},
        {"sparse_outside", "index out of range"},
        {"cyclic", "cyclic: 'second'"},
        {"undefined", "lost (Neg): nothing defines the value 'nowhere'"},
        {"rewritten", "more than one node writes 'y'"},
        {"twin_inputs", "two inputs are named 'w'"},
        {"unlike_batches", "product (MatMul): sizes 2 and 3 do not broadcast"},
        {"one_input", "sum (Add): input 1 is missing"},
        {"new_attribute", "act (Relu): the attribute ceiling is not supported"},
        {"wrong_attribute", "axis has the wrong type"},
        {"old_opset", "Add in opset 6, at 'sum'"},
        {"unknown", "\n  Warp, at 'one', 'two'\n  acme.Blur, at 'three'"},
        {"tree_cycle", "a tree has a cycle"},
        {"tree_child", "a node that it lacks"},
        {"tree_feature", "fewer features than the trees use"},
        {"tree_target", "a target or class that is out of range"},
        {"tree_lists", "nodes_values has 1 entries, where 2 are needed"},
        {"named_classes", "export the model with class numbers"},
        {"few_coefficients", "the length of coefficients"},
        {"rotary", "do_rotary and past_present_share_buffer are not supported"},
        {"uneven_heads", "num_heads must divide"},
        {"long_mask", "one or two entries for each sequence"},
        {"odd_activation", "the activation 'Wobble' is not supported"},
        {"real_as_quantised", "must be integers of one type"},
        {"recursive", "'f' is cyclic"},
        {"deep_calls", "nested more than 64 deep"},
        {"doubling_calls", "more than 2000000 nodes"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(read_model(*state, CASES[i][0], &error));
        assert_contains(error->message, CASES[i][1]);
    }
}

static void refusals_suggest_one_way_forward(void **state) {
    static const char *const CASES[][2] = {
        {"strings", "turn text into numbers outside the model, and export the rest"},
        {"new_attribute", "--op NAME=FILE gives an operator your own definition"},
        {"old_opset", "use onnx.version_converter"},
        {"unknown", "or a kernel's .c file"},
        {"deep_calls", "split it into several"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(read_model(*state, CASES[i][0], &error));
        assert_contains(error->message, CASES[i][1]);
        assert_true(g_str_has_suffix(error->message, CASES[i][1]));
    }
}

static void every_truncation_is_refused(void **state) {
    g_autofree char *whole = NULL, *path = g_build_filename(*state, "cut.onnx", NULL);
    size_t size;
    assert_true(
        g_file_get_contents("tests/compiler/onnx/fixtures/einsum.onnx", &whole, &size, NULL));
    /* The file ends with the import of a domain that it does not use. */
    for (size_t length = 1; length < size - sizeof "com.microsoft" - 5; length++) {
        g_autoptr(GError) error = NULL;
        assert_true(g_file_set_contents_full(path, whole, length, G_FILE_SET_CONTENTS_CONSISTENT,
                                             0600, NULL));
        assert_null(read_model(*state, "cut", &error));
        assert_contains(error->message, "truncated");
    }
}

static void unusual_files_give_the_same_constant(void **state) {
    static const char *const NAMES[] = {"whole",
                                        "unaligned",
                                        "snapshot/model",
                                        "listed_halves",
                                        "listed_u32",
                                        "sparse",
                                        "unsorted",
                                        "weights_as_inputs",
                                        "allowed_calls",
                                        "older_snapshot/model",
                                        "shared_snapshot/model",
                                        "shared_model_snapshot/model",
                                        "shared_data_snapshot/model"};
    static const float EXPECTED[] = {1, 2, 3};
    for (size_t i = 0; i < G_N_ELEMENTS(NAMES); i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(Program) program = read_model(*state, NAMES[i], &error);
        assert_no_error(error);
        const Value *y = program->graph->main->results->pdata[0];
        assert_int_equal(program->graph->input_names->len, 0);
        assert_non_null(y->data);
        assert_memory_equal(y->data, EXPECTED, sizeof EXPECTED);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(refusals_name_the_cause),
        cmocka_unit_test(refusals_suggest_one_way_forward),
        cmocka_unit_test(every_truncation_is_refused),
        cmocka_unit_test(unusual_files_give_the_same_constant),
    };
    return cmocka_run_group_tests(tests, write_models, remove_scratch);
}
