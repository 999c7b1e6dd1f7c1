/* Contests over a real server. The worker's contest here reports what reached it. */
#include "base/files.h"
#include "measure/clock.h"
#include "measure/pool/client.h"
#include "measure/pool/depot.h"
#include "measure/pool/message.h"
#include "measure/pool/parcel.h"
#include "measure/pool/worker.h"
#include "tests/support/pool.h"

#include <glib/gstdio.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define MODEL "m \xff%41/net.onnx"
#define WEIGHTS "m \xff%41/sub/weights.bin"

static char *checksum_of(const char *folder, const char *name) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autofree char *bytes = NULL;
    size_t size;
    return g_file_get_contents(path, &bytes, &size, NULL)
               ? g_compute_checksum_for_data(G_CHECKSUM_MD5, (guchar *)bytes, size)
               : g_strdup("missing");
}

/* It does what files in the pool's folder ask for. */
static json_t *report_arrival(G_GNUC_UNUSED void *context, const json_t *request, int64_t deadline,
                              GError **error) {
    if (g_unlink("freeze-once") == 0)
        raise(SIGSTOP);
    if (g_file_test("kill", G_FILE_TEST_EXISTS))
        raise(SIGKILL);
    if (g_unlink("refuse-once") == 0)
        return fail_null(error, HONE_UNSUPPORTED, "no such \xff operator");
    const json_t *source = json_object_get(request, "source");
    g_autofree char *folder = g_path_get_dirname(row_text(source, "path"));
    g_autofree char *model = checksum_of(folder, "net.onnx");
    g_autofree char *weights = checksum_of(folder, "sub/weights.bin");
    g_autofree char *sample = checksum_of("", row_text(request, "sample"));
    g_autofree char *weights_path = g_build_filename(folder, "sub/weights.bin", NULL);
    GStatBuf status = {0};
    g_stat(weights_path, &status);
    return json_pack(
        "{ss ss ss sb sb sI sI sf sf}", "model", model, "weights", weights, "sample", sample,
        "inside", strstr(row_text(request, "sample"), "/cache/models/") != NULL, "same_dim",
        g_str_equal(row_text(source, "dim"), "/\xfe%=1"), "plan_bytes",
        (json_int_t)json_string_length(json_object_get(request, "plans")), "inode",
        (json_int_t)status.st_ino, "third", 1.0 / 3, "seconds_left", -seconds_since(deadline));
}

/* Each is a process, forked before this one has any connection, that waits for its cue. */
typedef struct {
    pid_t pid;
    int cue;
} Understudy;

typedef struct {
    TestPool *pool;
    Understudy workers[4];
    int started;
    Observer observer;
    Target target;
    Client *client;
    Workers *side;
    json_t *request;
    GPtrArray *files;
} Stage;

static void serve(const char *folder) {
    Target target;
    target_generic("portable", &target);
    g_autofree char *version = message_version();
    g_autofree char *cache = g_build_filename(folder, "cache", NULL);
    WorkerOptions options = {.target = &target,
                             .version = version,
                             .compiler = "cc",
                             .contest = report_arrival,
                             .cache = cache};
    g_autoptr(Link) link = chdir(folder) == 0 ? link_open(folder, WORKER, NULL) : NULL;
    if (link)
        json_decref(worker_serve(link, &options, NULL));
}

static Understudy fork_worker(const char *folder) {
    int ends[2];
    char cue;
    assert_int_equal(pipe(ends), 0);
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (read(ends[0], &cue, 1) == 1)
            serve(folder);
        _exit(1);
    }
    close(ends[0]);
    return (Understudy){pid, ends[1]};
}

static pid_t start_worker(Stage *stage) {
    const Understudy *worker = &stage->workers[stage->started++];
    assert_int_equal(write(worker->cue, "", 1), 1);
    return worker->pid;
}

static void begin_job(Stage *stage) {
    client_close(stage->client);
    g_autoptr(GError) error = NULL;
    stage->client = client_open(stage->pool->folder, &stage->observer, &error);
    assert_no_error(error);
    client_find_target(stage->client, "portable", &stage->target, &error);
    assert_no_error(error);
    stage->side = client_begin(stage->client, stage->pool->folder, &error);
    assert_no_error(error);
}

