/* What the parts of a job share. A cost is a schedule's time over the default schedule's. */
#pragma once

#include "db/db.h"
#include "tuner/job/job.h"
#include "tuner/search/search.h"

#include <math.h>

/* Where one of the job's settings is measured. */
typedef struct {
    const Target *target;
    int threads;
    const JobInput *inputs;
    int parallelism; /* builds at once, on one machine */
    int machines;
    bool has_peaks;
    int64_t peaks_after; /* those of a busy machine are measured again, but not before then */
} Platform;

/* The search of one template. A workload's searches compete for its trials. */
typedef struct {
    const Template *template;
    char *version;
    Space *space;
    Search *strategy;
    GHashTable *stored; /* the Config of each trial that is in the records, and not stale */
    GHashTable *builds; /* those that this job has ordered, as config_build gives them */
    double best;
    int64_t trials, awaited;
    bool exhausted;
} TemplateSearch;

typedef struct {
    TemplateSearch *search;
    Config config;
    double cost;
} Entry;

/* Why a trial is measured, as in a Proposal. */
typedef struct {
    const char *chosen_by;
    double predicted;
} Reason;

#define BECAUSE(word) ((Reason){(word), NAN})

/* A trial that broke a limit. */
typedef struct {
    Entry entry;
    double value, excess; /* of its objective, and as goal_excess gives */
} Breach;

enum { MAX_LEADERS = MAX_CONTESTANTS - 1 };

/* One workload at one platform. */
typedef struct {
    Problem problem;
    char *text, *brief; /* the workload's spelling, for the records and for people */
    Platform *platform;
    char *compiler, *flags;                 /* as its records name them */
    TemplateSearch searches[MAX_TEMPLATES]; /* the default schedule is the start of the first */
    int search_count;
    bool cold;

    double default_seconds; /* 0 until known */
    double quiet_seconds;   /* the same, by the last timing that was not busy */
    bool default_recorded;
    double setup_seconds; /* what turning to it takes */

    /* Of a command, whose cost says nothing of how long it runs. */
    double default_run_seconds, leader_run_seconds;
    double build_in_trials; /* how many trials take as long as a build; 0 until known */
    json_t *default_metrics, *champion_metrics;
    bool default_is_barred; /* it breaks a limit: it is still the yardstick, but cannot win */
    GArray *breaches;       /* of Breach */

    Entry anchor;   /* what candidates take turns with: the default, until one is far quicker */
    Entry champion; /* the recorded best; the default at an infinite cost while nothing may win */
    Entry leaders[MAX_LEADERS]; /* the best trials other than the default, best first */
    int leader_count;
    TemplateSearch *urgent; /* holds an old best that must be measured again */
    bool rematch;           /* its best was timed on a busy machine, and races before all else */
    bool champion_is_quiet; /* ... or was not, and is not stale */
    bool champion_is_busy;
    bool unraced;   /* has trials that no race has followed, and that call for one */
    bool had_final; /* in this job */
    bool closed;    /* has no time left to explore, until the races are over */
    bool has_transferred;

    /* Of Entry: trials that were cut short, or whose failure may pass. Those that failed in this
     * job cost INFINITY. */
    GArray *retries;
    double retry_after; /* of its `spent` */

    GArray *tries;  /* of Entry: those of --try that are not yet ordered */
    GArray *doubts; /* of Entry: earlier jobs' trials on a busy machine, best first */
    double doubts_after;

    int64_t trials, awaited;     /* in this job: those stored, and those ordered but not yet */
    int64_t builds;              /* that its searches were allowed */
    int64_t builds_done;         /* by all machines, each of which needs its own */
    double trial_seconds;        /* lately, with builds; 0 until known */
    bool timing_default, racing; /* such an order is out */
    int64_t trials_without_gain;
    double weight, spent, spent_at_race;
    char *failure; /* why it cannot be tuned */
} Tuning;

