#include "compiler/readers/lowering/einsum.h"

#include <string.h>

/* A label is a letter, or 1 to MAX_RANK for the axes under an ellipsis, which align at the right.
 */
enum { LABEL_LIMIT = 128 };

typedef struct {
    char at[LABEL_LIMIT];
} Labels;

typedef struct {
    Value *value;
    Labels labels;
} Term;

typedef struct {
    Builder *b;
    Dim sizes[LABEL_LIMIT];
    int uses[LABEL_LIMIT]; /* in the result and the operands not yet taken */
} Einsum;

static void append_label(Labels *labels, int label) {
    size_t length = strlen(labels->at);
    if (length + 1 < LABEL_LIMIT)
        labels->at[length] = (char)label;
}

static Labels joined(Labels first, const Labels *second) {
    g_strlcat(first.at, second->at, LABEL_LIMIT);
    return first;
}

static Labels parse_labels(Builder *b, const char *text, int hidden) {
    Labels labels = {0};
    const char *ellipsis = strstr(text, "...");
    for (const char *at = text; *at; at++) {
        if (at == ellipsis) {
            for (int i = MAX_RANK - hidden; i < MAX_RANK; i++)
                append_label(&labels, i + 1);
            at += 2;
        } else if (build_expect(b, g_ascii_isalpha(*at), "the equation's term '%s' is malformed",
                                text)) {
            append_label(&labels, *at);
        }
    }
    return labels;
}

static Term parse_operand(Einsum *einsum, const char *text, Value *value) {
    Builder *b = einsum->b;
    int rank = value->shape.rank, hidden = rank + 3 - (int)MIN(strlen(text), LABEL_LIMIT);
    Term term = {value, parse_labels(b, text, CLAMP(hidden, 0, rank))};
    build_expect(b, (int)strlen(term.labels.at) == rank,
                 "the equation's term '%s' does not fit %d dimensions", text, rank);
    for (int d = 0; d < rank && !b->error; d++) {
        int label = (unsigned char)term.labels.at[d];
        Dim size = value->shape.dims[d], *known = &einsum->sizes[label];
        if (!*known || expr_is(*known, 1))
            *known = size;
        else if (!expr_is(size, 1))
            *known = build_same_dim(b, *known, size, "the sizes of one label");
        einsum->uses[label]++;
    }
    return term;
}

/* With no text, the result has the hidden axes and then the letters that occur once. */
static Labels parse_result(Einsum *einsum, const char *text) {
    int hidden = 0;
    Labels labels = {0};
    for (int label = 1; label < LABEL_LIMIT; label++) {
        hidden += label <= MAX_RANK && einsum->uses[label];
        if (einsum->uses[label] == 1 || (label <= MAX_RANK && einsum->uses[label]))
            append_label(&labels, label);
    }
    if (text)
        labels = parse_labels(einsum->b, text, hidden);
    for (const char *at = labels.at; *at; at++)
        build_expect(einsum->b, einsum->uses[(int)*at]++ && !strchr(at + 1, *at),
                     "the equation's result has a new or repeated label");
    return labels;
}

static Shape shape_of(Einsum *einsum, const Labels *labels) {
    Shape shape = {0};
    for (const char *at = labels->at; *at; at++)
        shape_append(einsum->b, &shape, einsum->sizes[(int)*at]);
    return shape;
}

static Dim count_of(Einsum *einsum, const Labels *labels) {
    Shape shape = shape_of(einsum, labels);
    return shape_count(einsum->b->interner, &shape);
}

/* The term with just these labels, in this order: transposed, its diagonals taken, the rest summed.
 */
static Value *arrange(Einsum *einsum, const Term *term, Labels wanted) {
    Builder *b = einsum->b;
    Labels summed = {0};
    for (const char *at = term->labels.at; *at; at++)
        if (!strchr(wanted.at, *at) && !strchr(summed.at, *at))
            append_label(&summed, *at);
    Shape shape = shape_of(einsum, &wanted), domain = shape_of(einsum, &summed);
    if (b->error)
        return b->nothing;
    Labels all = joined(wanted, &summed);
    Index i;
    for (int d = 0; d < term->value->shape.rank; d++) {
        int label = (unsigned char)term->labels.at[d];
        i.at[d] = expr_is(term->value->shape.dims[d], 1)
                      ? build_dim(b, 0)
                      : expr_axis(strchr(all.at, label) - all.at, einsum->sizes[label]);
    }
    Expr element = expr_load(term->value, i.at);
    return domain.rank ? build_reduction(b, &shape, &domain, REDUCE_SUM, element, NULL)
                       : build_map(b, &shape, element);
}

static Term contract(Einsum *einsum, const Term *x, const Term *y) {
    Builder *b = einsum->b;
    Labels batch = {0}, inner = {0}, rows = {0}, columns = {0}, seen = {0};
    Labels both = joined(x->labels, &y->labels);
    for (const char *at = both.at; *at; append_label(&seen, *at++)) {
        bool in_x = strchr(x->labels.at, *at), in_y = strchr(y->labels.at, *at);
        if (strchr(seen.at, *at))
            continue;
        if (in_x && in_y)
            append_label(einsum->uses[(int)*at] ? &batch : &inner, *at);
        else if (einsum->uses[(int)*at])
            append_label(in_x ? &rows : &columns, *at);
    }
    Dim batches = count_of(einsum, &batch), depth = count_of(einsum, &inner);
    Value *left = build_reshape(b, arrange(einsum, x, joined(joined(batch, &rows), &inner)),
                                SHAPE(batches, count_of(einsum, &rows), depth));
    Value *right = build_reshape(b, arrange(einsum, y, joined(joined(batch, &inner), &columns)),
                                 SHAPE(batches, depth, count_of(einsum, &columns)));
    Labels labels = joined(joined(batch, &rows), &columns);
    Shape shape = shape_of(einsum, &labels);
    return (Term){build_reshape(b, build_matmul(b, left, right), &shape), labels};
}

Value *build_einsum(Builder *b, const char *equation, Value *const *operands, int count) {
    g_autoptr(GString) text = g_string_new(equation);
    g_string_replace(text, " ", "", 0);
    char *arrow = strstr(text->str, "->");
    if (arrow)
        *arrow = '\0';
    g_autofree char *listed = g_strconcat(text->str, ",", NULL);
    g_auto(GStrv) parts = g_strsplit(listed, ",", -1);
    if (count < 1 || (int)g_strv_length(parts) != count + 1)
        return build_fail(b, HONE_INPUT, "the equation does not have one term for each input");
    Einsum einsum = {.b = b};
    g_autofree Term *terms = g_new0(Term, count);
    for (int i = 0; i < count; i++)
        terms[i] = parse_operand(&einsum, parts[i], operands[i]);
    Labels result = parse_result(&einsum, arrow ? arrow + 2 : NULL);
    for (int i = 0; i < count && !b->error; i++) {
        for (const char *at = terms[i].labels.at; *at; at++)
            einsum.uses[(int)*at]--;
        if (i > 0)
            terms[0] = contract(&einsum, &terms[0], &terms[i]);
    }
    return b->error ? b->nothing : arrange(&einsum, &terms[0], result);
}
