/* The step of a tuned node: a kernel for each size it was tuned at, and a choice between them. */
#include "compiler/emit/calls.h"
#include "compiler/free_sizes.h"
#include "compiler/sized.h"
#include "schedules/device/code.h"
#include "schedules/operators/operator.h"

#include <inttypes.h>

enum { DIGEST_DIGITS = 12 };

/* Of all that decides a kernel's machine code. */
static char *recipe_digest(const Schedule *schedule, const SourceForm *form) {
    g_autofree char *source = schedule_source(schedule, form);
    g_auto(GStrv) flags = schedule_flags(schedule);
    g_autofree char *words = g_strjoinv("\n", flags);
    g_autoptr(GString) recipe = g_string_new(schedule->problem.target->isa->name);
    g_string_append_printf(recipe, "\n%s\n\n%s", words, source);
    g_autoptr(GArray) further = schedule_further_sources(schedule);
    for (guint i = 0; i < further->len; i++)
        g_string_append(recipe, g_array_index(further, FurtherSource, i).text);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, recipe->str, -1);
}

/* A kernel is named after its recipe, so equal ones are built once, and a recompile after more
 * tuning finds the unchanged ones in the build cache. */
int kernel_number(Emitter *emitter, const Schedule *schedule, KeySet free, bool prepacked) {
    g_autofree char *digest = recipe_digest(
        schedule, &(SourceForm){.name = "kernel", .free = free, .prepacked = prepacked});
    g_autofree char *name =
        g_strdup_printf("%s_%s_%.*s", emitter->options->name, template_name(schedule->template),
                        DIGEST_DIGITS, digest);
    g_strcanon(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');
    int known = GPOINTER_TO_INT(g_hash_table_lookup(emitter->kernel_index, name));
    if (known)
        return known - 1;
    SourceForm form = {.name = name,
                       .free = free,
                       .guarded = emitter->program->from_workloads,
                       .prepacked = prepacked};
    Kernel kernel = {.source = schedule_source(schedule, &form),
                     .flags = schedule_flags(schedule),
                     .schedule = schedule,
                     .free = free};
    kernel.name = g_steal_pointer(&name);
    g_array_append_val(emitter->kernels, kernel);
    g_hash_table_insert(emitter->kernel_index, kernel.name,
                        GUINT_TO_POINTER(emitter->kernels->len));
    return (int)emitter->kernels->len - 1;
}

Usage *count_usage(GArray *usages, GHashTable *index, Usage call) {
    guint place = GPOINTER_TO_UINT(g_hash_table_lookup(index, call.choice));
    if (!place) {
        place = g_array_append_val(usages, call)->len;
        g_hash_table_insert(index, (void *)call.choice, GUINT_TO_POINTER(place));
    }
    Usage *usage = &g_array_index(usages, Usage, place - 1);
    usage->calls++;
    return usage;
}

static Place pack_constant(Emitter *emitter, const Value *value, const Schedule *schedule) {
    Packing **link = &emitter->storage[value->id].packings;
    for (; *link; link = &(*link)->next)
        if (schedule_packs_alike((*link)->schedule, schedule))
            return (*link)->place;
    g_auto(Tensor) packed = {
        .dtype = DTYPE_U8, .rank = 1, .shape = {(int64_t)schedule_packed_bytes(schedule)}};
    Packing packing = {.schedule = schedule, .place.kind = PLACE_WEIGHTS};
    if (!emitter->error && tensor_allocate(&packed, &emitter->error)) {
        schedule_pack(schedule, value->data, packed.data);
        packing.place.at = weights_add(emitter->weights, packed.data, packed.shape[0]);
    }
    *link = interner_copy(emitter->interner, &packing, sizeof packing);
    return packing.place;
}

const char *weights_address(Step *step, Value *value, const Schedule *schedule, int kernel) {
    Emitter *emitter = step->emitter;
    size_t bytes = schedule_packed_bytes(schedule);
    if (bytes == 0)
        return step_address(step, value);
    if (value_storage(value)->data)
        return place_address(step, pack_constant(emitter, value_storage(value), schedule));
    const char *name = g_array_index(emitter->kernels, Kernel, kernel).name;
    const char *packed =
        step_temporary(step, DTYPE_U8, SHAPE(expr_int(emitter->interner, (int64_t)bytes)));
    code_line(step->code, "%s_pack(%s, %s);", name, step_address(step, value), packed);
    return packed;
}

static const char *input_address(Step *step, int index) {
    const Tuned *tuned = step->node->tuned;
    Value *value = step->node->inputs[index];
    Dim offset = index < MAX_OFFSETS ? tuned->offsets[index] : NULL;
    if (!offset || expr_is(offset, 0))
        return step_address(step, value);
    return code_format(step->code, "%s + %s", step_address(step, value),
                       step_dim(step, dim_affine(offset, dtype_info(value->dtype)->size, 0)));
}

/* An operand that the kernel updates is both an input and an output, which starts as its copy. */
static const char *operand_addresses(Step *step, const Schedule *schedule, int kernel) {
    const Node *node = step->node;
    Operand operands[MAX_OPERANDS];
    int count = workload_operands(&schedule->problem.workload, operands), input = 0, output = 0;
    const char *list = NULL;
    for (int i = 0; i < count; i++) {
        OperandRole role = operands[i].role;
        const char *address = role == ROLE_INPUT ? input_address(step, input++)
                              : role == ROLE_WEIGHTS
                                  ? weights_address(step, node->inputs[input++], schedule, kernel)
                                  : step_address(step, node->outputs[output++]);
        if (role == ROLE_IN_OUT) {
            Value *initial = node->inputs[input++];
            step_copy(step, address, step_address(step, initial), value_bytes(initial));
        }
        list = code_list(step->code, list, address);
    }
    return list;
}

bool has_constant_weights(const Node *node, const Workload *workload) {
    Operand operands[MAX_OPERANDS];
    int count = workload_operands(workload, operands);
    for (int i = 0, input = 0; i < count; input += operands[i++].role != ROLE_OUTPUT)
        if (operands[i].role == ROLE_WEIGHTS && !value_storage(node->inputs[input])->data)
            return false;
    return true;
}

const Choice *planned_choice(Emitter *emitter, const Workload *workload) {
    const Choice *choice = plan_find(emitter->plan, workload);
    if (!choice && !emitter->error) {
        g_autofree char *text = workload_format(workload);
        g_set_error(&emitter->error, HONE_ERROR, HONE_FAILED, "the plan has no schedule for %s",
                    text);
    }
    return choice;
}

static int position_in(const GPtrArray *values, const Value *value) {
    guint position = 0;
    g_ptr_array_find((GPtrArray *)values, value, &position);
    return (int)position;
}

/* A device's kernel is a whole program, whose operands are its inputs and outputs. */
static void call_on_device(Step *step, const Workload *workload, int kernel) {
    const Region *main = step->emitter->program->graph->main;
    Operand operands[MAX_OPERANDS];
    const char *ports = NULL;
    for (int i = 0, inputs = 0, outputs = 0, count = workload_operands(workload, operands);
         i < count; i++) {
        int role = device_role(&operands[i]);
        Value *input = role & HONE_READ ? step->node->inputs[inputs++] : NULL;
        Value *output = role & HONE_WRITTEN ? step->node->outputs[outputs++] : NULL;
        ports = code_list(
            step->code, ports,
            code_format(step->code, "{%s, %s, %d, %d}", input ? step_address(step, input) : "NULL",
                        output ? step_address(step, output) : "NULL",
                        position_in(main->parameters, input), position_in(main->results, output)));
    }
    step_try(step, "hone_run_on_device(m, %d, call.sizes, (const hone_device_port[]){%s})", kernel,
             ports);
}

static void call_kernel(Step *step, const Workload *workload, bool spare) {
    Emitter *emitter = step->emitter;
    const Choice *choice = planned_choice(emitter, workload);
    if (!choice || emitter->error)
        return;
    int kernel = kernel_number(emitter, &choice->schedule,
                               tuned_free_keys(step->node->tuned) & workload_free_keys(workload),
                               has_constant_weights(step->node, workload));
    count_usage(spare ? emitter->spares : emitter->usages,
                spare ? emitter->spare_index : emitter->usage_index,
                (Usage){choice, .kernel = kernel});
    if (emitter_is_for_device(emitter)) {
        call_on_device(step, workload, kernel);
        return;
    }
    code_line(step->code, "call.tensors = (void *const[]){%s};",
              operand_addresses(step, &choice->schedule, kernel));
    if (choice->threads)
        code_line(step->code, "hone_team_limit(m->team, %d);", choice->threads);
    step_try(step, "hone_run_kernel(m, %d, &call)", kernel);
    if (choice->threads)
        code_line(step->code, "hone_team_limit(m->team, HONE_MAX_THREADS);");
}

const char *call_arguments(Step *step, const Tuned *tuned) {
    Code *code = step->code;
    const char *list = NULL;
    for (int i = 0; i < MAX_CALL_ARGUMENTS && tuned->arguments[i]; i++) {
        const char *form = tuned->arguments[i]->dtype == DTYPE_F32 ? "{.real = %s}" : "{%s}";
        list = code_list(code, list, code_format(code, form, step_dim(step, tuned->arguments[i])));
    }
    return list ? code_format(code, "(const hone_argument[]){%s}", list) : NULL;
}

static void declare_call(Step *step) {
    const Tuned *tuned = step->node->tuned;
    Code *code = step->code;
    const char *sizes = NULL;
    for (int key = 0; key < KEY_LIMIT; key++)
        if (tuned->free[key])
            sizes = code_list(
                code, sizes, code_format(code, "[%d] = %s", key, step_dim(step, tuned->free[key])));
    const char *arguments = call_arguments(step, tuned);
    code_line(code, "hone_call call = {0};");
    if (sizes)
        code_line(code, "call.sizes = (const int64_t[%d]){%s};", KEY_LIMIT, sizes);
    if (arguments)
        code_line(code, "call.arguments = %s;", arguments);
}

/* A kernel is never called with a size of 0: its outputs are then empty, or sums of nothing. */
static void skip_if_empty(Step *step) {
    const Node *node = step->node;
    Expr empty = expr_number(step->emitter->interner, DTYPE_BOOL, 0);
    for (int key = 0; key < KEY_LIMIT; key++)
        if (node->tuned->free[key])
            empty = expr_or(empty, expr_with(EXPR_EQ, node->tuned->free[key], 0));
    if (expr_is(empty, 0))
        return;
    scope_open(step->scope, "if (%s)", scope_value(step->scope, empty));
    for (int i = 0; i < node->output_count; i++)
        code_line(step->code, "__builtin_memset(%s, 0, %s);", step_address(step, node->outputs[i]),
                  step_dim(step, value_bytes(node->outputs[i])));
    code_line(step->code, "return 0;");
    scope_close(step->scope);
}

/* Layers that repeat share one table of sizes, which then stays in the cache. */
static guint table_number(Emitter *emitter, const char *sizes) {
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(emitter->table_index, sizes));
    if (number)
        return number;
    number = g_hash_table_size(emitter->table_index) + 1;
    g_hash_table_insert(emitter->table_index, g_strdup(sizes), GUINT_TO_POINTER(number));
    g_string_append_printf(emitter->functions, "static const int64_t tuned_at_%u[] = {%s};\n\n",
                           number, sizes);
    return number;
}

