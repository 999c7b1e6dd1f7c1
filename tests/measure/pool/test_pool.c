/* hone pool, hone worker and hone tune --pool, as users run them. */
#include "measure/pool/worker.h"
#include "tests/support/pool.h"
#include "tests/support/simulation.h"

#include <glib/gstdio.h>
#include <string.h>

#define DENSE "dense m=9 n=24 k=70 bias=1 act=relu"

/* A refusal must come within ten seconds. */
#define spawn_hone(pool, ...) pool_spawn(pool, "timeout", "10", "hone", __VA_ARGS__)

static void assert_refused(Process *process, int status, const char *words) {
    g_auto(Outcome) outcome = await_end(process);
    assert_contains(outcome.err, words);
    assert_int_equal(outcome.status, status);
}

static json_t *read_json(const TestPool *pool, const char *name) {
    g_autofree char *path = g_build_filename(pool->folder, name, NULL);
    return json_load_file(path, 0, NULL);
}

static json_t *field_of(const TestPool *pool, const char *name, const char *field) {
    g_autoptr(json_t) json = read_json(pool, name);
    return json_incref(json_object_get(json, field));
}

static size_t count_where(const json_t *rows, const char *field, const char *value) {
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(rows); i++)
        count +=
            !g_strcmp0(json_string_value(json_object_get(json_array_get(rows, i), field)), value);
    return count;
}

static void test_init_keeps_its_secrets(void **state) {
    TestPool *pool = *state;
    static const char ODD[] = "a \"b\" \\$c\n# é";
    assert_succeeds(run_hone(pool->folder, "pool", "init", ODD));
    g_autofree char *folder = g_build_filename(pool->folder, ODD, NULL);
    g_autofree char *open = outcome_text(run_program(folder, "find", ".", "-perm", "/077"));
    assert_string_equal(open, "");
    assert_succeeds(run_program(folder, "grep", "-q", "^listen: \"127.0.0.1:", "server.conf"));
    /* This only checks the file, which includes loading the key that it names. */
    g_autofree char *configuration = g_build_filename(ODD, "server.conf", NULL);
    assert_succeeds(await_end(pool_spawn(pool, "nats-server", "-t", "-c", configuration)));

    g_autoptr(json_t) before = read_json(pool, "worker.json");
    assert_refused(spawn_hone(pool, "pool", "init", "."), 1, "would lock its users out");
    g_autoptr(json_t) after = read_json(pool, "worker.json");
    assert_true(json_equal(before, after));
    assert_refused(spawn_hone(pool, "pool", "init", "new", "--listen", "4222"), 2, "HOST:PORT");
    assert_refused(spawn_hone(pool, "pool", "init", "new", "--listen", "a\"b:1"), 2, "HOST:PORT");
    assert_refused(spawn_hone(pool, "pool", "init"), 2, "name the folder");
    assert_refused(spawn_hone(pool, "pool", "start"), 2, "init and status");
    assert_refused(spawn_hone(pool, "worker", "--pool", ".", "--memory", "4"), 2, "--memory takes");
}

static void assert_both_refused(TestPool *pool, const char *field, json_t *value,
                                const char *words) {
    pool_edit(pool, "tuner.json", field, json_incref(value), "t.json");
    pool_edit(pool, "worker.json", field, value, "w.json");
    assert_refused(spawn_hone(pool, "tune", DENSE, "--pool", "t.json"), 1, words);
    assert_refused(spawn_hone(pool, "worker", "--pool", "w.json"), 1, words);
}

static void test_a_failed_connection_names_its_cause(void **state) {
    TestPool *pool = *state;
    assert_succeeds(run_hone(pool->folder, "pool", "init", "other"));
    assert_both_refused(pool, "password", json_string("wrong"), "refused the credentials");
    assert_both_refused(pool, "password", json_string(""), "refused the credentials");
    assert_both_refused(pool, "certificate", field_of(pool, "other/tuner.json", "certificate"),
                        "did not prove itself with the certificate");
    assert_both_refused(pool, "certificate", json_string(""), "certificate");
    assert_both_refused(pool, "user", json_string("root"), "the user must be");
    assert_both_refused(pool, "pasword", json_string(""), "pasword");
    assert_refused(spawn_hone(pool, "tune", DENSE, "--pool", "server.conf"), 1, "not the JSON");
    process_finish(&pool->server, true);
    assert_both_refused(pool, "give_up_seconds", json_integer(1),
                        "cannot connect to a NATS server");
    g_autofree char *records = g_build_filename(pool->folder, "hone.db", NULL);
    assert_false(g_file_test(records, G_FILE_TEST_EXISTS));
}

