/* Of a large span, the whole pages are known by a digest, which is computed again only if they may
 * have been written. What lies around them shares its pages with other data, and is copied. */
#include "hone/snapshot.h"

#include "base/written.h"

#include <stdatomic.h>
#include <string.h>
#include <xxhash.h>

enum { MOST_COPIED_BYTES = 32 << 10 };

typedef struct {
    const unsigned char *data;
    size_t head, body, tail; /* the bytes before the pages, in them, and after them */
    unsigned char *edges;    /* the head and the tail */
    bool is_private;
    atomic_bool is_protected;
    XXH128_hash_t digest;
} Span;

struct hone_snapshot {
    Span *spans;
    int64_t count;
    _Atomic int64_t epoch; /* in which every digest was last found right */
};

/* XXH3 nearly keeps up with memory. Nobody is out to forge it. */
static XXH128_hash_t digest_body(const Span *span) {
    return XXH3_128bits(span->data + span->head, span->body);
}

static Pages pages_of(const Span *span) {
    uintptr_t start = (uintptr_t)span->data + span->head;
    return (Pages){start, start + span->body};
}

static bool edges_hold(const Span *span) {
    return !span->edges || (memcmp(span->edges, span->data, span->head) == 0 &&
                            memcmp(span->edges + span->head, span->data + span->head + span->body,
                                   span->tail) == 0);
}

static bool body_holds(const Span *span) {
    return !span->body || XXH128_isEqual(digest_body(span), span->digest);
}

static void copy_edges(Span *span) {
    if (!(span->edges = g_malloc(span->head + span->tail)))
        return;
    memcpy(span->edges, span->data, span->head);
    memcpy(span->edges + span->head, span->data + span->head + span->body, span->tail);
}

static void divide(Span *span, hone_span given, const GArray *shared) {
    size_t size = MAX(given.bytes, 0);
    Pages pages = pages_within(given.data, size > MOST_COPIED_BYTES ? size : 0);
    span->data = given.data;
    span->head = pages.start - (uintptr_t)given.data;
    span->body = pages.end - pages.start;
    span->tail = size - span->head - span->body;
    span->is_private = span->body && !pages_overlap(pages, shared);
}

/* From here on, a write to their pages leaves a mark. Returns the epoch that then holds. */
static int64_t protect_written(hone_snapshot *snapshot) {
    for (Span *span = snapshot->spans; span < snapshot->spans + snapshot->count; span++)
        if (span->is_private)
            span->is_protected =
                pages_are_unwritten(pages_of(span)) || pages_protect(pages_of(span));
    return pages_epoch();
}

hone_snapshot *hone_snapshot_take(const hone_span *spans, int64_t count) {
    g_autoptr(GArray) shared = pages_shared();
    hone_snapshot *snapshot = g_new0(hone_snapshot, 1);
    snapshot->count = MAX(count, 0);
    snapshot->spans = g_new0(Span, snapshot->count + 1);
    for (int64_t i = 0; i < count; i++)
        divide(&snapshot->spans[i], spans[i], shared);
    snapshot->epoch = protect_written(snapshot);
    for (Span *span = snapshot->spans; span < snapshot->spans + snapshot->count; span++) {
        copy_edges(span);
        if (span->body)
            span->digest = digest_body(span);
    }
    return snapshot;
}

void hone_snapshot_free(hone_snapshot *snapshot) {
    if (!snapshot)
        return;
    for (int64_t i = 0; i < snapshot->count; i++)
        g_free(snapshot->spans[i].edges);
    g_free(snapshot->spans);
    g_free(snapshot);
}

int hone_snapshot_holds(hone_snapshot *snapshot) {
    int64_t epoch = protect_written(snapshot);
    bool trusts_marks = epoch == snapshot->epoch;
    for (const Span *span = snapshot->spans; span < snapshot->spans + snapshot->count; span++)
        if (!edges_hold(span) || !((trusts_marks && span->is_protected) || body_holds(span)))
            return 0;
    snapshot->epoch = epoch;
    return 1;
}

int hone_snapshot_differs(const hone_snapshot *snapshot, int64_t position) {
    return position < 0 || position >= snapshot->count || !edges_hold(&snapshot->spans[position]) ||
           !body_holds(&snapshot->spans[position]);
}
