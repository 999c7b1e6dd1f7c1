#include "tests/support/simulation.h"

#include "measure/pool/client.h"
#include "measure/pool/message.h"
#include "measure/pool/worker.h"
#include "schedules/template.h"
#include "tuner/job/job.h"

#include <math.h>
#include <time.h>

enum { TRIAL_ROUNDS = 3 };

/* Of each sample, either way. The table's times are taken as milliseconds. */
static const double NOISE = 0.03, SECONDS_IN_TABLE = 1e-3;

typedef struct {
    const Simulation *simulation;
    Target target;
    char *version;
    Observer workers; /* interrupted to send them home */
    double optimum;

    GMutex lock; /* of what follows */
    GRand *random;
    int64_t started, measured, trials_to_97;
    double busy_seconds, seconds_to_97;
} World;

typedef struct {
    Operator op;
    const MeasuredSpace *table;
} TableOperator;

static const MeasuredSpace *table_of(const Problem *problem) {
    return ((const TableOperator *)problem->workload.op)->table;
}

static void add_knobs(const Problem *problem, Space *space) {
    const Space *own = table_of(problem)->space;
    for (const Knob *knob = own->knobs; knob < own->knobs + own->knob_count; knob++)
        if (knob->labels)
            space_add_word_knob(space, knob->name, (const char *const *)knob->labels, knob->count,
                                true);
        else
            space_add_knob(space, knob->name, knob->values, knob->count, true);
}

static void choose_default(Schedule *schedule) {
    const Space *space = table_of(&schedule->problem)->space;
    for (int i = 0; i < space->knob_count; i++)
        schedule->knobs[i] = config_value(space, &space->start, i);
}

static bool is_in_table(const Schedule *schedule) {
    const Space *space = table_of(&schedule->problem)->space;
    Config config = schedule_config(schedule, space);
    return space_valid(space, &config);
}

static int no_operands(G_GNUC_UNUSED const Workload *workload, G_GNUC_UNUSED Operand *operands) {
    return 0;
}

static double no_flops(G_GNUC_UNUSED const Workload *workload) {
    return 0;
}

static double look_up(const World *world, const json_t *schedule) {
    const MeasuredSpace *table = world->simulation->table;
    Config config;
    if (!config_from_json(table->space, json_object_get(schedule, "knobs"), &config, NULL))
        return INFINITY;
    return g_array_index(table->costs, double, measured_space_find(table, &config));
}

static double around_one(World *world, double spread) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&world->lock);
    return g_rand_double_range(world->random, 1 - spread, 1 + spread);
}

/* Time counts only while the job lasts. */
static void spend(World *world, double seconds) {
    g_usleep((gulong)(seconds * G_USEC_PER_SEC));
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&world->lock);
    world->busy_seconds += observer_interrupted(&world->workers) ? 0 : seconds;
}

static Measurement race(World *world, const double *costs, int count, int rounds) {
    Measurement result = {.status = STATUS_OK, .rounds = rounds};
    for (int i = 0; i < count; i++) {
        if (!isfinite(costs[i]))
            return (Measurement){.status = STATUS_CRASH, .message = "it failed in the table"};
        for (int round = 0; round < rounds; round++)
            result.seconds[i][round] = SECONDS_IN_TABLE * costs[i] * around_one(world, NOISE);
    }
    return result;
}

static Measurement try(World *world, double baseline, double cost) {
    spend(world, world->simulation->trial_seconds * around_one(world, 0.5));
    Measurement result = race(world, (double[]){baseline, cost}, 2, TRIAL_ROUNDS);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&world->lock);
    world->measured++;
    if (!world->trials_to_97 && world->optimum >= 0.97 * cost) {
        world->trials_to_97 = world->measured;
        world->seconds_to_97 = seconds_since(world->started);
    }
    return result;
}

static json_t *replay(void *context, json_t *order, G_GNUC_UNUSED GError **error) {
    World *world = context;
    int64_t start = g_get_monotonic_time();
    int kind = (int)json_integer_value(json_object_get(order, "kind"));
    const json_t *schedules = json_object_get(order, "schedules");
    const json_t *plan = json_object_get(order, "plan");
    double costs[1 + LARGEST_ORDER] = {look_up(world, json_object_get(order, "baseline"))};
    g_autofree Report *report = g_new0(Report, 1);
    report->baseline = race(world, costs, 1, TRIAL_ROUNDS);
    g_strlcpy(report->compiler, "none", sizeof report->compiler);
    for (int i = 0; i < (int)json_array_size(schedules); i++, report->done++) {
        costs[1 + i] = look_up(world, json_array_get(schedules, i));
        report->results[i] = kind == ORDER_TRIALS ? try(world, costs[0], costs[1 + i])
                                                  : (Measurement){.status = STATUS_OK};
    }
    if (kind != ORDER_TRIALS)
        spend(world, world->simulation->trial_seconds + json_number_value(json_array_get(plan, 2)));
    if (kind == ORDER_HEAT || kind == ORDER_FINAL)
        report->race = race(world, costs, 1 + report->done, MAX_ROUNDS);
    report->seconds = seconds_since(start);
    return message_write_report(report);
}

