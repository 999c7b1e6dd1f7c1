#include "tuner/replay/measured_space.h"

#include "db/file_kind.h"
#include "tuner/replay/csv.h"

#include <math.h>
#include <string.h>

typedef struct {
    char *name;
    guint place;      /* among the cells of a row */
    GHashTable *ids;  /* a cell's text to its number in `texts` */
    GPtrArray *texts; /* distinct, in order of appearance */
} KnobColumn;

typedef struct {
    MeasuredSpace *table;
    Ranking ranking;
    guint width, cost_column;
    int knob_count;
    KnobColumn knobs[MAX_KNOBS];
} Reading;

static void reading_clear(Reading *reading) {
    for (int i = 0; i < reading->knob_count; i++) {
        g_free(reading->knobs[i].name);
        g_hash_table_unref(reading->knobs[i].ids);
        g_ptr_array_unref(reading->knobs[i].texts);
    }
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reading, reading_clear)

/* NAN unless the whole cell is a number. Where commas do not separate, they are decimal marks. */
static double parse_number(const char *cell) {
    g_autofree char *text = g_strdelimit(g_strdup(cell), ",", '.');
    char *end;
    double number = g_ascii_strtod(text, &end);
    return end == text || *end ? NAN : number;
}

static guint find_time_column(const GPtrArray *headings) {
    static const char *const NAMES[] = {"time_ms", "time", "seconds", "cost"};
    for (size_t name = 0; name < G_N_ELEMENTS(NAMES); name++)
        for (guint i = 0; i < headings->len; i++)
            if (g_ascii_strcasecmp(headings->pdata[i], NAMES[name]) == 0)
                return i;
    guint last = headings->len - 1;
    while (!*(const char *)headings->pdata[last])
        last--;
    return last;
}

static bool add_column(Reading *reading, const char *name, guint place, GError **error) {
    if (reading->knob_count == MAX_KNOBS)
        return fail(error, HONE_INPUT, "a table may have at most %d knobs", MAX_KNOBS);
    for (int k = 0; k < reading->knob_count; k++)
        if (strcmp(reading->knobs[k].name, name) == 0)
            return fail(error, HONE_INPUT, "two columns are named '%s'", name);
    reading->knobs[reading->knob_count++] =
        (KnobColumn){g_strdup(name), place, g_hash_table_new(g_str_hash, g_str_equal),
                     g_ptr_array_new_with_free_func(g_free)};
    return true;
}

/* A column without a heading, such as the index that pandas writes, is ignored. */
static bool read_headings(Reading *reading, const GPtrArray *cells, GError **error) {
    reading->width = cells->len;
    reading->cost_column = find_time_column(cells);
    const char *chosen = reading->ranking.name;
    if (chosen && !g_ptr_array_find_with_equal_func((GPtrArray *)cells, chosen, g_str_equal,
                                                    &reading->cost_column))
        return fail(error, HONE_INPUT, "no column is named '%s'", chosen);
    reading->table->maximizes = reading->ranking.maximizes;
    reading->table->cost_name = g_strdup(cells->pdata[reading->cost_column]);
    if (!isnan(parse_number(reading->table->cost_name)))
        return fail(error, HONE_INPUT, "the first line must name the knobs and the time");
    for (guint i = 0; i < cells->len; i++) {
        const char *name = cells->pdata[i];
        if (i != reading->cost_column && *name && !add_column(reading, name, i, error))
            return false;
    }
    return reading->knob_count > 0 ||
           fail(error, HONE_INPUT, "the first line must be the heading: each knob, then the time");
}

/* Tuners write failures as nothing, or as a word: nan, inf, RuntimeFailedConfig. */
static bool names_failure(const char *cell) {
    return g_regex_match_simple(
        "^(-*|-?nan|#?n/?a|null|none)$|fail|error|invalid|time.?out|crash|wrong", cell,
        G_REGEX_CASELESS, 0);
}

