#include "schedules/user/knobs.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_PROBES = 200000 };

static const char FRACTION[] = "^-?(\\d+\\.\\d*|\\.\\d+|\\d+(?=e))(e[-+]?\\d+)?[fl]?$";

/* As in a shell, a backslash protects a quote or a backslash, and only between double quotes. */
static bool is_escape(char quote, const char *at) {
    return quote == '"' && at[0] == '\\' && (at[1] == '"' || at[1] == '\\');
}

size_t quoted_length(const char *at) {
    if (*at != '"' && *at != '\'')
        return 0;
    size_t length = 1;
    while (at[length] && at[length] != *at)
        length += 1 + is_escape(*at, at + length);
    return at[length] ? length + 1 : 0;
}

static char *unquote(const char *quoted) {
    GString *text = g_string_new(NULL);
    for (const char *at = quoted + 1; *at != *quoted; at++) {
        at += is_escape(*quoted, at);
        g_string_append_c(text, *at);
    }
    return g_string_free(text, FALSE);
}

/* Splits at the commas outside quotes and brackets. */
static GPtrArray *split_items(const char *text) {
    GPtrArray *items = g_ptr_array_new_with_free_func(g_free);
    int depth = 0;
    for (const char *start = text, *at = text;; at += quoted_length(at) ?: 1) {
        depth += (*at == '(') - (*at == ')');
        if (*at && (*at != ',' || depth > 0))
            continue;
        g_ptr_array_add(items, g_strstrip(g_strndup(start, at - start)));
        start = at + 1;
        if (!*at)
            return items;
    }
}

typedef struct {
    const Declaration *declaration;
    GPtrArray *texts; /* the distinct values in the order listed */
    GHashTable *listed;
    int words, flags; /* how many of them are such */
} Values;

/* Takes the text. */
static bool add_text(Values *values, char *text, GError **error) {
    if (g_hash_table_contains(values->listed, text)) {
        g_free(text);
        return true;
    }
    g_ptr_array_add(values->texts, text);
    g_hash_table_add(values->listed, text);
    return values->texts->len <= MAX_KNOB_VALUES ||
           fail(error, HONE_INPUT, "a knob may have at most %d values; give the range a step",
                MAX_KNOB_VALUES);
}

static bool add_number(Values *values, int64_t number, GError **error) {
    return add_text(values, g_strdup_printf("%" PRId64, number), error);
}

static bool add_powers(Values *values, int64_t first, int64_t last, GError **error) {
    bool any = false;
    for (int bit = 0; bit < 63; bit++) {
        int64_t power = (int64_t)1 << bit;
        if (power < first || power > last)
            continue;
        any = true;
        if (!add_number(values, power, error))
            return false;
    }
    return any || fail(error, HONE_INPUT, "no power of two lies from %" PRId64 " to %" PRId64,
                       first, last);
}

/* [pow2] FIRST..LAST [step STEP] */
static bool add_range(Values *values, const char *item, GError **error) {
    bool powers = g_ascii_strncasecmp(item, "pow2 ", strlen("pow2 ")) == 0;
    g_auto(GStrv) ends = g_strsplit(item + (powers ? strlen("pow2 ") : 0), "..", 2);
    g_auto(GStrv) rest = g_regex_split_simple(" step ", ends[1], G_REGEX_CASELESS, 0);
    int64_t first;
    int64_t last;
    int64_t step = 1;
    if (!declaration_constant(values->declaration, ends[0], &first, error) ||
        !declaration_constant(values->declaration, rest[0] ? rest[0] : "", &last, error) ||
        (rest[1] && !declaration_constant(values->declaration, rest[1], &step, error)))
        return false;
    if (first > last || step < 1 || (rest[1] && (powers || rest[2])))
        return fail(error, HONE_INPUT,
                    "'%s' is not a rising range such as 1..16, 4..64 step 4 or pow2 1..64", item);
    if (powers)
        return add_powers(values, first, last, error);
    for (int64_t value = first; value <= last;) {
        if (!add_number(values, value, error))
            return false;
        if (__builtin_add_overflow(value, step, &value))
            break;
    }
    return true;
}

static bool add_flags(Values *values, const char *item, GError **error) {
    if (!g_regex_match_simple("^(\" *(-[^\"]*)?\"|-[^\"]*)$", item, 0, 0))
        return fail(error, HONE_INPUT, "%s is not compiler flags in quotes, such as \"-O3\"", item);
    values->flags++;
    return add_text(values, g_strstrip(g_strdelimit(g_strdup(item), "\"", ' ')), error);
}

