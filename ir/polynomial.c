/* i64 expressions as sums of products of atoms, where an atom is anything but a constant, a sum or
 * a product. The normal form lists the terms in graded lexicographic order, the constant last. */
#include "ir/intern.h"

#include <string.h>

enum { MAX_DEGREE = 8, MAX_TERMS = 32, MAX_STEPS = 256, PROOF_DEPTH = 10 };

typedef struct {
    int64_t coefficient;
    int degree;
    Expr atoms[MAX_DEGREE]; /* by rising id */
} Term;

typedef struct {
    int count;
    Term terms[MAX_TERMS];
} Polynomial;

static int compare_terms(const Term *x, const Term *y) {
    if (x->degree != y->degree)
        return y->degree - x->degree;
    for (int i = 0; i < x->degree; i++)
        if (x->atoms[i] != y->atoms[i])
            return x->atoms[i]->id - y->atoms[i]->id;
    return 0;
}

/* This and the functions below return false when a result is too large to hold. */
static bool add_term(Polynomial *sum, const Term *term) {
    int at = 0;
    while (at < sum->count && compare_terms(&sum->terms[at], term) < 0)
        at++;
    Term *place = &sum->terms[at];
    if (at < sum->count && compare_terms(place, term) == 0) {
        if (__builtin_add_overflow(place->coefficient, term->coefficient, &place->coefficient))
            return false;
        if (place->coefficient == 0)
            memmove(place, place + 1, (--sum->count - at) * sizeof *place);
    } else if (term->coefficient != 0) {
        if (sum->count == MAX_TERMS)
            return false;
        memmove(place + 1, place, (sum->count++ - at) * sizeof *place);
        *place = *term;
    }
    return true;
}

static bool multiply_terms(const Term *x, const Term *y, Term *product) {
    product->degree = x->degree + y->degree;
    if (product->degree > MAX_DEGREE)
        return false;
    for (int i = 0, j = 0; i + j < product->degree;) {
        bool left = j == y->degree || (i < x->degree && x->atoms[i]->id < y->atoms[j]->id);
        product->atoms[i + j] = left ? x->atoms[i] : y->atoms[j];
        i += left;
        j += !left;
    }
    return !__builtin_mul_overflow(x->coefficient, y->coefficient, &product->coefficient);
}

/* sum += factor * x */
static bool accumulate(Polynomial *sum, const Term *factor, Expr x, int *steps) {
    if (++*steps > MAX_STEPS)
        return false;
    if (x->op == EXPR_ADD)
        return accumulate(sum, factor, x->args[0], steps) &&
               accumulate(sum, factor, x->args[1], steps);
    if (x->op == EXPR_MUL) {
        Polynomial right;
        right.count = 0;
        bool fits = accumulate(&right, factor, x->args[1], steps);
        for (int i = 0; fits && i < right.count; i++)
            fits = accumulate(sum, &right.terms[i], x->args[0], steps);
        return fits;
    }
    Term own = x->op == EXPR_CONST ? (Term){x->constant.integer, 0, {0}} : (Term){1, 1, {x}};
    Term product;
    return multiply_terms(factor, &own, &product) && add_term(sum, &product);
}

static bool add_multiple(Polynomial *sum, int64_t factor, Expr x) {
    return accumulate(sum, &(Term){.coefficient = factor}, x, &(int){0});
}

static Expr raw(ExprOp op, Expr x, Expr y) {
    return x ? intern_operation(op, DTYPE_I64, 2, (Expr[]){x, y}, NULL) : y;
}

static Expr to_expr(Interner *interner, const Polynomial *p) {
    Expr sum = NULL;
    for (const Term *term = p->terms; term < p->terms + p->count; term++) {
        Expr product = NULL;
        for (int i = 0; i < term->degree; i++)
            product = raw(EXPR_MUL, product, term->atoms[i]);
        if (!product || term->coefficient != 1)
            product = raw(EXPR_MUL, product, expr_int(interner, term->coefficient));
        sum = raw(EXPR_ADD, sum, product);
    }
    return sum ? sum : expr_int(interner, 0);
}

Expr polynomial_combine(ExprOp op, Expr x, Expr y) {
    Polynomial p;
    p.count = 0;
    bool fits = op == EXPR_MUL
                    ? add_multiple(&p, 1, raw(op, x, y))
                    : add_multiple(&p, 1, x) && add_multiple(&p, op == EXPR_SUB ? -1 : 1, y);
    if (fits)
        return to_expr(x->interner, &p);
    return op == EXPR_SUB ? raw(EXPR_ADD, x, raw(EXPR_MUL, y, expr_int(x->interner, -1)))
                          : raw(op, x, y);
}

