#include "ir/c_expr.h"

#include <inttypes.h>
#include <math.h>

/* Index arithmetic of up to this many operations is written in place. */
enum { INLINE_SIZE = 16 };

/* $x and $y are the operands, $f is the suffix of libm's float functions and $w the width in bits.
 * A missing form is the one before it. An operation with no row is libm's function of its name. */
typedef struct {
    const char *real, *integer, *natural;
    const char *single; /* for f32 and narrower, if that differs from `real` */
} Spelling;

static const Spelling SPELLINGS[EXPR_LIMIT] = {
    [EXPR_WATCH] = {.real = "HONE_WATCH($x)"},
    [EXPR_IS_NAN] = {.real = "($x != $x)"},
    [EXPR_IS_INF] = {.real = "(__builtin_fabs$f($x) == __builtin_inf$f())", .integer = "0"},
    [EXPR_NOT] = {.real = "(~$x)"},
    [EXPR_NEG] = {.real = "(-$x)"},
    [EXPR_ABS] = {.real = "__builtin_fabs$f($x)", .integer = "($x < 0 ? -$x : $x)", "$x"},
    [EXPR_ROUND] = {.real = "__builtin_rint$f($x)"},
    [EXPR_EXP] = {.real = "__builtin_exp($x)", .single = "hone_expf($x)"},
    [EXPR_SIGMOID] = {.real = "(1 / (1 + __builtin_exp(-$x)))", .single = "hone_sigmoidf($x)"},
    [EXPR_ERF] = {.real = "__builtin_erf($x)", .single = "hone_erff($x)"},
    [EXPR_TANH] = {.real = "__builtin_tanh($x)", .single = "hone_tanhf($x)"},
    [EXPR_ADD] = {.real = "($x + $y)"},
    [EXPR_SUB] = {.real = "($x - $y)"},
    [EXPR_MUL] = {.real = "($x * $y)"},
    [EXPR_DIV] = {.real = "($x / $y)", .integer = "hone_div($x, $y)", "($y ? $x / $y : 0)"},
    [EXPR_REM] = {.real = "__builtin_fmod$f($x, $y)",
                  .integer = "hone_rem($x, $y)",
                  "($y ? $x % $y : 0)"},
    [EXPR_FLOOR_DIV] = {.integer = "hone_floor_div($x, $y)", "($y ? $x / $y : 0)"},
    [EXPR_MOD] = {.integer = "hone_mod($x, $y)", "($y ? $x % $y : 0)"},
    [EXPR_POW] = {.real = "__builtin_pow$f($x, $y)",
                  .integer = "hone_signed_pow($x, $y)",
                  "hone_unsigned_pow($x, $y)"},
    [EXPR_MIN] = {.real = "(($x < $y) | ($x != $x) ? $x : $y)", .integer = "($x < $y ? $x : $y)"},
    [EXPR_MAX] = {.real = "(($x > $y) | ($x != $x) ? $x : $y)", .integer = "($x > $y ? $x : $y)"},
    [EXPR_AND] = {.real = "($x & $y)"},
    [EXPR_OR] = {.real = "($x | $y)"},
    [EXPR_XOR] = {.real = "($x ^ $y)"},
    [EXPR_SHL] = {.integer = "((uint64_t)$y < $w ? (uint64_t)$x << $y : 0)"},
    [EXPR_SHR] = {.integer = "((int64_t)$x >> ((uint64_t)$y < $w ? $y : $w - 1))",
                  "($y < $w ? (uint64_t)$x >> $y : 0)"},
    [EXPR_EQ] = {.real = "($x == $y)"},
    [EXPR_LT] = {.real = "($x < $y)"},
    [EXPR_LE] = {.real = "($x <= $y)"},
};