typedef struct {
    World *world;
    Link *link;
    GThread *thread;
    GError *error;
} Hand;

static gpointer work(gpointer pointer) {
    Hand *hand = pointer;
    WorkerOptions options = {.target = &hand->world->target,
                             .version = hand->world->version,
                             .compiler = "none",
                             .parallelism = 1,
                             .observer = &hand->world->workers,
                             .measure = replay,
                             .context = hand->world};
    json_decref(worker_serve(hand->link, &options, &hand->error));
    return NULL;
}

static bool hire(World *world, Hand *hands, GError **error) {
    for (Hand *hand = hands; hand < hands + world->simulation->workers; hand++) {
        *hand = (Hand){.world = world, .link = link_open(world->simulation->pool, WORKER, error)};
        if (!hand->link)
            return false;
        hand->thread = g_thread_new("worker", work, hand);
    }
    return true;
}

/* A worker's failure becomes the error, unless there is one already. */
static void dismiss(World *world, Hand *hands, GError **error) {
    world->workers.interrupted = true;
    for (Hand *hand = hands; hand < hands + world->simulation->workers && hand->link; hand++) {
        g_thread_join(hand->thread);
        link_close(hand->link);
        if (!*error && !g_error_matches(hand->error, HONE_ERROR, HONE_INTERRUPTED))
            *error = g_steal_pointer(&hand->error);
        g_clear_error(&hand->error);
    }
}

static Workers *gather(World *world, Client *client, GError **error) {
    Target found;
    Workers *workers = client_find_target(client, world->target.name, &found, error)
                           ? client_begin(client, world->simulation->db_path, error)
                           : NULL;
    while (workers && workers->group(workers, &found).workers < world->simulation->workers)
        if (!workers->collect(workers, INT64_MAX, &(Answer){0}, error))
            return NULL;
    return workers;
}

static double thread_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static json_t *run_job(World *world, Workers *workers, GError **error) {
    const Simulation *simulation = world->simulation;
    Template template = {.name = "table",
                         .add_knobs = add_knobs,
                         .choose_default = choose_default,
                         .valid = is_in_table,
                         .version = "1"};
    TableOperator own = {{.name = "kernel table",
                          .parameters = (const Parameter *[]){NULL},
                          .templates = (const Template *[]){&template, NULL},
                          .operands = no_operands,
                          .flops = no_flops},
                         simulation->table};
    g_autoptr(GArray) tasks = g_array_new(FALSE, FALSE, sizeof(Task));
    g_array_append_vals(tasks, &(Task){workload_new(&own.op), .count = 1}, 1);
    g_autoptr(json_t) command = json_object();
    JobOptions job = {.settings =
                          &(JobSetting){&world->target, 1, &(JobInput){"table", .tasks = tasks}},
                      .setting_count = 1,
                      .input_count = 1,
                      .workers = workers,
                      .seed = simulation->seed,
                      .started = world->started = g_get_monotonic_time(),
                      .seconds = simulation->seconds,
                      .trials = simulation->trials,
                      .db_path = simulation->db_path,
                      .command = command};
    double before = thread_seconds();
    json_t *summary = job_run(&job, error);
    json_object_set_new(summary, "cpu_seconds", json_real(thread_seconds() - before));
    return summary;
}

static void add_figures(const World *world, json_t *summary) {
    double available =
        world->simulation->workers * json_number_value(json_object_get(summary, "seconds"));
    bool reached = world->trials_to_97;
    json_object_update_new(
        summary, json_pack("{sf sI so? so?}", "busy", world->busy_seconds / available, "measured",
                           (json_int_t)world->measured, "seconds_to_97",
                           reached ? json_real(world->seconds_to_97) : NULL, "trials_to_97",
                           reached ? json_integer(world->trials_to_97) : NULL));
}

json_t *simulate(const Simulation *simulation, GError **error) {
    g_autofree char *version = message_version();
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)simulation->seed);
    World world = {
        .simulation = simulation, .version = version, .optimum = INFINITY, .random = random};
    g_mutex_init(&world.lock);
    target_generic("portable", &world.target);
    for (guint i = 0; i < simulation->table->costs->len; i++)
        world.optimum = fmin(world.optimum, g_array_index(simulation->table->costs, double, i));
    g_autofree Hand *hands = g_new0(Hand, simulation->workers);
    g_autoptr(Client) client =
        hire(&world, hands, error) ? client_open(simulation->pool, NULL, error) : NULL;
    Workers *workers = client ? gather(&world, client, error) : NULL;
    json_t *summary = workers ? run_job(&world, workers, error) : NULL;
    dismiss(&world, hands, error);
    g_mutex_clear(&world.lock);
    if (summary)
        add_figures(&world, summary);
    return summary;
}
