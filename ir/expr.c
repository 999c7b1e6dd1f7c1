/* The interner, which keeps one copy of each expression, and the leaves. */
#include "ir/intern.h"
#include "ir/scalar.h"

#include <math.h>
#include <string.h>

enum { MAX_TREE_SIZE = 1000000 };

struct Interner {
    GHashTable *expressions;
    GPtrArray *blocks;
    GPtrArray *symbols;
    GStringChunk *texts;
    const Observer *observer;
};

static guint hash_node(gconstpointer key) {
    Expr x = key;
    uint64_t hash = (uint64_t)x->constant.integer * 31 + (uint64_t)(x->op * 32 + x->dtype);
    hash = hash * 1000003 + (uint64_t)x->number + (uintptr_t)x->text + (uintptr_t)x->extent +
           (uintptr_t)x->value;
    for (int i = 0; i < x->count; i++)
        hash = hash * 1000003 + (uint64_t)x->args[i]->id;
    return (guint)(hash * 0x9E3779B97F4A7C15U >> 32);
}

static gboolean same_node(gconstpointer first, gconstpointer second) {
    Expr x = first, y = second;
    return x->op == y->op && x->dtype == y->dtype && x->constant.integer == y->constant.integer &&
           x->number == y->number && x->text == y->text && x->extent == y->extent &&
           x->value == y->value && x->count == y->count &&
           memcmp((const void *)x->args, (const void *)y->args, x->count * sizeof(Expr)) == 0;
}

Interner *interner_new(void) {
    Interner *interner = g_new(Interner, 1);
    *interner = (Interner){g_hash_table_new_full(hash_node, same_node, g_free, NULL),
                           g_ptr_array_new_with_free_func(g_free), g_ptr_array_new(),
                           g_string_chunk_new(4096), NULL};
    return interner;
}

void interner_free(Interner *interner) {
    g_hash_table_unref(interner->expressions);
    g_ptr_array_unref(interner->blocks);
    g_ptr_array_unref(interner->symbols);
    g_string_chunk_free(interner->texts);
    g_free(interner);
}

void *interner_alloc(Interner *interner, size_t bytes) {
    void *block = g_malloc0(MAX(bytes, 1));
    g_ptr_array_add(interner->blocks, block);
    return block;
}

void *interner_copy(Interner *interner, const void *data, size_t bytes) {
    return bytes ? memcpy(interner_alloc(interner, bytes), data, bytes) : NULL;
}

const char *interner_text(Interner *interner, const char *text) {
    return text ? g_string_chunk_insert_const(interner->texts, text) : NULL;
}

void interner_observe(Interner *interner, const Observer *observer) {
    interner->observer = observer;
}

bool interner_interrupted(const Interner *interner) {
    return observer_interrupted(interner->observer);
}

int interner_symbol_count(const Interner *interner) {
    return (int)interner->symbols->len;
}

Expr interner_symbol(const Interner *interner, int number) {
    return interner->symbols->pdata[number];
}

static void summarise(struct ExprNode *x) {
    static const int OWN_USE[EXPR_LIMIT] = {[EXPR_SYMBOL] = USES_SYMBOL,
                                            [EXPR_AXIS] = USES_AXIS,
                                            [EXPR_TOTAL] = USES_TOTAL,
                                            [EXPR_LOAD] = USES_LOAD,
                                            [EXPR_CHECK] = USES_CHECK};
    x->uses = OWN_USE[x->op];
    x->axes = x->op == EXPR_AXIS ? 1U << x->number : 0;
    x->size = 1;
    for (int i = 0; i < x->count; i++) {
        x->uses |= x->args[i]->uses;
        x->axes |= x->args[i]->axes;
        x->size = MIN(x->size + x->args[i]->size, MAX_TREE_SIZE);
    }
    if (x->op != EXPR_SYMBOL)
        expr_set_bounds(x);
}

static Expr intern(Interner *interner, struct ExprNode fields, const Expr *args) {
    struct ExprNode *x = g_malloc(sizeof fields + fields.count * sizeof(Expr));
    *x = fields;
    for (int i = 0; i < fields.count; i++)
        x->args[i] = args[i];
    Expr known = g_hash_table_lookup(interner->expressions, x);
    if (known) {
        g_free(x);
        return known;
    }
    x->interner = interner;
    x->id = (int)g_hash_table_size(interner->expressions);
    summarise(x);
    g_hash_table_add(interner->expressions, x);
    return x;
}

Expr intern_operation(ExprOp op, DType dtype, int count, const Expr *args, const char *text) {
    Interner *interner = args[0]->interner;
    struct ExprNode fields = {.op = op, .dtype = dtype, .count = count};
    fields.text = interner_text(interner, text);
    return intern(interner, fields, args);
}

Expr intern_load(Value *value, const Expr *index) {
    struct ExprNode fields = {
        .op = EXPR_LOAD, .dtype = value->dtype, .value = value, .count = value->shape.rank};
    return intern(value->interner, fields, index);
}

Expr expr_const(Interner *interner, DType dtype, Scalar constant) {
    struct ExprNode fields = {.op = EXPR_CONST, .dtype = dtype};
    fields.constant = scalar_normalise(dtype, constant);
    return intern(interner, fields, NULL);
}

Expr expr_int(Interner *interner, int64_t integer) {
    return expr_const(interner, DTYPE_I64, (Scalar){.integer = integer});
}

Expr expr_number(Interner *interner, DType dtype, double number) {
    Scalar real = {.real = number};
    return expr_const(interner, dtype,
                      dtype_is_float(dtype) ? real : scalar_cast(DTYPE_F64, dtype, real));
}

Expr expr_like(Expr like, double number) {
    return like ? expr_number(like->interner, like->dtype, number) : NULL;
}

Expr expr_lowest(Interner *interner, DType dtype) {
    return expr_number(interner, dtype, dtype == DTYPE_BOOL ? 0 : -INFINITY);
}

Expr expr_highest(Interner *interner, DType dtype) {
    return expr_number(interner, dtype, INFINITY);
}

Expr expr_symbol(Interner *interner, const char *name, int64_t low, int64_t high) {
    struct ExprNode fields = {.op = EXPR_SYMBOL, .dtype = DTYPE_I64, .low = low, .high = high};
    fields.number = interner_symbol_count(interner);
    fields.text = interner_text(interner, name);
    Expr symbol = intern(interner, fields, NULL);
    g_ptr_array_add(interner->symbols, (void *)symbol);
    return symbol;
}

Expr expr_axis(int number, Expr extent) {
    if (!extent || expr_is(extent, 1))
        return expr_like(extent, 0);
    struct ExprNode fields = {
        .op = EXPR_AXIS, .dtype = DTYPE_I64, .number = number, .extent = extent};
    return intern(extent->interner, fields, NULL);
}

Expr expr_total(Interner *interner, DType dtype) {
    return intern(interner, (struct ExprNode){.op = EXPR_TOTAL, .dtype = dtype}, NULL);
}

double expr_real(Expr constant) {
    return scalar_cast(constant->dtype, DTYPE_F64, constant->constant).real;
}

bool expr_is(Expr x, double number) {
    return x && x->op == EXPR_CONST && expr_real(x) == number;
}