static void test_a_workers_credentials_cannot_submit(void **state) {
    TestPool *pool = *state;
    assert_refused(spawn_hone(pool, "tune", DENSE, "--pool", "worker.json"), 1, "cannot submit");
    assert_refused(spawn_hone(pool, "worker", "--pool", "tuner.json"), 1, "use worker.json");

    /* The server holds to that, whatever the client. */
    g_autoptr(Link) link = link_open(pool->folder, WORKER, NULL);
    assert_non_null(link);
    assert_int_equal(natsConnection_PublishString(link->connection, ORDER_SUBJECTS "a.b", "{}"), 0);
    g_autofree char *log = await_words(&pool->server, "Publish Violation");
    assert_contains(log, ORDER_SUBJECTS "a.b");
}

static json_t *never_called(G_GNUC_UNUSED void *context, G_GNUC_UNUSED json_t *order,
                            G_GNUC_UNUSED GError **error) {
    abort();
}

static void keep_notice(void *notices, G_GNUC_UNUSED hone_event event, const char *text) {
    g_string_append(notices, text);
}

typedef struct {
    const char *folder;
    Observer observer;
} OldWorker;

static gpointer serve_as_old_version(gpointer pointer) {
    OldWorker *old = pointer;
    Target target;
    target_generic("portable", &target);
    WorkerOptions options = {.target = &target,
                             .version = "0.0.1+00000000",
                             .compiler = "cc",
                             .observer = &old->observer,
                             .measure = never_called};
    g_autoptr(Link) link = link_open(old->folder, WORKER, NULL);
    json_decref(worker_serve(link, &options, NULL));
    return NULL;
}

static void test_another_version_is_refused(void **state) {
    TestPool *pool = *state;
    g_autoptr(GString) notices = g_string_new(NULL);
    OldWorker old = {pool->folder, {.listener = keep_notice, .context = notices}};
    GThread *thread = g_thread_new("old", serve_as_old_version, &old);
    for (size_t refused = 0; !refused;) {
        g_autoptr(json_t) status =
            outcome_json(run_hone(pool->folder, "pool", "status", ".", "--json"));
        refused = count_where(json_object_get(status, "workers"), "state", "incompatible");
    }
    assert_refused(spawn_hone(pool, "tune", DENSE, "--pool", "."), 1, "runs hone 0.0.1+00000000");
    old.observer.interrupted = true;
    g_thread_join(thread);
    assert_contains(notices->str, "refused by a tuner for an incompatible version");
}

static void test_an_empty_pool(void **state) {
    assert_refused(spawn_hone(*state, "tune", DENSE, "--pool", "."), 1, "has no worker; start one");
}

static void start_worker(TestPool *pool, const char *isa) {
    g_autofree char *variable = g_strconcat("HONE_ISA=", isa, NULL);
    Process *worker = pool_spawn(pool, "env", variable, "hone", "worker", "--pool", "worker.json");
    g_free(await_words(worker, "joined the pool"));
}

static json_t *describe_target(const TestPool *pool, const char *variable) {
    return outcome_json(
        run_program(pool->folder, "env", variable, g_getenv("HONE"), "target", "--json"));
}

/* The tuner has no compiler, and the records it writes serve a compile for either target. */
static void test_one_job_tunes_two_targets(void **state) {
    TestPool *pool = *state;
    start_worker(pool, "");
    start_worker(pool, "portable");
    Process *absent = spawn_hone(pool, "tune", DENSE, "--pool", ".", "--target", "aarch64-9");
    g_autoptr(json_t) summary = outcome_json(
        run_program(pool->folder, "env", "CC=false", g_getenv("HONE"), "tune", DENSE, "--pool", ".",
                    "--target", "all", "--threads", "1", "--trials", "8", "--json"));
    assert_int_equal(json_array_size(json_object_get(summary, "tasks")), 2);
    g_autoptr(json_t) trials = outcome_json(run_hone(pool->folder, "trials", "--json"));
    g_autoptr(json_t) status =
        outcome_json(run_hone(pool->folder, "pool", "status", ".", "--json"));
    assert_int_equal(count_where(trials, "status", "ok"), 8);
    static const char *const VARIABLES[] = {"HONE_ISA=", "HONE_ISA=portable"};
    for (size_t i = 0; i < G_N_ELEMENTS(VARIABLES); i++) {
        g_autoptr(json_t) target = describe_target(pool, VARIABLES[i]);
        const char *name = json_string_value(json_object_get(target, "name"));
        assert_int_equal(count_where(trials, "target", name), 4);
        assert_int_equal(count_where(json_object_get(status, "workers"), "target", name), 1);
        assert_int_equal(count_where(json_object_get(status, "queues"), "target", name), 1);
        assert_succeeds(run_hone(pool->folder, "compile", DENSE, "--target", name, "--threads", "1",
                                 "--strict", "-o", "out"));
    }
    assert_refused(absent, 1, "no worker for the target aarch64-9, only for ");
}

