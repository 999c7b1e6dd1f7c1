#include "tests/support/outliers.h"

#include "measure/runner/hone_protocol.h"
#include "schedules/operators/builtin.h"
#include "schedules/operators/operator.h"
#include "tests/support/testing.h"

#include <math.h>
#include <sys/mman.h>

static float pick_outlier(GRand *random) {
    static const float OUTLIERS[] = {NAN, NAN, INFINITY, -INFINITY, 1e6F, -1e15F};
    return OUTLIERS[g_rand_int_range(random, 0, G_N_ELEMENTS(OUTLIERS))];
}

void fixture_add_outlier(const Fixture *fixture, const Workload *workload, GRand *random) {
    char *file = mmap(NULL, fixture->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fixture->file, 0);
    assert_true(file != MAP_FAILED);
    const FixtureHeader *header = (const FixtureHeader *)file;
    Operand operands[MAX_OPERANDS];
    Tensor tensors[MAX_OPERANDS] = {0};
    int inputs = workload_operands(workload, operands) - 1;
    for (int i = 0; i < inputs; i++) {
        tensors[i] = operands[i].tensor;
        tensors[i].data = file + header->operands[i].data_at;
    }
    int which = g_rand_boolean(random) ? 0 : g_rand_int_range(random, 0, inputs);
    which = operands[which].role == ROLE_WEIGHTS ? 0 : which;
    int64_t at = g_rand_int_range(random, 0, (int)tensor_count(&tensors[which]));
    float outlier = pick_outlier(random);
    /* Keys of 16 bits often tie, and a huge query leaves f32 no digits to tell those apart. */
    if (workload->op == &OP_ATTENTION && workload->size[KEY_CACHE] && !which && isfinite(outlier)) {
        which = 1;
        at %= tensor_count(&tensors[which]);
    }
    dtype_store(tensors[which].dtype, tensors[which].data, at, outlier);

    const FixtureOperand *output = &header->operands[inputs];
    g_autofree double *line = g_new(double, header->row_length);
    for (int64_t row = 0; row * header->row_length < output->count; row++) {
        workload->op->reference(workload, tensors, row, line);
        for (int64_t j = 0; j < header->row_length; j++)
            dtype_store(DTYPE_F32, file + output->expected_at, row * header->row_length + j,
                        line[j]);
    }
    munmap(file, fixture->bytes);
}
