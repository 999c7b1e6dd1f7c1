/* The runner's memory. Every buffer ends at a page that faults, and lies among poison. */
#ifndef HONE_BUFFERS_H
#define HONE_BUFFERS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { GUARD_BYTES = 1 << 16, HUGE_PAGE_BYTES = 2 << 20, ALIGNMENT = 64 };

/* A NaN as f64, f32, f16 and bf16, and an unlikely integer. */
static const union {
    uint64_t word;
    unsigned char bytes[8];
} POISON = {0x7FFD7FF57FFD7FF5};

typedef struct {
    char *start, *end; /* between the guards */
    char *data;
    size_t bytes;
} Buffer;

static void poison(char *from, const char *to) {
    for (; from < to && (uintptr_t)from % 8; from++)
        *from = (char)POISON.bytes[(uintptr_t)from % 8];
    for (; from + 8 <= to; from += 8)
        memcpy(from, &POISON, 8);
    for (; from < to; from++)
        *from = (char)POISON.bytes[(uintptr_t)from % 8];
}

static bool is_poison(const char *from, const char *to) {
    for (; from < to && (uintptr_t)from % 8; from++)
        if (*from != (char)POISON.bytes[(uintptr_t)from % 8])
            return false;
    while (from + 8 <= to && memcmp(from, &POISON, 8) == 0)
        from += 8;
    return from >= to || memcmp(from, &POISON, to - from < 8 ? to - from : 8) == 0;
}

static size_t round_up(size_t bytes, size_t multiple) {
    return (bytes + multiple - 1) / multiple * multiple;
}

static void buffer_free(Buffer *buffer) {
    if (buffer->start)
        munmap(buffer->start - GUARD_BYTES, buffer->end - buffer->start + 2 * GUARD_BYTES);
    *buffer = (Buffer){0};
}

/* Gives it `room` between its guards, which starts at a multiple of `page`. */
static void buffer_map(Buffer *buffer, size_t room, size_t page) {
    buffer_free(buffer);
    size_t whole = room + 2 * GUARD_BYTES + page;
    char *all = mmap(NULL, whole, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    size_t before = round_up((uintptr_t)all + GUARD_BYTES, page) - (uintptr_t)all - GUARD_BYTES;
    char *start = all + before + GUARD_BYTES;
    if (all == MAP_FAILED || mprotect(start, room, PROT_READ | PROT_WRITE) != 0) {
        fprintf(stderr, "no memory for a buffer of %zu bytes\n", room);
        _Exit(1);
    }
    if (before)
        munmap(all, before);
    munmap(start + room + GUARD_BYTES, page - before);
    *buffer = (Buffer){.start = start, .end = start + room};
}

/* Places `bytes` as close to the end as the alignment allows, in more memory if need be. */
static void buffer_place(Buffer *buffer, size_t bytes, size_t alignment) {
    size_t room = round_up(bytes + ALIGNMENT, GUARD_BYTES);
    if (room > (size_t)(buffer->end - buffer->start))
        buffer_map(buffer, room, GUARD_BYTES);
    buffer->bytes = bytes;
    buffer->data = buffer->end - round_up(bytes, alignment);
}

/* As compiled code does for its arrays. It must come before the memory is touched. */
static void buffer_ask_for_huge_pages(const Buffer *buffer) {
    madvise(buffer->start, buffer->end - buffer->start, MADV_HUGEPAGE);
}

/* Small pages fall on a cache's sets by chance. Weights that nearly fill it then miss more or less
 * by where they happen to lie, which would pass for a gain or loss of their packing. */
static void buffer_place_evenly(Buffer *buffer, size_t bytes) {
    if (bytes >= HUGE_PAGE_BYTES / 16) {
        buffer_map(buffer, round_up(bytes + ALIGNMENT, HUGE_PAGE_BYTES), HUGE_PAGE_BYTES);
        buffer_ask_for_huge_pages(buffer);
    }
    buffer_place(buffer, bytes, ALIGNMENT);
}

/* What lies before the data is watched only this far back. */
static char *buffer_margin(const Buffer *buffer) {
    return buffer->data - buffer->start > GUARD_BYTES ? buffer->data - GUARD_BYTES : buffer->start;
}

static void buffer_poison(const Buffer *buffer) {
    poison(buffer_margin(buffer), buffer->end);
}

static bool buffer_is_intact(const Buffer *buffer) {
    return is_poison(buffer_margin(buffer), buffer->data) &&
           is_poison(buffer->data + buffer->bytes, buffer->end);
}

static void buffer_protect(const Buffer *buffer, bool writable) {
    mprotect(buffer->start, buffer->end - buffer->start, PROT_READ | (writable ? PROT_WRITE : 0));
}

/* Sends the buffer back to memory, on the processors that let a program do so. */
static void buffer_evict(const Buffer *buffer) {
    for (const char *line = buffer->data; line < buffer->data + buffer->bytes; line += 64) {
#if defined(__x86_64__)
        if (__builtin_cpu_supports("avx512f")) /* there, clflush waits for each line in turn */
            __asm__ volatile("clflushopt %0" : : "m"(*line));
        else
            __asm__ volatile("clflush %0" : : "m"(*line));
#elif defined(__aarch64__)
        __asm__ volatile("dc civac, %0" : : "r"(line));
#endif
    }
#if defined(__x86_64__)
    __asm__ volatile("mfence" ::: "memory");
#elif defined(__aarch64__)
    __asm__ volatile("dsb ish" ::: "memory");
#endif
}

#endif
