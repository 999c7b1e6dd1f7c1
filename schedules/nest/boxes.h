/* C for the boxes and addresses in a group's function, which has `box`, `next`, `part` and `own`.
 */
#pragma once

#include "schedules/nest/layout.h"

const char *whole_address(Scope *scope, const Layout *layout, const Stage *stage);

/* Where the array's first element would lie, were the buffer a part of it. */
const char *buffer_address(Scope *scope, const Layout *layout, const Stage *stage);

/* Sets a side of `part` to what a tile needs of the stage's axis. */
void emit_span(Scope *scope, const Stage *stage, int axis, const char *tile, int side);

/* Lists what the next tile needs, for this one's register tiles to fetch. */
void emit_lookahead(Scope *scope, const Layout *layout, const Stage *root);