/* Exact, except that of two constants it gives the floor. The divisor is positive. */
static bool divide_terms(const Term *x, const Term *divisor, Term *quotient) {
    int64_t rest = x->coefficient % divisor->coefficient;
    *quotient = (Term){.coefficient = x->coefficient / divisor->coefficient - (rest < 0)};
    int matched = 0;
    for (int i = 0; i < x->degree; i++)
        if (matched < divisor->degree && x->atoms[i] == divisor->atoms[matched])
            matched++;
        else
            quotient->atoms[quotient->degree++] = x->atoms[i];
    return matched == divisor->degree && (!rest || !x->degree) && quotient->coefficient != 0 &&
           quotient->coefficient != INT64_MIN;
}

bool polynomial_divide(Expr x, Expr divisor, Expr *quotient, Expr *remainder) {
    Polynomial rest = {0}, by = {0}, whole = {0};
    if (!add_multiple(&rest, 1, x) || !add_multiple(&by, 1, divisor) || by.count == 0 ||
        by.terms[0].coefficient < 0)
        return false;
    int steps = 0;
    for (int i = 0; i < rest.count; i++) {
        Term part;
        if (!divide_terms(&rest.terms[i], &by.terms[0], &part))
            continue;
        if (!add_term(&whole, &part))
            return false;
        part.coefficient = -part.coefficient;
        if (!accumulate(&rest, &part, divisor, &steps))
            return false;
        i = -1;
    }
    *quotient = to_expr(x->interner, &whole);
    *remainder = to_expr(x->interner, &rest);
    return true;
}

/* What may stand in for an atom without raising a term in which it counts up, or down. */
static int atom_limits(Expr atom, bool counts_up, Expr limits[2]) {
    if (atom->op == (counts_up ? EXPR_MAX : EXPR_MIN)) {
        limits[0] = atom->args[0];
        limits[1] = atom->args[1];
        return 2;
    }
    if (atom->op != EXPR_AXIS)
        return 0;
    limits[0] = counts_up ? expr_like(atom, 0) : dim_affine(atom->extent, 1, -1);
    return 1;
}

static bool without_atom(const Term *term, int skipped, Term *others) {
    *others = (Term){.coefficient = term->coefficient};
    bool never_negative = true;
    for (int i = 0; i < term->degree; i++)
        if (i != skipped) {
            others->atoms[others->degree++] = term->atoms[i];
            never_negative &= term->atoms[i]->low >= 0;
        }
    return never_negative;
}

static bool never_negative(Interner *interner, const Polynomial *p, int *budget);

static bool holds_with(Interner *interner, const Polynomial *p, int position, const Term *others,
                       Expr limit, int *budget) {
    Polynomial lower = *p;
    Term *term = &lower.terms[position];
    memmove(term, term + 1, (--lower.count - position) * sizeof *term);
    return accumulate(&lower, others, limit, &(int){0}) && never_negative(interner, &lower, budget);
}

static bool never_negative(Interner *interner, const Polynomial *p, int *budget) {
    if (to_expr(interner, p)->low >= 0)
        return true;
    if (--*budget < 0)
        return false;
    for (int position = 0; position < p->count; position++) {
        const Term *term = &p->terms[position];
        for (int i = 0; i < term->degree; i++) {
            Expr limits[2];
            Term others;
            int count = atom_limits(term->atoms[i], term->coefficient > 0, limits);
            if (count == 0 || !without_atom(term, i, &others))
                continue;
            return holds_with(interner, p, position, &others, limits[0], budget) ||
                   (count == 2 && holds_with(interner, p, position, &others, limits[1], budget));
        }
    }
    return false;
}

bool polynomial_proves(Expr x, int64_t gap, Expr y) {
    if (x->high <= INT64_MAX - gap && x->high + gap <= y->low)
        return true;
    if ((x->uses | y->uses) & USES_LOAD)
        return false;
    Polynomial slack;
    slack.count = 0;
    return add_multiple(&slack, 1, y) && add_multiple(&slack, -1, x) &&
           add_term(&slack, &(Term){.coefficient = -gap}) &&
           never_negative(x->interner, &slack, &(int){PROOF_DEPTH});
}

bool expr_strides(Expr offset, int count, Dim *strides, Dim *base) {
    Polynomial p = {0};
    if (!offset || (offset->uses & ~(USES_SYMBOL | USES_AXIS)) || !add_multiple(&p, 1, offset))
        return false;
    *base = expr_like(offset, 0);
    for (int axis = 0; axis < count; axis++)
        strides[axis] = *base;
    for (const Term *term = p.terms; term < p.terms + p.count; term++) {
        Dim *owner = base, size = expr_int(offset->interner, term->coefficient);
        for (int i = 0; i < term->degree; i++) {
            Expr atom = term->atoms[i];
            if (!atom->axes)
                size = expr_mul(size, atom);
            else if (atom->op == EXPR_AXIS && atom->number < count && owner == base)
                owner = &strides[atom->number];
            else
                return false;
        }
        *owner = expr_add(*owner, size);
    }
    return true;
}
