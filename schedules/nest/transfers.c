/* Loads and stores of vectors. */
#include "schedules/nest/lanes.h"
#include "schedules/nest/profile.h"

#include <stdlib.h>

enum { ADDRESS_FORM = 3, STUB_FORM };
enum { MOST_LANES = 64 };

/* Neighbours share a pointer, and differ by a constant that the instruction holds. */
const char *lanes_address(Lanes *lanes, Expr place) {
    Scope *scope = lanes->scope;
    Expr offset = place->args[0], shift = expr_like(offset, 0);
    if (offset->op == EXPR_ADD && offset->args[1]->op == EXPR_CONST) {
        shift = offset->args[1];
        offset = offset->args[0];
    }
    Expr base = expr_load(place->value, &offset);
    const char *pointer = scope_recall(scope, base, ADDRESS_FORM);
    if (!pointer) {
        const char *start = scope_value(scope, offset);
        pointer = scope_remember(scope, base, ADDRESS_FORM,
                                 code_format(scope->code, "p%d", scope->variables++));
        code_line(scope->code, "__auto_type %s = x%d + %s;", pointer, place->value->id, start);
    }
    return expr_is(shift, 0)
               ? pointer
               : code_format(scope->code, "%s + %s", pointer, scope_value(scope, shift));
}

static DType stored_as(DType dtype) {
    return dtype_is_half(dtype) ? DTYPE_U16 : dtype == DTYPE_BOOL ? DTYPE_U8 : dtype;
}

static const char *convert_halves(Lanes *lanes, const char *vector, DType dtype, bool loading) {
    Code *code = lanes->scope->code;
    const char *element = lanes_element(
        lanes, dtype, lanes_declare(lanes, loading ? DTYPE_U16 : dtype, vector), "lane");
    const char *result = lanes_variable(lanes, loading ? dtype : DTYPE_U16, "{0}");
    lanes_open_simd(lanes, lanes->scope);
    code_line(code, "%s[lane] = %s;", result,
              (loading ? c_loaded : c_stored)(code, dtype, element));
    scope_close(lanes->scope);
    return result;
}

static const char *from_stored(Lanes *lanes, DType dtype, const char *vector) {
    if (dtype_is_half(dtype))
        return convert_halves(lanes, vector, dtype, true);
    if (dtype != DTYPE_BOOL)
        return vector;
    return lanes_operation(lanes, EXPR_LT, DTYPE_U8, lanes_splat(lanes, DTYPE_U8, "0"), vector);
}

static const char *load_stored(Lanes *lanes, Expr load) {
    Code *code = lanes->scope->code;
    const char *type = lanes_type(lanes, stored_as(load->dtype));
    const char *address = lanes_address(lanes, load);
    return lanes->count ? code_format(code, "%s_load_part(%s, %s)", type, address,
                                      scope_value(lanes->scope, lanes->count))
                        : code_format(code, "%s_load(%s)", type, address);
}

static const char *load_run(Lanes *lanes, Expr load) {
    return from_stored(lanes, load->dtype, load_stored(lanes, load));
}

static Expr moved(Expr load, int64_t elements) {
    return expr_load(load->value, (Expr[]){dim_affine(load->args[0], 1, elements)});
}

/* Lane i gets lane picks[i] of the two vectors, side by side. */
static const char *shuffled(Lanes *lanes, DType dtype, const char *low, const char *high,
                            const int *picks) {
    Code *code = lanes->scope->code;
    const char *list = NULL;
    for (int lane = 0; lane < lanes->lanes; lane++)
        list = code_list(code, list, code_format(code, "%d", picks[lane]));
    return code_format(code, "HONE_SHUFFLE(%s, %s, %s, %s)",
                       lanes_type(lanes, lanes_mask_for(lanes, dtype)), low, high, list);
}

/* Picks the lanes from whole vectors that cover them, of which the last ends where they do. */
static const char *load_spread(Lanes *lanes, Expr load, int stride) {
    DType dtype = stored_as(load->dtype);
    int count = lanes->lanes, span = abs(stride) * (count - 1) + 1,
        first = MIN(stride, 0) * (count - 1);
    const char *result = lanes_declare(lanes, dtype, load_stored(lanes, moved(load, first)));
    for (int start = MIN(count, span - count), done = 0; done < span;
         start = MIN(done, span - count)) {
        int picks[MOST_LANES] = {0};
        for (int lane = 0; lane < count; lane++) {
            int at = lane * stride - first;
            picks[lane] = at >= start && at < start + count ? count + at - start
                          : !done && at < count             ? at
                                                            : lane;
        }
        const char *next =
            lanes_declare(lanes, dtype, load_stored(lanes, moved(load, first + start)));
        result = lanes_declare(lanes, dtype, shuffled(lanes, dtype, result, next, picks));
        done = start + count;
    }
    return from_stored(lanes, load->dtype, result);
}

/* Whether an index never grows by more than 1 from lane to lane. */
static bool creeps(const Lanes *lanes, Expr x) {
    if (x == lanes->axis)
        return true;
    if (x->op == EXPR_MOD)
        return !(x->args[1]->axes & lanes->axis->axes) && x->args[1]->low > 0 &&
               expr_is(expr_slope(x->args[0], lanes->axis, NULL), 1);
    if (x->op != EXPR_ADD && x->op != EXPR_MIN && x->op != EXPR_MAX)
        return false;
    bool left = x->args[0]->axes & lanes->axis->axes, right = x->args[1]->axes & lanes->axis->axes;
    return left != right && creeps(lanes, x->args[right]);
}

