/* A compiled folder, loaded into this process by its manifest. */
#pragma once

#include "base/json.h"
#include "base/npy.h"

typedef struct Folder Folder;

/* Loads the library and opens the model with its weights. */
Folder *folder_open(const char *path, GError **error);

/* Only the manifest, which is enough for all but binding and running. */
Folder *folder_read(const char *path, GError **error);
void folder_close(Folder *folder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Folder, folder_close)

const json_t *folder_manifest(const Folder *folder);

/* The manifest's "inputs", "outputs", "kernels" or "steps". */
const json_t *folder_list(const Folder *folder, const char *key);

/* The paths of the manifest and of the files that it names, given the folder's own. */
GPtrArray *folder_files(const Folder *folder, const char *path);

/* The name of an entry of "inputs" or "outputs". */
const char *port_name(const json_t *port);

/* "f32[1,seq]" */
char *port_describe(const json_t *port);

/* The names of the inputs, quoted and joined by commas, for messages. */
char *folder_input_names(const Folder *folder);

/* The input of that name, or failing that at that position from 0; NULL if there is neither. */
const json_t *folder_find_input(const Folder *folder, const char *name);

/* An exported function. */
void *folder_symbol(const Folder *folder, const char *name, GError **error);

/* Takes the inputs of later runs from `arrays`, by name. They must outlive those runs. */
bool folder_bind(Folder *folder, const GPtrArray *arrays, GError **error);

/* Starts the model's random numbers again. */
void folder_seed(Folder *folder, uint64_t seed);

/* The entry of the manifest's "variants" that runs take; the manifest itself if it has none. */
const json_t *folder_variant(const Folder *folder);

int folder_threads(const Folder *folder);
bool folder_set_threads(Folder *folder, int threads, GError **error);

/* Unless `step_seconds` is NULL, the time of each of the manifest's steps is added to it. */
bool folder_run(Folder *folder, double *step_seconds, GError **error);

/* Once, after a run: later runs find a decoder's past in the memory of its output, as they would in
 * a generation loop, and copy only the new rows. `held` counts the caches that allow it. */
bool folder_hold_caches(Folder *folder, int *held, GError **error);

/* An output of the last run. Its data stays the folder's, and lasts until the next run. */
Tensor folder_output(const Folder *folder, int index);
