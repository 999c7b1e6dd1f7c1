#include "ir/formula/bounds.h"

#include "ir/intern.h"

enum { MOST_STEPS = 2000, MOST_FACTS = 64, MOST_SPLITS = 3, LARGEST_BOUND = 64 };
enum { USES_DATA = USES_LOAD | USES_TOTAL };

typedef struct {
    Prover *prover;
    bool with_facts;
    int64_t widest;
    int steps;
} Search;

static Bounds bounds_of(Search *search, Expr x);
static void assume(Search *search, Expr condition, bool holds, guint level);

/* A quotient q of a by d has 0 <= a - d * q < d, which polynomials do not know. */
static bool ordered_by_quotients(Dim x, int gap, Dim y) {
    g_autoptr(GPtrArray) quotients = expr_collect(expr_sub(y, x), EXPR_FLOOR_DIV);
    for (guint i = 0; i < MIN(quotients->len, 4); i++) {
        Expr quotient = quotients->pdata[i], divisor = quotient->args[1];
        Expr rest = expr_sub(quotient->args[0], expr_mul(quotient, divisor));
        Expr room = expr_sub(dim_affine(divisor, 1, -1), rest);
        if (divisor->low >= 1 && (polynomial_proves(expr_add(x, rest), gap, y) ||
                                  polynomial_proves(expr_add(x, room), gap, y)))
            return true;
    }
    return false;
}

static void note_extreme(Expr x, void *found) {
    if (x->op == EXPR_MIN || x->op == EXPR_MAX)
        *(Expr *)found = x;
}

/* A min or a max is one of its arguments, so what holds for both holds for it. */
static bool ordered_by_cases(Dim x, int gap, Dim y, int splits) {
    if (polynomial_proves(x, gap, y) || ordered_by_quotients(x, gap, y))
        return true;
    Expr extreme = NULL;
    expr_walk(splits ? expr_sub(y, x) : NULL, note_extreme, (void *)&extreme);
    for (int side = 0; extreme && side < 2; side++)
        if (!ordered_by_cases(expr_replace(x, extreme, extreme->args[side]), gap,
                              expr_replace(y, extreme, extreme->args[side]), splits - 1))
            return false;
    return extreme != NULL;
}

bool dims_ordered(Dim x, int gap, Dim y) {
    return x && y && ordered_by_cases(x, gap, y, MOST_SPLITS);
}

static bool at_least(Dim x, int64_t least) {
    return x && dims_ordered(expr_int(x->interner, least), 0, x);
}

static bool is_unsigned(Expr x) {
    return dtype_info(x->dtype)->kind <= KIND_UNSIGNED;
}

/* Of two bounds that both hold, the one that `op` picks. */
static Dim tighter(ExprOp op, Dim known, Dim other) {
    if (!known || !other)
        return known ? known : other;
    Dim both = expr_binary(op, known, other);
    return both->size > LARGEST_BOUND ? known : both;
}

/* A sum or product, unless constants overflow. */
static Dim combined(ExprOp op, Dim x, Dim y) {
    int64_t a, b, result;
    if (x && y && dim_is_static(x, &a) && dim_is_static(y, &b) &&
        (op == EXPR_ADD ? __builtin_add_overflow(a, b, &result)
                        : __builtin_mul_overflow(a, b, &result)))
        return NULL;
    return expr_binary(op, x, y);
}

static Dim shifted(Dim x, int by) {
    return combined(EXPR_ADD, x, expr_like(x, by));
}

static Bounds product_bounds(Bounds a, Bounds b) {
    if (a.low && a.low == a.high && b.low != b.high)
        return product_bounds(b, a);
    bool exact = b.low && b.low == b.high;
    if (exact && b.low->high < 0)
        return (Bounds){combined(EXPR_MUL, a.high, b.low), combined(EXPR_MUL, a.low, b.low)};
    if (at_least(b.low, 0) && (exact || at_least(a.low, 0)))
        return (Bounds){combined(EXPR_MUL, a.low, b.low), combined(EXPR_MUL, a.high, b.high)};
    return (Bounds){0};
}

/* With one side open, data could wrap around to the other. */
static Bounds arithmetic_bounds(Expr x, Bounds a, Bounds b) {
    Bounds result = x->op == EXPR_MUL ? product_bounds(a, b)
                                      : (Bounds){combined(EXPR_ADD, a.low, b.low),
                                                 combined(EXPR_ADD, a.high, b.high)};
    return x->dtype == DTYPE_I64 && result.low && result.high ? result : (Bounds){0};
}

static Bounds quotient_bounds(ExprOp op, Bounds a, Bounds b) {
    if (b.low != b.high || !at_least(b.low, 1))
        return at_least(a.low, 0) && at_least(b.low, 0) ? (Bounds){expr_like(a.low, 0), a.high}
                                                        : (Bounds){0};
    Dim high = expr_binary(op, a.high, b.low);
    return (Bounds){expr_binary(op, a.low, b.low),
                    at_least(a.low, 0) ? tighter(EXPR_MIN, high, a.high) : high};
}

