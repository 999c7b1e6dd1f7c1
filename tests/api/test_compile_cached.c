/* What finds a compiled folder in the cache, and what must not. */
#include "base/files.h"
#include "hone.h"
#include "tests/support/testing.h"

#include <glib/gstdio.h>
#include <unistd.h>
#include <utime.h>

#define FORMULA(factor) "input x f32[4]\noutput y[i < 4] = x[i] * " #factor "\n"

static const char KERNEL[] = "#include \"factor.h\"\n"
                             "#pragma hone kernel scale\n"
                             "#pragma hone input x f32[4]\n"
                             "#pragma hone output y f32[4]\n"
                             "void scale(const float *x, float *y) {\n"
                             "    for (int i = 0; i < 4; i++)\n"
                             "        y[i] = x[i] * FACTOR;\n"
                             "}\n";

static void collect_notice(void *notices, hone_event event, const char *text) {
    if (event == HONE_EVENT_NOTICE)
        g_string_append(notices, text);
}

/* The answer, with its `notices`. */
static json_t *compile_with(const hone_option *options) {
    hone *h = hone_new();
    g_autoptr(GString) notices = g_string_new(NULL);
    g_autofree char *text = NULL;
    hone_listen(h, collect_notice, notices);
    hone_compile_cached(h, options, &text);
    assert_string_equal(hone_error(h), "");
    hone_free(h);
    json_t *answer = json_loads(text, 0, NULL);
    json_object_set_new(answer, "notices", json_string(notices->str));
    return answer;
}
#define compile(...) compile_with((const hone_option[]){__VA_ARGS__, {"threads", "1"}, {0}})

/* Takes the answer. */
static bool was_cached(json_t *answer) {
    g_autoptr(json_t) taken = answer;
    return row_flag(taken, "cached");
}

static void put(const char *path, const char *text) {
    g_autofree char *folder = g_path_get_dirname(path);
    assert_true(make_folder(folder, NULL) && write_text(path, text, NULL));
}

/* Each test has a cache without compiled folders, but shares the objects that they are made of. */
static int enter_scratch(void **state) {
    static char *shared;
    shared = shared ?: g_build_filename(g_getenv("HONE_CACHE"), "products", NULL);
    *state = scratch_new();
    assert_int_equal(g_chdir(*state), 0);
    assert_true(make_folder(shared, NULL) && make_folder("cache", NULL));
    assert_int_equal(symlink(shared, "cache/products"), 0);
    g_setenv("HONE_CACHE", "cache", TRUE);
    put("a.formula", FORMULA(2));
    return 0;
}

static int leave_scratch(void **state) {
    assert_int_equal(g_chdir("/"), 0);
    scratch_free(*state);
    return 0;
}

static void contents_and_options_name_the_folder(G_GNUC_UNUSED void **state) {
    g_autoptr(json_t) first = compile({"input", "a.formula"}, {"db", "slip.db"});
    put("moved/a.formula", FORMULA(2));
    g_autoptr(json_t) second = compile({"input", "moved/a.formula"}, {"db", "slip.db"});
    assert_true(!row_flag(first, "cached") && row_flag(second, "cached"));
    assert_contains(row_text(second, "notices"), "slip.db does not exist");
    json_object_set_new(second, "cached", json_false());
    assert_true(json_equal(first, second));

    assert_false(was_cached(compile({"input", "a.formula"}, {"db", "slip.db"}, {"name", "other"})));
    put("a.formula", FORMULA(3));
    g_autoptr(json_t) edited = compile({"input", "a.formula"}, {"db", "slip.db"});
    assert_false(row_same(first, edited, "folder"));
}

static void a_changed_or_hidden_header_counts(G_GNUC_UNUSED void **state) {
    const hone_option options[] = {{"input", "k.c"}, {"include", "inc"}, {"threads", "1"}, {0}};
    put("k.c", KERNEL);
    put("inc/factor.h", "#define FACTOR 2\n");
    assert_false(was_cached(compile_with(options)));
    put("inc/factor.h", "#define FACTOR 3\n");
    assert_false(was_cached(compile_with(options)));
    put("inc/factor.h", "#define FACTOR 2\n");
    assert_true(was_cached(compile_with(options)));
    put("factor.h", "#define FACTOR 4\n");
    assert_false(was_cached(compile_with(options)));
}

static void new_records_count(G_GNUC_UNUSED void **state) {
    assert_false(was_cached(compile({"input", "softmax m=4 n=8"})));
    json_decref(outcome_json(
        run_hone(NULL, "tune", "softmax m=4 n=8", "--trials", "2", "--threads", "1", "--json")));
    g_autoptr(json_t) tuned = compile({"input", "softmax m=4 n=8"});
    const json_t *kernel = json_array_get(json_object_get(tuned, "kernels"), 0);
    assert_string_equal(row_text(kernel, "source"), "tuned");
    assert_true(was_cached(compile({"input", "softmax m=4 n=8"})));
}

