#include "compiler/emit/support.h"

#include "base/embedded.h"
#include "compiler/emit/export.h"
#include "compiler/emit/program_text.h"
#include "schedules/device/code.h"

#define RUNTIME "compiler/runtime/"

typedef struct {
    const char *key, *text;
} Field;

/* Replaces each @KEY@ in one pass, so that no field's text is searched for more. */
static char *fill_template(const char *template, const Field *fields) {
    g_auto(GStrv) parts = g_strsplit(embedded_text(template), "@", -1);
    GString *text = g_string_new(parts[0]);
    for (char **part = parts + 1; *part; part++) {
        const Field *field = fields;
        while (field->key && strcmp(field->key, *part) != 0)
            field++;
        if (field->key && part[1])
            g_string_append_printf(text, "%s%s", field->text, *++part);
        else
            g_string_append_printf(text, "@%s", *part);
    }
    return g_string_free(text, FALSE);
}

static bool write_template(const Staging *staging, const char *name, const char *template,
                           const Field *fields, GError **error) {
    g_autofree char *text = fill_template(template, fields);
    return staging_write(staging, name, text, error);
}

static void describe_ports(Code *code, const char *title, const GPtrArray *names,
                           const GPtrArray *values) {
    code_line(code, " * %s, in order:", title);
    for (guint i = 0; i < values->len; i++) {
        g_autofree char *description = value_describe(values->pdata[i]);
        code_line(code, " *     %s  %s", c_comment(code, names->pdata[i]),
                  c_comment(code, description));
    }
}

static void describe_caches(Code *code, const GArray *caches) {
    if (caches->len)
        code_line(code, " * Caches, in order:");
    for (guint i = 0; i < caches->len; i++) {
        const CacheInfo *cache = &g_array_index(caches, CacheInfo, i);
        code_line(code, " *     output %d extends input %d along axis %d", cache->output,
                  cache->input, cache->axis);
    }
}

static void declare_direct_functions(Code *code, const Emitter *emitter) {
    code_blank(code);
    code_line(code,
              "/* Each kernel alone. Pack the weights once, unless packed_bytes is 0, and pass "
              "the result in\n * their place. Packed weights and scratch are aligned to 64 "
              "bytes. Outputs overlap no input. */");
    for (guint index = 0; index < emitter->usages->len; index++) {
        const Workload *workload =
            &g_array_index(emitter->usages, Usage, index).choice->schedule.problem.workload;
        g_autofree char *text = workload_format(workload);
        Operand operands[MAX_OPERANDS];
        const char *names = NULL;
        for (int i = 0, count = workload_operands(workload, operands); i < count; i++)
            names = code_list(code, names, c_comment(code, operands[i].name));
        code_blank(code);
        code_line(code, "/* %s; tensors: %s */", c_comment(code, text), names);
        for (int i = 0; i < DIRECT_FUNCTION_COUNT; i++) {
            const DirectFunction *function = &DIRECT_FUNCTIONS[i];
            g_autofree char *name = direct_function_name(emitter, index, function);
            code_line(code, "%s %s(%s);", function->result, name, function->parameters);
        }
    }
}

static bool write_header(const Staging *staging, const Emitter *emitter, GError **error) {
    const Graph *graph = emitter->program->graph;
    g_auto(Code) ports = code_new();
    g_auto(Code) direct = code_new();
    describe_ports(&ports, "Inputs", graph->input_names, graph->main->parameters);
    describe_ports(&ports, "Outputs", graph->output_names, graph->main->results);
    describe_caches(&ports, emitter->caches);
    if (emitter_exports(emitter))
        export_declare_call(&direct, emitter);
    if (emitter_has_directs(emitter))
        declare_direct_functions(&direct, emitter);
    if (emitter_is_for_device(emitter)) {
        g_autofree char *launch =
            fill_template(RUNTIME "launch.h.in", (Field[]){{"NAME", emitter->options->name}, {0}});
        g_string_append(direct.text, launch);
    }
    const Field fields[] = {{"MARK", GENERATED_MARK},
                            {"NAME", emitter->options->name},
                            {"CACHES", code_format(&ports, "%u", emitter->caches->len)},
                            {"PORTS", ports.text->str},
                            {"DIRECT", direct.text->str},
                            {0}};
    return write_template(staging, code_format(&ports, "%s.h", emitter->options->name),
                          RUNTIME "header.h.in", fields, error);
}

/* Quoted for the shell, and then for make. */
static void append_flags(GString *text, char **flags) {
    for (; *flags; flags++) {
        bool plain = g_regex_match_simple("^[-\\w=,./+:]+\\z", *flags, G_REGEX_RAW, 0);
        g_autofree char *word = plain ? g_strdup(*flags) : g_shell_quote(*flags);
        g_string_append_c(text, ' ');
        for (const char *at = word; *at; at++)
            g_string_append_printf(text, "%s%c", *at == '$' ? "$" : *at == '#' ? "\\" : "", *at);
    }
}

static char *object_name(const SourceFile *file) {
    return g_strdup_printf("%.*s.o", (int)(strrchr(file->name, '.') - file->name), file->name);
}

/* The order of libraries matters, so only a whole list that is there already is left out. */
static bool repeats_flags(const GString *text, char **flags) {
    g_autoptr(GString) list = g_string_new(NULL);
    append_flags(list, flags);
    return g_str_has_suffix(text->str, list->str);
}

