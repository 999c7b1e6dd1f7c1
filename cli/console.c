#include "cli/console.h"

#include "base/spelling.h"
#include "cli/text.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

enum { LOG_INTERVAL = 5 * G_USEC_PER_SEC, TICK = G_USEC_PER_SEC };
enum { WIDEST_BAR = 30, NARROWEST_BAR = 6, BESIDE_BAR = 68 };

/* Between events the work is taken to go on as they foretold, but not to end. */
static void append_bar(GString *line, const Console *console, int width) {
    double since = 1e-6 * (double)(g_get_monotonic_time() - console->last_progress);
    double left = console->seconds_left, done = console->done;
    if (left > 0)
        done += fmax(0, 0.99 - done) * fmin(since / left, 1);
    int cells = CLAMP(width - BESIDE_BAR, NARROWEST_BAR, WIDEST_BAR);
    g_string_append_c(line, '[');
    for (int i = 0; i < cells; i++)
        g_string_append_c(line, i + 0.5 < done * cells ? '#' : '-');
    g_autofree char *time = spelling_time_left(left - since);
    g_string_append_printf(line, "] %.0f%% %s", 100 * done, time);
}

/* In one write and over the old line, so that it does not flicker. The last column stays free, or
 * the terminal would move to the next line. */
static void draw(const Console *console) {
    int width = terminal_width(STDERR_FILENO) - 1;
    g_autoptr(GString) line = g_string_new(NULL);
    if (!isnan(console->done))
        append_bar(line, console, width);
    g_string_append(line, console->text);
    g_string_truncate(line, text_line_end(line->str, width) - line->str);
    fprintf(stderr, "\r%s\033[K", text_width(line->str) <= width ? line->str : "");
}

static void erase(const Console *console) {
    if (console->text)
        fputs("\r\033[K", stderr);
}

static gpointer keep_drawing(gpointer context) {
    Console *console = context;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&console->lock);
    while (!console->closed)
        if (!g_cond_wait_until(&console->closing, &console->lock, g_get_monotonic_time() + TICK) &&
            console->text)
            draw(console);
    return NULL;
}

void console_open(Console *console) {
    *console =
        (Console){.terminal = isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0,
                  .last_progress = g_get_monotonic_time()};
    g_mutex_init(&console->lock);
    g_cond_init(&console->closing);
}

void console_clear(Console *console) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&console->lock);
    erase(console);
    g_clear_pointer(&console->text, g_free);
}

void console_close(Console *console) {
    console_clear(console);
    g_mutex_lock(&console->lock);
    console->closed = true;
    g_cond_signal(&console->closing);
    g_mutex_unlock(&console->lock);
    if (console->ticker)
        g_thread_join(console->ticker);
    g_cond_clear(&console->closing);
    g_mutex_clear(&console->lock);
}

/* `done` is NAN for progress that has no bar. */
void console_watch(void *context, double done, double seconds_left, const char *raw) {
    Console *console = context;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&console->lock);
    if (!console->terminal && g_get_monotonic_time() - console->last_progress < LOG_INTERVAL)
        return;
    console->last_progress = g_get_monotonic_time();
    g_autofree char *text = text_clean(raw, "");
    if (!console->terminal) {
        g_autofree char *time = spelling_time_left(seconds_left);
        fprintf(stderr, "%s%s\n", time, text);
        return;
    }
    g_free(console->text);
    console->text = g_steal_pointer(&text);
    console->done = done;
    console->seconds_left = seconds_left;
    draw(console);
    if (!isnan(done) && !console->ticker)
        console->ticker = g_thread_try_new("progress", keep_drawing, console, NULL);
}

void console_listen(void *context, hone_event event, const char *raw) {
    Console *console = context;
    if (event == HONE_EVENT_PROGRESS) {
        console_watch(console, NAN, NAN, raw);
        return;
    }
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&console->lock);
    g_autofree char *text = text_clean(raw, "\n\t");
    erase(console);
    fprintf(stderr, "%s\n", text);
    if (console->text)
        draw(console);
}
