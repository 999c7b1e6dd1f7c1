/* Which pages of this process have been written. Linux tells that from 6.7, unless it or a
 * container forbids userfaultfd. A protected page stays writable: the first write only marks it. */
#ifndef BASE_WRITTEN_H
#define BASE_WRITTEN_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uintptr_t start, end;
} Pages;

/* The whole pages within a range, which may be none. */
Pages pages_within(const void *data, size_t size);

/* The Pages of each shared mapping. Writes to those through another mapping leave no mark here. */
GArray *pages_shared(void);
bool pages_overlap(Pages pages, const GArray *others);

/* Clears their marks. False if their writes cannot be told. */
bool pages_protect(Pages pages);

/* Whether they are protected and have no mark. */
bool pages_are_unwritten(Pages pages);

/* Changes whenever marks are cleared, which may hide a write from others who watch those pages. */
int64_t pages_epoch(void);

#endif
