/* The records, as tuning and compiling use them. */
#pragma once

#include "base/observer.h"
#include "base/target.h"

typedef struct Db Db;

typedef enum {
    DB_READ,  /* never writes or creates anything; a missing file reads as empty */
    DB_WRITE, /* creates the file if need be, and migrates it */
} DbMode;

Db *db_open(const char *path, DbMode mode, GError **error);
void db_close(Db *db);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Db, db_close)

/* An empty database that vanishes when closed. Errors call it `name`. */
Db *db_open_temporary(const char *name, GError **error);

/* Reports long waits for another program's lock, and lets an interruption end them. */
void db_observe(Db *db, const Observer *observer);

typedef struct {
    const char *workload; /* canonical */
    const char *target;
    int threads;
} RecordKey;

/* One measurement of one schedule. */
typedef struct {
    RecordKey key;
    double flops; /* of the workload; 0 if unknown */
    double bytes; /* of its operands */
    const char *template;
    const char *template_version;
    json_t *knobs;
    const char *compiler;
    const char *flags;
    int64_t job;
    bool cold;           /* timed with weights that come from memory */
    const char *status;  /* "ok", "build_error", "crash", "timeout", "wrong", ... */
    const char *message; /* NULL when ok */

    const char *chosen_by; /* what proposed it, in a word; may be NULL */
    json_t *metrics;       /* what a command reported, by name; NULL or null for none */
    bool busy;             /* other processes took the cores while it was timed */

    /* These are NAN, or empty, unless the status is "ok". */
    double seconds;
    double speedup;   /* the default schedule's time over this one's, timed in turn */
    double predicted; /* the speed-up that the cost model expected; NAN if it had no say */
    double noise;     /* the relative standard error of `speedup`; NAN if unknown */
    const double *samples;
    int sample_count;

    bool default_only; /* of a best that is read back: it is the default, and nothing else was tried
                        */
} Trial;

/* Visitors return false to stop early. What they are shown lasts only for the call. They
 * must not write to the database. Times and ratios are kept to nine significant digits. */
typedef bool TrialVisitor(void *context, const Trial *trial);

bool db_add_target(Db *db, const Target *target, GError **error);

/* The measured limits of a target, for rooflines: GFLOP/s of an FMA loop and GB/s from memory.
 * The highest ever given stay, since a busy machine only lowers them. They count as busy until
 * some are given that are not. */
bool db_set_peaks(Db *db, const char *target, int threads, double gflops, double gbytes, bool busy,
                  GError **error);

/* The recorded targets that this hone can compile for, as a GArray of Target. */
GArray *db_targets(Db *db, GError **error);

/* Fails, listing the recorded targets, if there is none of that name. */
bool db_find_target(Db *db, const char *name, Target *target, GError **error);

/* A job is running from db_begin_job until db_end_job or the death of its process. `command` is
 * a JSON object of its options. */
bool db_begin_job(Db *db, const json_t *command, int64_t *job, GError **error);

/* Notes that one run of `input` calls the workload `count` times, for reports by layer. */
bool db_add_job_task(Db *db, int64_t job, const char *input, const RecordKey *key, double count,
                     GError **error);

/* `status` is "done", "interrupted" or "failed"; `summary` is what `hone tune --json` prints. */
bool db_end_job(Db *db, int64_t job, const char *status, const json_t *summary, GError **error);

/* Commits the trial at once. */
bool db_add_trial(Db *db, const Trial *trial, GError **error);

/* Gives the newest busy trial of the same schedule and build, if there is one, these times. */
bool db_replace_busy_trial(Db *db, const Trial *quiet, GError **error);

/* Makes the winner of a race the key's best, in place of any earlier one, except that a busy one
 * leaves a quiet one of the same schedule and build in place. This adds no trial. */
bool db_set_best(Db *db, const Trial *winner, GError **error);

/* The newest `limit` trials of a key under one template, newest first, in time that follows the
 * limit. None of these functions shows records of other tuners. */
bool db_each_recent_trial(Db *db, const RecordKey *key, const char *template, int limit,
                          TrialVisitor *visit, void *context, GError **error);

/* The bests that match. A NULL workload or target, or 0 threads, matches any. */
bool db_each_best(Db *db, const RecordKey *pattern, TrialVisitor *visit, void *context,
                  GError **error);

/* The bests that apply on a target: for each task its own, else one under another of target_names.
 * A NULL workload, or 0 threads, matches any. */
bool db_each_best_on(Db *db, const Target *target, const char *workload, int threads,
                     TrialVisitor *visit, void *context, GError **error);
