/* The steps that call a generated loop. */
#include "compiler/emit/calls.h"
#include "compiler/emit/loop.h"

/* Layers that repeat share one function. */
guint loop_number(Emitter *emitter, const char *body) {
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(emitter->loop_index, body));
    if (number)
        return number - 1;
    char *copy = g_strdup(body);
    g_ptr_array_add(emitter->loops, copy);
    g_hash_table_insert(emitter->loop_index, copy, GUINT_TO_POINTER(emitter->loops->len));
    return emitter->loops->len - 1;
}

static const char *declare_messages(Step *step, const GPtrArray *messages) {
    if (messages->len == 0)
        return "NULL";
    g_autoptr(GString) list = g_string_new(NULL);
    for (guint i = 0; i < messages->len; i++)
        g_string_append_printf(list, "%s%s", i ? ", " : "",
                               c_string(step->code, messages->pdata[i]));
    code_line(step->code, "static const char *const messages[] = {%s};", list->str);
    return "messages";
}

static void call_loop(Step *step, Nest plain, const char *result) {
    Interner *interner = plain.interner = step->emitter->interner;
    if (expr_is(shape_count(interner, &plain.shape), 0))
        return;
    g_auto(Nest) nest = nest_simplify(&plain, value_storage);
    g_auto(Code) body = code_new();
    g_auto(Scope) scope = scope_new(&body, "symbols");
    body.depth = 1;
    Loop loop = {.nest = &nest, .code = &body, .scope = &scope};
    loop_emit(&loop);

    g_autoptr(GString) tensors = g_string_new(result);
    for (guint i = 0; i < nest.operands->len; i++)
        g_string_append_printf(tensors, ", %s", step_address(step, nest.operands->pdata[i]));
    code_line(step->code, "void *const tensors[] = {%s};", tensors->str);
    const char *messages = declare_messages(step, scope.messages);
    const char *rows = step_dim(step, shape_count(interner, &loop.rows));
    const char *columns = step_dim(step, loop.columns);
    const char *terms = step_dim(step, shape_count(interner, &nest.domain));
    step_try(step,
             "hone_run_loop(m, &(hone_loop){HONE_OWN(loop_%u), tensors, %s, %s, %d, %s * %s, %s})",
             loop_number(step->emitter, body.text->str), rows, columns, loop.grain,
             c_real(step->code, DTYPE_F64, loop.cost), terms, messages);
}

/* The set of storages that the node loads at any offset but the given one, which may be NULL. */
static GHashTable *read_elsewhere(const Node *node, Expr offset) {
    GHashTable *storages = g_hash_table_new(NULL, NULL);
    for (int part = 0; part < 2; part++) {
        g_autoptr(GPtrArray) loads = expr_collect(part ? node->target : node->body, EXPR_LOAD);
        for (guint i = 0; i < loads->len; i++)
            if (load_offset(loads->pdata[i]) != offset)
                g_hash_table_add(storages, value_storage(((Expr)loads->pdata[i])->value));
    }
    return storages;
}

/* Writing over an input that is read at just the point written halves the memory traffic. */
static const char *map_result(Step *step) {
    const Node *node = step->node;
    Value *output = node->outputs[0];
    Expr offset =
        shape_offset(step->emitter->interner, &output->shape, shape_axes(&output->shape).at);
    g_autoptr(GHashTable) elsewhere = read_elsewhere(node, offset);
    for (int i = 0; i < node->input_count; i++) {
        Value *input = node->inputs[i];
        if (input->dtype == output->dtype && value_count(input) == value_count(output) &&
            !g_hash_table_contains(elsewhere, value_storage(input)) &&
            step_inherit(step, output, input))
            return step_address(step, output);
    }
    return step_output(step, output, &output->shape);
}

void write_map(Step *step) {
    call_loop(step, node_nest(step->node), map_result(step));
}

void write_reduce(Step *step) {
    Value *output = step->node->outputs[0];
    call_loop(step, node_nest(step->node), step_output(step, output, &output->shape));
}

void write_scatter(Step *step) {
    const Node *node = step->node;
    Value *initial = node->inputs[0], *output = node->outputs[0];
    g_autoptr(GHashTable) loaded = read_elsewhere(node, NULL);
    if (g_hash_table_contains(loaded, value_storage(initial)) ||
        !step_inherit(step, output, initial)) {
        const char *copy = step_output(step, output, &output->shape);
        step_copy(step, copy, step_address(step, initial), value_bytes(output));
    }
    call_loop(step, node_nest(node), step_address(step, output));
}

void write_cumulate(Step *step) {
    Value *x = step->node->inputs[0], *output = step->node->outputs[0];
    const Dim *dims = x->shape.dims;
    Expr index[] = {expr_axis(0, dims[0]), expr_axis(2, dims[1]), expr_axis(1, dims[2])};
    call_loop(step,
              (Nest){.kind = NEST_CUMULATE,
                     .dtype = output->dtype,
                     .reducer = step->node->reducer,
                     .shape = *SHAPE(dims[0], dims[2]),
                     .domain = *SHAPE(dims[1]),
                     .body = expr_load(x, index),
                     .target = shape_offset(step->emitter->interner, &x->shape, index)},
              step_output(step, output, &output->shape));
}

/* C for the node's body, which has no axes. Loads and checks take a loop of one point. */
static const char *evaluate_body(Step *step) {
    Expr body = step->node->body;
    if (!(body->uses & (USES_LOAD | USES_CHECK)))
        return scope_value(step->scope, body);
    code_line(step->code, "%s value;", dtype_info(body->dtype)->c_type);
    call_loop(step, (Nest){.kind = NEST_MAP, .dtype = body->dtype, .body = body}, "&value");
    return "value";
}

void write_bind(Step *step) {
    const char *value = evaluate_body(step);
    code_line(step->code, "%s = %s;", step_dim(step, step->node->binds[0]), value);
}

void write_draw(Step *step) {
    Value *key = step->node->outputs[0];
    code_line(step->code, "*(uint64_t *)(%s) = hone_draw(m, %d, %s);",
              step_output(step, key, &key->shape), step->emitter->draw_count++,
              step_dim(step, step->node->body));
}

void write_check(Step *step) {
    code_line(step->code, "if (!%s)", evaluate_body(step));
    code_line(step->code, "    return hone_refuse(m, \"%%s\", %s);",
              c_string(step->code, step->node->message));
}