/* The workloads from `listed` on are spares. */
static void call_closest_kernel(Step *step, const GArray *workloads, guint listed) {
    const Tuned *tuned = step->node->tuned;
    Code *code = step->code;
    const char *sizes = NULL, *candidates = NULL;
    for (guint i = 0; i < workloads->len; i++) {
        for (int key = 0; key < KEY_LIMIT; key++) {
            if (!tuned->free[key])
                continue;
            int64_t size = g_array_index(workloads, Workload, i).size[key];
            candidates = code_list(code, candidates, code_format(code, "%" PRId64, size));
            sizes = i > 0 ? sizes : code_list(code, sizes, step_dim(step, tuned->free[key]));
        }
    }
    code_line(code, "const int closest = hone_closest((const int64_t[]){%s}, %d, tuned_at_%u, %u);",
              sizes, __builtin_popcount(tuned_free_keys(tuned)),
              table_number(step->emitter, candidates), workloads->len);
    for (guint i = 0; i < workloads->len; i++) {
        scope_open(step->scope, "if (closest == %u)", i);
        call_kernel(step, &g_array_index(workloads, Workload, i), i >= listed);
        scope_close(step->scope);
    }
}

/* "N=4 M=8", of the free keys; without a workload, a format for their sizes. */
static const char *free_sizes_text(Code *code, const Tuned *tuned, const Workload *workload) {
    const char *text = NULL;
    for (const Parameter *const *each = tuned->workload.op->parameters; *each; each++) {
        if (!tuned->free[(*each)->key])
            continue;
        const char *size =
            workload ? code_format(code, "%" PRId64, workload->size[(*each)->key]) : "%lld";
        text = code_format(code, "%s%s%s=%s", text ?: "", text ? " " : "", (*each)->name, size);
    }
    return text;
}

