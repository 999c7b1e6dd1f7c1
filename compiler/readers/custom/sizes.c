/* A definition's sizes, from equations that are solved for one unknown at a time. */
#include "compiler/readers/custom/binding.h"

#include "ir/nest.h"

/* In order of precedence, after the arguments that name a size. */
typedef enum { FROM_NAME, FROM_INPUT, FROM_OPTION, FROM_RULE, FROM_OUTPUT, FROM_DEFAULT } Source;

typedef struct {
    Source source;
    Dim declared, actual; /* in the signature's terms, and in the graph's */
} Equation;

typedef struct {
    Binding *binding;
    GArray *equations;
    Source sources[MAX_KEYS];
} Solver;

Dim bound_dim(const Binding *binding, const Signature *signature, Dim dim) {
    Dim symbols[MAX_KEYS] = {0};
    for (int i = 0; i < signature->size_count; i++)
        if (signature->sizes[i].dim->op == EXPR_SYMBOL)
            symbols[signature->sizes[i].dim->number] = binding->sizes[i];
    return dim_translate(binding->b->interner, dim, symbols);
}

static KeySet sizes_in(const Signature *signature, Dim dim) {
    g_autoptr(GPtrArray) symbols = expr_collect(dim, EXPR_SYMBOL);
    KeySet keys = 0;
    for (int i = 0; i < signature->size_count; i++)
        if (g_ptr_array_find(symbols, signature->sizes[i].dim, NULL))
            keys |= KEY_BIT(i);
    return keys;
}

static KeySet unknown_sizes(const Binding *binding) {
    KeySet keys = 0;
    for (int i = 0; i < binding->open.size_count; i++)
        if (!binding->sizes[i])
            keys |= KEY_BIT(i);
    return keys;
}

static void add_equation(Solver *solver, Source source, Dim declared, Dim actual) {
    g_array_append_val(solver->equations, ((Equation){source, declared, actual}));
}

static void add_shapes(Solver *solver, int formal) {
    const Binding *binding = solver->binding;
    const Shape *shape = &binding->open.formals[formal].shape;
    const Value *value = binding->actuals[formal].value;
    const DeclaredInput *declared = declared_result(binding, formal);
    for (int axis = 0; axis < shape->rank; axis++) {
        if (value)
            add_equation(solver, FROM_INPUT, shape->dims[axis], value->shape.dims[axis]);
        if (declared && axis < declared->rank && declared->sizes[axis] >= 0)
            add_equation(solver, FROM_OUTPUT, shape->dims[axis],
                         build_dim(binding->b, declared->sizes[axis]));
    }
}

static GivenSize *given_size(const Binding *binding, int key) {
    const GArray *given = binding->op->given;
    for (guint i = 0; i < given->len; i++)
        if (g_str_equal(g_array_index(given, GivenSize, i).name, binding->open.sizes[key].name))
            return &g_array_index(given, GivenSize, i);
    return NULL;
}

static void add_size(Solver *solver, int key) {
    Builder *b = solver->binding->b;
    const FormalSize *size = &solver->binding->open.sizes[key];
    const GivenSize *given = given_size(solver->binding, key);
    if (given)
        add_equation(solver, FROM_OPTION, size->dim, build_dim(b, given->value));
    if (size->rule)
        add_equation(solver, FROM_RULE, expr_sub(size->dim, size->rule), build_dim(b, 0));
}

/* How far the declared side exceeds the actual one at that size; NULL unless a constant. */
static Dim excess_at(const Binding *binding, const Equation *equation, Dim size, int64_t value) {
    Dim declared = expr_replace(equation->declared, size, expr_int(size->interner, value));
    Dim excess = expr_sub(bound_dim(binding, &binding->open, declared), equation->actual);
    return excess->op == EXPR_CONST ? excess : NULL;
}

/* For an extent that grows in any other way, such as N * N: the only size that gives it. */
static Dim search(const Binding *binding, const Equation *equation, Dim size) {
    int64_t found = 1;
    for (int64_t step = 1; step > 0 && found <= MAX_DIM;) {
        Dim excess = excess_at(binding, equation, size, found + step);
        if (!excess)
            return NULL;
        found += excess->constant.integer <= 0 ? step : 0;
        step = excess->constant.integer <= 0 ? step * 2 : step / 2;
    }
    bool is_only = found == 1 || !expr_is(excess_at(binding, equation, size, found - 1), 0);
    return is_only && expr_is(excess_at(binding, equation, size, found), 0)
               ? build_dim(binding->b, found)
               : NULL;
}

