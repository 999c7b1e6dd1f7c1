/* 3-D networks, and those with norms over space, are right and keep channels last. */
#include "tests/support/commands.h"

static void check(void **group) {
    g_autofree char *script = g_canonicalize_filename("tests/compiler/volumes.py", NULL);
    g_autoptr(Scratch) folder = scratch_new();
    assert_succeeds(run_python(folder, script, *group));
}

#define GROUP(name)                                                                                \
    { name, check, NULL, NULL, name }

int main(void) {
    const struct CMUnitTest tests[] = {GROUP("unet"), GROUP("windows"), GROUP("norms")};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
