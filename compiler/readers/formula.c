/* A .formula file, as a graph of one tuned node. An input's dimension must be a constant or a
 * symbol, so one such as H + 8 has a symbol of its own, which is checked at run time. */
#include "compiler/readers/formula.h"

#include "base/files.h"
#include "compiler/graph/edit.h"
#include "compiler/readers/formula_shapes.h"
#include "schedules/nest/workload.h"

#include <string.h>

typedef struct {
    Builder *b;
    const Formula *formula;
    const FormulaArray *operands[MAX_FORMULA_OPERANDS];
    int operand_count;
    Value *inputs[MAX_FORMULA_OPERANDS];
    int input_count;
    Dim symbols[MAX_FORMULA_SIZES]; /* the graph's for each of the formula's */
} Reading;

/* The same dimension in the graph's terms. */
static Dim translate(const Reading *r, Dim dim) {
    return dim_translate(r->b->interner, dim, r->symbols);
}

static char *dim_text(Dim dim) {
    GString *text = g_string_new(NULL);
    expr_append(text, dim);
    g_string_replace(text, "+ -", "- ", 0);
    return g_string_free(text, FALSE);
}

static Dim input_dim(Builder *b, Dim dim) {
    g_autofree char *name = dim_text(dim);
    return dim->op == EXPR_CONST ? build_dim(b, dim->constant.integer) : build_symbol(b, name);
}

static void add_inputs(Reading *r) {
    for (; r->input_count < r->operand_count && r->operands[r->input_count]->is_input;
         r->input_count++) {
        const FormulaArray *array = r->operands[r->input_count];
        Shape shape = array->value->shape;
        for (int axis = 0; axis < shape.rank; axis++)
            shape.dims[axis] = input_dim(r->b, shape.dims[axis]);
        r->inputs[r->input_count] = build_input(r->b, array->name, array->value->dtype, &shape);
    }
}

/* The size, given that `dim` is `actual`; NULL unless `dim` is size * constant + constant. */
static Dim solve(Dim size, Dim dim, Dim actual) {
    Expr start, slope = expr_slope(dim, size, &start);
    int64_t factor, offset;
    if (!slope || !dim_is_static(slope, &factor) || !dim_is_static(start, &offset) || factor < 1)
        return NULL;
    return expr_floor_div(dim_affine(actual, 1, -offset), expr_int(actual->interner, factor));
}

static Dim simplest_solution(const Reading *r, Dim size) {
    Dim best = NULL;
    for (int i = 0; i < r->input_count; i++) {
        const Shape *shape = &r->operands[i]->value->shape;
        for (int axis = 0; axis < shape->rank; axis++) {
            Dim solution = solve(size, shape->dims[axis], r->inputs[i]->shape.dims[axis]);
            if (solution && (!best || solution->size < best->size))
                best = solution;
        }
    }
    return best;
}

static void bind_size(Reading *r, const FormulaSize *size) {
    Dim solution = simplest_solution(r, size->dim);
    if (!solution) {
        build_fail(r->b, HONE_USAGE,
                   "--dim: %s cannot be left free, since a run could not tell it from its inputs; "
                   "one of them needs an axis such as [%s], [%s + 8] or [2 * %s]",
                   size->name, size->name, size->name, size->name);
        return;
    }
    Dim symbol = solution;
    if (solution->op != EXPR_SYMBOL) {
        symbol = expr_symbol(r->b->interner, size->name, solution->low, solution->high);
        builder_append(
            r->b, (Node){.kind = NODE_BIND, .body = solution, .binds = &symbol, .bind_count = 1});
    }
    r->symbols[size->dim->number] = symbol;
}

/* The bounds of any other dimension take the free sizes to be at least 1. */
static void require_positive(Builder *b, Dim dim, const Dim *symbols, GHashTable *required) {
    if (dim->op == EXPR_CONST || (dim->op != EXPR_SYMBOL && dim->low >= 1) ||
        !g_hash_table_add(required, (void *)dim))
        return;
    g_autofree char *text = dim_text(dim);
    g_autofree char *message = g_strdup_printf("%s must be at least 1; give larger inputs", text);
    build_require(b, expr_le(build_dim(b, 1), dim_translate(b->interner, dim, symbols)), message);
}

void require_formula_extents(Builder *b, const Formula *formula, const Dim *symbols) {
    g_autoptr(GHashTable) required = g_hash_table_new(NULL, NULL);
    for (int i = 0; i < formula->size_count; i++)
        require_positive(b, formula->sizes[i].dim, symbols, required);
    for (int i = 0; i < formula->array_count; i++) {
        const Shape *shape = &formula->arrays[i].value->shape;
        const Shape *domain = &formula->arrays[i].nest.domain;
        for (int axis = 0; axis < shape->rank; axis++)
            require_positive(b, shape->dims[axis], symbols, required);
        for (int axis = 0; axis < domain->rank; axis++)
            require_positive(b, domain->dims[axis], symbols, required);
    }
}

