#include "tests/support/commands.h"

#include <zlib.h>

#define NAMES "\"device_name\": \"GPU 1\",\n\"kernel_name\": \"add<float>\",\n"
#define KNOBS "\"problem_size\": [\n64,\n\"n/2\"\n],\n\"tune_params_keys\": [\"tile\", \"form\"],\n"
#define HEADER(objective) "{\n" NAMES KNOBS "\"objective\": " objective ",\n\"cache\": {"
#define ENTRY(tile, form, rest)                                                                    \
    "\n\"" #tile "\": {\"tile\": " #tile ", \"form\": " form ", " rest "}"
#define TIMED(time) HEADER("\"time\"") ENTRY(1, "0", "\"time\": " time)

/* clang-format off */
#define ENTRIES                                                                                    \
    ENTRY(16, "\"i\\\"}NaN\"", "\"time\": 2.5, \"times\": [2, 3, NaN], \"GB/s\": 8, \"energy\": 1,"\
          " \"compile_time\": 90, \"timestamp\": \"2024-05-06 09:08:07.000006+02:00\"") ","        \
    ENTRY(4, "true", "\"__error__\": \"CompilationFailedConfig\"") ","                             \
    ENTRY(8, "[1, 0.30000000000000004]", "\"time\": 1.25, \"GB/s\": 4, \"energy\": 2") ","         \
    ENTRY(2, "0.1", "\"time\": 5, \"GB/s\": 16, \"energy\": 4")
/* clang-format on */

#define CACHE HEADER("\"time\"") ENTRIES "}\n}"
#define WORKLOAD "kernel_tuner add_float_ size=64xn/2"

static Scratch *folder_with(const char *text) {
    Scratch *folder = scratch_new();
    g_free(scratch_write(folder, "cache.json", text));
    return folder;
}

static void assert_field(const json_t *row, const char *name, const char *expected) {
    g_autofree char *text = json_dumps(json_object_get(row, name),
                                       JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(9));
    assert_string_equal(text, expected);
}

static void assert_refused(Outcome given, const char *message) {
    g_auto(Outcome) outcome = given;
    assert_int_not_equal(outcome.status, 0);
    assert_contains(outcome.err, message);
}

static void assert_prints(Outcome outcome, const char *part) {
    g_autofree char *text = outcome_text(outcome);
    assert_contains(text, part);
}

static json_int_t import(Scratch *folder, const char *name) {
    g_autoptr(json_t) counts = outcome_json(run_hone(folder, "import", name, "--json"));
    return row_integer(counts, "trials");
}

static void entries_become_trials(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = folder_with(CACHE);
    assert_int_equal(import(folder, "cache.json"), 4);
    g_autoptr(json_t) trials =
        outcome_json(run_hone(folder, "trials", WORKLOAD, "--source", "kernel_tuner", "--json"));
    const json_t *first = json_array_get(trials, 0);
    assert_field(first, "target", "\"GPU 1\"");
    assert_field(first, "template", "\"add<float>\"");
    assert_field(first, "knobs", "{\"tile\":16,\"form\":\"i\\\"}NaN\"}");
    assert_field(first, "seconds", "0.0025");
    assert_field(first, "samples", "[0.002,0.003]");
    assert_field(first, "metrics", "{\"GB/s\":8.0,\"energy\":1.0}");
    assert_field(first, "measured_at", "\"2024-05-06T07:08:07.000006Z\"");
    assert_field(json_array_get(trials, 1), "status", "\"build_error\"");

    assert_prints(run_hone(folder, "best", "cache.json"), "tile=8");
    assert_prints(run_hone(folder, "best", "--source", "tvm", "--json"), "[]");
    assert_prints(run_hone(folder, "explain"), "measured by Kernel Tuner");
    assert_refused(run_hone(folder, "report", "cache.json", "-o", "cache.json"), "cache.json");
    assert_succeeds(run_hone(folder, "report", "cache.json"));
    assert_prints(run_program(folder, "cat", "report.html"), "Kernel Tuner on GPU 1");
    assert_refused(
        run_hone(folder, "compile", "dense m=1 n=1 k=1", "--schedules", "cache.json", "-o", "out"),
        "cannot be compiled");
}