static char *write_noise(const char *folder, const char *name, size_t size, guint32 seed) {
    char *path = g_build_filename(folder, name, NULL);
    g_autofree char *parent = g_path_get_dirname(path), *bytes = g_malloc(size + 1);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (char)((seed = seed * 1664525 + 1013904223) >> 24);
    assert_true(make_folder(parent, NULL) && g_file_set_contents(path, bytes, size, NULL));
    return path;
}

static int set_stage(void **state) {
    pool_start(state);
    Stage *stage = g_new0(Stage, 1);
    stage->pool = *state;
    *state = stage;
    const char *folder = stage->pool->folder;
    for (size_t i = 0; i < G_N_ELEMENTS(stage->workers); i++)
        stage->workers[i] = fork_worker(folder);
    stage->files = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(stage->files, write_noise(folder, MODEL, 1000, 1));
    g_ptr_array_add(stage->files, write_noise(folder, WEIGHTS, PIECE_BYTES + 1, 2));
    g_ptr_array_add(stage->files, write_noise(folder, "elsewhere/empty.npz", 0, 3));
    stage->request = json_pack("{s{so so} ss si ss}", "source", "path",
                               json_string_nocheck(stage->files->pdata[0]), "dim",
                               json_string_nocheck("/\xfe%=1"), "sample", stage->files->pdata[2],
                               "threads", 1, "plans", "");
    start_worker(stage);
    begin_job(stage);
    return 0;
}

static int clear_stage(void **state) {
    Stage *stage = *state;
    client_close(stage->client);
    for (size_t i = 0; i < G_N_ELEMENTS(stage->workers); i++) {
        kill(stage->workers[i].pid, SIGKILL);
        waitpid(stage->workers[i].pid, NULL, 0);
        close(stage->workers[i].cue);
    }
    json_decref(stage->request);
    g_ptr_array_unref(stage->files);
    *state = stage->pool;
    g_free(stage);
    return pool_stop(state);
}

static json_t *hold(Stage *stage, double seconds, GError **error) {
    return stage->side->contest(stage->side, &stage->target, stage->request, stage->files,
                                time_after(g_get_monotonic_time(), seconds), error);
}

static void assert_arrived(const Stage *stage, const json_t *reply) {
    static const char *const FILES[][2] = {
        {"model", MODEL}, {"weights", WEIGHTS}, {"sample", "elsewhere/empty.npz"}};
    for (size_t i = 0; i < G_N_ELEMENTS(FILES); i++) {
        g_autofree char *expected = checksum_of(stage->pool->folder, FILES[i][1]);
        assert_string_equal(row_text(reply, FILES[i][0]), expected);
    }
    assert_true(row_flag(reply, "inside") && row_flag(reply, "same_dim"));
    assert_true(row_number(reply, "third") == 1.0 / 3);
    assert_true(row_number(reply, "seconds_left") > 0 && row_number(reply, "seconds_left") < 100);
}

static json_t *hold_well(Stage *stage) {
    g_autoptr(GError) error = NULL;
    json_t *reply = hold(stage, 100, &error);
    assert_no_error(error);
    assert_arrived(stage, reply);
    return reply;
}

static void assert_fails(Stage *stage, double seconds, int status, const char *words) {
    g_autoptr(GError) error = NULL;
    assert_null(hold(stage, seconds, &error));
    assert_contains(error->message, words);
    assert_int_equal(error->code, status);
}

static void ask_for(const Stage *stage, const char *mischief) {
    g_free(scratch_write(stage->pool->folder, mischief, ""));
}

