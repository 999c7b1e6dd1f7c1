/* Runs of the compilers, many at a time. */
#include "measure/toolchain_state.h"

#include "base/files.h"
#include "base/machine.h"
#include "measure/measurement.h"
#include "measure/process.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <utime.h>

enum { POLL_MILLISECONDS = 50, BUILD_SECONDS = 300, BUILDS_BETWEEN_TRIMS = 500 };

/* Room for a compiler at work on a large template, and for the job that waits. */
enum { BUILD_BYTES = 256 << 20 };

static const struct {
    const char *ending, *flags[3];
} KINDS[] = {[BUILD_OBJECT] = {".o", {"-c"}},
             [BUILD_ASSEMBLY] = {".s", {"-S", "-fno-lto"}},
             [BUILD_LIBRARY] = {".so", {"-shared", "-lm"}},
             [BUILD_PROGRAM] = {".run", {"-lm", "-ldl"}}};

/* One run of the compiler. It works in a folder of its own, which also takes its temporary files.
 */
typedef struct {
    Process process;
    GString *said;
    int64_t deadline;
    char *folder, *product;
    const char *elsewhere; /* a folder to work in that is not its own */
    Build *build;
} Run;

static void run_clear(Run *run) {
    if (run->process.pid)
        process_finish(&run->process, true);
    if (run->folder)
        remove_tree(run->folder);
    if (run->said)
        g_string_free(run->said, TRUE);
    g_free(run->folder);
    g_free(run->product);
    *run = (Run){0};
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, run_clear)

static bool run_start(const Tool *tool, Run *run, GStrvBuilder *command, GError **error) {
    g_auto(GStrv) argv = g_strv_builder_end(command);
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "LC_ALL", "C", TRUE);
    if (run->folder)
        environment = g_environ_setenv(environment, "TMPDIR", run->folder, TRUE);
    Launch launch = {
        (const char *const *)argv, run->folder ?: run->elsewhere, environment, false, NULL, 0, 0};
    g_autoptr(GError) cause = NULL;
    if (!process_start(&run->process, &launch, &cause))
        return fail(error, HONE_TOOLCHAIN, "cannot run the %s '%s' (%s); install %s, or set %s",
                    tool->what, tool->command[0], cause->message, tool->packages, tool->variable);
    run->said = g_string_new(NULL);
    run->deadline = g_get_monotonic_time() + (int64_t)BUILD_SECONDS * G_USEC_PER_SEC;
    return true;
}

/* Waits until one of the runs that are going ends, and returns it; NULL if interrupted. */
static Run *wait_for_one(const Toolchain *toolchain, Run *runs, int count, bool *succeeded,
                         GError **error) {
    g_autofree struct pollfd *streams = g_new(struct pollfd, count);
    while (!observer_interrupted(toolchain->observer)) {
        for (int i = 0; i < count; i++)
            streams[i] =
                (struct pollfd){runs[i].process.pid ? runs[i].process.output : -1, POLLIN, 0};
        poll(streams, count, POLL_MILLISECONDS);
        for (Run *run = runs; run < runs + count; run++) {
            bool late = run->process.pid && g_get_monotonic_time() > run->deadline;
            if (late)
                g_string_printf(run->said, "the compiler took more than %d s", BUILD_SECONDS);
            if (late || (streams[run - runs].revents && !process_read(&run->process, run->said))) {
                *succeeded = process_finish(&run->process, late) == 0;
                return run;
            }
        }
    }
    return fail_null(error, HONE_INTERRUPTED, "interrupted");
}

static char *what_it_said(const Run *run) {
    if (!run->said->len)
        return g_strdup("the compiler failed without a message");
    return g_strstrip(g_utf8_make_valid(run->said->str, (gssize)run->said->len));
}

