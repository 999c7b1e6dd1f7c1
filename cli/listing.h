/* What the commands that query the records share: their options, and ways to print rows. */
#pragma once

#include "cli/command.h"
#include "cli/table.h"

/* clang-format off */
#define OPTIONS_CHOOSING_WORKLOADS                                                                 \
    OPTION_DB,                                                                                     \
    {"operator", 0, "NAME", "Only this operator, such as dense or conv2d"},                        \
    {"target", 0, "NAME", "Only this target"},                                                     \
    {"threads", 0, "N,...", "Only these thread counts"},                                           \
    {"source", 0, "hone|tvm", "Only hone's records, or those imported from TVM"},                  \
    OPTION_SHAPE, OPTION_DTYPE, OPTION_DIM, OPTIONS_KERNEL

#define OPTION_JOB {"job", 0, "N|last", "Only this job"}
#define OPTION_CSV {"csv", 0, NULL, "The same as --format csv"}
#define OPTION_FORMAT {"format", 0, "NAME", "table (default), csv or json"}

#define OPTIONS_LISTING                                                                            \
    OPTIONS_CHOOSING_WORKLOADS,                                                                    \
    {"template", 0, "NAME", "Only this template"},                                                 \
    {"status", 0, "NAME", "Only ok, failed, or one kind of failure"},                              \
    OPTION_JOB,                                                                                    \
    {"since", 0, "WHEN", "Only from this date, date and time, or time ago (12h)"},                 \
    {"until", 0, "WHEN", "Only up to then"},                                                       \
    {"reverse", 0, NULL, "Reverse the order"},                                                     \
    {"limit", 'n', "N", "At most this many rows"}
/* clang-format on */

typedef enum { FORMAT_TABLE, FORMAT_CSV, FORMAT_JSON, FORMAT_CFLAGS, FORMAT_HEADER } Format;

/* Reads --json, --csv and --format, which may name formats up to `last`, and returns the other
 * options. NULL, after saying why, if the format is unknown or two differ. */
hone_option *listing_options(const Invocation *invocation, Format last, Format *format);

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
void printer_add_all(Printer *printer, const char *rows);

/* Ends the output, and passes on the status of the call that gave the rows. */
hone_status printer_finish(Printer *printer, hone_status status);
