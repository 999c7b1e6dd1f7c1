/* Plans as the commands list, move, prune and plot them. */
#include "base/files.h"
#include "base/spelling.h"
#include "compiler/program.h"
#include "db/exchange.h"
#include "db/plan_store.h"
#include "tests/support/sample_plans.h"

#include <string.h>

static PlanRecord with_format(PlanRecord record, const char *format) {
    json_object_set_new(json_object_get(json_object_get(record.plan, "decisions"), "precision"),
                        "fc", json_string(format));
    return record;
}

/* Plans 1-7 are of one model at one thread, 8 of it at two, and 9 of another, in job 5. */
static Scratch *planned_folder(void) {
    Scratch *folder = sample_folder();
    g_autoptr(Db) db = sample_open(folder);
    sample_add_plan(db, sample_plan("a", "untuned", "won", 1));
    sample_add_plan(db, sample_plan("a", "tuned", "won", 1.25));
    sample_add_plan(db, sample_plan("a", "tuned", "won", 1.125));
    sample_add_plan(db, sample_rounded_plan("a", "won", 2, 0.01, 5));
    sample_add_plan(db, with_format(sample_rounded_plan("a", "lost", 0.5, 0.001, 7), "f16"));
    sample_add_plan(db, with_format(sample_rounded_plan("a", "over_limit", 4, 0.1, 5), "w4"));
    sample_add_plan(db, sample_plan("a", "tuned", "lost", 0.75));
    PlanRecord wide = sample_plan("a", "tuned", "won", 1.5);
    wide.threads = 2;
    json_object_update_new(json_array_get(json_object_get(wide.plan, "kernels"), 0),
                           json_pack("{si s{ss s{}} ss}", "threads", 1, "instead_of", "template",
                                     "nest", "knobs", "source", "tuned"));
    sample_add_plan(db, wide);
    PlanRecord other = sample_plan("b", "untuned", "won", 1);
    other.input = "=<img src=x>\033.onnx";
    assert_true(db_begin_job(db, NULL, &other.job, NULL));
    assert_true(db_end_job(db, other.job, "done", NULL, NULL));
    sample_add_plan(db, other);
    return folder;
}

static void assert_column(Outcome outcome, const char *field, const char *expected) {
    g_autoptr(json_t) rows = outcome_json(outcome);
    g_autoptr(GString) column = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (json_object_get(json_array_get(rows, i), "plan"))
            g_string_append_printf(column, "%s%g", column->len ? " " : "",
                                   row_number(json_array_get(rows, i), field));
    assert_string_equal(column->str, expected);
}

#define assert_listed(expected, ...)                                                               \
    assert_column(run_hone(folder, "plans", "--json", __VA_ARGS__), "id", expected)
#define assert_exported(expected, ...)                                                             \
    assert_column(run_hone(folder, "export", "--json", __VA_ARGS__), "speedup", expected)

static void plans_are_filtered_sorted_and_limited(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = planned_folder();
    assert_listed("9 1 2 3 4 5 6 7 8", "--target", SAMPLE_TARGET);
    assert_listed("", "--target", "aarch64");
    assert_listed("8", "--threads", "2,4");
    assert_listed("5 4 6", "--kind", "rounded", "--sort", "error");
    assert_listed("5 7", "--status", "lost");
    assert_listed("3 4 6 8 9", "--best", "--sort", "id");
    assert_listed("6 4", "--sort", "speedup", "-n", "2");
    assert_listed("5", "--sort", "seconds", "--reverse", "-n", "1");
    assert_listed("9", "--job", "last", "--since", "1h");
    assert_listed("", "--until", "1h");
    assert_listed("", SAMPLE_DENSE);
    assert_refused(run_hone(folder, "plans", "--status", "ok"), 2, "won, lost");
    assert_refused(run_hone(folder, "plans", "--sort", "gflops"), 2, "--sort takes one of");
}

static void a_model_chooses_its_plans_whatever_its_name(G_GNUC_UNUSED void **state) {
    static const char FORMULA[] = "size N = 64\ninput x f32[N][N]\ninput w f32[N][N]\n"
                                  "output y[i < N][j < N] = sum[k < N](x[i][k] * w[k][j])\n";
    g_autoptr(Scratch) folder = planned_folder();
    g_autofree char *path = scratch_write(folder, "renamed.formula", FORMULA);
    g_autoptr(Program) program = program_from_model(path, &(ModelOptions){0}, &(Observer){0}, NULL);
    Target target;
    assert_true(program && target_generic(SAMPLE_TARGET, &target));
    g_autofree char *model = program_digest(program, &target);
    g_autoptr(Db) db = sample_open(folder);
    sample_add_plan(db, sample_plan(model, "tuned", "won", 3));
    assert_listed("10", path);
    assert_listed("", path, "--size", "N=32");
    assert_exported("3", path, "--best");
}