static void require_shape(const Reading *r, const FormulaArray *array, const Value *input) {
    for (int axis = 0; axis < input->shape.rank; axis++) {
        Dim actual = input->shape.dims[axis], wanted = translate(r, array->value->shape.dims[axis]);
        if (actual == wanted || actual->op != EXPR_SYMBOL)
            continue;
        g_autofree char *message =
            g_strdup_printf("the size of axis %d of %s is not %s", axis, array->name, actual->text);
        build_require(r->b, expr_eq(actual, wanted), message);
        g_hash_table_insert(r->b->graph->ties, (void *)actual, (void *)wanted);
    }
}

static void add_node(const Reading *r, const Workload *workload) {
    Tuned tuned = {.workload = *workload};
    for (int key = 0; key < r->formula->size_count; key++)
        if (r->formula->sizes[key].dim->op == EXPR_SYMBOL)
            tuned.free[key] = translate(r, r->formula->sizes[key].dim);
    Value *outputs[MAX_FORMULA_OPERANDS];
    Node node = {.kind = NODE_TUNED,
                 .inputs = (Value **)r->inputs,
                 .operands = r->input_count,
                 .outputs = outputs,
                 .tuned = &tuned};
    for (int i = r->input_count; i < r->operand_count; i++) {
        const FormulaArray *array = r->operands[i];
        Shape shape = array->value->shape;
        for (int axis = 0; axis < shape.rank; axis++)
            shape.dims[axis] = translate(r, shape.dims[axis]);
        outputs[node.output_count] = value_new(r->b->graph, array->value->dtype, &shape);
        build_output(r->b, array->name, outputs[node.output_count++]);
    }
    builder_append(r->b, node);
}

static void build_formula(Builder *b, const Formula *formula) {
    Workload workload;
    if (!nest_workload(formula, &workload, &b->error))
        return;
    Reading r = {.b = b, .formula = formula};
    r.operand_count = formula_operands(formula, r.operands);
    add_inputs(&r);
    for (int key = 0; key < formula->size_count && !b->error; key++)
        if (formula->sizes[key].dim->op == EXPR_SYMBOL)
            bind_size(&r, &formula->sizes[key]);
    if (b->error)
        return;
    builder_name(b, "formula");
    for (int i = 0; i < r.input_count; i++)
        require_shape(&r, r.operands[i], r.inputs[i]);
    require_formula_extents(b, formula, r.symbols);
    add_node(&r, &workload);
}

static bool check_settings(const Formula *formula, const SizeSetting *settings, GError **error) {
    g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    for (int i = 0; i < formula->size_count; i++)
        g_ptr_array_add(names, (void *)formula->sizes[i].name);
    g_autofree char *list = g_strjoinv(", ", (char **)names->pdata);
    for (; settings->name; settings++)
        if (!g_ptr_array_find_with_equal_func(names, settings->name, g_str_equal, NULL))
            return fail(error, HONE_USAGE, "--%s: there is no size \"%s\"; %s%s",
                        settings->free ? "dim" : "size", settings->name,
                        *list ? "the sizes are: " : "the formula has none", list);
    return true;
}

/* Each size that --dim lists must make a formula, or it would silently not be tuned for. */
static void check_samples(Builder *b, const InputOverrides *overrides) {
    const GPtrArray *nodes = b->graph->main->nodes;
    const Tuned *tuned = ((const Node *)nodes->pdata[nodes->len - 1])->tuned;
    g_autoptr(GPtrArray) samples = overrides_samples(overrides, b->graph);
    for (guint i = 0; i < samples->len && !b->error; i++) {
        Workload workload;
        if (tuned_workload_at(tuned, samples->pdata[i], &workload) ||
            workload_check(&workload, &b->error))
            continue;
        g_autofree char *spelling = workload_format(&workload);
        g_autofree char *original = b->error->message;
        g_autoptr(GRegex) position = g_regex_new("^\\d+:\\d+: ", 0, 0, NULL);
        g_autofree char *cause = g_regex_replace_literal(position, original, -1, 0, "", 0, NULL);
        b->error->message = g_strdup_printf("--dim: with%s, %s", strrchr(spelling, '}') + 1, cause);
    }
}

void formula_read(Builder *b, const char *path, const InputOverrides *overrides,
                  const Observer *observer) {
    (void)observer;
    g_autoptr(GArray) list = overrides_settings(overrides, &b->error);
    g_autofree char *text = list ? read_text(path, MAX_FORMULA_FILE_BYTES, &b->error) : NULL;
    if (!text || !formula_fit_shapes(b, text, overrides, list))
        return;
    const SizeSetting *settings = (const SizeSetting *)list->data;
    g_autoptr(Formula) formula = formula_parse(text, settings, &b->error);
    if (!formula ||
        (!overrides_are_lenient(overrides) && !check_settings(formula, settings, &b->error)))
        return;
    build_formula(b, formula);
    if (!b->error)
        check_samples(b, overrides);
}
