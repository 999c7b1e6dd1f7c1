#include "schedules/nest/plain.h"

#include "ir/c_expr.h"
#include "ir/work.h"
#include "schedules/nest/pipeline.h"
#include "schedules/nest/workload.h"

#include <inttypes.h>
#include <math.h>

static const double MOST_TERMS = 1.5e8;     /* a few tenths of a second */
static const double LARGEST_KEPT = 1 << 26; /* elements of an array that is no operand */

typedef struct {
    Value flat;
    int last_reader; /* its position; 0 for none */
    bool on_demand;  /* it is too large to keep, so a function computes each element that is read */
    double terms;    /* for one element */
    int64_t step;
} Plain;

static Expr flatten_load(Expr x, void *plains) {
    if (x->op != EXPR_LOAD)
        return x;
    return expr_load(&((Plain *)plains)[x->value->id].flat, (Expr[]){load_offset(x)});
}

static bool is_operand(const FormulaArray *array) {
    return array->is_input || array->is_output;
}

static bool shares_factor(int64_t a, int64_t b) {
    return b == 0 ? a > 1 : shares_factor(b, a % b);
}

/* One that shares no factor with the sizes reaches every position in a tile. */
static int64_t sampling_step(double points, double terms) {
    int64_t step = (int64_t)fmin(ceil(points * terms / MOST_TERMS), points);
    while (step > 1 && (shares_factor(step, 6) || shares_factor(step, (int64_t)points)))
        step++;
    return step;
}

/* They last as long as the formula, since its expressions come to point at them. */
static Plain *survey(const Formula *formula) {
    Interner *interner = formula->interner;
    Plain *plains = interner_alloc(interner, formula->array_count * sizeof *plains);
    for (int i = 0; i < formula->array_count; i++) {
        const FormulaArray *array = &formula->arrays[i];
        double points = shape_points(&array->value->shape, NULL), each = 1;
        g_autoptr(GPtrArray) loads = nest_loads(&array->nest);
        for (guint at = 0; at < loads->len; at++) {
            Plain *source = &plains[((Expr)loads->pdata[at])->value->id];
            source->last_reader = i;
            source->step = 1;
            each += source->on_demand ? source->terms : 0;
        }
        double terms = each * shape_points(&array->nest.domain, NULL);
        plains[i] = (Plain){
            {interner, i, array->value->dtype, .shape = *SHAPE(expr_int(interner, INT64_MAX))},
            .on_demand = !is_operand(array) && points > LARGEST_KEPT,
            .terms = terms,
            .step = array->is_output ? sampling_step(points, terms) : 1};
    }
    for (int i = formula->array_count - 1; i >= 0; i--)
        if (plains[plains[i].last_reader].on_demand)
            plains[i].last_reader = formula->array_count - 1;
    return plains;
}

/* Leaves the result in `total`. */
static void emit_reduction(Scope *scope, const Nest *nest, Expr body) {
    Code *code = scope->code;
    const char *type = c_arithmetic_type(body->dtype);
    bool position = reducer_gives_position(nest->reducer);
    bool widened = nest->reducer <= REDUCE_PRODUCT && dtype_is_float(body->dtype);
    code_line(code, "%s best = %s;", widened ? "double" : type,
              scope_value(scope, nest_identity(nest)));
    if (position)
        code_line(code, "int64_t position = 0, found = 0;");
    for (int axis = nest->shape.rank; axis < nest->shape.rank + nest->domain.rank; axis++)
        scope_open(scope, "for (int64_t i%d = 0; i%d < %s; i%d++)", axis, axis,
                   scope_value(scope, nest_extent(nest, axis)), axis);
    code_line(code, "const %s term = %s;", type, scope_value(scope, body));
    if (position) {
        code_line(code, "if (%s)", c_improves(nest->reducer));
        code_line(code, "    best = term, found = position;");
        code_line(code, "position++;");
    } else {
        code_line(code, "best = %s;",
                  c_operation(code, reducer_op(nest->reducer), body->dtype, "best", "term"));
    }
    for (int axis = 0; axis < nest->domain.rank; axis++)
        scope_close(scope);
    code_line(code, "const %s total = %s;", position ? "int64_t" : type,
              position ? "found" : "best");
}

/* A function of an element's offset. */
static void emit_element(Code *code, const FormulaArray *array, Plain *plains) {
    const Nest *nest = &array->nest;
    g_auto(Scope) scope = scope_new(code, "symbols");
    g_autoptr(GHashTable) computed = g_hash_table_new(NULL, NULL);
    scope.computed = computed;
    for (int i = 0; i < array->value->id; i++)
        if (plains[i].on_demand)
            g_hash_table_add(computed, &plains[i].flat);
    scope_open(&scope, "static inline %s element%d(uint64_t at)", dtype_info(nest->dtype)->c_type,
               array->value->id);
    code_line(code, "int fault = 0;");
    const char *rest = "at";
    for (int axis = nest->shape.rank - 1; axis >= 0; axis--) {
        const char *extent = scope_value(&scope, nest->shape.dims[axis]);
        code_line(code, "const int64_t i%d = %s %% %s;", axis, rest, extent);
        rest = code_format(code, "%s / %s", rest, extent);
    }
    Expr value = expr_rewrite(nest->body, flatten_load, plains);
    if (nest->kind == NEST_REDUCE) {
        emit_reduction(&scope, nest, value);
        value = expr_rewrite(nest->finish, flatten_load, plains);
    }
    code_line(code, "(void)fault;");
    code_line(code, "return %s;", c_stored(code, nest->dtype, scope_value(&scope, value)));
    scope_close(&scope);
}

static void emit_array(Code *code, const Formula *formula, const Plain *plains, int i) {
    const FormulaArray *array = &formula->arrays[i];
    int64_t count = value_count(array->value)->low;
    if (is_operand(array))
        code_line(code, "x%d = call->tensors[%d];", i, formula_operand(formula, array));
    else
        code_line(code, "x%d = __builtin_malloc(%" PRId64 " * sizeof *x%d);", i, count, i);
    if (array->is_input)
        return;
    code_line(code, "for (int64_t at = 0; at < %" PRId64 "; at += %" PRId64 ")", count,
              plains[i].step);
    code_line(code, "    x%d[at] = element%d(at);", i, i);
    for (int done = 0; done <= i; done++)
        if (MAX(plains[done].last_reader, done) == i && !is_operand(&formula->arrays[done]))
            code_line(code, "__builtin_free(x%d);", done);
}

void plain_emit(Code *code, const Formula *formula, bool can_run) {
    Plain *plains = survey(formula);
    bool sampled = false;
    for (int i = 0; i < formula->array_count; i++) {
        code_line(code, "static %s *x%d;", dtype_info(formula->arrays[i].value->dtype)->c_type, i);
        if (!formula->arrays[i].is_input)
            emit_element(code, &formula->arrays[i], plains);
        sampled |= plains[i].step > 1;
    }
    code_line(code, "void KERNEL(reference)(const hone_call *call);");
    code_line(code, "void KERNEL(reference)(const hone_call *call) {");
    if (sampled && can_run)
        code_line(code, "KERNEL(run)(call);");
    for (int i = 0; i < formula->array_count; i++)
        if (!plains[i].on_demand)
            emit_array(code, formula, plains, i);
    code_line(code, "}");
}
