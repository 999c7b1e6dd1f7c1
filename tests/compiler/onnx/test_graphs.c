/* Graphs whose sizes, ranks or branches are settled only at run time. */
#include "tests/support/commands.h"

static void holds(void **group) {
    g_autofree char *script = g_canonicalize_filename("tests/compiler/onnx/graphs.py", NULL);
    g_autoptr(Scratch) folder = scratch_new();
    assert_succeeds(run_python(folder, script, *group));
}

#define GROUP(name)                                                                                \
    { name, holds, NULL, NULL, name }

int main(void) {
    const struct CMUnitTest tests[] = {GROUP("bits"),  GROUP("transposed"), GROUP("misfits"),
                                       GROUP("ranks"), GROUP("lists"),      GROUP("splits"),
                                       GROUP("loops"), GROUP("names"),      GROUP("decoders")};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
