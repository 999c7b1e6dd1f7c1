/* A contest's request and files, as they travel. They are too large for an order, so the worker
 * that takes one asks the tuner for what it lacks, a piece at a time.
 *
 * Part 0 is the manifest, {"request", "files": [{"name", "bytes", "digest"}]}, and part N its Nth
 * file. A name is relative, and percent-encoded since it need not be UTF-8. */
#pragma once

#include "base/json.h"
#include "base/observer.h"

enum { PIECE_BYTES = 2 << 20, MANIFEST_BYTES = 512 << 20 };

/* Of all of a contest's files, and of all that a worker keeps. */
#define PARCEL_BYTES ((int64_t)16 << 30)

typedef struct Parcel Parcel;

/* `digests` is an object, empty at first, which saves reading unchanged files again. */
Parcel *parcel_pack(const json_t *request, const GPtrArray *files, json_t *digests,
                    const Observer *observer, GError **error);
void parcel_free(Parcel *parcel);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Parcel, parcel_free)

/* The manifest's "bytes" and "digest". */
json_t *parcel_label(const Parcel *parcel);

/* PIECE_BYTES from `offset`, or the rest; empty if the part has no such place. */
GBytes *parcel_piece(const Parcel *parcel, int64_t part, int64_t offset, GError **error);

/* Where a name leads in `folder`. Fails if that could be outside it. */
char *parcel_path(const char *folder, const char *name, GError **error);

/* The request of a manifest whose files lie in `folder`, with their paths for the tuner's. */
json_t *parcel_unpack(const json_t *manifest, const char *folder, GError **error);
