/* The operands that kernels run on, and what is kept beside them. */
#ifndef HONE_STAGE_H
#define HONE_STAGE_H

#include "hone_buffers.h"
#include "hone_call.h"
#include "hone_protocol.h"

#include <dlfcn.h>
#include <stdarg.h>

enum { PACKINGS = 2 * MAX_CONTESTANTS };

typedef struct {
    uint64_t id, last_request;
    Buffer buffer;
} Packed;

typedef void KernelFunction(const hone_call *);

typedef struct {
    void *library;
    KernelFunction *run;
    const Buffer *weights; /* NULL if it has none */
    void *tensors[RUNNER_OPERANDS];
    hone_call call;
} Kernel;

/* An element is right within `relative` times its size, plus `absolute`; or plus as much as
 * `loosest`, where the inputs sway it that far. */
typedef struct {
    double relative, absolute, loosest;
} Tolerance;

typedef struct {
    char *file; /* a private copy of the fixture */
    const FixtureHeader *header;
    int threads;
    Buffer operands[RUNNER_OPERANDS], scratch;
    Packed packed[PACKINGS];
    uint64_t request;

    Kernel baseline;
    Tolerance tolerances[RUNNER_OPERANDS];
    Buffer sways[RUNNER_OPERANDS]; /* of doubles; empty until a check needs them */
} Stage;

__attribute__((format(printf, 3, 4))) static bool report(Measurement *reply, Status status,
                                                         const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    reply->status = status;
    vsnprintf(reply->message, sizeof reply->message, format, arguments);
    va_end(arguments);
    return false;
}

/* `tight` gives up alignment so that not one element past an operand can be read. */
static void stage_operands(Stage *stage, bool tight) {
    for (int i = 0; i < stage->header->operand_count; i++) {
        const FixtureOperand *operand = &stage->header->operands[i];
        Buffer *buffer = &stage->operands[i];
        buffer_place(buffer, operand->bytes, tight ? 1 : ALIGNMENT);
        if (stage->header->is_generated)
            buffer_ask_for_huge_pages(buffer);
        buffer_poison(buffer);
        if (operand->is_read)
            memcpy(buffer->data, stage->file + operand->data_at, operand->bytes);
    }
}

static void restore_in_outs(const Stage *stage) {
    for (int i = 0; i < stage->header->operand_count; i++) {
        const FixtureOperand *operand = &stage->header->operands[i];
        if (operand->is_read && operand->is_written)
            memcpy(stage->operands[i].data, stage->file + operand->data_at, operand->bytes);
    }
}

#endif
