/* A user's own C kernel, as an operator with one template. From there on it is measured,
 * searched, recorded and compiled like any other. */
#pragma once

#include "base/json.h"
#include "schedules/workload.h"

typedef struct UserKernel UserKernel;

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

UserKernel *user_kernel_open(const char *path, const UserKernelOptions *options, GError **error);
void user_kernel_free(UserKernel *kernel);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(UserKernel, user_kernel_free)

/* Of char: the paths of its source and of the headers that were pasted in. */
const GPtrArray *user_kernel_sources(const UserKernel *kernel);

/* It lasts as long as the kernel does. */
Workload user_kernel_workload(const UserKernel *kernel);

/* The path of the .npz of a kernel's workload, or NULL. */
const char *user_kernel_data(const Workload *workload);

/* Whether its source, data or libraries are known to differ from those of a record's version. */
bool user_kernel_changed_since(const Workload *workload, const char *version);

/* All else that another machine needs to measure it. */
json_t *user_kernel_to_json(const Workload *workload);

/* `data` is as above. The copy's version is a checksum of the JSON, with anything added to it. */
UserKernel *user_kernel_from_json(json_t *json, const char *data, GError **error);
