/* A Map's body, read upwards from its loads. It is indexed once, and rebuilt once after all its
 * replacements, so that the work for each load does not grow with the rest of the body. */
#pragma once

#include "compiler/graph/graph.h"

typedef struct Body Body;

Body *body_new(Expr root);
void body_free(Body *body);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Body, body_free)

/* Of Expr: the operations that have x as an argument, once for each use. NULL for the root,
 * for what loads nothing, and for what was only inside a part that has been replaced. */
const GPtrArray *body_users(const Body *body, Expr x);

/* The only operation that has x as an argument; else NULL. */
Expr sole_parent(const Body *body, Expr x);

/* The other argument of a binary operation, or what has replaced it. */
Expr other_argument(const Body *body, Expr parent, Expr argument);

/* How many distinct loads read this memory. */
int body_load_count(const Body *body, const Value *storage);

void body_replace(Body *body, Expr part, Expr with);

/* A part, or the root, with every replacement so far made inside it. */
Expr body_rebuild(const Body *body, Expr part);