static Bounds shift_bounds(Expr count, Bounds a) {
    if (count->op != EXPR_CONST || count->low < 0 || count->low > 62)
        return (Bounds){0};
    Dim divisor = expr_int(count->interner, (int64_t)1 << count->low);
    return quotient_bounds(EXPR_FLOOR_DIV, a, (Bounds){divisor, divisor});
}

static Bounds remainder_bounds(Expr x, Bounds a, Bounds b) {
    if (!at_least(b.low, 0) || !at_least(b.high, 1))
        return (Bounds){0};
    Dim high = shifted(b.high, -1);
    bool signless = x->op == EXPR_MOD || at_least(a.low, 0);
    return (Bounds){signless ? expr_like(high, 0) : dim_affine(high, -1, 0), high};
}

static Bounds mask_bounds(Bounds a, Bounds b) {
    Dim high =
        tighter(EXPR_MIN, at_least(a.low, 0) ? a.high : NULL, at_least(b.low, 0) ? b.high : NULL);
    return (Bounds){expr_like(high, 0), high};
}

static Bounds binary_bounds(Expr x, Bounds a, Bounds b) {
    switch (x->op) {
    case EXPR_ADD:
    case EXPR_MUL:
        return arithmetic_bounds(x, a, b);
    case EXPR_DIV:
    case EXPR_FLOOR_DIV:
        return quotient_bounds(x->op, a, b);
    case EXPR_SHR:
        return shift_bounds(x->args[1], a);
    case EXPR_REM:
    case EXPR_MOD:
        return remainder_bounds(x, a, b);
    case EXPR_AND:
        return mask_bounds(a, b);
    case EXPR_MIN:
        return (Bounds){expr_min(a.low, b.low), tighter(EXPR_MIN, a.high, b.high)};
    case EXPR_MAX:
        return (Bounds){tighter(EXPR_MAX, a.low, b.low), expr_max(a.high, b.high)};
    default:
        return (Bounds){0};
    }
}

static Bounds cast_bounds(Expr x, Bounds a) {
    if (x->dtype == DTYPE_I64 && (a.high || x->args[0]->dtype != DTYPE_U64))
        return a;
    if (!a.low || !a.high || x->dtype == DTYPE_BOOL || (is_unsigned(x) && !at_least(a.low, 0)))
        return (Bounds){0};
    if (a.low->low >= x->low && a.high->high <= x->high)
        return a;
    return is_unsigned(x) ? (Bounds){expr_like(a.low, 0), a.high} : (Bounds){0};
}

static Bounds magnitude_bounds(Expr x, Bounds a) {
    Dim high = expr_max(combined(EXPR_MUL, a.low, expr_like(a.low, -1)), a.high);
    return x->dtype == DTYPE_I64 ? (Bounds){expr_like(high, 0), high} : (Bounds){0};
}

static Bounds arm_bounds(Search *search, Expr choice, bool holds) {
    guint count = search->prover->facts->len;
    if (search->with_facts)
        assume(search, choice->args[0], holds, 0);
    Bounds bounds = bounds_of(search, choice->args[holds ? 1 : 2]);
    g_array_set_size(search->prover->facts, count);
    return bounds;
}

static Bounds structural_bounds(Search *search, Expr x) {
    if (x->op == EXPR_AXIS)
        return (Bounds){expr_like(x, 0), shifted(x->extent, -1)};
    if (x->op == EXPR_CAST)
        return cast_bounds(x, bounds_of(search, x->args[0]));
    if (x->op == EXPR_ABS)
        return magnitude_bounds(x, bounds_of(search, x->args[0]));
    if (x->op == EXPR_SELECT || x->op == EXPR_GUARD) {
        Bounds yes = arm_bounds(search, x, true), no = arm_bounds(search, x, false);
        return (Bounds){expr_min(yes.low, no.low), expr_max(yes.high, no.high)};
    }
    if (x->op < EXPR_ADD || x->op >= EXPR_EQ)
        return (Bounds){0};
    Bounds left = bounds_of(search, x->args[0]);
    return binary_bounds(x, left, bounds_of(search, x->args[1]));
}

/* Fills an open side from the range of the type. */
static Bounds with_type_bounds(const Search *search, Expr x, Bounds bounds) {
    if (!bounds.low && is_unsigned(x))
        bounds.low = expr_int(x->interner, 0);
    if (x->dtype == DTYPE_I64 || x->dtype == DTYPE_U64 || x->high > search->widest)
        return bounds;
    return (Bounds){bounds.low ? bounds.low : expr_int(x->interner, x->low),
                    bounds.high ? bounds.high : expr_int(x->interner, x->high)};
}

static bool may_wrap(Expr x) {
    return (x->uses & USES_DATA) && (x->low < INT64_MIN / 8 || x->high > INT64_MAX / 8);
}

