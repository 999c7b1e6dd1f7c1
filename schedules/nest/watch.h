/* The C that watches sums from which factors were taken, over kernels/hone_watch.h. */
#pragma once

#include "schedules/nest/lanes.h"
#include "schedules/nest/pipeline.h"
#include "schedules/workload.h"

bool pipeline_is_watched(const Pipeline *pipeline);

/* Before and after the loops of a stage. */
void watch_begin(Lanes *lanes, const Nest *nest);
void watch_end(Lanes *lanes, const Nest *nest);

/* The vector of an EXPR_WATCH. */
const char *watch_vector(Lanes *lanes, Expr x);

/* Defines KERNEL(run) and KERNEL(scratch_bytes) from the functions of those names that start with
 * factored_ and, unless `formula` is NULL, written_. Its symbols are the free keys, in order. */
void watch_emit_entries(Code *code, const Formula *formula, KeySet free);
