/* What the descriptors share: ladders of knob values, and the arithmetic of register tiles. */
#pragma once

#include "schedules/operators/builtin.h"
#include "schedules/template.h"

#include <math.h>
#include <string.h>

enum { AT_RUN_TIME = false, AT_BUILD_TIME = true };

static inline int64_t ceil_div(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

/* `least` times 1, 2, 3, 4, 6, 8, 12, ..., up to the first value that reaches `enough`. */
void add_ladder(Space *space, const char *name, int64_t least, int64_t enough, bool rebuilds);

/* The closest value of a ladder that starts at 1, above or below. */
int64_t ladder_up(int64_t value);
int64_t ladder_down(int64_t value);

/* A value of such a ladder that cuts `total` into at least so many parts. */
int64_t block_for_parts(int64_t total, int64_t parts);

void add_range(Space *space, const char *name, int64_t least, int64_t most, bool rebuilds);
void add_prefetch(Space *space);

/* The share of the threads' time spent working, when `chunks` equal chunks are dealt to them. */
float thread_balance(int64_t chunks, int threads);

/* How many chunks a default should make: enough for stealing to even them out. */
int64_t chunks_wanted(const Problem *problem);

static inline float log_ratio(double a, double b) {
    return (float)log2(a / b);
}

typedef struct {
    int64_t batches, rows, columns;
    int64_t depth;   /* in words of four bytes */
    int temporaries; /* registers that a multiply-add needs beside its operands */
} ProductShape;

/* A dense, batch_matmul or conv2d workload as a batch of matrix products. */
ProductShape product_shape(const Problem *problem);

/* Whether a dense or conv2d workload is one product of plain weights and the rows of x. */
bool is_plain_product(const Problem *problem);

/* The first knobs of every template built on hone_tile.h. */
enum { TILE_ROWS, TILE_VECTORS, UNROLL, TILE_KNOBS };
enum { TILE_FEATURES = 10 };

void tile_add_knobs(const Problem *problem, ProductShape shape, Space *space);
void tile_choose_default(Schedule *schedule, ProductShape shape);
bool tile_valid(const Schedule *schedule, ProductShape shape);
void tile_features(const Schedule *schedule, ProductShape shape, float *features);

int64_t tile_count(const Schedule *schedule, ProductShape shape);
int64_t panel_count(const Schedule *schedule, ProductShape shape);
int64_t panel_width(const Schedule *schedule);
