/* Vector types, and operations on the C of vectors. */
#include "schedules/nest/lanes.h"

static DType integer_of_size(int size, bool is_signed) {
    static const DType TYPES[][2] = {[1] = {DTYPE_U8, DTYPE_I8},
                                     [2] = {DTYPE_U16, DTYPE_I16},
                                     [4] = {DTYPE_U32, DTYPE_I32},
                                     [8] = {DTYPE_U64, DTYPE_I64}};
    return TYPES[size][is_signed];
}

DType lanes_mask_type(const Lanes *lanes) {
    return integer_of_size(lanes->width, true);
}

static DType held_as(const Lanes *lanes, DType dtype) {
    return dtype == DTYPE_BOOL ? lanes_mask_type(lanes) : dtype_is_half(dtype) ? DTYPE_F32 : dtype;
}

DType lanes_mask_for(const Lanes *lanes, DType dtype) {
    return integer_of_size(dtype_info(held_as(lanes, dtype))->size, true);
}

const char *lanes_type(Lanes *lanes, DType dtype) {
    lanes->types->lanes[lanes_mask_for(lanes, dtype)] |= lanes->lanes;
    lanes->types->lanes[held_as(lanes, dtype)] |= lanes->lanes;
    return code_format(lanes->scope->code, "%sx%d", dtype_info(held_as(lanes, dtype))->name,
                       lanes->lanes);
}

static void define_type(Code *code, const DTypeInfo *type, int lanes) {
    code_line(code, "HONE_VECTOR(%sx%d, %s, %d)", type->name, lanes, type->c_type, lanes);
    if (type->kind != KIND_FLOAT)
        return;
    code_line(code, "#define HONE_REAL %sx%d", type->name, lanes);
    code_line(code, "#define HONE_WHOLE i%dx%d", 8 * type->size, lanes);
    code_line(code, "#define HONE_REAL_BITS %d", 8 * type->size);
    code_line(code, "#include \"include/hone_lanes_real.h\"");
}

void vector_types_define(const VectorTypes *types, Code *code) {
    for (int real = 0; real < 2; real++)
        for (int dtype = 0; dtype < DTYPE_LIMIT; dtype++)
            for (uint32_t lanes = 1; lanes <= types->lanes[dtype]; lanes *= 2)
                if ((types->lanes[dtype] & lanes) && dtype_is_float(dtype) == real)
                    define_type(code, dtype_info(dtype), (int)lanes);
}

static const char *define(Lanes *lanes, const char *qualifier, DType dtype, const char *vector) {
    const char *name = code_format(lanes->scope->code, "w%d", lanes->scope->variables++);
    code_line(lanes->scope->code, "%s%s %s = %s;", qualifier, lanes_type(lanes, dtype), name,
              vector);
    return name;
}

const char *lanes_declare(Lanes *lanes, DType dtype, const char *vector) {
    return define(lanes, "const ", dtype, vector);
}

const char *lanes_variable(Lanes *lanes, DType dtype, const char *initial) {
    return define(lanes, "", dtype, initial);
}

const char *lanes_splat(Lanes *lanes, DType dtype, const char *scalar) {
    return code_format(lanes->scope->code, "%s_splat(%s%s)", lanes_type(lanes, dtype),
                       dtype == DTYPE_BOOL ? "-(int)" : "", scalar);
}

const char *lanes_element(Lanes *lanes, DType dtype, const char *vector, const char *lane) {
    return code_format(lanes->scope->code, dtype == DTYPE_BOOL ? "(%s[%s] != 0)" : "%s[%s]", vector,
                       lane);
}

/* Compilers go lane by lane unless a conversion changes only the size, by half, or only the kind.
 */
static DType next_conversion(DType from, DType to) {
    const DTypeInfo *now = dtype_info(from), *wanted = dtype_info(to);
    if (now->kind == KIND_FLOAT || (wanted->kind == KIND_FLOAT && now->size >= 4))
        return to;
    if (2 * now->size < wanted->size || wanted->kind == KIND_FLOAT)
        return integer_of_size(2 * now->size, true);
    return now->size > 2 * wanted->size ? integer_of_size(now->size / 2, true) : to;
}

const char *lanes_convert(Lanes *lanes, const char *vector, DType from, DType to) {
    for (from = held_as(lanes, from), to = held_as(lanes, to); from != to;) {
        from = next_conversion(from, to);
        vector = code_format(lanes->scope->code, "__builtin_convertvector(%s, %s)", vector,
                             lanes_type(lanes, from));
    }
    return vector;
}

const char *lanes_select(Lanes *lanes, DType dtype, const char *mask, const char *yes,
                         const char *no) {
    return code_format(lanes->scope->code, "HONE_SELECT(%s, %s, %s)",
                       lanes_convert(lanes, mask, DTYPE_BOOL, lanes_mask_for(lanes, dtype)), yes,
                       no);
}

