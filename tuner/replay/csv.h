/* CSV as spreadsheets and scripts write it: commas, semicolons or tabs, quotes, any line ending,
 * and spaces round cells. Blank lines are skipped. */
#pragma once

#include "base/error.h"

typedef struct {
    const char *path;
    char *at; /* in text that the reader rewrites in place */
    char separator;
    int line; /* where the latest record starts */
    int next_line;
    GPtrArray *cells; /* of the latest record, pointing into the text; none at the end */
} CsvReader;

CsvReader csv_open(const char *path, char *text);
bool csv_next(CsvReader *reader, GError **error);
void csv_close(CsvReader *reader);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CsvReader, csv_close)
