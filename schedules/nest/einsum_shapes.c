#include "schedules/nest/einsum_shapes.h"

#include "schedules/nest/operator.h"

#include <inttypes.h>
#include <string.h>

#define LETTERS G_CSET_A_2_Z G_CSET_a_2_z
#define TERM "[A-Za-z]*(\\.\\.\\.[A-Za-z]*)?"

typedef struct {
    GString *letters; /* one for each axis, once `...` is written out */
    int rank;
    int64_t shape[MAX_RANK];
} Factor;

static void factor_clear(void *factor) {
    g_string_free(((Factor *)factor)->letters, TRUE);
}

static bool is_shape(const char *pair) {
    return g_regex_match_simple("^x\\d+=", pair, G_REGEX_RAW, 0);
}

bool einsum_has_shapes(char *const *pairs) {
    while (*pairs && !is_shape(*pairs))
        pairs++;
    return *pairs != NULL;
}

static bool read_shape(Factor *factor, guint position, char *const *pairs, GError **error) {
    g_autofree char *start = g_strdup_printf("x%u=", position);
    while (*pairs && !g_str_has_prefix(*pairs, start))
        pairs++;
    if (!*pairs)
        return fail(error, HONE_INPUT, "the subscripts name an input x%u, which is not given",
                    position);
    const char *text = *pairs + strlen(start);
    g_auto(GStrv) sizes = g_strsplit(g_str_equal(text, "scalar") ? "" : text, "x", -1);
    if (g_strv_length(sizes) > MAX_RANK)
        return fail(error, HONE_UNSUPPORTED,
                    "x%u has more than %d axes; merge those that always go together", position,
                    MAX_RANK);
    for (; sizes[factor->rank]; factor->rank++)
        if (!g_ascii_string_to_signed(sizes[factor->rank], 10, 1, INT64_MAX,
                                      &factor->shape[factor->rank], NULL))
            return fail(error, HONE_INPUT,
                        "write %s as sizes from 1, such as %s2x3, or as %sscalar", *pairs, start,
                        start);
    return true;
}

/* How many axes its `...` stands for. */
static int unnamed_axes(const Factor *factor) {
    bool has_dots = strchr(factor->letters->str, '.');
    return factor->rank - (int)factor->letters->len + (has_dots ? (int)strlen("...") : 0);
}

static GArray *read_factors(const char *inputs, char *const *pairs, GError **error) {
    g_auto(GStrv) terms = g_strsplit(inputs, ",", -1);
    g_autoptr(GArray) factors = g_array_new(FALSE, FALSE, sizeof(Factor));
    g_array_set_clear_func(factors, factor_clear);
    guint count = MAX(g_strv_length(terms), 1), shapes = 0;
    for (char *const *pair = pairs; *pair; pair++)
        shapes += is_shape(*pair);
    if (shapes != count)
        return fail_null(error, HONE_INPUT, "the subscripts are for %u input%s, not %u", count,
                         count == 1 ? "" : "s", shapes);
    for (guint i = 0; i < count; i++) {
        g_array_append_vals(factors, &(Factor){.letters = g_string_new(terms[i])}, 1);
        Factor *factor = &g_array_index(factors, Factor, i);
        if (!read_shape(factor, i, pairs, error))
            return NULL;
        int unnamed = unnamed_axes(factor);
        if (unnamed < 0 || (unnamed > 0 && !strchr(factor->letters->str, '.')))
            return fail_null(error, HONE_INPUT, "x%u has %d axes, which does not suit '%s'", i,
                             factor->rank, factor->letters->str);
    }
    return g_steal_pointer(&factors);
}

