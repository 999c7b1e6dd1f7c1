/* Schedules as shared libraries, for the runner to load. */
#pragma once

#include "measure/backends/backend.h"

/* A Backend's `build`. */
bool candidates_build(Device *device, const Schedule *schedules, int count, int shipping,
                      Build *builds, GError **error);
