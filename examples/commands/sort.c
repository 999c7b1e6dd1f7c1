/* Sorts pseudo-random numbers, and prints a checksum of the result. sort.sh tunes it.
 *
 *     sort COUNT CUTOFF PIVOT PARTITION
 */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    long cutoff;     /* parts of up to this many are sorted by insertion */
    long samples;    /* the pivot is the median of so many */
    bool branchless; /* else Hoare's partition */
} Method;

static void swap(uint32_t *a, uint32_t *b) {
    uint32_t kept = *a;
    *a = *b;
    *b = kept;
}

static void insertion_sort(uint32_t *keys, long count, long step) {
    for (long i = step; i < count * step; i += step) {
        uint32_t key = keys[i];
        long at = i;
        for (; at > 0 && keys[at - step] > key; at -= step)
            keys[at] = keys[at - step];
        keys[at] = key;
    }
}

/* Moves the pivot to the front. */
static void choose_pivot(uint32_t *keys, long count, long samples) {
    samples = samples < count ? samples : 1;
    insertion_sort(keys, samples, count / samples);
    swap(keys, &keys[samples / 2 * (count / samples)]);
}

/* Both return the last place whose key is at most the pivot. */
static long partition_by_hoare(uint32_t *keys, long count) {
    for (long low = 0, high = count;;) {
        while (++low < count && keys[low] < keys[0])
            continue;
        while (keys[--high] > keys[0])
            continue;
        if (low >= high)
            return high;
        swap(&keys[low], &keys[high]);
    }
}

static long partition_without_branches(uint32_t *keys, long count) {
    uint32_t pivot = keys[0];
    long next = 1;
    for (long i = 1; i < count; i++) {
        uint32_t key = keys[i];
        keys[i] = keys[next];
        keys[next] = key;
        next += key < pivot;
    }
    return next - 1;
}

static void quicksort(uint32_t *keys, long count, const Method *method) {
    while (count > method->cutoff) {
        choose_pivot(keys, count, method->samples);
        long middle = method->branchless ? partition_without_branches(keys, count)
                                         : partition_by_hoare(keys, count);
        swap(keys, &keys[middle]);
        quicksort(keys + middle + 1, count - middle - 1, method);
        count = middle;
    }
    insertion_sort(keys, count, 1);
}

int main(int argc, char **argv) {
    if (argc != 5) {
        fputs("usage: sort COUNT CUTOFF PIVOT PARTITION\n", stderr);
        return 2;
    }
    long count = strtol(argv[1], NULL, 10);
    Method method = {strtol(argv[2], NULL, 10), strtol(argv[3], NULL, 10),
                     strcmp(argv[4], "branchless") == 0};
    uint32_t *keys = calloc(count, sizeof *keys);
    if (!keys)
        return 1;
    uint64_t state = 1, checksum = 0;
    for (long i = 0; i < count; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        keys[i] = (uint32_t)(state >> 32);
    }
    quicksort(keys, count, &method);
    for (long i = 0; i < count; i++)
        checksum = checksum * 31 + keys[i];
    printf("%016llx\n", (unsigned long long)checksum);
    free(keys);
    return 0;
}