static void records_survive_an_export_and_are_known_again(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) first = folder_with(HEADER("\"GB/s\"") ENTRIES);
    g_autoptr(Scratch) second = folder_with(HEADER("\"GB/s\"") ENTRIES);
    import(first, "cache.json");
    g_autofree char *exported = outcome_text(run_hone(first, "export"));
    g_free(scratch_write(second, "records.jsonl", exported));
    assert_int_equal(import(second, "records.jsonl"), 4);
    assert_int_equal(import(second, "cache.json"), 0);
    g_autofree char *again = outcome_text(run_hone(second, "export"));
    assert_string_equal(again, exported);
}

static void a_replay_is_that_of_the_same_table(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = folder_with(CACHE);
    g_free(
        scratch_write(folder, "table.csv",
                      "tile;form;time\n16;\"i\"\"}NaN\";2.5\n4;true;\n8;[1, 0.3];1.25\n2;0.1;5"));
    g_autoptr(json_t) cache = outcome_json(run_hone(folder, "replay", "cache.json", "--json"));
    g_autoptr(json_t) table = outcome_json(run_hone(folder, "replay", "table.csv", "--json"));
    assert_field(cache, "failures", "1");
    assert_true(json_equal(cache, table));
    assert_prints(run_hone(folder, "replay", "table.csv", "--maximize", "time"), "row 3, time 5 ");
}

