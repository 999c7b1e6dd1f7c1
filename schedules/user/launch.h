/* A user's kernel for a device: how a setting of it is built and launched. */
#pragma once

#include "schedules/device/code.h"
#include "schedules/user/kernel.h"

/* Whether the path names such a file, by its ending. */
bool device_kernel_detect(const char *path);

static inline bool declaration_is_for_device(const Declaration *declaration) {
    return declaration->grid.origin != NULL;
}

/* Fails on what only the other kind of kernel may have. */
bool launch_check(const UserKernel *kernel, const char *path, GError **error);

/* The template's `device_code`. */
DeviceCode *launch_code(const Schedule *schedule, const SourceForm *form);
