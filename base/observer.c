#include "base/observer.h"

void observer_say(const Observer *observer, hone_event event, const char *format, ...) {
    if (!observer || !observer->listener)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    observer->listener(observer->context, event, text);
}

static void append_time_left(GString *line, double seconds) {
    int whole = (int)MIN(seconds + 0.5, G_MAXINT);
    if (whole >= 3600)
        g_string_append_printf(line, "%dh%02dm left, ", whole / 3600, whole / 60 % 60);
    else
        g_string_append_printf(line, "%dm%02ds left, ", whole / 60, whole % 60);
}

void observer_progress(const Observer *observer, int64_t started, double done, const char *format,
                       ...) {
    g_autoptr(GString) line = g_string_new(NULL);
    done = CLAMP(done, 0, 1);
    if (done > 0)
        append_time_left(line, 1e-6 * (double)(g_get_monotonic_time() - started) * (1 / done - 1));
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(line, format, arguments);
    va_end(arguments);
    if (observer && observer->watcher)
        observer->watcher(observer->watcher_context, done, line->str);
    else
        observer_say(observer, HONE_EVENT_PROGRESS, "%s", line->str);
}

bool observer_interrupted(const Observer *observer) {
    return observer && observer->interrupted;
}
