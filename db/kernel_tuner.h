/* What Kernel Tuner's cache files say: a kernel on a device, and the outcome of each setting. */
#pragma once

#include "base/json.h"
#include "db/stream.h"

/* The source of such records, and the first word of their workloads. */
#define KERNEL_TUNER "kernel_tuner"

/* The result that settings are judged by. With no name, the file decides. */
typedef struct {
    const char *name;
    bool maximizes;
} Ranking;

typedef struct {
    const char *device, *kernel;
    const char *workload; /* kernel_tuner KERNEL [size=AxB] [minimize=NAME | maximize=NAME] */
    Ranking ranking;
    json_t *knobs;                /* the same names in every entry, in order */
    const char *status, *message; /* as of a trial; no message if it is "ok" */
    double score;                 /* the value of the ranking's result, if it is "ok" */
    json_t *results;              /* the entry's other members */
} CacheEntry;

/* The entry lasts only for the call. */
typedef bool CacheEntryVisitor(void *context, const CacheEntry *entry, GError **error);

/* Visits each entry, of which there must be one. `ranking` may be NULL. */
bool kernel_tuner_read(Stream *stream, const Ranking *ranking, CacheEntryVisitor *visit,
                       void *context, GError **error);

/* Appends to a JSON array the workloads that importing the file can give, by its time or by its
 * objective in either direction. */
bool kernel_tuner_list_workloads(const char *path, json_t *workloads, GError **error);

/* The entry as a trial of an export. */
json_t *kernel_tuner_trial(const CacheEntry *entry, GError **error);

bool kernel_tuner_is_workload(const char *text);

/* What a foreign record of that workload is ranked by, least first: its seconds, unless the
 * workload names one of its metrics. */
double foreign_cost(const char *workload, const json_t *record);
