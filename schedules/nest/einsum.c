/* Contractions in NumPy's subscripts, as workloads whose formula is written for them. */
#include "schedules/nest/einsum_shapes.h"
#include "schedules/nest/operator.h"

#include <string.h>

#define OPENING "einsum "
#define LETTERS G_CSET_A_2_Z G_CSET_a_2_z
#define EXAMPLE "einsum abc,cd->abd a=64 b=64 c=96 d=24"

static const char *const TYPES[] = {"f32", "f64", "f16", "bf16", "i8",  "u8",   "i16",
                                    "u16", "i32", "u32", "i64",  "u64", "bool", NULL};
static const Parameter TYPE = {.name = "dtype",
                               .key = MAX_FORMULA_SIZES,
                               .width = 1,
                               .most = G_N_ELEMENTS(TYPES) - 2,
                               .change = INFINITY,
                               .words = TYPES};

typedef char Letters[sizeof LETTERS];

static int occurrences(const char *text, char letter) {
    int count = 0;
    for (; *text; text++)
        count += *text == letter;
    return count;
}

/* In NumPy's order, with capitals first: those that occur, up to `most` times, and not in `except`.
 */
static void find_letters(const char *text, int most, const char *except, Letters found) {
    for (const char *letter = LETTERS; *letter; letter++)
        if (strchr(text, *letter) && occurrences(text, *letter) <= most && !strchr(except, *letter))
            *found++ = *letter;
    *found = '\0';
}

/* An axis has its letter for a name, unless that is the output's. */
static const char *axis_suffix(char letter) {
    return letter == 'y' ? "_" : "";
}

static void append_ranges(GString *text, const char *letters) {
    for (; *letters; letters++)
        g_string_append_printf(text, "[%c%s < n_%c]", *letters, axis_suffix(*letters), *letters);
}

static void append_product(GString *text, char **factors, const char *times) {
    for (int i = 0; factors[i]; i++) {
        g_string_append_printf(text, "%sx%d", i ? times : "", i);
        for (const char *letter = factors[i]; *letter; letter++)
            g_string_append_printf(text, "[%c%s]", *letter, axis_suffix(*letter));
    }
}

/* Unlike g_strsplit, takes an empty text for one scalar. */
static char **split_factors(const char *inputs) {
    return *inputs ? g_strsplit(inputs, ",", -1) : g_strdupv((char *[]){"", NULL});
}

static char *statements(const Workload *workload) {
    g_auto(GStrv) sides = g_strsplit(workload->op->name + strlen(OPENING), "->", 2);
    g_auto(GStrv) factors = split_factors(sides[0]);
    const char *type = TYPES[workload->size[TYPE.key]];
    bool logical = dtype_from_name(type) == DTYPE_BOOL;
    GString *text = g_string_new(NULL);
    for (int i = 0; factors[i]; i++) {
        g_string_append_printf(text, "input x%d %s", i, type);
        for (const char *letter = factors[i]; *letter; letter++)
            g_string_append_printf(text, "[n_%c]", *letter);
        g_string_append(text, "; ");
    }
    Letters summed;
    find_letters(sides[0], INT_MAX, sides[1], summed);
    g_string_append(text, "output y");
    append_ranges(text, sides[1]);
    g_string_append_printf(text, " = %s", !*summed ? "" : logical ? "max" : "sum");
    append_ranges(text, summed);
    g_string_append_c(text, '(');
    append_product(text, factors, logical ? " & " : " * ");
    g_string_append_c(text, ')');
    return g_string_free(text, FALSE);
}

static bool check_inputs(const char *inputs, GError **error) {
    g_auto(GStrv) factors = split_factors(inputs);
    if (g_strv_length(factors) >= MAX_FORMULA_OPERANDS)
        return fail(error, HONE_UNSUPPORTED,
                    "einsum takes at most %d inputs, not %u; split it into several",
                    MAX_FORMULA_OPERANDS - 1, g_strv_length(factors));
    for (char **factor = factors; *factor; factor++)
        if (strlen(*factor) > MAX_RANK)
            return fail(error, HONE_UNSUPPORTED,
                        "'%s' has more than %d axes; merge those that always go together", *factor,
                        MAX_RANK);
    return true;
}

