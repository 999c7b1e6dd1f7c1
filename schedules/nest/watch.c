#include "schedules/nest/watch.h"

#include "schedules/nest/workload.h"

#include <math.h>

static const struct {
    DType real, whole;
    const char *bits, *magnitude;
} TYPES[] = {{DTYPE_F32, DTYPE_I32, "watch32", "INT32_MAX"},
             {DTYPE_F64, DTYPE_I64, "watch64", "INT64_MAX"}};

static bool watches(const Nest *nest, DType dtype) {
    for (int part = 0; part < 2; part++) {
        g_autoptr(GPtrArray) found = expr_collect(part ? nest->finish : nest->body, EXPR_WATCH);
        for (guint i = 0; i < found->len; i++)
            if (((Expr)found->pdata[i])->dtype == dtype)
                return true;
    }
    return false;
}

bool pipeline_is_watched(const Pipeline *pipeline) {
    FOR_STAGES (stage, pipeline)
        if (watches(&stage->nest, DTYPE_F32) || watches(&stage->nest, DTYPE_F64))
            return true;
    return false;
}

void watch_begin(Lanes *lanes, const Nest *nest) {
    for (size_t i = 0; i < G_N_ELEMENTS(TYPES); i++)
        if (watches(nest, TYPES[i].real))
            code_line(lanes->scope->code, "%s %s = {0};", lanes_type(lanes, TYPES[i].whole),
                      TYPES[i].bits);
}

void watch_end(Lanes *lanes, const Nest *nest) {
    for (size_t i = 0; i < G_N_ELEMENTS(TYPES); i++)
        if (watches(nest, TYPES[i].real))
            code_line(lanes->scope->code, "HONE_WATCH_LANES(%s, %s);", TYPES[i].bits,
                      TYPES[i].magnitude);
}

const char *watch_vector(Lanes *lanes, Expr x) {
    Code *code = lanes->scope->code;
    DType whole = lanes_mask_for(lanes, x->dtype);
    const char *value = lanes_value(lanes, x->args[0]);
    const char *bits = code_format(code, "(%s)(%s * 0)", lanes_type(lanes, whole), value);
    if (lanes->count)
        bits = code_format(code, "%s & %s", bits,
                           lanes_convert(lanes, lanes_existing(lanes), DTYPE_BOOL, whole));
    code_line(code, "%s |= %s;", TYPES[x->dtype == DTYPE_F64].bits, bits);
    return value;
}

static void find_infinity(Expr x, void *found) {
    bool has_poles =
        x->op == EXPR_DIV || x->op == EXPR_POW || (x->op > EXPR_SQRT && x->op <= EXPR_ATANH);
    bool is_narrowed = x->op == EXPR_CAST && x->dtype == DTYPE_F16;
    *(bool *)found |= dtype_is_float(x->dtype) &&
                      (has_poles || is_narrowed || (x->op == EXPR_CONST && isinf(expr_real(x))));
}

/* From ordinary numbers, as a division does. */
static bool makes_infinities(const Formula *formula) {
    bool found = false;
    for (int i = 0; i < formula->array_count; i++) {
        expr_walk(formula->arrays[i].nest.body, find_infinity, &found);
        expr_walk(formula->arrays[i].nest.finish, find_infinity, &found);
    }
    return found;
}

static void emit_search(Scope *scope, const FormulaArray *input, int operand) {
    Code *code = scope->code;
    Value *value = input->value;
    Value flat = {value->interner, value->id, value->dtype,
                  .shape = *SHAPE(expr_int(value->interner, INT64_MAX))};
    Expr element = expr_load(interner_copy(value->interner, &flat, sizeof flat),
                             (Expr[]){expr_axis(0, flat.shape.dims[0])});
    code_line(code, "const %s *x%d = call->tensors[%d];", dtype_info(value->dtype)->c_type,
              value->id, operand);
    scope_open(scope, "for (int64_t i0 = 0; i0 < %s; i0++)",
               scope_value(scope, value_count(value)));
    code_line(code, "has_nan |= %s;", scope_value(scope, expr_unary(EXPR_IS_NAN, element)));
    code_line(code, "has_inf |= %s;", scope_value(scope, expr_unary(EXPR_IS_INF, element)));
    scope_close(scope);
}

static void emit_takes_only_nan(Code *code, const Formula *formula, KeySet free) {
    g_auto(Scope) scope = scope_new(code, "symbols");
    const char *sizes = NULL;
    for (int key = 0; key < MAX_KEYS; key++)
        if (free & KEY_BIT(key))
            sizes = code_list(code, sizes, code_format(code, "call->sizes[%d]", key));
    scope_open(&scope, "static bool takes_only_nan(const hone_call *call)");
    code_line(code, "const int64_t symbols[] = {%s};", sizes ?: "0");
    code_line(code, "bool has_nan = false, has_inf = false;");
    const FormulaArray *operands[MAX_FORMULA_OPERANDS];
    int count = formula_operands(formula, operands);
    for (int i = 0; i < count; i++)
        if (operands[i]->is_input && dtype_is_float(operands[i]->value->dtype))
            emit_search(&scope, operands[i], i);
    code_line(code, "return has_nan && !has_inf;");
    scope_close(&scope);
    code_blank(code);
}

/* Without an infinity, a NaN spreads alike in any order, and the way as written may be far slower.
 */
void watch_emit_entries(Code *code, const Formula *formula, KeySet free) {
    bool may_skip = formula && !makes_infinities(formula);
    if (may_skip)
        emit_takes_only_nan(code, formula, free);
    code_line(code, "size_t KERNEL(scratch_bytes)(const hone_call *call) {");
    code_line(code, "const size_t factored = factored_scratch_bytes(call), written = %s;",
              formula ? "written_scratch_bytes(call)" : "0");
    code_line(code, "return factored > written ? factored : written;");
    code_line(code, "}");
    code_blank(code);
    code_line(code, "void KERNEL(run)(const hone_call *call) {");
    code_line(code, "bool tripped = false;");
    code_line(code, "factored_run(&(hone_watched_call){*call, &tripped}.call);");
    if (formula) {
        code_line(code, "if (tripped%s)", may_skip ? " && !takes_only_nan(call)" : "");
        code_line(code, "    written_run(call);");
    }
    code_line(code, "}");
}
