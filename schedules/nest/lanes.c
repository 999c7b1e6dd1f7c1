#include "schedules/nest/lanes.h"

#include "schedules/nest/watch.h"

/* Beside a scalar's own name, 0, and an address. A whole vector serves for a part, not the reverse.
 */
enum { WHOLE_FORM = 1, PART_FORM };

static bool is_uniform(const Lanes *lanes, Expr x) {
    return !(x->axes & lanes->axis->axes) && !(x->uses & USES_TOTAL);
}

Expr lanes_last(const Lanes *lanes, Expr x) {
    Expr count = lanes->count ?: expr_like(lanes->axis, lanes->lanes);
    return expr_replace(x, lanes->axis, expr_add(lanes->axis, dim_affine(count, 1, -1)));
}

/* How much an index grows from lane to lane; NULL if it is no index, or not always by the same. */
static Expr even_slope(const Lanes *lanes, Expr x) {
    if (x->dtype != DTYPE_I64 || (x->uses & ~(USES_AXIS | USES_SYMBOL)))
        return NULL;
    return is_uniform(lanes, x) ? expr_like(x, 0) : expr_slope(x, lanes->axis, NULL);
}

static Expr both_ends(const Lanes *lanes, Expr condition) {
    return expr_and(condition, lanes_last(lanes, condition));
}

/* What holds of two even indices in the first lane and the last holds between them. */
static Expr all_compare(const Lanes *lanes, Expr x, bool truth) {
    Expr left = x->args[0], right = x->args[1];
    if (!even_slope(lanes, left) || !even_slope(lanes, right))
        return expr_like(x, 0);
    if (x->op == EXPR_EQ && !truth)
        return expr_or(both_ends(lanes, expr_lt(left, right)),
                       both_ends(lanes, expr_lt(right, left)));
    return both_ends(lanes, truth ? x : expr_not(x));
}

Expr lanes_all(const Lanes *lanes, Expr x, bool truth) {
    if (is_uniform(lanes, x) && !(x->uses & (USES_LOAD | USES_CHECK)))
        return truth ? x : expr_not(x);
    if (x->op == EXPR_NOT)
        return lanes_all(lanes, x->args[0], !truth);
    if (x->op >= EXPR_EQ && x->op <= EXPR_LE)
        return all_compare(lanes, x, truth);
    if (x->op == EXPR_AND || x->op == EXPR_OR)
        return expr_binary((x->op == EXPR_AND) == truth ? EXPR_AND : EXPR_OR,
                           lanes_all(lanes, x->args[0], truth),
                           lanes_all(lanes, x->args[1], truth));
    if (x->op != EXPR_SELECT)
        return expr_like(x, 0);
    /* C's && and || are choices with a constant arm. */
    if (expr_is(x->args[2], 0))
        return lanes_all(lanes, expr_and(x->args[0], x->args[1]), truth);
    if (expr_is(x->args[1], 1))
        return lanes_all(lanes, expr_or(x->args[0], x->args[2]), truth);
    if (expr_is(x->args[2], 1))
        return lanes_all(lanes, expr_or(expr_not(x->args[0]), x->args[1]), truth);
    return expr_is(x->args[1], 0)
               ? lanes_all(lanes, expr_and(expr_not(x->args[0]), x->args[2]), truth)
               : expr_like(x, 0);
}

const char *lanes_one_by_one(Lanes *lanes, Expr x) {
    Scope *scope = lanes->scope;
    const char *result = lanes_variable(lanes, x->dtype, "{0}");
    const char *count = scope_value(scope, lanes->count ?: expr_like(lanes->axis, lanes->lanes));
    if (x->op == EXPR_LOAD && !lanes->count && lanes->lanes <= 16 && even_slope(lanes, x->args[0]))
        code_line(scope->code, "UNROLLED");
    scope_open(scope, "for (int64_t lane = 0; lane < %s; lane++)", count);
    scope_remember(scope, lanes->lane, 0, "lane");
    g_autoptr(GPtrArray) totals = expr_collect(x, EXPR_TOTAL);
    if (totals->len)
        scope_remember(scope, totals->pdata[0], 0,
                       lanes_element(lanes, ((Expr)totals->pdata[0])->dtype, lanes->total, "lane"));
    const char *value =
        scope_value(scope, expr_replace(x, lanes->axis, expr_add(lanes->axis, lanes->lane)));
    code_line(scope->code, "%s[lane] = %s%s;", result, x->dtype == DTYPE_BOOL ? "-(int)" : "",
              value);
    scope_close(scope);
    return result;
}

/* An operation that vectors lack, as a loop that the C compiler may yet turn into them. */
static const char *in_each_lane(Lanes *lanes, Expr x) {
    g_auto(Scope) inner = scope_new(lanes->scope->code, "symbols");
    for (int i = 0; i < x->count; i++)
        if (x->args[i]->op != EXPR_CONST)
            scope_remember(
                &inner, x->args[i], 0,
                lanes_element(lanes, x->args[i]->dtype, lanes_value(lanes, x->args[i]), "lane"));
    const char *result = lanes_variable(lanes, x->dtype, "{0}");
    lanes_open_simd(lanes, &inner);
    code_line(inner.code, "%s[lane] = %s%s;", result, x->dtype == DTYPE_BOOL ? "-(int)" : "",
              scope_value(&inner, x));
    scope_close(&inner);
    return result;
}

static void assign_arm(Lanes *lanes, const char *result, Expr arm) {
    code_line(lanes->scope->code, "%s = %s;", result, lanes_value(lanes, arm));
    scope_else(lanes->scope);
}

