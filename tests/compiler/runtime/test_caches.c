/* The caches of a compiled decoder, from Python and from C. */
#include "base/files.h"
#include "tests/support/commands.h"

static void run_form(const Scratch *folder, const char *form) {
    g_autofree char *script = g_canonicalize_filename("tests/compiler/runtime/caches.py", NULL);
    assert_succeeds(run_python(folder, script, form));
}

static void concatenated_caches_grow_in_place(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    run_form(folder, "spelled");
    g_autofree char *text = read_text("tests/compiler/runtime/caches.c.in", 1 << 20, NULL);
    g_free(scratch_write(folder, "main.c", text));
    assert_succeeds(run_program(folder, "cc", "main.c", "out/libmodel.so", "-Wl,-rpath,out"));
    g_autofree char *moves = outcome_text(run_program(folder, "./a.out"));
    assert_string_equal(moves, "59 59 59 0 0 ");
}

static void a_fused_operators_caches_may_be_ragged(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    run_form(folder, "fused");
}

static void caches_grow_in_a_branch(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    run_form(folder, "merged");
}

static void caches_of_halves_grow_in_place(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    run_form(folder, "halves");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(concatenated_caches_grow_in_place),
                                       cmocka_unit_test(a_fused_operators_caches_may_be_ragged),
                                       cmocka_unit_test(caches_grow_in_a_branch),
                                       cmocka_unit_test(caches_of_halves_grow_in_place)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
