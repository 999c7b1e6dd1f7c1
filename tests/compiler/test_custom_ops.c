/* Formulas and kernels as operators of models. */
#include "tests/support/commands.h"

static void run_group(void **group) {
    g_autofree char *script = g_canonicalize_filename("tests/compiler/custom_ops.py", NULL);
    g_autoptr(Scratch) folder = scratch_new();
    assert_succeeds(run_python(folder, script, *group));
}

#define GROUP(name)                                                                                \
    { name, run_group, NULL, NULL, name }

int main(void) {
    const struct CMUnitTest tests[] = {GROUP("among_layers"), GROUP("sizes"),   GROUP("refusals"),
                                       GROUP("free_sizes"),   GROUP("kernels"), GROUP("records"),
                                       GROUP("pytorch")};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
