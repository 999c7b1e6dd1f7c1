#include "compiler/emit/export.h"

#include "compiler/emit/program_text.h"
#include "compiler/sized.h"
#include "schedules/operators/operator.h"

#include <inttypes.h>

static const Workload *usage_workload(const Emitter *emitter, guint usage) {
    return &g_array_index(emitter->usages, Usage, usage).choice->schedule.problem.workload;
}

bool emitter_exports(const Emitter *emitter) {
    return emitter_has_directs(emitter) && emitter->usages->len > 0 &&
           usage_workload(emitter, 0)->op->exported;
}

/* What NAME_entry points to. A static function gets the name that it would have were it not. */
static char *find_pointee(const char *assembly, const Kernel *kernel) {
    g_autofree char *pattern = g_strdup_printf(
        "^%s_entry:.*\\n(?:.*:.*\\n)*\\s*\\.(?:quad|xword|8byte)\\s+([A-Za-z_]\\w*)", kernel->name);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(regex, assembly, 0, &match))
        return g_strdup("");
    g_autofree char *symbol = g_match_info_fetch(match, 1);
    return g_str_has_prefix(symbol, "_ZL") ? g_strconcat("_Z", symbol + 3, NULL) : g_strdup(symbol);
}

/* Only the compiler knows the types of the parameters, from which C++ makes the name. */
static char *mangled_name(const Kernel *kernel, Toolchain *toolchain, GError **error) {
    g_auto(GStrv) flags = flags_to_compile((const char *const *)kernel->flags, LANGUAGE_CXX);
    g_auto(Build) build = {kernel->source, LANGUAGE_CXX, (const char *const *)flags,
                           .kind = BUILD_ASSEMBLY};
    if (!toolchain_build(toolchain, &build, 1, error))
        return NULL;
    if (build.problem)
        return fail_null(error, HONE_TOOLCHAIN, "the C++ compiler failed on %s_0.cpp: %s",
                         kernel->name, build.problem);
    g_autofree char *assembly = NULL;
    g_autoptr(GError) cause = NULL;
    if (!g_file_get_contents(build.path, &assembly, NULL, &cause))
        return fail_null(error, HONE_IO, "cannot read the build cache: %s", cause->message);
    return find_pointee(assembly, kernel);
}

/* Among several sizes, a call that names none could only be a guess. */
char *export_symbol(const Emitter *emitter, Toolchain *toolchain, GError **error) {
    if (!emitter_exports(emitter) || emitter->usages->len > 1)
        return g_strdup("");
    const Operator *op = usage_workload(emitter, 0)->op;
    return op->language == LANGUAGE_C
               ? g_strdup(op->exported)
               : mangled_name(&g_array_index(emitter->kernels, Kernel, 0), toolchain, error);
}

/* The parts of NAME_call, as lists in a Code's memory. */
typedef struct {
    KeySet keys;
    const char *sizes;         /* their values, as an option would give them */
    const char *names, *types; /* of the parameters, for the header */
    const char *parameters;    /* for the definition, whose names no user chose */
    const char *tensors[MAX_OPERANDS];
    int count;
} Call;

static void add_parameter(Code *code, Call *call, const char *type, const char *name,
                          const char *own_name) {
    call->names = code_list(code, call->names, c_comment(code, name));
    call->types = code_list(code, call->types, type);
    call->parameters = code_list(
        code, call->parameters,
        code_format(code, "%s%s%s", type, g_str_has_suffix(type, "*") ? "" : " ", own_name));
}

static void add_sizes(Code *code, Call *call, const Emitter *emitter) {
    int count = (int)emitter->usages->len;
    g_autofree Workload *workloads = g_new(Workload, count);
    for (int i = 0; i < count; i++)
        workloads[i] = *usage_workload(emitter, i);
    g_autofree char *sizes = sizes_format(workloads, count);
    call->sizes = c_comment(code, sizes);
    call->keys = sizes_chosen(workloads, count);
    for (const Parameter *const *size = usage_workload(emitter, 0)->op->parameters; *size; size++)
        if (call->keys & KEY_BIT((*size)->key))
            add_parameter(code, call, "int64_t", (*size)->name,
                          code_format(code, "size%d", (*size)->key));
}

static Call describe_call(Code *code, const Emitter *emitter) {
    const Workload *workload = usage_workload(emitter, 0);
    Operand operands[MAX_OPERANDS];
    Call call = {.count = workload_operands(workload, operands)};
    add_sizes(code, &call, emitter);
    for (int i = 0; i < call.count; i++) {
        int place = workload->op->operand_of(workload, i);
        const Operand *operand = &operands[place];
        const char *type = dtype_info(operand->tensor.dtype)->c_type;
        bool is_input = operand->role == ROLE_INPUT, by_value = is_input && !operand->tensor.rank;
        if (!by_value)
            type = code_format(code, "%s%s *", is_input ? "const " : "", type);
        add_parameter(code, &call, type, operand->name, code_format(code, "argument%d", i));
        call.tensors[place] = code_format(code, "(void *)%sargument%d", by_value ? "&" : "", i);
    }
    return call;
}

void export_declare_call(Code *code, const Emitter *emitter) {
    Call call = describe_call(code, emitter);
    const char *function = c_comment(code, usage_workload(emitter, 0)->op->exported);
    code_blank(code);
    if (call.keys)
        code_line(code,
                  "/* %s at any of the sizes %s. It takes: %s.\n"
                  " * Returns 0, or 1 for another size, having done nothing. */\n"
                  "__attribute__((warn_unused_result))",
                  function, call.sizes, call.names);
    else
        code_line(code, "/* %s(%s). Returns 0. */", function, call.names);
    code_line(code, "int %s_call(%s);", emitter->options->name, call.types);
}

static void call_if_chosen(Code *code, const Emitter *emitter, guint usage, KeySet keys) {
    const char *condition = NULL;
    for (int key = 0; key < MAX_KEYS; key++)
        if (keys & KEY_BIT(key))
            condition = code_format(code, "%s%ssize%d == %" PRId64, condition ?: "",
                                    condition ? " && " : "", key,
                                    usage_workload(emitter, usage)->size[key]);
    g_autofree char *run = direct_function_name(emitter, usage, &DIRECT_FUNCTIONS[DIRECT_RUN]);
    code_line(code, "if (%s) {", condition ?: "1");
    code_line(code, "void %s(%s);", run, DIRECT_FUNCTIONS[DIRECT_RUN].parameters);
    code_line(code, "%s(tensors, NULL);", run);
    code_line(code, "return 0;");
    code_line(code, "}");
}

void export_define_call(Code *code, const Emitter *emitter) {
    Call call = describe_call(code, emitter);
    const char *tensors = NULL;
    for (int i = 0; i < call.count; i++)
        tensors = code_list(code, tensors, call.tensors[i]);
    code_line(code, "#include \"include/hone_program.h\"");
    code_blank(code);
    code_line(code, "HONE_EXPORT int HONE_SYMBOL(call)(%s) {", call.parameters);
    code_line(code, "void *const tensors[] = {%s};", tensors);
    for (guint usage = 0; usage < emitter->usages->len; usage++)
        call_if_chosen(code, emitter, usage, call.keys);
    code_line(code, "return 1;");
    code_line(code, "}");
}
