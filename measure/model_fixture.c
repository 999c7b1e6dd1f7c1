#include "measure/model_fixture.h"

#include "measure/runner/hone_protocol.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { TENSOR_ALIGNMENT = 64 };

Fixture *model_fixture_new(double flops, GError **error) {
    int file = memfd_create("hone-operands", MFD_CLOEXEC);
    if (file < 0)
        return fail_null(error, HONE_IO, "cannot make a file for a model's inputs: %s",
                         g_strerror(errno));
    return g_memdup2(&(Fixture){file, 0, flops, true}, sizeof(Fixture));
}

static size_t aligned(size_t bytes) {
    return (bytes + TENSOR_ALIGNMENT - 1) / TENSOR_ALIGNMENT * TENSOR_ALIGNMENT;
}

static void write_inputs(char *file, size_t at, const Tensor *inputs, int count) {
    FixtureTensor *tensor = (FixtureTensor *)(file + sizeof(FixtureHeader));
    for (const Tensor *input = inputs; input < inputs + count; input++, tensor++) {
        *tensor =
            (FixtureTensor){.at = (int64_t)at, .dtype = (int32_t)input->dtype, .rank = input->rank};
        memcpy(tensor->shape, input->shape, sizeof tensor->shape);
        memcpy(file + at, input->data, tensor_bytes(input));
        at += aligned(tensor_bytes(input));
    }
}

bool model_fixture_set(Fixture *fixture, const Tensor *inputs, int count, int outputs,
                       GError **error) {
    size_t start = aligned(sizeof(FixtureHeader) + count * sizeof(FixtureTensor)), bytes = start;
    for (int i = 0; i < count; i++)
        bytes += aligned(tensor_bytes(&inputs[i]));
    FixtureHeader header = {.is_model = true,
                            .model_inputs = count,
                            .model_outputs = outputs,
                            .results_at = (int64_t)bytes};
    G_STATIC_ASSERT(DTYPE_LIMIT <= sizeof header.element_bytes);
    for (DType dtype = 0; dtype < DTYPE_LIMIT; dtype++)
        header.element_bytes[dtype] = dtype_info(dtype) ? (uint8_t)dtype_info(dtype)->size : 0;
    char *file = ftruncate(fixture->file, (off_t)bytes) == 0
                     ? mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fixture->file, 0)
                     : MAP_FAILED;
    if (file == MAP_FAILED)
        return fail(error, HONE_IO, "cannot make %zu bytes of inputs: %s", bytes,
                    g_strerror(errno));
    fixture->bytes = bytes;
    write_inputs(memcpy(file, &header, sizeof header), start, inputs, count);
    munmap(file, bytes);
    return true;
}

static bool read_at(const Fixture *fixture, int64_t at, void *data, size_t bytes) {
    for (size_t done = 0; done < bytes;) {
        ssize_t got = pread(fixture->file, (char *)data + done, bytes - done, at + (int64_t)done);
        if (got <= 0)
            return false;
        done += got;
    }
    return true;
}

GArray *tensors_new(void) {
    GArray *tensors = g_array_new(FALSE, TRUE, sizeof(Tensor));
    g_array_set_clear_func(tensors, (GDestroyNotify)tensor_clear);
    return tensors;
}

static bool read_result(const Fixture *fixture, int index, Tensor *tensor, GError **error) {
    FixtureTensor left;
    if (read_at(fixture, (int64_t)(fixture->bytes + index * sizeof left), &left, sizeof left) &&
        (unsigned)left.dtype < DTYPE_LIMIT && (unsigned)left.rank <= MAX_RANK) {
        *tensor = (Tensor){.dtype = (DType)left.dtype, .rank = left.rank};
        memcpy(tensor->shape, left.shape, sizeof left.shape);
        if (!tensor_allocate(tensor, error))
            return false;
        if (read_at(fixture, left.at, tensor->data, tensor_bytes(tensor)))
            return true;
    }
    return fail(error, HONE_FAILED, "the runner's results are damaged");
}

GArray *model_fixture_results(const Fixture *fixture, int count, GError **error) {
    g_autoptr(GArray) tensors = g_array_set_size(tensors_new(), count);
    for (int i = 0; i < count; i++)
        if (!read_result(fixture, i, &g_array_index(tensors, Tensor, i), error))
            return NULL;
    return g_steal_pointer(&tensors);
}
