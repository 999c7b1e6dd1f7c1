/* Further outputs with the statistics of each edge, which branches and loops pass outwards. */
#include "compiler/precision/rounding.h"

static Shape observed_shape(Builder *b, int64_t channels) {
    return *SHAPE(build_dim(b, OBSERVED_ROWS), build_dim(b, channels));
}

static Expr is_extreme(const Shape *shape) {
    return expr_with(EXPR_LT, shape_axes(shape).at[0], OBSERVED_SUM);
}

static Value *nothing_seen(Builder *b, const Shape *shape) {
    return build_map(b, shape,
                     expr_select(is_extreme(shape), expr_lowest(b->interner, DTYPE_F64),
                                 expr_number(b->interner, DTYPE_F64, 0)));
}

static Value *build_statistics(Builder *b, const Edge *edge) {
    Dim channels = build_dim(b, edge->channels);
    Dim rows = expr_floor_div(value_count(edge->value), channels);
    Value *matrix = build_alias(b, edge->value, SHAPE(rows, channels));
    Expr x = expr_load(matrix, (Expr[]){expr_axis(1, rows), expr_axis(0, channels)});
    Expr wide = expr_cast(x, DTYPE_F64),
         terms[] = {x, expr_unary(EXPR_NEG, x), wide, expr_mul(wide, wide)};
    Shape shape = observed_shape(b, edge->channels);
    Index index = shape_axes(&shape);
    Expr body = expr_cast(rows, DTYPE_F64);
    for (int row = OBSERVED_COUNT; row-- > 0;) {
        Value *total =
            build_reduction(b, SHAPE(channels), SHAPE(rows),
                            row < OBSERVED_SUM ? REDUCE_MAX : REDUCE_SUM, terms[row], NULL);
        if (b->error)
            return b->nothing;
        body = expr_select(expr_with(EXPR_EQ, index.at[0], row),
                           expr_cast(expr_load(total, &index.at[1]), DTYPE_F64), body);
    }
    return build_map(b, &shape, body);
}

static void insert_value(Builder *b, Value ***list, int *count, int position, Value *value) {
    Value **longer = (Value **)interner_alloc(b->interner, (*count + 1) * sizeof(Value *));
    for (int i = 0; i < *count; i++)
        longer[i + (i >= position)] = (*list)[i];
    longer[position] = value;
    *list = longer;
    ++*count;
}

static Value *add_output(Builder *b, Node *node, int position, const Shape *shape) {
    Value *output = value_new(b->graph, DTYPE_F64, shape);
    output->node = node;
    insert_value(b, &node->outputs, &node->output_count, position, output);
    return output;
}

static Value *pass_out_of_branch(Builder *b, Node *node, int side, Value *seen) {
    b->region = node->regions[!side];
    g_ptr_array_add(b->region->results, nothing_seen(b, &seen->shape));
    g_ptr_array_add(node->regions[side]->results, seen);
    return add_output(b, node, node->output_count, &seen->shape);
}

/* As one more carried value. Its first value goes at the end of the builder's region. */
static Value *pass_out_of_loop(Builder *b, Node *node, Value *seen) {
    const Shape *shape = &seen->shape;
    insert_value(b, &node->inputs, &node->input_count, 1 + node->carried, nothing_seen(b, shape));
    node->operands++;
    b->region = node->regions[0];
    Value *before = value_new(b->graph, DTYPE_F64, shape);
    g_ptr_array_insert(b->region->parameters, node->carried, before);
    Expr old = value_load(before), new = value_load(seen);
    g_ptr_array_insert(
        b->region->results, 1 + node->carried,
        build_map(b, shape,
                  expr_select(is_extreme(shape), expr_max(old, new), expr_add(old, new))));
    return add_output(b, node, node->carried++, shape);
}

typedef struct {
    const Edge *edge;
    Value *statistics;
} Seen;

static void see(Builder *b, GArray *seen, const Layer *layer, const Edge *edge) {
    if (edge && edge->observer == layer)
        g_array_append_val(seen, ((Seen){edge, build_statistics(b, edge)}));
}

static void observe_region(Rounding *r, Region *region, GArray *seen) {
    Builder *b = r->b;
    g_autoptr(GPtrArray) nodes = region->nodes;
    region->nodes = g_ptr_array_new();
    for (guint i = 0; i < nodes->len && builder_may_go_on(b); i++) {
        Node *node = nodes->pdata[i];
        for (int side = 0; side < 2 && node->regions[side]; side++) {
            guint inner = seen->len;
            observe_region(r, node->regions[side], seen);
            for (; inner < seen->len && !b->error; inner++) {
                Value **statistics = &g_array_index(seen, Seen, inner).statistics;
                b->region = region;
                *statistics = node->kind == NODE_IF ? pass_out_of_branch(b, node, side, *statistics)
                                                    : pass_out_of_loop(b, node, *statistics);
            }
        }
        b->region = region;
        b->name = node->name;
        const Layer *layer = g_hash_table_lookup(r->layer_of, node);
        if (layer) {
            see(b, seen, layer, layer->x);
            see(b, seen, layer, layer->residual == layer->x ? NULL : layer->residual);
        }
        g_ptr_array_add(region->nodes, node);
    }
}

void observe_edges(Rounding *r) {
    g_autoptr(GArray) seen = g_array_new(FALSE, FALSE, sizeof(Seen));
    observe_region(r, r->b->graph->main, seen);
    for (guint i = 0; i < seen->len; i++) {
        g_autofree char *name = edge_name(g_array_index(seen, Seen, i).edge);
        build_output(r->b, name, g_array_index(seen, Seen, i).statistics);
    }
    r->b->graph->observed = (int)seen->len;
}
