/* A process of runner/hone_opencl_runner.c, which keeps OpenCL and its faults out of ours. */
#pragma once

#include "measure/cache.h"
#include "measure/process.h"
#include "measure/toolchain.h"

/* A folder in the cache for one such process. The driver keeps its own cache there, which would
 * otherwise grow in the user's home with every trial. Starts as zeros. */
typedef struct {
    char *path;
    CacheHold hold;
} Workplace;

/* Removes what it had, and makes an empty one. */
bool workplace_renew(Workplace *place, const Toolchain *toolchain, GError **error);
void workplace_clear(Workplace *place);

/* `launch` lacks an environment, and its argv lacks the program. */
bool helper_spawn(Toolchain *toolchain, const Workplace *place, Launch launch, Process *process,
                  GError **error);

/* One that answers messages on a socket. Starts as zeros. */
typedef struct {
    Process process;
    int socket;
    Workplace place;
    GString *said; /* on its standard error */
} Helper;

bool helper_start(Helper *helper, Toolchain *toolchain, const char *const *arguments,
                  GError **error);
void helper_stop(Helper *helper);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Helper, helper_stop)

/* Waits a moment for any of those that are running to answer or to end; NULL if none has. */
Helper *helpers_poll(Helper *helpers, int count);

/* NULL, or else how it ended instead of answering. It is then stopped. */
char *helper_receive(Helper *helper, void *reply, size_t bytes);
