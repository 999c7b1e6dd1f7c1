#include "schedules/user/wrapper.h"

#include "schedules/user/adapters.h"
#include "schedules/user/kernel.h"

#include <inttypes.h>
#include <string.h>

/* Bare unless negative, so that a value can be pasted into a name. */
static void define_number(GString *text, const char *name, int64_t value) {
    g_string_append_printf(
        text, value < 0 ? "#define %s (%" PRId64 ")\n" : "#define %s %" PRId64 "\n", name, value);
}

static bool mentions(const char *text, const char *name) {
    for (const char *at = text; (at = strstr(at, name)); at++)
        if ((at == text || !(g_ascii_isalnum(at[-1]) || at[-1] == '_')) &&
            identifier_length(at) == strlen(name))
            return true;
    return false;
}

/* Whether a file might come to that name, which it could also do by pasting tokens or through any
 * macro of `elsewhere`. One that no file mentions is meant for a library's headers. */
static bool may_use(const UserKernel *kernel, const Unit *unit, const char *elsewhere,
                    const char *name) {
    if (mentions(unit->text->str, name) || mentions(elsewhere, name) ||
        strstr(unit->text->str, "##") || strstr(elsewhere, "##"))
        return true;
    for (guint i = 0; i < kernel->further->len; i++)
        if (mentions(((const Unit *)kernel->further->pdata[i])->text->str, name))
            return false;
    return !mentions(kernel->unit->text->str, name);
}

/* The text in which one macro may be defined as another, outside the user's files. */
static char *other_definitions(const Schedule *schedule) {
    const Space *space = declaration_of(&schedule->problem.workload)->space;
    g_auto(GStrv) flags = schedule_flags(schedule);
    g_autofree char *words = g_strjoinv(" ", flags);
    GString *text = g_string_new(kernel_of(&schedule->problem.workload)->defines);
    g_string_append(text, words);
    for (int i = 0; i < space->knob_count; i++)
        if (space->knobs[i].labels)
            g_string_append_printf(text, " %s", space->knobs[i].labels[schedule->knobs[i]]);
    return g_string_free(text, FALSE);
}

/* A further source gets only the knobs that it may use, so that the others do not rebuild it. */
static void define_knobs(GString *text, const Schedule *schedule, const Unit *unit) {
    const UserKernel *kernel = kernel_of(&schedule->problem.workload);
    const Declaration *declaration = declaration_of(&schedule->problem.workload);
    g_autofree char *elsewhere = other_definitions(schedule);
    for (int i = 0; i < declaration->space->knob_count; i++) {
        const Knob *knob = &declaration->space->knobs[i];
        if (declaration->notes[i].is_flags ||
            (unit != kernel->unit && !may_use(kernel, unit, elsewhere, knob->name)))
            continue;
        if (knob->labels)
            g_string_append_printf(text, "#define %s %s\n", knob->name,
                                   knob->labels[schedule->knobs[i]]);
        else
            define_number(text, knob->name, schedule->knobs[i]);
    }
}

static void define_macros(GString *text, const Schedule *schedule, const Unit *unit) {
    const Declaration *declaration = declaration_of(&schedule->problem.workload);
    g_string_append(text, kernel_of(&schedule->problem.workload)->defines);
    for (int i = 0; i < declaration->size_count; i++)
        define_number(text, declaration->sizes[i].name, declaration->sizes[i].value);
    define_knobs(text, schedule, unit);
}

char *wrapper_device_source(const Schedule *schedule) {
    const Unit *unit = kernel_of(&schedule->problem.workload)->unit;
    GString *text = g_string_new("#define HONE 1\n");
    define_macros(text, schedule, unit);
    return g_string_free(g_string_append(text, unit->text->str), FALSE);
}

/* What comes before the user's text. A `main` there becomes NAME_main. */
static GString *start_file(const Schedule *schedule, const Unit *unit, const char *name) {
    GString *text = g_string_new(NULL);
    g_string_printf(text, "#define HONE 1\n#define HONE_THREADS %d\n#define main %s_main\n",
                    schedule->problem.threads, name);
    define_macros(text, schedule, unit);
    if (unit->language == LANGUAGE_C)
        g_string_append(text, "#pragma GCC diagnostic error \"-Wimplicit-function-declaration\"\n"
                              "#pragma GCC diagnostic error \"-Wint-conversion\"\n");
    return text;
}

/* Changes the symbol alone, where a macro would also change words such as OpenMP's `reduction`. gcc
 * renames at append_pointer's `extern`, and cannot rename the first global that a file defines, so
 * another comes first. clang cannot rename clones, which a library for one target has no use for.
 */
