/* Reasons to doubt a winner. Each is a member of its row, which is true or false. */
#pragma once

#include "report/selection.h"

typedef struct {
    const char *name, *meaning;
} Mark;

/* Ends with a NULL name. */
extern const Mark MARKS[];

/* Says how many of the bests have the mark; NULL if none does. */
char *mark_warning(const Mark *mark, const json_t *bests);

/* Gives each best `stale`, and as `changed` the "template", "file" or "compiler" that is known to
 * have changed since it was measured, or null. */
void mark_stale(const Selection *selection, const json_t *bests);
