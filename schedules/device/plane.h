/* A stage seen as a plane of rows and columns, which work-groups tile. The shape's other axes
 * count planes. In a Reduce, one axis of the domain is the depth, and the others are outer loops.
 */
#pragma once

#include "schedules/device/stages.h"

typedef enum { ROWS, COLUMNS, SIDES } Side;

enum { NO_AXIS = -1, MOST_SHARED = 4 };

typedef struct {
    const Nest *nest;
    int column_axis, row_axis, depth_axis; /* the last two may be NO_AXIS */
    uint32_t axes[SIDES];                  /* the rows may run through several, the last fastest */
    Dim extents[SIDES], depth;

    /* The largest parts of the term that move with the depth and with one side alone, and are
     * always evaluated. All the threads along the other side need the same ones. */
    Expr shared[SIDES][MOST_SHARED];
    int shared_counts[SIDES];

    /* In numbers, at the tuned sizes. */
    int64_t lengths[SIDES], terms;
    double planes, outer_terms;
    double shared_elements[SIDES]; /* that each side's shared parts have for each of its indices */
    int work, finish_work;
    Accesses along_columns, along_depth;
} Plane;

/* Given NO_AXIS or an axis that cannot serve, it takes the one that suits best. */
Plane plane_of(const Nest *nest, const int64_t *symbols, int column_axis, int row_axis);

/* The axes that are neither rows, columns nor the depth. */
uint32_t plane_other_axes(const Plane *plane);
