/* The code of one stage for one box: loops, and in them register tiles. */
#pragma once

#include "schedules/nest/lanes.h"
#include "schedules/nest/layout.h"

typedef struct {
    Lanes lanes;
    const Layout *layout;
    const Stage *stage;
    Nest nest;  /* as layout_nest gives it */
    Expr place; /* likewise */
    Tiling tiling;
    bool quick_total; /* `quick` for the reduction itself */
    bool accumulates; /* a box may have only a part of the domain */

    /* The tile that is being written, which at an edge is smaller than the tiling's. */
    int vectors, rows[2];
    Expr last_count; /* the lanes of its last vector; NULL for all */
    Expr any_count;  /* a symbol for that */
} Tiler;

enum { MOST_POINTS = MOST_VECTORS * MOST_ROWS * MOST_ROWS };

/* One vector of a tile. */
typedef struct {
    int vector, rows[2];
} Point;

/* Lists them in the order that keeps the fewest operands alive, and returns how many. */
int tile_points(const Tiler *tiler, Point *points);

/* The expression at that point, whose lanes the tiler's then are. */
Expr tile_at(Tiler *tiler, Expr x, Point point);

/* What the tile evaluates of its body, if it is to shuffle its loads; else NULL. */
GHashTable *tile_loads(Tiler *tiler);

/* Writes the loop over an axis, and has `inner` write each size of tile that it needs. */
typedef void TileWriter(Tiler *tiler, int depth, void *context);
void tile_loop(Tiler *tiler, int axis, TileWriter *inner, int depth, void *context);

/* Writes the body of a function of `box`. */
void tile_emit_box(Tiler *tiler);

void tile_emit_reduction(Tiler *tiler);
