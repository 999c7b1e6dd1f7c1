#include "db/exchange.h"
#include "db/file_kind.h"
#include "db/tvm_log.h"
#include "schedules/operators/builtin.h"
#include "tests/support/sample_records.h"

#define LOG "tests/db/data/autotvm.log"

static void note(void *notices, G_GNUC_UNUSED hone_event event, const char *text) {
    g_string_append_printf(notices, "%s\n", text);
}

static void tasks_become_workloads_or_notices(G_GNUC_UNUSED void **state) {
    const char *const expected[] = {
        "dense m=4 n=16 k=32",
        "batch_matmul b=3 m=8 n=24 k=16",
        "batch_matmul b=3 m=8 n=40 k=16",
        "conv2d n=1 h=20 w=30 c=3 f=8 kernel=3x5 stride=2x1",
        "conv2d n=1 h=10 w=10 c=16 f=16 kernel=3x3 pad=1 groups=16",
        "conv2d n=1 h=12 w=14 c=6 f=10 kernel=3x3 pad=2 dilation=2",
        "conv2d n=1 h=9 w=9 c=8 f=12 kernel=1x1 groups=2",
    };
    g_autoptr(GString) notices = g_string_new(NULL);
    g_autoptr(GArray) found =
        tvm_log_workloads(LOG, &(Observer){.listener = note, .context = notices}, NULL);
    assert_int_equal(found->len, G_N_ELEMENTS(expected));
    for (guint i = 0; i < found->len; i++) {
        Workload workload;
        assert_true(workload_parse(expected[i], &workload, NULL));
        if (workload.size[KEY_KERNEL_W] == 5) {
            workload.size[KEY_PAD_TOP] = workload.size[KEY_PAD_RIGHT] = 1;
            workload.size[KEY_PAD_LEFT] = 2;
        }
        assert_true(workload_equal(&g_array_index(found, Workload, i), &workload));
    }
    assert_contains(notices->str, "skipping conv2d_transpose_nchw.cuda [[[1,8,4,4],float32]");
    assert_contains(notices->str, "only float32");
}

static void logs_are_told_from_other_files(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autofree char *saved = scratch_write(folder, "a", "\xEF\xBB\xBF# x\r\n\r\n { \"input\": [");
    g_autofree char *layers = scratch_write(folder, "b", "# {\"input\": 1}\n" SAMPLE_DENSE);
    const char *const paths[] = {LOG, saved, layers, folder, "absent"};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        FileKind kind;
        assert_true(file_kind(paths[i], &kind, NULL));
        assert_int_equal(kind, i < 2 ? FILE_AUTOTVM : FILE_OTHER);
    }
    g_autoptr(GError) error = NULL;
    assert_null(tvm_log_workloads(saved, NULL, &error));
    assert_contains(error->message, "line 3: the line is cut off");
}

static bool forbid(G_GNUC_UNUSED void *context, const Trial *trial) {
    fail_msg("a record of TVM was shown: %s", trial->template);
    return false;
}

static void imported_records_can_be_queried_but_never_compiled(G_GNUC_UNUSED void **state) {
    g_autoptr(Db) db = db_open_temporary("test", NULL);
    g_autoptr(GError) error = NULL;
    for (int again = 0; again < 2; again++) {
        ImportCounts counts;
        db_import(db, (const char *[]){LOG, NULL}, NULL, &counts, &error);
        assert_no_error(error);
        assert_int_equal(counts.trials, again ? 0 : 11);
        assert_int_equal(counts.bests, again ? 0 : 9);
    }
    g_autoptr(json_t) best = sql_row(db, "SELECT * FROM best WHERE operator = 'dense'", NULL, NULL);
    assert_string_equal(row_text(best, "source"), "tvm");
    assert_string_equal(row_text(best, "template"), "dense_nopack.x86");
    assert_string_equal(row_text(best, "measured_at"), "2020-09-13T12:26:43.250000Z");
    assert_true(row_number(best, "seconds") == 0.002 &&
                row_number(best, "flops") == 2 * 4 * 16 * 32);
    assert_int_equal(
        sample_count(db,
                     "SELECT count(*) FROM trials WHERE status = 'timeout' AND seconds IS NULL"),
        1);

    RecordKey key = {row_text(best, "workload"), row_text(best, "target"), 0};
    assert_true(db_each_best(db, &(RecordKey){0}, forbid, NULL, NULL));
    assert_true(db_each_recent_trial(db, &key, row_text(best, "template"), 9, forbid, NULL, NULL));
    assert_null(db_open_exports((const char *[]){LOG, NULL}, &error));
    assert_contains(error->message, "cannot be compiled");
}

/* Each member of each line is replaced in turn by values of other types. */
static void damage(json_t *line, json_t *container, int *refused) {
    g_autoptr(json_t) values =
        json_loads("[null, -1, 1e300, 99999999999, \"\", [], [0], {}]", 0, NULL);
    for (size_t i = 0; i < json_array_size(container); i++) {
        g_autoptr(json_t) original = json_incref(json_array_get(container, i));
        damage(line, original, refused);
        for (size_t k = 0; k < json_array_size(values); k++) {
            json_array_set(container, i, json_array_get(values, k));
            g_autoptr(GError) error = NULL;
            g_autoptr(json_t) trial = tvm_log_trial(line, &error);
            assert_true(!trial != !error);
            *refused += !trial;
        }
        json_array_set(container, i, original);
    }
}

static void damaged_lines_give_a_trial_or_an_error(G_GNUC_UNUSED void **state) {
    g_autofree char *text = NULL;
    assert_true(g_file_get_contents(LOG, &text, NULL, NULL));
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    int refused = 0;
    for (char **at = lines; *at; at++) {
        g_autoptr(json_t) line = json_loads(*at, 0, NULL);
        const char *name;
        json_t *member;
        json_object_foreach(line, name, member) {
            damage(line, member, &refused);
        }
    }
    assert_true(refused > 100);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tasks_become_workloads_or_notices),
        cmocka_unit_test(logs_are_told_from_other_files),
        cmocka_unit_test(imported_records_can_be_queried_but_never_compiled),
        cmocka_unit_test(damaged_lines_give_a_trial_or_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
