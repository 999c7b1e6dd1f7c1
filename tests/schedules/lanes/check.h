/* For programs that are built for each instruction set, and so cannot link the tests' library. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define CHECK(condition, ...)                                                                      \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            (void)fprintf(stderr, __VA_ARGS__);                                                    \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

static inline uint64_t random_bits(void) {
    static uint64_t state = 88172645463325252U;
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return state;
}

static inline int64_t random_below(int64_t limit) {
    return (int64_t)(random_bits() >> 11) % limit;
}

enum { ARENA = 1 << 20, GUARD = 1 << 16 };

/* ARENA random bytes between pages that cannot be touched. */
static inline char *arena_new(void) {
    char *pages = mmap(NULL, ARENA + 2 * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED && !mprotect(pages + GUARD, ARENA, PROT_READ | PROT_WRITE),
          "no memory\n");
    for (int i = 0; i < ARENA / 8; i++)
        ((uint64_t *)(pages + GUARD))[i] = random_bits();
    return pages + GUARD;
}