typedef struct {
    const JobOptions *options;
    const Observer *observer;
    Db *db;
    int64_t id;
    Workers *workers;
    Platform *platforms; /* one for each setting */
    GPtrArray *tunings;  /* of Tuning */
    GHashTable *by_key;
    GPtrArray *models; /* of Model: see models.h */
    bool models_raced; /* their plans stand on the bests, so no more of those may change */

    int64_t deadline, trials, awaited;
    int64_t most_trials;   /* 0 for no limit */
    int64_t recovered;     /* those of its trials that came in answers which nothing awaited */
    double build_seconds;  /* of a build on each core at once */
    double search_seconds; /* spent fitting and proposing */
    int64_t last_busy_notice;
    json_t *failures; /* {status, message, count} by cause */
    json_t *tried;    /* what became of the settings of --try */
} Job;

/* An order, with what its report will mean to the job. */
typedef struct {
    Order order; /* first, so that an order leads to its batch */
    Job *job;
    Tuning *tuning;
    Entry entries[LARGEST_ORDER];
    Reason reasons[LARGEST_ORDER];
    int settled;   /* trials that have been dealt with */
    int finalists; /* of the final that follows a heat */
    bool is_retry, has_doubts, has_tries, has_stalled;
    double charged; /* to the tuning's time, in advance */
} Batch;

/* tuning.c */

Tuning *job_find_tuning(const Job *job, const Workload *workload, const Platform *platform);
Tuning *job_add_tuning(Job *job, const Task *task, Platform *platform, GError **error);
void tuning_free(gpointer tuning);

RecordKey tuning_key(const Tuning *tuning);
Entry tuning_default(Tuning *tuning);
bool tuning_champion_is_default(Tuning *tuning);

/* Leaves it with the default as its champion. */
void tuning_dethrone(Tuning *tuning);

/* NULL unless it is a command. */
const Goal *tuning_goal(const Tuning *tuning);

bool entries_equal(const Entry *a, const Entry *b);

/* Tells the search, and keeps the leaders. A failure costs INFINITY. */
void tuning_learn(Tuning *tuning, Entry entry);

/* Notes the default's time. One from a busy machine serves only while there is no other. */
void tuning_time_default(Tuning *tuning, double seconds, bool busy);

/* NULL if it has no template of that name. */
TemplateSearch *tuning_find_search(Tuning *tuning, const char *template);

/* Of one call at that cost, with its warm-up. */
double tuning_turn_seconds(const Tuning *tuning, double cost);

/* The time of the champion; NAN if nothing may win. */
double tuning_best_seconds(const Tuning *tuning);

/* The lowest cost believed. */
double tuning_cost(const Tuning *tuning);

/* history.c */

/* Learns the stored trials and best. Those of another compiler or template version only suggest. */
bool history_load(Job *job, Tuning *tuning, GError **error);

/* Asks the records, which another job may have added to. */
bool history_has_best(const Job *job, const Tuning *tuning, bool *found, GError **error);

/* Whether it was measured as this job would measure it. */
bool trial_is_fresh(const Tuning *tuning, const TemplateSearch *search, const Trial *trial);
double trial_cost(const Trial *trial);

/* transfer.c */

/* Gives the searches what was found for similar workloads, other threads and other machines. */
bool transfer_load(Job *job, Tuning *tuning, GError **error);

/* batch.c */

/* Free it with g_free. */
Batch *batch_new(Job *job, Tuning *tuning, OrderKind kind);
void batch_add(Batch *batch, Entry entry, Reason reason);

/* Records what is new in an order's report, which may be unfinished. An OrderListener. */
bool batch_record(Order *order, GError **error);

/* Draws every conclusion from the report, of which one may be the tuning's `failure`. */
bool batch_settle(Batch *batch, GError **error);

/* recording.c */

/* These take the times of one contestant of a race, whose first was the default. A quiet trial
 * replaces a busy one, if there is one. */
bool record_trial(const Batch *batch, Entry entry, Reason reason, const Measurement *result,
                  int contestant, GError **error);
bool record_quiet_trial(const Batch *batch, Entry entry, const Measurement *result, int contestant,
                        GError **error);
bool record_best(const Batch *batch, Entry entry, const Measurement *result, int contestant,
                 GError **error);

