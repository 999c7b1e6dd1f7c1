/* Names go by order of first use, so that layers which differ only in their data print alike. */
#include "ir/formula/print.h"

#include <inttypes.h>
#include <math.h>

enum { MOST_OPERATIONS = 4000 };

/* C's levels, as far as they are relied on: operands of BITS and COMPARISON get brackets where a
 * reader might wonder. */
typedef enum { LOOSEST, BITS, COMPARISON, SUM, PRODUCT, TIGHTEST } Level;

static const struct {
    const char *sign;
    Level level;
} INFIX[EXPR_LIMIT] = {
    [EXPR_ADD] = {"+", SUM},        [EXPR_SUB] = {"-", SUM},       [EXPR_MUL] = {"*", PRODUCT},
    [EXPR_DIV] = {"/", PRODUCT},    [EXPR_AND] = {"&", BITS},      [EXPR_OR] = {"|", BITS},
    [EXPR_EQ] = {"==", COMPARISON}, [EXPR_LT] = {"<", COMPARISON}, [EXPR_LE] = {"<=", COMPARISON}};

static const char *const REDUCERS[] = {[REDUCE_SUM] = "sum",
                                       [REDUCE_PRODUCT] = "product",
                                       [REDUCE_MIN] = "min",
                                       [REDUCE_MAX] = "max",
                                       [REDUCE_ARGMIN] = "argmin",
                                       [REDUCE_ARGMAX] = "argmax",
                                       [REDUCE_ARGMIN_LAST] = "argmin_last",
                                       [REDUCE_ARGMAX_LAST] = "argmax_last"};

typedef struct {
    GString *text;
    PrintedFormula *result;
    const PrintedStage *stages;
    int current;
    SizeNaming naming;
    bool misreads; /* something was printed that would parse as something else */
} Printer;

static void print_expr(Printer *p, Expr x, Level least);

static guint position_in(GPtrArray *list, const void *item) {
    guint position = list->len;
    if (!g_ptr_array_find(list, item, &position))
        g_ptr_array_add(list, (void *)item);
    return position;
}

/* The shortest decimal that reads back as the same number. It has a point or an exponent, so that
 * it is no integer and -0 keeps its sign. */
static void print_real(GString *text, double real, bool is_double) {
    char digits[G_ASCII_DTOSTR_BUF_SIZE], format[8];
    for (int precision = FLT_DIG; precision <= DBL_DECIMAL_DIG; precision++) {
        g_snprintf(format, sizeof format, "%%.%dg", precision);
        double read = g_ascii_strtod(g_ascii_formatd(digits, sizeof digits, format, real), NULL);
        if (is_double ? read == real : (float)read == (float)real)
            break;
    }
    g_string_append(text, isnan(real) ? "nan" : digits);
    if (isfinite(real) && !strpbrk(digits, ".e"))
        g_string_append(text, ".0");
}

static void print_integer(GString *text, int64_t integer) {
    if (integer == INT64_MIN)
        g_string_append_printf(text, "(%" PRId64 " - 1)", integer + 1);
    else
        g_string_append_printf(text, "%" PRId64, integer);
}

/* A bare literal takes the type of what it meets. */
static void print_constant(Printer *p, Expr x, bool bare) {
    if (!bare && dtype_is_half(x->dtype))
        p->misreads |=
            expr_cast(expr_number(x->interner, DTYPE_F64, x->constant.real), x->dtype) != x;
    if (!bare)
        g_string_append_printf(p->text, "%s(", dtype_info(x->dtype)->name);
    if (dtype_is_float(x->dtype))
        print_real(p->text, x->constant.real, x->dtype == DTYPE_F64);
    else
        print_integer(p->text, x->constant.integer);
    if (!bare)
        g_string_append_c(p->text, ')');
}

/* One of two operands of the same type, of which at most one is a constant. */
static void print_operand(Printer *p, Expr x, Expr other, Level least) {
    if (x->op == EXPR_CONST && other->op != EXPR_CONST)
        print_constant(p, x, dtype_is_float(x->dtype) || x->dtype == DTYPE_I64);
    else
        print_expr(p, x, least);
}

