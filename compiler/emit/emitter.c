#include "compiler/emit/step.h"

/* A reshape has no step. */
static StepWriter *const WRITERS[NODE_LIMIT] = {
    [NODE_MAP] = write_map,         [NODE_REDUCE] = write_reduce,
    [NODE_BITS] = write_bits,       [NODE_TUNED] = write_tuned,
    [NODE_SCATTER] = write_scatter, [NODE_CUMULATE] = write_cumulate,
    [NODE_TOP_K] = write_top_k,     [NODE_SORT_ROWS] = write_sort_rows,
    [NODE_NONZERO] = write_nonzero, [NODE_NMS] = write_nms,
    [NODE_FOURIER] = write_fourier, [NODE_DRAW] = write_draw,
    [NODE_APPEND] = write_append,   [NODE_FOREST] = write_forest,
    [NODE_BIND] = write_bind,       [NODE_CHECK] = write_check,
    [NODE_IF] = write_if,           [NODE_LOOP] = write_loop,
};

char *value_describe(const Value *value) {
    g_autofree char *shape = shape_format(&value->shape);
    g_autofree char *text = g_strconcat(dtype_info(value->dtype)->name, shape, NULL);
    return g_utf8_make_valid(text, -1);
}

static Storage *storage_of(const Emitter *emitter, Value *value) {
    return &emitter->storage[value_storage(value)->id];
}

/* What a nested region reads from outside is among the inputs of its node, so it lives through it.
 */
static void find_last_readers(Emitter *emitter, const Region *region) {
    for (guint n = 0; n < region->nodes->len; n++) {
        const Node *node = region->nodes->pdata[n];
        for (int i = 0; i < node->input_count; i++)
            if (storage_of(emitter, node->inputs[i])->region == region)
                storage_of(emitter, node->inputs[i])->last_reader = node;
        for (int i = 0; i < node->output_count && node->kind != NODE_RESHAPE; i++)
            *storage_of(emitter, node->outputs[i]) =
                (Storage){.region = region, .last_reader = node};
    }
    for (guint i = 0; i < region->results->len; i++)
        if (storage_of(emitter, region->results->pdata[i])->region == region)
            storage_of(emitter, region->results->pdata[i])->last_reader = NULL;
}

static void release(Emitter *emitter, const Region *region, const Node *reader,
                    Value *const *values, int count) {
    for (int i = 0; i < count; i++) {
        Storage *storage = storage_of(emitter, values[i]);
        if (storage->region == region && storage->last_reader == reader) {
            memory_release(&emitter->memory, storage->place);
            storage->region = NULL;
        }
    }
}

void region_release(Emitter *emitter, const Region *region) {
    release(emitter, region, NULL, (Value **)region->results->pdata, (int)region->results->len);
}

static void write_function(Emitter *emitter, const Node *node, const Chain *chain, int index,
                           const char *name, StepWriter *write) {
    g_auto(Code) code = code_new();
    g_auto(Scope) scope = scope_new(&code, "m->symbols");
    g_autoptr(GArray) temporaries = g_array_new(FALSE, FALSE, sizeof(Place));
    if (node)
        code_line(&code, "/* %s */", c_comment(&code, node->name ?: ""));
    code_line(&code, "static int %s(hone_model *m) {", name);
    write(&(Step){emitter, node, &code, &scope, index, temporaries, chain});
    code_line(&code, "return 0;");
    code_line(&code, "}");
    g_string_append_printf(emitter->functions, "%s\n", code.text->str);
    for (guint i = 0; i < temporaries->len; i++)
        memory_release(&emitter->memory, g_array_index(temporaries, Place, i));
}

static void write_step(Emitter *emitter, const Node *node, const Chain *chain) {
    g_autofree char *result = node->output_count ? value_describe(node->outputs[0]) : NULL;
    StepInfo info = {.node = g_utf8_make_valid(node->name ?: node_kind_name(node->kind), -1),
                     .what = g_strjoin(" ", node_kind_name(node->kind), result, NULL)};
    int index = (int)emitter->steps->len;
    g_array_append_val(emitter->steps, info);
    if (emitter->options->step_nodes)
        g_ptr_array_add(emitter->options->step_nodes, (void *)node);
    g_autofree char *name = g_strdup_printf("step_%d", index);
    write_function(emitter, node, chain, index, name, chain ? write_chain : WRITERS[node->kind]);
    StepInfo *written = &g_array_index(emitter->steps, StepInfo, index);
    written->nested = (int)emitter->steps->len - index - 1;
    for (int i = 1; i <= written->nested; i++)
        written->own_threads |= written[i].own_threads;
}

/* The chain that starts at the node, unless the plan leaves its layers apart. */
static const Chain *take_chain(Emitter *emitter, const Node *node) {
    if (emitter->next_chain == emitter->chains->len)
        return NULL;
    const Chain *chain = &g_array_index(emitter->chains, Chain, emitter->next_chain);
    if (chain->bands->members[0].layer.node != node)
        return NULL;
    emitter->next_chain++;
    return chain_rows(chain, emitter->plan->decisions) ? chain : NULL;
}

static void write_region(Emitter *emitter, const Region *region) {
    find_last_readers(emitter, region);
    for (guint n = 0, written = 0; n < region->nodes->len; n++) {
        const Node *node = region->nodes->pdata[n];
        if (!emitter->error && observer_interrupted(emitter->options->observer))
            g_set_error(&emitter->error, HONE_ERROR, HONE_INTERRUPTED, "interrupted");
        if (emitter->error && region == emitter->program->graph->main)
            return;
        const Chain *chain = take_chain(emitter, node);
        if (WRITERS[node->kind] && n >= written)
            write_step(emitter, node, chain);
        if (chain)
            written = n + (guint)chain->count;
        release(emitter, region, node, node->inputs, node->input_count);
        release(emitter, region, node, node->outputs, node->output_count);
    }
}

