#include "compiler/sized.h"

#include "compiler/graph/edit.h"
#include "compiler/program_graph.h"
#include "schedules/operators/operator.h"
#include "schedules/user/size_lists.h"

#include <inttypes.h>
#include <string.h>

/* A size or an axis, as it is in each workload. */
typedef struct {
    int64_t at[MAX_SIZE_SETS];
    Dim symbol;
} Column;

typedef struct {
    Builder b;
    const Workload *workloads;
    int count;
    Operand (*operands)[MAX_OPERANDS]; /* of each workload */
    int operand_count;
    GArray *columns; /* of Column: one for each symbol */
    Dim choice;      /* the position of the workload to run */
} Sizes;

static Column size_column(const Workload *workloads, int count, int key) {
    Column column = {0};
    for (int i = 0; i < count; i++)
        column.at[i] = workloads[i].size[key];
    return column;
}

static Column axis_column(const Sizes *s, int operand, int axis) {
    Column column = {0};
    for (int i = 0; i < s->count; i++)
        column.at[i] = s->operands[i][operand].tensor.shape[axis];
    return column;
}

static bool agree(const GArray *columns, int first, int second) {
    for (guint i = 0; i < columns->len; i++)
        if (g_array_index(columns, Column, i).at[first] !=
            g_array_index(columns, Column, i).at[second])
            return false;
    return true;
}

/* Whether workloads that agree in all the known columns agree in this one too. */
static bool follows(const Column *column, const GArray *known, int count) {
    for (int first = 0; first < count; first++)
        for (int second = 0; second < first; second++)
            if (column->at[first] != column->at[second] && agree(known, first, second))
                return false;
    return true;
}

KeySet sizes_chosen(const Workload *workloads, int count) {
    g_autoptr(GArray) known = g_array_new(FALSE, FALSE, sizeof(Column));
    KeySet keys = 0;
    for (const Parameter *const *size = workloads->op->parameters; *size; size++) {
        Column column = size_column(workloads, count, (*size)->key);
        if (follows(&column, known, count))
            continue;
        g_array_append_val(known, column);
        keys |= KEY_BIT((*size)->key);
    }
    return keys;
}

char *sizes_format(const Workload *workloads, int count) {
    GString *text = g_string_new(NULL);
    KeySet chosen = sizes_chosen(workloads, count);
    for (const Parameter *const *size = workloads->op->parameters; *size; size++) {
        int key = (*size)->key;
        if (!(chosen & KEY_BIT(key)))
            continue;
        g_string_append_printf(text, "%s%s=", text->len ? " " : "", (*size)->name);
        for (int i = 0; i < count; i++) {
            int first = 0;
            while (workloads[first].size[key] != workloads[i].size[key])
                first++;
            if (first == i)
                g_string_append_printf(text, "%s%" PRId64, i ? "," : "", workloads[i].size[key]);
        }
    }
    return g_string_free(text, FALSE);
}

static bool columns_equal(const Column *a, const Column *b) {
    return memcmp(a->at, b->at, sizeof a->at) == 0;
}

/* A constant, or a symbol that has those values already; else NULL. */
static Dim known_dim(Sizes *s, const Column *column) {
    bool varies = false;
    for (int i = 1; i < s->count; i++)
        varies |= column->at[i] != column->at[0];
    if (!varies)
        return expr_int(s->b.interner, column->at[0]);
    for (guint i = 0; i < s->columns->len; i++)
        if (columns_equal(&g_array_index(s->columns, Column, i), column))
            return g_array_index(s->columns, Column, i).symbol;
    return NULL;
}

static Dim remember(Sizes *s, Column column, Dim symbol) {
    column.symbol = symbol;
    g_array_append_val(s->columns, column);
    return symbol;
}

/* A new symbol for the column, which takes the value of `body` at run time. */
static Dim bind_column(Sizes *s, const Column *column, const char *name, Expr body) {
    Dim symbol = expr_symbol(s->b.interner, name, body->low, body->high);
    builder_append(&s->b,
                   (Node){.kind = NODE_BIND, .body = body, .binds = &symbol, .bind_count = 1});
    return remember(s, *column, symbol);
}

/* The column's value in the chosen workload. */
static Dim chosen_dim(Sizes *s, const Column *column, const char *name) {
    Dim known = known_dim(s, column);
    if (known)
        return known;
    Expr value = expr_int(s->b.interner, column->at[0]);
    for (int i = 1; i < s->count; i++)
        value = expr_select(expr_with(EXPR_EQ, s->choice, i),
                            expr_int(s->b.interner, column->at[i]), value);
    return bind_column(s, column, name, value);
}

static char *axis_name(const Sizes *s, const Column *column, int operand, int axis) {
    for (const Parameter *const *size = s->workloads->op->parameters; *size; size++) {
        Column sizes = size_column(s->workloads, s->count, (*size)->key);
        if (columns_equal(&sizes, column))
            return g_strdup((*size)->name);
    }
    return g_strdup_printf("%s.shape[%d]", s->operands[0][operand].name, axis);
}

