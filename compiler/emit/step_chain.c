/* The step of a chain: a table of its members for hone_chain.c. */
#include "compiler/emit/calls.h"
#include "compiler/emit/loop.h"
#include "schedules/kernels/hone_quant.h"

#include <inttypes.h>

/* As the runtime has them. */
G_STATIC_ASSERT(MAX_OPERANDS <= 16 && KEY_LIMIT <= 32);

typedef struct {
    Step *step;
    Code *code;
    const Chain *chain;
    int64_t rows, buffer_bytes, offsets[MOST_MEMBERS];
} Writer;

/* The parts of a member's entry that depend on its kind. */
typedef struct {
    int tensor_count, result;
    const char *tensors, *feeds, *fields;
    int feed_count;
} Entry;

static void add_tensor(const Writer *w, Entry *entry, const char *address) {
    entry->tensors = code_list(w->code, entry->tensors, address);
    entry->tensor_count++;
}

static const char *whole_address(const Writer *w, Value *value) {
    const Bands *bands = w->chain->bands;
    for (const Member *member = bands->members; member < bands->members + bands->count; member++)
        if (member->layer.node->outputs[0] == value_storage(value) && !member->exported)
            return "NULL";
    return step_address(w->step, value);
}

/* The member in whose buffer it lies, or -1. */
static int buffer_of(const Writer *w, const Feed *feed) {
    return feed->member >= 0 && w->offsets[feed->member] >= 0 ? feed->member : -1;
}

static void add_feed(const Writer *w, Entry *entry, const Feed *feed, int tensor,
                     const char *fill) {
    const char *text = code_format(
        w->code, "{%d, %d, %" PRId64 ", %" PRId64 ", %" PRId64 ", %" PRId64 ", %" PRId64 ", %s}",
        tensor, buffer_of(w, feed), feed->height, feed->row_bytes, feed->stride, feed->span,
        feed->pad, fill);
    entry->feeds = code_list(w->code, entry->feeds, text);
    entry->feed_count++;
}

/* What adds nothing to a window. */
static const char *padding_fill(const Writer *w, const Node *node) {
    const Operator *op = node->tuned->workload.op;
    if (op == &OP_CONV2D_INT8)
        return code_format(w->code, "(uint8_t)(int)((const float *)(%s))[%d]",
                           step_address(w->step, node->inputs[node->operands - 1]), QUANT_X_ZERO);
    return op == &OP_MAX_POOL ? "HONE_FILL_LOWEST" : "0";
}

/* The manifest lists the whole layer, as it would without the chain. */
static void count_layer(const Writer *w, const Node *node) {
    Emitter *emitter = w->step->emitter;
    g_autoptr(GArray) workloads = program_node_workloads(emitter->program, node);
    for (guint i = 0; i < workloads->len; i++) {
        const Choice *choice = planned_choice(emitter, &g_array_index(workloads, Workload, i));
        if (!choice)
            return;
        Usage *usage =
            count_usage(emitter->usages, emitter->usage_index, (Usage){choice, .kernel = -1});
        usage->chain = usage->chain ?: w->chain->name;
    }
}

/* A window that meets padding reads a copy, unless its rows are in a buffer. */
static int64_t padded_copy_bytes(const Writer *w, const Member *member) {
    const Feed *x = &member->feeds[0];
    bool padded = x->pad || (member->height - 1) * x->stride + x->span > x->height;
    int64_t rows = (member_most_rows(member, w->rows) - 1) * x->stride + x->span;
    return padded && buffer_of(w, x) < 0 ? rows * x->row_bytes + LINE_BYTES : 0;
}

/* One build serves every band, since it reads the number of rows from the call. */
static Entry kernel_entry(const Writer *w, const Member *member) {
    Emitter *emitter = w->step->emitter;
    const Node *node = member->layer.node;
    Problem problem = {member_workload(member, MIN(w->rows * member->scale, member->height)),
                       emitter->plan->target, 1};
    Schedule *schedule = interner_alloc(emitter->interner, sizeof *schedule);
    *schedule = schedule_default(&problem);
    int kernel = kernel_number(emitter, schedule, KEY_BIT(member->layer.key),
                               has_constant_weights(node, &problem.workload));
    Operand operands[MAX_OPERANDS];
    workload_operands(&problem.workload, operands);
    Entry entry = {.result = node->operands};
    for (int i = 0; i < node->operands; i++)
        add_tensor(w, &entry,
                   operands[i].role == ROLE_WEIGHTS
                       ? weights_address(w->step, node->inputs[i], schedule, kernel)
                       : whole_address(w, node->inputs[i]));
    add_tensor(w, &entry, whole_address(w, node->outputs[0]));
    for (const Feed *feed = member->feeds; feed < member->feeds + member->feed_count; feed++)
        add_feed(w, &entry, feed, feed->operand, padding_fill(w, node));
    /* Before its scratch come a line of the thread's own state, the buffers and that copy. */
    BandKernel band = {kernel, member->layer.key, member_row_size(member),
                       member_most_rows(member, w->rows),
                       LINE_BYTES + w->buffer_bytes + padded_copy_bytes(w, member)};
    entry.fields =
        code_format(w->code, ".band_kernel = %u, .arguments = %s", emitter->band_kernels->len,
                    call_arguments(w->step, node->tuned) ?: "NULL");
    g_array_append_val(emitter->band_kernels, band);
    return entry;
}

