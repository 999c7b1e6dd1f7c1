/* Recursive descent. After an error the tokens end, so that every loop and recursion does too. */
#include "compiler/readers/torch/script/syntax.h"

#include "compiler/readers/torch/script/tokens.h"

/* A frozen model takes about 20 for each operator. */
enum { MAX_NODES = 1 << 22 };

typedef struct {
    Tokens t;
    Source *source;
    int nesting;
} Parser;

static Syntax *node(Parser *p, SyntaxKind kind) {
    if (p->source->all->len == MAX_NODES)
        tokens_fail(&p->t, "the code has more than %d terms", MAX_NODES);
    Syntax *syntax = g_new0(Syntax, 1);
    *syntax = (Syntax){.kind = kind, .line = p->t.line};
    g_ptr_array_add(p->source->all, syntax);
    return syntax;
}

static void check_depth(Parser *p, int depth) {
    if (depth > MAX_SYNTAX_DEPTH)
        tokens_fail(&p->t, "the code nests more than %d deep", MAX_SYNTAX_DEPTH);
}

static Syntax *add(Parser *p, Syntax *parent, const Syntax *part) {
    if ((parent->count & (parent->count - 1)) == 0)
        parent->parts = g_renew(const Syntax *, parent->parts, MAX(2 * parent->count, 1));
    parent->parts[parent->count++] = part;
    parent->depth = MAX(parent->depth, part->depth + 1);
    check_depth(p, parent->depth);
    return parent;
}

static Syntax *wrap(Parser *p, SyntaxKind kind, const Syntax *part) {
    return add(p, node(p, kind), part);
}

static bool sees(const Parser *p, const char *word) {
    return (p->t.kind == TOKEN_SIGN || p->t.kind == TOKEN_NAME) &&
           g_str_equal(p->t.text->str, word);
}

static bool accept(Parser *p, const char *word) {
    bool seen = sees(p, word);
    if (seen)
        tokens_advance(&p->t);
    return seen;
}

static void expected(Parser *p, const char *what) {
    if (p->t.kind == TOKEN_END || p->t.kind == TOKEN_NEWLINE)
        tokens_fail(&p->t, "expected %s before the end of the line", what);
    else
        tokens_fail(&p->t, "expected %s, not %s", what, p->t.text->str);
}

static void expect(Parser *p, const char *word) {
    if (!accept(p, word))
        expected(p, word);
}

static const char *take(Parser *p, TokenKind kind, const char *what) {
    if (p->t.kind != kind)
        expected(p, what);
    const char *text = g_string_chunk_insert_const(p->source->texts, p->t.text->str);
    tokens_advance(&p->t);
    return text;
}

static Syntax *named(Parser *p, Syntax *syntax) {
    syntax->text = take(p, TOKEN_NAME, "a name");
    return syntax;
}

static Syntax *expression(Parser *p);

static Syntax *number(Parser *p) {
    bool negative = accept(p, "-");
    Syntax *syntax = node(p, SYNTAX_FLOAT);
    g_autofree char *text = g_strconcat(negative ? "-" : "", p->t.text->str, NULL);
    char *end = NULL;
    syntax->real = g_ascii_strtod(text, &end);
    if (*end || end == text || p->t.kind == TOKEN_TEXT)
        expected(p, "a real number");
    if (g_ascii_string_to_signed(text, 10, INT64_MIN, INT64_MAX, &syntax->integer, NULL))
        syntax->kind = SYNTAX_INT;
    tokens_advance(&p->t);
    return syntax;
}

/* Items with commas between them and perhaps after, up to `close`. */
static Syntax *items(Parser *p, Syntax *list, Syntax *(*item)(Parser *), const char *close) {
    while (!sees(p, close) && !p->t.error) {
        add(p, list, item(p));
        if (list->kind == SYNTAX_DICT) {
            expect(p, ":");
            add(p, list, item(p));
        }
        if (!accept(p, ","))
            break;
    }
    expect(p, close);
    return list;
}

/* An expression, or a tuple without its brackets. */
static Syntax *expressions(Parser *p) {
    Syntax *first = expression(p);
    if (!sees(p, ","))
        return first;
    Syntax *tuple = wrap(p, SYNTAX_TUPLE, first);
    while (accept(p, ",") && !sees(p, "=") && !sees(p, ")") && !sees(p, "]") &&
           p->t.kind != TOKEN_NEWLINE)
        add(p, tuple, expression(p));
    return tuple;
}

static Syntax *atom(Parser *p) {
    if (p->t.kind == TOKEN_NUMBER || sees(p, "-"))
        return number(p);
    if (accept(p, "["))
        return items(p, node(p, SYNTAX_LIST), expression, "]");
    if (accept(p, "{"))
        return items(p, node(p, SYNTAX_DICT), expression, "}");
    if (accept(p, "(")) {
        Syntax *inside = sees(p, ")") ? node(p, SYNTAX_TUPLE) : expressions(p);
        expect(p, ")");
        return inside;
    }
    if (p->t.kind != TOKEN_TEXT)
        return named(p, node(p, SYNTAX_NAME));
    Syntax *text = node(p, SYNTAX_TEXT);
    text->text = take(p, TOKEN_TEXT, "a string");
    return text;
}

