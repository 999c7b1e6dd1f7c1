/* A user's kernel, from its source file and the options of a command. */
#pragma once

#include "schedules/workload.h"

/* The lists end with NULL, and may be NULL. */
typedef struct {
    const char *const *defines; /* NAME or NAME=VALUE; that of a size overrides it */
    const char *const *sizes;   /* NAME=VALUE, where NAME must be a size */
    const char *const *include_folders;
    const char *const *libraries;
    const char *const *library_folders;
    const char *data;           /* an .npz in place of the one that the file names; may be NULL */
    const char *const *sources; /* the paths of further source files */
} UserKernelOptions;

/* Whether the path names such a file, by its ending. */
bool user_kernel_detect(const char *path);

/* Whether such a file can be read and declares no kernel, as a further source does. */
bool user_kernel_is_absent(const char *path, const char *const *include_folders);

/* The workload is for the caller to close. */
bool user_kernel_open(const char *path, const UserKernelOptions *options, Workload *workload,
                      GError **error);

/* For `sizes` that may be lists, as in size_lists.h. The distinct workloads in their order, as a
 * GArray of Workload that closes them. */
GArray *user_kernel_open_each(const char *path, const UserKernelOptions *options, GError **error);