static void append_renaming(GString *text, const char *name, const char *function) {
    g_string_append_printf(text,
                           "__attribute__((visibility(\"hidden\"))) const char %s_first = 1;\n"
                           "#if " GUARDED_MACHINES "\n#pragma redefine_extname %s %s_body\n"
                           "#ifdef __clang__\n#define target_clones(...) used\n#endif\n#endif\n",
                           name, function, name);
}

typedef struct {
    const char *role;
    const Callee *callee;
} Entry;

static void append_adapters(GString *text, const Declaration *declaration, Language language,
                            const Entry *entries, const SourceForm *form) {
    if (form->guarded)
        append_pointer(text, declaration, language, form->name);
    for (; entries->role; entries++)
        if (entries->callee->name)
            append_adapter(text, declaration, language, entries->role, entries->callee);
}

/* With fewer threads than it was checked on, such a kernel might leave a share undone. */
static bool counts_on_threads(const UserKernel *kernel) {
    for (guint i = 0; i <= kernel->further->len; i++) {
        const Unit *unit = i ? kernel->further->pdata[i - 1] : kernel->unit;
        if (mentions(unit->text->str, "HONE_THREADS") ||
            mentions(unit->text->str, "omp_get_thread_num"))
            return true;
    }
    return mentions(kernel->defines, "HONE_THREADS");
}

/* It comes last, so that neither side's names and feature macros upset the other. */
static void include_our_header(GString *text, const Declaration *declaration, const Unit *unit) {
    for (guint i = 0; i < unit->macros->len; i++) {
        const char *macro = ((const Directive *)unit->macros->pdata[i])->text;
        if (macro[0] != '_')
            g_string_append_printf(text, "#undef %s\n", macro);
    }
    for (int i = 0; i < declaration->size_count; i++)
        g_string_append_printf(text, "#undef %s\n", declaration->sizes[i].name);
    for (int i = 0; i < declaration->space->knob_count; i++)
        g_string_append_printf(text, "#undef %s\n", declaration->space->knobs[i].name);
    g_string_append(text, "#include \"include/hone_user.h\"\n");
}

static void append_entries(GString *text, const Entry *entries, const char *name) {
    g_string_append_printf(text,
                           "HONE_LINKAGE size_t %s_scratch_bytes(const hone_call *call) {\n"
                           "    (void)call;\n    return 0;\n}\n",
                           name);
    for (; entries->role; entries++)
        if (entries->callee->name)
            g_string_append_printf(text,
                                   "HONE_LINKAGE void %s_%s(const hone_call *call) {\n"
                                   "    hone_user_call(hone_user_%s, call);\n}\n",
                                   name, entries->role, entries->role);
}

char *wrapper_source(const Schedule *schedule, const SourceForm *form) {
    const UserKernel *kernel = kernel_of(&schedule->problem.workload);
    const Declaration *declaration = declaration_of(&schedule->problem.workload);
    const Unit *unit = kernel->unit;
    const Entry entries[] = {{"run", &declaration->kernel},
                             {"setup", &declaration->setup},
                             {"reference", &declaration->reference},
                             {0}};
    GString *text = start_file(schedule, unit, form->name);
    /* Any other kernel is sealed, which hides its names. */
    if (form->guarded && unit->language == LANGUAGE_C && kernel->further->len == 0)
        append_renaming(text, form->name, declaration->kernel.name);
    g_string_append(text, unit->text->str);
    g_string_append(text, "#include <stdint.h>\n");
    /* A kernel in C may be one of the user's macros, and one in C++ needs the header's templates.
     */
    if (unit->language == LANGUAGE_C)
        append_adapters(text, declaration, unit->language, entries, form);
    if (counts_on_threads(kernel))
        g_string_append(text, "#define HONE_COUNTS_ON_THREADS\n");
    include_our_header(text, declaration, unit);
    if (unit->language == LANGUAGE_CXX)
        append_adapters(text, declaration, unit->language, entries, form);
    append_entries(text, entries, form->name);
    return g_string_free(text, FALSE);
}

void wrapper_add_sources(const Schedule *schedule, GArray *sources) {
    const GPtrArray *units = kernel_of(&schedule->problem.workload)->further;
    for (guint i = 0; i < units->len; i++) {
        const Unit *unit = units->pdata[i];
        g_autofree char *name = g_strdup_printf("hone_source%u", i);
        GString *text = g_string_append(start_file(schedule, unit, name), unit->text->str);
        FurtherSource source = {unit->language, g_string_free(text, FALSE)};
        g_array_append_val(sources, source);
    }
}
