/* How a run of layers is computed band by band. Each tensor is seen as images of rows. A band is a
 * range of the chain's rows in one image, for which each member computes a range of its own. */
#pragma once

#include "compiler/graph/graph.h"

enum { MOST_MEMBERS = 10, MOST_FEEDS = 8 };

/* A node that can compute some of its rows alone. */
typedef struct {
    const Node *node;
    Nest map;        /* what it computes, over the graph's values; without a body for a kernel */
    Key key;         /* a kernel's size that counts its rows: KEY_M, KEY_H or KEY_W */
    int position;    /* in the main region */
    int last_reader; /* the position of that node; INT_MAX for a result of the graph */
} RowLayer;

/* Fills in `map` and `key`. */
bool row_layer_of(const Node *node, RowLayer *layer);

/* An operand of which row r of the member reads `span` rows from r * stride - pad. */
typedef struct {
    Value *value; /* a storage */
    int operand;  /* its position among a kernel's */
    int member;   /* that computes it, or -1 */
    int64_t height, row_bytes, stride, span, pad;
} Feed;

typedef struct {
    RowLayer layer;
    int64_t height, row_bytes; /* of its result */
    int feed_count;
    Feed feeds[MOST_FEEDS]; /* a Map's are only those that members compute */

    /* The band [a, b) needs its rows from a * scale - before to b * scale + after. Of those, the
     * next band needs the last `kept` again. */
    int64_t scale, before, after, kept;

    int reads, last_reader; /* by members: how many, and the last one's number */
    bool exported;          /* something after the chain reads it, so it is written whole */
} Member;

typedef struct {
    Dim images;
    int64_t height;
    int count;
    Member members[MOST_MEMBERS];
} Bands;

/* False if these consecutive layers cannot run band by band. `sample` gives symbols values. */
bool bands_of(const RowLayer *layers, int count, const int64_t *sample, Bands *bands);

/* Whether other members read it from a buffer of the thread's own. */
static inline bool member_is_buffered(const Member *member) {
    return member->reads && (!member->exported || member->before || member->after);
}

/* The most rows that it computes for one band. */
int64_t member_most_rows(const Member *member, int64_t rows);

/* The size of a kernel's key for r rows is r * step + extra. */
typedef struct {
    int64_t step, extra;
} RowSize;

RowSize member_row_size(const Member *member);

/* What a kernel computes for so many rows of one image. Padding along the rows is left to them. */
Workload member_workload(const Member *member, int64_t rows);

/* Places the buffers of one thread for bands of so many rows, and returns their bytes. A member
 * without one gets -1. */
int64_t bands_place_buffers(const Bands *bands, int64_t rows, int64_t offsets[MOST_MEMBERS]);
