#include "schedules/space/space.h"

#include <math.h>
#include <string.h>

Space *space_new(void) {
    return g_new0(Space, 1);
}

void space_free(Space *space) {
    if (!space)
        return;
    for (int i = 0; i < space->knob_count; i++) {
        g_free(space->knobs[i].name);
        g_free(space->knobs[i].values);
        g_strfreev(space->knobs[i].labels);
    }
    g_clear_pointer(&space->landmarks, g_array_unref);
    if (space->free_context)
        space->free_context(space->context);
    g_free(space);
}

void space_add_knob(Space *space, const char *name, const int64_t *values, int count,
                    bool rebuilds) {
    space->knobs[space->knob_count++] = (Knob){.name = g_strdup(name),
                                               .count = count,
                                               .values = g_memdup2(values, count * sizeof *values),
                                               .is_ordered = true,
                                               .rebuilds = rebuilds};
}

double number_in_label(const char *label) {
    char *end;
    double number = g_ascii_strtod(label, &end);
    return end > label && !end[*end == 'f'] ? number : NAN;
}

void space_add_word_knob(Space *space, const char *name, const char *const *labels, int count,
                         bool rebuilds) {
    Knob knob = {.name = g_strdup(name),
                 .count = count,
                 .values = g_new(int64_t, count),
                 .labels = g_new0(char *, count + 1),
                 .is_ordered = true,
                 .rebuilds = rebuilds};
    for (int i = 0; i < count; i++) {
        knob.values[i] = i;
        knob.labels[i] = g_strdup(labels[i]);
        knob.is_ordered &= i == 0 || number_in_label(labels[i]) > number_in_label(labels[i - 1]);
    }
    space->knobs[space->knob_count++] = knob;
}

bool space_valid(const Space *space, const Config *config) {
    return !space->valid || space->valid(space, config);
}

double space_size(const Space *space) {
    double size = 1;
    for (int i = 0; i < space->knob_count; i++)
        size *= space->knobs[i].count;
    return size;
}

Config space_config(const Space *space, uint64_t number) {
    Config config = {{0}};
    for (int i = 0; i < space->knob_count; number /= space->knobs[i++].count)
        config.choice[i] = number % space->knobs[i].count;
    return config;
}

Config config_build(const Space *space, const Config *config) {
    Config build = *config;
    for (int i = 0; i < space->knob_count; i++)
        if (!space->knobs[i].rebuilds)
            build.choice[i] = 0;
    return build;
}

guint config_hash(gconstpointer config) {
    guint hash = 0;
    for (int i = 0; i < MAX_KNOBS; i++)
        hash = hash * 1000003U + ((const Config *)config)->choice[i];
    return hash;
}

gboolean config_equal(gconstpointer a, gconstpointer b) {
    return memcmp(a, b, sizeof(Config)) == 0;
}

json_t *config_to_json(const Space *space, const Config *config) {
    json_t *knobs = json_object();
    for (int i = 0; i < space->knob_count; i++) {
        const Knob *knob = &space->knobs[i];
        int at = config->choice[i];
        json_object_set_new(knobs, knob->name,
                            knob->labels ? json_string(knob->labels[at])
                                         : json_integer(knob->values[at]));
    }
    return knobs;
}

/* 0 for the very value, INFINITY for one of another kind. */
static double value_distance(const Knob *knob, int at, const json_t *value) {
    if (knob->labels)
        return g_strcmp0(knob->labels[at], json_string_value(value)) == 0 ? 0 : INFINITY;
    if (!json_is_integer(value))
        return INFINITY;
    if (json_integer_value(value) == knob->values[at])
        return 0;
    return 1 + fabs((double)json_integer_value(value) - (double)knob->values[at]);
}

/* The position of the closest value, or -1. */
static int closest_value(const Knob *knob, const json_t *value) {
    int closest = -1;
    double least = INFINITY;
    for (int at = 0; at < knob->count; at++) {
        double distance = value_distance(knob, at, value);
        if (distance < least) {
            least = distance;
            closest = at;
        }
    }
    return closest;
}

int space_find_knob(const Space *space, const char *name) {
    for (int i = 0; i < space->knob_count; i++)
        if (strcmp(space->knobs[i].name, name) == 0)
            return i;
    return -1;
}

bool config_from_json(const Space *space, const json_t *knobs, Config *config, GError **error) {
    if (!json_is_object(knobs))
        return fail(error, HONE_INPUT, "the knobs are not a JSON object");
    *config = space->start;
    const char *name;
    json_t *value;
    json_object_foreach((json_t *)knobs, name, value) {
        int i = space_find_knob(space, name);
        if (i < 0)
            return fail(error, HONE_INPUT, "the template has no knob '%s'", name);
        int at = closest_value(&space->knobs[i], value);
        if (at < 0 || value_distance(&space->knobs[i], at, value) != 0) {
            g_autofree char *text = json_dumps(value, JSON_ENCODE_ANY);
            return fail(error, HONE_INPUT, "knob %s cannot be %s here", name, text);
        }
        config->choice[i] = at;
    }
    if (!space_valid(space, config))
        return fail(error, HONE_INPUT, "the knobs break a constraint of the template");
    return true;
}

Config config_nearest(const Space *space, const json_t *knobs) {
    Config wanted = space->start;
    for (int i = 0; i < space->knob_count; i++) {
        int at = closest_value(&space->knobs[i], json_object_get(knobs, space->knobs[i].name));
        if (at >= 0)
            wanted.choice[i] = at;
    }
    if (space_valid(space, &wanted))
        return wanted;

    /* Move from the default knob by knob. One move can make room for another, hence two passes. */
    Config config = space->start;
    for (int step = 0; step < 2 * space->knob_count; step++) {
        Config moved = config;
        moved.choice[step % space->knob_count] = wanted.choice[step % space->knob_count];
        if (space_valid(space, &moved))
            config = moved;
    }
    return config;
}

bool space_has_run_time_knobs(const Space *space) {
    for (int i = 0; i < space->knob_count; i++)
        if (!space->knobs[i].rebuilds && space->knobs[i].count > 1)
            return true;
    return false;
}
