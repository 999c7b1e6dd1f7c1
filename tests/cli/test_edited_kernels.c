/* What ships once a kernel is no longer the one that was tuned. */
#include "base/files.h"
#include "base/npy.h"
#include "tests/support/commands.h"

#include <string.h>

#ifdef __aarch64__
#define FOREIGN "x86-64-v3"
#else
#define FOREIGN "aarch64"
#endif

/* FAST=1 wins by far. It is right while GAIN is 2, for inputs below 100, and within 1e-3. */
static const char KERNEL[] =
    "#pragma hone kernel f\n#pragma hone knob FAST = 0, 1\n"
    "#pragma hone input x f32[2]\n#pragma hone output y f32[2]\n"
    "#pragma hone data \"x.npz\"\n#pragma hone tolerance 1e-2\n"
    "#pragma hone flags -DOFFSET=0\n#include \"gain.h\"\n"
    "void f(const float *x, float *y) {\n"
    "    for (volatile int wait = 0; wait < (FAST ? 0 : 20000); wait++) {}\n"
    "    for (int i = 0; i < 2; i++)\n"
    "        y[i] = FAST ? (x[i] < 100) * GAIN * x[i] + OFFSET + 1e-3f : 2 * x[i];\n"
    "}\n";

#define INPUT "k.c", "--threads", "1"

static void write_data(const char *folder, float first) {
    g_autofree char *path = g_build_filename(folder, "x.npz", NULL);
    assert_true(npz_write(path, (const char *[]){"x"},
                          &(Tensor){DTYPE_F32, 1, {2}, (float[]){first, 3}}, 1, NULL));
}

static void edit(const char *folder, const char *name, const char *pattern, const char *with) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autofree char *text = read_text(path, 1 << 20, NULL);
    g_autoptr(GRegex) regex = g_regex_new(pattern, 0, 0, NULL);
    g_autofree char *edited = g_regex_replace(regex, text, -1, 0, with, 0, NULL);
    assert_string_not_equal(text, edited);
    g_free(scratch_write(folder, name, edited));
}

static int tune_once(void **state) {
    *state = scratch_new();
    g_free(scratch_write(*state, "k.c", KERNEL));
    g_free(scratch_write(*state, "gain.h", "#define GAIN 2\n"));
    write_data(*state, 1);
    assert_succeeds(run_hone(*state, "tune", INPUT));
    assert_succeeds(run_hone(*state, "export", "--best", "-o", "best.jsonl"));
    return 0;
}

static Scratch *copy_of(const char *tuned) {
    Scratch *folder = scratch_new();
    assert_succeeds(run_program(tuned, "cp", "-r", ".", folder));
    return folder;
}

static void assert_compiles(const char *folder, const char *option, const char *records, int fast,
                            const char *note) {
    g_autoptr(json_t) answer =
        outcome_json(run_hone(folder, "compile", INPUT, option, records, "-o", "out", "--json"));
    const json_t *kernel = json_array_get(json_object_get(answer, "kernels"), 0);
    assert_int_equal(json_integer_value(json_object_get(json_object_get(kernel, "knobs"), "FAST")),
                     fast);
    assert_string_equal(json_string_value(json_object_get(kernel, "source")),
                        fast ? "tuned" : "default");
    const char *said = json_string_value(json_object_get(kernel, "note"));
    if (note)
        assert_contains(said, note);
    else
        assert_null(said);
}

static void assert_prints(Outcome best, int fast, const char *note) {
    assert_string_equal(best.out, fast ? "-DFAST=1\n" : "-DFAST=0\n");
    assert_contains(best.err, note ?: "");
    outcome_clear(&best);
}

static void assert_ships(const char *folder, int fast, const char *note) {
    assert_compiles(folder, "--db", "hone.db", fast, note);
    assert_compiles(folder, "--schedules", "best.jsonl", fast, note);
    assert_prints(run_hone(folder, "best", INPUT, "--format", "cflags"), fast, note);
}

static void a_winner_that_is_still_right_ships(void **state) {
    g_autoptr(Scratch) folder = copy_of(*state);
    assert_ships(folder, 1, NULL);
    edit(folder, "gain.h", "2", "(1 + 1)");
    assert_ships(folder, 1, "checked again, and is right");
    assert_succeeds(run_hone(folder, "compile", INPUT, "--strict", "-o", "out"));
}

static void a_winner_that_an_edit_broke_gives_way(void **state) {
    static const char *const EDITS[][4] = {
        {"k.c", "x\\[i\\] < 100", "i < 1", "(wrong): element 1 of y"},
        {"gain.h", "2", "3", "(wrong): element 0 of y"},
        {"gain.h", "2", "2\n#if FAST\n#error gone\n#endif", "(build_error): error: "},
        {"k.c", "OFFSET=0", "OFFSET=1", "(wrong)"},
        {"k.c", "1e-2", "1e-6", "(wrong)"},
        {"k.c", "1e-2", "100", "the default fails (uncheckable)"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(EDITS); i++) {
        g_autoptr(Scratch) folder = copy_of(*state);
        edit(folder, EDITS[i][0], EDITS[i][1], EDITS[i][2]);
        assert_ships(folder, 0, EDITS[i][3]);
    }
}

static void new_data_is_an_edit_but_missing_data_is_not(void **state) {
    g_autoptr(Scratch) folder = copy_of(*state);
    write_data(folder, 200);
    assert_ships(folder, 0, "should be 400");
    g_auto(Outcome) strict = run_hone(folder, "compile", INPUT, "--strict", "-o", "out");
    assert_int_equal(strict.status, 1);
    assert_succeeds(run_program(folder, "rm", "x.npz"));
    assert_ships(folder, 1, "cannot be checked again");
    edit(folder, "gain.h", "2", "3");
    assert_ships(folder, 0, "has changed since tuning");
}

/* The versions of 0.1.0 end before the dot, and say nothing of the data or the check. */
static void a_winner_of_the_first_release_faces_todays_check(void **state) {
    g_autoptr(Scratch) folder = copy_of(*state);
    edit(folder, "best.jsonl", "(\"template_version\":\"\\w+)\\.\\w+", "\\1");
    assert_compiles(folder, "--schedules", "best.jsonl", 1, "checked again, and is right");
    write_data(folder, 200);
    assert_compiles(folder, "--schedules", "best.jsonl", 0, "(wrong)");
}

static void a_winner_for_another_machine_ships_only_unedited(void **state) {
    g_autoptr(Scratch) folder = copy_of(*state);
    edit(folder, "best.jsonl", "\"target\":\"[^\"]+\"", "\"target\":\"" FOREIGN "\"");
    assert_succeeds(run_hone(folder, "import", "best.jsonl"));
#define BEST run_hone(folder, "best", INPUT, "--target", FOREIGN, "--format", "cflags")
    assert_prints(BEST, 1, NULL);
    edit(folder, "gain.h", "2", "(1 + 1)");
    assert_prints(BEST, 0, "cannot run code for " FOREIGN);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_winner_that_is_still_right_ships),
        cmocka_unit_test(a_winner_that_an_edit_broke_gives_way),
        cmocka_unit_test(new_data_is_an_edit_but_missing_data_is_not),
        cmocka_unit_test(a_winner_of_the_first_release_faces_todays_check),
        cmocka_unit_test(a_winner_for_another_machine_ships_only_unedited),
    };
    return cmocka_run_group_tests(tests, tune_once, remove_scratch);
}
