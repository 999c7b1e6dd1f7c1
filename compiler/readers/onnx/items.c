/* Items, and how they come out of branches. A node that reads an Either is built once for each
 * option, in an If of its own, so the two meet again as soon as their ranks agree. */
#include "compiler/readers/onnx/items.h"

#include "compiler/graph/control.h"

Item *item_of(Value *value) {
    return value && value->dtype == DTYPE_NONE ? (Item *)value : NULL;
}

static Item *item_of_kind(Value *value, ItemKind kind) {
    Item *item = item_of(value);
    return item && item->kind == kind ? item : NULL;
}

Value *item_new(Builder *b, Item fields) {
    return interner_copy(b->interner, &fields, sizeof fields);
}

Value *item_from_sequence(Builder *b, Sequence sequence) {
    return b->error ? b->nothing : item_new(b, (Item){.kind = ITEM_SEQUENCE, .sequence = sequence});
}

Sequence item_sequence(Builder *b, Value *value) {
    if (item_of_kind(value, ITEM_EITHER))
        build_fail(b, HONE_UNSUPPORTED, "the kind or rank of a sequence depends on a branch");
    const Item *item = item_of_kind(value, ITEM_SEQUENCE);
    if (!build_expect(b, item, "a sequence is needed, and is not given") || !item)
        return (Sequence){0};
    if (item->misused)
        *item->misused = true;
    return item->sequence;
}

/* The lowest or the highest rank among the options. */
static int extreme_rank(Value *value, bool highest) {
    const Item *either = item_of_kind(value, ITEM_EITHER);
    if (!either)
        return value->shape.rank;
    int yes = extreme_rank(either->options[0], highest),
        no = extreme_rank(either->options[1], highest);
    return highest ? MAX(yes, no) : MIN(yes, no);
}

typedef struct {
    Value *tensor, *rank;
} Ranked;

static Ranked settle(Builder *b, Value *value, int rank) {
    const Item *item = item_of(value);
    if (!item) {
        Shape shape = value->shape;
        while (shape.rank < rank)
            shape_append(b, &shape, build_dim(b, 1));
        return (Ranked){build_alias(b, value, &shape),
                        build_scalar(b, DTYPE_I64, value->shape.rank)};
    }
    if (item->kind != ITEM_EITHER)
        return (Ranked){build_fail(b, HONE_UNSUPPORTED, "only a tensor is supported here, not %s",
                                   item->kind == ITEM_ABSENT ? "an empty optional" : "a sequence"),
                        b->nothing};
    Fork fork = fork_begin(b, item->test);
    Ranked sides[2];
    for (int side = 0; side < 2; side++) {
        fork_enter(&fork, side);
        sides[side] = settle(b, item->options[side], rank);
        fork_leave(&fork);
    }
    Ranked joined = {.tensor = fork_join(&fork, sides[0].tensor, sides[1].tensor)};
    joined.rank = fork_join(&fork, sides[0].rank, sides[1].rank);
    fork_end(&fork);
    return joined;
}

Value *item_output(Builder *b, Value *value, Dim *rank) {
    if (!item_of(value))
        return value;
    int highest = extreme_rank(value, true);
    Ranked settled = settle(b, value, highest);
    if (extreme_rank(value, false) < highest)
        *rank = build_bind(b, value_load(settled.rank));
    return settled.tensor;
}

Value *item_tensor(Builder *b, Value *value) {
    Dim rank = NULL;
    Value *tensor = item_output(b, value, &rank);
    return rank ? build_fail(b, HONE_UNSUPPORTED,
                             "the rank of a result of its body depends on a branch; fixing the "
                             "inputs with --shape may settle it")
                : tensor;
}

/* Tests of sizes are the same if their expressions are. */
static void *identity_of(Value *test) {
    return test->elements ? (void *)test->elements[0] : value_storage(test);
}

/* -1 if it is not known. */
static int side_taken(const Choices *choices, Value *test) {
    if (test->data)
        return condition_is_always(test, false);
    return GPOINTER_TO_INT(g_hash_table_lookup(choices->taken, identity_of(test))) - 1;
}

Value *choices_resolve(const Choices *choices, Value *value) {
    const Item *either = item_of_kind(value, ITEM_EITHER);
    int side = either ? side_taken(choices, either->test) : -1;
    return side < 0 ? value : choices_resolve(choices, either->options[side]);
}

static Value *join_on(Fork *fork, int side, Value *x) {
    return fork_join(fork, side ? NULL : x, side ? x : NULL);
}

/* What one side made, for use after the If in the runs that took that side. */
static Value *bring_out(Fork *fork, int side, Value *value) {
    const Item *item = item_of(value);
    if (!item)
        return join_on(fork, side, value);
    Item out = {.kind = item->kind};
    if (item->kind == ITEM_EITHER) {
        out.test = join_on(fork, side, item->test);
        for (int i = 0; i < 2; i++)
            out.options[i] = bring_out(fork, side, item->options[i]);
    } else if (item->kind == ITEM_SEQUENCE) {
        Sequence s = item_sequence(fork->b, value);
        out.sequence = sequence_of(fork->b, s.parts, s.count);
        for (int i = 0; i < s.count; i++)
            out.sequence.parts[i] = join_on(fork, side, s.parts[i]);
        out.sequence.stack = s.stack ? join_on(fork, side, s.stack) : NULL;
        for (int axis = 0; axis < MAX_RANK; axis++)
            out.sequence.sizes[axis] = s.sizes[axis] ? join_on(fork, side, s.sizes[axis]) : NULL;
    }
    return item_new(fork->b, out);
}

