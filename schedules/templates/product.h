/* What the templates on hone_blocks.h share. */
#pragma once

#include "schedules/templates/common.h"

enum { PACK = TILE_KNOBS, BLOCK_TILES, BLOCK_PANELS, BLOCK_DEPTH, KEEP, SPLIT, PREFETCH, TERMS };
enum { PRODUCT_FEATURES = TILE_FEATURES + 14, USUAL_DEPTH = 768 };

/* The knobs before PREFETCH. `pack` names the one that copies an operand. */
void add_product_knobs(const Problem *problem, Space *space, const char *pack, bool can_pack);

/* The blocks that suit the schedule's tile. */
void choose_product_blocks(Schedule *schedule, int64_t usual_depth);

void product_features(const Schedule *schedule, float *features);
