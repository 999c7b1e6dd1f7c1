/* A user's function that is called by its own name after fork; hone_fork.h says why that needs
 * care. Define HONE_ENTRY as the pointer that hone_guard.h jumps through. In a child it is turned
 * to a function that passes any arguments on inside a region of one thread: the user's regions are
 * then nested, and start their threads without the lost helpers. */
#ifndef HONE_FORK_EXPORT_H
#define HONE_FORK_EXPORT_H

#include "hone_fork.h"

#ifdef HONE_FORK_LOSES_THREADS
/* A pragma would move the call to another function, where __builtin_apply's result cannot follow.
 */
void GOMP_parallel_start(void (*body)(void *), void *context, unsigned threads);
void GOMP_parallel_end(void);

static void (*hone_exported)(void);

static void hone_call_nested(void) {
    enum { STACK_BYTES = 128 }; /* were all 16 arguments passed there */
    void *arguments = __builtin_apply_args();
    int lost = hone_threads_may_be_lost();
    if (lost)
        GOMP_parallel_start(NULL, NULL, 1);
    void *result = __builtin_apply(hone_exported, arguments, STACK_BYTES);
    if (lost)
        GOMP_parallel_end();
    __builtin_return(result);
}

static void hone_divert_entry(void) {
    if (!hone_exported && HONE_ENTRY != hone_refuse_cpu) {
        hone_exported = HONE_ENTRY;
        HONE_ENTRY = hone_call_nested;
    }
}

__attribute__((constructor)) static void hone_divert_after_forks(void) {
    if (hone_forked_without_exec())
        hone_divert_entry();
    pthread_atfork(NULL, NULL, hone_divert_entry);
}
#endif

#endif
