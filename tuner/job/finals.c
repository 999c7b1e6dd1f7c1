/* Choosing a winner. The best of many noisy trials is mostly the luckiest, so trials only nominate:
 * a schedule wins by beating the holder of the record in most rounds of a fresh race. */
#include "tuner/job/state.h"

#include <math.h>

enum { DEAR_ROUNDS = 3, FEWEST_ROUNDS = 5, FINAL_ROUNDS = 9, MOST_FINALISTS = 4 };

/* Leaders further behind than this cannot be the best by bad luck alone. */
static const double WITHIN_LUCK = 1.08;

/* With weights in the cache, a smaller gain over the default often comes from leaving out a
 * prefetch, and turns into a loss as soon as they are not. */
static const double LEAST_WARM_GAIN = 0.985;

static double seconds_for_each(const Job *job) {
    return job->options->seconds ? job->options->seconds / job->tunings->len : 10;
}

static double race_seconds(const Job *job) {
    return CLAMP(0.02 * seconds_for_each(job), 0.06, 1);
}

/* A round of the anchor or the default, and so many leaders. */
static double round_seconds(const Tuning *tuning, double first_cost, int leaders) {
    return tuning_turn_seconds(tuning, first_cost) +
           leaders * tuning_turn_seconds(tuning, tuning_cost(tuning));
}

/* How many such rounds a tenth of the workload's time pays for. */
static double affordable_rounds(const Job *job, const Tuning *tuning, double first_cost,
                                int leaders) {
    return 0.1 * seconds_for_each(job) / round_seconds(tuning, first_cost, leaders);
}

bool finals_are_dear(const Job *job, const Tuning *tuning) {
    return (tuning->default_run_seconds ?: tuning->default_seconds) >= LONG_CALL_SECONDS &&
           affordable_rounds(job, tuning, 1, 1) < DEAR_ROUNDS;
}

int finals_size(const Job *job, const Tuning *tuning) {
    if (finals_are_dear(job, tuning))
        return 1;
    return seconds_for_each(job) < 20 && tuning->platform->parallelism < MOST_FINALISTS
               ? 2
               : MOST_FINALISTS;
}

static bool has_heat(const Job *job, const Tuning *tuning) {
    return affordable_rounds(job, tuning, tuning->anchor.cost, MAX_LEADERS) >= FEWEST_ROUNDS;
}

static int final_rounds(const Job *job, const Tuning *tuning, int leaders) {
    return finals_are_dear(job, tuning) ? DEAR_ROUNDS
                                        : (int)CLAMP(affordable_rounds(job, tuning, 1, leaders),
                                                     FEWEST_ROUNDS, FINAL_ROUNDS);
}

/* A champion other than the default races too, and the checks take about a round. A job's only
 * workload is still set up from its trials. */
double finals_seconds(const Job *job, const Tuning *tuning, int finalists) {
    int leaders = finalists + (tuning->champion.cost < 1 || tuning->default_is_barred);
    double first_cost = finals_are_dear(job, tuning) ? tuning->anchor.cost : 1;
    double heat = FEWEST_ROUNDS * round_seconds(tuning, tuning->anchor.cost, MAX_LEADERS);
    double final =
        (final_rounds(job, tuning, leaders) + 1) * round_seconds(tuning, first_cost, leaders);
    return (job->tunings->len > 1 ? tuning->setup_seconds : 0) +
           (has_heat(job, tuning) ? fmax(race_seconds(job), heat) : 0) +
           fmax(race_seconds(job), final) +
           job->build_seconds * ceil((double)finalists / tuning->platform->parallelism);
}

static bool is_within_luck(const Tuning *tuning, const Entry *leader) {
    return leader->cost < WITHIN_LUCK * tuning_cost(tuning);
}

/* The champion comes first, unless it is the default. */
static Batch *order_final(Job *job, Tuning *tuning, int finalists) {
    Batch *batch = batch_new(job, tuning, ORDER_FINAL);
    if (!tuning_champion_is_default(tuning))
        batch_add(batch, tuning->champion, BECAUSE("race"));
    for (int i = 0, chosen = 0; i < tuning->leader_count && chosen < finalists; i++) {
        const Entry *leader = &tuning->leaders[i];
        if (!entries_equal(leader, &tuning->champion) && is_within_luck(tuning, leader)) {
            batch_add(batch, *leader, BECAUSE("race"));
            chosen++;
        }
    }
    batch->order.plan =
        (RacePlan){final_rounds(job, tuning, batch->order.count), MAX_ROUNDS, race_seconds(job), 0};
    tuning->unraced = false;
    return batch;
}

