/* The user's inputs. Their free sizes are SymPy expressions, and the graph holds only for the
 * sizes that it was exported for. */
#include "compiler/readers/lowering/shapes.h"
#include "compiler/readers/torch/exported/exported.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_SIZE_TEXT = 4096 };

typedef struct {
    Builder *b;
    GHashTable *symbols; /* name to Dim */
    const char *at;
    const char *unbound; /* the first symbol that no input has as a size of its own */
    Dim stand_in;        /* for that symbol */
} SizeParser;

bool skip_text(const char **at, const char *text) {
    bool found = g_str_has_prefix(*at, text);
    *at += found ? strlen(text) : 0;
    return found;
}

const char *parse_symbol(Builder *b, const char **at) {
    if (!skip_text(at, "Symbol('"))
        return NULL;
    g_autofree char *name = g_strndup(*at, strcspn(*at, "'"));
    *at += strcspn(*at, ")");
    return skip_text(at, ")") ? interner_text(b->interner, name) : NULL;
}

static Dim parse_size(SizeParser *p);

static Dim parse_operands(SizeParser *p, ExprOp op) {
    Dim size = parse_size(p);
    while (size && skip_text(&p->at, ", "))
        size = expr_binary(op, size, parse_size(p));
    return skip_text(&p->at, ")") ? size : NULL;
}

/* NULL for any other form. */
static Dim parse_size(SizeParser *p) {
    static const struct {
        const char *start;
        ExprOp op;
    } FUNCTIONS[] = {{"Add(", EXPR_ADD}, {"Mul(", EXPR_MUL}, {"FloorDiv(", EXPR_FLOOR_DIV},
                     {"Mod(", EXPR_MOD}, {"Max(", EXPR_MAX}, {"Min(", EXPR_MIN}};
    for (size_t i = 0; i < G_N_ELEMENTS(FUNCTIONS); i++)
        if (skip_text(&p->at, FUNCTIONS[i].start))
            return parse_operands(p, FUNCTIONS[i].op);
    if (skip_text(&p->at, "Integer(")) {
        Dim number = build_dim(p->b, g_ascii_strtoll(p->at, (char **)&p->at, 10));
        return skip_text(&p->at, ")") ? number : NULL;
    }
    const char *name = parse_symbol(p->b, &p->at);
    if (!name || g_hash_table_contains(p->symbols, name))
        return name ? g_hash_table_lookup(p->symbols, name) : NULL;
    p->unbound = p->unbound ? p->unbound : name;
    return p->unbound == name ? p->stand_in : NULL;
}

static Dim size_when(SizeParser *p, const char *text, Dim stand_in) {
    *p = (SizeParser){p->b, p->symbols, text, NULL, stand_in};
    return strlen(text) <= MAX_SIZE_TEXT ? parse_size(p) : NULL;
}

/* A size such as 2 * s + 1 gives s its value, if nothing else has. */
static void require_derived(Builder *b, GHashTable *symbols, const char *text, Dim size,
                            const char *input) {
    SizeParser p = {.b = b, .symbols = symbols};
    Dim expected = size_when(&p, text, build_dim(b, 0));
    if (expected && p.unbound) {
        Dim step = expr_sub(size_when(&p, text, build_dim(b, 1)), expected);
        Dim root = expr_floor_div(expr_sub(size, expected), step);
        expected = size_when(&p, text, root);
        g_hash_table_insert(symbols, (void *)p.unbound, (void *)root);
    }
    if (!expected)
        build_fail(b, HONE_UNSUPPORTED, "input '%s' has a size that hone cannot follow: %.200s",
                   input, text);
    g_autofree char *message = g_strdup_printf(
        "a size of input '%s' is not related to the others as it was when the model was exported",
        input);
    build_require(b, expr_eq(size, expected), message);
}

/* PyTorch itself lets 0 and 1 through where the least size is 2, which it only assumed. It assumes
 * that of no input that is a number, which alone can be far below 0. */
static void require_ranges(Builder *b, GHashTable *symbols, const json_t *ranges) {
    const char *name;
    const json_t *range;
    json_object_foreach((json_t *)ranges, name, range) {
        Dim size = g_hash_table_lookup(symbols, name);
        if (!size)
            continue;
        bool number = size->low < -MAX_DIM;
        const json_t *least = member(range, "min_val"), *most = member(range, "max_val");
        int64_t low = json_is_integer(least) ? json_integer_value(least) : number ? INT64_MIN : 0;
        int64_t high = json_is_integer(most) ? json_integer_value(most)
                       : number              ? INT64_MAX
                                             : MAX_DIM;
        g_autofree char *message = g_strdup_printf(
            "the model was exported for %s from %" PRId64 " to %" PRId64, name, low, high);
        require_between(b, size, low > 2 || number ? low : 0, high, message);
    }
}

