/* Common subexpressions: a node that repeats an earlier one of its region gives way to it. */
#include "compiler/passes/rewrite.h"

#define APPEND(key, field) g_byte_array_append(key, (const guint8 *)&(field), sizeof(field))

static void append_dims(GByteArray *key, const Shape *shape) {
    APPEND(key, shape->rank);
    for (int axis = 0; axis < shape->rank; axis++)
        APPEND(key, shape->dims[axis]);
}

/* Expressions and values are equal when their addresses are. */
static GBytes *identity_of(const Node *node) {
    GByteArray *key = g_byte_array_new();
    const void *parts[] = {node->body, node->finish, node->target};
    APPEND(key, parts);
    APPEND(key, node->kind);
    APPEND(key, node->reducer);
    append_dims(key, &node->domain);
    if (node->output_count) {
        append_dims(key, &node->outputs[0]->shape);
        APPEND(key, node->outputs[0]->dtype);
    }
    for (int i = 0; i < node->operands; i++)
        APPEND(key, node->inputs[i]);
    if (node->tuned) {
        APPEND(key, node->tuned->workload);
        APPEND(key, node->tuned->free);
        APPEND(key, node->tuned->arguments);
        APPEND(key, node->tuned->offsets);
    }
    return g_byte_array_free_to_bytes(key);
}

Value *find_duplicate(Builder *b, Node *node, GHashTable *seen) {
    if (node->bind_count || node->regions[0] || node->output_count > 1)
        return NULL;
    g_autoptr(GBytes) key = identity_of(node);
    const Node *earlier = g_hash_table_lookup(seen, key);
    if (earlier)
        return earlier->output_count ? earlier->outputs[0] : b->nothing;
    g_hash_table_insert(seen, g_steal_pointer(&key), node);
    return NULL;
}
