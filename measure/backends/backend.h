/* A back end describes a kind of device, builds candidates for it and starts a runner on it.
 * Orders, checks, races and records are the same for all of them. */
#pragma once

#include "measure/measurement.h"
#include "measure/process.h"
#include "measure/toolchain.h"
#include "schedules/schedule.h"

/* The name that candidates are built under. */
#define CANDIDATE_NAME "kernel"

/* A call may take this many times the default's, plus what a busy machine might add. */
static const double SLOWEST_RATIO = 50, SPARE_SECONDS = 2;

typedef struct {
    const Schedule *schedule; /* NULL for the library of a compiled model */
    const char *library;      /* the path of its Build */
} Candidate;

typedef struct {
    int threads;
    const Observer *observer;
    const char *const *emulator; /* a command to run under, ending with NULL; may be NULL */
    bool tight; /* unaligned operands that end exactly at their guards; for testing, not timing */
    uint64_t memory; /* the most address space that a runner may take, in bytes; 0 for no limit */
} DeviceOptions;

typedef struct Backend Backend;

/* A target of this machine, ready to measure with so many threads. */
typedef struct {
    const Backend *backend;
    const Target *target;
    DeviceOptions options;
    Toolchain *toolchain; /* NULL if the back end compiles nothing */
    int64_t builds;       /* its own count, unless the toolchain builds its candidates */
    char *cache;          /* the folder */
    int64_t deadline;     /* of the present order, on the monotonic clock */
    void *state;          /* the back end's own */
} Device;

struct Backend {
    bool (*describe)(Target *target, GError **error);  /* this machine; only the CPU's */
    char *(*flags)(const Target *target, int threads); /* of its builds, for the records */

    bool (*open)(Device *device, GError **error); /* proves that it can measure */
    void (*close)(Device *device);

    /* Gives each schedule a Build with a `path` or a `problem`, as toolchain_build does. The first
     * `shipping` are in the form that ships, and the rest in the form for tuning. */
    bool (*build)(Device *device, const Schedule *schedules, int count, int shipping, Build *builds,
                  GError **error);

    /* The process speaks runner/hone_protocol.h on those two descriptors. */
    bool (*start_runner)(Device *device, int socket, int fixture, Process *process, GError **error);
    double loading_seconds; /* that it gets beyond a request's limit, which it then keeps itself */

    /* In place of that, where a candidate is a program of its own: runner_use, runner_check and
     * runner_race. */
    bool (*adopt)(Device *device, Candidate baseline, Measurement *result, GError **error);
    bool (*check)(Device *device, Candidate candidate, Measurement *result, GError **error);
    bool (*race)(Device *device, const Candidate *candidates, int count, RacePlan plan,
                 Measurement *result, GError **error);
};

/* The back end that serves a target; given NULL, the one that serves when none is named. */
const Backend *backend_for(const Target *target);

/* The one that measures a problem. */
const Backend *backend_of(const Problem *problem);

/* The target is borrowed. */
Device *device_open(const Backend *backend, const Target *target, const DeviceOptions *options,
                    GError **error);
void device_close(Device *device);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Device, device_close)

/* What the records name as a workload's compiler: a device's driver, or empty if it has none. */
char *device_compiler(Device *device, const Workload *workload, GError **error);

/* How many builds it has made that were not in a cache. */
int64_t device_build_count(const Device *device);
