#include "ir/parse.h"

#include "ir/infix.h"
#include "ir/intern.h"

#include <errno.h>
#include <string.h>

enum { DEEPEST_NESTING = 100, MOST_TERMS = 2000 };

/* Each parse function gives NULL once the error is set. */
typedef struct {
    Interner *interner;
    const char *at;
    int depth, terms;
    Resolver *resolve;
    const void *context;
    GError **error;
} Parser;

size_t identifier_length(const char *text) {
    return g_ascii_isdigit(*text) ? 0 : strspn(text, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_");
}

bool is_identifier(const char *text) {
    return *text && identifier_length(text) == strlen(text);
}

static Expr as(DType dtype, Expr x) {
    return x->dtype == dtype ? x : intern_operation(EXPR_CAST, dtype, 1, &x, NULL);
}

static Expr binary(ExprOp op, Expr x, Expr y) {
    Expr args[] = {as(DTYPE_I64, x), as(DTYPE_I64, y)};
    return intern_operation(op, op >= EXPR_EQ ? DTYPE_BOOL : DTYPE_I64, 2, args, NULL);
}

static Expr choice(DType dtype, Expr condition, Expr yes, Expr no) {
    Expr args[] = {as(DTYPE_BOOL, condition), as(dtype, yes), as(dtype, no)};
    return intern_operation(EXPR_GUARD, dtype, 3, args, NULL);
}

static Expr combine(const Infix *infix, Expr x, Expr y) {
    Expr settled = expr_number(x->interner, DTYPE_BOOL, infix->level == LEVEL_OR);
    if (infix->op == EXPR_GUARD)
        return infix->level == LEVEL_OR ? choice(DTYPE_BOOL, x, settled, y)
                                        : choice(DTYPE_BOOL, x, y, settled);
    Expr result = infix->swapped ? binary(infix->op, y, x) : binary(infix->op, x, y);
    return infix->negated ? intern_operation(EXPR_NOT, DTYPE_BOOL, 1, &result, NULL) : result;
}

/* The limit keeps the recursion of whatever reads the expression shallow. */
static Expr counted(Parser *parser, Expr x) {
    if (x && ++parser->terms > MOST_TERMS)
        return fail_null(parser->error, HONE_INPUT, "the expression has over %d terms", MOST_TERMS);
    return x;
}

static bool accept(Parser *parser, const char *spelling) {
    parser->at += strspn(parser->at, " \t");
    if (!g_str_has_prefix(parser->at, spelling))
        return false;
    parser->at += strlen(spelling);
    return true;
}

static Expr expected(Parser *parser, const char *what) {
    if (!*parser->at)
        return fail_null(parser->error, HONE_INPUT, "expected %s at the end of the expression",
                         what);
    return fail_null(parser->error, HONE_INPUT, "expected %s at '%s'", what, parser->at);
}

static Expr closed(Parser *parser, Expr x) {
    return !x || accept(parser, ")") ? x : expected(parser, "')'");
}

static Expr parse_choice(Parser *parser);

static Expr parse_number(Parser *parser) {
    char *end;
    errno = 0;
    int64_t value = g_ascii_strtoll(parser->at, &end, 0);
    end += strspn(end, "uUlL");
    if (errno || g_ascii_isalnum(*end) || *end == '.')
        return expected(parser, "a whole number of up to 63 bits");
    parser->at = end;
    return counted(parser, expr_int(parser->interner, value));
}

static Expr parse_name(Parser *parser) {
    g_autofree char *name = g_strndup(parser->at, identifier_length(parser->at));
    parser->at += strlen(name);
    if (!accept(parser, "("))
        return counted(parser, parser->resolve(parser->context, name, parser->error));
    if (strcmp(name, "min") != 0 && strcmp(name, "max") != 0)
        return fail_null(parser->error, HONE_INPUT, "unknown function '%s'; there are min and max",
                         name);
    Expr x = parse_choice(parser);
    while (x && accept(parser, ",")) {
        Expr y = parse_choice(parser);
        x = y ? counted(parser, binary(strcmp(name, "min") == 0 ? EXPR_MIN : EXPR_MAX, x, y)) : y;
    }
    return closed(parser, x);
}

static Expr nested(Parser *parser, Expr (*parse)(Parser *)) {
    if (++parser->depth > DEEPEST_NESTING)
        return fail_null(parser->error, HONE_INPUT, "the expression nests over %d deep",
                         DEEPEST_NESTING);
    Expr x = parse(parser);
    parser->depth--;
    return x;
}

static Expr parse_operand(Parser *parser) {
    /* Each unary operator is a binary one with a constant on its left. */
    static const struct {
        const char *spelling;
        ExprOp op;
        int64_t constant;
    } UNARY[] = {{"-", EXPR_SUB, 0}, {"+", EXPR_ADD, 0}, {"!", EXPR_EQ, 0}, {"~", EXPR_XOR, -1}};
    for (size_t i = 0; i < G_N_ELEMENTS(UNARY); i++) {
        if (!accept(parser, UNARY[i].spelling))
            continue;
        Expr left = counted(parser, expr_int(parser->interner, UNARY[i].constant));
        Expr right = left ? nested(parser, parse_operand) : NULL;
        return right ? counted(parser, binary(UNARY[i].op, left, right)) : NULL;
    }
    if (accept(parser, "("))
        return closed(parser, parse_choice(parser));
    if (g_ascii_isdigit(*parser->at))
        return parse_number(parser);
    return identifier_length(parser->at) ? parse_name(parser)
                                         : expected(parser, "a number or a name");
}

/* Takes the operator that comes next, if it binds tightly enough. */
static const Infix *accept_infix(Parser *parser, int lowest_level) {
    parser->at += strspn(parser->at, " \t");
    const Infix *infix = infix_at(parser->at);
    return infix && infix->level >= lowest_level && accept(parser, infix->spelling) ? infix : NULL;
}

static Expr parse_binary(Parser *parser, int lowest_level) {
    Expr x = parse_operand(parser);
    int before = 0;
    for (const Infix *infix; x && (infix = accept_infix(parser, lowest_level));
         before = infix->level) {
        if (before == LEVEL_COMPARISON && infix->level == LEVEL_COMPARISON)
            return fail_null(parser->error, HONE_INPUT,
                             "comparisons do not chain in C; write A < B && B < C");
        Expr y = parse_binary(parser, infix->level + 1);
        x = y ? counted(parser, combine(infix, x, y)) : NULL;
    }
    return x;
}

static Expr parse_conditional(Parser *parser) {
    Expr condition = parse_binary(parser, LEVEL_OR);
    if (!condition || !accept(parser, "?"))
        return condition;
    Expr yes = parse_choice(parser);
    if (!yes)
        return NULL;
    Expr no = accept(parser, ":") ? parse_choice(parser) : expected(parser, "':'");
    return no ? counted(parser, choice(DTYPE_I64, condition, yes, no)) : NULL;
}

static Expr parse_choice(Parser *parser) {
    return nested(parser, parse_conditional);
}

Expr expr_parse(Interner *interner, const char *text, Resolver *resolve, const void *context,
                GError **error) {
    Parser parser = {interner, text, 0, 0, resolve, context, error};
    Expr x = parse_choice(&parser);
    return x && *parser.at ? expected(&parser, "one of C's operators") : x;
}
