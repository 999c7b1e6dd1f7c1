/* The files that hone builds for one setting of a user's kernel. */
#pragma once

#include "schedules/schedule.h"

/* The template's `source`: the macros, the user's text, and the functions of hone_call.h. */
char *wrapper_source(const Schedule *schedule, const SourceForm *form);

/* Its `add_sources`: the macros and the user's text. */
void wrapper_add_sources(const Schedule *schedule, GArray *sources);

/* The same for a device's compiler. */
char *wrapper_device_source(const Schedule *schedule);