static void plans_print_as_a_table_csv_and_json(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = planned_folder();
    g_autofree char *table = outcome_text(run_hone(folder, "plans"));
    assert_true(g_regex_match_simple("net.onnx +" SAMPLE_TARGET " +1 +- +rounded +won +5.00 ms +"
                                     "2.00x +0.01 +0.0125 +96.9% +1 chain, 2 int8, 1 w8\n",
                                     table, 0, 0));
    assert_contains(table, "1 kernel on fewer threads, 1 best replaced");
    assert_null(strchr(table, '\033'));
    g_autofree char *csv = outcome_text(run_hone(folder, "plans", "--csv"));
    assert_contains(csv, "\n9,'=<img");
    assert_contains(csv, ",rounded,won,true,0.005,2.0,0.004,false,0.01,0.0125,0.96875,16,"
                         "\"1 chain, 2 int8, 1 w8\",");
    g_autoptr(json_t) rows = outcome_json(run_hone(folder, "plans", "--kind", "rounded", "--json"));
    g_autoptr(json_t) plan = sample_rounded_plan("a", "won", 2, 0.01, 5).plan;
    json_object_del(json_object_get(plan, "decisions"), "calibration");
    assert_true(json_equal(json_object_get(json_array_get(rows, 0), "plan"), plan));
}

static void a_printed_bound_admits_the_plan(G_GNUC_UNUSED void **state) {
    static const struct {
        double error;
        const char *text;
    } CASES[] = {{0, "0"},         {0.01, "0.01"},       {0.012341, "0.0124"},
                 {0.09991, "0.1"}, {0.012361, "0.0124"}, {1.0001e-7, "1.01e-07"}};
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autofree char *text = spelling_error(CASES[i].error);
        assert_string_equal(text, CASES[i].text);
    }
}

static void assert_imported(const Scratch *folder, const char *file, const char *db, int plans) {
    g_autoptr(json_t) counts = outcome_json(run_hone(folder, "import", file, "--db", db, "--json"));
    assert_int_equal(row_integer(counts, "plans"), plans);
}

static json_t *plans_of(const Scratch *folder, const char *name) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autoptr(Db) db = g_str_has_suffix(name, ".db")
                           ? db_open(path, DB_READ, NULL)
                           : db_open_exports((const char *[]){path, NULL}, NULL);
    return sample_read_plans(db, NULL, NULL, 0);
}

static void assert_same_plans(const Scratch *folder, const char *name) {
    g_autoptr(json_t) original = plans_of(folder, "hone.db");
    g_autoptr(json_t) copy = plans_of(folder, name);
    assert_true(json_equal(copy, original));
}

static void plans_travel_whole_in_order_and_once(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = planned_folder();
    g_autofree char *exported = outcome_text(run_hone(folder, "export"));
    assert_contains(exported, "\"version\":2}\n");
    assert_succeeds(run_hone(folder, "export", "-o", "all.jsonl"));
    assert_succeeds(run_hone(folder, "export", "--best", "-o", "best.jsonl"));
    assert_imported(folder, "hone.db", "a.db", 9);
    assert_imported(folder, "all.jsonl", "a.db", 0);
    assert_imported(folder, "best.jsonl", "b.db", 5);
    assert_imported(folder, "all.jsonl", "b.db", 4);
    assert_imported(folder, "all.jsonl", "hone.db", 0);
    assert_same_plans(folder, "a.db");
    assert_same_plans(folder, "b.db");
    assert_same_plans(folder, "all.jsonl");
    g_autofree char *again = outcome_text(run_hone(folder, "export", "--db", "a.db"));
    assert_string_equal(again, exported);
    assert_column(run_hone(folder, "plans", "--json", "--db", "b.db", "--job", "last"), "job", "5");
}

static void an_export_of_bests_has_the_plans_that_may_ship(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = planned_folder();
    assert_succeeds(run_hone(folder, "export", "--best", "-o", "best.jsonl"));
    g_autoptr(json_t) expected = plans_of(folder, "hone.db");
    static const int LEFT_OUT[] = {1, 2, 5, 7};
    for (size_t i = 0; i < G_N_ELEMENTS(LEFT_OUT); i++)
        json_array_remove(expected, 9 - LEFT_OUT[i]);
    g_autoptr(json_t) got = plans_of(folder, "best.jsonl");
    assert_true(json_equal(got, expected));
    assert_listed("1 2 3 4", "--schedules", "best.jsonl", "--sort", "id", "-n", "4");
}