static bool is_size(const Values *values, const char *text) {
    g_autofree char *name = g_strndup(text, identifier_length(text));
    return declaration_find_size(values->declaration, name) >= 0;
}

/* A quoted value, or a word that is no number, such as -O2 or 64k. */
static bool is_free_text(const Values *values, const char *item) {
    return quoted_length(item) > 0 ||
           (g_regex_match_simple("^-*[a-z][\\w=.+-]*$|^\\d+[g-wyz]\\w*$|^0\\d+$", item,
                                 G_REGEX_CASELESS, 0) &&
            !strstr(item, "..") && !is_size(values, item + strspn(item, "-")));
}

static bool add_free_text(Values *values, const char *item, GError **error) {
    size_t length = quoted_length(item);
    if (length && item[length])
        return fail(error, HONE_INPUT, "a comma is missing after %.*s", (int)length, item);
    values->words++;
    return add_text(values, length ? unquote(item) : g_strdup(item), error);
}

static bool add_item(Values *values, const char *item, GError **error) {
    if (!*item)
        return fail(error, HONE_INPUT, "a value is missing; write knob NAME = 1, 2, 4");
    if (!g_utf8_validate(item, -1, NULL))
        return fail(error, HONE_INPUT,
                    "a knob's values are recorded as text, and '%s' is not UTF-8", item);
    if (values->declaration->any_text && is_free_text(values, item))
        return add_free_text(values, item, error);
    if (item[0] == '"' || (item[0] == '-' && (item[1] == '-' || g_ascii_isalpha(item[1])) &&
                           !is_size(values, item + 1)))
        return values->declaration->any_text
                   ? fail(error, HONE_INPUT, "put %s between a pair of quotes", item)
                   : add_flags(values, item, error);
    if (strstr(item, ".."))
        return add_range(values, item, error);
    if ((is_identifier(item) && !is_size(values, item)) ||
        g_regex_match_simple(FRACTION, item, G_REGEX_CASELESS, 0)) {
        values->words++;
        return add_text(values, g_strdup(item), error);
    }
    int64_t number;
    return declaration_constant(values->declaration, item, &number, error) &&
           add_number(values, number, error);
}

static int ascending(const void *a, const void *b) {
    int64_t first = *(const int64_t *)a;
    int64_t second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

/* Sorted, since the search takes neighbours in the list to be alike. */
static void add_number_knob(Space *space, const char *name, const GPtrArray *texts) {
    g_autofree int64_t *numbers = g_new(int64_t, texts->len);
    for (guint i = 0; i < texts->len; i++) {
        numbers[i] = g_ascii_strtoll(texts->pdata[i], NULL, 10);
        space->start.choice[space->knob_count] += numbers[i] < numbers[0];
    }
    qsort(numbers, texts->len, sizeof *numbers, ascending);
    space_add_knob(space, name, numbers, (int)texts->len, true);
}

/* In a constraint a word is a number that no arithmetic on sizes will produce. */
static int64_t word_meaning(const Declaration *declaration, const char *word) {
    return INT64_MIN + GPOINTER_TO_INT(g_hash_table_lookup(declaration->words, word));
}

static void add_word_knob(Declaration *declaration, const char *name, const GPtrArray *texts) {
    int64_t *meaning = g_new(int64_t, texts->len);
    declaration->notes[declaration->space->knob_count].meaning = meaning;
    for (guint i = 0; i < texts->len; i++) {
        const char *word = texts->pdata[i];
        if (g_ascii_string_to_signed(word, 10, INT64_MIN, INT64_MAX, &meaning[i], NULL))
            continue;
        if (!g_hash_table_contains(declaration->words, word))
            g_hash_table_insert(declaration->words, g_strdup(word),
                                GINT_TO_POINTER(g_hash_table_size(declaration->words) + 1));
        meaning[i] = word_meaning(declaration, word);
    }
    space_add_word_knob(declaration->space, name, (const char *const *)texts->pdata,
                        (int)texts->len, true);
}

static int by_number(gconstpointer a, gconstpointer b) {
    double first = number_in_label(*(char *const *)a), second = number_in_label(*(char *const *)b);
    return (first > second) - (first < second);
}

/* Decimals are sorted as whole numbers are, so that the search can follow a slope along them. */
static void sort_decimals(Space *space, GPtrArray *texts) {
    const char *first = texts->pdata[0];
    for (guint i = 0; i < texts->len; i++)
        if (isnan(number_in_label(texts->pdata[i])))
            return;
    guint place = 0;
    g_ptr_array_sort(texts, by_number);
    g_ptr_array_find(texts, first, &place);
    space->start.choice[space->knob_count] = place;
}

bool knobs_add(Declaration *declaration, const Directive *origin, const char *name,
               const char *text, GError **error) {
    if (declaration->space->knob_count == MAX_KNOBS)
        return fail(error, HONE_INPUT, "there may be at most %d knobs", MAX_KNOBS);
    g_autoptr(GPtrArray) items = split_items(text);
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) listed = g_hash_table_new(g_str_hash, g_str_equal);
    Values values = {declaration, texts, listed, 0, 0};
    for (guint i = 0; i < items->len; i++)
        if (!add_item(&values, items->pdata[i], error))
            return false;
    if (values.flags > 0 && values.flags < (int)items->len)
        return fail(error, HONE_INPUT,
                    "%s mixes compiler flags with other values; write \"\" for no flags", name);
    declaration->notes[declaration->space->knob_count] = (KnobNote){origin, values.flags > 0, NULL};
    if (declaration->any_text && values.words > 0)
        sort_decimals(declaration->space, texts);
    if (values.flags > 0 || values.words > 0)
        add_word_knob(declaration, name, texts);
    else
        add_number_knob(declaration->space, name, texts);
    return true;
}

