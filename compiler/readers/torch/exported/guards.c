/* Guards: Python conditions on the inputs, such as L['x'].size()[0] % 3 == 1, which decided
 * branches and sizes while the model was traced. The graph is right only where all of them hold. */
#include "compiler/readers/torch/exported/exported.h"

#include <inttypes.h>

enum { QUOTED_CHARACTERS = 300 };

typedef struct {
    const Frame *frame;
    const json_t *ranges;
    CallSignature call;
    const char *assumed; /* the formula of a size that this guard only takes to be 2 or more */
    Builder *scratch;    /* where every symbol is free, whatever --shape says */
} Guards;

static const Aten *input_of(const Guards *g, const json_t *argument) {
    const char *name = argument_name(argument);
    return name ? g_hash_table_lookup(g->frame->values, name) : NULL;
}

/* .size()[1], or -1. */
static int parse_axis(const char **at, const Aten *input) {
    if (!input || input->kind != ATEN_TENSOR || !skip_text(at, ".size()["))
        return -1;
    uint64_t axis = g_ascii_strtoull(*at, (char **)at, 10);
    return skip_text(at, "]") && axis < (uint64_t)input->tensor->value->shape.rank ? (int)axis : -1;
}

/* A size of an input, or an input that is a number. */
static Expr parse_input(const char **at, void *context) {
    const Guards *g = context;
    const json_t *argument = parse_input_path(&g->call, at);
    const Aten *input = input_of(g, argument);
    if (member(argument, "as_int"))
        return build_dim(g->frame->b, json_integer_value(member(argument, "as_int")));
    if (input && input->kind != ATEN_TENSOR)
        return input->number;
    int axis = parse_axis(at, input);
    if (axis < 0)
        return NULL;
    Dim size = input->tensor->value->shape.dims[axis];
    bool assumed =
        g_strcmp0(size_formula(g->frame, argument_name(argument), axis), g->assumed) == 0;
    return assumed ? expr_with(EXPR_MAX, size, 2) : size;
}

/* PyTorch traces a free size as if it were at least 2, and runs the graph at 0 and 1 all the same.
 * Where the size's range has 0 or 1, it assumed nothing, and the guard is a branch like any other.
 */
static bool is_assumption(const Guards *g, const char *text) {
    static const char *const ASSUMED[] = {" != 0", " != 1", " >= 2", NULL};
    const json_t *argument = parse_input_path(&g->call, &text);
    int axis = parse_axis(&text, input_of(g, argument));
    if (axis < 0 || !g_strv_contains(ASSUMED, text))
        return false;
    const char *formula = size_formula(g->frame, argument_name(argument), axis);
    const char *symbol = parse_symbol(g->frame->b, &formula); /* NULL if fixed or derived */
    return symbol && json_integer_value(member(g->ranges, symbol, "min_val")) >= 2;
}

static Expr parse_free_size(const char **at, void *context) {
    const Guards *g = context;
    const json_t *argument = parse_input_path(&g->call, at);
    int axis = parse_axis(at, input_of(g, argument));
    const char *formula = axis < 0 ? "" : size_formula(g->frame, argument_name(argument), axis);
    return *formula ? build_symbol(g->scratch, formula) : NULL;
}

/* x % (x * size), x == x * size and x < x * size are the same at every size from 2 on. */
static Expr drop_factor(Expr e, void *size) {
    bool compares = e->op == EXPR_EQ || e->op == EXPR_LT;
    for (int i = 0; (compares || e->op == EXPR_MOD) && i <= (e->op == EXPR_EQ); i++) {
        Expr x = e->args[i];
        if (e->args[!i] == expr_mul(x, size) && !(compares && expr_is(x, 1)))
            return expr_binary(e->op, x, expr_with(EXPR_MUL, x, 2));
    }
    return e;
}

/* The assumption also comes with a factor that SymPy did not cancel, as n % (batch * n) != 0 from
 * a reshape. Gives the formula of the bare size of which a guard says no more than that, or NULL.
 */
