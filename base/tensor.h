/* A dense, row-major array in memory. */
#pragma once

#include "base/dtype.h"
#include "base/error.h"
#include "base/machine.h"

enum { MAX_RANK = 8 };

typedef struct {
    DType dtype;
    int rank;
    int64_t shape[MAX_RANK];
    void *data; /* owned, aligned to 64 bytes; NULL when the tensor only describes a shape */
} Tensor;

int64_t tensor_count(const Tensor *tensor);
size_t tensor_bytes(const Tensor *tensor);

/* Gives a described tensor zeroed data. Fails on a negative, overflowing or unaffordable size. */
bool tensor_allocate(Tensor *tensor, GError **error);
void tensor_clear(Tensor *tensor);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Tensor, tensor_clear)

/* "f32[1,3,224,224]" */
char *tensor_describe(const Tensor *tensor);
