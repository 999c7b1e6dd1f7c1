/* Reading the records where nothing can be written: read-only copies and full disks. */
#include "tests/support/sample_records.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { TRIALS = 6 };

/* Root writes anywhere until it gives up its capabilities. */
static const char UNPRIVILEGED[] =
    "[ $(id -u) != 0 ] || set -- setpriv --bounding-set=-all --inh-caps=-all \"$@\"; exec \"$@\"";
/* No file may grow, but the output is a pipe. */
static const char DISK_FULL[] = "ulimit -f 0; exec \"$@\"";
static const char ORDINARY[] = "exec \"$@\"";

#define run_under(script, folder, ...)                                                             \
    run_program(folder, "sh", "-c", script, "sh", g_getenv("HONE"), __VA_ARGS__)

/* The folder `whole` has a job's records at rest. In `copy`, the job is only in the log. */
static Scratch *copy_during_a_job(const char *files) {
    Scratch *folder = scratch_new();
    g_autofree char *whole = g_build_filename(folder, "whole", NULL);
    assert_succeeds(run_program(folder, "mkdir", "whole", "copy"));
    db_close(sample_open(whole));
    g_autoptr(Db) db = sample_open(whole);
    assert_true(sample_job(db, SAMPLE_DENSE, 1, TRIALS, 1e-3, NULL));
    assert_succeeds(run_program(whole, "sh", "-c", "cp $0 ../copy", files));
    return folder;
}

static char *fingerprint(const char *folder) {
    return outcome_text(run_program(folder, "sh", "-c", "cksum *"));
}

static void assert_reads_alike(const Scratch *folder, const char *script) {
    static const char *const COMMANDS[][3] = {
        {"export", "--source", "hone"},      {"best", "--format", "csv"},
        {"trials", "--sort", "seconds"},     {"jobs", "--format", "csv"},
        {"explain", SAMPLE_DENSE, "--json"}, {"diff", "hone.db", "hone.db"},
        {"prune", "--keep=1", "--dry-run"},  {"target", "--target", SAMPLE_TARGET},
    };
    g_autofree char *whole = g_build_filename(folder, "whole", NULL);
    g_autofree char *copy = g_build_filename(folder, "copy", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(COMMANDS); i++) {
        const char *const *words = COMMANDS[i];
        g_autofree char *expected =
            outcome_text(run_under(ORDINARY, whole, words[0], words[1], words[2]));
        g_autofree char *found =
            outcome_text(run_under(script, copy, words[0], words[1], words[2]));
        assert_string_equal(found, expected);
    }
    g_autoptr(json_t) trials = outcome_json(run_under(script, copy, "trials", "--json"));
    assert_int_equal(json_array_size(trials), TRIALS);
}

static void a_read_only_copy_is_read_with_its_log(G_GNUC_UNUSED void **state) {
    static const struct {
        const char *files;
        mode_t folder;
    } COPIES[] = {{"hone.db hone.db-wal", 0555}, {"hone.db hone.db-wal", 0755}, {"hone.db*", 0555}};
    for (size_t i = 0; i < G_N_ELEMENTS(COPIES); i++) {
        g_autoptr(Scratch) folder = copy_during_a_job(COPIES[i].files);
        g_autofree char *copy = g_build_filename(folder, "copy", NULL);
        g_autofree char *before = fingerprint(copy);
        assert_succeeds(run_program(copy, "sh", "-c", "chmod 444 *"));
        chmod(copy, COPIES[i].folder);
        assert_refused(run_under(UNPRIVILEGED, copy, "prune", "--keep", "1"), 1, "read-only");
        assert_reads_alike(folder, UNPRIVILEGED);
        assert_succeeds(run_under(UNPRIVILEGED, copy, "report", "-o", "../report.html"));
        assert_succeeds(run_under(UNPRIVILEGED, copy, "import", "hone.db", "--db", "../new.db"));
        g_autoptr(json_t) best = outcome_json(run_hone(folder, "best", "--db", "new.db", "--json"));
        assert_int_equal(json_array_size(best), 1);
#ifdef __x86_64__
        assert_succeeds(run_under(UNPRIVILEGED, copy, "compile", SAMPLE_DENSE, "--strict",
                                  "--target", SAMPLE_TARGET, "-o", "../out"));
#endif
        g_autofree char *after = fingerprint(copy);
        assert_string_equal(after, before);
        chmod(copy, 0755);
    }
}

static void a_full_disk_is_read(G_GNUC_UNUSED void **state) {
    static const char *const FILES[] = {"hone.db hone.db-wal", "hone.db*"};
    for (size_t i = 0; i < G_N_ELEMENTS(FILES); i++) {
        g_autoptr(Scratch) folder = copy_during_a_job(FILES[i]);
        assert_reads_alike(folder, DISK_FULL);
        assert_succeeds(run_program(folder, "sh", "-c", "rm copy/*; cp whole/hone.db copy"));
        assert_reads_alike(folder, DISK_FULL);
    }
}

/* Several times what SQLite sorts in memory. */
static void a_large_sort_needs_no_room(G_GNUC_UNUSED void **state) {
    enum { COUNT = 60 };
    g_autoptr(Scratch) folder = scratch_new();
    Db *db = sample_open(folder);
    g_autofree char *message = g_strnfill(100000, 'x');
    Trial trial = sample_trial(SAMPLE_KERNEL, NULL, 1);
    trial.status = "crash";
    trial.message = message;
    for (int i = 0; i < COUNT; i++)
        assert_true(db_add_trial(db, &trial, NULL));
    db_close(db);
    g_autoptr(json_t) trials =
        outcome_json(run_under(DISK_FULL, folder, "trials", "--sort", "date", "--json"));
    assert_int_equal(json_array_size(trials), COUNT);
    g_autofree char *expected = outcome_text(run_hone(folder, "export"));
    g_autofree char *found = outcome_text(run_under(DISK_FULL, folder, "export"));
    assert_true(g_str_equal(found, expected));
}

static void a_reader_without_a_lock_notices_a_writer(G_GNUC_UNUSED void **state) {
    enum { NOBODY = 65534 };
    g_autoptr(Scratch) folder = scratch_new();
    g_autofree char *path = g_build_filename(folder, "hone.db", NULL);
    db_close(sample_open(folder));
    assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[2]){{1, 0}, {1, 0}}, 0), 0);
    chmod(folder, 0555);
    bool root = geteuid() == 0;
    assert_true(!root || seteuid(NOBODY) == 0);
    g_autoptr(Db) reader = db_open(path, DB_READ, NULL);
    assert_true(!root || seteuid(0) == 0);
    chmod(folder, 0755);
    assert_int_equal(sample_count(reader, "SELECT count(*) FROM trials"), 0);

    Db *writer = sample_open(folder);
    sample_add(writer, SAMPLE_KERNEL, 0, "{}", 1, true);
    db_close(writer);
    g_autoptr(GError) error = NULL;
    assert_null(sql_row(reader, "SELECT count(*) FROM best", NULL, &error));
    assert_contains(error->message, "while it was being read");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_read_only_copy_is_read_with_its_log),
        cmocka_unit_test(a_full_disk_is_read),
        cmocka_unit_test(a_large_sort_needs_no_room),
        cmocka_unit_test(a_reader_without_a_lock_notices_a_writer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
