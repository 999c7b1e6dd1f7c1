#include "tuner/plan/venue.h"

#include "tuner/plan/contest.h"
#include "tuner/plan/parts.h"

/* A worker may first have to fetch the model, and to build every kernel. */
static const double SPARE_POOL_SECONDS = 120, POOL_PATIENCE = 4;

/* A race may have few rounds, and one hiccup among them must not undo a lead like this. */
static const double PLAIN_LEAD = 0.75;

static json_t *race_in_pool(const Venue *venue, const json_t *request, double seconds,
                            GError **error) {
    g_autoptr(GPtrArray) files = g_ptr_array_new();
    g_ptr_array_add(files, (void *)row_text(program_source(venue->program), "path"));
    g_ptr_array_extend(files, (GPtrArray *)program_data_files(venue->program), NULL, NULL);
    int64_t deadline =
        time_after(g_get_monotonic_time(), POOL_PATIENCE * seconds + SPARE_POOL_SECONDS);
    return venue->workers->contest(venue->workers, venue->target, request, files, deadline, error);
}

json_t *venue_race(const Venue *venue, json_t *plans, int needed, double seconds, GError **error) {
    seconds = fmax(seconds, 0);
    g_autoptr(json_t) request =
        json_pack("{sO so si sO si sf}", "source", program_source(venue->program), "target",
                  target_to_json(venue->target), "threads", venue->threads, "plans", plans,
                  "needed", needed, "seconds", seconds);
    Harness *harness = venue->workers->harness;
    g_autoptr(json_t) reply =
        harness ? contest_hold(harness, venue->program, request, INT64_MAX, venue->observer, error)
                : race_in_pool(venue, request, seconds, error);
    bool sound = reply_count(reply) >= needed && reply_count(reply) <= (int)json_array_size(plans);
    for (int i = 0; i < reply_count(reply); i++)
        sound &= reply_duel(reply, WHOLE_MODEL, i, 0).seconds > 0;
    if (reply && !sound)
        return fail_null(error, HONE_FAILED, "the times that came back are damaged");
    return g_steal_pointer(&reply);
}

int reply_count(const json_t *reply) {
    return (int)json_array_size(json_object_get(reply, "times"));
}

static bool read_rounds(const json_t *reply, const char *part, int plan, double *seconds,
                        int *count) {
    const json_t *rounds =
        json_object_get(json_array_get(json_object_get(reply, "times"), plan), part);
    *count = MIN(*count, (int)json_array_size(rounds));
    for (int i = 0; i < *count; i++)
        if (!((seconds[i] = json_number_value(json_array_get(rounds, i))) > 0))
            return false;
    return *count > 0;
}

Duel reply_duel(const json_t *reply, const char *part, int plan, int other) {
    Measurement race = {.rounds = MAX_ROUNDS, .busy = row_flag(reply, "busy")};
    if (!read_rounds(reply, part, other, race.seconds[0], &race.rounds) ||
        !read_rounds(reply, part, plan, race.seconds[1], &race.rounds))
        return (Duel){.ratio = 1, .noise = NAN};
    double ratio = measurement_ratio(&race, 1, 0);
    return (Duel){measurement_seconds(&race, 0), ratio, measurement_noise(&race, 1),
                  ratio < PLAIN_LEAD || measurement_clearly_beats(&race, 1, 0)};
}
