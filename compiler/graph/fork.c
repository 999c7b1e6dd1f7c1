/* If: two regions, and the values that come out of them. */
#include "compiler/graph/control.h"

Fork fork_begin(Builder *b, Value *test) {
    return (Fork){.b = b,
                  .test = test,
                  .outer = b->region,
                  .regions = {build_region(b), build_region(b)},
                  .binds = g_ptr_array_new(),
                  .outputs = g_ptr_array_new(),
                  .name = b->name,
                  .first_symbol = interner_symbol_count(b->interner),
                  .first_value = (int)b->graph->values->len};
}

void fork_enter(Fork *fork, int side) {
    fork->b->region = fork->regions[side];
}

void fork_leave(Fork *fork) {
    fork->b->region = fork->outer;
    fork->b->name = fork->name;
}

void fork_defer_error(Fork *fork, int side) {
    Builder *b = fork->b;
    if (!g_error_matches(b->error, HONE_ERROR, HONE_INPUT))
        return;
    fork->misfits[side] = g_steal_pointer(&b->error);
    if (fork->misfits[!side]) {
        b->error = g_error_copy(fork->misfits[0]);
        return;
    }
    fork_enter(fork, side);
    g_ptr_array_set_size(b->region->nodes, 0);
    builder_append(b, (Node){.kind = NODE_CHECK,
                             .body = expr_number(b->interner, DTYPE_BOOL, false),
                             .message = interner_text(b->interner, fork->misfits[side]->message)});
    fork_leave(fork);
}

/* Gives the elements of a small tensor, if they are known outside the If. */
static bool list_elements(const Fork *fork, Value *x, Expr *elements) {
    int64_t count = 0;
    if (!(x->data || x->elements) || !dim_is_static(value_count(x), &count) || count > MAX_ELEMENTS)
        return false;
    for (int i = 0; i < count; i++)
        if (dim_is_inner(elements[i] = build_element(fork->b, x, i), fork->first_symbol))
            return false;
    return true;
}

/* A result that needs no If, or NULL. Lists of sizes stay known this way. */
static Value *join_outside(const Fork *fork, Value *yes, Value *no) {
    if (yes == no && (yes->data || yes->id < fork->first_value))
        return yes;
    Expr elements[MAX_ELEMENTS] = {0}, others[MAX_ELEMENTS] = {0};
    if (!shape_equal(&yes->shape, &no->shape) || !list_elements(fork, yes, elements) ||
        !list_elements(fork, no, others))
        return NULL;
    for (int i = 0; i < MAX_ELEMENTS && elements[i]; i++)
        elements[i] = expr_select(value_load(fork->test), elements[i], others[i]);
    return build_from_elements(fork->b, yes->dtype, &yes->shape, elements);
}

/* What a side gives for a result that only the other has. */
static Value *placeholder(Fork *fork, int side, const Value *other) {
    Builder *b = fork->b;
    Shape shape = other->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis]->low < 0 || dim_is_inner(shape.dims[axis], fork->first_symbol))
            shape.dims[axis] = build_dim(b, 0);
    fork_enter(fork, side);
    Value *zeros = build_map(b, &shape, expr_number(b->interner, other->dtype, 0));
    fork_leave(fork);
    return zeros;
}

/* Under the test batch == 1, the sizes 1 and batch are both batch. */
static Dim join_sizes(Fork *fork, Dim yes, Dim no) {
    Expr test = value_load(fork->test);
    bool fixes = test->op == EXPR_EQ && test->args[0]->op == EXPR_SYMBOL;
    bool same = yes == no || (fixes && yes == expr_replace(no, test->args[0], test->args[1]));
    return same && !dim_is_inner(no, fork->first_symbol) ? no
                                                         : build_bound_size(fork->b, fork->binds);
}

Value *fork_join(Fork *fork, Value *yes, Value *no) {
    Builder *b = fork->b;
    if (!build_expect_alike(b, yes ?: no, no ?: yes, "the results of the two branches") ||
        (!yes && !no))
        return b->nothing;
    Value *outside = join_outside(fork, yes ?: no, no ?: yes);
    if (outside)
        return outside;
    yes = yes ?: placeholder(fork, 0, no);
    no = no ?: placeholder(fork, 1, yes);
    if (b->error)
        return b->nothing;
    Shape shape = yes->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = join_sizes(fork, shape.dims[axis], no->shape.dims[axis]);
    Value *output = value_new(b->graph, yes->dtype, &shape);
    g_ptr_array_add(fork->regions[0]->results, yes);
    g_ptr_array_add(fork->regions[1]->results, no);
    g_ptr_array_add(fork->outputs, output);
    return output;
}

void fork_end(Fork *fork) {
    builder_append(fork->b, (Node){.kind = NODE_IF,
                                   .inputs = &fork->test,
                                   .operands = 1,
                                   .outputs = (Value **)fork->outputs->pdata,
                                   .output_count = (int)fork->outputs->len,
                                   .binds = (Dim *)fork->binds->pdata,
                                   .bind_count = (int)fork->binds->len,
                                   .regions = {fork->regions[0], fork->regions[1]}});
    g_ptr_array_unref(fork->binds);
    g_ptr_array_unref(fork->outputs);
    g_clear_error(&fork->misfits[0]);
    g_clear_error(&fork->misfits[1]);
}

void build_if(Builder *b, Value *condition, BranchBuilder *branch, void *context, int count,
              Value **outputs) {
    const char *name = b->name;
    Value *test = builder_ready(b, condition) ? build_condition(b, condition) : b->nothing;
    if (test->data) {
        branch(b, condition_is_always(test, true), outputs, context);
        b->name = name;
        return;
    }
    g_autofree Value **results = g_new0(Value *, 2 * count + 1);
    Fork fork = fork_begin(b, test);
    for (int side = 0; side < 2 && !b->error; side++) {
        fork_enter(&fork, side);
        branch(b, side == 0, results + (side ? count : 0), context);
        fork_leave(&fork);
    }
    builder_accepts(b, (const void *const *)results, 2 * count);
    for (int i = 0; i < count; i++)
        outputs[i] = fork_join(&fork, results[i], results[count + i]);
    fork_end(&fork);
}
