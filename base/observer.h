/* How long-running library code speaks to its caller and learns that it should stop. */
#pragma once

#include "base/error.h"

#include <stdatomic.h>
#include <stdint.h>

typedef struct {
    hone_listener *listener; /* may be NULL */
    void *context;
    atomic_bool interrupted;
    hone_watcher *watcher; /* may be NULL */
    void *watcher_context;
} Observer;

/* All accept a NULL observer. */
void observer_say(const Observer *observer, hone_event event, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Of work that began at `started` on the monotonic clock, and of which the share `done` is done.
 * The time left is what the rest will take at that pace. */
void observer_progress(const Observer *observer, int64_t started, double done, const char *format,
                       ...) G_GNUC_PRINTF(4, 5);

bool observer_interrupted(const Observer *observer);
