/* The CPUs that threads may use. In a process that has OpenMP, OMP_PROC_BIND and its kin bind the
 * first thread to one place, and only OpenMP then knows of the others. Needs _GNU_SOURCE. */
#ifndef HONE_PLACES_H
#define HONE_PLACES_H

#include "hone_limits.h"

#include <sched.h>
#include <stdlib.h>

#ifdef _OPENMP
#include <omp.h>
#define HONE_OF_OPENMP
#define HONE_HAS_OPENMP 1
#else
#define HONE_OF_OPENMP __attribute__((weak))
#define HONE_HAS_OPENMP (omp_get_place_proc_ids != NULL)
HONE_OF_OPENMP int omp_in_parallel(void);
HONE_OF_OPENMP int omp_get_thread_num(void);
HONE_OF_OPENMP int omp_get_proc_bind(void);
HONE_OF_OPENMP int omp_get_num_places(void);
HONE_OF_OPENMP int omp_get_place_num_procs(int place);
HONE_OF_OPENMP void omp_get_place_proc_ids(int place, int *cpus);
#endif

/* OpenMP's numbers for them. */
enum { HONE_BIND_NONE = 0, HONE_BIND_SPREAD = 4 };

/* 0 unless threads are bound to them. */
static inline int hone_place_count(void) {
    return HONE_HAS_OPENMP && (int)omp_get_proc_bind() != HONE_BIND_NONE ? omp_get_num_places() : 0;
}

/* Binds the calling thread as OpenMP would bind that one of its own. */
static inline void hone_take_place(int thread, int threads) {
    int places = hone_place_count(), cpus[CPU_SETSIZE];
    if (places < 1)
        return;
    int spread = (int)omp_get_proc_bind() == HONE_BIND_SPREAD && places > threads;
    int place = spread ? thread * places / threads : thread % places;
    int count = omp_get_place_num_procs(place);
    if (count > CPU_SETSIZE)
        return;
    omp_get_place_proc_ids(place, cpus);
    cpu_set_t set;
    CPU_ZERO(&set);
    for (int i = 0; i < count; i++)
        CPU_SET(cpus[i], &set);
    sched_setaffinity(0, sizeof set, &set);
}

/* INFINITY on a machine too large for the mask. */
static inline double hone_allowed_cpus(void) {
    int cpus = 0;
    for (int place = hone_place_count(); place-- > 0;)
        cpus += omp_get_place_num_procs(place);
    cpu_set_t set;
    return cpus ? cpus : sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : INFINITY;
}

/* The first of a list of counts; INFINITY if there is none. */
static inline double hone_count_in(const char *variable) {
    const char *text = getenv(variable);
    long count = text ? strtol(text, NULL, 10) : 0;
    return count > 0 ? (double)count : INFINITY;
}

/* How many threads this process can keep busy, and has been allowed. */
static inline int hone_threads_allowed(int most) {
    if (most == 1)
        return 1;
    double asked = fmin(hone_count_in("OMP_NUM_THREADS"), hone_count_in("OMP_THREAD_LIMIT"));
    return (int)fmax(1, fmin(fmin(most, asked), fmin(hone_allowed_cpus(), hone_cpu_quota(""))));
}

/* The threads of a caller's own region have the cores already. */
static inline int hone_in_callers_region(void) {
    return HONE_HAS_OPENMP && omp_in_parallel();
}

#endif
