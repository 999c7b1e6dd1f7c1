/* The Python loader of a compiled folder. */
#include "tests/support/commands.h"

static void lists_keep_their_values_or_are_refused(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autofree char *script =
        g_canonicalize_filename("tests/compiler/runtime/conversions.py", NULL);
    assert_succeeds(run_python(folder, script));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(lists_keep_their_values_or_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
