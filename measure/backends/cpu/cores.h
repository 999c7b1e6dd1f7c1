/* Turns on the cores, so that jobs which share a build cache never build or time at once. */
#pragma once

#include "base/observer.h"

typedef struct Cores Cores;

/* The cores that this process may use, with their locks in `folder`. */
Cores *cores_open(const char *folder, const Observer *observer, GError **error);
void cores_close(Cores *cores);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Cores, cores_close)

/* Waits for a turn, and says so the first time. Fails with HONE_INTERRUPTED when interrupted, or at
 * the deadline, which is on the monotonic clock. */
bool cores_take(Cores *cores, int64_t deadline, GError **error);
void cores_release(Cores *cores);

/* Whether another job waits for one that this has taken. */
bool cores_are_wanted(const Cores *cores);
