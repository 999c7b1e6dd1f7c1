/* A command, from its script and the options of a call. */
#pragma once

#include "schedules/workload.h"

/* Whether the file is a script: it starts with #!, or has a line `#pragma hone command`. */
bool user_command_detect(const char *path);

/* `sizes` are NAME=VALUE, ending with NULL. The workload is for the caller to close. */
bool user_command_open(const char *path, const char *const *sizes, Workload *workload,
                       GError **error);