static Expr resolve(const void *context, const char *name, GError **error) {
    const Declaration *declaration = context;
    int knob = space_find_knob(declaration->space, name);
    int size = declaration_find_size(declaration, name);
    if (knob >= 0 && declaration->notes[knob].is_flags)
        return fail_null(error, HONE_INPUT, "%s is compiler flags, which a constraint cannot use",
                         name);
    if (knob >= 0)
        return interner_symbol(declaration->interner, knob);
    if (size >= 0)
        return expr_int(declaration->interner, declaration->sizes[size].value);
    if (g_hash_table_contains(declaration->words, name))
        return expr_int(declaration->interner, word_meaning(declaration, name));
    return fail_null(error, HONE_INPUT,
                     "unknown name '%s': it is not a knob, a size or a knob's value", name);
}

/* Writes each quoted value as the number that it means. */
static char *without_quotes(const Declaration *declaration, const char *text, GError **error) {
    g_autoptr(GString) plain = g_string_new(NULL);
    for (const char *at = text; *at; at += quoted_length(at) ?: 1) {
        g_autofree char *word = quoted_length(at) ? unquote(at) : NULL;
        if (!word)
            g_string_append_c(plain, *at);
        else if (g_hash_table_contains(declaration->words, word))
            g_string_append_printf(plain, "(%" PRId64 ")", word_meaning(declaration, word));
        else if (g_ascii_string_to_signed(word, 10, INT64_MIN, INT64_MAX, NULL, NULL))
            g_string_append_printf(plain, "(%s)", word);
        else
            return fail_null(error, HONE_INPUT, "no knob has the value '%s'", word);
    }
    return g_string_free(g_steal_pointer(&plain), FALSE);
}

static bool has_fractions(const Knob *knob) {
    for (int i = 0; knob->labels && i < knob->count; i++)
        if (g_regex_match_simple(FRACTION, knob->labels[i], G_REGEX_CASELESS, 0))
            return true;
    return false;
}

typedef struct {
    const Space *space;
    const char *misused; /* a knob's name */
} FractionUse;

static void note_fraction(Expr x, void *context) {
    FractionUse *use = context;
    for (int i = 0; x->op != EXPR_EQ && i < x->count; i++)
        if (x->args[i]->op == EXPR_SYMBOL && has_fractions(&use->space->knobs[x->args[i]->number]))
            use->misused = use->space->knobs[x->args[i]->number].name;
}

/* A fraction is a word, so RATE > 0 would be false for every one. */
static bool check_fractions(const Space *space, Expr condition, GError **error) {
    FractionUse use = {space, NULL};
    expr_walk(condition, note_fraction, &use);
    return !use.misused || fail(error, HONE_INPUT,
                                "%s has fractions, and a constraint computes in whole numbers; "
                                "compare it only by == and !=, or scale its values",
                                use.misused);
}

bool knobs_constrain(Declaration *declaration, const Directive *origin, const char *text,
                     GError **error) {
    g_autofree char *plain =
        declaration->any_text ? without_quotes(declaration, text, error) : g_strdup(text);
    Constraint constraint = {origin, plain ? knobs_expression(declaration, plain, error) : NULL};
    if (!constraint.condition ||
        (declaration->any_text &&
         !check_fractions(declaration->space, constraint.condition, error)))
        return false;
    g_array_append_val(declaration->constraints, constraint);
    return true;
}

Expr knobs_expression(const Declaration *declaration, const char *text, GError **error) {
    return expr_parse(declaration->interner, text, resolve, declaration, error);
}

