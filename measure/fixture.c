#include "measure/fixture.h"

#include "measure/runner/hone_protocol.h"
#include "schedules/operators/operator.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SEED = 1, PAGE_BYTES = 4096, COPIES_WHILE_MEASURING = 4 };
static const double FULL_REFERENCE_FLOPS = 4e9;

G_STATIC_ASSERT((int)MAX_OPERANDS <= RUNNER_OPERANDS && (int)MAX_KEYS <= RUNNER_NUMBERS);

static int64_t reserve(size_t *total, size_t bytes) {
    size_t at = (*total + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
    *total = at + bytes;
    return (int64_t)at;
}

/* Returns the size of the file. */
static size_t lay_out(const Workload *workload, FixtureHeader *header, Tensor *tensors) {
    Operand operands[MAX_OPERANDS];
    header->operand_count = workload_operands(workload, operands);
    size_t total = sizeof *header;
    for (int i = 0; i < header->operand_count; i++) {
        FixtureOperand *operand = &header->operands[i];
        OperandRole role = operands[i].role;
        tensors[i] = operands[i].tensor;
        *operand = (FixtureOperand){.dtype = (int32_t)tensors[i].dtype,
                                    .is_read = role != ROLE_OUTPUT,
                                    .is_written = role == ROLE_OUTPUT || role == ROLE_IN_OUT,
                                    .is_weights = role == ROLE_WEIGHTS,
                                    .count = tensor_count(&tensors[i]),
                                    .bytes = (int64_t)tensor_bytes(&tensors[i])};
        operand->precision = workload->op->precision && operand->is_written
                                 ? (int32_t)workload->op->precision(workload, i)
                                 : operand->dtype;
        g_strlcpy(operand->name, operands[i].name, sizeof operand->name);
        operand->data_at = reserve(&total, operand->is_read ? operand->bytes : 0);
        operand->expected_at = reserve(&total, operand->is_written ? operand->bytes : 0);
    }
    return total;
}

static void fill_random(Tensor *tensor, GRand *random) {
    DTypeKind kind = dtype_info(tensor->dtype)->kind;
    for (int64_t i = 0, count = tensor_count(tensor); i < count; i++) {
        int32_t bits = (int32_t)g_rand_int(random);
        if (tensor->dtype == DTYPE_F32)
            ((float *)tensor->data)[i] = (float)bits * 0x1p-31F;
        else
            dtype_store(tensor->dtype, tensor->data, i,
                        kind == KIND_FLOAT ? bits * 0x1p-31 : bits & (kind == KIND_BOOL ? 1 : 7));
    }
}

/* A step that shares no factor with the number of rows reaches every position in a tile. */
static int64_t sampling_step(const Workload *workload, int64_t rows) {
    int64_t step = (int64_t)ceil(workload_flops(workload) / FULL_REFERENCE_FLOPS);
    while (step > 1 && (step % 2 == 0 || step % 3 == 0 || (rows % step == 0 && step < rows)))
        step++;
    return MAX(step, 1);
}

static bool compute_expected(const Workload *workload, char *file, const Tensor *tensors,
                             const Observer *observer, GError **error) {
    FixtureHeader *header = (FixtureHeader *)file;
    const Tensor *output = &tensors[header->operand_count - 1];
    char *expected = file + header->operands[header->operand_count - 1].expected_at;
    header->row_length = MAX(output->shape[output->rank - 1], 1);
    int64_t rows = tensor_count(output) / header->row_length;
    header->known_step = sampling_step(workload, rows);
    g_autofree double *values = g_new(double, header->row_length);
    for (int64_t row = 0; row < rows; row += header->known_step) {
        if (observer_interrupted(observer))
            return fail(error, HONE_INTERRUPTED, "interrupted");
        workload->op->reference(workload, tensors, row, values);
        for (int64_t j = 0; j < header->row_length; j++)
            dtype_store(output->dtype, expected, row * header->row_length + j, values[j]);
    }
    return true;
}

static bool fill_file(const Workload *workload, char *file, Tensor *tensors,
                      const Observer *observer, GError **error) {
    const FixtureHeader *header = (const FixtureHeader *)file;
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    for (int i = 0; i < header->operand_count; i++) {
        if (!header->operands[i].is_read)
            continue;
        tensors[i].data = file + header->operands[i].data_at;
        fill_random(&tensors[i], random);
    }
    const Operator *op = workload->op;
    return (!op->fill || op->fill(workload, tensors, error)) &&
           (!op->reference || compute_expected(workload, file, tensors, observer, error));
}

bool fixture_check_size(const Workload *workload, GError **error) {
    double needed = COPIES_WHILE_MEASURING * workload_bytes(workload);
    return needed <= (double)memory_limit() ||
           fail(error, HONE_INPUT,
                "the shape is too large for memory: measuring it needs %.3g GB, and this machine "
                "or container has %.3g GB",
                1e-9 * needed, 1e-9 * (double)memory_limit());
}

/* Leaves it mapped at `*mapped`. */
static Fixture *open_file(const FixtureHeader *header, size_t bytes, double flops, char **mapped,
                          GError **error) {
    g_autoptr(Fixture) fixture = g_new(Fixture, 1);
    *fixture =
        (Fixture){memfd_create("hone-operands", MFD_CLOEXEC), bytes, flops, header->own_threads};
    char *file = fixture->file >= 0 && ftruncate(fixture->file, (off_t)bytes) == 0
                     ? mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fixture->file, 0)
                     : MAP_FAILED;
    if (file == MAP_FAILED)
        return fail_null(error, HONE_IO, "cannot make %zu bytes of operands: %s", bytes,
                         g_strerror(errno));
    *mapped = memcpy(file, header, sizeof *header);
    return g_steal_pointer(&fixture);
}

Fixture *fixture_new(const Workload *workload, bool cold, const Observer *observer,
                     GError **error) {
    Tolerance tolerance = workload->op->tolerance;
    FixtureHeader header = {.own_threads = workload->op->own_threads,
                            .cold = cold,
                            .is_generated = workload->op->precision != NULL,
                            .relative = tolerance.relative,
                            .absolute = tolerance.absolute};
    memcpy(header.sizes, workload->size, sizeof workload->size);
    Tensor tensors[MAX_OPERANDS] = {0};
    size_t bytes = lay_out(workload, &header, tensors);
    char *file;
    g_autoptr(Fixture) fixture = open_file(&header, bytes, workload_flops(workload), &file, error);
    if (!fixture)
        return NULL;
    bool filled = fill_file(workload, file, tensors, observer, error);
    munmap(file, bytes);
    return filled ? g_steal_pointer(&fixture) : NULL;
}

void fixture_free(Fixture *fixture) {
    if (fixture && fixture->file >= 0)
        close(fixture->file);
    g_free(fixture);
}
