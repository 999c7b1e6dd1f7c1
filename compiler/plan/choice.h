/* Which schedule a workload gets, and why. */
#pragma once

#include "db/db.h"
#include "schedules/schedule.h"

typedef enum { SOURCE_TUNED, SOURCE_NEAREST, SOURCE_DEFAULT } ScheduleSource;

typedef struct {
    Schedule schedule;
    ScheduleSource source;
    bool stale;        /* measured with another compiler or version of the template */
    bool default_only; /* a job measured its default, and nothing else */
    bool settled;      /* handed out, so it may change no more */
    char *note; /* what else the user should know, such as why a record did not apply; or NULL */
} Choice;

typedef struct Chooser Chooser;

/* Borrows its arguments. `records` and `observer` may be NULL. */
Chooser *chooser_new(Db *records, const Target *target, int threads, const char *compiler,
                     const Observer *observer);
void chooser_free(Chooser *chooser);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Chooser, chooser_free)

/* Fills in a choice for each size of one layer. Those that are not tuned pack their weights as the
 * others do where they can, since each packing is a copy in memory. Choices belong to the chooser,
 * and equal workloads always get the same one. */
bool chooser_pick(Chooser *chooser, const Workload *workloads, int count, const Choice **choices,
                  GError **error);

const char *schedule_source_name(ScheduleSource source);
