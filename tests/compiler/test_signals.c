/* Fourier transforms match NumPy's, and random operators draw what they should, when they should.
 */
#include "tests/support/commands.h"

static void check(void **group) {
    g_autofree char *script = g_canonicalize_filename("tests/compiler/signals.py", NULL);
    g_autoptr(Scratch) folder = scratch_new();
    assert_succeeds(run_python(folder, script, *group));
}

#define GROUP(name)                                                                                \
    { name, check, NULL, NULL, name }

int main(void) {
    const struct CMUnitTest tests[] = {
        GROUP("transforms"), GROUP("distributions"), GROUP("seeds"),         GROUP("phases"),
        GROUP("refusals"),   GROUP("vocoder"),       GROUP("offset_weights")};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