static char *run_in(const Toolchain *toolchain, const char *folder, const Tool *tool,
                    GStrvBuilder *command, const char *purpose, GError **error) {
    g_auto(Run) run = {.elsewhere = folder};
    bool succeeded;
    if (!run_start(tool, &run, command, error) ||
        !wait_for_one(toolchain, &run, 1, &succeeded, error))
        return NULL;
    g_autofree char *said = what_it_said(&run);
    if (!succeeded)
        return fail_null(error, HONE_TOOLCHAIN, "the %s '%s' cannot %s: %s", tool->what,
                         tool->command[0], purpose, said);
    return g_steal_pointer(&said);
}

char *tool_run(const Toolchain *toolchain, const Tool *tool, GStrvBuilder *command,
               const char *purpose, GError **error) {
    return run_in(toolchain, NULL, tool, command, purpose, error);
}

bool toolchain_build_in(Toolchain *toolchain, const char *folder, const char *file,
                        const char *object, GError **error) {
    const Tool *compiler = &toolchain->compilers[LANGUAGE_C];
    g_autoptr(GStrvBuilder) command = tool_with_flags(toolchain, compiler);
    g_strv_builder_add_many(command, "-c", "-o", object, file, NULL);
    g_autofree char *purpose = g_strconcat("build ", file, NULL);
    g_autofree char *said = run_in(toolchain, folder, compiler, command, purpose, error);
    return said != NULL;
}

static const Tool *tool_of(const Toolchain *toolchain, const Build *build) {
    return build->source ? &toolchain->compilers[build->language]
                         : toolchain_linker(toolchain, build->language);
}

static char *product_path(const Toolchain *toolchain, const Build *build) {
    const Tool *tool = tool_of(toolchain, build);
    g_autofree char *command = g_strjoinv("\n", tool->command);
    g_autofree char *flags = build->flags ? g_strjoinv("\n", (char **)build->flags) : g_strdup("");
    g_autofree char *recipe =
        g_strjoin("\n\n", LANGUAGES[build->language].name, command, tool->version, toolchain->flags,
                  flags, toolchain->cache.sources, build->source, NULL);
    g_autofree char *checksum = g_compute_checksum_for_string(G_CHECKSUM_SHA256, recipe, -1);
    return g_strdup_printf("%s/%.32s%s", toolchain->cache.products, checksum,
                           KINDS[build->kind].ending);
}

char *toolchain_temporary_folder(const Toolchain *toolchain, GError **error) {
    g_autofree char *folder = g_build_filename(toolchain->cache.products, "XXXXXX.part", NULL);
    if (!g_mkdtemp(folder))
        return fail_null(error, HONE_IO, "cannot write to the build cache %s: %s",
                         toolchain->cache.root, g_strerror(errno));
    return g_steal_pointer(&folder);
}

static bool start_build(const Toolchain *toolchain, Run *run, GError **error) {
    const Build *build = run->build;
    run->folder = toolchain_temporary_folder(toolchain, error);
    if (!run->folder)
        return false;
    g_autofree char *name = g_strconcat("source", LANGUAGES[build->language].ending, NULL);
    g_autofree char *path = g_build_filename(run->folder, name, NULL);
    if (build->source && !write_text(path, build->source, error))
        return false;
    const Tool *tool = tool_of(toolchain, build);
    g_autoptr(GStrvBuilder) command = tool_with_flags(toolchain, tool);
    if (build->source)
        g_strv_builder_add_many(command, "-pipe", "-iquote", toolchain->cache.sources, name, NULL);
    g_strv_builder_add_many(command, "-o", "product", NULL);
    if (build->flags)
        g_strv_builder_addv(command, (const char **)build->flags);
    if (tool->language != build->language)
        g_strv_builder_add(command, GCC_CXX_RUNTIME);
    g_strv_builder_addv(command, (const char **)KINDS[build->kind].flags);
    return run_start(tool, run, command, error);
}