static bool are_like_lists(const Sequence *yes, const Sequence *no) {
    bool alike = !yes->stack && !no->stack && yes->count == no->count;
    for (int i = 0; alike && i < yes->count; i++)
        alike = yes->parts[i]->shape.rank == no->parts[i]->shape.rank;
    return alike;
}

/* Makes stacks of the two that have sizes along the same axes. One may be blank. */
static void stack_alike(Fork *fork, Sequence sides[2]) {
    int first = sequence_is_blank(&sides[0]);
    unsigned ragged = 0;
    for (int turn = first; turn < first + 4; turn++) {
        Sequence *s = &sides[turn % 2];
        fork_enter(fork, turn % 2);
        if (sequence_is_blank(s))
            *s = sequence_empty_like(fork->b, sides[first].stack, fork->first_symbol);
        *s = sequence_stacked(fork->b, s, ragged);
        ragged |= sequence_ragged_axes(s);
        fork_leave(fork);
    }
}

/* NULL if their ranks differ. */
static Value *join_sequences(Fork *fork, Sequence yes, Sequence no) {
    if (are_like_lists(&yes, &no)) {
        Sequence list = sequence_of(fork->b, yes.parts, yes.count);
        for (int i = 0; i < yes.count; i++)
            list.parts[i] = fork_join(fork, yes.parts[i], no.parts[i]);
        return item_from_sequence(fork->b, list);
    }
    int rank = sequence_rank(sequence_is_blank(&yes) ? &no : &yes);
    if (rank < 0 || (!sequence_is_blank(&no) && sequence_rank(&no) != rank))
        return NULL;
    Sequence sides[] = {yes, no}, joined = {0};
    stack_alike(fork, sides);
    joined.stack = fork_join(fork, sides[0].stack, sides[1].stack);
    for (int axis = 0; axis < rank; axis++)
        if (sides[0].sizes[axis])
            joined.sizes[axis] = fork_join(fork, sides[0].sizes[axis], sides[1].sizes[axis]);
    return item_from_sequence(fork->b, joined);
}

/* The length of such a list may become a rank. */
static bool is_list_of_sizes(const Value *x) {
    return x->dtype == DTYPE_I64 && x->shape.rank == 1 && (x->data || x->elements) &&
           x->shape.dims[0]->high <= MAX_RANK;
}

static bool fit_one_tensor(const Value *yes, const Value *no) {
    return yes->shape.rank == no->shape.rank && (!is_list_of_sizes(yes) || !is_list_of_sizes(no) ||
                                                 shape_equal(&yes->shape, &no->shape));
}

static Value *join(Fork *fork, Value *yes, Value *no) {
    Builder *b = fork->b;
    if (b->error || (!yes && !no))
        return b->error ? b->nothing : NULL;
    if (!yes || !no)
        return bring_out(fork, !yes, yes ?: no);
    if (yes == no && item_of(yes))
        return yes;
    Value *joined = NULL;
    if (item_of_kind(yes, ITEM_SEQUENCE) && item_of_kind(no, ITEM_SEQUENCE))
        joined = join_sequences(fork, item_sequence(b, yes), item_sequence(b, no));
    else if (!item_of(yes) && !item_of(no) && (yes->dtype != no->dtype || fit_one_tensor(yes, no)))
        joined = fork_join(fork, yes, no);
    if (joined)
        return joined;
    Item either = {.kind = ITEM_EITHER, .test = fork->test, .options = {bring_out(fork, 0, yes)}};
    either.options[1] = bring_out(fork, 1, no);
    return item_new(b, either);
}

void build_choice(Builder *b, Choices *choices, Value *condition, BranchBuilder *branch,
                  void *context, int count, Value **outputs) {
    const char *name = b->name;
    Value *test = build_condition(b, condition);
    int known = side_taken(choices, test);
    if (known >= 0) {
        branch(b, known == 0, outputs, context);
        b->name = name;
        return;
    }
    g_autofree Value **results = g_new0(Value *, 2 * count + 1);
    Fork fork = fork_begin(b, test);
    for (int side = 0; side < 2 && !b->error; side++) {
        g_hash_table_insert(choices->taken, identity_of(test), GINT_TO_POINTER(side + 1));
        fork_enter(&fork, side);
        branch(b, side == 0, results + (side ? count : 0), context);
        fork_leave(&fork);
        if (!choices->malformed)
            fork_defer_error(&fork, side);
    }
    g_hash_table_remove(choices->taken, identity_of(test));
    for (int i = 0; i < count; i++)
        outputs[i] = join(&fork, fork.misfits[0] ? NULL : results[i],
                          fork.misfits[1] ? NULL : results[count + i]);
    fork_end(&fork);
}