static bool check_output(const char *inputs, const char *output, GError **error) {
    for (const char *letter = output; *letter; letter++) {
        if (!strchr(inputs, *letter))
            return fail(error, HONE_INPUT, "the output's letter '%c' is in none of the inputs",
                        *letter);
        if (strchr(letter + 1, *letter))
            return fail(error, HONE_INPUT, "the output has '%c' twice; each letter is one axis",
                        *letter);
    }
    Letters summed;
    find_letters(inputs, INT_MAX, output, summed);
    return (strlen(output) <= MAX_RANK && strlen(summed) <= MAX_RANK) ||
           fail(error, HONE_UNSUPPORTED,
                "einsum keeps at most %d letters and sums at most %d; split it into several",
                MAX_RANK, MAX_RANK);
}

static bool check_form(const char *subscripts, GError **error) {
    if (strstr(subscripts, "..."))
        return fail(error, HONE_UNSUPPORTED,
                    "einsum does not take '...' without shapes; give each axis a letter and a "
                    "size, or each input a shape, as in x0=2x3x4");
    if (!*subscripts)
        return fail(error, HONE_INPUT, "einsum needs subscripts and sizes, as in: " EXAMPLE);
    return g_regex_match_simple("^[A-Za-z,]*(->[A-Za-z]*)?$", subscripts, 0, 0) ||
           fail(error, HONE_INPUT,
                "'%s' are not subscripts: those are letters, with commas between the inputs and -> "
                "before the output, as in: " EXAMPLE,
                subscripts);
}

static const Operator *find_operator(const char *subscripts, GError **error) {
    if (!check_form(subscripts, error))
        return NULL;
    g_auto(GStrv) sides = g_strsplit(subscripts, "->", 2);
    Letters once, all;
    find_letters(sides[0], 1, "", once);
    find_letters(sides[0], INT_MAX, "", all);
    const char *output = sides[1] ?: once;
    if (!check_inputs(sides[0], error) || !check_output(sides[0], output, error))
        return NULL;
    g_autofree char *name = g_strconcat(OPENING, sides[0], "->", output, NULL);
    NestDefinition definition = {.name = name,
                                 .size_count = (int)strlen(all),
                                 .least_size = 1,
                                 .extra = &TYPE,
                                 .statements = statements};
    for (int i = 0; all[i]; i++) {
        definition.size_names[i] = g_intern_string((char[]){'n', '_', all[i], '\0'});
        definition.keys[i] = definition.size_names[i] + strlen("n_");
    }
    return nest_operator(&definition);
}

/* Only the letters keep their case. */
static void lower_type(char **pairs) {
    for (; *pairs; pairs++)
        if (g_ascii_strncasecmp(*pairs, "dtype=", strlen("dtype=")) == 0)
            for (char *at = *pairs; *at; at++)
                *at = g_ascii_tolower(*at);
}

bool einsum_parse(const char *text, Workload *workload, GError **error) {
    static const char *const IGNORED[] = {"\"", "'", "\u2018", "\u2019", "\u201C", "\u201D"};
    g_autoptr(GString) bare = g_string_new(text);
    for (size_t i = 0; i < G_N_ELEMENTS(IGNORED); i++)
        g_string_replace(bare, IGNORED[i], " ", 0);
    g_string_replace(bare, "\u2192", "->", 0);
    g_auto(GStrv) words = workload_split_pairs(bare->str);
    char **pairs = words;
    g_autoptr(GString) subscripts = g_string_new(NULL);
    while (*pairs && !strchr(*pairs, '='))
        g_string_append(subscripts, *pairs++);
    if (einsum_has_shapes(pairs)) {
        g_autofree char *plain = einsum_from_shapes(subscripts->str, pairs, error);
        return plain && einsum_parse(plain, workload, error);
    }
    const Operator *op = find_operator(subscripts->str, error);
    lower_type(pairs);
    return op && workload_parse_pairs(op, pairs, workload, error);
}
