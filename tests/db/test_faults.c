/* Makes the Nth write fail, for every N, beneath SQLite. */
#include "db/exchange.h"
#include "hone.h"
#include "tests/support/sample_records.h"

#include <errno.h>
#include <unistd.h>

static struct {
    int writes_left;  /* the write that takes this to 0 fails, and so do all after it */
    int commits_left; /* or, the writes of the commit that takes this to 0 */
    int cause;
    bool struck;
} fault;

static ssize_t faulty_write(int file, const void *bytes, size_t size, off_t offset) {
    fault.struck |= fault.writes_left > 0 && --fault.writes_left == 0;
    if (!fault.struck)
        return pwrite(file, bytes, size, offset);
    errno = fault.cause;
    return -1;
}

static int count_commit(G_GNUC_UNUSED void *context) {
    if (fault.commits_left > 0 && --fault.commits_left == 0)
        fault.writes_left = 1;
    return 0;
}

static int watch_commits(sqlite3 *handle, G_GNUC_UNUSED char **message,
                         G_GNUC_UNUSED const sqlite3_api_routines *routines) {
    sqlite3_commit_hook(handle, count_commit, NULL);
    return SQLITE_OK;
}

static int install_fault(G_GNUC_UNUSED void **state) {
    sqlite3_vfs *system = sqlite3_vfs_find(NULL);
    const char *call = system->xGetSystemCall(system, "pwrite64") ? "pwrite64" : "pwrite";
    return system->xSetSystemCall(system, call, (sqlite3_syscall_ptr)faulty_write) != SQLITE_OK ||
           sqlite3_auto_extension((void (*)(void))watch_commits) != SQLITE_OK;
}

/* A full disk, a broken one, a file size limit and a quota take turns. */
static void arm(int *counter, int count) {
    static const int CAUSES[] = {ENOSPC, EIO, EFBIG, EDQUOT};
    *counter = count;
    fault.cause = CAUSES[count % G_N_ELEMENTS(CAUSES)];
}

/* Says whether the fault struck, and checks that an error, if there was one, names it. */
static bool disarm(const char *message) {
    bool struck = fault.struck;
    if (message) {
        assert_true(struck);
        assert_contains(message, "hone.db");
        assert_contains(message, fault.cause == EIO ? "I/O error" : "the disk is full");
    }
    fault.struck = false;
    fault.writes_left = fault.commits_left = 0;
    return struck;
}

static int64_t count_stored(const Scratch *folder, const char *sql) {
    g_autoptr(Db) db = sample_open(folder);
    return sample_count(db, sql);
}

static void every_write_of_a_job_may_fail(G_GNUC_UNUSED void **state) {
    enum { TRIALS = 3 };
    int64_t stored = 0;
    int errors = 0;
    for (int write = 1, struck = true; struck; write++) {
        g_autoptr(Scratch) folder = scratch_new();
        g_autofree char *path = g_build_filename(folder, "hone.db", NULL);
        g_autoptr(GError) error = NULL;
        arm(&fault.writes_left, write);
        Db *db = db_open(path, DB_WRITE, &error);
        bool finished = db && sample_job(db, SAMPLE_DENSE, 1, TRIALS, 1e-3, &error);
        int64_t committed = db ? sample_count(db, "SELECT count(*) FROM trials") : 0;
        db_close(db);
        struck = disarm(error ? error->message : NULL);
        assert_true(finished == !error);
        errors += !finished;
        assert_intact(folder);
        assert_int_equal(count_stored(folder, "SELECT count(*) FROM trials"), committed);
        assert_true(committed >= stored);
        stored = committed;
    }
    assert_int_equal(stored, TRIALS);
    assert_true(errors > TRIALS);
}

static void an_import_is_whole_or_absent_whichever_write_fails(G_GNUC_UNUSED void **state) {
    const char *paths[] = {"tests/db/data/autotvm.log", NULL};
    int errors = 0;
    for (int write = 1, struck = true; struck; write++) {
        g_autoptr(Scratch) folder = scratch_new();
        g_autoptr(GError) error = NULL;
        Db *db = sample_open(folder);
        ImportCounts counts;
        arm(&fault.writes_left, write);
        bool imported = db_import(db, paths, NULL, &counts, &error);
        struck = disarm(error ? error->message : NULL);
        db_close(db);
        errors += !imported;
        assert_intact(folder);
        assert_int_equal(count_stored(folder, "SELECT count(*) FROM trials"), imported ? 11 : 0);
    }
    assert_true(errors > 0);
}

/* The last commit to fail is the one that ends the job; after that nothing is left to strike. */
static void every_commit_of_a_real_job_may_fail(G_GNUC_UNUSED void **state) {
    hone *h = hone_new();
    int errors = 0;
    for (int commit = 1, struck = true; struck; commit++) {
        g_autoptr(Scratch) folder = scratch_new();
        g_autofree char *path = g_build_filename(folder, "hone.db", NULL);
        hone_option options[] = {
            {"input", "dense m=8 n=32 k=32"}, {"threads", "1"}, {"trials", "2"}, {"db", path}, {0}};
        arm(&fault.commits_left, commit);
        hone_status status = hone_tune(h, options, NULL);
        struck = disarm(status == HONE_OK ? NULL : hone_error(h));
        assert_int_equal(status, struck ? HONE_DATABASE : HONE_OK);
        errors += struck;
        assert_intact(folder);
    }
    assert_true(errors >= 8);
    hone_free(h);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_write_of_a_job_may_fail),
        cmocka_unit_test(every_commit_of_a_real_job_may_fail),
        cmocka_unit_test(an_import_is_whole_or_absent_whichever_write_fails),
    };
    return cmocka_run_group_tests(tests, install_fault, NULL);
}
