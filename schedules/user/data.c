#include "schedules/user/data.h"

#include "base/npy.h"
#include "schedules/user/adapters.h"

#include <string.h>

static void store_scalar(const Argument *argument, Tensor *tensor) {
    if (tensor->dtype == DTYPE_I64 || tensor->dtype == DTYPE_U64)
        memcpy(tensor->data, &argument->integer, sizeof argument->integer);
    else
        dtype_store(tensor->dtype, tensor->data, 0, argument->real);
}

/* NumPy makes f64 and i64 unless told, so types convert, but integers only where nothing is lost.
 */
static bool convert(const Tensor *from, Tensor *to) {
    if (from->dtype == to->dtype) {
        memcpy(to->data, from->data, tensor_bytes(to));
        return true;
    }
    bool rounds = dtype_info(to->dtype)->kind == KIND_FLOAT;
    for (int64_t i = 0, count = tensor_count(to); i < count; i++) {
        double value = dtype_load(from->dtype, from->data, i);
        dtype_store(to->dtype, to->data, i, value);
        if (!rounds && dtype_load(to->dtype, to->data, i) != value)
            return false;
    }
    return true;
}

/* Either side may be flat, but a transposed shape is a mistake. */
static bool shapes_agree(const Tensor *a, const Tensor *b) {
    if (a->rank <= 1 || b->rank <= 1)
        return tensor_count(a) == tensor_count(b);
    return a->rank == b->rank && memcmp(a->shape, b->shape, a->rank * sizeof *a->shape) == 0;
}

static bool load_array(const Declaration *declaration, const char *path, const Array *array,
                       Tensor *operands, GError **error) {
    for (int i = 0; i < declaration->argument_count; i++) {
        const Argument *argument = &declaration->arguments[i];
        if (strcmp(argument->operand.name, array->name) != 0)
            continue;
        Tensor *operand = &operands[operand_position(declaration, i)];
        bool shaped = shapes_agree(&array->tensor, operand);
        if (argument->operand.role == ROLE_OUTPUT || (shaped && convert(&array->tensor, operand)))
            return true;
        g_autofree char *given = tensor_describe(&array->tensor);
        g_autofree char *wanted = tensor_describe(operand);
        return fail_at(argument->origin, error, "%s is declared %s, but in %s it is %s%s",
                       array->name, wanted, path, given,
                       shaped ? " with values that do not fit" : "");
    }
    return fail_at(declaration->kernel.origin, error,
                   "%s holds an array '%s', but %s has no such argument", path, array->name,
                   declaration->kernel.name);
}

bool data_fill(const Declaration *declaration, const char *path, Tensor *operands, GError **error) {
    for (int i = 0; i < declaration->argument_count; i++)
        if (declaration->arguments[i].has_value)
            store_scalar(&declaration->arguments[i], &operands[operand_position(declaration, i)]);
    if (!path)
        return true;
    g_autoptr(GPtrArray) arrays = npz_read(path, error);
    for (guint i = 0; arrays && i < arrays->len; i++)
        if (!load_array(declaration, path, arrays->pdata[i], operands, error))
            return false;
    return arrays != NULL;
}
