/* No word is reserved: what follows a name tells a reduction from a load, and a call from both. */
#include "ir/formula/syntax.h"

#include <string.h>

/* These keep the recursion of whatever reads an expression shallow. */
enum { DEEPEST_NESTING = 100, MOST_TERMS = 4096 };

static const char *const REDUCERS[] = {
    [REDUCE_SUM] = "sum",
    [REDUCE_PRODUCT] = "product",
    [REDUCE_MIN] = "min",
    [REDUCE_MAX] = "max",
    [REDUCE_ARGMIN] = "argmin",
    [REDUCE_ARGMAX] = "argmax",
    [REDUCE_ARGMIN_LAST] = "argmin_last",
    [REDUCE_ARGMAX_LAST] = "argmax_last",
};

/* Each parse function gives NULL once the error is set. */
typedef struct {
    Interner *arena;
    const Token *at;
    int depth, terms;
    GError **error;
} Parser;

typedef Syntax *Rule(Parser *parser);

Reducer reducer_from_name(const char *name) {
    for (Reducer reducer = REDUCE_SUM; reducer < G_N_ELEMENTS(REDUCERS); reducer++)
        if (strcmp(name, REDUCERS[reducer]) == 0)
            return reducer;
    return REDUCE_REPLACE;
}

static bool accept(Parser *parser, const char *text) {
    bool found = token_is(parser->at, text);
    parser->at += found;
    return found;
}

static Syntax *expected(Parser *parser, const char *what) {
    if (parser->at->kind == TOKEN_END)
        return refuse_null(parser->error, parser->at, "expected %s, but the statement ends", what);
    return refuse_null(parser->error, parser->at, "expected %s, not '%.63s'", what,
                       parser->at->text);
}

/* Makes a node of the next token. */
static Syntax *take(Parser *parser, SyntaxKind kind) {
    if (++parser->terms > MOST_TERMS)
        return refuse_null(parser->error, parser->at,
                           "the statement has over %d terms; split it with let", MOST_TERMS);
    Syntax *node = interner_alloc(parser->arena, sizeof *node);
    *node = (Syntax){.kind = kind, .token = parser->at++};
    return node;
}

static Syntax *with_part(Syntax *node, Syntax *part) {
    if (!node || !part)
        return NULL;
    Syntax **end = &node->parts;
    while (*end)
        end = &(*end)->next;
    *end = part;
    node->count++;
    return node;
}

static Syntax *then(Parser *parser, Syntax *node, Rule *rule) {
    return node ? with_part(node, rule(parser)) : NULL;
}

static Syntax *nested(Parser *parser, Rule *rule) {
    if (++parser->depth > DEEPEST_NESTING)
        return refuse_null(parser->error, parser->at,
                           "the expression nests over %d deep; split it with let", DEEPEST_NESTING);
    Syntax *node = rule(parser);
    parser->depth--;
    return node;
}

static Syntax *parse_expression(Parser *parser);

static Syntax *closed(Parser *parser, Syntax *node) {
    return !node || accept(parser, ")") ? node : expected(parser, "an operator or ')'");
}

static Syntax *parse_brackets(Parser *parser, Syntax *node, Rule *rule) {
    while (node && accept(parser, "[")) {
        if (node->count == MAX_RANK)
            return refuse_null(parser->error, parser->at - 1, "%s has over %d axes",
                               node->token->text, MAX_RANK);
        node = then(parser, node, rule);
        if (node && token_is(parser->at, ","))
            return refuse_null(parser->error, parser->at,
                               "each axis has its own brackets; write ][ for the comma");
        if (node && !accept(parser, "]"))
            return expected(parser, "an operator or ']'");
    }
    return node;
}

static Syntax *parse_range(Parser *parser) {
    if (parser->at->kind != TOKEN_NAME || !token_is(parser->at + 1, "<"))
        return refuse_null(parser->error, parser->at,
                           "expected a range such as [i < N], which runs from 0 to N - 1");
    Syntax *range = take(parser, SYNTAX_RANGE);
    parser->at++;
    return then(parser, range, parse_expression);
}

static Syntax *parse_reduction(Parser *parser) {
    Reducer reducer = reducer_from_name(parser->at->text);
    if (reducer == REDUCE_REPLACE)
        return refuse_null(parser->error, parser->at,
                           "'%s' is no reduction: there are sum, product, min, max, argmin and "
                           "argmax. To multiply, write *",
                           parser->at->text);
    Syntax *node = parse_brackets(parser, take(parser, SYNTAX_REDUCTION), parse_range);
    if (!node)
        return NULL;
    node->reducer = reducer;
    parser->at++;
    node->body = closed(parser, parse_expression(parser));
    return node->body ? node : NULL;
}

