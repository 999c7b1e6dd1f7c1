#include "tests/support/sample_records.h"

#include "schedules/schedule.h"

Db *sample_open(const Scratch *folder) {
    g_autofree char *path = g_build_filename(folder, "hone.db", NULL);
    g_autoptr(GError) error = NULL;
    Db *db = db_open(path, DB_WRITE, &error);
    assert_no_error(error);
    return db;
}

Trial sample_trial(const char *workload, json_t *knobs, double seconds) {
    static const double SAMPLES[] = {0.25, 0.125};
    return (Trial){.key = {workload, SAMPLE_TARGET, 1},
                   .flops = 2e9,
                   .bytes = 1e8,
                   .template = "user",
                   .template_version = "1",
                   .knobs = knobs,
                   .compiler = "cc 12",
                   .flags = "-O3",
                   .status = "ok",
                   .seconds = seconds,
                   .speedup = 1 / seconds,
                   .predicted = NAN,
                   .samples = SAMPLES,
                   .sample_count = G_N_ELEMENTS(SAMPLES)};
}

void sample_add(Db *db, const char *workload, int64_t job, const char *knobs, double seconds,
                bool wins) {
    g_autoptr(json_t) parsed = json_loads(knobs, 0, NULL);
    assert_non_null(parsed);
    Trial trial = sample_trial(workload, parsed, seconds);
    trial.job = job;
    assert_true(db_add_trial(db, &trial, NULL));
    assert_true(!wins || db_set_best(db, &trial, NULL));
}

static Config random_config(const Space *space, GRand *random) {
    Config config = {0};
    do {
        for (int i = 0; i < space->knob_count; i++)
            config.choice[i] = g_rand_int_range(random, 0, space->knobs[i].count);
    } while (!space_valid(space, &config));
    return config;
}

static bool add_trials(Db *db, const Problem *problem, Trial trial, int count, GError **error) {
    const Template *template = schedule_default(problem).template;
    g_autoptr(Space) space = template_space(template, problem);
    g_autofree char *version = template_version(template, problem);
    g_autoptr(GRand) random = g_rand_new_with_seed(trial.job);
    double fastest = trial.seconds;
    trial.template = template_name(template);
    trial.template_version = version;
    for (int i = 0; i < count; i++) {
        Config config = i ? random_config(space, random) : space->start;
        g_autoptr(json_t) knobs = config_to_json(space, &config);
        trial.knobs = knobs;
        trial.seconds = fastest * (count - 1 - i);
        trial.speedup = fastest * (count - 1) / trial.seconds;
        trial.predicted = trial.speedup * 0.9;
        trial.status = i == count - 1 ? "crash" : "ok";
        trial.message = i == count - 1 ? "killed by signal 11\nin the kernel" : NULL;
        if (!db_add_trial(db, &trial, error) || (i == count - 2 && !db_set_best(db, &trial, error)))
            return false;
    }
    return true;
}

bool sample_job(Db *db, const char *workload, int threads, int count, double seconds,
                GError **error) {
    Target target;
    Problem problem = {.target = &target, .threads = threads};
    assert_true(target_generic(SAMPLE_TARGET, &target));
    assert_true(workload_parse(workload, &problem.workload, NULL));
    g_autofree char *spelling = workload_format(&problem.workload);
    g_autoptr(json_t) command = json_pack("{s[s] si}", "input", workload, "trials", count);
    Trial trial = sample_trial(spelling, NULL, seconds);
    trial.key.threads = threads;
    trial.flops = workload_flops(&problem.workload);
    trial.bytes = workload_bytes(&problem.workload);
    return db_add_target(db, &target, error) &&
           db_set_peaks(db, target.name, threads, 100, 10, false, error) &&
           db_begin_job(db, command, &trial.job, error) &&
           db_add_job_task(db, trial.job, "net.onnx", &trial.key, 2, error) &&
           add_trials(db, &problem, trial, count, error) &&
           db_end_job(db, trial.job, "done", command, error);
}

int64_t sample_count(Db *db, const char *sql) {
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) row = sql_row(db, sql, NULL, &error);
    assert_no_error(error);
    const json_t *value = json_object_iter_value(json_object_iter(row));
    assert_true(json_is_integer(value));
    return json_integer_value(value);
}

void assert_intact(const Scratch *folder) {
    g_autoptr(Db) db = sample_open(folder);
    assert_int_equal(sample_count(db, "SELECT integrity_check = 'ok' FROM pragma_integrity_check"),
                     1);
    assert_int_equal(sample_count(db, "SELECT count(*) FROM pragma_foreign_key_check"), 0);
    assert_int_equal(sample_count(db, "SELECT ifnull(sum(trials), 0) FROM task"),
                     sample_count(db, "SELECT count(*) FROM trials"));
}

void run_sql(const char *path, const char *sql) {
    sqlite3 *handle;
    assert_int_equal(sqlite3_open(path, &handle), SQLITE_OK);
    if (sqlite3_exec(handle, sql, NULL, NULL, NULL) != SQLITE_OK)
        fail_msg("%s: %s", sql, sqlite3_errmsg(handle));
    sqlite3_close(handle);
}

char *file_checksum(const char *path) {
    g_autofree char *bytes = NULL;
    size_t size;
    assert_true(g_file_get_contents(path, &bytes, &size, NULL));
    return g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)bytes, size);
}

void assert_refused(Outcome outcome, int status, const char *part) {
    assert_contains(outcome.err, part);
    assert_int_equal(outcome.status, status);
    outcome_clear(&outcome);
}

Scratch *sample_folder(void) {
    Scratch *folder = scratch_new();
    g_autoptr(Db) db = sample_open(folder);
    assert_true(sample_job(db, SAMPLE_DENSE, 1, 4, 2e-3, NULL));
    assert_true(sample_job(db, SAMPLE_DENSE, 1, 5, 5e-4, NULL));
    assert_true(sample_job(db, SAMPLE_CONV, 1, 3, 1e-4, NULL));
    assert_true(sample_job(db, SAMPLE_CONV, 2, 3, 6e-5, NULL));
    return folder;
}
