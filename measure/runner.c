#include "measure/runner.h"

#include "measure/backends/cpu/host.h"
#include "measure/process.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { POLL_MILLISECONDS = 50 };

/* A call may take this many times the anchor's, plus what a busy machine might add. */
static const double SLOWEST_RATIO = 50, SPARE_SECONDS = 2;
/* Limits for what has no anchor to go by: far below any machine. */
static const double FIRST_CALL_SECONDS = 60, SLOWEST_FLOPS = 1e8, SLOWEST_PACKING_BYTES = 2e7;

struct Runner {
    RunnerOptions options;
    Toolchain *toolchain;
    GArray *cpus;
    int64_t deadline;

    const Fixture *fixture;
    Entrant anchor;
    double anchor_seconds, anchor_limit;

    Process process;
    int socket;
};

static char *build_program(const Runner *runner, GError **error) {
    Build build = {.kind = BUILD_PROGRAM, .source = "#include \"include/hone_runner.c\"\n"};
    if (toolchain_build(runner->toolchain, &build, 1, error) && !build.path)
        g_set_error(error, HONE_ERROR, HONE_TOOLCHAIN, "the C compiler cannot build the runner: %s",
                    build.problem);
    g_free(build.problem);
    return build.path;
}

Runner *runner_new(Toolchain *toolchain, const RunnerOptions *options, GError **error) {
    g_autoptr(Runner) runner = g_new0(Runner, 1);
    runner->options = *options;
    runner->toolchain = toolchain;
    runner->deadline = INT64_MAX;
    runner->cpus = host_fastest_cpus(options->threads, error);
    g_autofree char *program = runner->cpus ? build_program(runner, error) : NULL;
    return program ? g_steal_pointer(&runner) : NULL;
}

static int stop_process(Runner *runner) {
    close(runner->socket);
    return process_finish(&runner->process, true);
}

void runner_stop(Runner *runner) {
    if (runner->process.pid)
        stop_process(runner);
}

void runner_free(Runner *runner) {
    if (!runner)
        return;
    runner_stop(runner);
    g_clear_pointer(&runner->cpus, g_array_unref);
    g_free(runner);
}

void runner_set_deadline(Runner *runner, int64_t deadline) {
    runner->deadline = deadline;
}

/* Only the runner gets these: binding our own threads would leave the compilers one core. */
static char **runner_environment(const Runner *runner) {
    const int *cpus =
        (int)runner->cpus->len == runner->options.threads ? (int *)runner->cpus->data : NULL;
    g_autofree char *threads = g_strdup_printf("%d", runner->options.threads);
    char **environment = g_environ_setenv(g_get_environ(), "OMP_NUM_THREADS", threads, TRUE);
    environment = g_environ_unsetenv(environment, "OMP_THREAD_LIMIT");
    environment = g_environ_unsetenv(environment, "OMP_WAIT_POLICY");
    environment = g_environ_unsetenv(environment, "GOMP_CPU_AFFINITY");
    environment = g_environ_unsetenv(environment, "KMP_AFFINITY");
    environment = g_environ_setenv(environment, "OMP_DYNAMIC", "false", TRUE);
    environment = g_environ_setenv(environment, "OMP_PROC_BIND", cpus ? "true" : "false", TRUE);
    g_autoptr(GString) places = g_string_new(cpus ? NULL : "threads");
    for (int i = 0; cpus && i < runner->options.threads; i++)
        g_string_append_printf(places, "%s{%d}", i ? "," : "", cpus[i]);
    return g_environ_setenv(environment, "OMP_PLACES", places->str, TRUE);
}

/* Several threads with a core each pin themselves to their places, and too many go anywhere. */
static bool confine(const Runner *runner, GError **error) {
    int threads = runner->options.threads, cpus = (int)runner->cpus->len;
    return (threads > 1 && threads >= cpus) ||
           host_pin(runner->process.pid, (const int *)runner->cpus->data, cpus, error);
}