static void use_compiler(const char *first_line) {
    g_autofree char *text = g_strdup_printf("#!/bin/sh\n%s\nexec cc \"$@\"\n", first_line);
    put("wrapper", text);
    g_chmod("wrapper", 0755);
    g_setenv("CC", "./wrapper", TRUE);
}

static void the_compiler_counts_without_being_run(G_GNUC_UNUSED void **state) {
    use_compiler("touch \"$0.ran\"");
    assert_false(was_cached(compile({"input", "a.formula"})));
    assert_int_equal(g_remove("wrapper.ran"), 0);
    assert_true(was_cached(compile({"input", "a.formula"})));
    assert_false(g_file_test("wrapper.ran", G_FILE_TEST_EXISTS));
    use_compiler("");
    assert_false(was_cached(compile({"input", "a.formula"})));
    g_unsetenv("CC");
}

static void an_edit_during_the_build_is_not_cached(G_GNUC_UNUSED void **state) {
    put("k.c", KERNEL);
    put("factor.h", "#define FACTOR 2\n");
    use_compiler("echo '#define FACTOR 3' > \"${0%/*}/factor.h\"");
    assert_false(was_cached(compile({"input", "k.c"})));
    assert_false(was_cached(compile({"input", "k.c"})));
    g_unsetenv("CC");
}

static void a_damaged_folder_is_built_again(G_GNUC_UNUSED void **state) {
    static const char *const FILES[] = {"libmodel.so", "manifest.json", "receipt.json"};
    g_autoptr(json_t) first = compile({"input", "a.formula"});
    for (size_t i = 0; i < G_N_ELEMENTS(FILES); i++) {
        g_autofree char *path = g_build_filename(row_text(first, "folder"), FILES[i], NULL);
        assert_int_equal(truncate(path, 100), 0);
        g_autoptr(json_t) again = compile({"input", "a.formula"});
        assert_true(json_equal(first, again));
        assert_true(was_cached(compile({"input", "a.formula"})));
    }
}

static void only_old_entries_are_trimmed(G_GNUC_UNUSED void **state) {
    static const char *const OLD[] = {"cache/compiled/old", "cache/compiled/killed.part"};
    put("cache/compiled/recent/file", "");
    for (size_t i = 0; i < G_N_ELEMENTS(OLD); i++) {
        assert_true(make_folder(OLD[i], NULL));
        g_utime(OLD[i], &(struct utimbuf){0, 0});
    }
    json_decref(compile({"input", "a.formula"}));
    assert_true(g_file_test(OLD[0], G_FILE_TEST_EXISTS));
    assert_false(g_file_test(OLD[1], G_FILE_TEST_EXISTS));
    g_setenv("HONE_MODEL_CACHE_MIB", "0", TRUE);
    json_decref(compile({"input", "a.formula"}, {"name", "other"}));
    g_unsetenv("HONE_MODEL_CACHE_MIB");
    assert_false(g_file_test(OLD[0], G_FILE_TEST_EXISTS));
    assert_true(g_file_test("cache/compiled/recent/file", G_FILE_TEST_EXISTS));
}

/* Such a file's digest is kept, and found by the file's identity and times. */
static void a_large_file_cannot_change_unseen(G_GNUC_UNUSED void **state) {
    g_autofree char *comment = g_strnfill(1 << 20, '#');
    put("k.c", KERNEL);
    for (int factor = 2; factor <= 3; factor++) {
        FILE *header = fopen("factor.h", "we");
        assert_non_null(header);
        fprintf(header, "#define FACTOR %d /* %s */\n", factor, comment);
        fclose(header);
        g_utime("factor.h", &(struct utimbuf){0, 0});
        assert_false(was_cached(compile({"input", "k.c"})));
        assert_true(was_cached(compile({"input", "k.c"})));
    }
}

#define in_scratch(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)

int main(void) {
    const struct CMUnitTest tests[] = {
        in_scratch(contents_and_options_name_the_folder),
        in_scratch(a_changed_or_hidden_header_counts),
        in_scratch(new_records_count),
        in_scratch(the_compiler_counts_without_being_run),
        in_scratch(an_edit_during_the_build_is_not_cached),
        in_scratch(a_damaged_folder_is_built_again),
        in_scratch(only_old_entries_are_trimmed),
        in_scratch(a_large_file_cannot_change_unseen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