/* The script fails unless it finds the files that it depends on, and only those, laid out alike. */
static void test_a_command_travels_with_its_files(void **state) {
    TestPool *pool = *state;
    start_worker(pool, "");
    g_autoptr(Scratch) desk = scratch_new();
    assert_succeeds(run_program(desk, "mkdir", "job", "data"));
    g_free(scratch_write(desk, "data/offset", "100"));
    g_free(scratch_write(desk, "job/stays_here", ""));
    g_free(scratch_write(desk, "job/job.sh",
                         "#!/bin/sh -e\n#pragma hone command job\n#pragma hone size N = 1\n"
                         "#pragma hone knob X = 9, 1..8\n#pragma hone knob T = \"a 'b'\"\n"
                         "#pragma hone build\n#pragma hone depends ../data/*\n"
                         "#pragma hone minimize cost\n#pragma hone limit x >= 4\n"
                         "test ! -e stays_here; test \"$T\" = \"a 'b'\"\n"
                         "[ $1 = run ] || exec cp ../data/offset \"$HONE_WORK\"\n"
                         "echo cost=$(($(cat \"$HONE_WORK/offset\") + N * X)) >>\"$HONE_METRICS\"\n"
                         "echo x=$X >>\"$HONE_METRICS\"\n"));
    assert_succeeds(run_program(desk, "chmod", "+x", "job/job.sh"));
    assert_succeeds(run_hone(desk, "tune", "job/job.sh", "--size", "N=2", "--pool", pool->folder));
    g_autoptr(json_t) trials = outcome_json(run_hone(desk, "trials", "--json"));
    assert_int_equal(count_where(trials, "status", "ok"), 6);
    assert_int_equal(count_where(trials, "status", "over_limit"), 3);
    g_autoptr(json_t) bests = outcome_json(run_hone(desk, "best", "--json"));
    assert_int_equal(row_integer(json_object_get(json_array_get(bests, 0), "metrics"), "cost"),
                     108);
}

/* The kernel is right only if its header, further source, size, macro, flags and data all reach the
 * worker, byte for byte. */
static void test_a_kernel_travels_whole(void **state) {
    TestPool *pool = *state;
    start_worker(pool, "");
    g_autoptr(Scratch) desk = scratch_new();
    g_free(
        scratch_write(desk, "seven.h", "/* \xA9 */ enum { SEVEN = sizeof \"caf\xE9\\n\\\\\" };\n"));
    g_free(scratch_write(desk, "more.cpp", "extern \"C\" int more() { return N * K; }\n"));
    g_free(
        scratch_write(desk, "k.c",
                      "#pragma hone source more.cpp\nint more(void);\n"
                      "#pragma hone flags -DSIGN=\\\"\xB5\\\"\n"
                      "#include \"seven.h\"\n#include <assert.h>\n#pragma hone kernel k\n"
                      "#pragma hone size N = 2\n#pragma hone knob K = 1, 2\n"
                      "#pragma hone input x f32[N]\n#pragma hone output y f32[N]\n"
                      "void k(const float *x, float *y) {\n"
                      "    assert(N == 3 && x[2] == SEVEN && MACRO == 5 && *SIGN == (char)0xB5);\n"
                      "    for (int i = 0; i < N; i++) y[i] = x[i] * more() / (3 * K);\n}\n"));
    assert_succeeds(run_python(desk, "-c", "import numpy; numpy.savez('x.npz', x=[5., 6., 7.])"));
#define TUNE_KERNEL(...)                                                                           \
    run_hone(desk, "tune", "k.c", "--size", "N=3", "-DMACRO=5", "--threads", "1", "--pool",        \
             pool->folder, __VA_ARGS__)
    assert_succeeds(TUNE_KERNEL("--inputs", "x.npz"));
    g_autoptr(json_t) trials = outcome_json(run_hone(desk, "trials", "--json"));
    assert_int_equal(count_where(trials, "status", "ok"), 2);

    g_auto(Outcome) without_data = TUNE_KERNEL("--db", "other.db");
    assert_contains(without_data.err, "x[2] == SEVEN");
    assert_int_equal(without_data.status, 1);
}

static void test_formulas_travel_in_their_spellings(void **state) {
    TestPool *pool = *state;
    start_worker(pool, "");
    g_autoptr(Scratch) desk = scratch_new();
    g_free(scratch_write(desk, "norm.formula",
                         "size N = 9\ninput X f64[N]\noutput Y = sqrt(sum[i < N](X[i] * X[i]))\n"));
    assert_succeeds(run_hone(desk, "tune", "norm.formula", "einsum aB,B a=3 B=5", "--size", "N=70",
                             "--threads", "1", "--trials", "4", "--pool", pool->folder));
    g_autoptr(json_t) best = outcome_json(run_hone(desk, "best", "--json"));
    assert_int_equal(count_where(best, "template", "nest"), 2);
}