static const char *find_assumed_factor(Guards *g, const char *text) {
    g_autoptr(Graph) graph = graph_new();
    Builder scratch = builder_new(graph);
    g->scratch = &scratch;
    Expr holds = parse_condition(&scratch, text, parse_free_size, g).holds;
    g->scratch = NULL;
    for (int i = 0; holds && i < interner_symbol_count(scratch.interner); i++) {
        Expr size = interner_symbol(scratch.interner, i);
        Expr rest = expr_rewrite(holds, drop_factor, (void *)size);
        if (g_str_has_prefix(size->text, "Symbol(") && rest != holds &&
            expr_replace(rest, size, build_dim(&scratch, 2)) == rest)
            return interner_text(g->frame->b->interner, size->text);
    }
    return NULL;
}

/* Appends the --shape that gives a tensor the example's sizes, unless it has them. */
static void append_example(GString *options, const Guards *g, const json_t *argument) {
    const Shape *shape = &input_of(g, argument)->tensor->value->shape;
    const json_t *meta = member(g->frame->graph, "tensor_values", argument_name(argument));
    g_autoptr(GString) sizes = g_string_new("");
    bool same = true;
    for (int axis = 0; axis < shape->rank; axis++) {
        const json_t *size = json_array_get(member(meta, "sizes"), axis);
        size = member(size, "as_int") ? size : member(size, "as_expr", "hint");
        int64_t example = json_integer_value(member(size, "as_int"));
        same &= expr_is(shape->dims[axis], (double)example);
        g_string_append_printf(sizes, "%s%" PRId64, axis ? "x" : "", example);
    }
    if (!same)
        g_string_append_printf(options, " --shape %s=%s", argument_name(argument), sizes->str);
}

/* Whatever a guard says, it held for the example. */
static void require_example(const Guards *g, const char *guard) {
    g_autoptr(GString) options = g_string_new("");
    bool numbers = false;
    for (size_t i = 0; i < json_array_size(g->call.leaves); i++) {
        const json_t *argument = member(json_array_get(g->call.leaves, i), "user_input", "arg");
        const Aten *input = input_of(g, argument);
        if (input && input->kind == ATEN_TENSOR)
            append_example(options, g, argument);
        numbers |= input && input->kind != ATEN_TENSOR;
    }
    bool strided = g_regex_match_simple("\\.(_base|stride|storage_offset)\\b", guard, 0, 0);
    if (numbers || options->len)
        build_fail(g->frame->b, HONE_UNSUPPORTED,
                   "the model holds only where %s, which hone cannot check; %s%s%s", guard,
                   strided ? "export it with a .clone() of each example, or " : "",
                   numbers ? "export it with fixed sizes and numbers"
                           : "fix the example's sizes with",
                   numbers ? "" : options->str);
}

void require_guards(const Frame *frame, const json_t *program) {
    Builder *b = frame->b;
    Guards g = {.frame = frame,
                .ranges = member(program, "range_constraints"),
                .call = call_signature_new(member(program, "graph_module"))};
    const json_t *guards = member(program, "guards_code");
    g_autoptr(GHashTable) checked = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; !b->error && i < json_array_size(guards); i++) {
        const char *text = text_of(json_array_get(guards, i));
        if (is_assumption(&g, text))
            continue;
        g.assumed = find_assumed_factor(&g, text);
        Condition condition = parse_condition(b, text, parse_input, &g);
        Expr holds = expr_and(condition.defined, condition.holds);
        g_autofree char *quoted =
            g_utf8_substring(text, 0, MIN(g_utf8_strlen(text, -1), QUOTED_CHARACTERS));
        g_autofree char *message =
            g_strdup_printf("the model was exported only for sizes where %s%s", quoted,
                            g_str_equal(quoted, text) ? "" : "...");
        if (!holds)
            require_example(&g, quoted);
        else if (g_hash_table_add(checked, (void *)holds))
            build_require(b, holds, message);
    }
    call_signature_clear(&g.call);
}
