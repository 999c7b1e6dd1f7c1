/* Progress and notices on standard error: one live line on a terminal, plain lines in a log. */
#pragma once

#include "hone.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    bool terminal;
    GThread *ticker; /* keeps the bar moving between events */
    GMutex lock;     /* of what follows */
    GCond closing;
    bool closed;

    char *text;                /* of the live line; NULL if there is none */
    double done, seconds_left; /* as they were at the last event; NAN if it did not say */
    int64_t last_progress;     /* microseconds on the monotonic clock */
} Console;

void console_open(Console *console);
void console_close(Console *console);

void console_listen(void *console, hone_event event, const char *text);
void console_watch(void *console, double done, double seconds_left, const char *text);

/* Takes the live line away, before other output. */
void console_clear(Console *console);
