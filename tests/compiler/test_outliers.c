/* Compiled models neither lose, invent nor spread NaN, infinities and huge values. */
#include "tests/support/commands.h"

static void sweep(void **group) {
    g_autofree char *script = g_canonicalize_filename("tests/compiler/outliers.py", NULL);
    g_autoptr(Scratch) folder = scratch_new();
    assert_succeeds(run_python(folder, script, *group));
}

#define GROUP(name)                                                                                \
    { name, sweep, NULL, NULL, name }

int main(void) {
    const struct CMUnitTest tests[] = {GROUP("attention"),     GROUP("decoding"), GROUP("causal"),
                                       GROUP("long_decoding"), GROUP("images"),   GROUP("no_data"),
                                       GROUP("products")};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
