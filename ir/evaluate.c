/* An expression becomes a list of steps, each run over a block of points at a time. Both arms of a
 * guard are computed, which is safe because loads are bounded here and every operation is total. */
#include "ir/evaluate.h"

#include "ir/scalar.h"

#include <math.h>
#include <string.h>

enum { BLOCK = 128 };

typedef struct Step Step;
struct Step {
    Expr x;
    const Step *args[3]; /* of a load: its offset */
    Scalar lanes[BLOCK];
    bool failed[BLOCK];
};

typedef struct {
    GPtrArray *steps;
    GHashTable *by_expr;
    const Step *result;
    int axis_count;
    int64_t extents[MAX_AXES], position[MAX_AXES];
    int64_t axes[MAX_AXES][BLOCK];
    Scalar totals[BLOCK];
    bool failed;
} Tape;

static const Step *add_step(Tape *tape, Expr x) {
    Step *step = g_hash_table_lookup(tape->by_expr, x);
    if (step)
        return step;
    step = g_new0(Step, 1);
    step->x = x;
    if (x->op == EXPR_LOAD)
        step->args[0] = add_step(tape, load_offset(x));
    for (int i = 0; x->op != EXPR_LOAD && i < x->count; i++)
        step->args[i] = add_step(tape, x->args[i]);
    for (int lane = 0; lane < BLOCK; lane++)
        step->lanes[lane] = x->constant;
    g_hash_table_insert(tape->by_expr, (void *)x, step);
    g_ptr_array_add(tape->steps, step);
    return step;
}

static Tape *tape_new(Expr x, const Shape *shape, const Shape *domain) {
    Tape *tape = g_new0(Tape, 1);
    tape->steps = g_ptr_array_new_with_free_func(g_free);
    tape->by_expr = g_hash_table_new(NULL, NULL);
    tape->result = add_step(tape, x);
    tape->axis_count = shape->rank + domain->rank;
    shape_is_static(shape, tape->extents);
    shape_is_static(domain, tape->extents + shape->rank);
    return tape;
}

static void tape_free(Tape *tape) {
    g_ptr_array_unref(tape->steps);
    g_hash_table_unref(tape->by_expr);
    g_free(tape);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tape, tape_free)

static void run_load(Step *step, int count) {
    const Value *value = step->x->value;
    uint64_t size = g_bytes_get_size(value->bytes) / dtype_info(value->dtype)->size;
    for (int lane = 0; lane < count; lane++) {
        int64_t offset = step->args[0]->lanes[lane].integer;
        step->lanes[lane] =
            (uint64_t)offset < size ? scalar_load(value->dtype, value->data, offset) : (Scalar){0};
    }
}

static Scalar run_lane(const Tape *tape, const Step *step, int lane) {
    Expr x = step->x;
    if (x->count == 0)
        return x->op == EXPR_AXIS ? (Scalar){tape->axes[x->number][lane]} : tape->totals[lane];
    Scalar first = step->args[0]->lanes[lane];
    DType dtype = x->args[0]->dtype;
    if (x->count == 1)
        return x->op == EXPR_CAST ? scalar_cast(dtype, x->dtype, first)
                                  : scalar_unary(x->op, dtype, first);
    if (x->op == EXPR_CHECK)
        return first.integer ? step->args[1]->lanes[lane] : (Scalar){0};
    return x->count == 3 ? step->args[first.integer ? 1 : 2]->lanes[lane]
                         : scalar_binary(x->op, dtype, first, step->args[1]->lanes[lane]);
}

static bool lane_failed(const Step *step, int lane) {
    bool holds = step->args[0]->lanes[lane].integer, failed = step->x->op == EXPR_CHECK && !holds;
    for (int i = 0; i < 3 && step->args[i]; i++)
        if (step->x->op != EXPR_GUARD || i != (holds ? 2 : 1))
            failed |= step->args[i]->failed[lane];
    return failed;
}

/* Evaluates the next `count` points in row-major order. */
static const Scalar *tape_advance(Tape *tape, int count) {
    for (int lane = 0; lane < count; lane++) {
        for (int axis = 0; axis < tape->axis_count; axis++)
            tape->axes[axis][lane] = tape->position[axis];
        for (int axis = tape->axis_count; axis-- && ++tape->position[axis] == tape->extents[axis];)
            tape->position[axis] = 0;
    }
    for (guint i = 0; i < tape->steps->len; i++) {
        Step *step = tape->steps->pdata[i];
        if (step->x->op == EXPR_LOAD)
            run_load(step, count);
        else if (step->x->op != EXPR_CONST)
            for (int lane = 0; lane < count; lane++)
                step->lanes[lane] = run_lane(tape, step, lane);
        for (int lane = 0; (step->x->uses & USES_CHECK) && lane < count; lane++)
            step->failed[lane] = lane_failed(step, lane);
    }
    for (int lane = 0; lane < count; lane++)
        tape->failed |= tape->result->failed[lane];
    return tape->result->lanes;
}

static bool tape_goes_on(Tape *tape) {
    tape->failed |= interner_interrupted(tape->result->x->interner);
    return !tape->failed;
}

static void store_block(Tape *tape, void *output, int64_t first, int count) {
    const Scalar *lanes = tape_advance(tape, count);
    for (int lane = 0; lane < count; lane++)
        scalar_store(tape->result->x->dtype, output, first + lane, lanes[lane]);
}

