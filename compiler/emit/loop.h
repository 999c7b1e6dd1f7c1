/* A nest as the body of a hone_loop_body function, which computes one tile of rows and columns. */
#pragma once

#include "compiler/emit/row.h"
#include "ir/nest.h"

typedef struct {
    const Nest *nest;
    Code *code;
    Scope *scope; /* its messages are those of the loop's checks */

    /* If not 0, a Map's tiles may start and end at any multiple of so many elements. */
    int64_t cut_every;

    /* Set by loop_emit, for the fields of hone_loop. */
    Shape rows; /* the axes that a row number stands for */
    Dim columns;
    int width; /* the elements that a column stands for */
    int grain;
    double cost; /* of one column, or of each term of it in a reduction */
} Loop;

void loop_emit(Loop *loop);

/* ---- Shared by the kinds of loop ---- */

/* Threads share columns by whole cache lines of f32. */
enum { LINE_ELEMENTS = 16 };

/* Starts the loop over a range of rows, in which `y` points at the row of the result that
 * `row_size` elements make. scope_close ends it. */
void loop_open_rows(const Loop *loop, const char *first, const char *end, Dim row_size);

/* A row along an axis of the nest, whose statement is still to be set. */
Row loop_row(const Loop *loop, int axis);

void emit_reduce(Loop *loop);
void emit_cumulate(Loop *loop);
void emit_scatter(Loop *loop);
