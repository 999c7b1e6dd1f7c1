#include "db/exchange.h"
#include "db/instant.h"
#include "tests/support/sample_records.h"

#include <string.h>

/* Two jobs on one workload, one on another, a user's kernel and a log of TVM. */
static Scratch *filled_folder(void) {
    Scratch *folder = scratch_new();
    g_autoptr(Db) db = sample_open(folder);
    assert_true(sample_job(db, SAMPLE_DENSE, 1, 4, 2e-3, NULL));
    assert_true(sample_job(db, SAMPLE_DENSE, 1, 5, 1e-3 / 3, NULL));
    assert_true(sample_job(db, "conv2d n=1 h=8 w=8 c=8 f=8 kernel=3x3", 2, 3, 1e-4, NULL));
    sample_add(db, SAMPLE_KERNEL, 0, "{\"TILE\": 8, \"OPT\": \"-O3 -funroll-loops\"}", 0.5, true);
    ImportCounts counts;
    assert_true(
        db_import(db, (const char *[]){"tests/db/data/autotvm.log", NULL}, NULL, &counts, NULL));
    return folder;
}

static void assert_added(Outcome outcome, int trials, int jobs) {
    g_autoptr(json_t) counts = outcome_json(outcome);
    assert_int_equal(row_integer(counts, "trials"), trials);
    assert_int_equal(row_integer(counts, "jobs"), jobs);
}

static void exports_and_databases_round_trip_and_add_nothing_twice(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = filled_folder();
    g_autofree char *exported = outcome_text(run_hone(folder, "export"));
    assert_succeeds(run_hone(folder, "export", "-o", "all.jsonl"));
    const char *const ways[][2] = {{"all.jsonl", "a.db"}, {"hone.db", "b.db"}};
    for (size_t i = 0; i < G_N_ELEMENTS(ways); i++) {
        assert_added(run_hone(folder, "import", ways[i][0], "--db", ways[i][1], "--json"), 24, 3);
        assert_added(
            run_hone(folder, "import", "all.jsonl", "hone.db", "--db", ways[i][1], "--json"), 0, 0);
        g_autofree char *again = outcome_text(run_hone(folder, "export", "--db", ways[i][1]));
        assert_string_equal(again, exported);
    }
    assert_added(run_hone(folder, "import", "hone.db", "--json"), 0, 0);
    assert_refused(run_hone(folder, "export", "-o", "./hone.db"), 2,
                   "would replace the input hone.db");
    assert_refused(run_hone(folder, "export", "-o", "/dev/full"), 1, "No space left");
    assert_refused(run_hone(folder, "export", "--db", "absent.db"), 1, "does not exist");
    assert_intact(folder);
}

static bool note_best(void *text, const Trial *best) {
    g_autofree char *knobs = json_dumps(best->knobs, 0);
    g_string_append_printf(text, "%s %d %s %s %s %s %a %a\n", best->key.workload, best->key.threads,
                           best->template, best->template_version, best->compiler, knobs,
                           best->seconds, best->speedup);
    return true;
}

static char *spell_bests(Db *db) {
    GString *text = g_string_new(NULL);
    assert_true(db_each_best(db, &(RecordKey){0}, note_best, text, NULL));
    return g_string_free(text, FALSE);
}

static void an_export_of_bests_stands_in_for_the_database(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = filled_folder();
    g_autofree char *text = outcome_text(run_hone(folder, "export", "--best", "--source", "hone"));
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    assert_int_equal(g_strv_length(lines), 1 + 1 + 3 + 1); /* heading, target, bests, "" */
    g_autofree char *path = scratch_write(folder, "best.jsonl", text);
    g_autoptr(Db) db = sample_open(folder);
    g_autoptr(Db) copy = db_open_exports((const char *[]){path, NULL}, NULL);
    g_autofree char *expected = spell_bests(db);
    g_autofree char *got = spell_bests(copy);
    assert_string_equal(got, expected);
    Target target;
    assert_true(db_find_target(copy, SAMPLE_TARGET, &target, NULL));
}

