/* Prints the bytes per second at which OpenMP's threads read memory far larger than any cache. */
#include <omp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { BYTES = 1 << 29, HUGE_PAGE = 2 << 20, MOST_STREAMS = 8, PASSES = 3 };

typedef uint64_t Line __attribute__((vector_size(64)));

/* Volatile, so that the compiler cannot drop the loads. */
static volatile uint64_t kept;

/* One core often reads faster from several places at once. */
static double read_all(const Line *lines, size_t streams) {
    size_t length = BYTES / sizeof *lines / streams;
    uint64_t total = 0;
    double start = omp_get_wtime();
#pragma omp parallel reduction(^ : total)
    {
        Line sum = {0};
#pragma omp for schedule(static)
        for (size_t i = 0; i < length; i++)
            for (size_t stream = 0; stream < streams; stream++)
                sum ^= lines[stream * length + i];
        for (size_t lane = 0; lane < sizeof sum / sizeof total; lane++)
            total ^= sum[lane];
    }
    kept = total;
    return BYTES / (omp_get_wtime() - start);
}

int main(void) {
    Line *lines = aligned_alloc(HUGE_PAGE, BYTES);
    if (!lines)
        return EXIT_FAILURE;
    madvise(lines, BYTES, MADV_HUGEPAGE);
    memset(lines, 1, BYTES);
    double best = 0;
    for (size_t streams = 1; streams <= MOST_STREAMS; streams *= 2) {
        for (int pass = 0; pass < PASSES; pass++) {
            double rate = read_all(lines, streams);
            best = rate > best ? rate : best;
        }
    }
    free(lines);
    printf("%.0f\n", best);
    return EXIT_SUCCESS;
}
