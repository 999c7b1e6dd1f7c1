/* Loops that carry sequences. One that every trip only appends to is gathered as a scan. Any other
 * is carried as a stack, which each change copies. Only reading the body tells which, and what the
 * stack needs, so the loop is built again whenever the body shows the guess to be wrong. */
#include "compiler/graph/control.h"
#include "compiler/readers/onnx/items.h"

typedef enum { AS_TENSOR, AS_SCAN, AS_STACK } Passage;

typedef struct {
    Passage passage;
    bool misused;
    const Value *like; /* a stack of the body's, for one that starts blank */
    unsigned ragged;
    Sequence first;
} Carried;

typedef struct {
    const LoopSpec *spec;
    Carried *carried;
    int first_inner;
    bool again;
} ItemLoop;

static void flatten(const Sequence *s, GPtrArray *values) {
    if (s->stack)
        g_ptr_array_add(values, s->stack);
    for (int axis = 0; axis < MAX_RANK; axis++)
        if (s->sizes[axis])
            g_ptr_array_add(values, s->sizes[axis]);
}

/* Takes a tensor or a stack from the values at `*next`. */
static Value *unflatten(Builder *b, const Carried *c, Value *const **next) {
    if (c->passage == AS_TENSOR)
        return *(*next)++;
    Sequence s = {.stack = c->first.stack ? *(*next)++ : NULL};
    for (int axis = 0; axis < MAX_RANK; axis++)
        if (c->first.sizes[axis])
            s.sizes[axis] = build_alias(b, *(*next)++, SHAPE(sequence_length(b, &s)));
    return item_from_sequence(b, s);
}

/* Whether the trip has appended tensors of one shape, the same in every trip, and no more. */
static bool suits_scan(const ItemLoop *loop, const Carried *c, Value *result) {
    const Item *item = item_of(result);
    if (!item || item->misused != &c->misused || item->sequence.count == 0)
        return false;
    const Shape *shape = &item->sequence.parts[0]->shape;
    bool suits = shape->rank + 2 <= MAX_RANK;
    for (int i = 1; i < item->sequence.count; i++)
        suits &= shape_equal(&item->sequence.parts[i]->shape, shape);
    for (int axis = 0; axis < shape->rank; axis++)
        suits &= !dim_is_inner(shape->dims[axis], loop->first_inner);
    return suits;
}

static void pass_stack(Builder *b, ItemLoop *loop, Carried *c, Value *result, GPtrArray *values) {
    Sequence next = item_sequence(b, result);
    if (b->error || (sequence_is_blank(&next) && !c->first.stack))
        return;
    if (sequence_is_blank(&next))
        next = sequence_empty_like(b, c->first.stack, INT32_MAX);
    next = sequence_stacked(b, &next, c->ragged);
    if (c->first.stack)
        build_expect_alike(b, c->first.stack, next.stack,
                           "the stacks of a loop's first and next sequences");
    loop->again |= !b->error && (!c->first.stack || sequence_ragged_axes(&next) & ~c->ragged);
    c->ragged |= sequence_ragged_axes(&next);
    c->like = c->like ?: next.stack;
    flatten(&next, values);
}

/* Lists the next carried values in `values`, and the scans of sequences in `scans`. */
static void pass_on(Builder *b, ItemLoop *loop, Value **results, GPtrArray *values,
                    GPtrArray *scans) {
    for (int i = 0; i < loop->spec->carried; i++) {
        Carried *c = &loop->carried[i];
        if (c->passage == AS_TENSOR)
            g_ptr_array_add(values, item_tensor(b, results[i]));
        else if (c->passage == AS_STACK)
            pass_stack(b, loop, c, results[i], values);
        else if (suits_scan(loop, c, results[i]))
            g_ptr_array_add(scans, sequence_stacked(b, &item_of(results[i])->sequence, 0).stack);
        else
            c->misused |= !b->error;
    }
    for (Carried *c = loop->carried; c < loop->carried + loop->spec->carried; c++)
        if (c->passage == AS_SCAN && c->misused) {
            c->passage = AS_STACK;
            loop->again = true;
        }
}

