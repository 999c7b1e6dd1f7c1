/* A planned pipeline as C over kernels/hone_nest.h. */
#pragma once

#include "schedules/nest/layout.h"

/* Defines KERNEL(run) and KERNEL(scratch_bytes). */
void emit_pipeline(Code *code, const Layout *layout);

/* The same loops for people. */
char *describe_pipeline(const Layout *layout, int threads);
