#include "tuner/replay/measured_space.h"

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

static guint find_cost_column(const GPtrArray *headings) {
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

/* A column without a heading, such as the index that pandas writes, is ignored. */
static bool read_headings(Reading *reading, const GPtrArray *cells, GError **error) {
    reading->width = cells->len;
    reading->cost_column = find_cost_column(cells);
    reading->table->cost_name = g_strdup(cells->pdata[reading->cost_column]);
    if (!isnan(parse_number(reading->table->cost_name)))
        return fail(error, HONE_INPUT, "the first line must name the knobs and the time");
    for (guint i = 0; i < cells->len; i++) {
        const char *name = cells->pdata[i];
        if (i == reading->cost_column || !*name)
            continue;
        if (reading->knob_count == MAX_KNOBS)
            return fail(error, HONE_INPUT, "a table may have at most %d knobs", MAX_KNOBS);
        for (int k = 0; k < reading->knob_count; k++)
            if (strcmp(reading->knobs[k].name, name) == 0)
                return fail(error, HONE_INPUT, "two columns are named '%s'", name);
        reading->knobs[reading->knob_count++] =
            (KnobColumn){g_strdup(name), i, g_hash_table_new(g_str_hash, g_str_equal),
                         g_ptr_array_new_with_free_func(g_free)};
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

static bool read_row(Reading *reading, const GPtrArray *cells, GError **error) {
    bool time_left_off = cells->len + 1 == reading->width && reading->cost_column == cells->len;
    if (cells->len != reading->width && !time_left_off)
        return fail(error, HONE_INPUT, "this row has %u cells, but the heading has %u", cells->len,
                    reading->width);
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
    double cost;
    if (!read_cost(reading, cells, &cost, error))
        return false;
    g_array_append_val(reading->table->points, config);
    g_array_append_val(reading->table->costs, cost);
    return true;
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

static bool read_table(Reading *reading, const char *path, GError **error) {
    if (!csv_read(path, read_record, reading, error))
        return false;
    if (reading->table->points->len == 0)
        return fail(error, HONE_INPUT, "%s %s", path,
                    reading->width ? "has a heading but no rows" : "is empty");
    for (int i = 0; i < reading->knob_count; i++)
        add_knob(reading->table, &reading->knobs[i]);
    index_points(reading->table);
    return true;
}

MeasuredSpace *measured_space_read(const char *path, GError **error) {
    g_autoptr(MeasuredSpace) table = g_new(MeasuredSpace, 1);
    *table = (MeasuredSpace){.space = space_new(),
                             .points = g_array_new(FALSE, FALSE, sizeof(Config)),
                             .costs = g_array_new(FALSE, FALSE, sizeof(double)),
                             .rows = g_array_new(FALSE, FALSE, sizeof(guint)),
                             .index = g_hash_table_new(config_hash, config_equal)};
    table->space->valid = is_listed;
    table->space->context = table;
    g_auto(Reading) reading = {.table = table};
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