/* A file's own flags make a rule for its object, or add to the libraries. */
static void add_own_flags(const GArray *sources, guint index, const char *name, GString *rules,
                          GString *libraries) {
    const SourceFile *file = &g_array_index(sources, SourceFile, index);
    g_auto(GStrv) compiling = flags_to_compile((const char *const *)file->flags, file->language);
    g_auto(GStrv) linking = flags_to_link((const char *const *)file->flags);
    g_autofree char *object = object_name(file);
    if (file->embeds)
        g_string_append_printf(rules, "\n%s: %s.weights", object, name);
    if (*compiling)
        g_string_append_printf(rules, "\n%s: HONE_FLAGS +=", object);
    append_flags(rules, compiling);
    if (source_starts_object(sources, index) && !repeats_flags(libraries, linking))
        append_flags(libraries, linking);
}

/* Empty unless a kernel is sealed. */
static char *sealing_rules(const GArray *sources) {
    g_autoptr(GString) c_parts = g_string_new(NULL), cxx_parts = g_string_new(NULL);
    g_autoptr(GString) sealed = g_string_new(NULL), rules = g_string_new(NULL);
    for (guint i = 0; i < sources->len; i++) {
        const SourceFile *file = &g_array_index(sources, SourceFile, i);
        if (!file->sealed_in)
            continue;
        if (source_starts_object(sources, i)) {
            g_string_append_printf(sealed, " \\\n    %s.o", file->sealed_in);
            g_string_append_printf(rules, "\n%s.o: JOIN = $(%s) %s\n", file->sealed_in,
                                   LANGUAGES[file->language].variable, source_lto_flag(file) ?: "");
        }
        g_autofree char *object = object_name(file);
        g_string_append_printf(file->language == LANGUAGE_C ? c_parts : cxx_parts, " \\\n    %s",
                               object);
        g_string_append_printf(rules, "%s.o: %s\n", file->sealed_in, object);
    }
    const Field fields[] = {{"C_PARTS", c_parts->str},
                            {"CXX_PARTS", cxx_parts->str},
                            {"SEALED", sealed->str},
                            {"SEALED_RULES", rules->str},
                            {"C_STANDARD", LANGUAGES[LANGUAGE_C].standard},
                            {"CXX_STANDARD", LANGUAGES[LANGUAGE_CXX].standard},
                            {0}};
    return sealed->len ? fill_template(RUNTIME "kernels.mk.in", fields) : g_strdup("");
}

static bool write_makefile(const Staging *staging, const Emitter *emitter, const GArray *sources,
                           const char *flags, GError **error) {
    g_autoptr(GString) names = g_string_new(NULL);
    g_autoptr(GString) rules = g_string_new(NULL);
    g_autoptr(GString) libraries = g_string_new("-lm");
    for (guint i = 0; i < sources->len; i++) {
        const SourceFile *file = &g_array_index(sources, SourceFile, i);
        if (!file->sealed_in)
            g_string_append_printf(names, " \\\n    %s", file->name);
        add_own_flags(sources, i, emitter->options->name, rules, libraries);
    }
    if (sources_language(sources) == LANGUAGE_CXX)
        g_string_append(libraries, " -lstdc++");
    g_autofree char *kernels = sealing_rules(sources);
    const Field fields[] = {{"MARK", GENERATED_MARK}, {"NAME", emitter->options->name},
                            {"FLAGS", flags},         {"SOURCES", names->str},
                            {"LIBS", libraries->str}, {"FILE_FLAGS", rules->str},
                            {"KERNELS", kernels},     {0}};
    return write_template(staging, "Makefile", RUNTIME "Makefile.in", fields, error);
}

static bool write_includes(const Staging *staging, GError **error) {
    if (!schedule_write_includes(staging_folder(staging), error))
        return false;
    for (const EmbeddedFile *file = EMBEDDED_FILES; file->path; file++) {
        if (!g_str_has_prefix(file->path, RUNTIME "hone_"))
            continue;
        g_autofree char *name = g_strconcat("include/", file->path + strlen(RUNTIME), NULL);
        if (!staging_write(staging, name, file->text, error))
            return false;
    }
    return true;
}

static bool write_listings(const Staging *staging, const Emitter *emitter, GError **error) {
    for (guint i = 0; i < emitter->kernels->len && emitter_is_for_device(emitter); i++) {
        const Kernel *kernel = &g_array_index(emitter->kernels, Kernel, i);
        g_autoptr(DeviceCode) code =
            schedule_device_code(kernel->schedule, &(SourceForm){.free = kernel->free});
        g_autofree char *label = workload_label(&kernel->schedule->problem.workload);
        if (code->problem)
            return fail(error, HONE_UNSUPPORTED, "%s: %s", label, code->problem);
        g_autofree char *name = g_strconcat(kernel->name, ".cl", NULL);
        g_autofree char *text = device_code_listing(code);
        if (!staging_write(staging, name, text, error))
            return false;
    }
    return true;
}

bool support_write(const Staging *staging, const Variants *variants, const GArray *sources,
                   const char *flags, GError **error) {
    const Emitter *emitter = variants_first(variants);
    g_autofree char *loader = g_strconcat(emitter->options->name, ".py", NULL);
    g_autofree char *caches = g_strconcat(emitter->options->name, "_caches.py", NULL);
    return write_includes(staging, error) && write_header(staging, emitter, error) &&
           write_listings(staging, emitter, error) &&
           write_makefile(staging, emitter, sources, flags, error) &&
           staging_write(staging, loader, embedded_text(RUNTIME "loader.py"), error) &&
           (!emitter->caches->len ||
            staging_write(staging, caches, embedded_text(RUNTIME "caches.py"), error));
}
