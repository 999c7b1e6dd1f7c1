#include "schedules/nest/plain.h"

#include "ir/c_expr.h"
#include "schedules/nest/pipeline.h"

#include <inttypes.h>
#include <math.h>

static const double MOST_TERMS = 1.5e8; /* a few tenths of a second */

int formula_operand(const Formula *formula, const FormulaArray *array) {
    int position = 0;
    for (const FormulaArray *other = formula->arrays;
         other < formula->arrays + formula->array_count; other++)
        position += array->is_input ? other->is_input && other < array
                                    : other->is_input || (other->is_output && other < array);
    return position;
}

static Expr flatten_load(Expr x, void *flat) {
    if (x->op != EXPR_LOAD)
        return x;
    return expr_load((Value *)flat + x->value->id, (Expr[]){load_offset(x)});
}

static double size_of(const Shape *shape) {
    double size = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        size *= (double)shape->dims[axis]->constant.integer;
    return size;
}

/* For each array, the position of the last one that reads it; 0 for none. */
static int *find_last_readers(const Formula *formula) {
    int *readers = g_new0(int, formula->array_count);
    for (int reader = 0; reader < formula->array_count; reader++) {
        g_autoptr(GPtrArray) loads = nest_loads(&formula->arrays[reader].nest);
        for (guint i = 0; i < loads->len; i++)
            readers[((Expr)loads->pdata[i])->value->id] = reader;
    }
    return readers;
}

static bool shares_factor(int64_t a, int64_t b) {
    return b == 0 ? a > 1 : shares_factor(b, a % b);
}

/* One that shares no factor with the sizes reaches every position in a tile. */
static int64_t sampling_step(const FormulaArray *array) {
    double points = size_of(&array->value->shape);
    double terms = points * size_of(&array->nest.domain);
    if (array->is_input || terms <= MOST_TERMS)
        return 1;
    int64_t step = (int64_t)fmin(ceil(terms / MOST_TERMS), points);
    while (shares_factor(step, 6) || shares_factor(step, (int64_t)points))
        step++;
    return step;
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

static void emit_array(Scope *scope, const FormulaArray *array, int64_t step, Value *flat) {
    const Nest *nest = &array->nest;
    Code *code = scope->code;
    scope_open(scope, "for (int64_t at = 0; at < %s; at += %" PRId64 ")",
               scope_value(scope, value_count(array->value)), step);
    const char *rest = "(uint64_t)at";
    for (int axis = nest->shape.rank - 1; axis >= 0; axis--) {
        const char *extent = scope_value(scope, nest->shape.dims[axis]);
        code_line(code, "const int64_t i%d = %s %% %s;", axis, rest, extent);
        rest = code_format(code, "%s / %s", rest, extent);
    }
    Expr value = expr_rewrite(nest->body, flatten_load, flat);
    if (nest->kind == NEST_REDUCE) {
        emit_reduction(scope, nest, value);
        value = expr_rewrite(nest->finish, flatten_load, flat);
    }
    code_line(code, "x%d[at] = %s;", array->value->id,
              c_stored(code, array->value->dtype, scope_value(scope, value)));
    scope_close(scope);
}

static void declare_array(Scope *scope, const Formula *formula, const FormulaArray *array) {
    const DTypeInfo *type = dtype_info(array->value->dtype);
    if (array->is_input || array->is_output)
        code_line(scope->code, "%s *const x%d = call->tensors[%d];", type->c_type, array->value->id,
                  formula_operand(formula, array));
    else
        code_line(scope->code, "%s *const x%d = __builtin_calloc(%s, %d);", type->c_type,
                  array->value->id, scope_value(scope, value_count(array->value)), type->size);
}

void plain_emit(Code *code, const Formula *formula) {
    g_auto(Scope) scope = scope_new(code, "symbols");
    Value *flat = interner_alloc(formula->interner, formula->array_count * sizeof *flat);
    g_autofree int64_t *steps = g_new(int64_t, formula->array_count);
    g_autofree int *last_readers = find_last_readers(formula);
    bool sampled = false;
    code_line(code, "void KERNEL(reference)(const hone_call *call);");
    scope_open(&scope, "void KERNEL(reference)(const hone_call *call)");
    code_line(code, "int fault = 0;");
    for (int i = 0; i < formula->array_count; i++) {
        flat[i] = (Value){formula->interner, i, formula->arrays[i].value->dtype,
                          .shape = *SHAPE(expr_int(formula->interner, INT64_MAX))};
        steps[i] = last_readers[i] ? 1 : sampling_step(&formula->arrays[i]);
        sampled |= steps[i] > 1;
    }
    if (sampled)
        code_line(code, "KERNEL(run)(call);");
    for (int i = 0; i < formula->array_count; i++) {
        declare_array(&scope, formula, &formula->arrays[i]);
        if (!formula->arrays[i].is_input)
            emit_array(&scope, &formula->arrays[i], steps[i], flat);
        for (int done = 0; done <= i; done++)
            if (MAX(last_readers[done], done) == i && !formula->arrays[done].is_input &&
                !formula->arrays[done].is_output)
                code_line(code, "__builtin_free(x%d);", done);
    }
    code_line(code, "(void)fault;");
    scope_close(&scope);
}
