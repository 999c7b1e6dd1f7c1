#include "measure/backends/command/step.h"

#include "measure/backends/command/keeper.h"
#include "measure/backends/command/metrics.h"
#include "measure/clock.h"
#include "schedules/command/command.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <openssl/evp.h>
#include <poll.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { POLL_MILLISECONDS = 50, KEPT_ERROR_BYTES = 600, MOST_PRINTED_GIB = 1 };

/* For what a script leaves behind to pass on its last output, as `tee` does. */
static const double GRACE_SECONDS = 0.1;

enum { OUTPUT, ERRORS, LINE, STREAMS };

typedef struct {
    const Step *step;
    Outcome *outcome;
    struct pollfd streams[STREAMS]; /* each has the descriptor -1 once it has ended */
    EVP_MD_CTX *digest;             /* NULL if the output is not checked */
    GString *said;                  /* the end of its errors, and of a build's output */
    uint64_t bytes;
    Ending ending;
    int64_t ended; /* 0 until then */
} Watch;

void outcome_fail(Outcome *outcome, Status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *valid = g_utf8_make_valid(message, -1);
    outcome->status = status;
    copy_text(outcome->message, sizeof outcome->message, valid);
}

static void note_output(Watch *watch, const char *block, size_t size) {
    Printed *printed = &watch->outcome->printed;
    size_t room = sizeof printed->start - 1;
    if (printed->bytes < room)
        memcpy(printed->start + printed->bytes, block, MIN(size, room - printed->bytes));
    printed->bytes += size;
    EVP_DigestUpdate(watch->digest, block, size);
}

static void note_words(GString *said, const char *block, size_t size) {
    size_t kept = MIN(size, KEPT_ERROR_BYTES);
    g_string_append_len(said, block + size - kept, (gssize)kept);
    if (said->len > KEPT_ERROR_BYTES)
        g_string_erase(said, 0, (gssize)(said->len - KEPT_ERROR_BYTES));
}

static void read_stream(Watch *watch, int stream) {
    char block[1 << 16];
    ssize_t got = read(watch->streams[stream].fd, block, sizeof block);
    if (got == 0 || (got < 0 && errno != EINTR))
        watch->streams[stream].fd = -1;
    if (got <= 0)
        return;
    watch->bytes += got;
    if (stream == ERRORS || watch->step->builds)
        note_words(watch->said, block, got);
    else if (watch->digest)
        note_output(watch, block, got);
}

static void read_ending(Watch *watch) {
    if (read(watch->streams[LINE].fd, &watch->ending, sizeof watch->ending) != sizeof watch->ending)
        watch->ending = (Ending){.status = W_EXITCODE(0, SIGKILL)};
    watch->streams[LINE].fd = -1;
    watch->ended = g_get_monotonic_time();
}

static bool is_over(const Watch *watch) {
    return watch->outcome->status ||
           (watch->ended && ((watch->streams[OUTPUT].fd < 0 && watch->streams[ERRORS].fd < 0) ||
                             seconds_since(watch->ended) > GRACE_SECONDS));
}

static void check_limits(const Watch *watch, double waited) {
    GStatBuf metrics;
    if (watch->bytes > (uint64_t)MOST_PRINTED_GIB << 30)
        outcome_fail(watch->outcome, STATUS_OVERRUN,
                     "it printed more than %d GiB; print a checksum, and send the rest elsewhere",
                     MOST_PRINTED_GIB);
    else if (g_stat(watch->step->metrics, &metrics) == 0 && metrics.st_size > LARGEST_METRICS)
        outcome_fail(watch->outcome, STATUS_OVERRUN, "it wrote more than %d MiB to $HONE_METRICS",
                     LARGEST_METRICS >> 20);
    else if (!watch->ended && waited > watch->step->limit)
        outcome_fail(watch->outcome, STATUS_TIMEOUT,
                     "still running after %.1f s; if it needs longer, say so with #pragma hone "
                     "timeout SECONDS",
                     watch->step->limit);
}

/* Counted a poll at a time, so that a suspended machine does not wake to a time-out. */
static bool wait_for_end(Watch *watch, const Observer *observer, GError **error) {
    for (double waited = 0; !is_over(watch);) {
        int64_t start = g_get_monotonic_time();
        if (observer_interrupted(observer) || start > watch->step->deadline)
            return fail(error, HONE_INTERRUPTED, "interrupted");
        bool ready = poll(watch->streams, STREAMS, POLL_MILLISECONDS) > 0;
        for (int stream = OUTPUT; stream <= ERRORS; stream++)
            if (ready && watch->streams[stream].revents)
                read_stream(watch, stream);
        if (ready && watch->streams[LINE].revents)
            read_ending(watch);
        waited += MIN(seconds_since(start), 2e-3 * POLL_MILLISECONDS);
        check_limits(watch, waited);
    }
    watch->outcome->seconds = watch->ending.seconds;
    return true;
}

static void judge_ending(const Watch *watch) {
    const Ending *ending = &watch->ending;
    for (size_t i = 0; i < watch->said->len; i++)
        watch->said->str[i] = watch->said->str[i] ?: ' ';
    const char *words = g_strstrip(watch->said->str), *colon = *words ? ": " : "";
    if (ending->start_error)
        outcome_fail(watch->outcome, STATUS_CRASH, "the script cannot be started: %s",
                     ending->start_error == ENOENT ? "the interpreter on its #! line is missing"
                                                   : g_strerror(ending->start_error));
    else if (WIFSIGNALED(ending->status))
        outcome_fail(watch->outcome, STATUS_CRASH, "%s%s%s", g_strsignal(WTERMSIG(ending->status)),
                     colon, words);
    else if (WEXITSTATUS(ending->status))
        outcome_fail(watch->outcome, STATUS_CRASH, "exited with status %d%s%s",
                     WEXITSTATUS(ending->status), colon, words);
    else
        watch->outcome->status = STATUS_OK;
}

static bool start(Keeper *keeper, const Step *step, uint64_t memory, GError **error) {
    g_autofree char *folder = g_path_get_dirname(step->script);
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "PWD", folder, TRUE);
    environment = command_environment(environment, step->schedule, step->builds);
    environment = g_environ_setenv(environment, "HONE_WORK", step->work, TRUE);
    environment = g_environ_setenv(environment, "HONE_METRICS", step->metrics, TRUE);
    char *argv[] = {(char *)step->script, step->builds ? "build" : "run", NULL};
    return keeper_start(keeper, &(KeptProgram){argv, environment, folder, memory}, error);
}

bool step_take(const Step *step, const DeviceOptions *options, Outcome *outcome, GError **error) {
    Keeper keeper;
    *outcome = (Outcome){0};
    if (!start(&keeper, step, options->memory, error))
        return false;
    g_autoptr(GString) said = g_string_new(NULL);
    Watch watch = {
        step,
        outcome,
        {{keeper.output, POLLIN, 0}, {keeper.errors, POLLIN, 0}, {keeper.line, POLLIN, 0}},
        command_of(&step->schedule->problem.workload)->checks_output ? EVP_MD_CTX_new() : NULL,
        .said = said};
    if (watch.digest)
        EVP_DigestInit(watch.digest, EVP_sha256());
    bool ended = wait_for_end(&watch, options->observer, error);
    keeper_finish(&keeper);
    if (ended && !outcome->status)
        judge_ending(&watch);
    if (watch.digest)
        EVP_DigestFinal(watch.digest, outcome->printed.digest, NULL);
    EVP_MD_CTX_free(watch.digest);
    return ended;
}
