/* OpenMP's threads after fork. GCC's OpenMP keeps helpers for each thread that has opened a region,
 * and in a child the thread that forked still believes in them, and waits for them for ever. So
 * that thread hands its runs to a stand-in, which gets helpers of its own. LLVM's OpenMP mends
 * itself. */
#ifndef HONE_FORK_H
#define HONE_FORK_H

#include <stdio.h>
#include <string.h>

/* A library that a child loads was not there to see the fork, but Linux remembers it. */
static inline int hone_forked_without_exec(void) {
    enum { PF_FORKNOEXEC = 0x40 };
    char text[512];
    unsigned flags = 0;
    FILE *file = fopen("/proc/self/stat", "re");
    if (!file)
        return 0;
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    const char *after_name = strrchr(text, ')');
    return after_name && sscanf(after_name, ") %*c %*d %*d %*d %*d %*d %u", &flags) == 1 &&
           (flags & PF_FORKNOEXEC);
}

#if defined(_OPENMP) && !defined(__clang__)
#define HONE_FORK_LOSES_THREADS 1

#include <pthread.h>
#include <semaphore.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Only the thread that forked changes any of this. */
static struct {
    int forked, started;
    pthread_t thread;
    sem_t asked, done;
    void (*job)(void *context); /* NULL asks the stand-in to leave */
    void *context;
} hone_stand_in;

static void hone_note_fork(void) {
    hone_stand_in.forked = 1;
    hone_stand_in.started = 0;
}

__attribute__((constructor)) static void hone_watch_forks(void) {
    hone_stand_in.forked = hone_forked_without_exec();
    pthread_atfork(NULL, NULL, hone_note_fork);
}

/* The thread that forked is the child's first, whose number is the process's. */
static inline int hone_threads_may_be_lost(void) {
    return hone_stand_in.forked && syscall(SYS_gettid) == getpid();
}

static inline void hone_await(sem_t *semaphore) {
    while (sem_wait(semaphore) != 0) /* a signal came */
        continue;
}

static inline void *hone_stand_in_serve(void *unused) {
    for (hone_await(&hone_stand_in.asked); hone_stand_in.job; hone_await(&hone_stand_in.asked)) {
        hone_stand_in.job(hone_stand_in.context);
        sem_post(&hone_stand_in.done);
    }
    return unused;
}

/* Its code goes with the library. One that is busy stays, since then the process is exiting. */
__attribute__((destructor)) static void hone_dismiss_stand_in(void) {
    if (!hone_stand_in.started || hone_stand_in.job)
        return;
    hone_stand_in.started = 0;
    sem_post(&hone_stand_in.asked);
    pthread_join(hone_stand_in.thread, NULL);
}

static inline int hone_hand_over(void (*job)(void *), void *context) {
    if (!hone_stand_in.started) {
        sem_init(&hone_stand_in.asked, 0, 0);
        sem_init(&hone_stand_in.done, 0, 0);
        if (pthread_create(&hone_stand_in.thread, NULL, hone_stand_in_serve, NULL) != 0)
            return 0;
        hone_stand_in.started = 1;
    }
    hone_stand_in.job = job;
    hone_stand_in.context = context;
    sem_post(&hone_stand_in.asked);
    hone_await(&hone_stand_in.done);
    hone_stand_in.job = NULL;
    return 1;
}
#endif

/* Runs a job that opens OpenMP regions, and returns when it is done. */
static inline void hone_with_threads(void (*job)(void *context), void *context) {
#ifdef HONE_FORK_LOSES_THREADS
    if (hone_threads_may_be_lost()) {
        if (hone_hand_over(job, context))
            return;
            /* A nested region keeps no helpers: it starts its threads each time. */
#pragma omp parallel num_threads(1)
        job(context);
        return;
    }
#endif
    job(context);
}

#endif
