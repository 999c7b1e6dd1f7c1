#include "tuner/replay/measured_space.h"

#include "base/files.h"
#include "tuner/replay/csv.h"

#include <math.h>
#include <string.h>

enum { LARGEST_FILE = 256 << 20 };

typedef struct {
    const char *name;
    GHashTable *ids;  /* a cell's text to its number in `texts` */
    GPtrArray *texts; /* distinct, in order of appearance */
} KnobColumn;

typedef struct {
    CsvReader csv;
    MeasuredSpace *table;
    guint width, cost_column;
    int knob_count;
    KnobColumn knobs[MAX_KNOBS];
} Reading;

static void reading_clear(Reading *reading) {
    csv_close(&reading->csv);
    for (int i = 0; i < reading->knob_count; i++) {
        g_hash_table_unref(reading->knobs[i].ids);
        g_ptr_array_unref(reading->knobs[i].texts);
    }
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reading, reading_clear)

#define fail_at(reading, error, format, ...)                                                       \
    fail(error, HONE_INPUT, "%s:%d: " format, (reading)->csv.path, (reading)->csv.line, __VA_ARGS__)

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
static bool read_headings(Reading *reading, int *column_knobs, GError **error) {
    const GPtrArray *cells = reading->csv.cells;
    reading->width = cells->len;
    reading->cost_column = find_cost_column(cells);
    reading->table->cost_name = g_strdup(cells->pdata[reading->cost_column]);
    if (!isnan(parse_number(reading->table->cost_name)))
        return fail_at(reading, error, "%s", "the first line must name the knobs and the time");
    for (guint i = 0; i < cells->len; i++) {
        const char *name = cells->pdata[i];
        column_knobs[i] = -1;
        if (i == reading->cost_column || !*name)
            continue;
        if (reading->knob_count == MAX_KNOBS)
            return fail_at(reading, error, "a table may have at most %d knobs", MAX_KNOBS);
        for (int k = 0; k < reading->knob_count; k++)
            if (strcmp(reading->knobs[k].name, name) == 0)
                return fail_at(reading, error, "two columns are named '%s'", name);
        column_knobs[i] = reading->knob_count;
        reading->knobs[reading->knob_count++] =
            (KnobColumn){name, g_hash_table_new(g_str_hash, g_str_equal), g_ptr_array_new()};
    }
    return reading->knob_count > 0 ||
           fail_at(reading, error, "%s",
                   "the first line must be the heading: each knob, then the time");
}

/* Tuners write failures as nothing, or as a word: nan, inf, RuntimeFailedConfig. */
static bool names_failure(const char *cell) {
    return g_regex_match_simple(
        "^(-*|-?nan|#?n/?a|null|none)$|fail|error|invalid|time.?out|crash|wrong", cell,
        G_REGEX_CASELESS, 0);
}

static bool read_cost(Reading *reading, double *cost, GError **error) {
    const GPtrArray *cells = reading->csv.cells;
    const char *cell = reading->cost_column < cells->len ? cells->pdata[reading->cost_column] : "";
    *cost = parse_number(cell);
    if (*cost <= 0 || (isnan(*cost) && !names_failure(cell)))
        return fail_at(reading, error,
                       "%s is '%s', but must be a positive number, or empty for a failure",
                       reading->table->cost_name, cell);
    if (isnan(*cost))
        *cost = INFINITY;
    return true;
}

static bool read_row(Reading *reading, const int *column_knobs, GError **error) {
    const GPtrArray *cells = reading->csv.cells;
    bool time_left_off = cells->len + 1 == reading->width && reading->cost_column == cells->len;
    if (cells->len != reading->width && !time_left_off)
        return fail_at(reading, error, "this row has %u cells, but the heading has %u", cells->len,
                       reading->width);
    Config config = {0};
    for (guint i = 0; i < cells->len; i++) {
        if (column_knobs[i] < 0)
            continue;
        KnobColumn *knob = &reading->knobs[column_knobs[i]];
        gpointer id = GUINT_TO_POINTER(knob->texts->len);
        if (!g_hash_table_lookup_extended(knob->ids, cells->pdata[i], NULL, &id)) {
            if (knob->texts->len == MAX_KNOB_VALUES)
                return fail_at(reading, error, "%s has over %d values", knob->name,
                               MAX_KNOB_VALUES);
            id = GUINT_TO_POINTER(knob->texts->len);
            g_hash_table_insert(knob->ids, cells->pdata[i], id);
            g_ptr_array_add(knob->texts, cells->pdata[i]);
        }
        config.choice[column_knobs[i]] = GPOINTER_TO_UINT(id);
    }
    double cost;
    if (!read_cost(reading, &cost, error))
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

static bool read_table(Reading *reading, GError **error) {
    CsvReader *csv = &reading->csv;
    if (!csv_next(csv, error))
        return false;
    if (csv->cells->len == 0)
        return fail(error, HONE_INPUT, "%s is empty", csv->path);
    g_autofree int *column_knobs = g_new0(int, csv->cells->len);
    if (!read_headings(reading, column_knobs, error) || !csv_next(csv, error))
        return false;
    if (csv->cells->len == 0)
        return fail(error, HONE_INPUT, "%s has a heading but no rows", csv->path);
    while (csv->cells->len > 0)
        if (!read_row(reading, column_knobs, error) || !csv_next(csv, error))
            return false;
    for (int i = 0; i < reading->knob_count; i++)
        add_knob(reading->table, &reading->knobs[i]);
    index_points(reading->table);
    return true;
}

MeasuredSpace *measured_space_read(const char *path, GError **error) {
    g_autofree char *text = read_text(path, LARGEST_FILE, error);
    if (!text)
        return NULL;
    g_autoptr(MeasuredSpace) table = g_new(MeasuredSpace, 1);
    *table = (MeasuredSpace){.space = space_new(),
                             .points = g_array_new(FALSE, FALSE, sizeof(Config)),
                             .costs = g_array_new(FALSE, FALSE, sizeof(double)),
                             .rows = g_array_new(FALSE, FALSE, sizeof(guint)),
                             .index = g_hash_table_new(config_hash, config_equal)};
    table->space->valid = is_listed;
    table->space->context = table;
    g_auto(Reading) reading = {.csv = csv_open(path, text), .table = table};
    return read_table(&reading, error) ? g_steal_pointer(&table) : NULL;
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
