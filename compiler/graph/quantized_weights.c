/* Recognising a constant matrix that is dequantised, however that is spelled, and storing it in as
 * few bits as its codes need. Expressions are over the matrix's axes: the channel, then the term.
 */
#include "compiler/graph/strips.h"
#include "ir/evaluate.h"

#include <math.h>

enum { MOST_UNFOLDED = 64, MOST_OPERATIONS = 400 };

/* (code - zero) * scale + offset */
typedef struct {
    Expr code, zero, scale, offset;
} Formula;

static Expr load_constants(Expr x, void *budget) {
    if (x->op != EXPR_LOAD || x->value->data || *(int *)budget < 0)
        return x;
    Expr body = unfold(x);
    *(int *)budget = body == x || body->size > MOST_OPERATIONS ? -1 : *(int *)budget - 1;
    return expr_rewrite(body, load_constants, budget);
}

/* The same in terms of constants alone, or NULL. */
static Expr from_constants(Expr x) {
    int budget = MOST_UNFOLDED;
    x = expr_rewrite(x, load_constants, &budget);
    return budget < 0 || x->size > MOST_OPERATIONS || (x->uses & USES_SYMBOL) ? NULL : x;
}

static bool is_byte(Expr x) {
    return x->dtype == DTYPE_U8 || x->dtype == DTYPE_I8;
}

/* Goes through casts that keep a difference of bytes. Those to a half type may round a weight, by
 * no more than the half model rounds everything else. */
static Expr uncast(Expr x) {
    while (x->op == EXPR_CAST && dtype_info(x->dtype)->size > 1 &&
           (dtype_is_float(x->dtype) ||
            (dtype_info(x->dtype)->kind == KIND_SIGNED && !dtype_is_float(x->args[0]->dtype))))
        x = x->args[0];
    return x;
}

static bool match_code(Expr x, Formula *f) {
    f->code = uncast(x);
    return is_byte(f->code) && (f->code->axes & 2);
}

/* Whether x is `inner op other`, in either order if that is the same. */
static bool match_operation(Expr x, ExprOp op, bool (*inner)(Expr, Formula *), Formula *f,
                            Expr *other) {
    x = uncast(x);
    for (int side = 0; x->op == op && !is_byte(x) && side < (op == EXPR_SUB ? 1 : 2); side++) {
        if (inner(x->args[side], f)) {
            *other = expr_cast(x->args[!side], DTYPE_F32);
            return op == EXPR_SUB ? dtype_info(x->dtype)->kind != KIND_UNSIGNED
                                  : dtype_is_float(x->dtype);
        }
    }
    return false;
}

static bool match_shifted(Expr x, Formula *f) {
    f->zero = expr_number(x->interner, DTYPE_F32, 0);
    return match_code(x, f) || match_operation(x, EXPR_SUB, match_code, f, &f->zero);
}

static bool match_scaled(Expr x, Formula *f) {
    f->scale = expr_number(x->interner, DTYPE_F32, 1);
    return match_shifted(x, f) || match_operation(x, EXPR_MUL, match_shifted, f, &f->scale);
}

static bool match_formula(Expr x, Formula *f) {
    f->offset = expr_number(x->interner, DTYPE_F32, 0);
    return match_scaled(x, f) || match_operation(x, EXPR_ADD, match_scaled, f, &f->offset);
}

/* Over the channel and the group. If it still has a third axis, it varies within groups. */
static Expr by_group(Expr x, hone_strips form) {
    Interner *interner = x->interner;
    int64_t terms = hone_group_terms(form);
    Expr group = expr_axis(1, expr_int(interner, hone_group_count(form)));
    Expr term = expr_add(dim_affine(group, terms, 0), expr_axis(2, expr_int(interner, terms)));
    return expr_substitute(x, (Expr[]){expr_axis(0, expr_int(interner, form.columns)), term}, 2);
}

static bool has_groups(const Formula *f, hone_strips form) {
    return !((by_group(f->zero, form)->axes | by_group(f->scale, form)->axes |
              by_group(f->offset, form)->axes) &
             4);
}

/* A group's size is one of the divisors in the indices. */
static bool find_group_size(const Formula *f, hone_strips *form) {
    if (has_groups(f, *form))
        return true;
    g_autoptr(GPtrArray) divisions = expr_collect(
        expr_add(expr_mul(f->zero, f->scale), expr_add(f->scale, f->offset)), EXPR_FLOOR_DIV);
    for (guint i = 0; i < divisions->len; i++) {
        Expr divisor = ((Expr)divisions->pdata[i])->args[1];
        if (divisor->op != EXPR_CONST)
            continue;
        hone_strips tried = *form;
        tried.group = divisor->constant.integer;
        if (tried.group > form->group && tried.group % GROUP_GRAIN == 0 &&
            tried.group < form->depth && tried.group <= MAX_GROUP && has_groups(f, tried))
            *form = tried;
    }
    return form->group;
}

typedef struct {
    hone_strips form;
    uint8_t *codes;
    bool is_signed;
    float *zeros, *scales, *offsets; /* for each channel and group */
    int base;                        /* the code that is stored as 0 */
} Matrix;

static void matrix_clear(Matrix *m) {
    g_free(m->codes);
    g_free(m->zeros);
    g_free(m->scales);
    g_free(m->offsets);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Matrix, matrix_clear)

static int64_t group_total(const Matrix *m) {
    return m->form.columns * hone_group_count(m->form);
}

static int code_at(const Matrix *m, int64_t at) {
    return m->is_signed ? (int8_t)m->codes[at] : m->codes[at];
}

