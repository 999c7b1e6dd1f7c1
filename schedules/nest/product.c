/* Sums of products of many factors, taken a pair at a time. */
#include "schedules/nest/pipeline.h"

#include <math.h>

enum { MAX_FACTORS = 16, STORE_COST = 4 };
static const double LARGEST_PART = 1 << 26; /* elements */

typedef struct {
    Pipeline *pipeline;
    Stage *stage;
    int count;
    Expr factors[MAX_FACTORS];
} Product;

/* Two factors, or one twice, and the axes that no other factor has. */
typedef struct {
    int first, second;
    uint32_t kept, summed;
    double cost;
} Pair;

static void add_factor(Product *product, Expr x) {
    int at = 0;
    while (at < product->count && at < MAX_FACTORS - 1 && product->factors[at]->axes != x->axes)
        at++;
    product->factors[at] = at < product->count ? expr_mul(product->factors[at], x) : x;
    product->count = MAX(product->count, at + 1);
}

/* Factors over the same axes stay together. */
static void collect_factors(Product *product, Expr x, int depth) {
    if (x->op != EXPR_MUL || depth == MAX_FACTORS || x->args[0] == x->args[1]) {
        add_factor(product, expr_widened(x));
        return;
    }
    collect_factors(product, x->args[0], depth + 1);
    collect_factors(product, x->args[1], depth + 1);
}

/* The cost is the pair's own, and that of the rest as one sum. False if it would save nothing. */
static bool weigh_pair(const Product *product, Pair *pair) {
    const Nest *nest = &product->stage->nest;
    uint32_t own = product->factors[pair->first]->axes | product->factors[pair->second]->axes;
    uint32_t others = 0;
    for (int i = 0; i < product->count; i++)
        others |= i == pair->first || i == pair->second ? 0 : product->factors[i]->axes;
    pair->summed = own & domain_bits(nest) & ~others;
    pair->kept = own & ~pair->summed;
    double size = pipeline_points(product->pipeline, nest, pair->kept);
    pair->cost = pipeline_points(product->pipeline, nest, own) + STORE_COST * size +
                 pipeline_points(product->pipeline, nest, others | pair->kept);
    bool alone = pair->first == pair->second;
    bool saves = pair->summed || (!alone && (others & ~own));
    return saves && product->count > (alone ? 1 : 2) && size <= LARGEST_PART &&
           __builtin_popcount(pair->kept) <= MAX_RANK;
}

static int by_cost(gconstpointer a, gconstpointer b) {
    double first = ((const Pair *)a)->cost, second = ((const Pair *)b)->cost;
    return (first > second) - (first < second);
}

static bool choose_pair(const Product *product, guint rank, Pair *chosen) {
    g_autoptr(GArray) pairs = g_array_new(FALSE, FALSE, sizeof(Pair));
    for (int second = 0; second < product->count; second++)
        for (int first = 0; first <= second; first++) {
            Pair pair = {.first = first, .second = second};
            if (weigh_pair(product, &pair))
                g_array_append_val(pairs, pair);
        }
    g_array_sort(pairs, by_cost);
    if (rank < pairs->len)
        *chosen = g_array_index(pairs, Pair, rank);
    return rank < pairs->len;
}

/* The reader's last axis stays last, so that vectors along it serve both. Returns how many. */
static int order_axes(const Nest *nest, const Pair *pair, int *order) {
    uint32_t last = nest->shape.rank ? axis_bit(nest->shape.rank - 1) : 0;
    const uint32_t runs[] = {pair->kept & ~last, pair->kept & last, pair->summed};
    int count = 0;
    for (size_t run = 0; run < G_N_ELEMENTS(runs); run++)
        for (int axis = 0; axis < axis_count(nest); axis++)
            if (runs[run] & axis_bit(axis))
                order[count++] = axis;
    return count;
}

/* Makes the pair a stage, and returns the reader's load of it. */
static Expr take_pair(Product *product, const Pair *pair) {
    Stage *reader = product->stage;
    Expr body = product->factors[pair->first], index[MAX_AXES], at[MAX_AXES];
    if (pair->second != pair->first)
        body = expr_mul(body, product->factors[pair->second]);
    int order[MAX_AXES], count = order_axes(&reader->nest, pair, order);
    Nest nest = {pair->summed ? NEST_REDUCE : NEST_MAP, .dtype = body->dtype,
                 .reducer = REDUCE_SUM};
    nest_axes(&reader->nest, index);
    for (int i = 0; i < count; i++) {
        Shape *shape = pair->summed & axis_bit(order[i]) ? &nest.domain : &nest.shape;
        at[i] = index[order[i]];
        shape->dims[shape->rank++] = at[i]->extent;
        index[order[i]] = expr_axis(i, at[i]->extent);
    }
    nest.body = expr_substitute(body, index, axis_count(&reader->nest));
    nest.finish = pair->summed ? expr_total(body->interner, body->dtype) : NULL;
    Stage *part = pipeline_insert(product->pipeline, reader, "part", nest);
    for (int i = 0; i < count; i++) {
        part->axis_names[i] = reader->axis_names[order[i]];
        if (i >= nest.shape.rank)
            reader->nest.domain.dims[order[i] - reader->nest.shape.rank] = expr_like(at[i], 1);
    }
    return expr_load(part->value, at);
}

static void replace_pair(Product *product, const Pair *pair) {
    Product rest = {product->pipeline, product->stage, 0, {0}};
    add_factor(&rest, take_pair(product, pair));
    for (int i = 0; i < product->count; i++)
        if (i != pair->first && i != pair->second)
            add_factor(&rest, product->factors[i]);
    *product = rest;
}

/* Takes out the factors that are the same in every term, and returns their product or NULL. */
static Expr take_common_factors(Product *product) {
    Expr common = NULL;
    for (int i = product->count - 1; i >= 0 && product->count > 1; i--) {
        Expr factor = product->factors[i];
        if (factor->axes & domain_bits(&product->stage->nest))
            continue;
        common = common ? expr_mul(common, factor) : factor;
        product->factors[i] = product->factors[--product->count];
    }
    return common;
}

/* Unless all that left the sum is an ordinary number, an infinity may now give another result. */
static void watch_total(Nest *nest, Expr common, bool paired) {
    bool is_ordinary = common && common->op == EXPR_CONST && isnormal(expr_real(common));
    Expr total = expr_total(nest->interner, nest->body->dtype);
    Expr sum = common ? expr_mul(total, common) : total;
    if (paired || !is_ordinary)
        nest->finish = expr_replace(nest->finish, sum, expr_unary(EXPR_WATCH, sum));
}

bool order_product(Pipeline *pipeline, Stage *stage, int order) {
    Nest *nest = &stage->nest;
    if (order == 0 || nest->kind != NEST_REDUCE || nest->reducer != REDUCE_SUM ||
        nest->body->dtype == DTYPE_BOOL || !(nest->body->uses & USES_LOAD))
        return false;
    Product product = {pipeline, stage, 0, {0}};
    collect_factors(&product, nest->body, 0);
    Expr common = take_common_factors(&product);
    Pair pair;
    bool paired = choose_pair(&product, order - 1, &pair);
    if (!paired && !(common && order == 1))
        return false;
    for (bool more = paired; more; more = choose_pair(&product, 0, &pair))
        replace_pair(&product, &pair);

    Expr body = product.factors[0];
    for (int i = 1; i < product.count; i++)
        body = expr_mul(body, product.factors[i]);
    nest_set_body(nest, body, common);
    watch_total(nest, common, paired);
    return true;
}
