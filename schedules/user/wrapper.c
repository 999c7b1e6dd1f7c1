#include "schedules/user/wrapper.h"

#include <inttypes.h>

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

/* Bare unless negative, so that a value can be pasted into a name. */
static void define_number(GString *text, const char *name, int64_t value) {
    g_string_append_printf(
        text, value < 0 ? "#define %s (%" PRId64 ")\n" : "#define %s %" PRId64 "\n", name, value);
}

static void define_settings(GString *text, const Declaration *declaration, const int64_t *knobs) {
    for (int i = 0; i < declaration->size_count; i++)
        define_number(text, declaration->sizes[i].name, declaration->sizes[i].value);
    for (int i = 0; i < declaration->space->knob_count; i++) {
        const Knob *knob = &declaration->space->knobs[i];
        if (!knob->labels)
            define_number(text, knob->name, knobs[i]);
        else if (!declaration->notes[i].is_flags)
            g_string_append_printf(text, "#define %s %s\n", knob->name, knob->labels[knobs[i]]);
    }
}

/* Arrays pass as void pointers, which suit both `float *x` and `float x[N][N]`. */
static void append_arguments(GString *text, const Declaration *declaration) {
    for (int i = 0; i < declaration->argument_count; i++) {
        const Argument *argument = &declaration->arguments[i];
        g_string_append(text, i ? ", " : "");
        if (argument->by_value)
            g_string_append_printf(text, "*(const %s *)",
                                   dtype_info(argument->operand.tensor.dtype)->c_type);
        g_string_append_printf(text, "hone_operands[%d]", operand_position(declaration, i));
    }
}

/* The call stands on the pragma's line, where the compiler will then report a mismatch. */
static void append_adapter(GString *text, const Declaration *declaration, const char *role,
                           const Callee *callee) {
    if (!callee->name)
        return;
    g_string_append_printf(text, "static void hone_user_%s(void *const *hone_operands) {\n", role);
    append_line_marker(text, callee->origin->file, callee->origin->line);
    g_string_append_printf(text, "    %s(", callee->name);
    append_arguments(text, declaration);
    g_string_append(text, ");\n}\n");
}

static void append_entry(GString *text, const char *name, const char *role, const Callee *callee) {
    if (callee->name)
        g_string_append_printf(
            text,
            "void %s_%s(const hone_call *call) {\n    hone_user_call(hone_user_%s, call);\n}\n",
            name, role, role);
}

/* Changes the symbol alone, where a macro would also change words such as OpenMP's `reduction`. gcc
 * cannot rename the first global that a file defines, so another comes first. clang cannot rename
 * clones, which a library for one target has no use for. */
static void append_renaming(GString *text, const char *name, const char *function) {
    g_string_append_printf(text,
                           "__attribute__((visibility(\"hidden\"))) const char %s_first = 1;\n"
                           "#if " GUARDED_MACHINES "\n#pragma redefine_extname %s %s_body\n"
                           "#ifdef __clang__\n#define target_clones(...) used\n#endif\n#endif\n",
                           name, function, name);
}

/* gcc renames at the `extern`, which also gives an inline function a body to point to. A kernel
 * that is a macro has none. */
static void append_pointer(GString *text, const char *name, const char *function) {
    g_string_append_printf(text,
                           "__attribute__((used, visibility(\"hidden\"))) void (*%s_entry)(void);\n"
                           "#ifndef %s\nextern __typeof__(%s) %s;\n"
                           "void (*%s_entry)(void) = (void (*)(void))%s;\n#endif\n",
                           name, function, function, function, name, function);
}

char *wrapper_source(const Declaration *declaration, const Unit *unit, const char *defines,
                     const Schedule *schedule, const SourceForm *form) {
    const char *name = form->name;
    const struct {
        const char *role;
        const Callee *callee;
    } entries[] = {{"run", &declaration->kernel},
                   {"setup", &declaration->setup},
                   {"reference", &declaration->reference}};
    GString *text = g_string_new(NULL);
    g_string_append_printf(text,
                           "#define HONE 1\n#define HONE_THREADS %d\n#define main %s_main\n%s",
                           schedule->problem.threads, name, defines);
    define_settings(text, declaration, schedule->knobs);
    g_string_append(text, "#pragma GCC diagnostic error \"-Wimplicit-function-declaration\"\n"
                          "#pragma GCC diagnostic error \"-Wint-conversion\"\n");
    if (form->guarded)
        append_renaming(text, name, declaration->kernel.name);
    g_string_append(text, unit->text->str);
    if (form->guarded)
        append_pointer(text, name, declaration->kernel.name);
    g_string_append(text, "#include <stdint.h>\n");
    for (size_t i = 0; i < G_N_ELEMENTS(entries); i++)
        append_adapter(text, declaration, entries[i].role, entries[i].callee);

    /* hone's header comes last, so that neither side's names and feature macros upset the other. */
    for (guint i = 0; i < unit->macros->len; i++) {
        const char *macro = ((const Directive *)unit->macros->pdata[i])->text;
        if (macro[0] != '_')
            g_string_append_printf(text, "#undef %s\n", macro);
    }
    for (int i = 0; i < declaration->size_count; i++)
        g_string_append_printf(text, "#undef %s\n", declaration->sizes[i].name);
    for (int i = 0; i < declaration->space->knob_count; i++)
        g_string_append_printf(text, "#undef %s\n", declaration->space->knobs[i].name);
    g_string_append_printf(text,
                           "#include \"include/hone_user.h\"\n"
                           "size_t %s_scratch_bytes(const hone_call *call) {\n"
                           "    (void)call;\n    return 0;\n}\n",
                           name);
    for (size_t i = 0; i < G_N_ELEMENTS(entries); i++)
        append_entry(text, name, entries[i].role, entries[i].callee);
    return g_string_free(text, FALSE);
}
