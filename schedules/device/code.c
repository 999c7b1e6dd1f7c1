#include "schedules/device/code.h"

#include <inttypes.h>
#include <string.h>

enum { DIGEST_DIGITS = 32 };

static void kernel_free(void *kernel) {
    g_array_unref(((DeviceKernel *)kernel)->arguments);
    g_free(kernel);
}

DeviceCode *device_code_new(const Target *target) {
    DeviceCode code = {&target->device,
                       "",
                       "",
                       .roles = g_byte_array_new(),
                       .kernels = g_ptr_array_new_with_free_func(kernel_free),
                       .messages = g_ptr_array_new(),
                       .sizing = code_new(),
                       .host = code_new()};
    code.sizing.depth = 1;
    return g_memdup2(&code, sizeof code);
}

void device_code_free(DeviceCode *code) {
    g_byte_array_unref(code->roles);
    g_ptr_array_unref(code->kernels);
    g_ptr_array_unref(code->messages);
    code_clear(&code->sizing);
    code_clear(&code->host);
    g_free(code);
}

const char *device_code_keep(DeviceCode *code, const char *text) {
    return code_format(&code->host, "%s", text);
}

int device_role(const Operand *operand) {
    if (operand->role == ROLE_OUTPUT || operand->role == ROLE_IN_OUT)
        return HONE_WRITTEN | (operand->role == ROLE_IN_OUT ? HONE_READ : 0);
    return HONE_READ | (operand->tensor.rank == 0 ? HONE_BY_VALUE : 0);
}

void device_code_add_array(DeviceCode *code, int role, int64_t bytes, const char *sized) {
    if (bytes > code->device->buffer_bytes && !code->problem && !sized)
        code->problem =
            code_format(&code->host, "an array of %" PRId64 " bytes exceeds the device's %" PRId64,
                        bytes, code->device->buffer_bytes);
    code_line(&code->sizing, "bytes[%u] = %s;", code->roles->len,
              sized ?: code_format(&code->host, "%" PRId64, bytes));
    g_byte_array_append(code->roles, &(guint8){(guint8)role}, 1);
}

static const char *find_excess(DeviceCode *code, const DeviceKernel *kernel) {
    const hone_device_info *device = code->device;
    double threads = (double)kernel->block[0] * (double)kernel->block[1] * (double)kernel->block[2];
    if (threads > (double)device->group_threads)
        return code_format(&code->host,
                           "a work-group of %.0f threads exceeds the device's %" PRId64, threads,
                           device->group_threads);
    for (int axis = 0; axis < HONE_GRID_AXES; axis++)
        if (kernel->block[axis] > device->group_sides[axis])
            return code_format(&code->host,
                               "a work-group of %" PRId64
                               " threads along axis %d exceeds the device's %" PRId64,
                               kernel->block[axis], axis, device->group_sides[axis]);
    return NULL;
}

void device_code_add_kernel(DeviceCode *code, DeviceKernel kernel, const char *sized) {
    g_autofree char *recipe =
        g_strdup_printf("%d %s\n%s%s", code->is_exact, code->options, code->prelude, kernel.source);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, recipe, -1);
    kernel.digest = code_format(&code->host, "%.*s", DIGEST_DIGITS, digest);
    kernel.name = device_code_keep(code, kernel.name);
    kernel.source = device_code_keep(code, kernel.source);
    code->problem = code->problem ?: find_excess(code, &kernel);
    for (int axis = 0; axis < HONE_GRID_AXES; axis++)
        code_line(&code->sizing, "grids[%u][%d] = %s;", code->kernels->len, axis,
                  sized && axis == 0 ? sized
                                     : code_format(&code->host, "%" PRId64, kernel.grid[axis]));
    g_ptr_array_add(code->kernels, g_memdup2(&kernel, sizeof kernel));
}

/* Whole, unlike c_string, and line for line. */
static void define_text(Code *c, const char *name, const char *text) {
    g_string_append_printf(c->text, "static const char %s[] =\n    \"", name);
    for (const char *at = text; *at; at++) {
        if (*at == '\n')
            g_string_append(c->text, at[1] ? "\\n\"\n    \"" : "\\n");
        else if (g_ascii_isprint(*at))
            g_string_append_printf(c->text, "%s%c", strchr("\"\\?", *at) ? "\\" : "", *at);
        else
            g_string_append_printf(c->text, "\\%03o", (unsigned char)*at);
    }
    g_string_append(c->text, "\";\n\n");
}