static void test_files_travel_once_and_whole(void **state) {
    Stage *stage = *state;
    g_free(write_noise(stage->pool->folder, WEIGHTS, MESSAGE_BYTES + 12345, 4));
    g_autofree char *plans = g_strnfill(PIECE_BYTES * 2 + 1, 'p');
    json_object_set_new(stage->request, "plans", json_string(plans));
    g_autoptr(json_t) first = hold_well(stage);
    assert_int_equal(row_integer(first, "plan_bytes"), strlen(plans));
    begin_job(stage);
    g_autoptr(json_t) second = hold_well(stage);
    assert_true(row_same(first, second, "inode"));
    g_free(write_noise(stage->pool->folder, WEIGHTS, 77, 5));
    json_decref(hold_well(stage));
    g_autofree char *left =
        outcome_text(run_program(stage->pool->folder, "find", "store", "cache", "-size", "+1M",
                                 "-path", "store/*", "-o", "-name", "contest-*"));
    assert_string_equal(left, "");
}

static void test_errors_leave_the_worker_serving(void **state) {
    Stage *stage = *state;
    ask_for(stage, "refuse-once");
    assert_fails(stage, 100, HONE_UNSUPPORTED, "on the worker");
    json_t *source = json_object_get(stage->request, "source");
    json_object_set_new(source, "needs_ops", json_true());
    assert_fails(stage, 100, HONE_UNSUPPORTED, "--op defines");
    json_object_del(source, "needs_ops");
    g_ptr_array_add(stage->files, g_build_filename(stage->pool->folder, "absent", NULL));
    assert_fails(stage, 100, HONE_IO, "absent");
    g_ptr_array_set_size(stage->files, 3);
    stage->observer.interrupted = true;
    assert_fails(stage, 100, HONE_INTERRUPTED, "interrupted");
    stage->observer.interrupted = false;
    json_decref(hold_well(stage));
}

static gpointer hold_aside(gpointer stage) {
    return hold(stage, 100, NULL);
}

/* Returns once the first worker is frozen in the middle of the contest. */
static GThread *start_and_freeze(Stage *stage) {
    ask_for(stage, "freeze-once");
    GThread *tuner = g_thread_new("tuner", hold_aside, stage);
    assert_true(waitpid(stage->workers[0].pid, NULL, WUNTRACED) > 0);
    return tuner;
}

static void assert_finishes(const Stage *stage, GThread *tuner) {
    g_autoptr(json_t) reply = g_thread_join(tuner);
    assert_non_null(reply);
    assert_arrived(stage, reply);
}

static void test_a_killed_worker(void **state) {
    Stage *stage = *state;
    GThread *tuner = start_and_freeze(stage);
    kill(stage->workers[0].pid, SIGKILL);
    start_worker(stage);
    assert_finishes(stage, tuner);
    g_autofree char *left =
        outcome_text(run_program(stage->pool->folder, "find", "cache", "-name", "contest-*"));
    assert_string_equal(left, "");
}

static void test_a_model_that_kills_every_worker(void **state) {
    Stage *stage = *state;
    ask_for(stage, "kill");
    for (int i = 0; i < MOST_DELIVERIES; i++)
        start_worker(stage);
    assert_fails(stage, 100, HONE_FAILED, "was given to 3 workers");
}

static void test_a_server_that_lost_its_store(void **state) {
    Stage *stage = *state;
    GThread *tuner = start_and_freeze(stage);
    process_finish(&stage->pool->server, true);
    assert_succeeds(run_program(stage->pool->folder, "rm", "-r", "store"));
    kill(stage->workers[0].pid, SIGKILL);
    pool_start_server(stage->pool);
    start_worker(stage);
    assert_finishes(stage, tuner);
}

static void test_a_late_answer_is_not_the_next_contests(void **state) {
    Stage *stage = *state;
    GThread *tuner = start_and_freeze(stage);
    stage->observer.interrupted = true;
    assert_null(g_thread_join(tuner));
    stage->observer.interrupted = false;
    assert_fails(stage, 0.2, HONE_INTERRUPTED, "the time ran out");
    kill(stage->workers[0].pid, SIGCONT);
    g_free(write_noise(stage->pool->folder, MODEL, 1000, 6));
    begin_job(stage);
    json_decref(hold_well(stage));
    g_autoptr(json_t) status = client_status(stage->client, NULL);
    assert_int_equal(row_integer(json_array_get(json_object_get(status, "queues"), 0), "waiting"),
                     0);
}

