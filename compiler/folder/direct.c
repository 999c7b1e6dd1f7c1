#include "compiler/folder/direct.h"

#include "compiler/folder/samples.h"

static const char *workload_text(const json_t *entry) {
    const char *text = row_text(entry, "workload");
    return text ? text : "";
}

bool folder_is_direct(const Folder *folder) {
    size_t index;
    const json_t *entry, *kernels = folder_list(folder, "kernels");
    json_array_foreach(kernels, index, entry) {
        Workload workload;
        if (!json_object_get(entry, "functions") ||
            !workload_parse(workload_text(entry), &workload, NULL))
            return false;
    }
    return json_array_size(kernels) > 0;
}

static void *find_function(const Folder *folder, const json_t *entry, const char *role,
                           GError **error) {
    const json_t *name = json_object_get(json_object_get(entry, "functions"), role);
    return folder_symbol(folder, json_string_value(name), error);
}

/* A buffer as large as the function `role` says. */
static bool allocate(const Folder *folder, const json_t *entry, const char *role, Tensor *buffer,
                     GError **error) {
    size_t (*bytes)(void) = (size_t(*)(void))find_function(folder, entry, role, error);
    if (!bytes)
        return false;
    *buffer = (Tensor){.dtype = DTYPE_U8, .rank = 1, .shape = {(int64_t)bytes()}};
    return tensor_allocate(buffer, error);
}

static bool make_operands(DirectKernel *kernel, GError **error) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    kernel->operand_count = workload_operands(&kernel->workload, kernel->operands);
    for (int i = 0; i < kernel->operand_count; i++) {
        if (!tensor_make_sample(&kernel->operands[i].tensor, random, error))
            return false;
        kernel->arguments[i] = kernel->operands[i].tensor.data;
    }
    return true;
}

static bool pack_weights(const Folder *folder, const json_t *entry, DirectKernel *kernel,
                         GError **error) {
    if (!allocate(folder, entry, "packed_bytes", &kernel->packed, error))
        return false;
    if (tensor_bytes(&kernel->packed) == 0)
        return true;
    void (*pack)(const void *, void *) =
        (void (*)(const void *, void *))find_function(folder, entry, "pack", error);
    if (!pack)
        return false;
    pack(kernel->arguments[1], kernel->packed.data);
    kernel->arguments[1] = kernel->packed.data;
    return true;
}

static bool check_fits(const Workload *workload, GError **error) {
    return workload_bytes(workload) <= (double)memory_limit() ||
           fail(error, HONE_INPUT,
                "the kernel's tensors need %.3g GB of memory, and this machine or container has "
                "%.3g GB",
                1e-9 * workload_bytes(workload), 1e-9 * (double)memory_limit());
}

DirectKernel *direct_kernel_open(const Folder *folder, const json_t *entry, GError **error) {
    g_autoptr(DirectKernel) kernel = g_new0(DirectKernel, 1);
    kernel->run = (void (*)(void *const *, void *))find_function(folder, entry, "run", error);
    if (!kernel->run || !workload_parse(workload_text(entry), &kernel->workload, error) ||
        !check_fits(&kernel->workload, error) || !make_operands(kernel, error) ||
        !pack_weights(folder, entry, kernel, error) ||
        !allocate(folder, entry, "scratch_bytes", &kernel->scratch, error))
        return NULL;
    return g_steal_pointer(&kernel);
}

void direct_kernel_close(DirectKernel *kernel) {
    for (int i = 0; i < kernel->operand_count; i++)
        tensor_clear(&kernel->operands[i].tensor);
    tensor_clear(&kernel->packed);
    tensor_clear(&kernel->scratch);
    g_free(kernel);
}

bool direct_kernel_run(void *context, G_GNUC_UNUSED GError **error) {
    DirectKernel *kernel = context;
    kernel->run(kernel->arguments, kernel->scratch.data);
    return true;
}
