#include "measure/runner.h"

#include "measure/load.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { POLL_MILLISECONDS = 50 };

/* Limits for what has no baseline to go by: far below any machine. */
static const double FIRST_CALL_SECONDS = 60, SLOWEST_FLOPS = 1e8, SLOWEST_PACKING_BYTES = 2e7;

struct Runner {
    Device *device;

    const Fixture *fixture;
    Entrant baseline;
    double baseline_seconds, baseline_limit;

    Process process;
    int socket;
};

Runner *runner_new(Device *device) {
    return g_memdup2(&(Runner){.device = device}, sizeof(Runner));
}

void runner_stop(Runner *runner) {
    if (!runner->process.pid)
        return;
    close(runner->socket);
    process_finish(&runner->process, true);
}

void runner_free(Runner *runner) {
    runner_stop(runner);
    g_free(runner);
}

static bool start_process(Runner *runner, GError **error) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return fail(error, HONE_IO, "cannot make a socket for the runner: %s", g_strerror(errno));
    bool started = runner->device->backend->start_runner(
        runner->device, ends[1], runner->fixture->file, &runner->process, error);
    close(ends[1]);
    runner->socket = ends[0];
    if (!runner->process.pid)
        close(ends[0]);
    return started;
}

static void describe_end(Runner *runner, GString *said, Measurement *result) {
    g_autofree char *cause = process_describe_end(&runner->process, said);
    close(runner->socket);
    *result = measurement_failure(STATUS_CRASH, "%s", cause);
}

static void receive(Runner *runner, GString *said, Measurement *result) {
    if (recv(runner->socket, result, sizeof *result, 0) != sizeof *result ||
        result->status == STATUS_NONE || result->status >= STATUS_LIMIT)
        describe_end(runner, said, result);
    copy_text(result->message, sizeof result->message, result->message);
    if (!measurement_ok(result))
        runner_stop(runner); /* who knows what else it has done */
}