static void merging_keeps_the_better_winner_in_either_order(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) fast = scratch_new();
    g_autoptr(Scratch) slow = scratch_new();
    g_autoptr(Db) first = sample_open(fast);
    g_autoptr(Db) second = sample_open(slow);
    sample_add(first, SAMPLE_KERNEL, 0, "{\"TILE\": 8}", 0.25, true);
    sample_add(second, SAMPLE_KERNEL, 0, "{\"TILE\": 4}", 0.5, true);
    for (int order = 0; order < 2; order++) {
        g_autoptr(Db) merged = db_open_temporary("merged", NULL);
        const char *paths[] = {order ? first->path : second->path,
                               order ? second->path : first->path, NULL};
        ImportCounts counts;
        assert_true(db_import(merged, paths, NULL, &counts, NULL));
        assert_int_equal(sample_count(merged, "SELECT knobs ->> 'TILE' FROM best"), 8);
        assert_int_equal(sample_count(merged, "SELECT trials FROM best"), 2);
    }
}

static void a_busy_best_displaces_no_quiet_one(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) busy = scratch_new();
    g_autoptr(Scratch) quiet = scratch_new();
    g_autoptr(Db) first = sample_open(busy);
    g_autoptr(Db) second = sample_open(quiet);
    sample_add(first, SAMPLE_KERNEL, 0, "{\"TILE\": 8}", 0.25, true);
    sample_add(second, SAMPLE_KERNEL, 0, "{\"TILE\": 4}", 0.5, true);
    run_sql(first->path, "UPDATE winner SET busy = 1; INSERT INTO peak VALUES ('t', 1, 5, 5, 1)");
    run_sql(second->path, "INSERT INTO peak VALUES ('t', 1, 50, 50, 0)");
    for (int order = 0; order < 2; order++) {
        g_autoptr(Db) merged = db_open_temporary("merged", NULL);
        const char *paths[] = {order ? first->path : second->path,
                               order ? second->path : first->path, NULL};
        assert_true(db_import(merged, paths, NULL, &(ImportCounts){0}, NULL));
        assert_int_equal(sample_count(merged, "SELECT knobs ->> 'TILE' FROM best"), 4);
        assert_int_equal(sample_count(merged, "SELECT gflops = 50 FROM peak"), 1);
    }
}

/* Imports the text, which must fail at `line` and leave nothing behind. */
static void assert_rejected(const Scratch *folder, const char *text, int line, const char *cause) {
    g_autofree char *path = scratch_write(folder, "bad.jsonl", text);
    g_autoptr(Db) db = db_open_temporary("test", NULL);
    g_autoptr(GError) error = NULL;
    ImportCounts counts;
    assert_false(db_import(db, (const char *[]){"tests/db/data/autotvm.log", path, NULL}, NULL,
                           &counts, &error));
    g_autofree char *place = g_strdup_printf("bad.jsonl, line %d: ", line);
    assert_contains(error->message, place);
    assert_contains(error->message, cause);
    assert_int_equal(sample_count(db, "SELECT (SELECT count(*) FROM task) + count(*) FROM target"),
                     0);
}