static bool read_cost(Reading *reading, const GPtrArray *cells, double *cost, GError **error) {
    const char *cell = reading->cost_column < cells->len ? cells->pdata[reading->cost_column] : "";
    *cost = parse_number(cell);
    if (*cost <= 0 || (isnan(*cost) && !names_failure(cell)))
        return fail(error, HONE_INPUT,
                    "%s is '%s', but must be a positive number, or empty for a failure",
                    reading->table->cost_name, cell);
    if (isnan(*cost))
        *cost = INFINITY;
    return true;
}

/* `result` is positive, and INFINITY for a failure. */
static bool add_point(Reading *reading, const GPtrArray *cells, double result, GError **error) {
    Config config = {0};
    for (int i = 0; i < reading->knob_count; i++) {
        KnobColumn *knob = &reading->knobs[i];
        gpointer id = GUINT_TO_POINTER(knob->texts->len);
        if (!g_hash_table_lookup_extended(knob->ids, cells->pdata[knob->place], NULL, &id)) {
            if (knob->texts->len == MAX_KNOB_VALUES)
                return fail(error, HONE_INPUT, "%s has over %d values", knob->name,
                            MAX_KNOB_VALUES);
            char *text = g_strdup(cells->pdata[knob->place]);
            id = GUINT_TO_POINTER(knob->texts->len);
            g_hash_table_insert(knob->ids, text, id);
            g_ptr_array_add(knob->texts, text);
        }
        config.choice[i] = GPOINTER_TO_UINT(id);
    }
    double cost = reading->table->maximizes && isfinite(result) ? 1 / result : result;
    g_array_append_val(reading->table->points, config);
    g_array_append_val(reading->table->costs, cost);
    return true;
}

static bool read_row(Reading *reading, const GPtrArray *cells, GError **error) {
    bool time_left_off = cells->len + 1 == reading->width && reading->cost_column == cells->len;
    if (cells->len != reading->width && !time_left_off)
        return fail(error, HONE_INPUT, "this row has %u cells, but the heading has %u", cells->len,
                    reading->width);
    double result;
    return read_cost(reading, cells, &result, error) && add_point(reading, cells, result, error);
}

static char *spell_value(const json_t *value) {
    return json_is_string(value) ? g_strdup(json_string_value(value))
                                 : json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
}

static bool read_cache_entry(void *context, const CacheEntry *entry, GError **error) {
    Reading *reading = context;
    MeasuredSpace *table = reading->table;
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
    const char *name;
    json_t *value;
    json_object_foreach(entry->knobs, name, value) {
        if (!table->cost_name && !add_column(reading, name, cells->len, error))
            return false;
        g_ptr_array_add(cells, spell_value(value));
    }
    table->cost_name = table->cost_name ?: g_strdup(entry->ranking.name);
    table->maximizes = entry->ranking.maximizes;
    if (!entry->message && entry->score <= 0)
        return fail(error, HONE_INPUT,
                    "%s is %g, but a share of the optimum needs positive numbers", table->cost_name,
                    entry->score);
    return add_point(reading, cells, entry->message ? INFINITY : entry->score, error);
}

typedef struct {
    double number;
    const char *text;
    guint id;
} Value;

/* Numbers in order, then words. */
static int by_value(const void *a, const void *b) {
    const Value *first = a;
    const Value *second = b;
    if (isnan(first->number) != isnan(second->number))
        return isnan(first->number) ? 1 : -1;
    if (isnan(first->number))
        return strcmp(first->text, second->text);
    return (first->number > second->number) - (first->number < second->number);
}

