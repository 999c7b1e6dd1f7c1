/* The knobs of generated schedules for devices. They are wishes, which every stage can meet in some
 * way at any size. */
#pragma once

#include "schedules/device/tiling.h"
#include "schedules/schedule.h"

typedef struct {
    int64_t product_order, unrolls, copies, inlines[PLACEMENT_LEVELS];
    int64_t column_axis, row_axis; /* counted from the last */
    GroupTiling tiling;
} Wishes;

Space *device_space(const Problem *problem);

Wishes wishes_of_schedule(const Schedule *schedule);
Rewrites wishes_rewrites(const Wishes *wishes);
Plane wishes_plane(const Wishes *wishes, const Stages *stages, const WholeStage *stage);

double device_estimate(const Stages *stages, const Plane *plane, const GroupTiling *tiling,
                       const hone_device_info *device);

/* For the cost model. */
enum { DEVICE_FEATURES = 26 };
void device_features(const Stages *stages, const Plane *plane, const GroupTiling *tiling,
                     const hone_device_info *device, float *features);