const char *size_formula(const Frame *frame, const char *name, int axis) {
    const json_t *sizes = member(frame->graph, "tensor_values", name, "sizes");
    return text_of(member(json_array_get(sizes, axis), "as_expr", "expr_str"));
}

static DeclaredInput declare(const Frame *frame, const json_t *argument) {
    Builder *b = frame->b;
    DeclaredInput input = {.name = argument_name(argument)};
    if (!member(argument, "as_tensor")) {
        input.dtype = member(argument, "as_sym_int")    ? DTYPE_I64
                      : member(argument, "as_sym_bool") ? DTYPE_BOOL
                                                        : DTYPE_F64;
        return input;
    }
    const json_t *meta = member(frame->graph, "tensor_values", input.name),
                 *sizes = member(meta, "sizes");
    build_expect(b, meta, "the file does not describe input '%s'", input.name);
    input.dtype = exported_dtype(b, member(meta, "dtype"));
    if (json_array_size(sizes) > MAX_RANK)
        build_fail(b, HONE_UNSUPPORTED, "input '%s' has more than %d dimensions", input.name,
                   MAX_RANK);
    for (; !b->error && input.rank < (int)json_array_size(sizes); input.rank++) {
        const char *text = size_formula(frame, input.name, input.rank);
        const json_t *fixed = member(json_array_get(sizes, input.rank), "as_int");
        input.sizes[input.rank] = fixed ? json_integer_value(fixed) : -1;
        input.symbols[input.rank] = parse_symbol(b, &text);
    }
    return input;
}

static void require_exported_sizes(const Frame *frame, const json_t *program,
                                   const DeclaredInput *inputs, Value *const *values, int count) {
    Builder *b = frame->b;
    g_autoptr(GHashTable) symbols = g_hash_table_new(g_str_hash, g_str_equal);
    for (int i = 0; i < count; i++)
        for (int axis = 0; axis < inputs[i].rank; axis++)
            if (inputs[i].symbols[axis])
                g_hash_table_insert(symbols, (void *)inputs[i].symbols[axis],
                                    (void *)values[i]->shape.dims[axis]);
    for (int i = 0; i < count; i++)
        for (int axis = 0; axis < inputs[i].rank; axis++)
            if (inputs[i].sizes[axis] < 0)
                require_derived(b, symbols, size_formula(frame, inputs[i].name, axis),
                                values[i]->shape.dims[axis], inputs[i].name);
    for (int i = 0; i < count; i++) {
        const json_t *number = member(frame->graph, "sym_int_values", inputs[i].name, "as_expr");
        if (number)
            require_derived(b, symbols, text_of(member(number, "expr_str")),
                            build_bind(b, build_element(b, values[i], 0)), inputs[i].name);
    }
    require_ranges(b, symbols, member(program, "range_constraints"));
    require_guards(frame, program);
}

void define_inputs(Frame *frame, const json_t *program, const InputOverrides *overrides) {
    Builder *b = frame->b;
    const json_t *specs = member(program, "graph_module", "signature", "input_specs");
    g_autoptr(GPtrArray) arguments = g_ptr_array_new();
    for (size_t i = 0; i < json_array_size(specs); i++) {
        json_t *argument = member(json_array_get(specs, i), "user_input", "arg");
        if (argument_name(argument))
            g_ptr_array_add(arguments, argument);
    }
    int count = (int)arguments->len;
    g_autofree DeclaredInput *inputs = g_new0(DeclaredInput, count + 1);
    g_autofree Value **values = g_new0(Value *, count + 1);
    for (int i = 0; i < count; i++)
        inputs[i] = declare(frame, arguments->pdata[i]);
    if (!b->error)
        reader_add_inputs(b, overrides, inputs, count, values);
    for (int i = 0; !b->error && i < count; i++) {
        build_expect(b, !g_hash_table_contains(frame->values, inputs[i].name),
                     "two inputs are named '%s'", inputs[i].name);
        frame_define(frame, arguments->pdata[i], aten_tensor(b, values[i]));
    }
    if (!b->error)
        require_exported_sizes(frame, program, inputs, values, count);
}