/* As tuners that were killed leave them: one of another job, and one of an earlier run of this. */
static void test_contests_whose_tuner_has_gone(void **state) {
    Stage *stage = *state;
    g_autoptr(Link) link = link_open(stage->pool->folder, TUNER, NULL);
    g_autoptr(natsSubscription) orders = NULL;
    assert_int_equal(natsConnection_SubscribeSync(&orders, link->connection, ORDER_SUBJECTS ">"),
                     0);
    assert_int_equal(natsConnection_Flush(link->connection), 0);
    json_decref(hold_well(stage));
    g_autoptr(natsMsg) order = NULL;
    assert_int_equal(natsSubscription_NextMsg(&order, orders, 60000), 0);
    g_autofree char *foreign = g_strconcat(natsMsg_GetSubject(order), "-other", NULL);
    const char *subjects[] = {foreign, natsMsg_GetSubject(order)};
    for (size_t i = 0; i < G_N_ELEMENTS(subjects); i++)
        assert_int_equal(js_Publish(NULL, link->jetstream, subjects[i], natsMsg_GetData(order),
                                    natsMsg_GetDataLength(order), NULL, NULL),
                         0);
    g_free(write_noise(stage->pool->folder, MODEL, 1000, 7));
    json_decref(hold_well(stage));
}

static bool fetch_zeros(void *count, G_GNUC_UNUSED int64_t part, const json_t *label, FILE *file,
                        G_GNUC_UNUSED GError **error) {
    ++*(int *)count;
    return fprintf(file, "%0*d", (int)row_integer(label, "bytes"), 0) > 0;
}

/* How many fetches it takes to have a file of 100 bytes in a depot of 250; -1 if it is refused. */
static int count_fetches(const char *cache, const char *name, char digit) {
    g_autofree char *digest = g_strnfill(64, digit);
    g_autoptr(json_t) files =
        json_pack("[{ss si ss}]", "name", name, "bytes", 100, "digest", digest);
    int count = 0;
    g_autoptr(Layout) layout = depot_lay_out(cache, 250, files, fetch_zeros, &count, NULL);
    return layout ? count : -1;
}

static void test_the_depot_is_bounded_and_closed(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) cache = scratch_new();
    static const char *const NAMES[] = {"../x", "/x", "a/../../x", "%2e%2e/x", "a%00", "", "a/"};
    for (size_t i = 0; i < G_N_ELEMENTS(NAMES); i++)
        assert_int_equal(count_fetches(cache, NAMES[i], 'a'), -1);
    assert_int_equal(count_fetches(cache, "x", '.'), -1);
    assert_int_equal(count_fetches(cache, "x", 'a'), 1);
    assert_succeeds(run_program(cache, "sh", "-c", "touch -d '1 hour ago' models/a*"));
    assert_int_equal(count_fetches(cache, "x", 'b'), 1);
    assert_int_equal(count_fetches(cache, "x", 'c'), 1);
    assert_int_equal(count_fetches(cache, "y/z", 'b'), 0);
    assert_int_equal(count_fetches(cache, "x", 'a'), 1);
    g_autoptr(json_t) manifest = json_pack("{s{s{ss}}}", "request", "source", "path", "%2Fx.onnx");
    assert_null(parcel_unpack(manifest, cache, NULL));
}

#define stage_test(function) cmocka_unit_test_setup_teardown(function, set_stage, clear_stage)

int main(void) {
    const struct CMUnitTest tests[] = {
        stage_test(test_files_travel_once_and_whole),
        stage_test(test_errors_leave_the_worker_serving),
        stage_test(test_a_killed_worker),
        stage_test(test_a_model_that_kills_every_worker),
        stage_test(test_a_server_that_lost_its_store),
        stage_test(test_a_late_answer_is_not_the_next_contests),
        stage_test(test_contests_whose_tuner_has_gone),
        cmocka_unit_test(test_the_depot_is_bounded_and_closed),
    };
    return run_side_by_side(tests, G_N_ELEMENTS(tests));
}
