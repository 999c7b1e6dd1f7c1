/* CSV as spreadsheets and scripts write it: commas, semicolons or tabs, quotes, any line ending,
 * and spaces round cells. Blank lines are skipped. */
#pragma once

#include "base/error.h"

/* The cells are strings that last only for the call. */
typedef bool CsvVisitor(const GPtrArray *cells, void *data, GError **error);

/* Visits each record until one fails, whose error gains the path and the line. */
bool csv_read(const char *path, CsvVisitor *visit, void *data, GError **error);
