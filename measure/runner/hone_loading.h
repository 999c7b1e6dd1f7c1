/* Loading kernels for the CPU, with their packed weights and their scratch. */
#ifndef HONE_LOADING_H
#define HONE_LOADING_H

#include "hone_stage.h"

enum { SPARE_PACKED_BYTES = 64 << 20 };

/* A free slot, after dropping the oldest layouts that this request does not use. */
static Packed *make_room(Stage *stage) {
    for (;;) {
        Packed *oldest = NULL, *empty = NULL;
        size_t spare = 0;
        for (Packed *slot = stage->packed; slot < stage->packed + PACKINGS; slot++) {
            if (!slot->buffer.start) {
                empty = slot;
            } else if (slot->last_request != stage->request) {
                spare += slot->buffer.bytes;
                oldest = !oldest || slot->last_request < oldest->last_request ? slot : oldest;
            }
        }
        if (!oldest || (empty && spare <= SPARE_PACKED_BYTES))
            return empty;
        buffer_free(&oldest->buffer);
    }
}

static const Buffer *packed_weights(Stage *stage, void *library, uint64_t id, const Buffer *raw) {
    size_t (*packed_bytes)(void) = (size_t(*)(void))dlsym(library, "kernel_packed_bytes");
    void (*pack)(const void *, void *) =
        (void (*)(const void *, void *))dlsym(library, "kernel_pack");
    if (!pack || !packed_bytes)
        return raw;
    Packed *slot = stage->packed;
    while (slot < stage->packed + PACKINGS && !(slot->buffer.start && slot->id == id))
        slot++;
    if (slot == stage->packed + PACKINGS) {
        slot = make_room(stage);
        slot->id = id;
        buffer_place_evenly(&slot->buffer, packed_bytes());
        buffer_poison(&slot->buffer);
        pack(raw->data, slot->buffer.data);
        buffer_protect(&slot->buffer, false);
    }
    slot->last_request = stage->request;
    return &slot->buffer;
}

/* Libraries stay loaded until the runner ends, which is at every change of workload. */
static bool report_unloadable(Measurement *reply, const char *cause) {
    const char *missing = cause ? strstr(cause, "undefined symbol") : NULL;
    return report(reply, STATUS_BUILD_ERROR, "%s%s", missing ? missing : cause,
                  missing ? "; name its file with #pragma hone source or its library with -l, and "
                            "share it between C and C++ as extern \"C\""
                          : "");
}

static bool load_kernel(Stage *stage, const Entrant *contestant, Kernel *kernel,
                        Measurement *reply) {
    *kernel = (Kernel){.library = dlopen(contestant->library, RTLD_NOW)};
    kernel->run = kernel->library ? (KernelFunction *)dlsym(kernel->library, "kernel_run") : NULL;
    if (!kernel->run)
        return report_unloadable(reply, dlerror());
    for (int i = 0; i < stage->header->operand_count; i++) {
        const Buffer *buffer = &stage->operands[i];
        if (stage->header->operands[i].is_weights)
            buffer = kernel->weights =
                packed_weights(stage, kernel->library, contestant->packing, buffer);
        kernel->tensors[i] = buffer->data;
    }
    kernel->call = (hone_call){
        .tensors = kernel->tensors, .sizes = stage->header->sizes, .knobs = contestant->knobs};
    return true;
}

static void share_scratch(Stage *stage, Kernel *kernels, int count) {
    size_t most = 0;
    for (int i = 0; i < count; i++) {
        size_t (*scratch_bytes)(const hone_call *) =
            (size_t(*)(const hone_call *))dlsym(kernels[i].library, "kernel_scratch_bytes");
        hone_call call = kernels[i].call;
        call.team = &(hone_team){.threads = stage->threads};
        size_t bytes = scratch_bytes ? scratch_bytes(&call) : 0;
        most = bytes > most ? bytes : most;
    }
    buffer_place(&stage->scratch, most, ALIGNMENT);
    if (stage->header->is_generated)
        buffer_ask_for_huge_pages(&stage->scratch);
    for (int i = 0; i < count; i++)
        kernels[i].call.scratch = stage->scratch.data;
}

#endif