static bool start_process(Runner *runner, GError **error) {
    g_autofree char *program = build_program(runner, error); /* renews its place in the cache */
    if (!program)
        return false;
    g_autofree char *threads = g_strdup_printf("%d", runner->options.threads);
    g_autoptr(GStrvBuilder) command = g_strv_builder_new();
    if (runner->options.emulator)
        g_strv_builder_addv(command, (const char **)runner->options.emulator);
    g_strv_builder_add_many(command, program, threads, runner->options.tight ? "1" : "0", NULL);
    g_auto(GStrv) argv = g_strv_builder_end(command);
    g_auto(GStrv) environment = runner_environment(runner);

    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return fail(error, HONE_IO, "cannot make a socket for the runner: %s", g_strerror(errno));
    Launch launch = {(const char *const *)argv,
                     NULL,
                     environment,
                     true,
                     (int[]){ends[1], runner->fixture->file},
                     2,
                     runner->options.memory};
    bool started = process_start(&runner->process, &launch, error);
    close(ends[1]);
    runner->socket = ends[0];
    if (!started) {
        close(ends[0]);
        g_prefix_error(error, "cannot start the runner (set HONE_CACHE to a folder that allows "
                              "programs to run): ");
    }
    return started && confine(runner, error);
}

void copy_text(char *to, size_t size, const char *text) {
    const char *end;
    g_utf8_validate(text, (gssize)strnlen(text, size - 1), &end);
    memmove(to, text, end - text);
    to[end - text] = '\0';
}

static void describe_end(Runner *runner, GString *said, Measurement *result) {
    struct pollfd stream = {runner->process.output, POLLIN, 0};
    for (int i = 0; i < 8 && poll(&stream, 1, POLL_MILLISECONDS) > 0; i++)
        if (!process_read(&runner->process, said))
            break;
    int status = stop_process(runner);
    g_autofree char *words = g_strstrip(g_utf8_make_valid(said->str, MIN(said->len, 250)));
    g_autofree char *cause = WIFSIGNALED(status)
                                 ? g_strdup(g_strsignal(WTERMSIG(status)))
                                 : g_strdup_printf("exited with status %d", WEXITSTATUS(status));
    *result = (Measurement){.status = "crash"};
    g_snprintf(result->message, sizeof result->message, "%s%s%s", cause, *words ? ": " : "", words);
}

static void receive(Runner *runner, GString *said, Measurement *result) {
    if (recv(runner->socket, result, sizeof *result, 0) != sizeof *result)
        describe_end(runner, said, result);
    copy_text(result->message, sizeof result->message, result->message);
    if (!measurement_ok(result))
        runner_stop(runner); /* who knows what else it has done */
}

static bool exchange(Runner *runner, const Request *request, double limit, Measurement *result,
                     GError **error) {
    g_autoptr(GString) said = g_string_new(NULL);
    struct pollfd streams[] = {{runner->socket, POLLIN, 0}, {runner->process.output, POLLIN, 0}};
    send(runner->socket, request, sizeof *request, MSG_NOSIGNAL); /* a failure shows as an end */
    /* Counted a poll at a time, so that a suspended machine does not wake to a time-out. */
    for (double waited = 0; waited < limit;) {
        int64_t start = g_get_monotonic_time();
        if (observer_interrupted(runner->options.observer) || start > runner->deadline) {
            runner_stop(runner);
            return fail(error, HONE_INTERRUPTED, "interrupted");
        }
        int ready = poll(streams, 2, POLL_MILLISECONDS);
        waited += MIN(1e-6 * (double)(g_get_monotonic_time() - start), 2e-3 * POLL_MILLISECONDS);
        if (ready > 0 && streams[0].revents) {
            receive(runner, said, result);
            return true;
        }
        if (ready > 0 && streams[1].revents && !process_read(&runner->process, said))
            streams[1].fd = -1;
    }
    runner_stop(runner);
    *result = (Measurement){.status = "timeout"};
    g_snprintf(result->message, sizeof result->message, "still running after %.1f s", limit);
    return true;
}

static Entrant entrant_of(Candidate candidate) {
    Entrant contestant = {.packing = schedule_packing_id(candidate.schedule)};
    g_strlcpy(contestant.library, candidate.library, sizeof contestant.library);
    G_STATIC_ASSERT(sizeof contestant.knobs == sizeof candidate.schedule->knobs);
    memcpy(contestant.knobs, candidate.schedule->knobs, sizeof contestant.knobs);
    return contestant;
}

static double packing_limit(Candidate candidate) {
    return (double)schedule_packed_bytes(candidate.schedule) / SLOWEST_PACKING_BYTES;
}

