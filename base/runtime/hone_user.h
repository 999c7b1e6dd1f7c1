/* Calls a user's own kernel, whose OpenMP regions get the threads that it was tuned for, or the
 * fewer that the caller wants. Define HONE_COUNTS_ON_THREADS if it may depend on their number. */
#ifndef HONE_USER_H
#define HONE_USER_H

#include "hone_call.h"

#ifdef _OPENMP
#include <omp.h>
#endif

#ifndef HONE_THREADS
#define HONE_THREADS 1
#endif

#ifdef __cplusplus
#include "hone_user.hpp"
#else
#define HONE_LINKAGE

static inline void hone_user_invoke(void (*adapter)(void *const *tensors), const hone_call *call) {
    adapter(call->tensors);
}
#endif

static inline void hone_user_call(void (*adapter)(void *const *tensors), const hone_call *call) {
#ifdef _OPENMP
    int callers_threads = omp_get_max_threads();
    int threads = HONE_THREADS;
#ifndef HONE_COUNTS_ON_THREADS
    if (call->team && call->team->threads < threads)
        threads = call->team->threads;
#endif
    omp_set_num_threads(threads);
    hone_user_invoke(adapter, call);
    omp_set_num_threads(callers_threads);
#else
    hone_user_invoke(adapter, call);
#endif
}

#endif