/* A number that is not finite would spread to its whole group's sum. */
static bool evaluate_groups(Builder *b, const Matrix *m, Expr x, float *numbers) {
    Shape shape = *SHAPE(build_dim(b, m->form.columns), build_dim(b, hone_group_count(m->form)));
    bool finite = evaluate_map(&shape, by_group(x, m->form), numbers);
    for (int64_t i = 0; finite && i < group_total(m); i++)
        finite = isfinite(numbers[i]);
    return finite;
}

static bool evaluate_matrix(Builder *b, const Shape *shape, const Formula *f, Matrix *m) {
    m->form = (hone_strips){.columns = shape->dims[0]->low, .depth = shape->dims[1]->low};
    if (!find_group_size(f, &m->form))
        return false;
    m->is_signed = f->code->dtype == DTYPE_I8;
    m->codes = g_try_malloc(m->form.columns * m->form.depth);
    m->zeros = g_new0(float, group_total(m));
    m->scales = g_new0(float, group_total(m));
    m->offsets = g_new0(float, group_total(m));
    return m->codes && evaluate_groups(b, m, f->zero, m->zeros) &&
           evaluate_groups(b, m, f->scale, m->scales) &&
           evaluate_groups(b, m, f->offset, m->offsets) && evaluate_map(shape, f->code, m->codes);
}

typedef struct {
    double low, high;
} Span;

static Span code_span(const Matrix *m) {
    int low = UINT8_MAX, high = INT8_MIN;
    for (int64_t i = 0, count = m->form.columns * m->form.depth; i < count; i++) {
        low = MIN(low, code_at(m, i));
        high = MAX(high, code_at(m, i));
    }
    return (Span){low, high};
}

/* Endless unless they are all whole numbers, with no offset. */
static Span zero_span(const Matrix *m) {
    Span span = {INFINITY, -INFINITY};
    for (int64_t i = 0; i < group_total(m); i++) {
        if (m->offsets[i] != 0 || m->zeros[i] != rintf(m->zeros[i]))
            return (Span){-INFINITY, INFINITY};
        span = (Span){fmin(span.low, m->zeros[i]), fmax(span.high, m->zeros[i])};
    }
    return span;
}

static void choose_integer_type(Matrix *m) {
    Span codes = code_span(m), zeros = zero_span(m);
    Span both = {fmin(codes.low, zeros.low), fmax(codes.high, zeros.high)};
    bool points = both.high - both.low <= UINT8_MAX;
    Span stored = points ? both : codes;
    double width = stored.high - stored.low;
    m->form.type = width < 4 ? WEIGHTS_U2 : width < 16 ? WEIGHTS_U4 : WEIGHTS_U8;
    int middle = 1 << (WEIGHT_BITS(m->form.type) - 1);
    bool centred = zeros.low == zeros.high && codes.low >= zeros.low - middle &&
                   codes.high < zeros.low + middle;
    m->form.zeros = centred ? ZEROS_MIDDLE : points ? ZEROS_POINTS : ZEROS_OFFSETS;
    m->base = (int)(centred ? zeros.low - middle : stored.low);
}

static void store_group(const Matrix *m, void *data, int64_t column, int64_t group) {
    int64_t at = column * hone_group_count(m->form) + group;
    double zero = (double)m->zeros[at] - m->base;
    *strips_scale(m->form, data, column, group) = m->scales[at];
    if (m->form.zeros == ZEROS_POINTS)
        *strips_zero(m->form, data, column, group) = (uint8_t)zero;
    if (m->form.zeros == ZEROS_OFFSETS)
        *strips_offset(m->form, data, column, group) =
            (float)(m->offsets[at] - zero * m->scales[at]);
}

static Strips store(Builder *b, const Matrix *m) {
    void *data = NULL;
    Strips strips = strips_new(b, m->form, &data);
    g_autofree uint32_t *codes = g_new(uint32_t, m->form.depth);
    for (int64_t column = 0; column < m->form.columns; column++) {
        for (int64_t k = 0; k < m->form.depth; k++)
            codes[k] = code_at(m, column * m->form.depth + k) - m->base;
        strips_put_codes(m->form, data, column, codes);
        for (int64_t group = 0; group < hone_group_count(m->form); group++)
            store_group(m, data, column, group);
    }
    return strips;
}

static bool is_suitable(const Builder *b, const Shape *shape) {
    int64_t sizes[MAX_RANK];
    return !b->error && shape->rank == 2 && shape_is_static(shape, sizes) &&
           suits_strips(sizes[0], sizes[1]);
}

bool strips_from_quantized(Builder *b, Value *w, Strips *strips) {
    bool suits = is_suitable(b, &w->shape) && dtype_is_float(w->dtype) && w->dtype != DTYPE_F64;
    Expr weight = suits ? from_constants(value_load(w)) : NULL;
    Formula formula;
    g_auto(Matrix) matrix = {0};
    if (!weight || !match_formula(weight, &formula) ||
        !evaluate_matrix(b, &w->shape, &formula, &matrix))
        return false;
    choose_integer_type(&matrix);
    *strips = store(b, &matrix);
    return true;
}

bool strips_from_table(Builder *b, const Shape *shape, int type, Expr code, Expr scale,
                       Strips *strips) {
    if (!is_suitable(b, shape))
        return false;
    Expr zero = expr_number(b->interner, DTYPE_F32, 0);
    Formula formula = {from_constants(code), zero, from_constants(scale), zero};
    g_auto(Matrix) matrix = {0};
    if (!formula.code || !formula.scale || !evaluate_matrix(b, shape, &formula, &matrix))
        return false;
    matrix.form.type = type;
    *strips = store(b, &matrix);
    return true;
}
