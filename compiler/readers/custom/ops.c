#include "compiler/readers/custom/definition.h"

#include "base/files.h"
#include "compiler/readers/formats.h"
#include "compiler/readers/formula.h"
#include "schedules/template.h"

#include <inttypes.h>
#include <string.h>

struct CustomOps {
    GPtrArray *list; /* of CustomOp */
    GArray *given;
    char *bad_size; /* a --size that only another input can take */
};

static void op_free(void *pointer) {
    CustomOp *op = pointer;
    if (op->kernel.op)
        workload_close(&op->kernel);
    g_free(op->entry);
    g_free(op->name);
    g_free(op->text);
    g_free(op);
}

static void given_clear(void *size) {
    g_free(((GivenSize *)size)->name);
}

static void ops_clear(void *pointer) {
    CustomOps *ops = pointer;
    g_ptr_array_unref(ops->list);
    g_array_unref(ops->given);
    g_free(ops->bad_size);
}

CustomOps *custom_ops_ref(CustomOps *ops) {
    return g_rc_box_acquire(ops);
}

void custom_ops_unref(CustomOps *ops) {
    g_rc_box_release_full(ops, ops_clear);
}

/* acme.min_plus for torch.ops.acme.min_plus.default and acme::min_plus; Relu for ai.onnx.Relu. */
static char *plain_name(const char *name) {
    GString *text = g_string_new(name);
    g_string_replace(text, "::", ".", 0);
    if (g_str_has_suffix(text->str, ".default"))
        g_string_truncate(text, text->len - strlen(".default"));
    for (const char **prefix = (const char *[]){"torch.ops.", "ai.onnx.", ".", NULL}; *prefix;
         prefix++)
        if (g_str_has_prefix(text->str, *prefix))
            g_string_erase(text, 0, (gssize)strlen(*prefix));
    return g_string_free(text, FALSE);
}

static CustomOp *find_plain(const CustomOps *ops, const char *name) {
    for (guint i = 0; i < ops->list->len; i++)
        if (g_str_equal(((CustomOp *)ops->list->pdata[i])->name, name))
            return ops->list->pdata[i];
    return NULL;
}

const CustomOp *custom_ops_find(CustomOps *ops, const char *name) {
    g_autofree char *plain = ops && ops->list->len ? plain_name(name) : NULL;
    CustomOp *op = plain ? find_plain(ops, plain) : NULL;
    if (op)
        op->used = true;
    return op;
}

/* Plans and records know a kernel by its function's name alone. */
static bool check_namesakes(const CustomOps *ops, const CustomOp *op, GError **error) {
    const Operator *own = op->kernel.op;
    for (guint i = 0; i < ops->list->len; i++) {
        const Operator *other = ((const CustomOp *)ops->list->pdata[i])->kernel.op;
        if (other && g_str_equal(other->name, own->name) &&
            !g_str_equal(other->templates[0]->version, own->templates[0]->version))
            return fail(error, HONE_USAGE,
                        "%s and %s both declare the %s, so their records could not be told apart; "
                        "rename one function",
                        other->origin, own->origin, own->name);
    }
    return true;
}

static bool open_formula(CustomOp *op, GError **error) {
    g_auto(Signature) signature = {0};
    op->read = formula_signature;
    op->text = read_text(op->path, MAX_FORMULA_FILE_BYTES, error);
    return op->text ? op->read(op, NULL, &signature, error)
                    : fail_within(error, "--op %s: ", op->entry);
}

static bool open_kernel(const CustomOps *ops, CustomOp *op, UserKernelOptions options,
                        GError **error) {
    options.sizes = NULL;
    options.data = NULL;
    op->read = kernel_signature;
    return user_kernel_open(op->path, &options, &op->kernel, error) &&
           check_namesakes(ops, op, error);
}

static bool add_op(CustomOps *ops, const char *entry, const UserKernelOptions *options,
                   GError **error) {
    const char *equals = strchr(entry, '=');
    if (!equals || equals == entry || !equals[1])
        return fail(error, HONE_USAGE,
                    "--op %s: write it as NAME=FILE, such as acme.MinPlus=min_plus.formula", entry);
    g_autofree char *written = g_strstrip(g_strndup(entry, equals - entry));
    g_autofree char *name = plain_name(written);
    const CustomOp *earlier = find_plain(ops, name);
    if (earlier)
        return g_str_equal(earlier->path, equals + 1) ||
               fail(error, HONE_USAGE, "--op '%s' contradicts --op '%s'; give it once", entry,
                    earlier->entry);
    CustomOp *op = g_new(CustomOp, 1);
    *op = (CustomOp){.entry = g_strdup(entry), .name = g_steal_pointer(&name), .given = ops->given};
    op->path = op->entry + (equals + 1 - entry);
    g_ptr_array_add(ops->list, op);
    if (user_kernel_detect(op->path))
        return open_kernel(ops, op, *options, error);
    if (format_reader(op->path) == formula_read)
        return open_formula(op, error);
    return fail(error, HONE_USAGE, "--op %s: the file must be a .formula or a kernel's .c file",
                entry);
}

static void add_size(CustomOps *ops, const char *text) {
    g_auto(GStrv) parts = g_strsplit(text, "=", 2);
    GivenSize size = {0};
    if (parts[0] && parts[1] &&
        g_ascii_string_to_signed(g_strstrip(parts[1]), 10, -MAX_DIM, MAX_DIM, &size.value, NULL)) {
        size.name = g_strdup(g_strstrip(parts[0]));
        g_array_append_val(ops->given, size);
    } else if (!ops->bad_size) {
        ops->bad_size = g_strdup(text);
    }
}

CustomOps *custom_ops_open(const char *const *entries, const UserKernelOptions *options,
                           GError **error) {
    g_autoptr(CustomOps) ops = g_rc_box_new0(CustomOps);
    ops->list = g_ptr_array_new_with_free_func(op_free);
    ops->given = g_array_new(FALSE, FALSE, sizeof(GivenSize));
    g_array_set_clear_func(ops->given, given_clear);
    for (const char *const *size = options->sizes; size && *size; size++)
        add_size(ops, *size);
    for (; *entries; entries++)
        if (!add_op(ops, *entries, options, error))
            return NULL;
    return g_steal_pointer(&ops);
}

bool custom_ops_check_used(const CustomOps *ops, GError **error) {
    for (guint i = 0; i < ops->list->len; i++) {
        const CustomOp *op = ops->list->pdata[i];
        if (!op->used)
            return fail(error, HONE_USAGE,
                        "--op %s: no model uses an operator of that name; write it as "
                        "DOMAIN.OpType for ONNX, or NAMESPACE::name for PyTorch",
                        op->entry);
    }
    return true;
}

bool custom_ops_check_sizes(const CustomOps *ops, GError **error) {
    if (ops->bad_size)
        return fail(error, HONE_USAGE,
                    "--size %s: for an --op, write it as NAME=720, with one whole number; --dim "
                    "takes several sizes of a model's input",
                    ops->bad_size);
    for (guint i = 0; i < ops->given->len; i++) {
        const GivenSize *size = &g_array_index(ops->given, GivenSize, i);
        if (!size->used)
            return fail(error, HONE_USAGE,
                        "--size %s=%" PRId64 " has no effect: no --op has a size %s that the "
                        "model's shapes and attributes leave open",
                        size->name, size->value, size->name);
    }
    return true;
}