static void a_rounded_plan_reigns_until_it_is_raced_again(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = planned_folder();
    g_autoptr(Db) db = sample_open(folder);
    PlanRecord retrained = sample_rounded_plan("a", "lost", 0.5, 0.01, 5);
    retrained.weights = "0dd";
    sample_add_plan(db, retrained);
    assert_listed("4 6", "--best", "--kind", "rounded");
    sample_add_plan(db, sample_rounded_plan("a", "lost", 0.5, 0.01, 6));
    assert_exported("1.125 4 1.5 1", "--best");
    assert_succeeds(run_hone(folder, "prune", "--keep", "0"));
    assert_listed("6", "--kind", "rounded");
}

static void an_export_follows_its_filters(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = planned_folder();
    assert_exported("1.5", "--threads", "2");
    assert_exported("1.125 2 4 1.5 1", "--best", "--source", "hone");
    assert_exported("", "--source", "tvm");
    assert_exported("", "--operator", "dense");
    g_autofree char *plain = outcome_text(run_hone(folder, "export", "--operator", "dense"));
    assert_contains(plain, "\"version\":1}\n");
}

static void the_target_of_a_plan_travels_with_it(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autoptr(Db) db = sample_open(folder);
    Target target;
    assert_true(target_generic(SAMPLE_TARGET, &target));
    g_strlcpy(target.name, "far-away", sizeof target.name);
    assert_true(db_add_target(db, &target, NULL));
    PlanRecord record = sample_plan("a", "tuned", "won", 2);
    record.target = target.name;
    sample_add_plan(db, record);
    assert_succeeds(run_hone(folder, "export", "--best", "-o", "best.jsonl"));
    assert_same_plans(folder, "best.jsonl");
}

static PlanRecord plan_of_length(size_t length) {
    PlanRecord record = sample_rounded_plan("a", "won", 2, 0.01, 0);
    g_autofree char *text = g_strnfill(length, 'x');
    json_object_set_new(json_object_get(record.plan, "decisions"), "calibration",
                        json_string(text));
    return record;
}

static void whatever_can_be_stored_can_travel(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autoptr(Db) db = sample_open(folder);
    g_autoptr(GError) error = NULL;
    PlanRecord too_long = plan_of_length(LONGEST_PLAN);
    assert_false(db_add_plan(db, &too_long, &error));
    assert_contains(error->message, "limit of 15 MiB");
    json_decref(too_long.plan);
    sample_add_plan(db, plan_of_length(LONGEST_PLAN - 1000));
    assert_succeeds(run_hone(folder, "export", "--best", "-o", "best.jsonl"));
    assert_same_plans(folder, "best.jsonl");
}

static void a_bad_plan_is_named_and_nothing_is_imported(G_GNUC_UNUSED void **state) {
    static const char *const CHANGES[][3] = {
        {"\"model\":\"a\",", "", "\"model\" is missing"},
        {"\"weights\":\"5eed\",", "", "\"weights\" is missing"},
        {"\"rounded\"", "\"tuned\"", "whose \"kind\" is rounded"},
        {"\"rounded\"", "\"fast\"", "untuned, tuned or rounded"},
        {"\"won\"", "\"ok\"", "won, lost or over_limit"},
        {SAMPLE_TARGET, "far", "describes the target 'far'"},
        {"\"error\":0.01", "\"error\":-1", "\"error\" must be"},
        {"0.96875", "1.5", "\"top1\" must be"},
        {"\"sample_count\":16", "\"sample_count\":1.5", "\"sample_count\" must be"},
        {"\"kernels\"", "\"others\"", "\"kernels\" must be a list"},
        {"\"kernels\":[", "\"kernels\":[7,", "kernel 1 of the plan: \"workload\" is missing"},
        {"m=64", "m=0", "kernel 1 of the plan"},
        {"\"gemm\"", "\"a b\"", "\"template\" must be"},
        {"\"MR\":6", "\"MR\":\"1; exit(0)\"", "knob MR is not"},
        {"\"knobs\"", "\"threads\":2,\"knobs\"", "more \"threads\" than the plan"},
        {"\"knobs\"", "\"instead_of\":{\"template\":\"a\"},\"knobs\"", "\"knobs\" must be"},
        {"\"decisions\":", "\"decisions\":[],\"others\":", "\"decisions\" must be"},
        {"\"block1\":8", "\"block1\":-8", "\"chains\" must be"},
        {"\"w8\"", "8", "\"precision\" must be"},
    };
    g_autoptr(Scratch) folder = scratch_new();
    g_autoptr(Db) db = sample_open(folder);
    sample_add_plan(db, sample_rounded_plan("a", "won", 2, 0.01, 5));
    g_autofree char *text = outcome_text(run_hone(folder, "export"));
    g_autoptr(Db) copy = db_open_temporary("copy", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(CHANGES); i++) {
        g_autoptr(GString) line = g_string_new(strstr(text, "{\"record\":\"plan\""));
        assert_int_equal(g_string_replace(line, CHANGES[i][0], CHANGES[i][1], 1), 1);
        g_autofree char *path =
            scratch_write(folder, "bad.jsonl", g_string_prepend(line, text)->str);
        g_autoptr(GError) error = NULL;
        assert_false(
            db_import(copy, (const char *[]){path, NULL}, NULL, &(ImportCounts){0}, &error));
        assert_contains(error->message, "bad.jsonl, line ");
        assert_contains(error->message, CHANGES[i][2]);
        assert_int_equal(sample_count(copy, "SELECT count(*) FROM plans"), 0);
    }
}

