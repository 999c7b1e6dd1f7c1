/* Finding the compilers, and proving that they work. */
#include "measure/toolchain_state.h"

#include "schedules/operators/operator.h"

#include <string.h>

static const char COMMON_FLAGS[] = " -O2 -fPIC -ffp-contract=fast -fno-math-errno";

/* Uses vectors and, if the flags ask for it, OpenMP. */
static const char *const PROBES[LANGUAGE_LIMIT] = {
    [LANGUAGE_C] = "void probe(float *x) {\n#pragma omp parallel\n",
    [LANGUAGE_CXX] = "#include <type_traits>\nvoid probe(float *x) {\n#pragma omp parallel\n"};

/* Builds run in other folders, so a relative path is made absolute. */
bool tool_find(Tool *tool, const char *otherwise, GError **error) {
    const char *chosen = g_getenv(tool->variable);
    if (!chosen || !*chosen)
        tool->command = g_strdupv((char *[]){(char *)otherwise, NULL});
    else if (!g_shell_parse_argv(chosen, NULL, &tool->command, NULL))
        return fail(error, HONE_TOOLCHAIN, "%s is not a command: '%s'", tool->variable, chosen);
    g_autofree char *program = tool->command[0];
    tool->command[0] =
        strchr(program, '/') ? g_canonicalize_filename(program, NULL) : g_strdup(program);
    return true;
}

void tool_clear(Tool *tool) {
    g_clear_pointer(&tool->command, g_strfreev);
    g_clear_pointer(&tool->version, g_free);
}

GStrvBuilder *tool_command(const Tool *tool) {
    GStrvBuilder *command = g_strv_builder_new();
    g_strv_builder_addv(command, (const char **)tool->command);
    return command;
}

/* GCC would otherwise give the statics of templates and inline functions one copy for a whole
 * process, which every candidate or library in it would share. */
GStrvBuilder *tool_with_flags(const Toolchain *toolchain, const Tool *compiler) {
    GStrvBuilder *command = tool_command(compiler);
    g_auto(GStrv) flags = g_strsplit(toolchain->flags, " ", -1);
    g_strv_builder_add(command, LANGUAGES[compiler->language].standard);
    g_strv_builder_addv(command, (const char **)flags + 1);
    if (compiler->language == LANGUAGE_CXX && compiler->is_gcc)
        g_strv_builder_add(command, "-fno-gnu-unique");
    return command;
}

static bool identify_compiler(Toolchain *toolchain, Language language, GError **error) {
    const LanguageInfo *info = &LANGUAGES[language];
    Tool *compiler = &toolchain->compilers[language];
    *compiler =
        (Tool){.variable = info->variable, .packages = info->packages, .language = language};
    g_snprintf(compiler->what, sizeof compiler->what, "%s compiler", info->name);
    if (!tool_find(compiler, info->program, error))
        return false;
    g_autoptr(GStrvBuilder) command = tool_command(compiler);
    g_strv_builder_add(command, "--version");
    compiler->version = tool_run(toolchain, compiler, command, "report its version", error);
    if (!compiler->version)
        return false;
    compiler->is_gcc = strstr(compiler->version, "Free Software Foundation") != NULL;
    *strchrnul(compiler->version, '\n') = '\0';
    return true;
}

char *compiler_version(Language language) {
    Toolchain bare = {0};
    identify_compiler(&bare, language, NULL);
    g_auto(Tool) compiler = bare.compilers[language];
    return g_steal_pointer(&compiler.version);
}

static bool prove_compiler(Toolchain *toolchain, Language language, GError **error) {
    const Tool *compiler = &toolchain->compilers[language];
    const char *machine = toolchain->target.isa->machine ?: "STDC";
    g_autofree char *source =
        g_strdup_printf("#ifndef __%s__\n#error this compiler does not build for %s\n#endif\n"
                        "#include \"include/hone_vector.h\"\n%s vec_store(x, vec_load(x) * 2); }\n",
                        machine, machine, PROBES[language]);
    g_auto(Build) build = {.kind = BUILD_LIBRARY, .source = source, .language = language};
    return toolchain_build(toolchain, &build, 1, error) &&
           (build.path ||
            fail(error, HONE_TOOLCHAIN,
                 "the %s '%s' cannot build for %s%s; set %s to one that can: %s", compiler->what,
                 compiler->command[0], toolchain->target.name,
                 toolchain->threads > 1 ? " with OpenMP (clang needs libomp-dev)" : "",
                 compiler->variable, build.problem));
}

const char *toolchain_compiler_of(Toolchain *toolchain, Language language, GError **error) {
    Tool *compiler = &toolchain->compilers[language];
    if (!compiler->version && !(identify_compiler(toolchain, language, error) &&
                                prove_compiler(toolchain, language, error)))
        tool_clear(compiler);
    return compiler->version;
}

const char *toolchain_compiler(const Toolchain *toolchain) {
    return toolchain->compilers[LANGUAGE_C].version;
}

bool workload_needs_cxx(const Workload *workload) {
    return workload->op->language == LANGUAGE_CXX || workload->op->mixes_languages;
}

char *compiler_for(const Workload *workload, const char *c, const char *cxx) {
    return workload->op->mixes_languages ? g_strjoin(" and ", cxx, c, NULL)
                                         : g_strdup(workload_needs_cxx(workload) ? cxx : c);
}

char *toolchain_compiler_for(Toolchain *toolchain, const Workload *workload, GError **error) {
    if (workload_needs_cxx(workload) && !toolchain_compiler_of(toolchain, LANGUAGE_CXX, error))
        return NULL;
    return compiler_for(workload, toolchain_compiler(toolchain),
                        toolchain->compilers[LANGUAGE_CXX].version);
}

char *toolchain_flags_for(const Target *target, int threads) {
    return g_strconcat(LANGUAGES[LANGUAGE_C].standard, COMMON_FLAGS, *target->isa->flags ? " " : "",
                       target->isa->flags, threads > 1 ? " -fopenmp" : "", NULL);
}

Toolchain *toolchain_open(const Target *target, int threads, const Observer *observer,
                          GError **error) {
    g_autoptr(Toolchain) toolchain = g_new0(Toolchain, 1);
    toolchain->target = *target;
    toolchain->threads = threads;
    toolchain->observer = observer;
    toolchain->problems = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    toolchain->flags = toolchain_flags_for(target, threads);
    if (!identify_compiler(toolchain, LANGUAGE_C, error) || !cache_open(&toolchain->cache, error) ||
        !prove_compiler(toolchain, LANGUAGE_C, error))
        return NULL;
    return g_steal_pointer(&toolchain);
}

void toolchain_close(Toolchain *toolchain) {
    if (!toolchain)
        return;
    if (toolchain->builds > toolchain->builds_at_trim)
        cache_trim(&toolchain->cache);
    cache_close(&toolchain->cache);
    g_hash_table_unref(toolchain->problems);
    for (int i = 0; i < LANGUAGE_LIMIT; i++)
        tool_clear(&toolchain->compilers[i]);
    g_free(toolchain->flags);
    g_free(toolchain);
}

const char *toolchain_flags(const Toolchain *toolchain) {
    return toolchain->flags;
}

const char *toolchain_cache(const Toolchain *toolchain) {
    return toolchain->cache.root;
}

const char *toolchain_products(const Toolchain *toolchain) {
    return toolchain->cache.products;
}