static Dim solve_for(const Binding *binding, const Equation *equation, Dim size) {
    Dim start, slope = expr_slope(equation->declared, size, &start);
    if (!slope)
        return search(binding, equation, size);
    slope = bound_dim(binding, &binding->open, slope);
    Dim rest = expr_sub(equation->actual, bound_dim(binding, &binding->open, start));
    return expr_is(slope, 0)    ? NULL
           : expr_is(slope, -1) ? dim_affine(rest, -1, 0)
                                : expr_floor_div(rest, slope);
}

/* A constant is best, since the kernel is then built for it. */
static int complexity(Dim dim) {
    return dim->op == EXPR_CONST ? -1 : dim->size;
}

/* An exporter may state an output's size that held only for its example, so that decides nothing
 * which varies. */
static bool solve_one(Solver *solver, Source source) {
    Binding *binding = solver->binding;
    Dim best = NULL;
    int best_key = 0;
    for (guint i = 0; i < solver->equations->len; i++) {
        const Equation *equation = &g_array_index(solver->equations, Equation, i);
        KeySet unknown = sizes_in(&binding->open, equation->declared) & unknown_sizes(binding);
        if (equation->source != source || __builtin_popcount(unknown) != 1)
            continue;
        int key = __builtin_ctz(unknown);
        Dim solution = solve_for(binding, equation, binding->open.sizes[key].dim);
        if (solution && (source != FROM_OUTPUT || solution->op == EXPR_CONST) &&
            (!best || complexity(solution) < complexity(best))) {
            best = solution;
            best_key = key;
        }
    }
    if (best) {
        binding->sizes[best_key] = best;
        solver->sources[best_key] = source;
    }
    return best;
}

/* Gives those sizes their declared values where they have none, and solves for all that follows. */
static void settle(Solver *solver, KeySet keys) {
    Binding *binding = solver->binding;
    for (int i = 0; i < binding->open.size_count; i++) {
        const FormalSize *size = &binding->open.sizes[i];
        if (!(keys & KEY_BIT(i)) || binding->sizes[i] || size->rule)
            continue;
        binding->sizes[i] = build_dim(binding->b, size->value);
        solver->sources[i] = FROM_DEFAULT;
    }
    for (Source source = FROM_INPUT; source < FROM_DEFAULT;)
        source = solve_one(solver, source) ? FROM_INPUT : source + 1;
}

static KeySet sizes_of_outputs(const Signature *signature) {
    KeySet keys = 0;
    for (const Formal *formal = signature->formals;
         formal < signature->formals + signature->formal_count; formal++)
        for (int axis = 0; formal->role != ROLE_INPUT && axis < formal->shape.rank; axis++)
            keys |= sizes_in(signature, formal->shape.dims[axis]);
    return keys;
}

/* A kernel's `size ENTRIES = 48 * ROWS` is only a default where the node gives both. */
static void require_rule(const Solver *solver, int key) {
    const Binding *binding = solver->binding;
    const FormalSize *size = &binding->open.sizes[key];
    KeySet keys = sizes_in(&binding->open, size->rule) | KEY_BIT(key);
    bool is_default = true;
    for (int i = 0; i < binding->open.size_count; i++)
        is_default &= !(keys & KEY_BIT(i)) || solver->sources[i] < FROM_RULE;
    if (is_default || solver->sources[key] == FROM_NAME || given_size(binding, key))
        return;
    g_autofree char *rule = expr_format(size->rule);
    g_autofree char *value = expr_format(binding->sizes[key]);
    g_autofree char *message =
        g_strdup_printf("%s is %s here, but %s declares it as %s; give the sizes with --size",
                        size->name, value, binding->op->path, rule);
    build_require(binding->b,
                  expr_eq(binding->sizes[key], bound_dim(binding, &binding->open, size->rule)),
                  message);
}

void solve_sizes(Binding *binding) {
    const Signature *open = &binding->open;
    g_autoptr(GArray) equations = g_array_new(FALSE, FALSE, sizeof(Equation));
    Solver solver = {binding, equations, {FROM_NAME}};
    for (int i = 0; i < open->formal_count; i++)
        add_shapes(&solver, i);
    for (int i = 0; i < open->size_count; i++)
        add_size(&solver, i);
    settle(&solver, 0);
    /* In x[N + 2 * R] -> y[N], it is R that stays as declared. */
    settle(&solver, ~sizes_of_outputs(open));
    settle(&solver, ~(KeySet)0);
    for (int i = 0; i < open->size_count; i++) {
        GivenSize *given = given_size(binding, i);
        if (given && binding->sizes[i] == build_dim(binding->b, given->value))
            given->used = true;
        if (open->sizes[i].rule)
            require_rule(&solver, i);
    }
}