/* Adds the knob with its values in order, and renumbers the points to match. */
static void add_knob(MeasuredSpace *table, const KnobColumn *column) {
    guint count = column->texts->len;
    g_autofree Value *values = g_new(Value, count);
    for (guint i = 0; i < count; i++)
        values[i] = (Value){parse_number(column->texts->pdata[i]), column->texts->pdata[i], i};
    qsort(values, count, sizeof *values, by_value);

    g_autofree uint16_t *positions = g_new(uint16_t, count);
    g_autofree int64_t *integers = g_new(int64_t, count);
    g_autofree const char **labels = g_new(const char *, count);
    bool whole = true;
    int distinct = 0;
    for (guint i = 0; i < count; i++) {
        if (i == 0 || by_value(&values[i - 1], &values[i]) != 0) {
            whole &= fabs(values[i].number) < 0x1p53 && values[i].number == rint(values[i].number);
            integers[distinct] = whole ? (int64_t)values[i].number : 0;
            labels[distinct++] = values[i].text;
        }
        positions[values[i].id] = distinct - 1;
    }
    for (guint i = 0; i < table->points->len; i++) {
        uint16_t *choice =
            &g_array_index(table->points, Config, i).choice[table->space->knob_count];
        *choice = positions[*choice];
    }
    if (whole)
        space_add_knob(table->space, column->name, integers, distinct, true);
    else
        space_add_word_knob(table->space, column->name, labels, distinct, true);
}

/* Of rows with the same knobs, the first counts. */
static void index_points(MeasuredSpace *table) {
    Config *points = (Config *)table->points->data;
    double *costs = (double *)table->costs->data;
    for (guint row = 0; row < table->points->len; row++) {
        if (g_hash_table_contains(table->index, &points[row]))
            continue;
        guint place = table->rows->len;
        points[place] = points[row];
        costs[place] = costs[row];
        g_hash_table_insert(table->index, &points[place], GUINT_TO_POINTER(place));
        g_array_append_val(table->rows, row);
    }
    g_array_set_size(table->points, table->rows->len);
    g_array_set_size(table->costs, table->rows->len);
    table->space->start = points[0];
}

static bool is_listed(const Space *space, const Config *config) {
    return g_hash_table_contains(((const MeasuredSpace *)space->context)->index, config);
}

static bool read_record(const GPtrArray *cells, void *data, GError **error) {
    Reading *reading = data;
    return reading->width ? read_row(reading, cells, error) : read_headings(reading, cells, error);
}

static bool read_points(Reading *reading, const char *path, GError **error) {
    FileKind kind;
    if (!file_kind(path, &kind, error))
        return false;
    if (kind == FILE_AUTOTVM)
        return fail(error, HONE_INPUT,
                    "%s is a log of AutoTVM, not a table; `hone import` and `hone tune` read it",
                    path);
    if (kind == FILE_OTHER)
        return csv_read(path, read_record, reading, error);
    g_autoptr(Stream) stream = stream_open(path, error);
    return stream && kernel_tuner_read(stream, &reading->ranking, read_cache_entry, reading, error);
}

static bool read_table(Reading *reading, const char *path, GError **error) {
    if (!read_points(reading, path, error))
        return false;
    if (reading->table->points->len == 0)
        return fail(error, HONE_INPUT, "%s %s", path,
                    reading->width ? "has a heading but no rows" : "is empty");
    for (int i = 0; i < reading->knob_count; i++)
        add_knob(reading->table, &reading->knobs[i]);
    index_points(reading->table);
    return true;
}

MeasuredSpace *measured_space_read(const char *path, const Ranking *ranking, GError **error) {
    g_autoptr(MeasuredSpace) table = g_new(MeasuredSpace, 1);
    *table = (MeasuredSpace){.space = space_new(),
                             .points = g_array_new(FALSE, FALSE, sizeof(Config)),
                             .costs = g_array_new(FALSE, FALSE, sizeof(double)),
                             .rows = g_array_new(FALSE, FALSE, sizeof(guint)),
                             .index = g_hash_table_new(config_hash, config_equal)};
    table->space->valid = is_listed;
    table->space->context = table;
    g_auto(Reading) reading = {.table = table, .ranking = ranking ? *ranking : (Ranking){0}};
    return read_table(&reading, path, error) ? g_steal_pointer(&table) : NULL;
}

void measured_space_free(MeasuredSpace *table) {
    space_free(table->space);
    g_array_unref(table->points);
    g_array_unref(table->costs);
    g_array_unref(table->rows);
    g_hash_table_unref(table->index);
    g_free(table->cost_name);
    g_free(table->features);
    g_free(table);
}

guint measured_space_find(const MeasuredSpace *table, const Config *config) {
    return GPOINTER_TO_UINT(g_hash_table_lookup(table->index, config));
}
