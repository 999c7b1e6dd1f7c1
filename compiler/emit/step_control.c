/* If and Loop. Their outputs have memory of their own, into which the regions' results are copied.
 */
#include "compiler/emit/step.h"

#include <inttypes.h>

static bool binds(const Node *node, Dim dim) {
    for (int i = 0; i < node->bind_count; i++)
        if (node->binds[i] == dim)
            return true;
    return false;
}

static Value *result_of(const Region *region, int index) {
    return region->results->pdata[index];
}

static const char *truth(Step *step, Value *condition) {
    return code_format(step->code, "*(%s)", step_address(step, condition));
}

/* Whether the value's memory is that of one of the node's first `count` outputs. */
static bool lives_in_outputs(Step *step, Value *value, int count) {
    const Place *place = value_place(step->emitter, value);
    for (int i = 0; i < count; i++) {
        const Place *output = value_place(step->emitter, step->node->outputs[i]);
        if (place->kind == output->kind && place->at == output->at)
            return true;
    }
    return false;
}

/* Assigns to the node's first `count` outputs all at once. The values may be those very outputs in
 * another order, and their sizes may depend on the symbols that are about to change. */
static void deliver(Step *step, Value *const *values, int count) {
    Value *const *outputs = step->node->outputs;
    g_autofree const char **sources = g_new0(const char *, count);
    for (int i = 0; i < count; i++) {
        sources[i] = step_address(step, values[i]);
        for (int axis = 0; axis < values[i]->shape.rank; axis++)
            scope_variable(step->scope, values[i]->shape.dims[axis]);
        scope_variable(step->scope, value_bytes(values[i]));
        if (strcmp(sources[i], step_address(step, outputs[i])) == 0) {
            sources[i] = NULL;
        } else if (lives_in_outputs(step, values[i], count)) {
            const char *saved = step_temporary(step, values[i]->dtype, &values[i]->shape);
            step_copy(step, saved, sources[i], value_bytes(values[i]));
            sources[i] = saved;
        }
    }
    for (int i = 0; i < count; i++) {
        const Shape *shape = &values[i]->shape;
        for (int axis = 0; axis < shape->rank; axis++)
            if (binds(step->node, outputs[i]->shape.dims[axis]))
                code_line(step->code, "m->symbols[%d] = %s;", outputs[i]->shape.dims[axis]->number,
                          step_dim(step, shape->dims[axis]));
        if (!sources[i])
            continue;
        step_reserve(step, *value_place(step->emitter, outputs[i]), values[i]->dtype, shape);
        step_copy(step, step_address(step, outputs[i]), sources[i], value_bytes(values[i]));
    }
}

static void place_outputs(Step *step) {
    const Node *node = step->node;
    for (int i = 0; i < node->output_count; i++) {
        Value *output = node->outputs[i];
        const Node *maker = node->kind == NODE_IF ? result_of(node->regions[0], i)->node : NULL;
        if (maker && maker->kind == NODE_APPEND)
            *value_place(step->emitter, output) = cache_place(step->emitter, maker, output);
        else
            step_place(step, output, &output->shape);
    }
}

void write_if(Step *step) {
    const Node *node = step->node;
    place_outputs(step);
    scope_open(step->scope, "if (%s)", truth(step, node->inputs[0]));
    for (int branch = 0; branch < 2; branch++) {
        const Region *region = node->regions[branch];
        step_try(step, "%s", region_emit(step, region));
        deliver(step, (Value **)region->results->pdata, node->output_count);
        region_release(step->emitter, region);
        (branch == 0 ? scope_else : scope_close)(step->scope);
    }
}

/* A scan's sizes are 0 until the first trip gives them. */
static void start_scan(Step *step, Value *scan) {
    for (int axis = 0; axis < scan->shape.rank; axis++)
        if (binds(step->node, scan->shape.dims[axis]))
            code_line(step->code, "m->symbols[%d] = 0;", scan->shape.dims[axis]->number);
    step_reserve(step, *value_place(step->emitter, scan), scan->dtype,
                 SHAPE(expr_int(step->emitter->interner, 0)));
}

static void extend_scan(Step *step, Value *scan, Value *item) {
    for (int axis = 0; axis < item->shape.rank; axis++) {
        Dim size = scan->shape.dims[axis + 1];
        if (!binds(step->node, size))
            continue;
        const char *given = step_dim(step, item->shape.dims[axis]);
        code_line(step->code, "if (trip > 0 && m->symbols[%d] != %s)", size->number, given);
        code_line(step->code,
                  "    return hone_fail(m, \"a scan output changes its shape between trips\");");
        code_line(step->code, "m->symbols[%d] = %s;", size->number, given);
    }
    Place place = *value_place(step->emitter, scan);
    const char *bytes = step_dim(step, value_bytes(item)), *from = step_address(step, item);
    if (place.kind == PLACE_BUFFER)
        step_try(step, "hone_append(m, &m->buffers[%" PRIu64 "], trip, %s, %s)", place.at, from,
                 bytes);
    else
        step_copy(step,
                  code_format(step->code, "%s + trip * %s", place_address(step, place), bytes),
                  from, value_bytes(item));
}

void write_loop(Step *step) {
    const Node *node = step->node;
    const Region *body = node->regions[0];
    place_outputs(step);
    for (int i = 0; i < node->carried; i++)
        *value_place(step->emitter, body->parameters->pdata[i]) =
            *value_place(step->emitter, node->outputs[i]);
    const char *trips = scope_variable(step->scope, node->trips);
    scope_open(step->scope, "%s", "");
    deliver(step, node->inputs + 1, node->carried);
    scope_close(step->scope);
    for (int i = node->carried; i < node->output_count; i++)
        start_scan(step, node->outputs[i]);

    code_line(step->code, "int64_t trip = 0;");
    scope_open(step->scope, "for (int more = %s; more && trip < %s; trip++)",
               truth(step, node->inputs[0]), trips);
    code_line(step->code, "m->symbols[%d] = trip;", node->counter->number);
    step_try(step, "%s", region_emit(step, body));
    code_line(step->code, "more = %s;", truth(step, result_of(body, 0)));
    for (int i = node->carried; i < node->output_count; i++)
        extend_scan(step, node->outputs[i], result_of(body, i + 1));
    deliver(step, (Value **)body->results->pdata + 1, node->carried);
    region_release(step->emitter, body);
    scope_close(step->scope);

    for (int i = node->carried; i < node->output_count; i++)
        if (binds(node, node->outputs[i]->shape.dims[0]))
            code_line(step->code, "m->symbols[%d] = trip;",
                      node->outputs[i]->shape.dims[0]->number);
}
