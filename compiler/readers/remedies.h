/* The way forward from a model that hone refuses. */
#pragma once

#include "compiler/readers/reader.h"

/* Adds a line of advice to a refusal by that reader, unless its message has its own. Any other
 * error, or none, is left as it is. */
void refusal_add_remedy(ModelReader *read, GError **error);