const char *lanes_numbers(Lanes *lanes, DType dtype) {
    Code *code = lanes->scope->code;
    const char *list = NULL;
    for (int lane = 0; lane < lanes->lanes; lane++)
        list = code_list(code, list, code_format(code, "%d", lane));
    return code_format(code, "((%s){%s})", lanes_type(lanes, dtype), list);
}

const char *lanes_existing(Lanes *lanes) {
    DType mask = lanes_mask_type(lanes);
    return lanes_operation(lanes, EXPR_LT, mask, lanes_numbers(lanes, mask),
                           lanes_splat(lanes, mask, scope_value(lanes->scope, lanes->count)));
}

void lanes_open_simd(Lanes *lanes, Scope *scope) {
    code_line(scope->code, "#pragma omp simd");
    scope_open(scope, "for (int lane = 0; lane < %d; lane++)", lanes->lanes);
}

/* An infix operator, or else the ending of a function of hone_lanes_real.h. */
static const struct {
    const char *real, *integer, *mask;
} FORMS[EXPR_LIMIT] = {
    [EXPR_ABS] = {.real = "abs"},    [EXPR_FLOOR] = {.real = "floor"},
    [EXPR_CEIL] = {.real = "ceil"},  [EXPR_ROUND] = {.real = "round"},
    [EXPR_SQRT] = {.real = "sqrt"},  [EXPR_EXP] = {.real = "exp"},
    [EXPR_LOG] = {.real = "log"},    [EXPR_SIGMOID] = {.real = "sigmoid"},
    [EXPR_ERF] = {.real = "erf"},    [EXPR_SIN] = {.real = "sin"},
    [EXPR_COS] = {.real = "cos"},    [EXPR_TANH] = {.real = "tanh"},
    [EXPR_POW] = {.real = "pow"},    [EXPR_DIV] = {.real = "/"},
    [EXPR_NOT] = {NULL, "~", "~"},   [EXPR_NEG] = {"-", "-", NULL},
    [EXPR_ADD] = {"+", "+", "|"},    [EXPR_SUB] = {"-", "-", NULL},
    [EXPR_MUL] = {"*", "*", "&"},    [EXPR_MIN] = {"min", NULL, "&"},
    [EXPR_MAX] = {"max", NULL, "|"}, [EXPR_AND] = {NULL, "&", "&"},
    [EXPR_OR] = {NULL, "|", "|"},    [EXPR_XOR] = {NULL, "^", "^"},
    [EXPR_EQ] = {"==", "==", "=="},  [EXPR_LT] = {"<", "<", NULL},
    [EXPR_LE] = {"<=", "<=", NULL},
};

/* Integers have these three as choices. */
static const char *integer_choice(Lanes *lanes, ExprOp op, DType dtype, const char *x,
                                  const char *y) {
    Code *code = lanes->scope->code;
    if (op == EXPR_ABS)
        y = lanes_declare(lanes, dtype, code_format(code, "-%s", x));
    const char *less =
        code_format(code, "(%s)(%s < %s)", lanes_type(lanes, lanes_mask_for(lanes, dtype)), x, y);
    return code_format(code, "HONE_SELECT(%s, %s, %s)", less, op == EXPR_MIN ? x : y,
                       op == EXPR_MIN ? y : x);
}

const char *lanes_operation(Lanes *lanes, ExprOp op, DType dtype, const char *x, const char *y) {
    Code *code = lanes->scope->code;
    DTypeKind kind = dtype_info(dtype)->kind;
    const char *form = kind == KIND_FLOAT  ? FORMS[op].real
                       : kind == KIND_BOOL ? FORMS[op].mask
                                           : FORMS[op].integer;
    bool extreme = op == EXPR_MIN || op == EXPR_MAX;
    if (op == EXPR_IS_NAN)
        return lanes_operation(lanes, EXPR_NOT, DTYPE_BOOL,
                               lanes_operation(lanes, EXPR_EQ, dtype, x, x), NULL);
    if (!form)
        return extreme || (op == EXPR_ABS && kind == KIND_SIGNED)
                   ? integer_choice(lanes, op, dtype, x, y)
                   : NULL;
    if (g_ascii_isalpha(*form))
        return code_format(code, "%s_%s%s(%s%s%s)", lanes_type(lanes, dtype),
                           extreme && lanes->quick ? "quick_" : "", form, x, y ? ", " : "",
                           y ?: "");
    const char *text = code_format(code, "(%s %s %s)", y ? x : "", form, y ?: x);
    if (op < EXPR_EQ)
        return text;
    DType mask = lanes_mask_for(lanes, dtype);
    return lanes_convert(lanes, code_format(code, "((%s)%s)", lanes_type(lanes, mask), text), mask,
                         DTYPE_BOOL);
}
