#include "compiler/emit/row.h"

#include "ir/nest.h"

enum { VECTOR_MATH_COST = 12, LIBRARY_COST = 100 };

static bool has_vector_math(Expr x) {
    bool ours =
        x->op == EXPR_EXP || x->op == EXPR_SIGMOID || x->op == EXPR_TANH || x->op == EXPR_ERF;
    return ours && x->dtype != DTYPE_F64;
}

static bool calls_library(Expr x) {
    bool transcendental = x->op >= EXPR_EXP && x->op <= EXPR_ATANH;
    return (transcendental && !has_vector_math(x)) || x->op == EXPR_POW ||
           (x->op == EXPR_REM && dtype_is_float(x->dtype));
}

static bool is_scalar_only(Expr x) {
    bool divides = x->op >= EXPR_DIV && x->op <= EXPR_MOD && !dtype_is_float(x->dtype);
    return divides || calls_library(x) || x->op == EXPR_GUARD || x->op == EXPR_CHECK;
}

static void add_cost(Expr x, void *context) {
    bool is_index = x->dtype == DTYPE_I64 && !(x->uses & USES_LOAD);
    *(double *)context += calls_library(x)            ? LIBRARY_COST
                          : has_vector_math(x)        ? VECTOR_MATH_COST
                          : x->count == 0 || is_index ? 0
                                                      : 0.5;
}

double expr_cost(Expr x) {
    double cost = 0.5;
    expr_walk(x, add_cost, &cost);
    return cost;
}

typedef struct {
    uint32_t axis;
    bool vector;
} Inspection;

static void inspect(Expr x, void *context) {
    Inspection *inspection = context;
    bool varies = (x->axes & inspection->axis) || (x->uses & USES_TOTAL);
    if (varies && is_scalar_only(x))
        inspection->vector = false;
}

void row_open(const Row *row, const Expr *bodies, int count, const char *first, const char *end) {
    Inspection inspection = {1U << row->axis, row->clauses != NULL};
    for (int i = 0; i < count; i++) {
        scope_hoist(row->scope, bodies[i], inspection.axis);
        expr_walk(bodies[i], inspect, &inspection);
    }
    if (inspection.vector)
        code_line(row->scope->code, "#pragma omp simd%s", row->clauses);
    scope_open(row->scope, "for (int64_t i%d = %s; i%d < %s; i%d++)", row->axis, first, row->axis,
               end, row->axis);
}

/* A condition that is the same across the row, or that changes at `position` alone. */
typedef struct {
    Expr condition;
    Expr position; /* NULL for the former */
    bool before;   /* its value below the position */
} Cut;

/* Far enough from the limits of i64 that rearranging a comparison cannot wrap. */
static bool is_moderate(Expr x) {
    const int64_t limit = INT64_C(1) << 60;
    return x->low > -limit && x->high < limit;
}

/* Solves start + slope * axis < 0 for the axis. */
static bool solve_comparison(const Row *row, Expr condition, Cut *cut) {
    Expr left = condition->args[0], right = condition->args[1], start;
    if (left->dtype != DTYPE_I64 || !is_moderate(left) || !is_moderate(right))
        return false;
    Expr excess = dim_affine(expr_sub(left, right), 1, condition->op == EXPR_LE ? -1 : 0);
    Expr slope = expr_slope(excess, expr_axis(row->axis, row->extent), &start);
    int64_t step;
    if (!slope || !dim_is_static(slope, &step) || step == 0)
        return false;
    Expr position = step > 0 ? expr_floor_div(dim_affine(start, -1, step - 1), slope)
                             : dim_affine(expr_floor_div(start, dim_affine(slope, -1, 0)), 1, 1);
    *cut = (Cut){condition, position, step > 0};
    return true;
}

static bool cut_condition(const Row *row, Expr condition, Cut *cut) {
    if (condition->op == EXPR_CONST || (condition->uses & USES_TOTAL))
        return false;
    if (!(condition->axes & 1U << row->axis)) {
        *cut = (Cut){.condition = condition};
        return true;
    }
    if (condition->op == EXPR_LT || condition->op == EXPR_LE)
        return solve_comparison(row, condition, cut);
    if (condition->op != EXPR_AND && condition->op != EXPR_OR && condition->op != EXPR_NOT)
        return false;
    for (int i = 0; i < condition->count; i++)
        if (cut_condition(row, condition->args[i], cut))
            return true;
    return false;
}

/* Looks only where evaluation always goes, since a cut evaluates its condition at once. A choice
 * between indices counts as a branch: it would turn a contiguous load into a gather. */
static bool find_cut(const Row *row, Expr x, GHashTable *seen, Cut *cut) {
    if (!(x->axes & 1U << row->axis) || !g_hash_table_add(seen, (void *)x))
        return false;
    bool lazy = x->op == EXPR_GUARD || x->op == EXPR_CHECK;
    bool branches = lazy || (x->op == EXPR_SELECT && x->dtype == DTYPE_I64);
    if (branches && cut_condition(row, x->args[0], cut))
        return true;
    for (int i = 0; i < (lazy ? 1 : x->count); i++)
        if (find_cut(row, x->args[i], seen, cut))
            return true;
    return false;
}

static Expr assuming(Expr body, Expr condition, bool truth) {
    return expr_replace(body, condition, expr_like(condition, truth));
}

static void emit_stretch(Row *row, Expr body, const char *first, const char *end) {
    scope_open(row->scope, "if (%s < %s)", first, end);
    row_emit(row, body, first, end);
    scope_close(row->scope);
}

static void emit_cut(Row *row, Expr body, const Cut *cut, const char *first, const char *end) {
    Scope *scope = row->scope;
    if (!cut->position) {
        scope_open(scope, "if (%s)", scope_value(scope, cut->condition));
        row_emit(row, assuming(body, cut->condition, true), first, end);
        scope_else(scope);
        row_emit(row, assuming(body, cut->condition, false), first, end);
        scope_close(scope);
        return;
    }
    const char *position = scope_value(scope, cut->position);
    const char *middle = code_format(scope->code, "cut%d", scope->variables++);
    code_line(scope->code, "const int64_t %s = hone_clamp(%s, %s, %s);", middle, position, first,
              end);
    emit_stretch(row, assuming(body, cut->condition, cut->before), first, middle);
    emit_stretch(row, assuming(body, cut->condition, !cut->before), middle, end);
}

/* Far cheaper to build than a vector loop, which tells in a concat of hundreds of tensors. */
static bool emit_copy(const Row *row, Expr body, const char *first, const char *end) {
    if (!row->clauses || body->op != EXPR_LOAD || body->dtype != row->stores)
        return false;
    Expr start, slope = expr_slope(body->args[0], expr_axis(row->axis, row->extent), &start);
    if (!slope || !expr_is(slope, 1))
        return false;
    code_line(row->scope->code,
              "__builtin_memmove(y + %s, x%d + (%s + %s), (%s - %s) * sizeof *y);", first,
              body->value->id, scope_value(row->scope, start), first, end, first);
    return true;
}

void row_emit(Row *row, Expr body, const char *first, const char *end) {
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    Cut cut;
    if (row->cuts > 0 && find_cut(row, body, seen, &cut)) {
        row->cuts--;
        emit_cut(row, body, &cut, first, end);
        return;
    }
    if (emit_copy(row, body, first, end))
        return;
    row_open(row, &body, 1, first, end);
    code_line(row->scope->code, "%s%s%s", row->before, scope_value(row->scope, body), row->after);
    scope_close(row->scope);
}
