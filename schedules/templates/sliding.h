/* What the descriptors of the templates on hone_slide.h and hone_image.h share. */
#pragma once

#include "schedules/templates/common.h"

/* Their first knobs. A template's own follow, and the first of those shapes its tile. */
enum { POINTS, SLIDE, BLOCK_ROWS, BLOCK_TILES, SLIDING_KNOBS };
enum { SLIDING_FEATURES = 12 };

/* A template's tile as its own knobs make it. Costs count vector instructions. */
typedef struct {
    bool down;              /* its points are rows of the output, not columns */
    int64_t breadth;        /* the pixels of a point */
    int64_t cells;          /* of the window, along the line */
    int64_t sums;           /* of a point, each with weights of its own */
    int64_t copies;         /* of the line, which share the weights */
    int64_t vectors;        /* tiles that cover the channels of the same pixels */
    int64_t lines;          /* that a tile adds */
    int temporaries;        /* registers */
    double loads, shuffles; /* for each input */
    double finish;          /* for each point */
} SlidingShape;

typedef SlidingShape (*ShapeOf)(const Schedule *schedule);

void sliding_add_knobs(const Problem *problem, bool down, Space *space);
bool sliding_valid(const Schedule *schedule, SlidingShape shape);

/* `parts` is the number of blocks of channels. */
void sliding_features(const Schedule *schedule, SlidingShape shape, int64_t parts, float *features);

/* Chooses the tile, with the template's first own knob from `least` to `most`, and returns its
 * rough cycles for the whole workload. */
double sliding_choose_tile(Schedule *schedule, ShapeOf shape_of, int64_t least, int64_t most);
void sliding_choose_blocks(Schedule *schedule, SlidingShape shape, int64_t parts);

/* Whether so many cycles are clearly fewer than those of a tile with filters in its lanes. */
bool sliding_wins(const Problem *problem, double cycles);

/* Whether the filters of a convolution without groups leave much of a vector empty. */
bool has_few_filters(const Problem *problem);

/* The rough cycles of the default of few_filters. */
double few_filters_cycles(const Problem *problem);
