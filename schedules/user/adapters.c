#include "schedules/user/adapters.h"

#define POINTER_ATTRIBUTES "__attribute__((used, visibility(\"hidden\")))"

static int role_order(OperandRole role) {
    return role == ROLE_INPUT ? 0 : role == ROLE_IN_OUT ? 1 : 2;
}

int operand_position(const Declaration *declaration, int argument) {
    int own = role_order(declaration->arguments[argument].operand.role);
    int position = 0;
    for (int i = 0; i < declaration->argument_count; i++) {
        int other = role_order(declaration->arguments[i].operand.role);
        position += other < own || (other == own && i < argument);
    }
    return position;
}

static const char *c_type(const Argument *argument) {
    return dtype_info(argument->operand.tensor.dtype)->c_type;
}

/* In C, arrays pass as void pointers, which suit both `float *x` and `float x[N][N]`. */
static void append_arguments(GString *text, const Declaration *declaration, Language language) {
    for (int i = 0; i < declaration->argument_count; i++) {
        const Argument *argument = &declaration->arguments[i];
        g_string_append(text, i ? ", " : "");
        if (argument->by_value)
            g_string_append_printf(text, "*(const %s *)", c_type(argument));
        else if (language == LANGUAGE_CXX)
            g_string_append_printf(text, "(%s *)", c_type(argument));
        g_string_append_printf(text, "hone_operands[%d]", operand_position(declaration, i));
    }
}

/* hone_pass_ROLE passes the declared types if it can, since they choose among overloads and
 * instantiate a template. */
static void append_passers(GString *text, const char *role, const Callee *callee) {
    append_line_marker(text, callee->origin->file, callee->origin->line);
    g_string_append_printf(text,
                           "template <class... hone_types> static auto hone_pass_%s(int, "
                           "hone_types... hone_all) -> decltype(void(%s(hone_all...))) { "
                           "%s(hone_all...); } ",
                           role, callee->name, callee->name);
    g_string_append_printf(text,
                           "template <class... hone_types> static void hone_pass_%s(long, "
                           "hone_types... hone_all) { %s(hone_loosen(hone_all)...); }\n",
                           role, callee->name);
}

/* The call stands on the pragma's line, where the compiler will then report a mismatch. */
void append_adapter(GString *text, const Declaration *declaration, Language language,
                    const char *role, const Callee *callee) {
    if (language == LANGUAGE_CXX)
        append_passers(text, role, callee);
    g_string_append_printf(text, "static void hone_user_%s(void *const *hone_operands) {\n", role);
    append_line_marker(text, callee->origin->file, callee->origin->line);
    if (language == LANGUAGE_CXX)
        g_string_append_printf(text, "    hone_pass_%s(0, ", role);
    else
        g_string_append_printf(text, "    %s(", callee->name);
    append_arguments(text, declaration, language);
    g_string_append(text, ");\n}\n");
}

/* The `extern` gives an inline function a body to point to. A kernel that is a macro has none. */
static void append_c_pointer(GString *text, const char *name, const char *function) {
    g_string_append_printf(text,
                           POINTER_ATTRIBUTES
                           " void (*%s_entry)(void);\n"
                           "#ifndef %s\nextern __typeof__(%s) %s;\n"
                           "void (*%s_entry)(void) = (void (*)(void))%s;\n#endif\n",
                           name, function, function, function, name, function);
}

/* It is a constant, since hone_guard.h may change it before C++'s constructors run. */
static void append_cxx_pointer(GString *text, const Declaration *declaration, const char *name) {
    static const char *const WAYS[][2] = {{"int", "hone_only"}, {"long", "hone_declared"}};
    const char *function = declaration->kernel.name;
    for (size_t i = 0; i < G_N_ELEMENTS(WAYS); i++)
        g_string_append_printf(text,
                               "template <class hone_way> constexpr auto hone_address(hone_way, %s)"
                               " -> decltype(hone_way::%s(%s)) { return hone_way::%s(%s); }\n",
                               WAYS[i][0], WAYS[i][1], function, WAYS[i][1], function);
    g_string_append_printf(text,
                           "template <class hone_way> constexpr void *hone_address(hone_way, ...) "
                           "{ return nullptr; }\nextern \"C\" {\n" POINTER_ATTRIBUTES
                           " auto %s_entry = hone_address(hone_chooser<",
                           name);
    for (int i = 0; i < declaration->argument_count; i++) {
        const Argument *argument = &declaration->arguments[i];
        g_string_append_printf(
            text, "%s%s%s%s", i ? ", " : "",
            argument->operand.role == ROLE_INPUT && !argument->by_value ? "const " : "",
            c_type(argument), argument->by_value ? "" : " *");
    }
    g_string_append(text, ">(), 0);\n}\n");
}

void append_pointer(GString *text, const Declaration *declaration, Language language,
                    const char *name) {
    if (language == LANGUAGE_CXX)
        append_cxx_pointer(text, declaration, name);
    else
        append_c_pointer(text, name, declaration->kernel.name);
}