static void a_bad_line_is_named_and_nothing_is_imported(G_GNUC_UNUSED void **state) {
    static const char *const CHANGES[][2] = {
        {"{\"record\": \"note\"}", "missing or unknown"},
        {"{\"knobs\": null}", "\"knobs\" is missing"},
        {"{\"knobs\": {\"invented\": 1}}", "no knob 'invented'"},
        {"{\"template\": \"invented\"}", "invented"},
        {"{\"template\": \"a\\n#include <b>\"}", "\"template\" must be"},
        {"{\"template_version\": \"old\", \"knobs\": {\"a\": \"1; exit(0)\"}}", "knob a is not"},
        {"{\"workload\": \"dense m=0 n=1 k=1\"}", "m"},
        {"{\"workload\": \"kernel a */ b\"}", "kernel"},
        {"{\"workload\": \"kernel a\", \"knobs\": {\"a b\": 1}}", "not an identifier"},
        {"{\"workload\": \"kernel a\", \"knobs\": {\"a\": \"-O2 -fplugin=x\"}}", "plain compiler"},
        {"{\"workload\": \"kernel a\", \"knobs\": {\"a\": \"-O2 $(x)\"}}", "plain compiler"},
        {"{\"workload\": \"kernel a\", \"knobs\": {\"a\": \"-omain.c\"}}", "plain compiler"},
        {"{\"target\": \"far\"}", "describes the target 'far'"},
        {"{\"threads\": 0}", "\"threads\" must be"},
        {"{\"threads\": null}", "\"threads\" is missing"},
        {"{\"source\": \"tvm\"}", "has no \"threads\""},
        {"{\"seconds\": -1}", "\"seconds\" must be"},
        {"{\"status\": \"crash\"}", "only then"},
        {"{\"measured_at\": \"yesterday\"}", "must be a time"},
        {"{\"format\": \"hone-records\", \"version\": 3}", "newer hone"},
    };
    g_autoptr(Scratch) folder = filled_folder();
    g_autofree char *text = outcome_text(
        run_hone(folder, "export", "--best", "--operator", "dense", "--source", "hone"));
    const char *last = strstr(text, "{\"record\":\"best\"");
    for (size_t i = 0; i < G_N_ELEMENTS(CHANGES); i++) {
        g_autoptr(json_t) line = json_loads(last, 0, NULL);
        json_object_update_new(line, json_loads(CHANGES[i][0], 0, NULL));
        g_autofree char *changed = json_dumps(line, 0);
        g_autofree char *file = g_strconcat(text, changed, "\n", NULL);
        assert_rejected(folder, file, 4, CHANGES[i][1]);
    }
    g_autoptr(json_t) line = json_loads(last, 0, NULL);
    json_t *knobs = json_object_get(line, "knobs");
    json_object_iter_set_new(knobs, json_object_iter(knobs), json_integer(987654321));
    g_autofree char *outside = json_dumps(line, 0);
    assert_rejected(folder, outside, 1, "cannot be 987654321");
    for (size_t length = last - text + 1; length < strlen(text) - 1; length += 23) {
        g_autofree char *cut = g_strndup(text, length);
        assert_rejected(folder, cut, 3, "cut off");
    }
    assert_rejected(folder, "\n<<<<<<< HEAD\n", 2, "one JSON object on each line");
}

static void line_ends_marks_and_blank_lines_make_no_difference(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = filled_folder();
    g_autofree char *text = outcome_text(run_hone(folder, "export"));
    const char *const ends[] = {"\r\n", "\r", " \n\n# note\n\t"};
    for (size_t i = 0; i < G_N_ELEMENTS(ends); i++) {
        g_autoptr(GString) saved = g_string_new(text);
        g_string_replace(saved, "\n", ends[i], 0);
        g_string_prepend(saved, "\xEF\xBB\xBF");
        g_autoptr(Scratch) other = scratch_new();
        g_autofree char *path = scratch_write(other, "saved.txt", g_strchomp(saved->str));
        assert_added(run_hone(other, "import", path, "--json"), 24, 3);
        g_autofree char *again = outcome_text(run_hone(other, "export"));
        assert_string_equal(again, text);
    }
}

static void instants_survive_their_text(G_GNUC_UNUSED void **state) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 20000; i++) {
        int64_t instant = (int64_t)g_rand_double_range(random, 0, 4e15), parsed;
        g_autofree char *text = instant_format(instant);
        assert_true(instant_parse(text, &parsed) && parsed == instant);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exports_and_databases_round_trip_and_add_nothing_twice),
        cmocka_unit_test(an_export_of_bests_stands_in_for_the_database),
        cmocka_unit_test(merging_keeps_the_better_winner_in_either_order),
        cmocka_unit_test(a_busy_best_displaces_no_quiet_one),
        cmocka_unit_test(a_bad_line_is_named_and_nothing_is_imported),
        cmocka_unit_test(line_ends_marks_and_blank_lines_make_no_difference),
        cmocka_unit_test(instants_survive_their_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
