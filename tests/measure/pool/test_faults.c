/* Whatever dies in the middle of a batch, the job finishes and each trial is stored once. */
#include "tests/support/pool.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

enum { SETTINGS = 9, BATCH = 4 };

/* One setting does to its worker what the files in the pool's folder ask for. */
static const char KERNEL[] =
    "#include <signal.h>\n#include <stdlib.h>\n#include <unistd.h>\n"
    "#pragma hone kernel twice\n"
    "#pragma hone input x f32[16]\n#pragma hone output y f32[16]\n"
    "#pragma hone knob K = 0, 1, 2, 3, 4, 5, 6, 7, 8\n"
    "void twice(const float *x, float *y) {\n"
    "    if (K == 3 && unlink(\"freeze-once\") == 0) kill(getppid(), SIGSTOP);\n"
    "    if (K == 3 && access(\"kill\", F_OK) == 0) kill(getppid(), SIGKILL);\n"
    "    if (K == 3 && access(\"hoard\", F_OK) == 0) {\n"
    "        void *volatile hoard = malloc(1L << 30);\n"
    "        if (!hoard) abort();\n"
    "        free(hoard);\n"
    "    }\n"
    "    for (int i = 0; i < 16; i++) y[i] = 2 * x[i];\n"
    "}\n";

#define TUNE "hone", "tune", "twice.c", "--pool", "tuner.json", "--threads", "1", "--search", "grid"

static Process *start_worker(TestPool *pool) {
    Process *worker =
        pool_spawn(pool, "hone", "worker", "--pool", "worker.json", "--memory", "256M");
    g_free(await_words(worker, "joined the pool"));
    return worker;
}

static Process *start_job(TestPool *pool, const char *mischief) {
    g_free(scratch_write(pool->folder, "twice.c", KERNEL));
    g_free(scratch_write(pool->folder, mischief, ""));
    return pool_spawn(pool, TUNE);
}

/* Returns once the worker is frozen in the middle of a batch. */
static Process *start_job_and_freeze(TestPool *pool, const Process *worker) {
    Process *tuner = start_job(pool, "freeze-once");
    int status;
    assert_int_equal(waitpid(worker->pid, &status, WUNTRACED), worker->pid);
    assert_true(WIFSTOPPED(status));
    return tuner;
}

/* No setting may be stored twice. With NULL it counts them all. */
static int count_stored(const TestPool *pool, const char *status) {
    g_autoptr(json_t) trials = outcome_json(run_hone(pool->folder, "trials", "--json"));
    int count = 0, seen[SETTINGS] = {0};
    for (size_t i = 0; i < json_array_size(trials); i++) {
        const char *own;
        int setting;
        assert_int_equal(json_unpack(json_array_get(trials, i), "{ss s{si}}", "status", &own,
                                     "knobs", "K", &setting),
                         0);
        assert_int_equal(seen[setting]++, 0);
        count += !status || strcmp(own, status) == 0;
    }
    return count;
}

static void assert_finishes(const TestPool *pool, Process *tuner, const char *words) {
    g_auto(Outcome) outcome = await_end(tuner);
    assert_contains(outcome.err, words);
    assert_int_equal(outcome.status, 0);
    assert_int_equal(count_stored(pool, "ok"), SETTINGS);
}

static void await_idle_workers(const TestPool *pool, size_t count) {
    for (size_t idle = 0; idle < count;) {
        g_autoptr(json_t) status =
            outcome_json(run_hone(pool->folder, "pool", "status", ".", "--json"));
        json_t *workers;
        int waiting, running;
        assert_int_equal(json_unpack(status, "{so s[{si si}]}", "workers", &workers, "queues",
                                     "waiting", &waiting, "running", &running),
                         0);
        idle = 0;
        for (size_t i = 0; i < json_array_size(workers) && !waiting && !running; i++)
            idle += json_is_null(json_object_get(json_array_get(workers, i), "workload"));
    }
}

static void test_a_killed_worker(void **state) {
    Process *worker = start_worker(*state), *tuner = start_job_and_freeze(*state, worker);
    process_finish(worker, true);
    start_worker(*state);
    assert_finishes(*state, tuner, "9 trials");
}

/* The two share their cores, whose lock the frozen one holds. Its late answer is a second copy. */
static void test_a_frozen_worker(void **state) {
    Process *worker = start_worker(*state), *tuner = start_job_and_freeze(*state, worker);
    start_worker(*state);
    assert_finishes(*state, tuner, "9 trials");
    kill(worker->pid, SIGCONT);
    await_idle_workers(*state, 2);
    assert_finishes(*state, pool_spawn(*state, TUNE), " 0 trials");
}