Batch *finals_begin(Job *job, Tuning *tuning, int finalists) {
    tuning->racing = true;
    tuning->rematch = false;
    if (!has_heat(job, tuning) || tuning->leader_count < 2 ||
        !is_within_luck(tuning, &tuning->leaders[1]))
        return order_final(job, tuning, finalists);
    Batch *batch = batch_new(job, tuning, ORDER_HEAT);
    for (int i = 0; i < tuning->leader_count && is_within_luck(tuning, &tuning->leaders[i]); i++)
        batch_add(batch, tuning->leaders[i], BECAUSE("race"));
    batch->order.plan = (RacePlan){FEWEST_ROUNDS, MAX_ROUNDS, race_seconds(job), 0};
    batch->finalists = finalists;
    return batch;
}

Batch *finals_follow(const Batch *batch) {
    return batch->order.kind == ORDER_HEAT && !batch->tuning->failure
               ? order_final(batch->job, batch->tuning, batch->finalists)
               : NULL;
}

static bool drop_finalist(Batch *batch, Entry entry, const Measurement *result, GError **error) {
    observer_say(batch->job->observer, HONE_EVENT_NOTICE, "%s: a finalist is dropped (%s): %.200s",
                 batch->tuning->brief, status_name(result->status), result->message);
    entry.cost = INFINITY;
    tuning_learn(batch->tuning, entry);
    if (entries_equal(&entry, &batch->tuning->champion)) {
        tuning_dethrone(batch->tuning);
        batch->tuning->unraced |= batch->tuning->leader_count > 0;
    }
    return job_trials_left(batch->job) <= 0 ||
           record_trial(batch, entry, BECAUSE("race"), result, 0, error);
}

/* Replaces the leaders' costs with better estimates. */
static bool settle_heat(Batch *batch, GError **error) {
    const Report *report = &batch->order.report;
    Tuning *tuning = batch->tuning;
    int64_t without_gain = tuning->trials_without_gain;
    for (int i = 0, contestant = 1; i < report->done && measurement_ok(&report->race); i++) {
        if (!measurement_ok(&report->results[i])) {
            if (!drop_finalist(batch, batch->entries[i], &report->results[i], error))
                return false;
            continue;
        }
        batch->entries[i].cost = measurement_ratio(&report->race, contestant++, 0);
        tuning_learn(tuning, batch->entries[i]);
    }
    tuning->trials_without_gain = without_gain;
    return true;
}

/* The champion holds the record while it is ahead of the default. One that was proved on a quiet
 * machine does not lose it to a busy race's chance. */
static int find_holder(const Tuning *tuning, const Measurement *result, const Entry *first) {
    return tuning->default_is_barred ||
           (entries_equal(first, &tuning->champion) &&
            (measurement_ratio(result, 1, 0) < 1 || (result->busy && tuning->champion_is_quiet)));
}

static double bar_for(const Tuning *tuning) {
    if (tuning->default_is_barred)
        return INFINITY;
    return tuning->cold || tuning_goal(tuning) ? 1 : LEAST_WARM_GAIN;
}

/* The contestant that wins; 0 is the default. A challenger must cost less than `bar`. */
static int judge(const Measurement *result, int count, int holder, double bar) {
    int winner = holder;
    for (int i = 1; i <= count; i++)
        if (measurement_clearly_beats(result, i, holder) && measurement_ratio(result, i, 0) < bar &&
            measurement_ratio(result, i, winner) < 1)
            winner = i;
    return winner;
}

static bool settle_final(Batch *batch, GError **error) {
    const Report *report = &batch->order.report;
    Tuning *tuning = batch->tuning;
    Entry entries[MAX_CONTESTANTS] = {tuning_default(tuning)};
    int count = 0;
    for (int i = 0; i < report->done; i++) {
        if (measurement_ok(&report->results[i]))
            entries[++count] = batch->entries[i];
        else if (!drop_finalist(batch, batch->entries[i], &report->results[i], error))
            return false;
    }
    tuning->racing = false;
    tuning->spent_at_race = tuning->spent;
    const Measurement *result = &report->race;
    if (!measurement_ok(result)) {
        observer_say(batch->job->observer, HONE_EVENT_NOTICE,
                     "%s: the race failed (%s), so the best stands: %.200s", tuning->brief,
                     status_name(result->status), result->message);
        return true;
    }
    int winner =
        judge(result, count, count ? find_holder(tuning, result, &entries[1]) : 0, bar_for(tuning));
    return (winner == 0 && tuning->default_is_barred) ||
           record_best(batch, entries[winner], result, winner, error);
}

bool finals_settle(Batch *batch, GError **error) {
    return (batch->order.kind == ORDER_FINAL ? settle_final : settle_heat)(batch, error);
}