static bool finish_build(const Toolchain *toolchain, Run *run, bool succeeded, GError **error) {
    g_autofree char *made = g_build_filename(run->folder, "product", NULL);
    if (succeeded && g_rename(made, run->product) == 0) {
        run->build->path = g_steal_pointer(&run->product);
        return true;
    }
    /* A full disk is no fault of the source. */
    if (strstr(run->said->str, "No space left on device") ||
        strstr(run->said->str, "quota exceeded"))
        return fail(error, HONE_IO, "the disk of the build cache %s is full; free some space",
                    toolchain->cache.root);
    char *problem = run->build->problem = what_it_said(run);
    if (run->build->fails_once && !failure_is_transient(STATUS_BUILD_ERROR, problem))
        g_hash_table_insert(toolchain->problems, g_steal_pointer(&run->product), g_strdup(problem));
    return true;
}

static bool is_being_built(const Run *runs, int count, const char *product) {
    for (int i = 0; i < count; i++)
        if (g_strcmp0(runs[i].product, product) == 0)
            return true;
    return false;
}

static bool build_all(Toolchain *toolchain, Build *builds, int count, Run *runs, int slots,
                      GError **error) {
    int64_t started = g_get_monotonic_time();
    for (int next = 0, going = 0, built = 0; next < count || going;) {
        if (next < count && builds[next].problem) {
            next++;
            continue;
        }
        g_autofree char *product = next < count ? product_path(toolchain, &builds[next]) : NULL;
        if (product && g_utime(product, NULL) == 0) {
            builds[next++].path = g_steal_pointer(&product);
        } else if (product && g_hash_table_contains(toolchain->problems, product)) {
            builds[next++].problem = g_strdup(g_hash_table_lookup(toolchain->problems, product));
        } else if (product && going < slots && !is_being_built(runs, slots, product)) {
            Run *run = runs;
            while (run->build)
                run++;
            *run = (Run){.build = &builds[next++], .product = g_steal_pointer(&product)};
            if (!start_build(toolchain, run, error))
                return false;
            going++;
            toolchain->builds++;
        } else {
            int left = count - next + going; /* files from the cache say nothing of the pace */
            if (toolchain->shows_progress)
                observer_progress(toolchain->observer, started, (double)built / (built + left),
                                  "%d of %d files built", count - left, count);
            bool succeeded;
            Run *run = wait_for_one(toolchain, runs, slots, &succeeded, error);
            if (!run || !finish_build(toolchain, run, succeeded, error))
                return false;
            run_clear(run);
            going--;
            built++;
        }
    }
    return true;
}

bool toolchain_build(Toolchain *toolchain, Build *builds, int count, GError **error) {
    for (int i = 0; i < count; i++)
        if (!toolchain_compiler_of(toolchain, builds[i].language, error))
            return false;
    int slots = toolchain_parallelism();
    g_autofree Run *runs = g_new0(Run, slots);
    bool built = build_all(toolchain, builds, count, runs, slots, error);
    for (int i = 0; i < slots; i++)
        run_clear(&runs[i]);
    if (toolchain->builds - toolchain->builds_at_trim >= BUILDS_BETWEEN_TRIMS) {
        toolchain->builds_at_trim = toolchain->builds;
        cache_trim(&toolchain->cache);
    }
    return built;
}

char *toolchain_build_runner(Toolchain *toolchain, const char *file, GError **error) {
    g_autofree char *source = g_strdup_printf("#include \"include/%s\"\n", file);
    Build build = {.kind = BUILD_PROGRAM, .source = source};
    if (toolchain_build(toolchain, &build, 1, error) && !build.path)
        g_set_error(error, HONE_ERROR, HONE_TOOLCHAIN, "the C compiler cannot build the runner: %s",
                    build.problem);
    g_free(build.problem);
    return build.path;
}

void toolchain_show_progress(Toolchain *toolchain) {
    toolchain->shows_progress = true;
}

int64_t toolchain_build_count(const Toolchain *toolchain) {
    return toolchain->builds;
}

int toolchain_parallelism(void) {
    cpu_set_t allowed;
    int cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                   : (int)g_get_num_processors();
    return (int)CLAMP(memory_limit() / BUILD_BYTES, 1, (uint64_t)cpus_within_quota(cpus));
}

void build_clear(Build *build) {
    g_clear_pointer(&build->path, g_free);
    g_clear_pointer(&build->problem, g_free);
}
