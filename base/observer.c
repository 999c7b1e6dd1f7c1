#include "base/observer.h"

#include "base/spelling.h"

#include <math.h>

void observer_say(const Observer *observer, hone_event event, const char *format, ...) {
    if (!observer || !observer->listener)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    observer->listener(observer->context, event, text);
}

void observer_progress(const Observer *observer, int64_t started, double done, const char *format,
                       ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    done = CLAMP(done, 0, 1);
    double left =
        done > 0 ? 1e-6 * (double)(g_get_monotonic_time() - started) * (1 / done - 1) : NAN;
    g_autofree char *time = spelling_time_left(left);
    if (observer && observer->watcher)
        observer->watcher(observer->watcher_context, done, left, text);
    else
        observer_say(observer, HONE_EVENT_PROGRESS, "%s%s", time, text);
}

bool observer_interrupted(const Observer *observer) {
    return observer && observer->interrupted;
}
