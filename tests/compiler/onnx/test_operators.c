/* Compiles each model in fixtures/, which `make fixtures` writes, and compares its outputs with
 * those of ONNX Runtime or NumPy. */
#include "tests/support/fixtures.h"

#include <math.h>

static Fixture open_named(const char *name) {
    g_autofree char *model = g_strdup_printf("tests/compiler/onnx/fixtures/%s.onnx", name);
    return fixture_open(model, NULL);
}

static void matches_reference(void **name) {
    g_auto(Fixture) fixture = open_named(*name);
    assert_matches(&fixture);
}

static void bad_values_name_their_node_and_leave_the_model_working(G_GNUC_UNUSED void **state) {
    static const struct {
        const char *input;
        int position;
        double value;
        const char *node;
    } CASES[] = {
        {"in1", 0, 3, "Gather0"},
        {"in1", 1, -4, "Gather0"},
        {"in2", 0, -1, "ConstantOfShape1"},
        {"in2", 0, 0x1p62, "ConstantOfShape1"},
        {"in3", 2, 0, "Resize2"},
        {"in3", 2, NAN, "Resize2"},
        {"in3", 3, 1e30, "Resize2"},
        {"in4", 1, 0, "Div3"},
        {"in5", 0, 4, "Reshape4"},
        {"in5", 0, -2, "Reshape4"},
        {"in6", 2, -9, "Pad5"},
        {"in6", 3, 0x1p62, "Pad5"},
        {"in7", 0, -1, "Tile6"},
        {"in7", 3, 0x1p62, "Tile6"},
        {"in8", 0, 4, "TopK7"},
        {"in9", 0, 1, "RoiAlign8"},
        {"in10", 0, 0, "Range9"},
        {"in11", 0, 2, "ReverseSequence10"},
        {"in12", 1, 1, "Gather11"},
    };
    g_auto(Fixture) fixture = open_named("checked_values");
    assert_matches(&fixture);
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        Tensor *input = arrays_find(fixture.inputs, CASES[i].input);
        double good = dtype_load(input->dtype, input->data, CASES[i].position);
        dtype_store(input->dtype, input->data, CASES[i].position, CASES[i].value);
        g_autoptr(GError) error = NULL;
        if (folder_run(fixture.folder, NULL, &error))
            fail_msg("%s accepted %g", CASES[i].node, CASES[i].value);
        assert_contains(error->message, CASES[i].node);
        dtype_store(input->dtype, input->data, CASES[i].position, good);
        assert_matches(&fixture);
    }
}

#define FIXTURE(name)                                                                              \
    { name, matches_reference, NULL, NULL, name }

int main(void) {
    const struct CMUnitTest tests[] = {
        FIXTURE("run_time_arguments"),
        FIXTURE("control_flow"),
        FIXTURE("local_functions"),
        FIXTURE("pad"),
        FIXTURE("slices"),
        FIXTURE("resize"),
        FIXTURE("boxes"),
        FIXTURE("recurrent"),
        FIXTURE("einsum"),
        FIXTURE("fused_norms"),
        FIXTURE("fused_layers"),
        FIXTURE("packed_attention"),
        FIXTURE("grouped_queries"),
        FIXTURE("multi_head"),
        FIXTURE("qlinear"),
        FIXTURE("features"),
        FIXTURE("predictors"),
        FIXTURE("trees"),
        FIXTURE("tree_ensemble"),
        FIXTURE("sized_by_data"),
        cmocka_unit_test(bad_values_name_their_node_and_leave_the_model_working),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