static bool start_with_anchor(Runner *runner, Measurement *result, GError **error) {
    Request request = {.kind = REQUEST_ADOPT, .count = 1, .contestants = {runner->anchor}};
    return start_process(runner, error) &&
           exchange(runner, &request, runner->anchor_limit, result, error);
}

bool runner_use(Runner *runner, const Fixture *fixture, Candidate anchor, Measurement *result,
                GError **error) {
    runner_stop(runner);
    runner->fixture = fixture;
    runner->anchor = entrant_of(anchor);
    runner->anchor_limit = FIRST_CALL_SECONDS + packing_limit(anchor) +
                           workload_flops(&anchor.schedule->problem.workload) / SLOWEST_FLOPS;
    if (!start_with_anchor(runner, result, error))
        return false;
    runner->anchor_seconds = result->seconds[0][0];
    return true;
}

static bool ask(Runner *runner, const Request *request, double limit, Measurement *result,
                GError **error) {
    if (!runner->process.pid) {
        if (!start_with_anchor(runner, result, error))
            return false;
        if (!measurement_ok(result))
            return fail(error, HONE_FAILED, "the default schedule has stopped working (%s): %s",
                        result->status, result->message);
    }
    return exchange(runner, request, limit + SPARE_SECONDS, result, error);
}

bool runner_check(Runner *runner, Candidate candidate, Measurement *result, GError **error) {
    Request request = {.kind = REQUEST_CHECK, .count = 1, .contestants = {entrant_of(candidate)}};
    return ask(runner, &request, SLOWEST_RATIO * runner->anchor_seconds + packing_limit(candidate),
               result, error);
}

bool runner_race(Runner *runner, const Candidate *candidates, int count, RacePlan plan,
                 Measurement *result, GError **error) {
    Request request = {.kind = REQUEST_RACE, .count = count + 1, .plan = plan};
    request.contestants[0] = runner->anchor;
    double call_limit = SLOWEST_RATIO * runner->anchor_seconds + SPARE_SECONDS;
    double limit = plan.seconds + 2 * plan.least_rounds * request.count * call_limit;
    for (int i = 0; i < count; i++) {
        request.contestants[i + 1] = entrant_of(candidates[i]);
        limit += packing_limit(candidates[i]);
    }
    return ask(runner, &request, limit, result, error);
}

bool runner_peaks(Runner *runner, const Target *target, Measurement *result, GError **error) {
    int64_t bytes = CLAMP(3 * target->l3, 64 << 20, 192 << 20);
    Request request = {.kind = REQUEST_PEAKS,
                       .memory_bytes = MIN(bytes, (int64_t)memory_limit() / 4)};
    return ask(runner, &request, FIRST_CALL_SECONDS, result, error);
}

Build describe_build(const Schedule *schedule, bool shipping) {
    SourceForm form = {.name = CANDIDATE_NAME, .tuning = !shipping};
    return (Build){.kind = BUILD_LIBRARY,
                   .source = schedule_source(schedule, &form),
                   .flags = (const char *const *)schedule_flags(schedule)};
}

void builds_clear(Build *builds, int count) {
    for (Build *build = builds; build < builds + count; build++) {
        g_free((char *)build->source);
        g_strfreev((char **)build->flags);
        build_clear(build);
    }
}

Measurement measurement_of_build(const Build *build) {
    Measurement result = {.status = "build_error"};
    copy_text(result.message, sizeof result.message, build->problem ? build->problem : "");
    return result;
}

bool measurement_ok(const Measurement *measurement) {
    return strcmp(measurement->status, "ok") == 0;
}

static int ascending(const void *a, const void *b) {
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

static double median(double *values, int count) {
    qsort(values, count, sizeof *values, ascending);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

double measurement_seconds(const Measurement *measurement, int contestant) {
    double times[MAX_ROUNDS];
    memcpy(times, measurement->seconds[contestant], sizeof times);
    return median(times, measurement->rounds);
}

double measurement_ratio(const Measurement *measurement, int contestant, int other) {
    double ratios[MAX_ROUNDS] = {0};
    for (int i = 0; i < measurement->rounds; i++)
        ratios[i] = measurement->seconds[contestant][i] / measurement->seconds[other][i];
    return median(ratios, measurement->rounds);
}