static Entry map_entry(const Writer *w, const Member *member) {
    Value *result = member->layer.node->outputs[0];
    int64_t elements = member->row_bytes / dtype_info(result->dtype)->size;
    g_auto(Nest) nest = nest_simplify(&member->layer.map, value_storage);
    g_auto(Code) body = code_new();
    g_auto(Scope) scope = scope_new(&body, "symbols");
    body.depth = 1;
    Loop loop = {.nest = &nest, .code = &body, .scope = &scope, .cut_every = elements};
    loop_emit(&loop);

    Entry entry = {0};
    add_tensor(w, &entry, whole_address(w, result));
    for (guint i = 0; i < nest.operands->len; i++) {
        for (const Feed *feed = member->feeds; feed < member->feeds + member->feed_count; feed++)
            if (feed->value == nest.operands->pdata[i])
                add_feed(w, &entry, feed, entry.tensor_count, "0");
        add_tensor(w, &entry, whole_address(w, nest.operands->pdata[i]));
    }
    entry.fields =
        code_format(w->code, ".loop = HONE_OWN(loop_%u), .columns = %s, .points = %" PRId64,
                    loop_number(w->step->emitter, body.text->str), step_dim(w->step, loop.columns),
                    elements / loop.width);
    return entry;
}

static void declare_member(const Writer *w, int index) {
    const Member *member = &w->chain->bands->members[index];
    const Node *node = member->layer.node;
    Code *code = w->code;
    Entry entry = member->layer.map.body ? map_entry(w, member) : kernel_entry(w, member);
    if (node->tuned)
        count_layer(w, node);
    code_line(code, "/* %s */", c_comment(code, node->name ?: ""));
    code_line(code, "members[%d] = (hone_member){", index);
    code_line(code, ".tensor_count = %d, .result = %d, .tensors = (void *const[]){%s},",
              entry.tensor_count, entry.result, entry.tensors);
    code_line(code, ".feed_count = %d, .feeds = (const hone_feed[]){%s},", entry.feed_count,
              entry.feeds ?: "{0}");
    code_line(code,
              ".height = %" PRId64 ", .row_bytes = %" PRId64 ", .scale = %" PRId64
              ", .before = %" PRId64 ", .after = %" PRId64 ", .kept = %" PRId64
              ", .buffer = %" PRId64 ",",
              member->height, member->row_bytes, member->scale, member->before, member->after,
              member->kept, w->offsets[index]);
    code_line(code, "%s", entry.fields);
    code_line(code, "};");
}

static void describe(const Step *step, const Bands *bands) {
    StepInfo *info = &g_array_index(step->emitter->steps, StepInfo, step->index);
    GString *what = g_string_new(NULL);
    g_string_printf(what, "chain of %d:", bands->count);
    for (int i = 0; i < bands->count; i++) {
        const Node *node = bands->members[i].layer.node;
        g_autofree char *text = value_describe(node->outputs[0]);
        if (node->tuned) {
            g_autoptr(GArray) workloads = program_node_workloads(step->emitter->program, node);
            info->flops += workload_flops((const Workload *)workloads->data);
            if (!bands->members[i].layer.map.body) {
                g_free(text);
                text = workload_format((const Workload *)workloads->data);
            }
        }
        g_string_append_printf(what, "%s %s%s", i ? "," : "",
                               bands->members[i].layer.map.body ? "map " : "", text);
    }
    g_free(info->what);
    info->what = g_string_free(what, FALSE);
}

void write_chain(Step *step) {
    Emitter *emitter = step->emitter;
    const Chain *chain = step->chain;
    const Bands *bands = chain->bands;
    Writer w = {step, step->code, chain, .rows = chain_rows(chain, emitter->plan->decisions)};
    w.buffer_bytes = bands_place_buffers(bands, w.rows, w.offsets);
    describe(step, bands);
    for (const Member *member = bands->members; member < bands->members + bands->count; member++)
        if (member->exported)
            step_output(step, member->layer.node->outputs[0],
                        &member->layer.node->outputs[0]->shape);
    code_line(w.code, "hone_member members[%d];", bands->count);
    for (int i = 0; i < bands->count; i++)
        declare_member(&w, i);
    code_line(w.code,
              "hone_run_chain(m, &(hone_chain){%s, %" PRId64 ", %" PRId64 ", %" PRId64
              ", %d, members});",
              step_dim(step, bands->images), bands->height, w.rows, w.buffer_bytes, bands->count);
    g_array_append_val(emitter->chained, ((ChainInfo){chain, w.rows, step->index}));
}
