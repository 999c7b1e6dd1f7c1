/* Layout. Transposes sink towards the outputs: a Map or Reduce that reads one reads its source
 * instead, computes in the source's order, and is followed by a transpose of its own. Where that
 * meets the transpose before the next convolution the two cancel, so a whole network runs with
 * channels last, whatever lies between its convolutions. */
#include "compiler/passes/rewrite.h"

bool is_transpose(const Node *node) {
    if (!node || node->kind != NODE_MAP || node->body->op != EXPR_LOAD)
        return false;
    for (int i = 0; i < node->body->count; i++)
        if (node->body->args[i]->op != EXPR_AXIS && !expr_is(node->body->args[i], 0))
            return false;
    return value_count(node->body->value) == value_count(node->outputs[0]);
}

typedef struct {
    Expr guide;     /* the load through a transpose that has the most axes */
    int fixed_axes; /* the most axes in a load whose present order is to be kept */
} Survey;

static int axis_count(Expr x) {
    return x ? __builtin_popcount(x->axes) : 0;
}

/* How an embedding's table is stored says nothing of the best order for its rows. */
static bool looks_up_constant(Expr load) {
    return load_offset(load)->uses & USES_LOAD && value_is_foldable(load->value);
}

static Expr read_source(Expr x, void *context) {
    Survey *survey = context;
    if (x->op != EXPR_LOAD)
        return x;
    if (!is_transpose(x->value->node)) {
        /* An image in the other order is the exception; a sequence in its own is the rule. */
        if (!value_is_foldable(x->value) && (!x->value->node || x->count < 4))
            survey->fixed_axes = MAX(survey->fixed_axes, axis_count(x));
        return x;
    }
    Expr source = unfold(x);
    if (source->op != EXPR_LOAD)
        return source;
    /* A table that is stored by columns keeps its transpose, which folds into one of rows. */
    if (looks_up_constant(source))
        return source->args[source->count - 1]->uses & USES_LOAD ? x : source;
    if (axis_count(source) > axis_count(survey->guide))
        survey->guide = source;
    return source;
}

/* places[axis] is where each axis of the output goes. Those that the guide lacks stay put. */
static void follow_guide(Expr guide, int rank, int64_t *places) {
    uint32_t movable = guide->axes & ((1U << rank) - 1), free_places = movable;
    for (int axis = 0; axis < rank; axis++)
        places[axis] = axis;
    for (int i = 0; i < guide->count; i++)
        for (int axis = 0; axis < rank; axis++)
            if ((movable & guide->args[i]->axes) >> axis & 1) {
                places[axis] = __builtin_ctz(free_places);
                free_places &= free_places - 1;
                movable &= ~(1U << axis);
            }
}

/* Axes of a reshape's input and output that hold the same elements. */
typedef struct {
    int from, from_end, to, to_end;
} Group;

/* Fills `groups` in the order of the transpose's source; returns 0 if that is their own. */
static int reorder_groups(Expr transpose, const Shape *from, const Shape *to, Group *groups) {
    Group found[MAX_RANK];
    Expr group_of_axis[MAX_RANK];
    int count = 0;
    for (Group g = {0}; g.to < to->rank; g.from = g.from_end, g.to = g.to_end, count++) {
        find_group(transpose->interner, from, to, g.from, g.to, &g.from_end, &g.to_end);
        found[count] = g;
        for (int axis = g.from; axis < g.from_end; axis++)
            group_of_axis[axis] = expr_axis(count, from->dims[axis]);
    }
    if (count < 2)
        return 0;
    int64_t places[MAX_RANK];
    follow_guide(expr_substitute(transpose, group_of_axis, from->rank), count, places);
    bool moved = false;
    for (int i = 0; i < count; i++) {
        groups[places[i]] = found[i];
        moved |= places[i] != i;
    }
    return moved ? count : 0;
}

/* Reshapes with each group of axes where the source has it, and transposes afterwards. */
static Value *sink_through_reshape(Builder *b, Value *x, const Shape *shape) {
    Group groups[MAX_RANK];
    int count = is_transpose(x->node) ? reorder_groups(x->node->body, &x->shape, shape, groups) : 0;
    if (count == 0)
        return NULL;
    Shape before = {0}, after = {0};
    Index axes = {0};
    int64_t places[MAX_RANK];
    for (const Group *g = groups; g < groups + count; g++) {
        for (int axis = g->from; axis < g->from_end; axis++) {
            axes.at[axis] = expr_axis(before.rank, x->shape.dims[axis]);
            before.dims[before.rank++] = x->shape.dims[axis];
        }
        for (int axis = g->to; axis < g->to_end; axis++) {
            places[axis] = after.rank;
            after.dims[after.rank++] = shape->dims[axis];
        }
    }
    Value *grouped = build_map(b, &before, unfold(expr_load(x, axes.at)));
    return build_transpose(b, build_alias(b, grouped, &after), places);
}

/* Terms are taken in the order that they lie in, unless the result is a position among them. */
static Shape follow_in_domain(const Node *node, Expr guide, Expr *axes) {
    int rank = node->outputs[0]->shape.rank;
    Shape domain = node->domain;
    Expr alone[MAX_AXES];
    for (int axis = 0; axis < rank + domain.rank; axis++)
        alone[axis] = axis < rank || reducer_gives_position(node->reducer)
                          ? expr_int(guide->interner, 0)
                          : expr_axis(axis - rank, domain.dims[axis - rank]);
    int64_t places[MAX_RANK];
    follow_guide(expr_substitute(guide, alone, rank + domain.rank), domain.rank, places);
    for (int axis = 0; axis < domain.rank; axis++) {
        domain.dims[places[axis]] = node->domain.dims[axis];
        axes[rank + axis] = expr_axis(rank + (int)places[axis], node->domain.dims[axis]);
    }
    return domain;
}

Value *choose_layout(Builder *b, Node *node) {
    if (node->kind == NODE_RESHAPE)
        return sink_through_reshape(b, node->inputs[0], &node->outputs[0]->shape);
    if (node->tuned)
        return normalise_channels_last(b, node);
    if (node->kind > NODE_REDUCE)
        return NULL;
    Survey survey = {0};
    const Shape *shape = &node->outputs[0]->shape;
    Expr body = expr_rewrite(node->body, read_source, &survey);
    if (body == node->body)
        return NULL;
    if (is_transpose(node) || survey.fixed_axes >= axis_count(survey.guide))
        return rebuild_node(b, node, shape, body, node->finish);
    int64_t places[MAX_RANK];
    follow_guide(survey.guide, shape->rank, places);
    Shape moved = *shape;
    Expr axes[MAX_AXES];
    for (int axis = 0; axis < shape->rank; axis++) {
        moved.dims[places[axis]] = shape->dims[axis];
        axes[axis] = expr_axis((int)places[axis], shape->dims[axis]);
    }
    Node turned = *node;
    turned.domain = follow_in_domain(node, survey.guide, axes);
    body = expr_substitute(body, axes, shape->rank + turned.domain.rank);
    Value *result =
        rebuild_node(b, &turned, &moved, body, expr_substitute(node->finish, axes, shape->rank));
    return build_transpose(b, result, places);
}