/* Only a vector that straddles the condition goes lane by lane. */
static const char *guarded(Lanes *lanes, Expr x) {
    Scope *scope = lanes->scope;
    Expr condition = x->args[0];
    bool uniform = is_uniform(lanes, condition);
    const char *result = lanes_variable(lanes, x->dtype, "{0}");
    int blocks = 0;
    for (int arm = 1; arm <= (uniform ? 1 : 2); arm++) {
        Expr taken = uniform ? condition : lanes_all(lanes, condition, arm == 1);
        if (expr_is(taken, 0))
            continue;
        scope_open(scope, "if (%s)", scope_value(scope, taken));
        assign_arm(lanes, result, x->args[arm]);
        blocks++;
    }
    code_line(scope->code, "%s = %s;", result,
              uniform ? lanes_value(lanes, x->args[2]) : lanes_one_by_one(lanes, x));
    while (blocks-- > 0)
        scope_close(scope);
    return result;
}

static bool is_small_index(const Lanes *lanes, Expr x) {
    return x->low >= INT32_MIN && x->high <= INT32_MAX && even_slope(lanes, x);
}

static const char *index_vector(Lanes *lanes, Expr x, DType dtype) {
    Scope *scope = lanes->scope;
    return code_format(scope->code, "(%s + %s * %s)",
                       lanes_splat(lanes, dtype, scope_value(scope, x)),
                       lanes_numbers(lanes, dtype),
                       lanes_splat(lanes, dtype, scope_value(scope, even_slope(lanes, x))));
}

static const char *cast(Lanes *lanes, Expr x) {
    Expr from = x->args[0];
    if (x->dtype == DTYPE_BOOL)
        return lanes_value(lanes, expr_not(expr_with(EXPR_EQ, from, 0)));
    if (from->dtype == DTYPE_BOOL)
        return lanes_value(lanes, expr_select(from, expr_like(x, 1), expr_like(x, 0)));
    if (dtype_is_half(x->dtype) || (dtype_is_float(from->dtype) && !dtype_is_float(x->dtype)))
        return in_each_lane(lanes, x);
    if (is_small_index(lanes, from))
        return lanes_convert(lanes, index_vector(lanes, from, DTYPE_I32), DTYPE_I32, x->dtype);
    return lanes_convert(lanes, lanes_value(lanes, from), from->dtype, x->dtype);
}

/* Where the constant rules out the cases that make the operation slow; else NULL. */
static const char *with_constant(Lanes *lanes, Expr x) {
    static const char *const INFIXES[EXPR_LIMIT] = {
        [EXPR_DIV] = "/", [EXPR_REM] = "%", [EXPR_SHL] = "<<", [EXPR_SHR] = ">>"};
    Code *code = lanes->scope->code;
    double constant = expr_real(x->args[1]);
    const char *left = lanes_value(lanes, x->args[0]), *right = lanes_value(lanes, x->args[1]);
    if (dtype_is_float(x->dtype))
        return (x->op == EXPR_MIN || x->op == EXPR_MAX) && constant == constant
                   ? code_format(code, "%s_%s_const(%s, %s)", lanes_type(lanes, x->dtype),
                                 expr_op_name(x->op), left, right)
                   : NULL;
    bool plain = INFIXES[x->op] && x->dtype != DTYPE_BOOL && constant > 0 &&
                 (x->op < EXPR_SHL || constant < 8 * dtype_info(x->dtype)->size);
    return plain ? code_format(code, "(%s %s %s)", left, INFIXES[x->op], right) : NULL;
}

static const char *operation(Lanes *lanes, Expr x) {
    if (x->op >= EXPR_EQ && x->op <= EXPR_LE && is_small_index(lanes, x->args[0]) &&
        is_small_index(lanes, x->args[1]))
        return lanes_operation(lanes, x->op, DTYPE_I32, index_vector(lanes, x->args[0], DTYPE_I32),
                               index_vector(lanes, x->args[1], DTYPE_I32));
    const char *args[3] = {0};
    for (int i = 0; i < x->count; i++)
        args[i] = lanes_value(lanes, x->args[i]);
    if (x->op == EXPR_SELECT)
        return lanes_select(lanes, x->dtype, args[0], args[1], args[2]);
    const char *text =
        x->count == 2 && x->args[1]->op == EXPR_CONST ? with_constant(lanes, x) : NULL;
    text = text ?: lanes_operation(lanes, x->op, x->args[0]->dtype, args[0], args[1]);
    return text ?: in_each_lane(lanes, x);
}

static const char *evaluate(Lanes *lanes, Expr x) {
    if (is_uniform(lanes, x))
        return lanes_splat(lanes, x->dtype, scope_value(lanes->scope, x));
    if (even_slope(lanes, x))
        return index_vector(lanes, x, DTYPE_I64);
    switch (x->op) {
    case EXPR_TOTAL:
        return lanes->total;
    case EXPR_LOAD:
        return lanes_load(lanes, x);
    case EXPR_CAST:
        return cast(lanes, x);
    case EXPR_WATCH:
        return watch_vector(lanes, x);
    case EXPR_GUARD:
        return guarded(lanes, x);
    case EXPR_CHECK:
        return lanes_one_by_one(lanes, x);
    default:
        return operation(lanes, x);
    }
}

const char *lanes_value(Lanes *lanes, Expr x) {
    int form = lanes->count && !is_uniform(lanes, x) ? PART_FORM : WHOLE_FORM;
    const char *known =
        scope_recall(lanes->scope, x, WHOLE_FORM) ?: scope_recall(lanes->scope, x, form);
    return known
               ?: scope_remember(lanes->scope, x, form,
                                 lanes_declare(lanes, x->dtype, evaluate(lanes, x)));
}