static Syntax *argument(Parser *p) {
    Syntax *value = expression(p);
    if (value->kind != SYNTAX_NAME || !accept(p, "="))
        return value;
    value->kind = SYNTAX_KEYWORD;
    return add(p, value, expression(p));
}

static Syntax *subscript(Parser *p, const Syntax *object) {
    Syntax *syntax = wrap(p, SYNTAX_SUBSCRIPT, object);
    add(p, syntax, expressions(p));
    if (accept(p, ":"))
        add(p, syntax, expression(p))->kind = SYNTAX_SLICE;
    expect(p, "]");
    return syntax;
}

static Syntax *expression(Parser *p) {
    check_depth(p, ++p->nesting);
    for (Syntax *syntax = atom(p);;)
        if (accept(p, "."))
            syntax = named(p, wrap(p, SYNTAX_ATTRIBUTE, syntax));
        else if (accept(p, "("))
            syntax = items(p, wrap(p, SYNTAX_CALL, syntax), argument, ")");
        else if (accept(p, "["))
            syntax = subscript(p, syntax);
        else {
            p->nesting--;
            return syntax;
        }
}

static Syntax *statements(Parser *p, int outer);

/* Adds the block that a statement at this indentation opens. */
static Syntax *with_block(Parser *p, Syntax *syntax, int indent) {
    expect(p, ":");
    take(p, TOKEN_NEWLINE, "a new line");
    return add(p, syntax, statements(p, indent));
}

static Syntax *parameter(Parser *p) {
    if (accept(p, "*"))
        expect(p, ",");
    Syntax *syntax = named(p, node(p, SYNTAX_KEYWORD));
    if (accept(p, ":"))
        syntax->type = expression(p);
    return accept(p, "=") ? add(p, syntax, expression(p)) : syntax;
}

static Syntax *definition(Parser *p, SyntaxKind kind, int indent) {
    Syntax *syntax = named(p, node(p, kind)), *list = node(p, SYNTAX_TUPLE);
    if (accept(p, "("))
        items(p, list, kind == SYNTAX_CLASS ? expression : parameter, ")");
    if (accept(p, "->"))
        expression(p);
    return with_block(p, add(p, syntax, list), indent);
}

static Syntax *simple_statement(Parser *p) {
    if (accept(p, "pass"))
        return node(p, SYNTAX_BLOCK);
    if (accept(p, "return"))
        return wrap(p, SYNTAX_RETURN, expressions(p));
    Syntax *target = expressions(p);
    bool annotated = accept(p, ":");
    if (annotated)
        expression(p);
    if (!accept(p, "="))
        return annotated ? wrap(p, SYNTAX_DECLARE, target) : target;
    Syntax *assignment = wrap(p, SYNTAX_ASSIGN, target);
    return add(p, assignment, expressions(p));
}

static Syntax *statement(Parser *p) {
    int indent = p->t.indent;
    if (accept(p, "def"))
        return definition(p, SYNTAX_FUNCTION, indent);
    if (accept(p, "class"))
        return definition(p, SYNTAX_CLASS, indent);
    if (accept(p, "while"))
        return with_block(p, wrap(p, SYNTAX_WHILE, expression(p)), indent);
    if (accept(p, "if")) {
        Syntax *branch = with_block(p, wrap(p, SYNTAX_IF, expression(p)), indent);
        return p->t.indent == indent && accept(p, "else") ? with_block(p, branch, indent) : branch;
    }
    if (accept(p, "for")) {
        Syntax *loop = wrap(p, SYNTAX_FOR, expressions(p));
        expect(p, "in");
        return with_block(p, add(p, loop, expression(p)), indent);
    }
    if (accept(p, "with")) {
        Syntax *scope = wrap(p, SYNTAX_WITH, expression(p));
        if (accept(p, "as"))
            expression(p);
        return with_block(p, scope, indent);
    }
    Syntax *simple = simple_statement(p);
    take(p, TOKEN_NEWLINE, "the end of the line");
    return simple;
}

/* All that is indented further than `outer`. */
static Syntax *statements(Parser *p, int outer) {
    check_depth(p, ++p->nesting);
    Syntax *block = node(p, SYNTAX_BLOCK);
    for (int indent = p->t.indent; p->t.kind != TOKEN_END && p->t.indent > outer;)
        if (p->t.indent == indent)
            add(p, block, statement(p));
        else
            tokens_fail(&p->t, "the indentation matches no block");
    p->nesting--;
    return block;
}

static void syntax_free(void *syntax) {
    g_free(((Syntax *)syntax)->parts);
    g_free(syntax);
}

Source *source_parse(const char *text, size_t size, GError **error) {
    g_autoptr(Source) source = g_new(Source, 1);
    *source = (Source){NULL, g_ptr_array_new_with_free_func(syntax_free), g_string_chunk_new(4096)};
    g_autoptr(GString) token = g_string_new("");
    Parser p = {
        {.at = text, .end = size ? text + size : text, .kind = TOKEN_NEWLINE, .text = token},
        source,
        0};
    tokens_advance(&p.t);
    source->root = statements(&p, -1);
    if (!p.t.error)
        return g_steal_pointer(&source);
    g_propagate_error(error, p.t.error);
    return NULL;
}

void source_free(Source *source) {
    g_ptr_array_unref(source->all);
    g_string_chunk_free(source->texts);
    g_free(source);
}
