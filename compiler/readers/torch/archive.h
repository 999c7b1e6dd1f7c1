/* The zip container of both of PyTorch's formats, and the tensors stored in it. */
#pragma once

#include "compiler/graph/builder.h"

enum { MAX_ARCHIVE_ENTRIES = 1 << 20 };

/* What is inflated or copied out of an archive may be this many times its size, or else 256 MiB. */
enum { MAX_EXPANSION = 16, LEAST_EXPANSION_LIMIT = 256 << 20 };

typedef struct Archive Archive;

/* NULL after a failure. */
Archive *archive_open(Builder *b, const char *path);
/* An entry that is itself an archive. It must not outlive the outer one, whose limit it shares. */
Archive *archive_open_entry(Builder *b, Archive *outer, const char *name);
void archive_free(Archive *archive);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Archive, archive_free)

/* Names leave out the one folder that everything is in: "data.pkl". */
bool archive_has(const Archive *archive, const char *name);

/* Every entry's name, in the archive's order, and then NULL. */
const char *const *archive_names(const Archive *archive);

/* An entry, read once and kept by the archive; NULL after a failure. */
GBytes *archive_read(Builder *b, Archive *archive, const char *name);

/* Where a tensor lies in its storage, in elements. */
typedef struct {
    DType dtype;
    int rank;
    int64_t offset, sizes[MAX_RANK], strides[MAX_RANK];
} StoredTensor;

bool stored_row_major(const StoredTensor *tensor);

/* A constant from the entry `storage`, which it shares unless its strides call for a copy. `name`
 * is for messages. */
Value *archive_tensor(Builder *b, Archive *archive, const char *storage, const StoredTensor *tensor,
                      const char *name);