static void print_index(Printer *p, Expr x, Level least) {
    if (x->op == EXPR_CONST)
        print_constant(p, x, true);
    else
        print_expr(p, x, least);
}

static void print_indices(Printer *p, const Expr *indices, int count) {
    for (int i = 0; i < count; i++) {
        g_string_append_c(p->text, '[');
        print_index(p, indices[i], LOOSEST);
        g_string_append_c(p->text, ']');
    }
}

static void print_ranges(Printer *p, const Shape *shape, int first_axis) {
    for (int axis = 0; axis < shape->rank; axis++) {
        g_string_append_printf(p->text, "[i%d < ", first_axis + axis);
        print_index(p, shape->dims[axis], SUM);
        g_string_append_c(p->text, ']');
    }
}

static int stage_of(const Printer *p, const Value *value) {
    int stage = p->current - 1;
    while (stage >= 0 && p->stages[stage].value != value)
        stage--;
    return stage;
}

static void print_load(Printer *p, Expr x) {
    int stage = stage_of(p, x->value);
    if (stage >= 0)
        g_string_append_printf(p->text, "t%d", stage);
    else
        g_string_append_printf(p->text, "x%u", position_in(p->result->inputs, x->value));
    print_indices(p, x->args, x->count);
}

static void print_reduction(Printer *p) {
    const Nest *nest = &p->stages[p->current].nest;
    p->misreads |= nest->body->dtype == DTYPE_BOOL && nest->reducer <= REDUCE_PRODUCT;
    g_string_append(p->text, REDUCERS[nest->reducer]);
    print_ranges(p, &nest->domain, nest->shape.rank);
    g_string_append_c(p->text, '(');
    print_expr(p, nest->body, LOOSEST);
    g_string_append_c(p->text, ')');
}

/* The normal form of i - 1 is i + -1. */
static bool subtracts(Expr x) {
    return x->op == EXPR_ADD && x->dtype == DTYPE_I64 && x->args[1]->op == EXPR_CONST &&
           x->args[1]->low < 0 && x->args[1]->low > INT64_MIN;
}

static void print_infix(Printer *p, Expr x, Level least) {
    Level level = INFIX[x->op].level;
    bool chains = level >= SUM || (level == BITS && x->args[0]->op == x->op);
    Level right = level == BITS ? SUM : level + 1;
    g_string_append(p->text, level < least ? "(" : "");
    print_operand(p, x->args[0], x->args[1], chains ? level : right);
    g_string_append_printf(p->text, " %s ", subtracts(x) ? "-" : INFIX[x->op].sign);
    if (subtracts(x))
        print_integer(p->text, -x->args[1]->low);
    else
        print_operand(p, x->args[1], x->args[0], right);
    g_string_append(p->text, level < least ? ")" : "");
}

static void print_guard(Printer *p, Expr x) {
    g_string_append_c(p->text, '(');
    print_expr(p, x->args[0], BITS);
    g_string_append(p->text, " ? ");
    print_operand(p, x->args[1], x->args[2], BITS);
    g_string_append(p->text, " : ");
    print_operand(p, x->args[2], x->args[1], BITS);
    g_string_append_c(p->text, ')');
}

static const char *function_name(Expr x) {
    static const char *const NAMES[EXPR_LIMIT] = {
        [EXPR_FLOOR_DIV] = "floor_div", [EXPR_MOD] = "mod"};
    return x->op == EXPR_CAST ? dtype_info(x->dtype)->name : NAMES[x->op] ?: expr_op_name(x->op);
}

static void print_call(Printer *p, Expr x) {
    g_string_append_printf(p->text, "%s(", function_name(x));
    int paired = x->count - 2; /* the last two arguments have one type */
    for (int i = 0; i < x->count; i++) {
        g_string_append(p->text, i ? ", " : "");
        if (paired >= 0 && i >= paired)
            print_operand(p, x->args[i], x->args[i == paired ? i + 1 : paired], LOOSEST);
        else
            print_expr(p, x->args[i], LOOSEST);
    }
    g_string_append_c(p->text, ')');
}

static bool is_size(const Printer *p, Expr x) {
    return x->op == EXPR_SYMBOL ||
           (x->uses == USES_SYMBOL && g_ptr_array_find(p->result->sizes, x, NULL));
}