/* Gives `...` letters that the subscripts lack, matched from the last axis. Returns them all. */
static char *name_axes(GArray *factors, const char *subscripts, GError **error) {
    int most = 0;
    for (guint i = 0; i < factors->len; i++)
        most = MAX(most, unnamed_axes(&g_array_index(factors, Factor, i)));
    g_autoptr(GString) spare = g_string_new(NULL);
    for (const char *letter = LETTERS; *letter && (int)spare->len < most; letter++)
        if (!strchr(subscripts, *letter))
            g_string_append_c(spare, *letter);
    if ((int)spare->len < most)
        return fail_null(error, HONE_UNSUPPORTED,
                         "no letters are left for '...'; split the einsum");
    for (guint i = 0; i < factors->len; i++) {
        Factor *factor = &g_array_index(factors, Factor, i);
        g_string_replace(factor->letters, "...", spare->str + most - unnamed_axes(factor), 1);
    }
    return g_string_free(g_steal_pointer(&spare), FALSE);
}

/* A size of 1 goes with any other, except within one input. */
static bool merge_sizes(const Factor *factor, guint position, const char *spare, int64_t *sizes,
                        GError **error) {
    const char *letters = factor->letters->str;
    for (int axis = 0; axis < factor->rank; axis++) {
        int64_t size = factor->shape[axis], *known = &sizes[(int)letters[axis]];
        int64_t own = factor->shape[strchr(letters, letters[axis]) - letters];
        if (own != size || (*known > 1 && size > 1 && *known != size))
            return fail(error, HONE_INPUT,
                        "the shapes disagree: axis %d of x%u is %" PRId64 ", but '%s' is %" PRId64
                        " elsewhere",
                        axis, position, size,
                        strchr(spare, letters[axis]) ? "..." : (char[]){letters[axis], '\0'},
                        own != size ? own : *known);
        *known = MAX(*known, size);
    }
    return true;
}

static bool append_output(GString *text, char *const *sides, const char *spare, GError **error) {
    if (sides[1] && *spare && !strchr(sides[1], '.'))
        return fail(error, HONE_INPUT,
                    "the output needs '...' too, for the axes that it stands for");
    g_string_append_printf(text, "->%s", sides[1] ?: "...");
    g_string_replace(text, "...", spare, 1);
    for (const char *letter = LETTERS; !sides[1] && *letter; letter++)
        if (strchr(sides[0], *letter) && strchr(sides[0], *letter) == strrchr(sides[0], *letter))
            g_string_append_c(text, *letter);
    return true;
}

static void append_inputs(GString *text, const GArray *factors, const int64_t *sizes) {
    for (guint i = 0; i < factors->len; i++) {
        const Factor *factor = &g_array_index(factors, Factor, i);
        g_string_append(text, i ? "," : "");
        for (int axis = 0; axis < factor->rank; axis++)
            if (factor->shape[axis] == sizes[(int)factor->letters->str[axis]])
                g_string_append_c(text, factor->letters->str[axis]);
    }
}

char *einsum_from_shapes(const char *subscripts, char *const *pairs, GError **error) {
    if (!g_regex_match_simple("^" TERM "(," TERM ")*(->" TERM ")?$", subscripts, G_REGEX_RAW, 0))
        return fail_null(error, HONE_INPUT,
                         "'%s' are not subscripts: those are letters and at most one ... for each "
                         "input, with commas between the inputs and -> before the output",
                         subscripts);
    g_auto(GStrv) sides =
        *subscripts ? g_strsplit(subscripts, "->", 2) : g_strdupv((char *[]){"", NULL});
    g_autoptr(GArray) factors = read_factors(sides[0], pairs, error);
    g_autofree char *spare = factors ? name_axes(factors, subscripts, error) : NULL;
    if (!spare)
        return NULL;
    int64_t sizes['z' + 1] = {0};
    for (guint i = 0; i < factors->len; i++)
        if (!merge_sizes(&g_array_index(factors, Factor, i), i, spare, sizes, error))
            return NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    append_inputs(text, factors, sizes);
    if (!append_output(text, sides, spare, error))
        return NULL;
    for (const char *letter = LETTERS; *letter; letter++)
        if (sizes[(int)*letter])
            g_string_append_printf(text, " %c=%" PRId64, *letter, sizes[(int)*letter]);
    for (; *pairs; pairs++)
        if (!is_shape(*pairs))
            g_string_append_printf(text, " %s", *pairs);
    return g_string_free(g_steal_pointer(&text), FALSE);
}