static void test_workers_that_leave_hand_their_batch_back(void **state) {
    TestPool *pool = *state;
    pool_edit(pool, "tuner.json", "redeliver_seconds", json_integer(3600), "tuner.json");
    Process *worker = start_worker(pool), *tuner = start_job_and_freeze(pool, worker);
    kill(worker->pid, SIGTERM);
    kill(worker->pid, SIGCONT);
    g_auto(Outcome) left = await_end(worker);
    assert_int_equal(left.status, 130);
    g_free(await_words(tuner, "no worker is left for the target"));
    start_worker(pool);
    assert_finishes(pool, tuner, "9 trials");
}

static void restart_server(TestPool *pool, bool forgets) {
    Process *worker = start_worker(pool), *tuner = start_job_and_freeze(pool, worker);
    process_finish(&pool->server, true);
    kill(worker->pid, SIGCONT);
    g_free(await_words(tuner, "is gone; waiting for it"));
    if (forgets)
        assert_succeeds(run_program(pool->folder, "rm", "-r", "store"));
    pool_start_server(pool);
    assert_finishes(pool, tuner, "is back");
}

static void test_a_restarted_server(void **state) {
    restart_server(*state, false);
}

static void test_a_server_that_lost_its_store(void **state) {
    restart_server(*state, true);
}

static void test_time_that_runs_out_before_any_best(void **state) {
    TestPool *pool = *state;
    g_free(scratch_write(pool->folder, "twice.c", KERNEL));
    g_autofree char *path = scratch_write(
        pool->folder, "slow", "if grep -qs hoard source.c; then sleep 60; fi; exec cc \"$@\"\n");
    g_autofree char *slow = g_strconcat("CC=sh ", path, NULL);
    Process *worker = pool_spawn(pool, "env", slow, "HONE_CACHE=cache", "hone", "worker", "--pool",
                                 "worker.json");
    g_free(await_words(worker, "joined the pool"));
    g_auto(Outcome) outcome = await_end(pool_spawn(pool, TUNE, "--time", "2s"));
    assert_contains(outcome.err, "--time ran out with no best recorded");
    assert_int_equal(outcome.status, 1);
    kill(worker->pid, SIGTERM);
    g_auto(Outcome) left = await_end(worker);
    assert_int_equal(left.status, 130);
}

static void test_a_killed_tuner(void **state) {
    Process *worker = start_worker(*state);
    process_finish(start_job_and_freeze(*state, worker), true);
    kill(worker->pid, SIGCONT);
    await_idle_workers(*state, 1);
    int before = count_stored(*state, NULL);
    assert_in_range(before, 1, SETTINGS - BATCH);

    /* What was measured meanwhile counts against a limit, and the rest is kept. */
    g_auto(Outcome) limited = await_end(pool_spawn(*state, TUNE, "--trials", "1"));
    assert_contains(limited.err, "1 of the trials were measured for an earlier run");
    assert_int_equal(count_stored(*state, NULL), before + 1);
    assert_finishes(*state, pool_spawn(*state, TUNE), "measured for an earlier run");
}

static void test_a_batch_that_kills_every_worker(void **state) {
    Process *worker = start_worker(*state), *tuner = start_job(*state, "kill");
    for (int deaths = 0; deaths < 3; deaths++, worker = start_worker(*state)) {
        g_auto(Outcome) death = await_end(worker);
        assert_int_equal(death.status, 128 + SIGKILL);
    }
    g_auto(Outcome) outcome = await_end(tuner);
    assert_contains(outcome.err, "was given to 3 workers");
    assert_int_equal(outcome.status, 0);
    assert_int_equal(count_stored(*state, "abandoned"), BATCH);
    assert_int_equal(count_stored(*state, "ok"), SETTINGS - BATCH);
}

static void test_the_runners_memory_is_limited(void **state) {
    start_worker(*state);
    assert_succeeds(await_end(start_job(*state, "hoard")));
    assert_int_equal(count_stored(*state, "crash"), 1);
    assert_int_equal(count_stored(*state, "ok"), SETTINGS - 1);
}

static void test_a_job_does_not_wait_for_ever(void **state) {
    TestPool *pool = *state;
    pool_edit(pool, "tuner.json", "give_up_seconds", json_real(0.1), "tuner.json");
    Process *tuner = start_job_and_freeze(pool, start_worker(pool));
    process_finish(&pool->server, true);
    g_auto(Outcome) outcome = await_end(tuner);
    assert_contains(outcome.err, "has been gone for 0.1 s");
    assert_int_equal(outcome.status, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pool_test(test_a_killed_worker),
        pool_test(test_a_frozen_worker),
        pool_test(test_workers_that_leave_hand_their_batch_back),
        pool_test(test_a_restarted_server),
        pool_test(test_a_server_that_lost_its_store),
        pool_test(test_time_that_runs_out_before_any_best),
        pool_test(test_a_killed_tuner),
        pool_test(test_a_batch_that_kills_every_worker),
        pool_test(test_the_runners_memory_is_limited),
        pool_test(test_a_job_does_not_wait_for_ever),
    };
    return run_side_by_side(tests, G_N_ELEMENTS(tests));
}
