/* Timing kernels, and the limits of the machine. */
#ifndef HONE_TIMING_H
#define HONE_TIMING_H

#include "hone_helpers.h"
#include "hone_race.h"
#include "hone_stage.h"
#include "hone_vector.h"

/* Meanwhile no thread sleeps, so that one that is off its core has lost it to another process. */
static void run_with_team(int threads, void (*job)(hone_team *, void *), void *context) {
    static hone_helpers *helpers;
    if (threads == 1) {
        job(NULL, context);
        return;
    }
    if (!hone_helpers_renew(&helpers, threads))
        abort();
    atomic_store(&helpers->shares.patience, INT64_MAX);
    job(&helpers->shares.team, context);
    atomic_store(&helpers->shares.patience, HONE_USUAL_PATIENCE);
}

static void call_in_team(hone_team *team, void *context) {
    const Kernel *kernel = context;
    hone_call call = kernel->call;
    call.team = team;
    kernel->run(&call);
}

/* A kernel that was given no team gathers one for the call, as a compiled workload does. */
static void call_kernel(const Stage *stage, const Kernel *kernel) {
    if (kernel->call.team || stage->header->own_threads)
        kernel->run(&kernel->call);
    else
        run_with_team(stage->threads, call_in_team, (void *)kernel);
}

static bool has_in_outs(const FixtureHeader *header) {
    for (int i = 0; i < header->operand_count; i++)
        if (header->operands[i].is_read && header->operands[i].is_written)
            return true;
    return false;
}

typedef struct {
    Race race; /* first, so that it leads to the rest */
    const Stage *stage;
    Kernel *kernels;
    Measurement *reply;
    const void *weights[MAX_CONTESTANTS];
} KernelRace;

/* Where a call needs its operands restored or its weights evicted, each is timed by itself. */
static double time_calls(Race *race, int contestant, int calls) {
    const Stage *stage = ((KernelRace *)race)->stage;
    const Kernel *kernel = &((KernelRace *)race)->kernels[contestant];
    int together = race->most_calls ? 1 : calls;
    double total = 0;
    for (int done = 0; done < calls; done += together) {
        restore_in_outs(stage);
        if (stage->header->cold && kernel->weights)
            buffer_evict(kernel->weights);
        double start = now();
        for (int i = 0; i < together; i++)
            call_kernel(stage, kernel);
        total += now() - start;
    }
    return total;
}

static void race_kernels(hone_team *team, void *context) {
    KernelRace *all = context;
    Race *race = &all->race;
    const FixtureHeader *header = all->stage->header;
    bool cold = header->cold && all->kernels->weights;
    race->time_calls = time_calls;
    race->data = all->weights;
    race->seconds = all->reply->seconds;
    race->sample_seconds = 250e-6;
    race->most_calls = cold || has_in_outs(header) ? 32 : 0;
    race->warm_below_seconds = cold ? 2 * race->sample_seconds : LONG_CALL_SECONDS;
    race->watch_core = !header->own_threads;
    for (int i = 0; i < race->count; i++) {
        all->kernels[i].call.team = team;
        /* One that streams its outputs takes them out of the cache, which the next must not pay. */
        race->data[i] = all->kernels[i].weights ?: dlsym(all->kernels[i].library, "kernel_streams");
    }
    run_race(race, all->reply);
}

enum { PEAK_SUMS = 12, PEAK_STEPS = 100000, PEAK_TRIES = 5 };

typedef struct {
    const char *memory;
    int64_t share; /* bytes for each thread */
    int threads;
    Measurement *reply;
} Peaks;

static void multiply_chunk(const void *context, int64_t index, int thread) {
    (void)context;
    vec sums[PEAK_SUMS], factor = vec_splat(0.5F / (float)(thread + 1));
    UNROLLED
    for (int i = 0; i < PEAK_SUMS; i++)
        sums[i] = vec_splat((float)(index + i));
    for (int step = 0; step < PEAK_STEPS; step++) {
        UNROLLED
        for (int i = 0; i < PEAK_SUMS; i++)
            sums[i] = sums[i] * factor + factor;
    }
    UNROLLED
    for (int i = 1; i < PEAK_SUMS; i++)
        sums[0] += sums[i];
    volatile float kept __attribute__((unused)) = vec_sum(sums[0]);
}

static void read_chunk(const void *context, int64_t index, int thread) {
    const Peaks *peaks = context;
    const ivec *at = (const ivec *)(peaks->memory + index * peaks->share);
    ivec bits = {thread};
    for (const ivec *end = at + peaks->share / sizeof *at; at < end; at += 4)
        bits |= at[0] | at[1] | at[2] | at[3];
    volatile float kept __attribute__((unused)) = vec_sum((vec)bits);
}

static double fastest(hone_team *team, const Peaks *peaks, hone_chunk *chunk) {
    double least = 1e9;
    for (int i = 0; i < PEAK_TRIES; i++) {
        double start = now();
        hone_parallel_for(team, peaks->threads, chunk, peaks);
        double seconds = now() - start;
        least = seconds < least ? seconds : least;
    }
    return least;
}

static void measure_peaks(hone_team *team, void *context) {
    const Peaks *peaks = context;
    peaks->reply->gbytes =
        1e-9 * (double)peaks->share * peaks->threads / fastest(team, peaks, read_chunk);
    peaks->reply->gflops = 2e-9 * LANES * PEAK_SUMS * PEAK_STEPS * peaks->threads /
                           fastest(team, peaks, multiply_chunk);
}

#endif
