/* The step that extends a decoder's cache. The runtime chooses its memory. */
#include "compiler/emit/step.h"

static int position_in(GPtrArray *values, const Value *value) {
    guint position = 0;
    g_ptr_array_find(values, value, &position);
    return (int)position;
}

Place cache_place(Emitter *emitter, const Node *append, const Value *result) {
    const Region *main = emitter->program->graph->main;
    CacheInfo info = {position_in(main->parameters, append->inputs[0]),
                      position_in(main->results, result), append->axis};
    guint number = 0;
    while (number < emitter->caches->len &&
           g_array_index(emitter->caches, CacheInfo, number).input != info.input)
        number++;
    if (number == emitter->caches->len)
        g_array_append_val(emitter->caches, info);
    return (Place){PLACE_CACHE, number};
}

void write_append(Step *step) {
    const Node *node = step->node;
    Value *output = node->outputs[0];
    Place place = *value_place(step->emitter, output) = cache_place(step->emitter, node, output);
    guint number = (guint)place.at;
    bool grows = node->operands > 1;
    code_line(step->code, "const int64_t shape[] = {%s};", scope_dims(step->scope, &output->shape));
    step_try(step, "hone_extend(m, %u, shape, &(hone_addition){%s, %s, (const int64_t *)(%s)})",
             number, grows ? step_address(step, node->inputs[1]) : "NULL",
             grows ? step_dim(step, node->inputs[1]->shape.dims[node->axis]) : "0",
             node->operands > 2 ? step_address(step, node->inputs[2]) : "NULL");
    code_line(step->code, "m->symbols[%d] = m->caches[%u].room;", node->binds[0]->number, number);
}