const char *c_improves(Reducer reducer) {
    static const char *const TESTS[] = {
        [REDUCE_ARGMIN] = "!(term >= best) && best == best",
        [REDUCE_ARGMAX] = "!(term <= best) && best == best",
        [REDUCE_ARGMIN_LAST] = "!(term > best) && (term != term || best == best)",
        [REDUCE_ARGMAX_LAST] = "!(term < best) && (term != term || best == best)",
    };
    return TESTS[reducer];
}

const char *c_arithmetic_type(DType dtype) {
    return dtype_is_half(dtype)  ? "float"
           : dtype == DTYPE_BOOL ? "_Bool"
                                 : dtype_info(dtype)->c_type;
}

const char *c_loaded(Code *code, DType dtype, const char *element) {
    if (dtype_is_half(dtype))
        return code_format(code, "hone_%s_to_f32(%s)", dtype_info(dtype)->name, element);
    return dtype == DTYPE_BOOL ? code_format(code, "(%s != 0)", element) : element;
}

const char *c_stored(Code *code, DType dtype, const char *value) {
    return dtype_is_half(dtype)
               ? code_format(code, "hone_f32_to_%s(%s)", dtype_info(dtype)->name, value)
               : value;
}

static const char *spelling_of(Code *code, ExprOp op, DType dtype) {
    const Spelling *forms = &SPELLINGS[op];
    const char *integer = forms->integer ?: forms->real;
    if (!integer)
        return code_format(code, "__builtin_%s$f($x)", expr_op_name(op));
    DTypeKind kind = dtype_info(dtype)->kind;
    if (kind == KIND_FLOAT)
        return dtype != DTYPE_F64 && forms->single ? forms->single : forms->real;
    if (kind == KIND_BOOL && op == EXPR_NOT)
        return "(!$x)";
    return kind != KIND_SIGNED && forms->natural ? forms->natural : integer;
}

const char *c_operation(Code *code, ExprOp op, DType dtype, const char *x, const char *y) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (const char *at = spelling_of(code, op, dtype); *at; at++) {
        if (*at != '$')
            g_string_append_c(text, *at);
        else if (*++at == 'w')
            g_string_append_printf(text, "%d", 8 * dtype_info(dtype)->size);
        else if (*at == 'f')
            g_string_append(text, dtype == DTYPE_F64 ? "" : "f");
        else
            g_string_append(text, *at == 'x' ? x : y);
    }
    return code_format(code, "%s", text->str);
}

const char *c_real(Code *code, DType dtype, double value) {
    const char *suffix = dtype == DTYPE_F64 ? "" : "f";
    value = dtype == DTYPE_F64 ? value : (float)value;
    if (isnan(value))
        return code_format(code, "__builtin_nan%s(\"\")", suffix);
    if (isinf(value))
        return code_format(code, value < 0 ? "(-__builtin_inf%s())" : "__builtin_inf%s()", suffix);
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(digits, sizeof digits, dtype == DTYPE_F64 ? "%.17g" : "%.9g", value);
    return code_format(code, signbit(value) ? "(%s%s%s)" : "%s%s%s", digits,
                       strpbrk(digits, ".e") ? "" : ".0", suffix);
}

static const char *constant_text(Code *code, Expr x) {
    if (dtype_is_float(x->dtype))
        return c_real(code, x->dtype, x->constant.real);
    int64_t value = x->constant.integer;
    if (x->dtype == DTYPE_U64 || x->dtype == DTYPE_U32)
        return code_format(code, "%" PRIu64 "u", (uint64_t)value);
    if (value == INT64_MIN)
        return "INT64_MIN";
    return code_format(code, value < 0 ? "(%" PRId64 ")" : "%" PRId64, value);
}

