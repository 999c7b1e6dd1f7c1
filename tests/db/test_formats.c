/* Files that released versions wrote. They are never regenerated: a new format adds its own. */
#include "base/files.h"
#include "db/schema.h"
#include "tests/support/sample_records.h"

#include <string.h>

enum { LARGEST_FILE = 1 << 20 };

/* A later version may export more members, but never fewer or other ones. */
static void assert_whole(const Scratch *folder, const char *released) {
    g_autoptr(json_t) lines = outcome_json(run_hone(folder, "export", "--json"));
    g_autofree char *text = read_text(released, LARGEST_FILE, NULL);
    g_auto(GStrv) expected = g_strsplit(g_strchomp(text), "\n", -1);
    assert_int_equal(json_array_size(lines), g_strv_length(expected));
    for (size_t i = 1; expected[i]; i++) {
        g_autoptr(json_t) line = json_loads(expected[i], 0, NULL);
        const char *name;
        json_t *value;
        json_object_foreach(line, name, value) {
            if (!json_equal(value, json_object_get(json_array_get(lines, i), name)))
                fail_msg("line %zu has lost its %s", i + 1, name);
        }
    }
}

static Scratch *folder_with_copy(const char *released) {
    Scratch *folder = scratch_new();
    g_autofree char *path = g_build_filename(folder, "hone.db", NULL);
    assert_succeeds(run_program(NULL, "install", "-m", "644", released, path));
    return folder;
}

static void a_database_of_format_1_opens_whole(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = folder_with_copy("tests/db/data/format1.db");
    assert_whole(folder, "tests/db/data/format1.jsonl");
    assert_intact(folder); /* which migrates it */
    assert_whole(folder, "tests/db/data/format1.jsonl");
    g_autoptr(Db) db = sample_open(folder);
    assert_int_equal(sample_count(db,
                                  "SELECT count(*) FROM (SELECT id, workload, target, threads,"
                                  " template, knobs, status, seconds, measured_at FROM trials)"),
                     59);
    assert_int_equal(sample_count(db,
                                  "SELECT count(*) FROM (SELECT workload, target, threads,"
                                  " template, knobs, seconds, gflops, speedup, trials FROM best)"),
                     12);
}

/* Answers do not depend on whether the file was migrated, and reading needs no room. */
static void a_database_of_format_1_reads_as_it_will_once_migrated(G_GNUC_UNUSED void **state) {
    static const char QUERIES[] =
        "ulimit -f 0; for words in export best 'best --job 1' 'trials --sort date' jobs explain"
        " 'diff 1 hone.db' 'prune --keep 1 --dry-run'; do \"$HONE\" $words --json || exit; done";
    g_autoptr(Scratch) folder = folder_with_copy("tests/db/data/format1.db");
    g_autofree char *path = g_build_filename(folder, "hone.db", NULL);
    g_autofree char *released = file_checksum(path);
    g_autofree char *before = outcome_text(run_program(folder, "sh", "-c", QUERIES));
    assert_succeeds(run_hone(folder, "report", "-o", "before.html"));
    g_autofree char *read = file_checksum(path);
    assert_string_equal(read, released);

    Db *db = sample_open(folder);
    assert_int_equal(sample_count(db, "PRAGMA user_version"), SCHEMA_VERSION);
    assert_int_equal(sample_count(db, "SELECT count(*) FROM trials WHERE NOT busy AND"
                                      " coalesce(noise, metrics, chosen_by) IS NULL"),
                     59);
    db_close(db);
    g_autofree char *after = outcome_text(run_program(folder, "sh", "-c", QUERIES));
    assert_string_equal(after, before);
    assert_succeeds(run_hone(folder, "report", "-o", "after.html"));
    assert_succeeds(run_program(folder, "cmp", "before.html", "after.html"));
}

static void an_export_of_format_1_imports_whole(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autofree char *path = g_canonicalize_filename("tests/db/data/format1.jsonl", NULL);
    assert_succeeds(run_hone(folder, "import", path));
    assert_whole(folder, path);
}

static void the_queries_of_the_manual_run(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = folder_with_copy("tests/db/data/format1.db");
    g_autoptr(Db) db = sample_open(folder);
    assert_true(sample_job(db, SAMPLE_DENSE, 1, 3, 1, NULL) &&
                sample_job(db, SAMPLE_DENSE, 2, 3, 1, NULL));
    g_autofree char *manual = read_text("docs/records.md", LARGEST_FILE, NULL);
    char *start = strstr(manual, "```sql\n") + strlen("```sql\n");
    *strstr(start, ";\n```") = 0;
    g_auto(GStrv) queries = g_strsplit(start, ";", -1);
    for (char **query = queries; *query; query++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(json_t) rows = sql_rows(db, *query, NULL, &error);
        assert_no_error(error);
        assert_true(json_array_size(rows) > 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_database_of_format_1_opens_whole),
        cmocka_unit_test(a_database_of_format_1_reads_as_it_will_once_migrated),
        cmocka_unit_test(an_export_of_format_1_imports_whole),
        cmocka_unit_test(the_queries_of_the_manual_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