static Dim input_dim(Sizes *s, const Column *column, const char *name) {
    return known_dim(s, column) ?: remember(s, *column, build_symbol(&s->b, name));
}

static Shape operand_shape(Sizes *s, int operand,
                           Dim (*make_dim)(Sizes *, const Column *, const char *)) {
    Shape shape = {.rank = s->operands[0][operand].tensor.rank};
    for (int axis = 0; axis < shape.rank; axis++) {
        Column column = axis_column(s, operand, axis);
        g_autofree char *name = axis_name(s, &column, operand, axis);
        shape.dims[axis] = make_dim(s, &column, name);
    }
    return shape;
}

static void add_inputs(Sizes *s, Node *node) {
    for (int i = 0; i < s->operand_count; i++) {
        const Operand *operand = &s->operands[0][i];
        if (operand->role == ROLE_OUTPUT)
            continue;
        Shape shape = operand_shape(s, i, input_dim);
        node->inputs[node->operands++] =
            build_input(&s->b, operand->name, operand->tensor.dtype, &shape);
    }
    for (const Parameter *const *size = s->workloads->op->parameters; *size; size++) {
        Column column = size_column(s->workloads, s->count, (*size)->key);
        if (follows(&column, s->columns, s->count))
            continue;
        Value *input = build_input(&s->b, (*size)->name, DTYPE_I64, &(Shape){0});
        bind_column(s, &column, (*size)->name, build_element(&s->b, input, 0));
    }
}

/* Every symbol so far comes from the inputs, and all must be those of one workload. */
static void choose_workload(Sizes *s) {
    Interner *interner = s->b.interner;
    Column positions = {0};
    Expr position = expr_int(interner, -1);
    for (int i = 0; i < s->count; i++) {
        Expr matches = expr_number(interner, DTYPE_BOOL, 1);
        for (guint k = 0; k < s->columns->len; k++) {
            const Column *column = &g_array_index(s->columns, Column, k);
            matches = expr_and(matches, expr_eq(column->symbol, expr_int(interner, column->at[i])));
        }
        positions.at[i] = i;
        position = expr_select(matches, expr_int(interner, i), position);
    }
    s->choice = bind_column(s, &positions, NULL, position);
    g_autofree char *sizes = sizes_format(s->workloads, s->count);
    g_autofree char *message = g_strdup_printf(
        "the inputs are of none of the sizes in this library, %s; add theirs to --size", sizes);
    build_require(&s->b, expr_le(build_dim(&s->b, 0), s->choice), message);
}

static void add_outputs(Sizes *s, Node *node) {
    for (int i = 0; i < s->operand_count; i++) {
        const Operand *operand = &s->operands[0][i];
        if (operand->role == ROLE_INPUT)
            continue;
        Shape shape = operand_shape(s, i, chosen_dim);
        Value *output = value_new(s->b.graph, operand->tensor.dtype, &shape);
        build_output(&s->b, operand->name, node->outputs[node->output_count++] = output);
    }
}

static void add_node(Sizes *s) {
    Tuned tuned = {.workload = s->workloads[0]};
    Value *inputs[MAX_OPERANDS], *outputs[MAX_OPERANDS];
    Node node = {.kind = NODE_TUNED, .inputs = inputs, .outputs = outputs, .tuned = &tuned};
    add_inputs(s, &node);
    choose_workload(s);
    for (const Parameter *const *size = tuned.workload.op->parameters; *size; size++) {
        Column column = size_column(s->workloads, s->count, (*size)->key);
        Dim dim = chosen_dim(s, &column, (*size)->name);
        tuned.free[(*size)->key] = dim->op == EXPR_CONST ? NULL : dim;
    }
    add_outputs(s, &node);
    builder_append(&s->b, node);
}

static GPtrArray *list_samples(const Sizes *s) {
    GPtrArray *samples = g_ptr_array_new_with_free_func(g_free);
    for (int i = 0; i < s->count; i++) {
        int64_t *sample = g_new0(int64_t, interner_symbol_count(s->b.interner));
        for (guint k = 0; k < s->columns->len; k++) {
            const Column *column = &g_array_index(s->columns, Column, k);
            sample[column->symbol->number] = column->at[i];
        }
        g_ptr_array_add(samples, sample);
    }
    return samples;
}

Program *program_from_sizes(const Workload *workloads, int count, GError **error) {
    g_autoptr(Program) program =
        g_memdup2(&(Program){graph_new(), .from_workloads = true}, sizeof(Program));
    g_autoptr(GArray) columns = g_array_new(FALSE, FALSE, sizeof(Column));
    g_autofree void *operands = g_new(Operand, (size_t)count * MAX_OPERANDS);
    Sizes s = {builder_new(program->graph), workloads, count, operands, .columns = columns};
    for (int i = 0; i < count; i++)
        s.operand_count = workload_operands(&workloads[i], s.operands[i]);
    builder_name(&s.b, workloads->op->name);
    add_node(&s);
    if (!builder_finish(&s.b, error))
        return NULL;
    program->samples = list_samples(&s);
    return g_steal_pointer(&program);
}
