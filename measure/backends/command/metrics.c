#include "measure/backends/command/metrics.h"

#include "base/files.h"
#include "measure/runner/hone_protocol.h"

#include <string.h>

static bool read_line(json_t *metrics, char *line, GError **error) {
    char *equals = strchr(line, '='), *end;
    if (!equals)
        return fail(error, HONE_INPUT, "$HONE_METRICS has the line '%.60s'; write NAME=NUMBER",
                    line);
    *equals = '\0';
    const char *name = g_strchomp(line), *text = g_strchug(equals + 1);
    double number = g_ascii_strtod(text, &end);
    if (!*name || name[strspn(name, METRIC_CHARACTERS)] || strlen(name) >= METRIC_NAME_BYTES)
        return fail(error, HONE_INPUT,
                    "'%.60s' is no name for a metric, which has up to %d letters, digits and _.-/",
                    name, METRIC_NAME_BYTES - 1);
    if (end == text || *end || !isfinite(number))
        return fail(error, HONE_INPUT, "the metric %s is '%.60s', not a finite number such as 12.5",
                    name, text);
    if (strcmp(name, TIME_METRIC) == 0 && number <= 0)
        return fail(error, HONE_INPUT, "the metric %s is %s, and must be above 0", name, text);
    json_object_set_new(metrics, name, json_real(number));
    return json_object_size(metrics) < MAX_METRICS ||
           fail(error, HONE_INPUT, "a run may report at most %d metrics", MAX_METRICS - 1);
}

static bool check_reported(const json_t *metrics, const char *name, GError **error) {
    return json_object_get(metrics, name) || strcmp(name, TIME_METRIC) == 0 ||
           fail(error, HONE_INPUT,
                "the run did not report %s; append a line %s=NUMBER to the file $HONE_METRICS",
                name, name);
}

json_t *metrics_read(const char *path, const Goal *goal, GError **error) {
    g_autofree char *text = read_text(path, LARGEST_METRICS, error);
    g_autoptr(json_t) metrics = json_object();
    if (!text)
        return NULL;
    for (char *rest = text, *line; (line = strsep(&rest, "\r\n"));)
        if (*g_strstrip(line) && !read_line(metrics, line, error))
            return NULL;
    for (guint i = 0; i < goal->limits->len; i++)
        if (!check_reported(metrics, g_array_index(goal->limits, Limit, i).metric, error))
            return NULL;
    return check_reported(metrics, goal->metric, error) ? g_steal_pointer(&metrics) : NULL;
}
