#include "tests/support/sample_records.h"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOBODY = 65534 };

static int count_files(const Scratch *folder) {
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    int count = 0;
    while (g_dir_read_name(listing))
        count++;
    return count;
}

static void assert_refused_untouched(const Scratch *folder, const char *path, const char *cause) {
    g_autofree char *before = file_checksum(path);
    for (DbMode mode = DB_READ; mode <= DB_WRITE; mode++) {
        g_autoptr(GError) error = NULL;
        assert_null(db_open(path, mode, &error));
        assert_contains(error->message, path);
        assert_contains(error->message, cause);
        g_autofree char *after = file_checksum(path);
        assert_string_equal(after, before);
        assert_int_equal(count_files(folder), 1);
    }
}

static void other_files_are_refused_untouched(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    for (size_t length = 1; length < 100000; length *= 30) {
        g_autofree char *text = g_strnfill(length, 'x');
        g_autofree char *path = scratch_write(folder, "notes", text);
        assert_refused_untouched(folder, path, "not a hone database");
    }
    const char *const others[] = {"CREATE TABLE trials (x)", "PRAGMA application_id = 7",
                                  "PRAGMA journal_mode = WAL; CREATE TABLE notes (x)"};
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++) {
        g_autofree char *path = scratch_write(folder, "notes", "");
        run_sql(path, others[i]);
        assert_refused_untouched(folder, path, "another program's");
    }
}

static void a_newer_database_is_refused_untouched(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autofree char *path = g_build_filename(folder, "hone.db", NULL);
    db_close(sample_open(folder));
    run_sql(path, "PRAGMA user_version = 99");
    assert_refused_untouched(folder, path, "newer hone (format 99");
}

static void reading_creates_and_changes_nothing(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autofree char *path = g_build_filename(folder, "odd name?mode=memory#%41.db", NULL);
    Db *db = db_open(path, DB_READ, NULL);
    assert_int_equal(sample_count(db, "SELECT count(*) FROM best"), 0);
    db_close(db);
    assert_int_equal(count_files(folder), 0);

    db = db_open(path, DB_WRITE, NULL);
    sample_add(db, SAMPLE_KERNEL, 0, "{}", 1, true);
    assert_int_equal(sample_count(db, "SELECT journal_mode = 'wal' FROM pragma_journal_mode"), 1);
    db_close(db);
    g_autofree char *before = file_checksum(path);
    db = db_open(path, DB_READ, NULL);
    assert_int_equal(sample_count(db, "SELECT count(*) FROM best"), 1);
    assert_false(db_set_peaks(db, SAMPLE_TARGET, 1, 1, 1, false, NULL));
    db_close(db);
    g_autofree char *after = file_checksum(path);
    assert_string_equal(after, before);
    assert_int_equal(count_files(folder), 1);
}

/* Root may write anywhere, so it opens the file as nobody. */
static Db *open_unprivileged(const char *path, DbMode mode, GError **error) {
    bool root = geteuid() == 0;
    assert_true(!root || seteuid(NOBODY) == 0);
    Db *db = db_open(path, mode, error);
    assert_true(!root || seteuid(0) == 0);
    return db;
}

static void a_read_only_folder_can_be_read_but_not_written(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autofree char *path = g_build_filename(folder, "hone.db", NULL);
    Db *db = sample_open(folder);
    sample_add(db, SAMPLE_KERNEL, 0, "{}", 1, true);
    db_close(db);
    chmod(path, 0444);
    const struct {
        mode_t mode;
        const char *cause;
    } folders[] = {{0555, " is read-only"}, {0777, "the file is read-only"}};
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        chmod(folder, folders[i].mode);
        g_autoptr(GError) error = NULL;
        g_autoptr(Db) reader = open_unprivileged(path, DB_READ, &error);
        assert_no_error(error);
        assert_int_equal(sample_count(reader, "SELECT count(*) FROM best"), 1);
        assert_null(open_unprivileged(path, DB_WRITE, &error));
        assert_contains(error->message, folders[i].cause);
        assert_int_equal(count_files(folder), 1);
    }
}

static void a_folder_or_a_missing_one_is_named(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autofree char *path = g_build_filename(folder, "absent", "hone.db", NULL);
    g_autoptr(GError) error = NULL;
    assert_null(db_open(path, DB_WRITE, &error));
    assert_contains(error->message, "absent does not exist");
    g_clear_error(&error);
    assert_null(db_open(folder, DB_READ, &error));
    assert_contains(error->message, "is a folder");
}

static bool write_trials(const char *path, int count) {
    g_autoptr(Db) db = db_open(path, DB_WRITE, NULL);
    Trial trial = sample_trial(SAMPLE_KERNEL, NULL, 0.5 + getpid());
    bool ok = db && db_begin_job(db, NULL, &trial.job, NULL);
    for (int i = 0; ok && i < count; i++)
        ok = db_add_trial(db, &trial, NULL) && db_set_best(db, &trial, NULL);
    return ok;
}

/* The writers also race to create the file, and exit without ending their jobs. */
static void jobs_share_a_database_while_it_is_queried(G_GNUC_UNUSED void **state) {
    enum { WRITERS = 4, TRIALS = 50 };
    g_autoptr(Scratch) folder = scratch_new();
    g_autofree char *path = g_build_filename(folder, "hone.db", NULL);
    for (int i = 0; i < WRITERS; i++)
        if (fork() == 0)
            _exit(!write_trials(path, TRIALS));
    int64_t seen = 0;
    for (int ended = 0, status; ended < WRITERS;) {
        g_autoptr(GError) error = NULL;
        g_autoptr(Db) db = db_open(path, DB_READ, &error);
        assert_no_error(error);
        int64_t now = sample_count(db, "SELECT count(*) FROM trials");
        assert_true(now >= seen);
        seen = now;
        if (waitpid(-1, &status, WNOHANG) > 0) {
            assert_int_equal(status, 0);
            ended++;
        }
    }
    assert_intact(folder);
    g_autoptr(Db) db = sample_open(folder);
    int64_t job;
    assert_true(db_begin_job(db, NULL, &job, NULL));
    assert_int_equal(sample_count(db, "SELECT trials FROM best"), WRITERS * TRIALS);
    g_autoptr(json_t) jobs = db_jobs(db, NULL);
    for (int i = 0; i <= WRITERS; i++)
        assert_string_equal(row_text(json_array_get(jobs, i), "status"),
                            i > 0 ? "killed" : "running");
}

static void an_interruption_ends_the_wait_for_a_lock(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autoptr(Db) holder = sample_open(folder);
    assert_true(sql_begin(holder, NULL));
    g_autoptr(Db) waiter = sample_open(folder);
    Observer observer = {.interrupted = true};
    db_observe(waiter, &observer);
    g_autoptr(GError) error = NULL;
    assert_false(db_set_peaks(waiter, SAMPLE_TARGET, 1, 1, 1, false, &error));
    assert_int_equal(error->code, HONE_INTERRUPTED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(other_files_are_refused_untouched),
        cmocka_unit_test(a_newer_database_is_refused_untouched),
        cmocka_unit_test(reading_creates_and_changes_nothing),
        cmocka_unit_test(a_read_only_folder_can_be_read_but_not_written),
        cmocka_unit_test(a_folder_or_a_missing_one_is_named),
        cmocka_unit_test(jobs_share_a_database_while_it_is_queried),
        cmocka_unit_test(an_interruption_ends_the_wait_for_a_lock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
