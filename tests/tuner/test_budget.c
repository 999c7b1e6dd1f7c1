/* What a job decides, against a worker whose times are made up, so that no clock is involved. */
#include "base/json.h"
#include "db/db.h"
#include "schedules/template.h"
#include "tests/support/testing.h"
#include "tuner/job/job.h"

#include <math.h>
#include <string.h>

#define SMALL "dense m=64 n=256 k=256"
#define LARGE "dense m=128 n=256 k=256"

enum { ROUNDS = 9, SCRIPTED = 8 };

/* How the nth setting to be tried behaves. Those past the script cost 1.5. */
typedef struct {
    double in_trial, in_race; /* costs */
    int stalls;               /* its first attempts time out */
    bool wrong_as_shipped;
    int lost_rounds; /* of a race, in which it costs 1.5 */
} Setting;

typedef struct {
    Workers workers;
    Target target;
    Setting script[SCRIPTED];
    double large_seconds, small_seconds; /* of the defaults */
    double load; /* if not 0, the machine is busy, and all takes so many times as long */
    double large_trial_seconds; /* that a trial is said to take; SMALL's take 0.05 */

    Order *waiting;
    OrderKind first_kind; /* after the defaults */
    GPtrArray *tried;     /* of char: each setting's text, in order */
    int attempts[SCRIPTED], trials_of_large, trials_of_small, busy_notices;
    double last_anchor_cost, final_anchor_cost;
} Fake;

static WorkerGroup group(Workers *workers, G_GNUC_UNUSED const Target *target) {
    return (WorkerGroup){((Fake *)workers)->target, .workers = 1,       .depth = 1,
                         .parallelism = 1,          .compiler = "none", .compilers = 1};
}

static bool submit(Workers *workers, Order *order, G_GNUC_UNUSED GError **error) {
    assert_null(((Fake *)workers)->waiting);
    ((Fake *)workers)->waiting = order;
    return true;
}

static char *describe(const char *template, const json_t *knobs) {
    g_autofree char *text = json_dumps(knobs, JSON_SORT_KEYS);
    return g_strconcat(template, text, NULL);
}

static guint number_of(Fake *fake, const Schedule *schedule) {
    g_autoptr(json_t) knobs = schedule_knobs(schedule);
    g_autofree char *text = describe(template_name(schedule->template), knobs);
    guint number = fake->tried->len;
    if (!g_ptr_array_find_with_equal_func(fake->tried, text, g_str_equal, &number))
        g_ptr_array_add(fake->tried, g_steal_pointer(&text));
    return number;
}

static void add_contestant(Measurement *race, int index, double seconds) {
    race->status = STATUS_OK;
    race->rounds = ROUNDS;
    for (int round = 0; round < ROUNDS; round++)
        race->seconds[index][round] = seconds;
}

static void carry_out(Fake *fake, Order *order) {
    g_autofree char *text = workload_format(&order->baseline.problem.workload);
    bool large = strcmp(text, LARGE) == 0, trials = order->kind == ORDER_TRIALS;
    double seconds = large ? fake->large_seconds : fake->small_seconds;
    seconds *= fake->load ?: 1;
    Report *report = &order->report;
    add_contestant(&report->baseline, 0, seconds);
    if (order->kind == ORDER_HEAT || order->kind == ORDER_FINAL)
        add_contestant(&report->race, 0, seconds);
    for (int racers = 1; report->done < order->count; report->done++) {
        Measurement *result = &report->results[report->done];
        guint number = number_of(fake, &order->schedules[report->done]);
        Setting setting = number < SCRIPTED ? fake->script[number] : (Setting){0};
        add_contestant(result, 0, seconds);
        add_contestant(result, 1, seconds * (setting.in_trial ?: 1.5));
        if (trials && number < SCRIPTED && fake->attempts[number]++ < setting.stalls)
            *result = measurement_failure(STATUS_TIMEOUT, "still running");
        else if (order->kind == ORDER_FINAL && setting.wrong_as_shipped)
            *result = measurement_failure(STATUS_WRONG, "it differs");
        else if (!trials)
            add_contestant(&report->race, racers++, seconds * (setting.in_race ?: 1.5));
        for (int round = 0; !trials && round < setting.lost_rounds; round++)
            report->race.seconds[racers - 1][round] = 1.5 * seconds;
    }
    report->baseline.busy = report->race.busy = fake->load > 0;
    for (int i = 0; i < report->done; i++)
        report->results[i].busy = fake->load > 0;
    if (order->kind != ORDER_DEFAULT && !fake->first_kind)
        fake->first_kind = order->kind;
    *(large ? &fake->trials_of_large : &fake->trials_of_small) += trials ? order->count : 0;
    *(trials ? &fake->last_anchor_cost : &fake->final_anchor_cost) = order->anchor_cost;
    report->seconds = trials ? order->count * (large ? fake->large_trial_seconds : 0.05) : 0;
}

