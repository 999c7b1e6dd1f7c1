/* Tells whether memory still holds what it held, for callers who have compiled another library's
 * weights into a model. Any write counts, by whatever route, unless it leaves the same bytes. */
#ifndef HONE_SNAPSHOT_H
#define HONE_SNAPSHOT_H

#include "core.h"

#include <stdint.h>

typedef struct {
    const void *data;
    int64_t bytes;
} hone_span;

typedef struct hone_snapshot hone_snapshot;

/* It copies small spans and the ends of large ones. A span must be readable whenever it is asked
 * about. */
HONE_API hone_snapshot *hone_snapshot_take(const hone_span *spans, int64_t count);
HONE_API void hone_snapshot_free(hone_snapshot *snapshot);

/* 1 if no span differs. Where Linux can tell which pages were written, the others are not read.
 * Any number of threads may ask at once. */
HONE_API int hone_snapshot_holds(hone_snapshot *snapshot);

/* 1 if the span at that position differs. It reads the span whole. */
HONE_API int hone_snapshot_differs(const hone_snapshot *snapshot, int64_t position);

#endif
