/* An output folder that appears whole or not at all. Files gather in a hidden folder on the same
 * file system, and take their places only when all are there. */
#pragma once

#include "base/error.h"
#include "base/json.h"

#define MANIFEST_FILE "manifest.json"

/* How a generated Makefile starts. */
#define GENERATED_MARK "Written by hone compile"

typedef struct Staging Staging;

Staging *staging_open(const char *destination, GError **error);

/* Discards whatever has not been committed. */
void staging_free(Staging *staging);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Staging, staging_free)

const char *staging_folder(const Staging *staging);
char *staging_path(const Staging *staging, const char *name);
bool staging_write(const Staging *staging, const char *name, const char *text, GError **error);

/* The files gathered so far, sorted, as an array of relative paths. */
json_t *staging_files(const Staging *staging);

/* Replaces the files that an earlier manifest in the destination lists, and keeps all others. If
 * one of those others is in the way, one of the paths in `inputs` would be lost, or a move fails,
 * the destination stays as it was. */
bool staging_commit(Staging *staging, const GPtrArray *inputs, GError **error);
