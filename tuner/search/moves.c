#include "tuner/search/moves.h"

#include "tuner/model/axes.h"

enum { MOST_REPAIRS = 3 };

Config move_anywhere(Search *search) {
    if (search->points)
        return search->points[random_below(search, search->point_count)];
    Config config = {0};
    for (int i = 0; i < search->space->knob_count; i++)
        config.choice[i] = random_below(search, search->space->knobs[i].count);
    return config;
}

static int other_value(Search *search, const Knob *knob, int at) {
    if (knob->is_ordered && g_rand_boolean(search->random)) {
        /* Steps of every scale, so that a range of thousands is both crossed and refined. */
        int scale = 1 << random_below(search, MAX(1, (int)g_bit_storage(knob->count) - 3));
        int step = 1 + random_below(search, scale);
        int next = g_rand_boolean(search->random) ? at + step : at - step;
        if (next >= 0 && next < knob->count)
            return next;
    }
    return (at + 1 + random_below(search, knob->count - 1)) % knob->count;
}

static Config move_one_knob(Search *search, const Config *from, bool rebuild) {
    const Space *space = search->space;
    int movable[MAX_KNOBS];
    int count = 0;
    for (int i = 0; i < space->knob_count; i++)
        if (space->knobs[i].count > 1 && (rebuild || !space->knobs[i].rebuilds))
            movable[count++] = i;
    Config config = *from;
    if (count > 0) {
        int i = movable[random_below(search, count)];
        config.choice[i] = other_value(search, &space->knobs[i], config.choice[i]);
    }
    return config;
}

Config move_nearby(Search *search, const Config *from, bool rebuild) {
    Config moved = move_one_knob(search, from, rebuild);
    Config config = moved;
    for (int i = 0; i < MOST_REPAIRS && !space_valid(search->space, &config); i++)
        config = move_one_knob(search, &moved, rebuild);
    return config;
}

Config move_switches(Search *search, const Config *from, bool rebuild) {
    Config config = *from;
    for (int i = 0; i < search->space->knob_count; i++) {
        const Knob *knob = &search->space->knobs[i];
        if (knob_is_switch(knob) && (rebuild || !knob->rebuilds))
            config.choice[i] = random_below(search, knob->count);
    }
    return config;
}

Config move_crossover(Search *search, const Config *a, const Config *b) {
    Config child = *a;
    guint32 coins = g_rand_int(search->random);
    for (int i = 0; i < search->space->knob_count; i++)
        if (coins >> i & 1)
            child.choice[i] = b->choice[i];
    return child;
}

Config move_into_build(const Space *space, const Config *from, const Config *settings) {
    Config config = *settings;
    for (int i = 0; i < space->knob_count; i++)
        if (space->knobs[i].rebuilds)
            config.choice[i] = from->choice[i];
    return config;
}

Config move_into_any_build(Search *search, Config settings) {
    const Config *build = search->builds->pdata[random_below(search, search->builds->len)];
    return move_into_build(search->space, build, &settings);
}

uint64_t position_count(const Search *search) {
    return search->points ? search->point_count : (uint64_t)MIN(space_size(search->space), 0x1p62);
}

Config position_config(const Search *search, uint64_t position) {
    if (search->points)
        return search->points[position];
    Config config = {0};
    for (int i = search->space->knob_count - 1; i >= 0; i--) {
        config.choice[i] = position % search->space->knobs[i].count;
        position /= search->space->knobs[i].count;
    }
    return config;
}
