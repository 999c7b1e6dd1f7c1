/* Processes that build kernels side by side, into binaries in the cache. They are kept from one
 * order to the next, since starting a driver's compiler costs several builds. */
#pragma once

#include "measure/backends/backend.h"
#include "schedules/device/code.h"

typedef struct Builders Builders;

/* `position` is that of the device on this machine. */
Builders *builders_new(Device *device, int position);
void builders_free(Builders *builders);

/* A kernel's binary is FOLDER/DIGEST ENDING. */
const char *builders_folder(const Builders *builders);
const char *builders_ending(const Builders *builders);

/* Builds every kernel of those codes that is not cached. A code with a kernel that does not build
 * sets its Build's `problem`, and one that has a problem already is passed over. */
bool builders_build(Builders *builders, DeviceCode *const *codes, Build *builds, int count,
                    GError **error);