static void refuse_other_sizes(Step *step, const GArray *workloads) {
    const Tuned *tuned = step->node->tuned;
    Code *code = step->code;
    const char *sizes = NULL, *listed = NULL;
    for (int key = 0; key < KEY_LIMIT; key++)
        if (tuned->free[key])
            sizes =
                code_list(code, sizes,
                          code_format(code, "(long long)(%s)", step_dim(step, tuned->free[key])));
    for (guint i = 0; i < workloads->len; i++)
        listed = code_list(code, listed,
                           free_sizes_text(code, tuned, &g_array_index(workloads, Workload, i)));
    const char *format = code_format(
        code, "%%s: the %%s was not compiled for %s; add the input's size to --dim. It has %%s",
        free_sizes_text(code, tuned, NULL));
    code_line(code, "return hone_refuse(m, %s, m->node, %s, %s, %s);", c_string(code, format),
              c_string(code, tuned->workload.op->name), sizes, c_string(code, listed));
}

/* A user's kernel has its sizes as macros, so each build of it serves those alone. */
static void call_exact_kernel(Step *step, const GArray *workloads) {
    const Tuned *tuned = step->node->tuned;
    if (workloads->len > 1) {
        StepInfo *info = &g_array_index(step->emitter->steps, StepInfo, step->index);
        g_autofree char *sizes = sizes_format((Workload *)workloads->data, (int)workloads->len);
        g_free(info->what);
        info->what = g_strjoin(" ", tuned->workload.op->name, sizes, NULL);
    }
    code_line(step->code, "hone_call call = {0};");
    for (guint i = 0; i < workloads->len; i++) {
        const Workload *workload = &g_array_index(workloads, Workload, i);
        Expr same = expr_number(step->emitter->interner, DTYPE_BOOL, 1);
        for (int key = 0; key < KEY_LIMIT; key++)
            if (tuned->free[key])
                same = expr_and(same, expr_eq(tuned->free[key], expr_int(step->emitter->interner,
                                                                         workload->size[key])));
        scope_open(step->scope, "if (%s)", scope_value(step->scope, same));
        call_kernel(step, workload, false);
        code_line(step->code, "return 0;");
        scope_close(step->scope);
    }
    refuse_other_sizes(step, workloads);
}

void write_tuned(Step *step) {
    const Node *node = step->node;
    g_autoptr(GArray) workloads = program_node_workloads(step->emitter->program, node);
    guint listed = workloads->len;
    if (!step->emitter->options->without_spares)
        add_spare_workloads(step->emitter->program, node, step->emitter->plan->target->isa,
                            workloads);
    const Workload *first = &g_array_index(workloads, Workload, 0);
    StepInfo *info = &g_array_index(step->emitter->steps, StepInfo, step->index);
    g_free(info->what);
    info->what = workload_format(first);
    info->flops = workload_flops(first);
    info->own_threads = first->op->own_threads;

    for (int i = 0; i < node->output_count; i++)
        step_output(step, node->outputs[i], &node->outputs[i]->shape);
    if (tuned_free_keys(node->tuned) & ~workload_free_keys(first)) {
        call_exact_kernel(step, workloads);
        return;
    }
    skip_if_empty(step);
    declare_call(step);
    if (workloads->len == 1)
        call_kernel(step, first, false);
    else
        call_closest_kernel(step, workloads, listed);
}