static Bounds bounds_by_fact(Search *search, Expr x, const Fact *fact) {
    if (x == fact->less)
        return (Bounds){.high = shifted(bounds_of(search, fact->more).high, -fact->gap)};
    if (x == fact->more)
        return (Bounds){.low = shifted(bounds_of(search, fact->less).low, fact->gap)};
    bool related = (x->axes & (fact->less->axes | fact->more->axes)) ||
                   (x->uses & (fact->less->uses | fact->more->uses) & USES_DATA);
    if (!related || may_wrap(x) || may_wrap(fact->less) || may_wrap(fact->more))
        return (Bounds){0};
    Expr slack = dim_affine(expr_sub(fact->more, fact->less), 1, -fact->gap);
    Dim low = bounds_of(search, expr_sub(x, slack)).low;
    return (Bounds){low, bounds_of(search, expr_add(x, slack)).high};
}

static Bounds refined(Search *search, Expr x, Bounds bounds) {
    const GArray *facts = search->prover->facts;
    search->with_facts = false;
    for (guint i = 0; i < facts->len && search->steps > 0; i++) {
        Bounds other = bounds_by_fact(search, x, &g_array_index(facts, Fact, i));
        bounds.low = tighter(EXPR_MAX, bounds.low, other.low);
        bounds.high = tighter(EXPR_MIN, bounds.high, other.high);
    }
    search->with_facts = true;
    return bounds;
}

static Dim if_small(Dim bound) {
    return bound && bound->size <= 4 * LARGEST_BOUND ? bound : NULL;
}

static Bounds bounds_of(Search *search, Expr x) {
    if (is_dim(x))
        return (Bounds){x, x};
    if (dtype_is_float(x->dtype) || --search->steps < 0)
        return (Bounds){0};
    if (x->op == EXPR_CONST && (x->low >= 0 || !is_unsigned(x)))
        return bounds_of(search, expr_cast(x, DTYPE_I64));
    Bounds bounds = with_type_bounds(search, x, structural_bounds(search, x));
    bounds = (Bounds){if_small(bounds.low), if_small(bounds.high)};
    return search->with_facts && x->dtype == DTYPE_I64 ? refined(search, x, bounds) : bounds;
}

static Search search_begin(Prover *prover, bool with_facts, int64_t widest) {
    int steps = (int)CLAMP(prover->effort, 0, MOST_STEPS);
    prover->effort -= steps;
    return (Search){prover, with_facts, widest, steps};
}

static void search_end(const Search *search) {
    search->prover->effort += MAX(search->steps, 0);
}

Bounds prover_bounds(Prover *prover, Expr x, bool with_facts, int64_t widest) {
    Search search = search_begin(prover, with_facts, widest);
    Bounds bounds = bounds_of(&search, x);
    search_end(&search);
    return bounds;
}

static void add_fact(Search *search, Fact fact) {
    if (search->prover->facts->len < MOST_FACTS)
        g_array_append_val(search->prover->facts, fact);
}

/* Unequal numbers are in strict order if they are in order at all. */
static void assume_unequal(Search *search, Expr x, Expr y, guint level) {
    Bounds a = bounds_of(search, x), b = bounds_of(search, y);
    if (dims_ordered(a.high, 0, b.low))
        add_fact(search, (Fact){x, y, 1, level});
    else if (dims_ordered(b.high, 0, a.low))
        add_fact(search, (Fact){y, x, 1, level});
}

static void assume_comparison(Search *search, Expr condition, bool holds, guint level) {
    DType dtype = condition->args[0]->dtype;
    if (dtype_is_float(dtype) || dtype == DTYPE_U64)
        return;
    Expr x = expr_cast(condition->args[0], DTYPE_I64), y = expr_cast(condition->args[1], DTYPE_I64);
    bool strict = condition->op == EXPR_LT;
    if (condition->op != EXPR_EQ) {
        add_fact(search, holds ? (Fact){x, y, strict, level} : (Fact){y, x, !strict, level});
    } else if (holds) {
        add_fact(search, (Fact){x, y, 0, level});
        add_fact(search, (Fact){y, x, 0, level});
    } else {
        assume_unequal(search, x, y, level);
    }
}

static void assume(Search *search, Expr condition, bool holds, guint level) {
    const Expr *args = condition->args;
    ExprOp op = condition->op;
    if (--search->steps < 0)
        return;
    if (op == EXPR_NOT) {
        assume(search, args[0], !holds, level);
    } else if (op == (holds ? EXPR_AND : EXPR_OR)) {
        assume(search, args[0], holds, level);
        assume(search, args[1], holds, level);
    } else if (op == EXPR_EQ || op == EXPR_LT || op == EXPR_LE) {
        assume_comparison(search, condition, holds, level);
    } else if (op == EXPR_SELECT || op == EXPR_GUARD) {
        /* If one arm gives the opposite, the other was taken. */
        bool first = expr_is(args[2], !holds);
        if (first || expr_is(args[1], !holds)) {
            assume(search, args[0], first, level);
            assume(search, args[first ? 1 : 2], holds, level);
        }
    }
}

void prover_assume(Prover *prover, Expr condition, guint level) {
    Search search = search_begin(prover, true, MAX_DIM);
    assume(&search, condition, true, level);
    search_end(&search);
}

void prover_forget(Prover *prover, guint level) {
    GArray *facts = prover->facts;
    while (facts->len && g_array_index(facts, Fact, facts->len - 1).level >= level)
        g_array_set_size(facts, facts->len - 1);
}
