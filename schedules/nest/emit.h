/* A planned pipeline as C over kernels/hone_nest.h. */
#pragma once

#include "schedules/nest/layout.h"

/* For each of a list that ends with NULL, defines run and scratch_bytes after its prefix, or
 * without one KERNEL(run) and KERNEL(scratch_bytes). */
void emit_pipelines(Code *code, const Layout *const *layouts);

/* The same loops for people. */
char *describe_pipeline(const Layout *layout, int threads);
