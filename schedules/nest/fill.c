/* The inputs that a nest's candidates are checked on, and how closely they must agree. Random
 * numbers of the wrong kind would make most outputs NaN or 0, and any candidate right. */
#include "schedules/nest/operator.h"

#include "ir/work.h"

enum { SEED = 2, GRID = 64, WIDE_INTEGER = 1000, EXACT_INTEGER = 31 };

typedef struct {
    bool positive, nonzero;
    bool on_grid;   /* so that sums are exact in any order, and fall on the same side of a jump */
    double factors; /* of the longest product, or 0 */
    /* For each array whose elements end up in an index, the least axis that they index; else 0. */
    int64_t *limits;
} Needs;

static bool is_data(Expr x) {
    return x->uses & (USES_LOAD | USES_TOTAL);
}

static void limit_loads(Needs *needs, Expr x, int64_t limit) {
    g_autoptr(GPtrArray) loads = expr_collect(x, EXPR_LOAD);
    for (guint i = 0; i < loads->len; i++) {
        int64_t *own = &needs->limits[((Expr)loads->pdata[i])->value->id];
        *own = *own ? MIN(*own, limit) : limit;
    }
}

static void note_operation(Expr x, void *context) {
    static const bool TAKES_POSITIVE[EXPR_LIMIT] = {
        [EXPR_SQRT] = true, [EXPR_LOG] = true, [EXPR_LOG1P] = true, [EXPR_POW] = true};
    static const bool DIVIDES[EXPR_LIMIT] = {
        [EXPR_DIV] = true, [EXPR_REM] = true, [EXPR_FLOOR_DIV] = true, [EXPR_MOD] = true};
    Needs *needs = context;
    needs->positive |= TAKES_POSITIVE[x->op] && is_data(x);
    needs->nonzero |= DIVIDES[x->op] && is_data(x->args[1]);
    for (int axis = 0; x->op == EXPR_LOAD && axis < x->count; axis++)
        if (is_data(x->args[axis]))
            limit_loads(needs, x->args[axis], dim_evaluate(x->value->shape.dims[axis], NULL));
}

/* From the last array, so that a limit passes from an array of indices to what it is made of. */
static void find_needs(const Formula *formula, Needs *needs) {
    for (int i = formula->array_count; i-- > 0;) {
        const Nest *nest = &formula->arrays[i].nest;
        if (formula->arrays[i].is_input)
            continue;
        expr_walk(nest->body, note_operation, needs);
        expr_walk(nest->finish, note_operation, needs);
        bool reduces = nest->kind == NEST_REDUCE;
        if (reduces && nest->reducer == REDUCE_PRODUCT)
            needs->factors = fmax(needs->factors, shape_points(&nest->domain, NULL));
        if (needs->limits[i] && !(reduces && nest->reducer >= REDUCE_ARGMIN)) {
            limit_loads(needs, nest->body, needs->limits[i]);
            limit_loads(needs, nest->finish, needs->limits[i]);
        }
    }
}

/* `random` is in [-1, 1). */
static double choose_float(const Needs *needs, bool indexes, double random) {
    double size = fabs(random);
    if (needs->factors > 0)
        size = 1 + (2 * size - 1) / fmax(4, sqrt(needs->factors));
    else if (needs->positive || needs->nonzero)
        size = 0.25 + 0.75 * size;
    if (needs->on_grid)
        size = floor(size * GRID + (needs->factors > 0 ? 0.5 : 0)) / GRID;
    return needs->positive || indexes || random >= 0 ? size : 0 - size;
}

static double choose_integer(const Needs *needs, const DTypeInfo *type, int64_t limit,
                             double random) {
    bool is_signed = type->kind == KIND_SIGNED;
    double fraction = (random + 1) / 2, end = ldexp(1, 8 * type->size - is_signed);
    if (limit)
        return floor(fraction * fmin((double)limit, end));
    end = fmin(end, needs->on_grid ? EXACT_INTEGER + 1 : WIDE_INTEGER);
    int64_t value = (int64_t)floor((is_signed && !needs->positive ? random : fraction) * end);
    if (needs->factors > 0 || (value == 0 && (needs->positive || needs->nonzero)))
        value |= 1; /* a long product of even numbers wraps to 0 */
    return (double)value;
}

static void fill_input(const Needs *needs, int64_t limit, Tensor *tensor, GRand *source) {
    const DTypeInfo *type = dtype_info(tensor->dtype);
    for (int64_t i = 0, count = tensor_count(tensor); i < count; i++) {
        double random = (int32_t)g_rand_int(source) * 0x1p-31;
        dtype_store(tensor->dtype, tensor->data, i,
                    type->kind == KIND_FLOAT ? choose_float(needs, limit > 0, random)
                                             : choose_integer(needs, type, limit, random));
    }
}

bool nest_fill(const Workload *workload, Tensor *operands, GError **error) {
    (void)error;
    g_autoptr(Formula) formula = workload_formula(workload, 0);
    g_autofree int64_t *limits = g_new0(int64_t, formula->array_count);
    Needs needs = {.on_grid = formula_has_jumps(formula), .limits = limits};
    find_needs(formula, &needs);
    bool any_floats = !needs.positive && !needs.nonzero && !needs.on_grid && needs.factors == 0;
    g_autoptr(GRand) source = g_rand_new_with_seed(SEED);
    const FormulaArray *arrays[MAX_FORMULA_OPERANDS];
    for (int i = 0, count = formula_operands(formula, arrays); i < count; i++) {
        const Value *value = arrays[i]->value;
        bool suits = value->dtype == DTYPE_BOOL ||
                     (dtype_is_float(value->dtype) && any_floats && !limits[value->id]);
        if (arrays[i]->is_input && !suits)
            fill_input(&needs, limits[value->id], &operands[i], source);
    }
    return true;
}

static DType coarser(DType a, DType b) {
    static const int COARSENESS[DTYPE_LIMIT] = {
        [DTYPE_F64] = 1, [DTYPE_F32] = 2, [DTYPE_F16] = 3, [DTYPE_BF16] = 4};
    return COARSENESS[b] > COARSENESS[a] ? b : a;
}

typedef struct {
    const DType *earlier; /* of each array */
    DType coarsest;
} Rounding;

/* Halves are computed as floats, and only a cast or a store rounds them further. */
static void note_rounding(Expr x, void *context) {
    Rounding *rounding = context;
    DType own = x->op == EXPR_LOAD                              ? rounding->earlier[x->value->id]
                : x->op == EXPR_CONST                           ? DTYPE_NONE
                : x->op != EXPR_CAST && dtype_is_half(x->dtype) ? DTYPE_F32
                                                                : x->dtype;
    rounding->coarsest = coarser(rounding->coarsest, own);
}

DType nest_precision(const Workload *workload, int operand) {
    g_autoptr(Formula) formula = workload_formula(workload, 0);
    g_autofree DType *precisions = g_new0(DType, formula->array_count);
    for (int i = 0; i < formula->array_count; i++) {
        const FormulaArray *array = &formula->arrays[i];
        if (array->is_input)
            continue;
        Rounding rounding = {precisions, coarser(DTYPE_NONE, array->value->dtype)};
        expr_walk(array->nest.body, note_rounding, &rounding);
        expr_walk(array->nest.finish, note_rounding, &rounding);
        precisions[i] = rounding.coarsest;
    }
    const FormulaArray *arrays[MAX_FORMULA_OPERANDS];
    formula_operands(formula, arrays);
    return precisions[arrays[operand]->value->id];
}