/* The limits are compared as floats, in which the greatest integer may round up by one. */
static const char *saturated(Scope *scope, Expr x, const char *real) {
    Code *code = scope->code;
    Expr low = expr_lowest(x->interner, x->dtype), high = expr_highest(x->interner, x->dtype);
    DType from = x->args[0]->dtype;
    /* Clamped first, a vector keeps one width until its last step. */
    if (dtype_info(x->dtype)->size <= 2) {
        const char *least = c_real(code, from, expr_real(low)),
                   *most = c_real(code, from, expr_real(high));
        return code_format(code, "(%s)(int32_t)(%s > %s ? (%s < %s ? %s : %s) : %s == %s ? %s : 0)",
                           c_arithmetic_type(x->dtype), real, least, real, most, real, most, real,
                           real, least);
    }
    return code_format(code, "(%s != %s ? 0 : %s <= %s ? %s : %s >= %s ? %s : (%s)%s)", real, real,
                       real, c_real(code, from, expr_real(low)), constant_text(code, low), real,
                       c_real(code, from, expr_real(high)), constant_text(code, high),
                       c_arithmetic_type(x->dtype), real);
}

static const char *cast_text(Scope *scope, Expr x) {
    Code *code = scope->code;
    const char *from = scope_value(scope, x->args[0]);
    if (x->dtype == DTYPE_BOOL)
        return code_format(code, "(%s != 0)", from);
    if (dtype_is_float(x->args[0]->dtype) && !dtype_is_float(x->dtype))
        return saturated(scope, x, from);
    const char *converted = code_format(code, "(%s)%s", c_arithmetic_type(x->dtype), from);
    return c_loaded(code, x->dtype, c_stored(code, x->dtype, converted));
}

static bool is_plain_division(Expr x) {
    bool divides =
        x->op == EXPR_DIV || x->op == EXPR_FLOOR_DIV || x->op == EXPR_REM || x->op == EXPR_MOD;
    return divides && x->dtype == DTYPE_I64 && x->args[0]->low >= 0 && x->args[1]->low > 0;
}

static const char *operation_text(Scope *scope, Expr x) {
    Code *code = scope->code;
    if (x->op == EXPR_CAST)
        return cast_text(scope, x);
    const char *args[3] = {0};
    for (int i = 0; i < x->count; i++)
        args[i] = scope_value(scope, x->args[i]);
    const char *own = scope->dialect ? scope->dialect->operation(code, x, args) : NULL;
    if (own)
        return own;
    if (x->op == EXPR_LOAD) {
        bool computed = scope->computed && g_hash_table_contains(scope->computed, x->value);
        return c_loaded(
            code, x->dtype,
            code_format(code, computed ? "element%d(%s)" : "x%d[%s]", x->value->id, args[0]));
    }
    if (x->op == EXPR_SELECT)
        return code_format(code, "(%s ? %s : %s)", args[0], args[1], args[2]);
    if (is_plain_division(x))
        return code_format(code, "(%s %c %s)", args[0],
                           x->op == EXPR_REM || x->op == EXPR_MOD ? '%' : '/', args[1]);
    return c_operation(code, x->op, x->args[0]->dtype, args[0], args[1]);
}

/* An address inside x is no other expression's. */
const char *scope_remember(Scope *scope, Expr x, int form, const char *text) {
    g_hash_table_insert(scope->names, (char *)x + form, (char *)text);
    g_ptr_array_add(scope->named, (char *)x + form);
    return text;
}

const char *scope_recall(const Scope *scope, Expr x, int form) {
    return g_hash_table_lookup(scope->names, (const char *)x + form);
}

static const char *new_name(Scope *scope) {
    return code_format(scope->code, "v%d", scope->variables++);
}

static const char *declare(Scope *scope, Expr x, const char *text) {
    const char *name = new_name(scope);
    const char *own = scope->dialect ? scope->dialect->type(x) : NULL;
    code_line(scope->code, "const %s %s = %s;", own ?: c_arithmetic_type(x->dtype), name, text);
    return scope_remember(scope, x, 0, name);
}

static guint check_number(Scope *scope, const char *message) {
    guint index = scope->messages->len;
    if (!g_ptr_array_find_with_equal_func(scope->messages, message, g_str_equal, &index))
        g_ptr_array_add(scope->messages, (char *)message);
    return index + 1;
}

