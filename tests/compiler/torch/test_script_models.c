/* Compiles each model in script_fixtures/, which `make script-fixtures` writes, and compares its
 * outputs with eager PyTorch's. */
#include "tests/support/fixtures.h"

#define FOLDER "tests/compiler/torch/script_fixtures/"

typedef struct {
    const char *model, *options;
} Saved;

static void matches_pytorch(void **state) {
    const Saved *saved = *state;
    g_auto(Fixture) fixture = fixture_open(saved->model, saved->options);
    assert_matches(&fixture);
}

static void assert_ports(const Fixture *fixture, const char *side, const char *expected) {
    g_autoptr(GString) names = g_string_new("");
    const json_t *ports = folder_list(fixture->folder, side);
    for (size_t i = 0; i < json_array_size(ports); i++)
        g_string_append_printf(names, "%s%s", i ? " " : "", port_name(json_array_get(ports, i)));
    assert_string_equal(names->str, expected);
}

static void nested_tensors_are_named_by_their_paths(G_GNUC_UNUSED void **state) {
    g_auto(Fixture) fixture = fixture_open(FOLDER "nested.traced.pt", NULL);
    assert_ports(&fixture, "inputs", "named_a named_b pair_0 pair_1");
    assert_ports(&fixture, "outputs", "sum rest");
    assert_matches(&fixture);
}

static void an_example_gives_sizes_that_options_may_change(G_GNUC_UNUSED void **state) {
    static const char *const CASES[][2] = {
        {"--threads=1", "conv2d n=2 h=7 w=8 c=4 f=4 kernel=3x3 pad=1 bias=1 dtype=u8"},
        {"--shape=0=1x4x10x12", "conv2d n=1 h=10 w=12 "},
        {"--dim=input_0=3,5", "conv2d n=5 h=7 w=8 "},
    };
    const char *model = FOLDER "block.traced.pt";
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autofree char *tasks = outcome_text(run_hone(NULL, "tasks", model, CASES[i][0]));
        assert_contains(tasks, CASES[i][1]);
    }
}

static void inputs_must_agree_with_the_file(G_GNUC_UNUSED void **state) {
    static const char *const CASES[][3] = {
        {FOLDER "nested.traced.pt", "--dtype=pair_1=f32", "\"pair_1\" as i64, not f32"},
        {FOLDER "block.traced.pt", "--shape=0=4x7x8", "has 4 dimensions, not 3"},
        {FOLDER "numbers.function.pt", "--shape=a=2x4", "add --shape b=SIZES"},
        {FOLDER "code.scripted.pt", "--shape=x=2x6x6", "expected 4D input (got 3D input)"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_auto(Outcome) outcome = run_hone(NULL, "tasks", CASES[i][0], CASES[i][1]);
        assert_int_not_equal(outcome.status, 0);
        assert_contains(outcome.err, CASES[i][2]);
    }
}

#define SAVED(name, options)                                                                       \
    {                                                                                              \
        name, matches_pytorch, NULL, NULL, &(Saved) {                                              \
            FOLDER name, options                                                                   \
        }                                                                                          \
    }

int main(void) {
    const struct CMUnitTest tests[] = {
        SAVED("numbers.function.pt", "--shape=a=2x4 --shape=b=2x4 --dtype=a=i32 --dtype=b=i32"),
        SAVED("writes.frozen.pt", "--shape=0=2x4"),
        SAVED("transformer.traced.pt", NULL),
        SAVED("code.scripted.pt", "--shape=x=1x2x6x6"),
        SAVED("unary.traced.pt", NULL),
        SAVED("with_numbers.traced.pt", NULL),
        SAVED("ties.traced.pt", NULL),
        SAVED("binary.traced.pt", NULL),
        SAVED("layers.traced.pt", NULL),
        SAVED("layers.frozen.pt",
              "--shape=0=2x4x7x8 --shape=1=2x4x9 --shape=2=2x4x7x8 --shape=3=3x9"),
        SAVED("block.traced.pt", "--dim=input_0=1,4"),
        SAVED("dynamic.traced.pt", NULL),
        SAVED("embedding.traced.pt", NULL),
        SAVED("weights_only.exported.pt2", NULL),
        SAVED("int8pack.exported.pt2", NULL),
        SAVED("decomposed.exported.pt2", NULL),
        cmocka_unit_test(nested_tensors_are_named_by_their_paths),
        cmocka_unit_test(an_example_gives_sizes_that_options_may_change),
        cmocka_unit_test(inputs_must_agree_with_the_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
