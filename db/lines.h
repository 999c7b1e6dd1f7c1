/* Files of one JSON object a line, read in constant memory. */
#pragma once

#include "db/sql.h"
#include "db/stream.h"

/* Skips blank lines and those that start with #. A visitor's error gets the file and the line in
 * front. */
bool lines_each(Stream *stream, RowVisitor *visit, void *context, GError **error);