static const char *branch(Scope *scope, Expr x) {
    const char *condition = scope_value(scope, x->args[0]), *name = new_name(scope);
    code_line(scope->code, "%s %s = 0;", c_arithmetic_type(x->dtype), name);
    scope_open(scope, "if (%s)", condition);
    code_line(scope->code, "%s = %s;", name, scope_value(scope, x->args[1]));
    scope_else(scope);
    if (x->op == EXPR_GUARD)
        code_line(scope->code, "%s = %s;", name, scope_value(scope, x->args[2]));
    else
        code_line(scope->code, "fault = %u;", check_number(scope, x->text));
    scope_close(scope);
    return scope_remember(scope, x, 0, name);
}

static bool reads_well_in_place(Expr x) {
    bool linear = x->op == EXPR_ADD || x->op == EXPR_SUB || x->op == EXPR_MUL;
    return linear && x->dtype == DTYPE_I64 && x->size <= INLINE_SIZE;
}

const char *scope_value(Scope *scope, Expr x) {
    const char *known = g_hash_table_lookup(scope->names, x);
    if (known)
        return known;
    switch (x->op) {
    case EXPR_CONST:
        known = scope->dialect ? scope->dialect->operation(scope->code, x, NULL) : NULL;
        return known ?: constant_text(scope->code, x);
    case EXPR_SYMBOL:
        return code_format(scope->code, "%s[%d]", scope->symbols, x->number);
    case EXPR_AXIS:
        return code_format(scope->code, "i%d", x->number);
    case EXPR_TOTAL:
        return "total";
    case EXPR_GUARD:
    case EXPR_CHECK:
        return branch(scope, x);
    default:
        break;
    }
    const char *text = operation_text(scope, x);
    return reads_well_in_place(x) ? text : declare(scope, x, text);
}

const char *scope_variable(Scope *scope, Expr x) {
    const char *text = scope_value(scope, x);
    bool settled = x->op == EXPR_CONST || g_hash_table_contains(scope->names, x);
    return settled ? text : declare(scope, x, text);
}

const char *scope_dims(Scope *scope, const Shape *shape) {
    const char *list = NULL;
    for (int axis = 0; axis < shape->rank; axis++)
        list = code_list(scope->code, list, scope_value(scope, shape->dims[axis]));
    return list ?: "0";
}

static void hoist(Scope *scope, Expr x, uint32_t varying, GHashTable *seen) {
    if (!g_hash_table_add(seen, (void *)x))
        return;
    if (!(x->axes & varying) && !(x->uses & USES_TOTAL)) {
        scope_value(scope, x);
        return;
    }
    int always = x->op == EXPR_GUARD || x->op == EXPR_CHECK ? 1 : x->count;
    for (int i = 0; i < always; i++)
        hoist(scope, x->args[i], varying, seen);
}

void scope_hoist(Scope *scope, Expr x, uint32_t varying) {
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    hoist(scope, x, varying, seen);
}

Scope scope_new(Code *code, const char *symbols) {
    return (Scope){.code = code,
                   .symbols = symbols,
                   .names = g_hash_table_new(NULL, NULL),
                   .named = g_ptr_array_new(),
                   .messages = g_ptr_array_new()};
}

void scope_clear(Scope *scope) {
    g_hash_table_unref(scope->names);
    g_ptr_array_unref(scope->named);
    g_ptr_array_unref(scope->messages);
}

void scope_open(Scope *scope, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *head = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    code_line(scope->code, "%s%s{", head, *head ? " " : "");
    g_ptr_array_add(scope->named, NULL);
}

static void forget_block(Scope *scope) {
    for (void *key; (key = g_ptr_array_steal_index(scope->named, scope->named->len - 1));)
        g_hash_table_remove(scope->names, key);
}

void scope_else(Scope *scope) {
    forget_block(scope);
    scope_open(scope, "} else");
}

void scope_close(Scope *scope) {
    forget_block(scope);
    code_line(scope->code, "}");
}
