/* Weights stay narrow however a model spells them, and give NumPy's results. */
#include "tests/support/commands.h"

static void holds(void **group) {
    g_autofree char *script = g_canonicalize_filename("tests/compiler/narrow_weights.py", NULL);
    g_autoptr(Scratch) folder = scratch_new();
    assert_succeeds(run_python(folder, script, *group));
}

#define GROUP(name)                                                                                \
    { name, holds, NULL, NULL, name }

int main(void) {
    const struct CMUnitTest tests[] = {
        GROUP("floats"),           GROUP("tied"),    GROUP("tied_columns"), GROUP("folded_bytes"),
        GROUP("dequantized"),      GROUP("blocks"),  GROUP("tables"),       GROUP("embeddings"),
        GROUP("nibbles_saturate"), GROUP("refusals")};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
