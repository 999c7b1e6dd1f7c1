/* hone_copy.h against plain loops, with each source against a guard page. */
#include "schedules/kernels/hone_copy.h"
#include "tests/schedules/lanes/check.h"

enum { RANK = 3, MARGIN = 128 };

typedef void Copy(void *to, const void *from, const hone_stride *axes, int option);

#define COPIES(element)                                                                            \
    static void rows##element(void *to, const void *from, const hone_stride *axes, int option) {   \
        hone_copy_rows(to, from, element, RANK, axes, option);                                     \
        hone_stream_fence();                                                                       \
    }                                                                                              \
    static void transposed##element(void *to, const void *from, const hone_stride *axes,           \
                                    int option) {                                                  \
        hone_copy_transposed(to, from, element, RANK, axes, (element) == 4 ? 0 : 1, 3L * option);  \
    }
COPIES(1)
COPIES(2)
COPIES(4)
COPIES(8)

static char *source, *actual, *expected;

static void check_copy(Copy *copy, int element, const hone_stride *axes) {
    int64_t least = 0, most = 0, last = 0;
    for (int i = 0; i < RANK; i++) {
        *(axes[i].from < 0 ? &least : &most) += (axes[i].count - 1) * axes[i].from;
        last += (axes[i].count - 1) * axes[i].to;
    }
    const char *from =
        random_below(2) ? source - least * element : source + ARENA - (most + 1) * element;
    int64_t start = MARGIN + random_below(64) * element,
            size = start + (last + 1) * element + MARGIN;
    memset(actual, 0x5a, size);
    memset(expected, 0x5a, size);
    for (int64_t i = 0; i < axes[0].count; i++)
        for (int64_t j = 0; j < axes[1].count; j++)
            for (int64_t k = 0; k < axes[2].count; k++)
                memcpy(expected + start + (i * axes[0].to + j * axes[1].to + k) * element,
                       from + (i * axes[0].from + j * axes[1].from + k * axes[2].from) * element,
                       element);
    copy(actual + start, from, axes, (int)random_below(2));
    CHECK(!memcmp(actual, expected, size),
          "a copy of %ld x %ld x %ld x %d bytes, %ld apart, is wrong\n", axes[0].count,
          axes[1].count, axes[2].count, element, axes[2].from);
}

/* The stride of the axis outside this many elements: often contiguous, sometimes reversed or 0. */
static int64_t outer_stride(int64_t inner) {
    const int64_t strides[] = {inner, inner, inner, inner + 3, -inner, 0};
    return strides[random_below(6)];
}

static void set_destination(hone_stride *axes) {
    axes[RANK - 1].to = 1;
    for (int i = RANK - 2; i >= 0; i--)
        axes[i].to = axes[i + 1].to * axes[i + 1].count + random_below(2) * random_below(9);
}

static void check_rows(Copy *copy, int element) {
    static const int64_t STEPS[] = {1, 1, 1, 2, 2, 0, -1, 3};
    hone_stride axes[RANK] = {
        {1 + random_below(3), 0, 0},
        {1 + random_below(3), 0, 0},
        {1 + random_below(random_below(2) ? 20 : 300), STEPS[random_below(8)], 1}};
    for (int i = RANK - 2; i >= 0; i--)
        axes[i].from = outer_stride(axes[i + 1].from * axes[i + 1].count);
    set_destination(axes);
    check_copy(copy, element, axes);
}

static void check_transposed(Copy *copy, int element, int64_t rows, int64_t columns) {
    int across = element == 4 ? 0 : 1;
    hone_stride axes[RANK];
    axes[across] = (hone_stride){columns, 1, 0};
    axes[2] = (hone_stride){rows, outer_stride(columns), 1};
    axes[1 - across] = (hone_stride){1 + random_below(2), outer_stride(axes[2].from * rows), 0};
    set_destination(axes);
    check_copy(copy, element, axes);
}

static void check_least_ranks(void) {
    hone_copy_rows(actual, source, 4, 1, &(hone_stride){37, 1, 1}, false);
    CHECK(!memcmp(actual, source, 37 * 4), "a single row is wrong\n");
    hone_copy_transposed(actual, source, 4, 2, (hone_stride[]){{18, 1, 12}, {12, 18, 1}}, 0, 0);
    for (int i = 0; i < 18 * 12; i++)
        CHECK(!memcmp(actual + i * 4, source + (i % 12 * 18 + i / 12) * 4, 4),
              "a matrix is wrong\n");
}

int main(void) {
    static Copy *const ROWS[] = {rows1, rows2, rows4, rows8};
    static Copy *const TRANSPOSED[] = {transposed1, transposed2, transposed4, transposed8};
    source = arena_new();
    actual = arena_new();
    expected = arena_new();
    for (int i = 0; i < 4; i++) {
        for (int round = 0; round < 600; round++)
            check_rows(ROWS[i], 1 << i);
        for (int size = 0; size < 18 * 18; size++)
            check_transposed(TRANSPOSED[i], 1 << i, 1 + size / 18, 1 + size % 18);
        for (int round = 0; round < 50; round++)
            check_transposed(TRANSPOSED[i], 1 << i, 1 + random_below(70), 1 + random_below(70));
    }
    check_least_ranks();
    return 0;
}
