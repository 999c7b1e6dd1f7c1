/* One library for several processors and any number of threads. */
#include "tests/support/commands.h"

static void check(void **group) {
    g_autofree char *script = g_canonicalize_filename("tests/compiler/runtime/fleet.py", NULL);
    g_autoptr(Scratch) folder = scratch_new();
    assert_succeeds(run_python(folder, script, *group));
}

#define GROUP(name)                                                                                \
    { name, check, NULL, NULL, name }

int main(void) {
    const struct CMUnitTest tests[] = {GROUP("processors"), GROUP("thread_counts"),
                                       GROUP("manners"),    GROUP("kernels"),
                                       GROUP("weights"),    GROUP("refusals")};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