/* A clamped or wrapped index is contiguous in all but the vectors at the edges. */
static const char *load_clamped(Lanes *lanes, Expr load) {
    Scope *scope = lanes->scope;
    const char *result = lanes_variable(lanes, load->dtype, "{0}");
    Expr distance = expr_sub(lanes_last(lanes, load->args[0]), load->args[0]);
    Expr steps = expr_sub(lanes_last(lanes, lanes->axis), lanes->axis);
    scope_open(scope, "if (%s)", scope_value(scope, expr_eq(distance, steps)));
    code_line(scope->code, "%s = %s;", result, load_run(lanes, load));
    scope_else(scope);
    code_line(scope->code, "%s = %s;", result, lanes_one_by_one(lanes, load));
    scope_close(scope);
    return result;
}

/* How far the tile's other loads reach without a gap, in one direction. */
static int64_t reach(const Lanes *lanes, Expr load, int direction, int64_t most) {
    int64_t found = 0;
    for (int64_t step = 1; step < found + lanes->lanes && found < most; step++)
        found = g_hash_table_contains(lanes->loaded, moved(load, direction * step)) ? step : found;
    return found;
}

/* The vector after the first of a run of loads, of which the run covers so many lanes. */
static const char *following_vector(Lanes *lanes, Expr load, int64_t covered) {
    if (covered >= lanes->lanes)
        return lanes_value(lanes, load);
    const char *known = scope_recall(lanes->scope, load, STUB_FORM);
    Lanes stub = *lanes;
    stub.count = expr_int(load->interner, covered);
    return known
               ?: scope_remember(lanes->scope, load, STUB_FORM,
                                 lanes_declare(lanes, load->dtype, load_run(&stub, load)));
}

/* A load that straddles two of its run's vectors is shifted out of those; NULL for any other. */
static const char *load_by_shuffle(Lanes *lanes, Expr load) {
    int shift = (int)(reach(lanes, load, -1, INT64_MAX) % lanes->lanes);
    if (shift == 0)
        return NULL;
    const char *low = lanes_value(lanes, moved(load, -shift));
    const char *high = following_vector(lanes, moved(load, lanes->lanes - shift),
                                        shift + reach(lanes, load, 1, lanes->lanes));
    int picks[MOST_LANES] = {0};
    for (int lane = 0; lane < lanes->lanes; lane++)
        picks[lane] = shift + lane;
    return shuffled(lanes, load->dtype, low, high, picks);
}

static Expr stride_of(const Lanes *lanes, Expr place) {
    return place->args[0]->uses & USES_TOTAL ? NULL : expr_slope(place->args[0], lanes->axis, NULL);
}

const char *lanes_load(Lanes *lanes, Expr load) {
    Expr stride = stride_of(lanes, load);
    bool shuffles = lanes->loaded && g_hash_table_contains(lanes->loaded, load) &&
                    expr_is(stride, 1) && dtype_info(load->dtype)->size >= 4;
    const char *shifted = shuffles ? load_by_shuffle(lanes, load) : NULL;
    if (shifted)
        return shifted;
    if (expr_is(stride, 1))
        return load_run(lanes, load);
    if (!lanes->count && dim_is_static(stride, NULL) &&
        stride_is_shuffled(stride->low, lanes->lanes))
        return load_spread(lanes, load, (int)stride->low);
    if (!(load->uses & USES_TOTAL) && creeps(lanes, load->args[0]))
        return load_clamped(lanes, load);
    return lanes_one_by_one(lanes, load);
}

static void scatter(Lanes *lanes, Expr place, const char *vector) {
    Scope *scope = lanes->scope;
    const char *count = scope_value(scope, lanes->count ?: expr_like(lanes->axis, lanes->lanes));
    scope_open(scope, "for (int64_t lane = 0; lane < %s; lane++)", count);
    scope_remember(scope, lanes->lane, 0, "lane");
    Expr offset = expr_replace(place->args[0], lanes->axis, expr_add(lanes->axis, lanes->lane));
    code_line(scope->code, "x%d[%s] = %s[lane];", place->value->id, scope_value(scope, offset),
              vector);
    scope_close(scope);
}

void lanes_store(Lanes *lanes, Expr place, const char *vector) {
    Code *code = lanes->scope->code;
    if (dtype_is_half(place->dtype))
        vector = convert_halves(lanes, vector, place->dtype, false);
    if (place->dtype == DTYPE_BOOL)
        vector = lanes_declare(
            lanes, DTYPE_U8,
            lanes_convert(lanes, code_format(code, "(-%s)", vector), DTYPE_BOOL, DTYPE_U8));
    const char *type = lanes_type(lanes, stored_as(place->dtype));
    if (!expr_is(stride_of(lanes, place), 1))
        scatter(lanes, place, vector);
    else if (lanes->count)
        code_line(code, "%s_store_part(%s, %s, %s);", type, lanes_address(lanes, place), vector,
                  scope_value(lanes->scope, lanes->count));
    else
        code_line(code, "%s_store(%s, %s);", type, lanes_address(lanes, place), vector);
}