static bool collect(Workers *workers, int64_t until, Answer *answer, G_GNUC_UNUSED GError **error) {
    Fake *fake = (Fake *)workers;
    if (until && fake->waiting)
        carry_out(fake, answer->order = g_steal_pointer(&fake->waiting));
    return true;
}

static void fake_clear(Fake *fake) {
    g_clear_pointer(&fake->tried, g_ptr_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Fake, fake_clear)

static void count_notice(void *fake, G_GNUC_UNUSED hone_event event, const char *text) {
    ((Fake *)fake)->busy_notices += strstr(text, "is busy") != NULL;
}

static json_t *refuse_contest(G_GNUC_UNUSED Workers *workers, G_GNUC_UNUSED const Target *target,
                              G_GNUC_UNUSED const json_t *request,
                              G_GNUC_UNUSED const GPtrArray *files, G_GNUC_UNUSED int64_t deadline,
                              GError **error) {
    return fail_null(error, HONE_UNSUPPORTED, "it runs no models");
}

/* With `as_model` its layers are weighed by their times. */
static void tune(Fake *fake, const Scratch *folder, bool both, bool as_model, int64_t trials) {
    fake->workers =
        (Workers){.group = group, .submit = submit, .collect = collect, .contest = refuse_contest};
    fake->tried = fake->tried ?: g_ptr_array_new_with_free_func(g_free);
    fake->first_kind = ORDER_DEFAULT;
    fake->small_seconds = fake->small_seconds ?: 1e-3;
    target_generic("portable", &fake->target);
    g_autoptr(GArray) tasks = g_array_new(FALSE, TRUE, sizeof(Task));
    Workload layers[2];
    for (int i = 0; i <= both; i++) {
        assert_true(workload_parse(i ? LARGE : SMALL, &layers[i], NULL));
        g_array_append_vals(tasks, &(Task){layers[i], .count = 1}, 1);
    }
    g_autoptr(Program) model = as_model ? program_from_workloads(layers, 1 + both, NULL) : NULL;
    g_autofree char *path = g_build_filename(folder, "hone.db", NULL);
    g_autoptr(json_t) command = json_object();
    JobInput input = {"input", tasks, .program = model};
    Observer observer = {.listener = count_notice, .context = fake};
    JobOptions options = {&(JobSetting){&fake->target, 1, &input},
                          1,
                          1,
                          &fake->workers,
                          "random",
                          .started = g_get_monotonic_time(),
                          .trials = trials,
                          .db_path = path,
                          .command = command,
                          .observer = &observer};
    g_autoptr(GError) error = NULL;
    json_decref(job_run(&options, &error));
    assert_no_error(error);
}

/* Which of the settings is the recorded best; -1 for the default. */
static int winner(const Fake *fake, const Scratch *folder) {
    g_autoptr(json_t) rows = outcome_json(run_hone(folder, "best", "--json"));
    const json_t *row = json_array_get(rows, 0);
    assert_non_null(row);
    g_autofree char *text = describe(json_string_value(json_object_get(row, "template")),
                                     json_object_get(row, "knobs"));
    guint number;
    return g_ptr_array_find_with_equal_func(fake->tried, text, g_str_equal, &number) ? (int)number
                                                                                     : -1;
}

static void a_model_spends_on_the_layers_that_take_its_time(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_auto(Fake) fake = {.large_seconds = 16e-3, .large_trial_seconds = 0.05};
    tune(&fake, folder, true, true, 360);
    /* 16 times the time is 8 times the weight, less what the larger loses by gaining nothing. */
    assert_in_range(fake.trials_of_large, 4 * fake.trials_of_small, 20 * fake.trials_of_small);
}

static void the_lines_of_a_file_get_equal_time(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_auto(Fake) fake = {.large_seconds = 16e-3, .large_trial_seconds = 0.2};
    tune(&fake, folder, true, false, 300);
    assert_in_range(fake.trials_of_small, 2.5 * fake.trials_of_large, 5 * fake.trials_of_large);
}

static void the_final_race_decides(G_GNUC_UNUSED void **state) {
    static const struct {
        Setting script[SCRIPTED];
        int winner;
    } CASES[] = {
        {{{.in_trial = 0.8, 0.8}, {.in_trial = 0.9, 0.9}}, 0},
        {{{.in_trial = 0.8, 0.97}, {.in_trial = 0.83, 0.83}}, 1}, /* the best trial was luck */
        {{{.in_trial = 0.8, 1.1}, {.in_trial = 0.83, 1.02}}, -1}, /* both were */
        {{{.in_trial = 0.995, 0.995}}, -1},                       /* too slight a gain */
        {{{.in_trial = 0.8, 0.8, .lost_rounds = 4}}, -1},         /* a coin could do that */
        {{{.in_trial = 0.8, 0.8, .lost_rounds = 2}}, 0},
        {{{.in_trial = 0.8, 0.8, 0, true}, {.in_trial = 0.83, 0.83}},
         1}, /* the form that ships is checked */
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(Scratch) folder = scratch_new();
        g_auto(Fake) fake = {0};
        memcpy(fake.script, CASES[i].script, sizeof fake.script);
        tune(&fake, folder, false, false, 12);
        assert_int_equal(winner(&fake, folder), CASES[i].winner);
    }
}

static void a_champion_keeps_its_place_against_a_lucky_trial(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_auto(Fake) fake = {.script = {{.in_trial = 0.8, 0.8}, [5] = {.in_trial = 0.6, 0.85}}};
    tune(&fake, folder, false, false, 4);
    tune(&fake, folder, false, false, 8);
    assert_int_equal(fake.attempts[5], 1);
    assert_int_equal(winner(&fake, folder), 0);
}

static void
trials_pair_with_a_quicker_anchor_and_the_final_with_the_default(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_auto(Fake) fake = {
        .script = {{.in_trial = 0.7, 0.7}, {.in_trial = 0.1, 0.1}, {.in_trial = 0.08, 0.08}}};
    tune(&fake, folder, false, false, 30);
    assert_float_equal(fake.last_anchor_cost, 0.1, 1e-6);
    assert_true(fake.final_anchor_cost == 0);
    assert_int_equal(winner(&fake, folder), 2);
}

static void a_stall_is_tried_again(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_auto(Fake) fake = {.script = {{.in_trial = 0.9, 0.9, 1},
                                    {.in_trial = 0.5, 0.5, 2},
                                    {.in_trial = 0.1, 0.1, 1000}}};
    tune(&fake, folder, false, false, 300);
    assert_int_equal(winner(&fake, folder), 0);
    assert_int_equal(fake.attempts[2], 2);
    tune(&fake, folder, false, false, 100);
    assert_int_equal(winner(&fake, folder), 1);
    assert_int_equal(fake.attempts[0], 2);

    /* One that always hangs is given up in the end: two attempts, and one in each of seven jobs. */
    for (int job = 0; job < 9; job++)
        tune(&fake, folder, false, false, 1);
    assert_int_equal(fake.attempts[2], 9);
}

/* Of the best: whether it is busy, and its time. Returns how many trials are busy. */
static int assert_best(const Scratch *folder, bool busy, double seconds, size_t trials) {
    g_autoptr(json_t) best = outcome_json(run_hone(folder, "best", "--json"));
    g_autoptr(json_t) rows = outcome_json(run_hone(folder, "trials", "--json"));
    assert_int_equal(json_is_true(json_object_get(json_array_get(best, 0), "busy")), busy);
    assert_float_equal(row_number(json_array_get(best, 0), "seconds") / seconds, 1, 1e-6);
    assert_true(row_number(json_array_get(best, 0), "noise") < 1e-9);
    assert_int_equal(json_array_size(rows), trials);
    int count = 0;
    for (size_t i = 0; i < trials; i++)
        count += json_is_true(json_object_get(json_array_get(rows, i), "busy"));
    return count;
}

static void what_was_busy_is_measured_again_first(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_auto(Fake) fake = {.script = {{.in_trial = 0.8, 0.8}, {.in_trial = 1.4, 0.5}}, .load = 1000};
    tune(&fake, folder, false, false, 6);
    assert_int_equal(assert_best(folder, true, 0.8, 6), 6);
    assert_int_equal(fake.busy_notices, 1);

    /* The load had hidden the second setting. */
    fake.load = 0;
    fake.script[1].in_trial = 0.5;
    tune(&fake, folder, false, false, 8);
    assert_int_equal(fake.first_kind, ORDER_FINAL);
    assert_int_equal(assert_best(folder, false, 0.5e-3, 14), 0);
    assert_int_equal(fake.busy_notices, 1);
    assert_int_equal(winner(&fake, folder), 1);
}

static void a_busy_race_leaves_quiet_times_standing(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_auto(Fake) fake = {.script = {{.in_trial = 0.8, 0.8}, [6] = {.in_trial = 0.5, 0.5}}};
    tune(&fake, folder, false, false, 4);
    fake.load = 1000;
    fake.script[0].in_race = 1.01;
    tune(&fake, folder, false, false, 2);
    assert_int_equal(assert_best(folder, false, 0.8e-3, 6), 2);
    assert_int_equal(winner(&fake, folder), 0);

    /* A clear winner takes over, with the time that it would have on the quiet machine. */
    tune(&fake, folder, false, false, 4);
    assert_int_equal(assert_best(folder, true, 0.5e-3, 10), 6);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_model_spends_on_the_layers_that_take_its_time),
        cmocka_unit_test(the_lines_of_a_file_get_equal_time),
        cmocka_unit_test(the_final_race_decides),
        cmocka_unit_test(a_champion_keeps_its_place_against_a_lucky_trial),
        cmocka_unit_test(trials_pair_with_a_quicker_anchor_and_the_final_with_the_default),
        cmocka_unit_test(a_stall_is_tried_again),
        cmocka_unit_test(what_was_busy_is_measured_again_first),
        cmocka_unit_test(a_busy_race_leaves_quiet_times_standing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