static void build_body(Builder *b, Dim counter, Value *const *flat, Value **flat_results,
                       void *context) {
    ItemLoop *loop = context;
    const LoopSpec *spec = loop->spec;
    g_autofree Value **arguments = g_new(Value *, spec->carried + 1);
    g_autofree Value **results = g_new0(Value *, 1 + spec->carried + spec->scans);
    for (int i = 0; i < spec->carried; i++) {
        Carried *c = &loop->carried[i];
        arguments[i] = c->passage == AS_SCAN
                           ? item_new(b, (Item){.kind = ITEM_SEQUENCE, .misused = &c->misused})
                           : unflatten(b, c, &flat);
    }
    spec->body(b, counter, arguments, results, spec->context);
    g_autoptr(GPtrArray) values = g_ptr_array_new();
    g_autoptr(GPtrArray) scans = g_ptr_array_new();
    g_ptr_array_add(values, item_tensor(b, results[0]));
    for (int i = 0; i < spec->scans; i++)
        g_ptr_array_add(scans, item_tensor(b, results[1 + spec->carried + i]));
    pass_on(b, loop, results + 1, values, scans);
    g_ptr_array_extend(values, scans, NULL, NULL);
    if (loop->again)
        build_fail(b, HONE_FAILED, "the loop must be built again");
    for (guint i = 0; i < values->len && !b->error; i++)
        flat_results[i] = values->pdata[i];
}

static void start_sequence(Builder *b, const ItemLoop *loop, Carried *c, Value *initial) {
    c->first = item_sequence(b, initial);
    if (c->passage == AS_SCAN || (sequence_is_blank(&c->first) && !c->like))
        return;
    if (sequence_is_blank(&c->first))
        c->first = sequence_empty_like(b, c->like, loop->first_inner);
    c->first = sequence_stacked(b, &c->first, c->ragged);
    c->ragged |= sequence_ragged_axes(&c->first);
}

/* The scan is [trips, tensors appended in each, their shape...]. */
static Value *gathered(Builder *b, const Sequence *first, Value *scan) {
    Dim count = shape_product(b->interner, &scan->shape, 0, 2);
    Shape shape = shape_splice(b, &scan->shape, 0, 2, SHAPE(count));
    return item_from_sequence(
        b, sequence_joined(b, first, &(Sequence){.stack = build_alias(b, scan, &shape)}));
}

static void try_loop(Builder *b, ItemLoop *loop, Value **outputs) {
    const LoopSpec *spec = loop->spec;
    g_autoptr(GPtrArray) initial = g_ptr_array_new();
    LoopSpec flat = {spec->trips, spec->condition, NULL, 0, spec->scans, build_body, loop};
    for (int i = 0; i < spec->carried; i++) {
        Carried *c = &loop->carried[i];
        if (c->passage == AS_TENSOR)
            g_ptr_array_add(initial, item_tensor(b, spec->initial[i]));
        else
            start_sequence(b, loop, c, spec->initial[i]);
        if (c->passage == AS_STACK)
            flatten(&c->first, initial);
        flat.scans += c->passage == AS_SCAN;
    }
    flat.initial = (Value **)initial->pdata;
    flat.carried = (int)initial->len;
    g_autofree Value **results = g_new(Value *, flat.carried + flat.scans + 1);
    build_loop(b, &flat, results);
    Value *const *next = results, *const *scan = results + flat.carried;
    for (int i = 0; i < spec->scans; i++)
        outputs[spec->carried + i] = *scan++;
    for (int i = 0; i < spec->carried; i++) {
        const Carried *c = &loop->carried[i];
        outputs[i] = b->error                ? b->nothing
                     : c->passage == AS_SCAN ? gathered(b, &c->first, *scan++)
                                             : unflatten(b, c, &next);
    }
}

void build_item_loop(Builder *b, const LoopSpec *spec, Value **outputs) {
    g_autofree Carried *carried = g_new0(Carried, spec->carried + 1);
    for (int i = 0; i < spec->carried; i++) {
        const Item *item = item_of(spec->initial[i]);
        carried[i].passage = item && item->kind == ITEM_SEQUENCE ? AS_SCAN : AS_TENSOR;
    }
    ItemLoop loop = {spec, carried, interner_symbol_count(b->interner), false};
    guint nodes = b->region->nodes->len;
    for (try_loop(b, &loop, outputs); loop.again; try_loop(b, &loop, outputs)) {
        loop.again = false;
        g_clear_error(&b->error);
        g_ptr_array_set_size(b->region->nodes, (int)nodes);
    }
}
