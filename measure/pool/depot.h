/* The files that tuners have sent, kept by digest in `models` in the cache. Workers may share it.
 */
#pragma once

#include "base/error.h"
#include "base/json.h"

#include <stdio.h>

/* Writes a part of the parcel (measure/pool/parcel.h) to `file`, and checks it against `label`. */
typedef bool Fetch(void *context, int64_t part, const json_t *label, FILE *file, GError **error);

/* A folder in which one contest's files lie under their names, for as long as it is open. */
typedef struct Layout Layout;

/* `files` are a manifest's. Fetches those that are not kept yet, having made room for them by
 * dropping the least recently used until all fit in `limit` bytes. */
Layout *depot_lay_out(const char *cache, int64_t limit, const json_t *files, Fetch *fetch,
                      void *context, GError **error);
const char *layout_folder(const Layout *layout);
void layout_close(Layout *layout);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Layout, layout_close)
