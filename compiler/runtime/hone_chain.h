/* Runs a chain of layers band by band: see compiler/plan/bands.h in hone. */
#ifndef HONE_CHAIN_H
#define HONE_CHAIN_H

#include "hone_program.h"

#define hone_run_chain HONE_OWN(hone_run_chain)

enum { HONE_MOST_TENSORS = 16 };

/* An operand of which row r of a member reads `span` rows from r * stride - pad. */
typedef struct {
    int tensor;
    int member; /* whose buffer holds it; -1 if the tensor is there whole */
    int64_t height, row_bytes, stride, span, pad;
    int fill; /* each byte of the padding, or HONE_FILL_LOWEST */
} hone_feed;

enum { HONE_FILL_LOWEST = 256 /* floats of -inf */ };

typedef struct {
    int tensor_count, result;
    void *const *tensors; /* whole; NULL where there is only a buffer */
    int feed_count;
    const hone_feed *feeds;

    /* The band [a, b) needs its rows from a * scale - before to b * scale + after. Of those, the
     * next band needs the last `kept` again. */
    int64_t height, row_bytes, scale, before, after, kept;
    int64_t buffer; /* where it starts in a thread's memory, or -1 */

    int band_kernel; /* its position in the program's list */
    const hone_argument *arguments;

    /* Or a loop over the whole result, with `points` in each of its rows. */
    hone_loop_body *loop;
    int64_t columns, points;
} hone_member;

typedef struct {
    int64_t images, height, rows;
    int64_t buffer_bytes;
    int count;
    const hone_member *members;
} hone_chain;

/* In the scratch, which is large enough from the start. */
HONE_INTERNAL void hone_run_chain(hone_model *m, const hone_chain *chain);

#endif
