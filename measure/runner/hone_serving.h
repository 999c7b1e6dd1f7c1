/* What every runner does: map the fixture, answer requests, and say whose guard a fault hit. */
#ifndef HONE_SERVING_H
#define HONE_SERVING_H

#include "hone_stage.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* Global, because the fault handler has no other way to find it. */
static Stage stage;

static void answer(const void *reply, size_t bytes) {
    if (send(RUNNER_SOCKET, reply, bytes, 0) < 0)
        _Exit(1);
}

static void blame(const Buffer *buffer, const char *name, const char *address) {
    if (!buffer->start || address < buffer->start - GUARD_BYTES ||
        address >= buffer->end + GUARD_BYTES)
        return;
    static Measurement reply;
    static atomic_flag is_answering = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set(&is_answering))
        pause(); /* another thread faulted first, and is about to end the process */
    if (address >= buffer->data && address < buffer->data + buffer->bytes)
        report(&reply, STATUS_CHANGED_INPUT, "wrote to its input %s", name);
    else
        report(&reply, STATUS_OVERRUN, "went %s of %s",
               address < buffer->data ? "before the start" : "past the end", name);
    answer(&reply, sizeof reply);
    _Exit(1);
}

/* For a handler that found nobody to blame. Until then it stays, as several threads may fault. */
static void die_of(int number) {
    signal(number, SIG_DFL);
    raise(number);
}

static void catch_faults(void (*handler)(int, siginfo_t *, void *)) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO}, NULL);
}

static bool open_fixture(bool tight) {
    struct stat file;
    if (fstat(RUNNER_FIXTURE, &file) != 0)
        return false;
    stage.file = mmap(NULL, file.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE, RUNNER_FIXTURE, 0);
    if (stage.file == MAP_FAILED)
        return false;
    stage.header = (const FixtureHeader *)stage.file;
    stage_operands(&stage, tight);
    return true;
}

static void serve_requests(void (*serve)(const Request *, Measurement *)) {
    static Request request;
    while (recv(RUNNER_SOCKET, &request, sizeof request, 0) == sizeof request) {
        Measurement reply = {.status = STATUS_OK};
        serve(&request, &reply);
        answer(&reply, sizeof reply);
    }
}

#endif
