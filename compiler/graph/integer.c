#include "compiler/graph/integer.h"

#include "ir/evaluate.h"
#include "schedules/kernels/hone_quant.h"
#include "schedules/operators/operator.h"

#include <math.h>

static bool is_byte(DType dtype) {
    return dtype == DTYPE_U8 || dtype == DTYPE_I8;
}

static Expr behind_maps(Expr x) {
    for (Expr next; !is_byte(x->dtype) && (next = unfold(x)) != x;)
        x = next;
    return x;
}

static bool match_steps(Expr x, Dequantized *parts) {
    x = behind_maps(x);
    if (x->dtype != DTYPE_I32)
        return false;
    bool shifted = x->op == EXPR_SUB;
    parts->zero = shifted ? x->args[1] : expr_like(x, 0);
    x = shifted ? behind_maps(x->args[0]) : x;
    parts->stored = x->op == EXPR_CAST ? x->args[0] : x;
    return parts->stored->op == EXPR_LOAD && is_byte(parts->stored->dtype);
}

bool match_dequantized(Expr x, Dequantized *parts) {
    parts->scale = expr_number(x->interner, DTYPE_F32, 1);
    if (x->dtype != DTYPE_F32)
        return match_steps(x, parts);
    x = behind_maps(x);
    if (x->op == EXPR_MUL) {
        parts->scale = x->args[1];
        x = behind_maps(x->args[0]);
    }
    return x->op == EXPR_CAST && match_steps(x->args[0], parts);
}

static Expr load_constants(Expr x, void *known) {
    if (x->op != EXPR_LOAD || x->value->data)
        return x;
    if (value_is_foldable(x->value) && unfold(x) != x)
        return expr_rewrite(unfold(x), load_constants, known);
    *(bool *)known = false;
    return x;
}

/* The one value that a zero point has for all filters, or NaN if it has several or is not known. */
static double uniform_zero(Expr zero, Dim filters) {
    bool known = filters->op == EXPR_CONST && !(zero->uses & USES_SYMBOL);
    zero = expr_rewrite(zero, load_constants, &known);
    g_autofree int32_t *values = g_new0(int32_t, known ? filters->low + 1 : 1);
    known = known && evaluate_map(SHAPE(filters), zero, values);
    for (int64_t i = 1; known && i < filters->low; i++)
        known = values[i] == values[0];
    return known ? values[0] : (double)NAN;
}

/* A zero point outside the stored type, which only arithmetic spelled by hand can have. */
static bool fits_stored(Expr zero, DType stored) {
    if (zero->op == EXPR_CONST)
        return expr_cast(expr_cast(zero, stored), DTYPE_I32) == zero;
    zero = behind_maps(zero);
    return zero->op == EXPR_CAST && zero->args[0]->dtype == stored;
}

/* Kernels take weights centred on 0. Others lack their offset times the sum of each window, which
 * one filter of ones for each group supplies. */
static Expr missing_sums(Builder *b, Value *x, Expr zero, const Shape *weights, const Shape *shape,
                         const IntegerProduct *product) {
    Shape ones = *weights;
    ones.dims[0] = product->groups;
    Value *windows =
        product->window_sums ? product->window_sums(b, x, zero, product->context) : NULL;
    windows =
        windows
            ?: product->sums(b, x, zero, build_map(b, &ones, expr_number(b->interner, DTYPE_I8, 1)),
                             product->context);
    Index index = shape_axes(shape);
    Expr *filter = &index.at[product->channel_axis];
    *filter = expr_floor_div(*filter, expr_floor_div(weights->dims[0], product->groups));
    return expr_load(windows, index.at);
}

Value *build_integer_product(Builder *b, Value *x, Value *w, const IntegerProduct *product) {
    Dequantized left, right;
    if (!match_dequantized(value_load(x), &left) || !match_dequantized(value_load(w), &right) ||
        left.zero->axes || left.scale->axes || (right.zero->axes | right.scale->axes) > 1 ||
        !fits_stored(left.zero, left.stored->dtype))
        return NULL;
    int centre = right.stored->dtype == DTYPE_U8 ? 128 : 0;
    Expr centred =
        centre ? expr_with(EXPR_SUB, expr_cast(right.stored, DTYPE_I32), centre) : right.stored;
    Value *stored = build_map(b, &x->shape, left.stored);
    Value *sums =
        product->sums(b, stored, left.zero, build_map(b, &w->shape, expr_cast(centred, DTYPE_I8)),
                      product->context);
    if (!sums || b->error)
        return NULL;
    Expr filter = shape_axes(&sums->shape).at[product->channel_axis], total = value_load(sums);
    if (uniform_zero(right.zero, w->shape.dims[0]) != centre) {
        Expr offset = expr_with(EXPR_SUB, expr_substitute(right.zero, &filter, 1), centre);
        total = expr_sub(total, expr_mul(offset, missing_sums(b, stored, left.zero, &w->shape,
                                                              &sums->shape, product)));
    }
    if (x->dtype == DTYPE_F32)
        total = expr_mul(expr_cast(total, DTYPE_F32),
                         expr_mul(left.scale, expr_substitute(right.scale, &filter, 1)));
    return build_map(b, &sums->shape, total);
}

Value *build_integer_sums(Builder *b, Tuned tuned, Value *x, Expr zero, Value *w,
                          const Shape *shape) {
    tuned.workload.op = tuned.workload.op->integer_form;
    tuned.workload.size[KEY_DTYPE] = x->dtype == DTYPE_U8 ? STORED_U8 : STORED_I8;
    tuned.workload.size[KEY_OUT] = OUT_I32;
    if (!tuned_is_valid(&tuned))
        return NULL;
    Expr numbers[QUANT_COUNT];
    for (int i = 0; i < QUANT_COUNT; i++)
        numbers[i] = i == QUANT_X_ZERO ? zero : expr_like(zero, 0);
    Value *quant = build_from_elements(b, DTYPE_F32, SHAPE(build_dim(b, QUANT_COUNT)), numbers);
    return build_tuned(b, &tuned, (Value *[]){x, w, quant}, 3, shape);
}
