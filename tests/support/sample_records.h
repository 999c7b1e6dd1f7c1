/* Made-up measurements of real schedules, for tests of the records. */
#pragma once

#include "db/query.h"
#include "tests/support/commands.h"

#define SAMPLE_TARGET "x86-64-v3"
#define SAMPLE_CONV "conv2d n=1 h=8 w=8 c=8 f=8 kernel=3x3"
#define SAMPLE_DENSE "dense m=64 n=96 k=128"
#define SAMPLE_KERNEL "kernel blur N=64"

/* Opens hone.db in the folder for writing. */
Db *sample_open(const Scratch *folder);

/* A good trial of a user's kernel, which borrows the knobs. Its default takes one second. */
Trial sample_trial(const char *workload, json_t *knobs, double seconds);

/* Adds sample_trial with the knobs that the JSON spells, as a trial and perhaps as the winner. */
void sample_add(Db *db, const char *workload, int64_t job, const char *knobs, double seconds,
                bool wins);

/* A job of `count` trials of a workload's own template, of which the last fails and the one before
 * it wins, taking `seconds`. Stops at the first error. */
bool sample_job(Db *db, const char *workload, int threads, int count, double seconds,
                GError **error);

/* The one number that a query gives. */
int64_t sample_count(Db *db, const char *sql);

/* Fails the test unless hone.db in the folder opens and passes SQLite's checks. */
void assert_intact(const Scratch *folder);

/* Runs a program's SQL on a file, as a user of sqlite3 would. */
void run_sql(const char *path, const char *sql);

char *file_checksum(const char *path);

/* Fails the test unless the command exits with `status` and says `part` on standard error. */
void assert_refused(Outcome outcome, int status, const char *part);

/* Trials 1-4 and 5-9 are jobs 1 and 2 on a dense layer; 10-12 and 13-15 are jobs 3 and 4 on a
 * convolution, at one thread and at two. The last trial of each job fails. */
Scratch *sample_folder(void);