/* How many more may be ordered. */
int64_t job_trials_left(const Job *job);

/* progress.c */

void job_show_progress(const Job *job, const Tuning *tuning);

/* explore.c */

bool tuning_is_exhausted(const Tuning *tuning);

/* The most that may be ordered. */
typedef struct {
    int orders;
    int order_size;
    double order_seconds; /* that an order should last, if its size allows */
    int64_t trials;
    bool builds; /* new ones, where the old ones have settings left to try */
} Allowance;

/* Adds batches of the trials that one of the searches proposes, or one that is tried again; perhaps
 * none. */
bool explore(Job *job, Tuning *tuning, Allowance allowance, GPtrArray *batches, GError **error);

/* doubts.c */

/* Once the history is loaded: puts them in order, and says what will be measured again. */
void doubts_announce(const Job *job, Tuning *tuning);
bool doubts_are_due(const Tuning *tuning);
Batch *doubts_order(Job *job, Tuning *tuning, Allowance allowance);

/* For each result of such a batch, and then once its time has been charged. */
bool doubts_record(Batch *batch, int index, GError **error);
void doubts_settle(const Batch *batch);

/* tries.c */

/* Fails on a setting that fits no workload. */
bool tries_read(Job *job, GError **error);

/* Once the history is loaded: how many trials it takes to measure them all. */
int64_t tries_least_trials(const Job *job);
Batch *tries_order(Job *job, Tuning *tuning, Allowance allowance);
void tries_note(const Batch *batch, Entry entry, const Measurement *result);

/* limits.c */

/* Both do nothing unless the metrics, which may be NULL, break a limit. */
void limits_note(Tuning *tuning, Entry entry, const json_t *metrics);
void limits_note_default(Tuning *tuning, const json_t *metrics);

/* Tells the search of them afresh, as they stand against the best. */
void limits_teach(const Tuning *tuning);

/* finals.c */

/* The leaders race in a heat; then the best `finalists` of them as they would ship, with the
 * champion and the default. Gives the heat, or the final if there is to be no heat. */
Batch *finals_begin(Job *job, Tuning *tuning, int finalists);

/* What follows a settled batch: a heat's final, or else NULL. */
Batch *finals_follow(const Batch *batch);

bool finals_settle(Batch *batch, GError **error);
double finals_seconds(const Job *job, const Tuning *tuning, int finalists);
int finals_size(const Job *job, const Tuning *tuning);

/* Whether its calls are so long, for the job's time, that only a likely gain is worth a race. */
bool finals_are_dear(const Job *job, const Tuning *tuning);

/* budget.c */

/* The least that a workload is given at a time. */
static const double VISIT_SECONDS = 1;

/* Sets the weights, from the times of the defaults. */
void budget_weigh(Job *job);

bool budget_is_open(const Job *job, const Tuning *tuning);

/* How many more trials a job without limits takes, if none of them gains. */
double budget_trials_to_plateau(const Job *job);

/* Whose turn it is among the tunings of a target; NULL if none has any use for one. */
Tuning *budget_choose(const Job *job, const Target *target);

/* Its part of the time, among the tunings of its target that are open. */
double budget_share(const Job *job, const Tuning *tuning);

/* When exploring must end, if `next` is to have a final race too. */
int64_t budget_closing_time(const Job *job, const Tuning *next);

/* When the final races must end. */
int64_t budget_last_moment(const Job *job);

/* Whether it should race now, in the midst of exploring. */
bool budget_race_is_due(const Job *job, const Tuning *tuning);

/* With few trials to share, a workload gets one batch at a time. */
bool budget_is_tight(const Job *job);

/* The tunings, most important first. */
GPtrArray *budget_ranking(const Job *job);

/* dispatch.c */

/* Until the time, the trials or the spaces run out. */
bool dispatch_spend(Job *job, GError **error);

/* recovery.c */

/* Stores the trials of an answer that nothing awaited, unless they are stored already. Those past
 * the job's limit are left with the workers. */
bool recover_trials(Job *job, json_t *stray, GError **error);

/* summary.c */

json_t *summary_make(const Job *job, const char *status);
