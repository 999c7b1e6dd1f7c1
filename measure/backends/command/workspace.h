/* The folders of commands' builds. They last no longer than the job or the worker, since nothing
 * tells when a file that a script does not declare has changed. */
#pragma once

#include "measure/backends/backend.h"

typedef struct Workspace Workspace;

/* Inside the cache. Removes those of processes that were killed. */
Workspace *workspace_open(const char *cache, GError **error);
void workspace_close(Workspace *workspace);

/* The absolute path of a command's script, once a received one has been written out. */
char *workspace_script(Workspace *workspace, const Workload *workload, GError **error);

/* A file for runs to report to. */
const char *workspace_metrics(const Workspace *workspace);

/* Gives each schedule its folder as a `path`, or a `problem`. Builds what is new, on all cores. */
bool workspace_build(Workspace *workspace, Device *device, const Schedule *schedules, int count,
                     Build *builds, GError **error);