/* In a formula, as in C, arithmetic on bools gives an integer. */
static bool counts_bools(Expr x) {
    return x->dtype == DTYPE_BOOL &&
           ((x->op >= EXPR_NEG && x->op <= EXPR_POW) || x->op == EXPR_SHL || x->op == EXPR_SHR);
}

static void print_expr(Printer *p, Expr x, Level least) {
    p->misreads |= counts_bools(x);
    if (is_size(p, x))
        g_string_append_printf(p->text, "N%u", position_in(p->result->sizes, x));
    else if (x->op == EXPR_CONST)
        print_constant(p, x, false);
    else if (x->op == EXPR_AXIS)
        g_string_append_printf(p->text, "i%d", x->number);
    else if (x->op == EXPR_TOTAL)
        print_reduction(p);
    else if (x->op == EXPR_LOAD)
        print_load(p, x);
    else if (x->op == EXPR_GUARD)
        print_guard(p, x);
    else if (INFIX[x->op].sign)
        print_infix(p, x, least);
    else
        print_call(p, x);
}

static void name_dimensions(Printer *p, const Shape *shape) {
    for (int axis = 0; p->naming == SIZES_ARE_DIMENSIONS && axis < shape->rank; axis++)
        if (shape->dims[axis]->op != EXPR_CONST)
            position_in(p->result->sizes, shape->dims[axis]);
}

static void note_input(Expr x, void *context) {
    Printer *p = context;
    if (x->op != EXPR_LOAD || stage_of(p, x->value) >= 0)
        return;
    position_in(p->result->inputs, x->value);
    name_dimensions(p, &x->value->shape);
}

static void print_inputs(Printer *p, int stage_count) {
    for (p->current = 0; p->current < stage_count; p->current++) {
        const Nest *nest = &p->stages[p->current].nest;
        name_dimensions(p, &nest->shape);
        name_dimensions(p, &nest->domain);
        expr_walk(nest->body, note_input, p);
        expr_walk(nest->finish, note_input, p);
    }
    for (guint i = 0; i < p->result->inputs->len; i++) {
        const Value *input = p->result->inputs->pdata[i];
        g_string_append_printf(p->text, "input x%u %s", i, dtype_info(input->dtype)->name);
        print_indices(p, input->shape.dims, input->shape.rank);
        g_string_append(p->text, "; ");
    }
}

static void print_stage(Printer *p, bool is_last) {
    const Nest *nest = &p->stages[p->current].nest;
    if (is_last)
        g_string_append(p->text, "output y");
    else
        g_string_append_printf(p->text, "let t%d", p->current);
    print_ranges(p, &nest->shape, 0);
    g_string_append(p->text, " = ");
    if (nest->kind == NEST_REDUCE && !nest->finish)
        print_reduction(p);
    else
        print_expr(p, nest->finish ?: nest->body, LOOSEST);
    g_string_append(p->text, is_last ? "" : "; ");
}

static bool is_printable(const Nest *nest) {
    Expr finish = nest->finish ?: nest->body;
    return !((nest->body->uses | finish->uses) & USES_CHECK) &&
           (double)nest->body->size * (nest->finish ? finish->size : 1) <= MOST_OPERATIONS;
}

PrintedFormula *formula_print(const PrintedStage *stages, int count, SizeNaming naming) {
    for (int i = 0; i < count; i++)
        if (!is_printable(&stages[i].nest))
            return NULL;
    g_autoptr(PrintedFormula) result = g_new(PrintedFormula, 1);
    *result = (PrintedFormula){.inputs = g_ptr_array_new(), .sizes = g_ptr_array_new()};
    Printer p = {g_string_new(NULL), result, stages, 0, naming, false};
    print_inputs(&p, count);
    for (p.current = 0; p.current < count; p.current++)
        print_stage(&p, p.current == count - 1);
    result->statements = g_string_free(p.text, FALSE);
    return p.misreads ? NULL : g_steal_pointer(&result);
}

void printed_formula_free(PrintedFormula *printed) {
    g_free(printed->statements);
    g_ptr_array_unref(printed->inputs);
    g_ptr_array_unref(printed->sizes);
    g_free(printed);
}