/* A user's kernel, reference and set-up have one source. */
static guint first_with_source(const DeviceCode *code, guint index) {
    const DeviceKernel *const *kernels = (const DeviceKernel *const *)code->kernels->pdata;
    guint first = 0;
    while (strcmp(kernels[first]->digest, kernels[index]->digest) != 0)
        first++;
    return first;
}

static void define_kernel(Code *c, const DeviceCode *code, guint index) {
    static const char *const PURPOSES[] = {"HONE_RUN", "HONE_SETUP", "HONE_REFERENCE"};
    const DeviceKernel *kernel = code->kernels->pdata[index];
    const char *arguments = NULL;
    for (guint i = 0; i < kernel->arguments->len; i++)
        arguments =
            code_list(c, arguments, code_format(c, "%d", g_array_index(kernel->arguments, int, i)));
    code_line(c,
              "{%s, source%u, \"%s\", %s, {%" PRId64 ", %" PRId64 ", %" PRId64
              "}, %u, (const int[]){%s}},",
              c_string(c, kernel->name), first_with_source(code, index), kernel->digest,
              PURPOSES[kernel->purpose], kernel->block[0], kernel->block[1], kernel->block[2],
              kernel->arguments->len, arguments);
}

static void define_code(Code *c, const DeviceCode *code, const char *name) {
    const char *roles = NULL, *messages = NULL;
    for (guint i = 0; i < code->roles->len; i++)
        roles = code_list(c, roles, code_format(c, "%d", code->roles->data[i]));
    for (guint i = 0; i < code->messages->len; i++)
        messages = code_list(c, messages, c_string(c, code->messages->pdata[i]));
    code_line(c, "const hone_device_code %s_code = {", name);
    code_line(c, ".device = %s,", c_string(c, code->device->name));
    code_line(c, ".prelude = prelude, .options = options, .is_exact = %d,", code->is_exact);
    code_line(c, ".array_count = %u, .roles = (const uint8_t[]){%s},", code->roles->len, roles);
    code_line(c, ".kernel_count = %u, .kernels = (const hone_device_kernel[]){",
              code->kernels->len);
    for (guint i = 0; i < code->kernels->len; i++)
        define_kernel(c, code, i);
    code_line(c, "},");
    code_line(c, ".messages = (const char *const[]){%s},", messages ?: "0");
    code_line(c, ".measure = measure,");
    code_line(c, "};");
}

char *device_code_source(const DeviceCode *code, const char *name) {
    g_auto(Code) c = code_new();
    code_line(&c, "#define KERNEL(name) %s_##name", name);
    code_line(&c, "#include \"include/hone_call.h\"");
    code_line(&c, "#include \"include/hone_device.h\"");
    code_line(&c, "#include \"include/hone_scalar.h\"");
    code_blank(&c);
    define_text(&c, "options", code->options);
    define_text(&c, "prelude", code->prelude);
    for (guint i = 0; i < code->kernels->len; i++)
        if (first_with_source(code, i) == i)
            define_text(&c, code_format(&c, "source%u", i),
                        ((const DeviceKernel *)code->kernels->pdata[i])->source);
    g_string_append_printf(
        c.text,
        "static void measure(const int64_t *sizes, int64_t *bytes, hone_grid *grids) {\n%s}\n\n",
        code->sizing.text->str);
    define_code(&c, code, name);
    return g_strconcat(c.text->str, code->host.text->str, NULL);
}

char *device_code_listing(const DeviceCode *code) {
    g_auto(Code) c = code_new();
    if (*code->options)
        code_line(&c, "/* Built with: %s */", c_comment(&c, code->options));
    g_string_append(c.text, code->prelude);
    for (guint i = 0; i < code->kernels->len; i++) {
        const DeviceKernel *kernel = code->kernels->pdata[i];
        if (kernel->purpose != HONE_RUN)
            continue;
        code_blank(&c);
        code_line(&c,
                  "/* %s: at the tuned sizes, %" PRId64 " x %" PRId64 " x %" PRId64
                  " work-groups of %" PRId64 " x %" PRId64 " x %" PRId64 " threads. */",
                  c_comment(&c, kernel->name), kernel->grid[0], kernel->grid[1], kernel->grid[2],
                  kernel->block[0], kernel->block[1], kernel->block[2]);
        g_string_append(c.text, kernel->source);
    }
    return g_strdup(c.text->str);
}
