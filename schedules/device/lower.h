/* From a formula and the wishes of a schedule to the kernels that compute it. */
#pragma once

#include "schedules/device/code.h"
#include "schedules/device/knobs.h"

/* The knobs shape the heaviest stage and those like it. The others get their defaults, as all do
 * given NULL. */
Plane stage_plane(const Wishes *wishes, const Stages *stages, const WholeStage *stage);
GroupTiling stage_tiling(const Wishes *wishes, const Stages *stages, const WholeStage *stage,
                         const Plane *plane, const hone_device_info *device);

/* The formula is the workload's, with those sizes free. */
void lower_formula(DeviceCode *code, const Formula *formula, KeySet free, const Wishes *wishes);