const char *region_emit(Step *parent, const Region *region) {
    guint first = parent->emitter->steps->len;
    write_region(parent->emitter, region);
    return code_format(parent->code, "hone_run_steps(m, %u, %u)", first,
                       parent->emitter->steps->len);
}

/* An output that is an input or a constant is copied, since outputs belong to the handle. */
static void write_outputs(Step *step) {
    const GPtrArray *results = step->emitter->program->graph->main->results;
    for (guint i = 0; i < results->len; i++) {
        Value *value = results->pdata[i];
        const char *data = step_address(step, value);
        PlaceKind kind = value_place(step->emitter, value)->kind;
        if (kind == PLACE_INPUT || kind == PLACE_WEIGHTS) {
            const char *copy = step_temporary(step, value->dtype, &value->shape);
            step_copy(step, copy, data, value_bytes(value));
            data = copy;
        }
        Dim rank =
            g_hash_table_lookup(step->emitter->program->graph->output_ranks, GUINT_TO_POINTER(i))
                ?: expr_int(value->interner, value->shape.rank);
        code_line(step->code, "m->outputs[%u] = (hone_tensor){%s, %d, %s, {%s}};", i, data,
                  value->dtype, step_dim(step, rank), scope_dims(step->scope, &value->shape));
    }
}

static void tie_weights_to_code(const Emitter *emitter) {
    weights_tie(emitter->weights, emitter->functions->str);
    for (guint i = 0; i < emitter->loops->len; i++)
        weights_tie(emitter->weights, emitter->loops->pdata[i]);
    for (guint i = 0; i < emitter->kernels->len; i++)
        weights_tie(emitter->weights, g_array_index(emitter->kernels, Kernel, i).name);
}

static void step_info_clear(void *pointer) {
    StepInfo *info = pointer;
    g_free(info->node);
    g_free(info->what);
}

static void kernel_clear(void *pointer) {
    Kernel *kernel = pointer;
    g_free(kernel->name);
    g_free(kernel->source);
    g_strfreev(kernel->flags);
}

static GArray *array_of(guint element_size, GDestroyNotify clear) {
    GArray *array = g_array_new(FALSE, FALSE, element_size);
    g_array_set_clear_func(array, clear);
    return array;
}

Emitter *emitter_run(const Program *program, const Plan *plan, const CompileOptions *options,
                     Weights *weights, GError **error) {
    const Graph *graph = program->graph;
    g_autoptr(Emitter) emitter = g_new(Emitter, 1);
    *emitter =
        (Emitter){.program = program,
                  .options = options,
                  .plan = plan,
                  .weights = weights,
                  .interner = graph->interner,
                  .chains = program_chains(program, plan->target, plan->threads),
                  .memory = memory_plan_new(),
                  .storage = g_new0(Storage, graph->values->len),
                  .kernel_index = g_hash_table_new(g_str_hash, g_str_equal),
                  .table_index = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                  .usage_index = g_hash_table_new(NULL, NULL),
                  .spare_index = g_hash_table_new(NULL, NULL),
                  .loop_index = g_hash_table_new(g_str_hash, g_str_equal),
                  .functions = g_string_new(NULL),
                  .steps = array_of(sizeof(StepInfo), step_info_clear),
                  .loops = g_ptr_array_new_with_free_func(g_free),
                  .kernels = array_of(sizeof(Kernel), kernel_clear),
                  .caches = array_of(sizeof(CacheInfo), NULL),
                  .chained = array_of(sizeof(ChainInfo), NULL),
                  .band_kernels = array_of(sizeof(BandKernel), NULL),
                  .usages = array_of(sizeof(Usage), NULL),
                  .spares = array_of(sizeof(Usage), NULL)};
    for (guint i = 0; i < graph->main->parameters->len; i++)
        *value_place(emitter, graph->main->parameters->pdata[i]) = (Place){PLACE_INPUT, i};
    write_region(emitter, graph->main);
    if (!emitter->error)
        write_function(emitter, NULL, NULL, -1, "fill_outputs", write_outputs);
    tie_weights_to_code(emitter);
    if (!emitter->error)
        return g_steal_pointer(&emitter);
    g_propagate_error(error, g_steal_pointer(&emitter->error));
    return NULL;
}

void emitter_free(Emitter *emitter) {
    memory_plan_clear(&emitter->memory);
    g_free(emitter->prefix);
    g_free(emitter->storage);
    g_hash_table_unref(emitter->kernel_index);
    g_hash_table_unref(emitter->table_index);
    g_hash_table_unref(emitter->usage_index);
    g_hash_table_unref(emitter->spare_index);
    g_hash_table_unref(emitter->loop_index);
    g_string_free(emitter->functions, TRUE);
    g_array_unref(emitter->steps);
    g_ptr_array_unref(emitter->loops);
    g_array_unref(emitter->kernels);
    g_array_unref(emitter->caches);
    g_array_unref(emitter->chains);
    g_array_unref(emitter->chained);
    g_array_unref(emitter->band_kernels);
    g_array_unref(emitter->usages);
    g_array_unref(emitter->spares);
    g_free(emitter);
}
