/* A knob space: all that a search knows about what it is searching. */
#pragma once

#include "base/error.h"
#include "base/json.h"

#include <stdint.h>

enum { MAX_KNOBS = 32, MAX_KNOB_VALUES = UINT16_MAX, MAX_FEATURES = 64 };

typedef struct {
    char *name;
    int count;
    int64_t *values; /* neighbours in this list are neighbours to the search */
    char **labels;   /* NULL for numbers; else a word for each value, and values are 0, 1, ... */
    bool is_ordered; /* numbers, or labels that are rising numbers such as 0.1 and 0.5 */
    bool rebuilds;   /* a change needs a new build, which costs as much as dozens of trials */
} Knob;

/* A point of a space: for each knob, a position in its values. Unused entries are 0, so that
 * configurations compare and hash as bytes. */
typedef struct {
    uint16_t choice[MAX_KNOBS];
} Config;

typedef struct Space Space;
struct Space {
    int knob_count;
    Knob knobs[MAX_KNOBS];
    Config start; /* the default; always valid */

    /* NULL when every combination is valid. As few as one in a thousand may be. */
    bool (*valid)(const Space *space, const Config *config);

    /* Numbers for the cost model that mean the same for other workloads of the template. */
    int feature_count;
    void (*features)(const Space *space, const Config *config, float *features);

    /* Whether the first of them is a guess at the speed, as a share of the default's. */
    bool guesses;

    /* Its numbers are levels, exponents and the like, so a power of two is nothing special. */
    bool has_no_sizes;

    /* Of Config, or NULL: good points that lie far from the default, for a search to look around.
     */
    GArray *landmarks;

    void *context;
    GDestroyNotify free_context;
};

Space *space_new(void);
void space_free(Space *space);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Space, space_free)

/* Both copy their arguments. The caller keeps within MAX_KNOBS and MAX_KNOB_VALUES. */
void space_add_knob(Space *space, const char *name, const int64_t *values, int count,
                    bool rebuilds);
void space_add_word_knob(Space *space, const char *name, const char *const *labels, int count,
                         bool rebuilds);

/* NAN unless the label is a number. */
double number_in_label(const char *label);

/* The position of the knob of that name, or -1. */
int space_find_knob(const Space *space, const char *name);

bool space_valid(const Space *space, const Config *config);

/* The number of combinations, valid or not. */
double space_size(const Space *space);

/* The combination of that number, counted round and round with the first knob fastest. */
Config space_config(const Space *space, uint64_t number);

static inline int64_t config_value(const Space *space, const Config *config, int knob) {
    return space->knobs[knob].values[config->choice[knob]];
}

/* The configuration with every run-time knob at position 0: equal for those that share a build. */
Config config_build(const Space *space, const Config *config);
bool space_has_run_time_knobs(const Space *space);

/* For hash tables keyed by Config pointers. */
guint config_hash(gconstpointer config);
gboolean config_equal(gconstpointer a, gconstpointer b);

/* Knobs by name, as the records keep them. */
json_t *config_to_json(const Space *space, const Config *config);

/* A knob that `knobs` lacks takes its default. Fails on a name, value or combination that is not
 * in the space, so nothing stored can reach a compiler as code. */
bool config_from_json(const Space *space, const json_t *knobs, Config *config, GError **error);

/* The valid configuration closest to knobs that come from another space. */
Config config_nearest(const Space *space, const json_t *knobs);
