/* The limits of a device: its speed at multiply-adds, and at reading memory. */
#ifndef HONE_OPENCL_PEAKS_H
#define HONE_OPENCL_PEAKS_H

#include "hone_opencl_calls.h"

enum { PEAK_SUMS = 12, PEAK_STEPS = 4096, PEAK_READS = 64, PEAK_TRIES = 5, PEAK_GROUP = 64 };

/* A CPU's thread reads a run of its own, and a GPU's threads read side by side. */
static const char PEAK_SOURCE[] =
    "#define EACH(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11)\n"
    "#define START(i) VECTOR s##i = (float)(get_global_id(0) + i);\n"
    "#define STEP(i) s##i = s##i * factor + factor;\n"
    "#define ADD(i) + s##i\n"
    "__kernel void multiply(__global VECTOR *x) {\n"
    "    const VECTOR factor = 0.5f / (get_local_id(0) + 1);\n"
    "    EACH(START)\n"
    "    for (int step = 0; step < STEPS; step++) { EACH(STEP) }\n"
    "    x[get_global_id(0)] = EACH(ADD);\n"
    "}\n"
    "__kernel void sweep(__global VECTOR *x) {\n"
    "    const size_t own = get_global_id(0), first = IS_CPU ? own * READS : own;\n"
    "    VECTOR sum = 0;\n"
    "    for (int i = 0; i < READS; i++)\n"
    "        sum += x[first + i * (IS_CPU ? 1 : get_global_size(0))];\n"
    "    x[first] = sum;\n"
    "}\n";

static double fastest_launch(const char *name, const char *options, size_t bytes, int64_t threads) {
    hone_session *session = &device.session;
    int64_t block = hone_cl_describe(&session->cl, session->device).group_threads;
    block = block < PEAK_GROUP ? 1 : PEAK_GROUP;
    hone_device_kernel kernel = {name, PEAK_SOURCE, "", HONE_RUN, {block, 1, 1}, 1, (int[]){0}};
    hone_device_code code = {.prelude = "",
                             .options = options,
                             .array_count = 1,
                             .kernel_count = 1,
                             .roles = (uint8_t[]){0},
                             .kernels = &kernel};
    hone_loaded loaded;
    DeviceArray memory = {0};
    insist(hone_cl_adopt(session, &code, &loaded) &&
               hone_cl_make_kernel(session, &loaded, 0, NULL) &&
               array_place(session, &memory, bytes, true) && array_fill(session, &memory, NULL),
           STATUS_CRASH);
    memcpy(loaded.grids, (hone_grid){threads / block, 1, 1}, sizeof(hone_grid));
    double least = 1e9;
    for (int i = 0; i < PEAK_TRIES; i++) {
        void *event = NULL;
        double seconds = 0;
        insist(hone_cl_launch(session, &loaded, 0, &memory.part, NULL, &event) &&
                   hone_cl_await(session, event, &seconds),
               STATUS_CRASH);
        least = seconds < least ? seconds : least;
    }
    hone_cl_unload(session, &loaded);
    array_release(session, &memory);
    buffer_free(&memory.mirror);
    return least;
}

static void measure_device_peaks(int64_t memory_bytes, Measurement *reply) {
    hone_device_info info = hone_cl_describe(&device.session.cl, device.session.device);
    int lanes = info.lanes >= 16 ? 16 : info.lanes >= 8 ? 8 : 4;
    int64_t vector_bytes = lanes * (int64_t)sizeof(float);
    char options[128];
    snprintf(options, sizeof options, "-DVECTOR=float%d -DSTEPS=%d -DREADS=%d -DIS_CPU=%d", lanes,
             PEAK_STEPS, PEAK_READS, (int)info.is_cpu);
    int64_t threads = info.units * (info.is_cpu ? 4 : 32) * PEAK_GROUP;
    reply->gflops = 2e-9 * lanes * PEAK_SUMS * PEAK_STEPS * (double)threads /
                    fastest_launch("multiply", options, threads * vector_bytes, threads);
    memory_bytes = memory_bytes < info.buffer_bytes ? memory_bytes : info.buffer_bytes;
    threads = memory_bytes / (PEAK_READS * vector_bytes) / PEAK_GROUP * PEAK_GROUP;
    size_t bytes = threads * PEAK_READS * vector_bytes;
    reply->gbytes = 1e-9 * (double)bytes / fastest_launch("sweep", options, bytes, threads);
}

#endif