static const char WRITE_MODELS[] =
    "import numpy, onnx, onnx.parser, onnx.numpy_helper\n"
    "for name, op in (('net', 'Relu'), ('own', 'my.Twice')):\n"
    "    model = onnx.parser.parse_model('<ir_version: 8, opset_import: [\"\": 17, \"my\": 1]>'\n"
    "        'g (float[8, 32] x) => (float[8, 32] y)'\n"
    "        '{ h = MatMul(x, w) r = %s(h) y = MatMul(r, w) }' % op)\n"
    "    weights = numpy.eye(32, dtype='f')\n"
    "    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, 'w'))\n"
    "    onnx.save(model, name + '.onnx', save_as_external_data=True, location='data/' + name)\n";

/* The tuner has no compiler, so only the worker can have timed the model. */
static void test_a_model_is_timed_whole(void **state) {
    TestPool *pool = *state;
    start_worker(pool, "");
    g_autoptr(Scratch) desk = scratch_new();
    assert_succeeds(run_program(desk, "mkdir", "data"));
    assert_succeeds(run_python(desk, "-c", WRITE_MODELS));
    assert_succeeds(run_program(desk, "env", "CC=false", g_getenv("HONE"), "tune", "net.onnx",
                                "--threads", "1", "--trials", "2", "--pool", pool->folder));
    g_autoptr(json_t) plans = outcome_json(run_hone(desk, "plans", "--json"));
    assert_true(json_array_size(plans) > 0);
    g_free(scratch_write(desk, "twice.formula",
                         "input a f32[8][32]\noutput b[i < 8][j < 32] = 2 * a[i][j]\n"));
    g_auto(Outcome) own = run_hone(desk, "tune", "own.onnx", "--op", "my.Twice=twice.formula",
                                   "--threads", "1", "--trials", "2", "--pool", pool->folder);
    assert_contains(own.err, "--op defines some of its operators");
    assert_int_equal(own.status, 0);
}

static void test_an_idle_worker_leaves(void **state) {
    g_auto(Outcome) outcome =
        await_end(pool_spawn(*state, "hone", "worker", "--pool", ".", "--idle", "0.1s"));
    assert_contains(outcome.err, "after 0 batches");
    assert_int_equal(outcome.status, 0);
}

static void test_many_workers_cover_a_table_once(void **state) {
    enum { SIDE = 24 };
    TestPool *pool = *state;
    g_autoptr(GString) text = g_string_new("a,b,time_ms\n");
    for (int a = 0; a < SIDE; a++)
        for (int b = 0; b < SIDE; b++)
            g_string_append_printf(text, "%d,%d,%d\n", a, b, 1 + abs(a - 17) + abs(b - 5));
    g_autofree char *path = scratch_write(pool->folder, "table.csv", text->str);
    g_autofree char *records = g_build_filename(pool->folder, "hone.db", NULL);
    pool_edit(pool, "tuner.json", "redeliver_seconds", json_integer(3600), "tuner.json");
    g_autoptr(GError) error = NULL;
    g_autoptr(MeasuredSpace) table = measured_space_read(path, NULL, &error);
    Simulation simulation = {pool->folder, records, table, 64, 0.002, .trials = 1000};
    g_autoptr(json_t) summary = simulate(&simulation, &error);
    assert_no_error(error);
    assert_int_equal(json_integer_value(json_object_get(summary, "trials")), SIDE * SIDE);
    assert_int_equal(json_integer_value(json_object_get(summary, "measured")), SIDE * SIDE - 1);
    g_autoptr(json_t) best = outcome_json(run_hone(pool->folder, "best", "--json"));
    g_autoptr(json_t) knobs = json_pack("{si si}", "a", 17, "b", 5);
    assert_true(json_equal(json_object_get(json_array_get(best, 0), "knobs"), knobs));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pool_test(test_init_keeps_its_secrets),
        pool_test(test_a_failed_connection_names_its_cause),
        pool_test(test_a_workers_credentials_cannot_submit),
        pool_test(test_another_version_is_refused),
        pool_test(test_an_empty_pool),
        pool_test(test_one_job_tunes_two_targets),
        pool_test(test_a_kernel_travels_whole),
        pool_test(test_a_command_travels_with_its_files),
        pool_test(test_formulas_travel_in_their_spellings),
        pool_test(test_a_model_is_timed_whole),
        pool_test(test_an_idle_worker_leaves),
        pool_test(test_many_workers_cover_a_table_once),
    };
    return run_side_by_side(tests, G_N_ELEMENTS(tests));
}
