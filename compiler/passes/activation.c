/* Recognising activations. Exporters order and group the same formula in many ways, so a candidate
 * is known by the nonlinear operations in it and by its values, rather than by its tree. */
#include "compiler/passes/rewrite.h"

#include <math.h>

enum { MAX_ACTIVATION_SIZE = 24 };

typedef struct {
    Expr x;
    int clamps, exponentials, erfs, tanhs, operations;
    bool foreign; /* it has something that no activation has */
} Signature;

static void note_operation(Expr e, void *context) {
    Signature *s = context;
    s->operations++;
    s->clamps += e->op == EXPR_MIN || e->op == EXPR_MAX;
    s->exponentials += e->op == EXPR_EXP || e->op == EXPR_SIGMOID;
    s->erfs += e->op == EXPR_ERF;
    s->tanhs += e->op == EXPR_TANH;
    bool known = e->op == EXPR_CONST || e->op == EXPR_NEG || e->op == EXPR_MIN ||
                 e->op == EXPR_MAX || e->op == EXPR_EXP || e->op == EXPR_SIGMOID ||
                 e->op == EXPR_ERF || e->op == EXPR_TANH ||
                 (e->op >= EXPR_ADD && e->op <= EXPR_DIV);
    s->foreign |= e != s->x && !known;
}

static Signature signature_of(Expr f, Expr x) {
    Signature signature = {.x = x};
    expr_walk(f, note_operation, &signature);
    return signature;
}

static double value_at(Expr f, Expr x, double point) {
    return expr_real(expr_replace(f, x, expr_like(x, point)));
}

/* Rounded constants may move a smooth function a little, but not at 0 or where it has settled. */
static bool agrees(Expr f, Expr reference, Expr x, bool exactly) {
    static const double POINTS[] = {0,   1e-6, 0.01, 0.3, 0.7, 1,   1.4, 1.9, 2.4, 2.9,
                                    3.1, 4,    5.9,  6.1, 9,   200, 1e5, 1e9, 1e12};
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(POINTS); i++) {
        double point = i % 2 ? -POINTS[i / 2] : POINTS[i / 2];
        double expected = value_at(reference, x, point);
        double slack = 2e-6 * (fabs(expected) + (fabs(point) < 10 ? fabs(point) : 0));
        if (!(fabs(value_at(f, x, point) - expected) <= (exactly || point == 0 ? 0 : slack)))
            return false;
    }
    return !exactly || value_at(f, x, INFINITY) == value_at(reference, x, INFINITY);
}

/* A model in f16 or bf16 holds GELU's constants rounded to that type. */
static Expr restore_constant(Expr x, G_GNUC_UNUSED void *context) {
    const double exact[] = {M_SQRT2, M_SQRT1_2, sqrt(M_2_PI), 0.044715, 0.044715 * sqrt(M_2_PI)};
    for (size_t i = 0; x->op == EXPR_CONST && i < G_N_ELEMENTS(exact); i++) {
        Expr number = expr_like(x, exact[i]);
        if (expr_real(x) == expr_real(expr_cast(number, DTYPE_F16)) ||
            expr_real(x) == expr_real(expr_cast(number, DTYPE_BF16)))
            return number;
    }
    return x;
}

static Activation identify(Expr f, Expr x) {
    Signature found = signature_of(f, x);
    if (found.foreign || found.operations > MAX_ACTIVATION_SIZE)
        return ACT_NONE;
    f = expr_rewrite(f, restore_constant, NULL);
    for (Activation act = ACT_RELU; act < ACT_LIMIT; act++) {
        Expr reference = expr_activation(act, x);
        Signature wanted = signature_of(reference, x);
        if (found.clamps == wanted.clamps && found.exponentials == wanted.exponentials &&
            found.erfs == wanted.erfs && found.tanhs == wanted.tanhs &&
            agrees(f, reference, x, act <= ACT_RELU6))
            return act;
    }
    return ACT_NONE;
}

/* Adds the users of x that are not there yet. False if they cannot all be part of an activation. */
static bool add_users(GPtrArray *reached, const Body *body, Expr x) {
    const GPtrArray *users = body_users(body, x);
    if (!users || users->len > MAX_ACTIVATION_SIZE)
        return false;
    for (guint i = 0; i < users->len; i++)
        if (!g_ptr_array_find(reached, users->pdata[i], NULL))
            g_ptr_array_add(reached, users->pdata[i]);
    return true;
}

static bool reads_only(Expr e, GPtrArray *reached) {
    for (int i = 0; i < e->count; i++)
        if (e->args[i]->uses && !g_ptr_array_find(reached, e->args[i], NULL))
            return false;
    return true;
}

static int oldest_first(const void *a, const void *b) {
    return (*(const Expr *)a)->id - (*(const Expr *)b)->id;
}

/* Climbs from x, arguments before their users. Where only one operation is left to visit, every use
 * of x passes through it. Larger candidates come later, and win: SiLU contains a sigmoid. */
Activation activation_around(const Body *body, Expr x, Expr *applied) {
    Expr variable = expr_total(x->interner, DTYPE_F32), e = x;
    Activation found = ACT_NONE;
    bool nonlinear = false;
    g_autoptr(GPtrArray) reached = g_ptr_array_new();
    g_ptr_array_add(reached, (void *)x);
    for (guint next = 1; next <= MAX_ACTIVATION_SIZE && add_users(reached, body, e); next++) {
        g_ptr_array_sort(reached, oldest_first);
        e = reached->pdata[next];
        if (!reads_only(e, reached))
            break;
        nonlinear |= e->op < EXPR_ADD || e->op > EXPR_DIV;
        if (!nonlinear || next + 1 < reached->len || e->dtype != DTYPE_F32)
            continue;
        Activation act = identify(expr_replace(e, x, variable), variable);
        if (act != ACT_NONE) {
            found = act;
            *applied = e;
        }
    }
    return found;
}
