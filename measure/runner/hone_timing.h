/* Races: contestants take turns, so that the machine's drift falls on all of them alike. */
#ifndef HONE_TIMING_H
#define HONE_TIMING_H

#include "hone_stage.h"
#include "hone_vector.h"

#include <time.h>

static const double SAMPLE_SECONDS = 250e-6;
static const double WARM_BELOW_SECONDS = 5e-3; /* longer calls hardly feel what ran before them */

static double clock_seconds(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static double now(void) {
    return clock_seconds(CLOCK_MONOTONIC);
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
        hone_team_run(stage->threads, call_in_team, (void *)kernel);
}

static double time_calls(const Stage *stage, const Kernel *kernel, int calls) {
    restore_in_outs(stage);
    if (stage->header->cold && kernel->weights)
        buffer_evict(kernel->weights);
    double start = now();
    for (int i = 0; i < calls; i++)
        call_kernel(stage, kernel);
    return now() - start;
}

static bool has_in_outs(const FixtureHeader *header) {
    for (int i = 0; i < header->operand_count; i++)
        if (header->operands[i].is_read && header->operands[i].is_written)
            return true;
    return false;
}

/* The time of one call. The first is a warm-up, unless it is long and found the same weights in the
 * cache as it leaves there. */
static double take_sample(const Stage *stage, const Kernel *kernel, const Kernel *previous) {
    double first = time_calls(stage, kernel, 1);
    bool cold = stage->header->cold && kernel->weights;
    bool warm = cold || (previous && previous->weights == kernel->weights);
    if (first > (warm ? 2 * SAMPLE_SECONDS : WARM_BELOW_SECONDS))
        return first;
    int calls = 1 + (int)(SAMPLE_SECONDS / (first + 2e-8));
    if (!cold && !has_in_outs(stage->header))
        return time_calls(stage, kernel, calls) / calls;
    double total = 0;
    calls = calls < 32 ? calls : 32;
    for (int i = 0; i < calls; i++)
        total += time_calls(stage, kernel, 1);
    return total / calls;
}

typedef struct {
    const Stage *stage;
    Kernel *kernels;
    int count;
    RacePlan plan;
    Measurement *reply;
} Race;

/* False if this thread lost its core for a part of the round. The order turns round each time. */
static bool run_round(const Race *race, const Kernel **previous) {
    int round = race->reply->rounds;
    double start = now(), working = clock_seconds(CLOCK_THREAD_CPUTIME_ID);
    for (int turn = 0; turn < race->count; turn++) {
        int i = round % 2 ? race->count - 1 - turn : turn;
        race->reply->seconds[i][round] = take_sample(race->stage, &race->kernels[i], *previous);
        *previous = &race->kernels[i];
    }
    return race->stage->header->own_threads ||
           clock_seconds(CLOCK_THREAD_CPUTIME_ID) - working > 0.95 * (now() - start);
}

static bool is_clear_loser(const Race *race) {
    const Measurement *reply = race->reply;
    for (int round = 0; round < reply->rounds; round++)
        if (reply->seconds[race->count - 1][round] < race->plan.cutoff * reply->seconds[0][round])
            return false;
    return race->plan.cutoff > 0 && reply->rounds > 0;
}

static void run_race(hone_team *team, void *context) {
    const Race *race = context;
    Measurement *reply = race->reply;
    for (int i = 0; i < race->count; i++)
        race->kernels[i].call.team = team;
    const Kernel *previous = NULL;
    for (double end = now() + race->plan.seconds;
         reply->rounds < race->plan.most_rounds && !is_clear_loser(race) &&
         (reply->rounds < race->plan.least_rounds || now() < end);) {
        bool clean = run_round(race, &previous);
        reply->disturbed += !clean;
        reply->rounds += clean || reply->disturbed > race->plan.least_rounds;
    }
}

enum { PEAK_SUMS = 12, PEAK_STEPS = 100000, PEAK_TRIES = 5 };

typedef struct {
    const char *memory;
    int64_t share; /* bytes for each thread */
    int threads;
    Measurement *reply;
} Peaks;

static void multiply_task(const void *context, int64_t index, int thread) {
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

static void read_task(const void *context, int64_t index, int thread) {
    const Peaks *peaks = context;
    const ivec *at = (const ivec *)(peaks->memory + index * peaks->share);
    ivec bits = {thread};
    for (const ivec *end = at + peaks->share / sizeof *at; at < end; at += 4)
        bits |= at[0] | at[1] | at[2] | at[3];
    volatile float kept __attribute__((unused)) = vec_sum((vec)bits);
}

static double fastest(hone_team *team, const Peaks *peaks, hone_chunk *task) {
    double least = 1e9;
    for (int i = 0; i < PEAK_TRIES; i++) {
        double start = now();
        hone_parallel_for(team, peaks->threads, task, peaks);
        double seconds = now() - start;
        least = seconds < least ? seconds : least;
    }
    return least;
}

static void measure_peaks(hone_team *team, void *context) {
    const Peaks *peaks = context;
    peaks->reply->gbytes =
        1e-9 * (double)peaks->share * peaks->threads / fastest(team, peaks, read_task);
    peaks->reply->gflops = 2e-9 * LANES * PEAK_SUMS * PEAK_STEPS * peaks->threads /
                           fastest(team, peaks, multiply_task);
}

#endif
