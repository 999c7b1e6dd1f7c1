/* Takes libFuzzer's bytes as calls of the ATen table, each on odd arguments and earlier results,
 * and runs the passes on what they build. Any refusal is fine, unless it blames hone itself. */
#include "compiler/passes/passes.h"
#include "compiler/readers/torch/operator.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_CALLS = 4 };

typedef struct {
    Builder *b;
    const uint8_t *at, *end;
    GArray *tensors; /* of Aten */
} Choices;

static unsigned below(Choices *c, size_t limit) {
    return c->at < c->end ? *c->at++ % limit : 0;
}

#define PICK(c, array) ((array)[below(c, G_N_ELEMENTS(array))])

static Aten new_input(Choices *c) {
    static const DType TYPES[] = {DTYPE_F32, DTYPE_F32, DTYPE_I64, DTYPE_BOOL, DTYPE_F16, DTYPE_U8};
    static const int64_t SIZES[] = {2, 1, 3, 4, 0, -1};
    Shape shape = {.rank = (int)below(c, MAX_RANK + 1)};
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t size = PICK(c, SIZES);
        shape.dims[axis] = size < 0 ? build_symbol(c->b, "n") : build_dim(c->b, size);
    }
    Aten x = aten_tensor(c->b, build_input(c->b, "x", PICK(c, TYPES), &shape));
    g_array_append_val(c->tensors, x);
    return x;
}

static Aten odd_argument(Choices *c, bool in_list) {
    static const int64_t INTS[] = {0, 1, 2, 3, -1, -2, 4, 7, INT32_MAX, INT64_MAX, INT64_MIN};
    static const double FLOATS[] = {0.5, 2, 0, -1, 1e30, INFINITY, NAN};
    static const char *const TEXTS[] = {"same",     "floor", "reflect",
                                        "circular", "mean",  "ij,jk->ik"};
    switch (below(c, in_list ? 7 : 9)) {
    case 0:
        return new_input(c);
    case 1:
        return c->tensors->len ? g_array_index(c->tensors, Aten, below(c, c->tensors->len))
                               : (Aten){0};
    case 2:
    case 3:
        return aten_int(c->b, PICK(c, INTS));
    case 4:
        return aten_float(c->b, PICK(c, FLOATS));
    case 5:
        return below(c, 2) ? aten_bool(c->b, below(c, 2)) : (Aten){0};
    case 6:
        return c->tensors->len ? ATEN(c->b, "aten::numel", g_array_index(c->tensors, Aten, 0))
                               : (Aten){0};
    case 7:
        return aten_string(c->b, PICK(c, TEXTS));
    default: {
        Aten list = aten_list(c->b, NULL, (int)below(c, MAX_RANK + 2));
        for (int i = 0; i < list.count; i++)
            list.items[i] = odd_argument(c, true);
        return list;
    }
    }
}

static void odd_call(Choices *c) {
    size_t tables = 1, rows = 1, parameters = 1;
    while (ATEN_TABLES[tables])
        tables++;
    const AtenOperator *table = ATEN_TABLES[below(c, tables)];
    while (table[rows].names)
        rows++;
    const AtenOperator *row = &table[below(c, rows)];
    g_autofree char *bare = g_strndup(row->names, strcspn(row->names, " "));
    g_autofree char *name =
        g_strconcat(strchr(bare, ':') ? "" : "aten::", bare, below(c, 4) ? "" : "_", NULL);
    for (const char *at = row->parameters; *at; at++)
        parameters += *at == ' ';
    Aten arguments[MAX_PARAMETERS];
    int count = (int)(parameters - below(c, parameters));
    for (int i = 0; i < count; i++)
        arguments[i] = odd_argument(c, false);
    builder_name(c->b, name);
    Aten made = aten_call(c->b, name, arguments, NULL, count);
    bool several = made.kind == ATEN_LIST;
    for (int i = 0; i < (several ? MIN(made.count, 3) : 1); i++)
        if ((several ? made.items[i] : made).kind == ATEN_TENSOR)
            g_array_append_vals(c->tensors, several ? &made.items[i] : &made, 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autoptr(Graph) graph = graph_new();
    g_autoptr(GArray) tensors = g_array_new(FALSE, FALSE, sizeof(Aten));
    g_autoptr(GError) error = NULL;
    Builder b = builder_new(graph);
    Choices c = {&b, data, data + size, tensors};
    for (int i = 0; i < MOST_CALLS && c.at < c.end && !b.error; i++)
        odd_call(&c);
    for (guint i = 0; i < tensors->len; i++)
        build_output(&b, "y", aten_read(&b, g_array_index(tensors, Aten, i)));
    if (builder_finish(&b, &error))
        graph_optimise(graph, NULL, &error);
    if (error && error->code == HONE_FAILED) {
        fprintf(stderr, "%s\n", error->message);
        abort();
    }
    return 0;
}
