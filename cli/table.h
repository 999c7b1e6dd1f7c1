/* Arrays of JSON objects, printed as aligned tables. */
#pragma once

#include "base/json.h"

typedef enum {
    CELL_COUNT,    /* 1234 */
    CELL_NUMBER,   /* 12.3 */
    CELL_SECONDS,  /* 1.23 ms */
    CELL_RATIO,    /* 1.23x */
    CELL_SHARE,    /* 12.3%, from a fraction */
    CELL_ERROR,    /* 0.0123, never less than the number */
    CELL_DURATION, /* 1:02:03, from seconds */
    CELL_DATE,     /* 2025-03-01 18:00 in local time, from ISO 8601; it and the rest align left */
    CELL_TEXT,     /* a string; an object prints as name=value pairs */
    CELL_METRICS,  /* the row's metrics other than its time */
    CELL_MARKS,    /* "busy", "stale", both or nothing, by the row's members of those names */
} CellFormat;

typedef struct {
    const char *field;
    const char *heading;
    CellFormat format;
} Column;

/* A missing or null value is "-". Control characters become spaces. */
char *table_cell(const json_t *value, CellFormat format);

/* The same for a column of a row. A long workload is shortened, as spelling_brief does. */
char *table_row_cell(const json_t *row, const Column *column);

/* The columns end with a NULL field. On a terminal the table is made to fit, and loses nothing. */
void table_print(const json_t *rows, const Column *columns);

/* Leaves out the columns that are empty, and the source where it is only hone. */
void table_print_filled(const json_t *rows, const Column *columns);
