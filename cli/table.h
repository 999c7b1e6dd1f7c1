/* Arrays of JSON objects, printed as aligned tables. */
#pragma once

#include "base/json.h"

typedef enum {
    CELL_TEXT,     /* a string; an object prints as name=value pairs */
    CELL_COUNT,    /* 1234 */
    CELL_NUMBER,   /* 12.3 */
    CELL_SECONDS,  /* 1.23 ms */
    CELL_RATIO,    /* 1.23x */
    CELL_SHARE,    /* 12.3%, from a fraction */
    CELL_DURATION, /* 1:02:03, from seconds */
    CELL_DATE,     /* 2025-03-01 18:00 in local time, from ISO 8601 */
} CellFormat;

typedef struct {
    const char *field;
    const char *heading;
    CellFormat format;
} Column;

/* A missing or null value is "-". Control characters become spaces. */
char *table_cell(const json_t *value, CellFormat format);

/* The columns end with a NULL field. A long workload is shortened, as spelling_brief does. */
void table_print(const json_t *rows, const Column *columns);