static void pruning_keeps_the_plans_that_may_ship(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = planned_folder();
    g_autofree char *before = outcome_text(run_hone(folder, "export", "--best"));
    g_autofree char *said = outcome_text(run_hone(folder, "prune", "--keep", "2", "--dry-run"));
    assert_contains(said, "plans that would be removed: 2\n");
    assert_succeeds(run_hone(folder, "prune", "--keep", "0", "--operator", "dense"));
    assert_listed("1 2 3 4 5 6 7 8 9", "--sort", "id");
    assert_succeeds(run_hone(folder, "prune", "--keep", "2"));
    assert_listed("3 4 5 6 7 8 9", "--sort", "id");
    assert_succeeds(run_hone(folder, "prune", "--keep", "0"));
    assert_listed("3 4 6 8 9", "--sort", "id");
    g_autofree char *after = outcome_text(run_hone(folder, "export", "--best"));
    assert_string_equal(after, before);
    g_autoptr(Db) db = sample_open(folder);
    assert_int_equal(sample_count(db, "SELECT count(*) FROM calibration"), 1);
    assert_intact(folder);
}

static char *read_report(const Scratch *folder, Outcome outcome) {
    assert_succeeds(outcome);
    g_autofree char *path = g_build_filename(folder, "report.html", NULL);
    return read_text(path, 1 << 20, NULL);
}

static void the_report_plots_speed_against_error(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = planned_folder();
    g_autofree char *page = read_report(folder, run_hone(folder, "report"));
    assert_contains(page, "<td>tuned<td>won, <b>ships</b><td class=n>10.0 ms<td class=n>8.89 ms");
    assert_contains(page, "<td class=n>0.01<td class=n>0.0125<td class=n>96.9%<td>1 chain, 2 int8");
    assert_contains(page, "<h3>=&lt;img src=x&gt;");
    /* The axes run from 0.001 to 0.1 over pixels 52 to 420, and from 0 to 5 over 244 to 8. */
    assert_contains(page, "<circle class=before cx=52 cy=220");
    assert_contains(page, "<circle class=after cx=236 cy=150");
    assert_contains(page, "<circle class=over cx=420 cy=55");
    assert_contains(page, "<polyline class=guide points='52,191 420,191 '");
    assert_contains(page, "<text class=note x=236 y=142>96.9%");

    g_autofree char *exact = read_report(folder, run_hone(folder, "report", "--threads", "2"));
    assert_contains(exact, "<section id=plans>");
    assert_true(!strstr(exact, "Speed against error") && !strstr(exact, "Top-1"));
    g_autofree char *none = read_report(folder, run_hone(folder, "report", "--job", "1"));
    assert_null(strstr(none, "<section id=plans>"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plans_are_filtered_sorted_and_limited),
        cmocka_unit_test(a_model_chooses_its_plans_whatever_its_name),
        cmocka_unit_test(plans_print_as_a_table_csv_and_json),
        cmocka_unit_test(a_printed_bound_admits_the_plan),
        cmocka_unit_test(plans_travel_whole_in_order_and_once),
        cmocka_unit_test(an_export_of_bests_has_the_plans_that_may_ship),
        cmocka_unit_test(a_rounded_plan_reigns_until_it_is_raced_again),
        cmocka_unit_test(an_export_follows_its_filters),
        cmocka_unit_test(the_target_of_a_plan_travels_with_it),
        cmocka_unit_test(whatever_can_be_stored_can_travel),
        cmocka_unit_test(a_bad_plan_is_named_and_nothing_is_imported),
        cmocka_unit_test(pruning_keeps_the_plans_that_may_ship),
        cmocka_unit_test(the_report_plots_speed_against_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