static Syntax *parse_call(Parser *parser) {
    Syntax *node = take(parser, SYNTAX_CALL);
    parser->at++;
    do
        node = then(parser, node, parse_expression);
    while (node && accept(parser, ","));
    return closed(parser, node);
}

static Syntax *parse_name(Parser *parser) {
    const Token *name = parser->at, *after = name + 1;
    while (token_is(after, "["))
        after += after->span + 1;
    if (token_is(after, "("))
        return after == name + 1 ? parse_call(parser) : parse_reduction(parser);
    if (after > name + 1 && reducer_from_name(name->text) && name[2].kind == TOKEN_NAME &&
        token_is(name + 3, "<") && after->kind == TOKEN_NAME)
        return refuse_null(parser->error, after, "the terms go in parentheses: %s[k < N](...)",
                           name->text);
    return parse_brackets(parser, take(parser, SYNTAX_NAME), parse_expression);
}

static Syntax *parse_operand(Parser *parser) {
    const Token *token = parser->at;
    if (token->kind == TOKEN_NUMBER)
        return take(parser, SYNTAX_NUMBER);
    if (token->kind == TOKEN_NAME)
        return parse_name(parser);
    if (accept(parser, "("))
        return closed(parser, parse_expression(parser));
    if (strlen(token->text) != 1 || !strchr("-+!~", token->text[0]))
        return expected(parser, "a number, a name or '('");
    Syntax *node = take(parser, SYNTAX_UNARY);
    return node ? with_part(node, nested(parser, parse_operand)) : NULL;
}

static Syntax *parse_binary(Parser *parser, int lowest_level) {
    Syntax *left = parse_operand(parser);
    for (int before = 0; left;) {
        const Infix *infix = token_infix(parser->at);
        if (!infix || infix->level < lowest_level)
            break;
        if (infix->level == before && (before == LEVEL_COMPARISON || before == LEVEL_EQUALITY))
            return refuse_null(parser->error, parser->at,
                               "comparisons do not chain; write A < B && B < C");
        before = infix->level;
        Syntax *node = with_part(take(parser, SYNTAX_BINARY), left);
        left = node ? with_part(node, parse_binary(parser, infix->level + 1)) : NULL;
    }
    return left;
}

static Syntax *parse_choice(Parser *parser) {
    Syntax *condition = parse_binary(parser, LEVEL_OR);
    if (!condition || !token_is(parser->at, "?"))
        return condition;
    Syntax *node = with_part(take(parser, SYNTAX_CHOICE), condition);
    node = then(parser, node, parse_expression);
    if (node && !accept(parser, ":"))
        return expected(parser, "the ':' of ?:");
    return then(parser, node, parse_expression);
}

static Syntax *parse_expression(Parser *parser) {
    return nested(parser, parse_choice);
}

static Syntax *parse_input(Parser *parser, Syntax *node) {
    node->dtype = dtype_from_name(parser->at->text);
    if (node->dtype == DTYPE_NONE)
        return expected(parser, "a type (f32, f64, f16, bf16, i8 to i64, u8 to u64 or bool)");
    parser->at++;
    return parse_brackets(parser, node, parse_expression);
}

static Syntax *parse_definition(Parser *parser, Syntax *node) {
    if (node->kind != SYNTAX_SIZE && !parse_brackets(parser, node, parse_range))
        return NULL;
    if (dtype_from_name(parser->at->text) != DTYPE_NONE)
        return refuse_null(parser->error, parser->at,
                           "only an input declares a type; write %s[i < N] = %s(...)",
                           node->token->text, parser->at->text);
    node->body = accept(parser, "=") ? parse_expression(parser) : expected(parser, "'='");
    return node->body ? node : NULL;
}

static Syntax *parse_statement(Parser *parser) {
    static const char *const KEYWORDS[] = {"size", "input", "let", "output"};
    size_t which = 0;
    while (which < G_N_ELEMENTS(KEYWORDS) && !accept(parser, KEYWORDS[which]))
        which++;
    if (which == G_N_ELEMENTS(KEYWORDS))
        return expected(parser, "size, input, let or output");
    if (parser->at->kind != TOKEN_NAME)
        return expected(parser, "a name");
    parser->terms = 0;
    Syntax *node = take(parser, (SyntaxKind)(SYNTAX_SIZE + which));
    node = node->kind == SYNTAX_INPUT ? parse_input(parser, node) : parse_definition(parser, node);
    return !node || accept(parser, "") ? node : expected(parser, "the end of the statement");
}

const Syntax *syntax_parse(Interner *arena, const GArray *tokens, GError **error) {
    const Token *first = &g_array_index(tokens, Token, 0);
    Parser parser = {.arena = arena, .at = first, .error = error};
    Syntax *statements = NULL;
    for (Syntax **end = &statements; parser.at < first + tokens->len; end = &(*end)->next) {
        *end = parse_statement(&parser);
        if (!*end)
            return NULL;
    }
    return statements;
}
