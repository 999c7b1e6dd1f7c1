/* A register tile of POINTS outputs in a line, each with SUMS vectors of sums, and a window that
 * slides along it. With SLIDE, the weights of all the window's cells are held, so that each input
 * is loaded once and feeds every output whose window has it. Otherwise cells go one at a time.
 *
 * The including template defines those two, the window's LINE_CELLS, LINE_STRIDE and LINE_DILATION,
 * and then `struct Line` and its four functions. A step counts inputs from the first window's
 * first. */
#ifndef HONE_SLIDE_H
#define HONE_SLIDE_H

#include "hone_kernel.h"

typedef struct {
    vec at[POINTS][SUMS];
} Sums;

typedef struct Line Line;
INLINE bool line_has(const hone_call *call, const Line *line, int64_t step); /* not padding */
INLINE vec line_input(const hone_call *call, const Line *line, int64_t step);
INLINE vec line_weight(const Line *line, int cell, int sum);
INLINE void line_drop_cell(const hone_call *call, Line *line); /* the second becomes the first */

/* Hides that one trip of a loop reads what another does. The compiler would keep those inputs in
 * registers, and spill the sums. */
#define FORGET(pointer) __asm__ volatile("" : "+r"(pointer))

/* `start` is the first value of each point's sums. */
INLINE void sums_start(Sums *sums, const vec *start) {
    UNROLLED
    for (int point = 0; point < POINTS; point++) {
        UNROLLED
        for (int sum = 0; sum < SUMS; sum++)
            sums->at[point][sum] = start[sum];
    }
}

/* The input under a point's cell is also under an earlier cell of some later points. */
INLINE void add_input(Sums *sums, vec input, const vec *weights, const int point, const int cell) {
    UNROLLED
    for (int use = 0; use < (SLIDE ? CEIL_DIV(LINE_CELLS, LINE_STRIDE) : 1); use++) {
        const int64_t later = point + use * LINE_DILATION, earlier = cell - use * LINE_STRIDE;
        if (later >= POINTS || earlier < 0)
            continue;
        UNROLLED
        for (int sum = 0; sum < SUMS; sum++)
            sums->at[later][sum] =
                vec_add_product(sums->at[later][sum], input, weights[earlier * SUMS + sum]);
    }
#ifdef HONE_NEON
    __asm__ volatile(""); /* or gcc moves all the loads first, and spills */
#endif
}

INLINE void add_cells(const hone_call *call, Sums *sums, const Line *line, const int cells) {
    vec weights[(SLIDE ? LINE_CELLS : 1) * SUMS];
    UNROLLED
    for (int i = 0; i < cells * SUMS; i++)
        weights[i] = line_weight(line, (int)(i / SUMS), (int)(i % SUMS));
    UNROLLED
    for (int point = 0; point < POINTS; point++) {
        UNROLLED
        for (int cell = 0; cell < cells; cell++) {
            const bool added = point >= LINE_DILATION && cell + LINE_STRIDE < cells;
            int64_t step = point * LINE_STRIDE + cell * LINE_DILATION;
            if (!added && line_has(call, line, step))
                add_input(sums, line_input(call, line, step), weights, point, cell);
        }
    }
}

/* `cells` is a constant, and at most LINE_CELLS. The line is used up. */
INLINE void add_line(const hone_call *call, Sums *sums, Line *line, const int cells) {
    if (SLIDE || cells == 1) {
        add_cells(call, sums, line, cells);
        return;
    }
    ROLLED
    for (int cell = 0; cell < cells; cell++) {
        add_cells(call, sums, line, 1);
        line_drop_cell(call, line);
    }
}

#endif