/* A function of one byte, such as a change of zero point, is computed once for each value. */
static bool map_by_table(const Shape *shape, Expr body, int64_t count, void *output) {
    enum { VALUES = 256 };
    g_autoptr(GPtrArray) loads = expr_collect(body, EXPR_LOAD);
    Expr load = loads->len == 1 ? loads->pdata[0] : NULL;
    if (count <= VALUES || !load || (load->dtype != DTYPE_U8 && load->dtype != DTYPE_I8))
        return false;
    Expr function = expr_replace(body, load, expr_total(body->interner, load->dtype));
    if (function->uses & (USES_AXIS | USES_CHECK))
        return false;
    g_autofree uint8_t *bytes = g_try_malloc(count);
    if (!bytes || !copy_strided(shape, load, bytes))
        return false;
    g_autoptr(Tape) tape = tape_new(function, &(Shape){0}, &(Shape){0});
    _Alignas(Scalar) char table[VALUES * sizeof(Scalar)];
    for (int value = 0; value < VALUES; value++) {
        tape->totals[0] = scalar_normalise(load->dtype, (Scalar){value});
        store_block(tape, table, value, 1);
    }
    size_t size = dtype_info(body->dtype)->size;
    for (int64_t i = 0; i < count; i++)
        if (size == 1)
            ((char *)output)[i] = table[bytes[i]];
        else
            memcpy((char *)output + i * size, table + bytes[i] * size, size);
    return true;
}

bool evaluate_map(const Shape *shape, Expr body, void *output) {
    int64_t count = shape_count(body->interner, shape)->low;
    if (count == 0 || copy_strided(shape, body, output) || map_by_table(shape, body, count, output))
        return true;
    g_autoptr(Tape) tape = tape_new(body, shape, &(Shape){0});
    for (int64_t first = 0; first < count && tape_goes_on(tape); first += BLOCK)
        store_block(tape, output, first, (int)MIN(BLOCK, count - first));
    return !tape->failed;
}

static bool beats(Reducer reducer, DType dtype, Scalar x, Scalar best) {
    bool last = reducer >= REDUCE_ARGMIN_LAST;
    if (dtype_is_float(dtype) && (isnan(x.real) || isnan(best.real)))
        return isnan(x.real) && (last || !isnan(best.real));
    bool least = reducer == REDUCE_ARGMIN || reducer == REDUCE_ARGMIN_LAST;
    return scalar_binary(last ? EXPR_LE : EXPR_LT, dtype, least ? x : best, least ? best : x)
        .integer;
}

static Scalar reduce_next(const Nest *nest, Tape *terms, int64_t count, Scalar total) {
    /* Sums of floats are kept in double, so that their length costs no accuracy. */
    DType dtype = dtype_is_float(nest->body->dtype) ? DTYPE_F64 : nest->body->dtype;
    Scalar best = {0};
    for (int64_t first = 0; first < count && tape_goes_on(terms); first += BLOCK) {
        int width = (int)MIN(BLOCK, count - first);
        const Scalar *lanes = tape_advance(terms, width);
        for (int lane = 0; lane < width; lane++)
            if (nest->reducer <= REDUCE_MAX) {
                total = scalar_binary(reducer_op(nest->reducer), dtype, total, lanes[lane]);
            } else if (first + lane == 0 || beats(nest->reducer, dtype, lanes[lane], best)) {
                best = lanes[lane];
                total.integer = first + lane;
            }
    }
    return total;
}

bool evaluate_reduce(const Nest *nest, void *output) {
    const Shape *shape = &nest->shape;
    g_autoptr(Tape) terms = tape_new(nest->body, shape, &nest->domain);
    g_autoptr(Tape) finish = tape_new(nest->finish, shape, &(Shape){0});
    int64_t count = shape_count(nest->interner, shape)->low;
    int64_t length = shape_count(nest->interner, &nest->domain)->low;
    Scalar empty = nest->reducer <= REDUCE_MAX ? nest_identity(nest)->constant : (Scalar){0};
    for (int64_t first = 0; first < count && tape_goes_on(terms); first += BLOCK) {
        int width = (int)MIN(BLOCK, count - first);
        for (int lane = 0; lane < width; lane++)
            finish->totals[lane] = reduce_next(nest, terms, length, empty);
        store_block(finish, output, first, width);
    }
    return !terms->failed && !finish->failed;
}

bool evaluate_scatter(const Nest *nest, const Value *start, void *output) {
    memcpy(output, start->data, g_bytes_get_size(start->bytes));
    g_autoptr(Tape) targets = tape_new(nest->target, &nest->domain, &(Shape){0});
    g_autoptr(Tape) updates = tape_new(nest->body, &nest->domain, &(Shape){0});
    int64_t count = shape_count(nest->interner, &nest->domain)->low;
    for (int64_t point = 0; point < count && tape_goes_on(targets); point++) {
        int64_t target = tape_advance(targets, 1)->integer;
        Scalar update = *tape_advance(updates, 1);
        if (target < 0)
            continue;
        if (nest->reducer != REDUCE_REPLACE)
            update = scalar_binary(reducer_op(nest->reducer), start->dtype,
                                   scalar_load(start->dtype, output, target), update);
        scalar_store(start->dtype, output, target, update);
    }
    return !targets->failed && !updates->failed;
}
