/* Calls without a handle. A process chooses their variant and threads once, so that packed weights
 * and scratch suit every later call. Part of hone_model.c. */
#ifndef HONE_DIRECT_H
#define HONE_DIRECT_H

#include "hone_gather.h"
#include "hone_variants.h"

#include <stdio.h>

static const hone_program *direct_variant;
static int direct_threads;

/* Helpers between calls. A caller takes some out, so that callers share none. */
static hone_helpers *_Atomic idle_helpers[HONE_MAX_THREADS];

static void choose_direct_variant(void) {
    variant_range range = variants_for_this_cpu(&hone_this_library);
    if (!range.first)
        return;
    direct_threads = hone_threads_allowed((*range.first)->threads);
    direct_variant = choose_threads(range, direct_threads);
}

const hone_program *hone_direct_variant(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose_direct_variant);
    return direct_variant;
}

void hone_refuse_cpu(void) {
    fprintf(stderr, "hone: %s\n", hone_this_library.cpu_refusal);
    abort();
}

static const hone_direct *find_direct(int index) {
    if (!hone_direct_variant())
        hone_refuse_cpu();
    return &direct_variant->directs[index];
}

size_t hone_direct_packed_bytes(int index) {
    return find_direct(index)->packed_bytes;
}

size_t hone_direct_scratch_bytes(int index) {
    int kernel = find_direct(index)->kernel;
    return direct_variant->kernels[kernel].scratch_bytes(
        &(hone_call){.team = &(hone_team){.threads = direct_threads}});
}

void hone_direct_pack(int index, const void *weights, void *packed) {
    const hone_direct *direct = find_direct(index);
    if (direct->pack)
        direct->pack(weights, packed);
}

typedef struct {
    const hone_direct *direct;
    hone_call call;
} direct_call;

static void call_in_team(hone_team *team, void *context) {
    direct_call *call = context;
    call->call.team = team;
    direct_variant->kernels[call->direct->kernel].run(&call->call);
}

static hone_helpers *take_idle_helpers(void) {
    hone_helpers *helpers = NULL;
    for (int i = 0; i < HONE_MAX_THREADS && !helpers; i++)
        helpers = atomic_load(&idle_helpers[i]) ? atomic_exchange(&idle_helpers[i], NULL) : NULL;
    return helpers;
}

static void leave_idle(hone_helpers *helpers) {
    for (int i = 0; i < HONE_MAX_THREADS && helpers; i++)
        helpers = atomic_exchange(&idle_helpers[i], helpers);
    hone_helpers_dismiss(&helpers);
}

/* Their code goes with the library. */
__attribute__((destructor)) static void dismiss_idle_helpers(void) {
    for (hone_helpers *helpers; (helpers = take_idle_helpers());)
        hone_helpers_dismiss(&helpers);
}

static void call_with_team(void *context) {
    if (direct_threads == 1 || ((direct_call *)context)->direct->own_threads) {
        hone_run_unaided(direct_threads, call_in_team, context);
        return;
    }
    hone_helpers *helpers = take_idle_helpers();
    hone_gather(&helpers, direct_threads, call_in_team, context);
    leave_idle(helpers);
}

void hone_direct_run(int index, void *const *tensors, void *scratch) {
    hone_with_threads(call_with_team,
                      &(direct_call){find_direct(index), {.tensors = tensors, .scratch = scratch}});
}

#endif