static void the_objective_chooses_the_best(G_GNUC_UNUSED void **state) {
    static const struct {
        const char *text, *option, *workload, *best;
    } CASES[] = {
        {HEADER("[\"GB/s\"]") ENTRIES, NULL, " maximize=GB/s", "tile=2"},
        {HEADER("\"energy\"") ENTRIES, NULL, " minimize=energy", "tile=16"},
        {HEADER("\"score\"") ENTRIES, "--minimize=GB/s", " minimize=GB/s", "tile=8"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(Scratch) folder = folder_with(CASES[i].text);
        g_autofree char *workload = g_strconcat(WORKLOAD, CASES[i].workload, NULL);
        assert_succeeds(run_hone(folder, "import", "cache.json", CASES[i].option));
        assert_prints(run_hone(folder, "best", workload), CASES[i].best);
        assert_prints(run_hone(folder, "replay", "cache.json", CASES[i].option), CASES[i].best);
    }
}

static void a_score_needs_no_time_and_may_be_negative(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = folder_with(
        HEADER("\"score\"") ENTRY(1, "0", "\"score\": -2, \"benchmark_time\": 10") "," ENTRY(
            2, "0", "\"score\": -1, \"benchmark_time\": 20"));
    assert_refused(run_hone(folder, "import", "cache.json"), "give --maximize 'score' or");
    assert_succeeds(run_hone(folder, "import", "cache.json", "--maximize", "score"));
    assert_prints(run_hone(folder, "best", "cache.json"), "tile=2");
    assert_refused(run_hone(folder, "replay", "cache.json", "--maximize", "score"), "score is -2");
}

static void every_spelling_of_a_failure_is_one(G_GNUC_UNUSED void **state) {
    static const char *const CASES[][2] = {
        {TIMED("\"InvalidConfig\""), "build_error"},
        {TIMED("\"RuntimeFailedConfig\""), "crash"},
        {TIMED("1e+20"), "error"},
        {TIMED("100000000000000000000"), "error"},
        {TIMED("NaN"), "error"},
        {TIMED("-Infinity"), "error"},
        {TIMED("0"), "error"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(Scratch) folder = folder_with(CASES[i][0]);
        import(folder, "cache.json");
        g_autoptr(json_t) trials = outcome_json(run_hone(folder, "trials", "--json"));
        assert_string_equal(row_text(json_array_get(trials, 0), "status"), CASES[i][1]);
    }
}

static void unclosed_older_and_sorted_files_read_alike(G_GNUC_UNUSED void **state) {
    static const char *const VARIANTS[] = {
        HEADER("[\"time\"]") ENTRIES ",",
        HEADER("\"time\"") ENTRIES,
        HEADER("\"time\"") "," ENTRIES ",}\r\n",
        "\xEF\xBB\xBF{\r\n" NAMES KNOBS "\"cache\":{" ENTRIES ",\r\n",
        "{\"cache\": {" ENTRIES "}, " KNOBS NAMES "\"objective\": \"time\"}",
    };
    g_autoptr(Scratch) folder = folder_with(CACHE);
    import(folder, "cache.json");
    for (size_t i = 0; i < G_N_ELEMENTS(VARIANTS); i++) {
        g_free(scratch_write(folder, "variant", VARIANTS[i]));
        g_autoptr(json_t) counts = outcome_json(run_hone(folder, "import", "variant", "--json"));
        assert_int_equal(row_integer(counts, "known"), 4);
    }
}

static void a_gzip_file_is_read_whole_or_not_at_all(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autofree char *path = g_build_filename(folder, "cache.json.gz", NULL);
    gzFile file = gzopen(path, "wb");
    gzputs(file, HEADER("\"time\"") ENTRIES ",");
    gzflush(file, Z_SYNC_FLUSH);
    assert_refused(run_hone(folder, "import", path), "is a gzip file that is cut off");
    gzclose(file);
    assert_prints(run_hone(folder, "replay", path), "4 trials of 4 points");
    assert_prints(run_program(folder, "sh", "-c", "\"$HONE\" import - --json < cache.json.gz"),
                  "\"trials\": 4");
}

static void faults_name_their_place_and_add_nothing(G_GNUC_UNUSED void **state) {
    static const char *const CASES[][2] = {
        {TIMED("1") ",\n\"2\": {\"tile\": 2, \"fo", "line 12, at \"2\": the file ends before"},
        {TIMED("1") ",\n\"2\": {\"tile\": 2}", "no value for the parameter \"form\""},
        {TIMED("1") ",\n\"2\": 7", "line 12, at \"2\": it has no value"},
        {TIMED("1") "}}\n{", "line 12: text follows the end"},
        {TIMED("1 2"), "line 11, at \"1\": not JSON"},
        {TIMED("\"2 ms\""), "\"time\" must be a number"},
        {TIMED("-1"), "positive number of milliseconds"},
        {TIMED("1, \"timestamp\": 5"), "\"timestamp\" must be a time"},
        {HEADER("\"energy\"") ENTRY(1, "0", "\"time\": 1"), "it has no result \"energy\""},
        {HEADER("\"time\""), "is a cache with no entries"},
        {"{" NAMES "}", "has no \"cache\""},
        {"{\"cache\": {" ENTRIES "}}", "\"tune_params_keys\" must list"},
        {"{\"cache\": {\n\"2\": {}},\n" KNOBS "}", "line 2, at \"2\": it has no value"},
    };
    g_autoptr(Scratch) folder = folder_with(CACHE);
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_free(scratch_write(folder, "bad.json", CASES[i][0]));
        assert_refused(run_hone(folder, "import", "cache.json", "bad.json"), CASES[i][1]);
    }
    assert_int_equal(import(folder, "cache.json"), 4);
    assert_refused(run_hone(folder, "tune", "cache.json"), "a cache file of Kernel Tuner");
}

static void formats_that_are_not_read_are_named(G_GNUC_UNUSED void **state) {
    static const char *const CASES[][3] = {
        {"a.json", "[\"-4182\",\"AAAAAAAAAAB7Cg==\"]\n", "MetaSchedule"},
        {"b.json", "[0,[[[[\"GetBlock\",[],[\"C\",\"main\"],[\"b0\"]]],[]],[0.1]]]\n",
         "MetaSchedule"},
        {"database_tuning_record.json", "", "MetaSchedule"},
        {".", NULL, "MetaSchedule"},
        {"c.json",
         "{\"i\": [[\"[]\", \"llvm\"], [[], []]], \"r\": [[0.1], 0, 1, 1], \"v\": \"v0.6\"}\n",
         "Ansor"},
        {"d.json", "{\"results\": [{\"configuration\": {}, \"invalidity\": \"correct\"}]}", "T4"},
    };
    g_autoptr(Scratch) folder = scratch_new();
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        if (CASES[i][1])
            g_free(scratch_write(folder, CASES[i][0], CASES[i][1]));
        for (const char **command = (const char *[]){"import", "replay", "tune", NULL}; *command;
             command++)
            assert_refused(run_hone(folder, *command, CASES[i][0]), CASES[i][2]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(entries_become_trials),
        cmocka_unit_test(records_survive_an_export_and_are_known_again),
        cmocka_unit_test(a_replay_is_that_of_the_same_table),
        cmocka_unit_test(the_objective_chooses_the_best),
        cmocka_unit_test(a_score_needs_no_time_and_may_be_negative),
        cmocka_unit_test(every_spelling_of_a_failure_is_one),
        cmocka_unit_test(unclosed_older_and_sorted_files_read_alike),
        cmocka_unit_test(a_gzip_file_is_read_whole_or_not_at_all),
        cmocka_unit_test(faults_name_their_place_and_add_nothing),
        cmocka_unit_test(formats_that_are_not_read_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