bool knobs_evaluate(const Declaration *declaration, Expr x, const int64_t *values,
                    int64_t *result) {
    int64_t variables[MAX_KNOBS];
    for (int i = 0; i < declaration->space->knob_count; i++) {
        const int64_t *meaning = declaration->notes[i].meaning;
        variables[i] = meaning ? meaning[values[i]] : values[i];
    }
    return expr_evaluate_exactly(x, variables, result);
}

const Constraint *knobs_broken(const Declaration *declaration, const int64_t *values) {
    for (guint i = 0; i < declaration->constraints->len; i++) {
        const Constraint *constraint = &g_array_index(declaration->constraints, Constraint, i);
        int64_t holds;
        if (!knobs_evaluate(declaration, constraint->condition, values, &holds) || !holds)
            return constraint;
    }
    return NULL;
}

const Constraint *knobs_broken_by(const Declaration *declaration, const Config *config) {
    int64_t values[MAX_KNOBS] = {0};
    for (int i = 0; i < declaration->space->knob_count; i++)
        values[i] = config_value(declaration->space, config, i);
    return knobs_broken(declaration, values);
}

static void note_knob(Expr x, void *knobs) {
    if (x->op == EXPR_SYMBOL)
        *(uint64_t *)knobs |= (uint64_t)1 << x->number;
}

static char *describe(const Space *space, const Config *config, uint64_t knobs) {
    GString *text = g_string_new(NULL);
    for (int i = 0; i < space->knob_count; i++) {
        if (!(knobs >> i & 1))
            continue;
        g_string_append_printf(text, "%s%s=", text->len ? " " : "", space->knobs[i].name);
        if (space->knobs[i].labels)
            g_string_append(text, space->knobs[i].labels[config->choice[i]]);
        else
            g_string_append_printf(text, "%" PRId64, config_value(space, config, i));
    }
    return g_string_free(text, FALSE);
}

/* Tries every setting of the constrained knobs, or a sample of too many. Gives NULL and a valid
 * setting, or the constraint that stopped the settings which got furthest. */
static const Constraint *probe(const Declaration *declaration, uint64_t knobs, Config *config,
                               bool *exhaustive) {
    const Space *space = declaration->space;
    double settings = 1;
    for (int i = 0; i < space->knob_count; i++)
        settings *= knobs >> i & 1 ? space->knobs[i].count : 1;
    *exhaustive = settings <= MOST_PROBES;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    const Constraint *furthest = NULL;
    for (int attempt = 0; attempt < MIN(settings, MOST_PROBES); attempt++) {
        for (int i = 0, rest = attempt; i < space->knob_count; i++) {
            int count = knobs >> i & 1 ? space->knobs[i].count : 1;
            config->choice[i] = *exhaustive ? rest % count : g_rand_int_range(random, 0, count);
            rest /= count;
        }
        const Constraint *broken = knobs_broken_by(declaration, config);
        if (!broken)
            return NULL;
        furthest = !furthest || broken > furthest ? broken : furthest;
    }
    return furthest;
}

bool knobs_check_default(Declaration *declaration, bool may_move, GError **error) {
    Space *space = declaration->space;
    const Constraint *broken = knobs_broken_by(declaration, &space->start);
    if (!broken)
        return true;
    const Constraint *all = (const Constraint *)declaration->constraints->data;
    uint64_t knobs = 0, culprits = 0;
    expr_walk(broken->condition, note_knob, &culprits);
    for (guint i = 0; i < declaration->constraints->len; i++)
        expr_walk(all[i].condition, note_knob, &knobs);
    Config valid = {0};
    bool exhaustive;
    const Constraint *obstacle = probe(declaration, knobs, &valid, &exhaustive);
    if (obstacle)
        return fail_at(obstacle->origin, error, "%s satisfies '%s'%s",
                       exhaustive ? "no setting of the knobs"
                                  : "neither the default nor any setting in a large sample",
                       obstacle->origin->text,
                       obstacle == all ? "" : " together with the constraints above it");
    for (int i = 0; may_move && i < space->knob_count; i++)
        space->start.choice[i] = knobs >> i & 1 ? valid.choice[i] : space->start.choice[i];
    if (may_move)
        return true;
    g_autofree char *given = describe(space, &space->start, culprits);
    g_autofree char *example = describe(space, &valid, knobs);
    return fail_at(broken->origin, error,
                   "the default (%s) breaks '%s'; each knob's first value is its default, so list "
                   "first a setting that is valid, such as %s",
                   given, broken->origin->text, example);
}
