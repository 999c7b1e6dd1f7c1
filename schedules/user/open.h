/* A user's kernel, from its C file and the options of a command. */
#pragma once

#include "schedules/workload.h"

/* The lists end with NULL, and may be NULL. */
typedef struct {
    const char *const *defines; /* NAME or NAME=VALUE; that of a size overrides it */
    const char *const *sizes;   /* NAME=VALUE, where NAME must be a size */
    const char *const *include_folders;
    const char *const *libraries;
    const char *const *library_folders;
    const char *data; /* an .npz in place of the one that the file names; may be NULL */
} UserKernelOptions;

/* Whether the path names such a file, by its ending. */
bool user_kernel_detect(const char *path);

/* The workload is for the caller to close. */
bool user_kernel_open(const char *path, const UserKernelOptions *options, Workload *workload,
                      GError **error);
