/* What the commands that query the records share: ways to print rows. */
#pragma once

#include "cli/command.h"

/* In the order of the words of --format. */
typedef enum {
    FORMAT_TABLE,
    FORMAT_CSV,
    FORMAT_JSON,
    FORMAT_CFLAGS,
    FORMAT_HEADER,
    FORMAT_ENV
} Format;

/* Reads --json, --csv and --format, and returns the other options. NULL, after saying why, if the
 * format is unknown or two differ. */
hone_option *listing_options(const Invocation *invocation, Format *format);

/* Prints rows as they arrive, in constant memory. */
typedef struct {
    Format format;
    const Column *columns; /* of a table, which leaves out those that are empty */
    const char *fields;    /* of CSV: its heading */
    json_t *waiting;       /* rows of the table's present page */
    long count;
} Printer;

/* A hone_row_visitor. */
int printer_add(void *printer, const char *row);

/* Ends the output, and passes on the status of the call that gave the rows. */
hone_status printer_finish(Printer *printer, hone_status status);

/* Makes a call that answers with an array of rows, prints them and ends the output. */
hone_status printer_list(Printer *printer, Call *call, hone *h, const hone_option *options);