static bool exchange(Runner *runner, Request *request, double limit, Measurement *result,
                     GError **error) {
    request->limit = limit;
    limit += runner->device->backend->loading_seconds;
    g_autoptr(GString) said = g_string_new(NULL);
    struct pollfd streams[] = {{runner->socket, POLLIN, 0}, {runner->process.output, POLLIN, 0}};
    send(runner->socket, request, sizeof *request, MSG_NOSIGNAL); /* a failure shows as an end */
    /* Counted a poll at a time, so that a suspended machine does not wake to a time-out. */
    for (double waited = 0; waited < limit;) {
        int64_t start = g_get_monotonic_time();
        if (observer_interrupted(runner->device->options.observer) ||
            start > runner->device->deadline) {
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
    *result = measurement_failure(STATUS_TIMEOUT, "still running after %.1f s", limit);
    return true;
}

static Entrant entrant_of(Candidate candidate) {
    Entrant entrant = {0};
    g_strlcpy(entrant.library, candidate.library, sizeof entrant.library);
    G_STATIC_ASSERT(sizeof entrant.knobs == sizeof candidate.schedule->knobs);
    if (candidate.schedule) {
        entrant.packing = schedule_packing_id(candidate.schedule);
        memcpy(entrant.knobs, candidate.schedule->knobs, sizeof entrant.knobs);
    }
    return entrant;
}

static double packing_limit(Candidate candidate) {
    return candidate.schedule
               ? (double)schedule_packed_bytes(candidate.schedule) / SLOWEST_PACKING_BYTES
               : 0;
}

static bool start_with_baseline(Runner *runner, Measurement *result, GError **error) {
    Request request = {.kind = REQUEST_ADOPT, .count = 1, .contestants = {runner->baseline}};
    return start_process(runner, error) &&
           exchange(runner, &request, runner->baseline_limit, result, error);
}

bool runner_use(Runner *runner, const Fixture *fixture, Candidate baseline, Measurement *result,
                GError **error) {
    runner_stop(runner);
    runner->fixture = fixture;
    runner->baseline = entrant_of(baseline);
    runner->baseline_limit =
        FIRST_CALL_SECONDS + packing_limit(baseline) + fixture->flops / SLOWEST_FLOPS;
    const Backend *backend = runner->device->backend;
    if (!(backend->adopt ? backend->adopt(runner->device, baseline, result, error)
                         : start_with_baseline(runner, result, error)))
        return false;
    runner->baseline_seconds = result->run_seconds[0] ?: result->seconds[0][0];
    return true;
}

double runner_baseline_seconds(const Runner *runner) {
    return runner->baseline_seconds;
}

static LoadMark load_now(const Runner *runner) {
    const Device *device = runner->device;
    return load_of_process(runner->process.pid,
                           target_busy_cores(device->target, device->options.threads));
}

static bool ask(Runner *runner, Request *request, double limit, Measurement *result,
                GError **error) {
    Measurement restart = {.status = STATUS_OK};
    if (!runner->process.pid && !start_with_baseline(runner, &restart, error))
        return false;
    if (!measurement_ok(&restart))
        return fail(error, HONE_FAILED, "the default schedule has stopped working (%s): %s",
                    status_name(restart.status), restart.message);
    LoadMark before = load_now(runner);
    if (!exchange(runner, request, limit + SPARE_SECONDS, result, error))
        return false;
    if (measurement_ok(result)) {
        LoadMark after = load_now(runner);
        result->busy = load_process_was_busy(&before, &after);
    }
    return true;
}

bool runner_check(Runner *runner, Candidate candidate, Measurement *result, GError **error) {
    if (runner->device->backend->check)
        return runner->device->backend->check(runner->device, candidate, result, error);
    Request request = {.kind = REQUEST_CHECK, .count = 1, .contestants = {entrant_of(candidate)}};
    double limit = SLOWEST_RATIO * runner->baseline_seconds + packing_limit(candidate);
    if (!ask(runner, &request, limit, result, error))
        return false;
    /* A device's check is mostly loading and copying, and its time is never used. */
    result->busy &= !target_is_device(runner->device->target);
    return true;
}

bool runner_outputs(Runner *runner, Candidate model, Measurement *result, GError **error) {
    Request request = {.kind = REQUEST_OUTPUTS, .count = 1, .contestants = {entrant_of(model)}};
    return ask(runner, &request, runner->baseline_limit, result, error);
}

/* A race watches its first thread, unless that may sleep, and leaves out the rounds in which it
 * lost its core. What other threads lost may have fallen on any round. */
static void weigh_load(const Runner *runner, const RacePlan *plan, Measurement *result) {
    const Device *device = runner->device;
    if (result->busy && (runner->fixture->own_threads || device->options.threads > 1 ||
                         target_is_device(device->target)))
        result->disturbed = MAX(result->disturbed, result->rounds);
    else if (result->disturbed)
        result->busy =
            result->disturbed > plan->least_rounds && 4 * result->disturbed > result->rounds;
}

bool runner_race(Runner *runner, const Candidate *candidates, int count, RacePlan plan,
                 Measurement *result, GError **error) {
    if (runner->device->backend->race)
        return runner->device->backend->race(runner->device, candidates, count, plan, result,
                                             error);
    Request request = {.kind = REQUEST_RACE, .count = count, .plan = plan};
    double call_limit = SLOWEST_RATIO * runner->baseline_seconds + SPARE_SECONDS;
    double limit = plan.seconds + 2 * plan.least_rounds * count * call_limit;
    for (int i = 0; i < count; i++) {
        request.contestants[i] =
            candidates[i].library ? entrant_of(candidates[i]) : runner->baseline;
        limit += packing_limit(candidates[i]);
    }
    if (!ask(runner, &request, limit, result, error))
        return false;
    weigh_load(runner, &plan, result);
    return true;
}

bool runner_peaks(Runner *runner, Measurement *result, GError **error) {
    int64_t bytes = CLAMP(3 * runner->device->target->l3, 64 << 20, 192 << 20);
    Request request = {.kind = REQUEST_PEAKS,
                       .memory_bytes = MIN(bytes, (int64_t)memory_limit() / 4)};
    return ask(runner, &request, FIRST_CALL_SECONDS, result, error);
}

Measurement measurement_of_build(const Build *build) {
    return build->path ? (Measurement){.status = STATUS_OK}
                       : measurement_failure(STATUS_BUILD_ERROR, "%s", build->problem);
}
