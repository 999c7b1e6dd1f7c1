/* Files of one JSON object a line, read in constant memory. */
#pragma once

#include "db/sql.h"

/* Skips blank lines and those that start with #. The path "-" is standard input. A visitor's error
 * gets the path and the line in front. */
bool lines_each(const char *path, RowVisitor *visit, void *context, GError **error);
