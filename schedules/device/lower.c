#include "schedules/device/lower.h"

#include "schedules/device/kernel.h"
#include "schedules/nest/watch.h"
#include "schedules/nest/workload.h"

/* An array of the call. One that is no operand serves one stage's result after another. */
typedef struct {
    int role;
    Dim bytes;
    int busy_until; /* the last stage that reads what it has */
} Slot;

typedef struct {
    DeviceCode *code;
    const Stages *stages;
    KeySet free;
    Scope sizing;
    GArray *slots;
    GHashTable *places;   /* from a Value to its slot, plus 1 */
    GHashTable *by_value; /* the Values of scalar inputs */
    int faults, flag;     /* slots */
    FlagUse flag_use;
    int stage; /* that is being lowered */
} Lowering;

Plane stage_plane(const Wishes *wishes, const Stages *stages, const WholeStage *stage) {
    return wishes && stage_is_like(stage, stages->lead)
               ? wishes_plane(wishes, stages, stage)
               : plane_of(&stage->nest, stages->pipeline->symbols, NO_AXIS, NO_AXIS);
}

GroupTiling stage_tiling(const Wishes *wishes, const Stages *stages, const WholeStage *stage,
                         const Plane *plane, const hone_device_info *device) {
    return wishes && stage_is_like(stage, stages->lead)
               ? tiling_within(plane, wishes->tiling, device)
               : tiling_default(plane, device, device->is_cpu);
}

static Dim bytes_of(const Value *value) {
    return dim_affine(value_count(value), dtype_info(value->dtype)->size, 0);
}

static int add_slot(Lowering *l, int role, Dim bytes) {
    return (int)g_array_append_vals(l->slots, &(Slot){role, bytes, role ? INT_MAX : -1}, 1)->len -
           1;
}

static int slot_of(const Lowering *l, const Value *value) {
    return GPOINTER_TO_INT(g_hash_table_lookup(l->places, value)) - 1;
}

static void place_operands(Lowering *l, const Formula *formula) {
    const FormulaArray *arrays[MAX_FORMULA_OPERANDS];
    for (int i = 0, count = formula_operands(formula, arrays); i < count; i++) {
        Value *value = arrays[i]->value;
        int role = device_role(&(Operand){.role = arrays[i]->is_input ? ROLE_INPUT : ROLE_OUTPUT,
                                          .tensor.rank = value->shape.rank});
        g_hash_table_insert(l->places, value,
                            GINT_TO_POINTER(add_slot(l, role, bytes_of(value)) + 1));
        if (role & HONE_BY_VALUE)
            g_hash_table_add(l->by_value, value);
    }
    if (formula_has_checks(formula))
        l->faults = add_slot(l, HONE_FAULTS, expr_int(formula->interner, sizeof(int32_t)));
}

static void place_temporary(Lowering *l, Value *value) {
    guint index = 0;
    while (index < l->slots->len && g_array_index(l->slots, Slot, index).busy_until >= l->stage)
        index++;
    if (index == l->slots->len)
        add_slot(l, 0, bytes_of(value));
    Slot *slot = &g_array_index(l->slots, Slot, index);
    slot->bytes = expr_max(slot->bytes, bytes_of(value));
    slot->busy_until = l->stage;
    for (int later = l->stage + 1; later < l->stages->count; later++)
        if (g_ptr_array_find(l->stages->stages[later].nest.operands, value, NULL))
            slot->busy_until = later;
    g_hash_table_insert(l->places, value, GINT_TO_POINTER(index + 1));
}

/* NULL where it is always the same. */
static const char *sized(Lowering *l, Dim dim) {
    return dim_is_static(dim, NULL) ? NULL : scope_value(&l->sizing, dim);
}

static void add_kernel(Lowering *l, const KernelPlan *plan, const GPtrArray *arrays,
                       Expr condition) {
    KernelText text = kernel_write(plan, __builtin_popcount(l->free));
    g_autofree char *source = text.source;
    GArray *arguments = g_array_new(FALSE, FALSE, sizeof(int));
    for (guint i = 0; i < arrays->len; i++)
        g_array_append_vals(arguments, &(int){slot_of(l, arrays->pdata[i])}, 1);
    for (int key = 0; key < MAX_KEYS; key++)
        if (l->free & KEY_BIT(key))
            g_array_append_vals(arguments, &(int){-1 - key}, 1);
    if (text.has_checks)
        g_array_append_val(arguments, l->faults);
    if (plan->flag != FLAG_UNUSED)
        g_array_append_val(arguments, l->flag);
    Dim groups = expr_select(condition, text.groups, expr_like(text.groups, 0));
    DeviceKernel kernel = {plan->name, source, .block = {tiling_threads(&plan->tiling), 1, 1},
                           .grid = {dim_evaluate(groups, l->stages->pipeline->symbols), 1, 1},
                           .arguments = arguments};
    device_code_add_kernel(l->code, kernel, sized(l, groups));
}

static void lower_stage(Lowering *l, const WholeStage *stage, const Plane *plane,
                        GroupTiling tiling, Expr condition);

static Value *lower_pack(Lowering *l, const WholeStage *reader, const KernelPlan *plan, int i,
                         Expr condition) {
    Nest nest = kernel_pack(plan, i);
    Value *result = interner_copy(
        nest.interner, &(Value){nest.interner, 0, nest.dtype, .shape = nest.shape}, sizeof *result);
    WholeStage pack =
        whole_stage(code_format(&l->code->host, "%s_pack%d", reader->name, i), result, &nest);
    for (guint at = 0; at < pack.nest.operands->len; at++)
        pack.nest.operands->pdata[at] =
            reader->nest.operands->pdata[((const Value *)pack.nest.operands->pdata[at])->id];
    place_temporary(l, result);
    Plane plane = plane_of(&pack.nest, l->stages->pipeline->symbols, NO_AXIS, NO_AXIS);
    lower_stage(l, &pack, &plane, tiling_default(&plane, l->code->device, plan->is_cpu), condition);
    nest_clear(&pack.nest);
    return result;
}

/* A name that does not depend on the other kernels lets the cache serve more schedules. */
static const char *kernel_name(const Lowering *l, const WholeStage *stage) {
    const char *name =
        code_format(&l->code->host, "%s_%s", l->flag_use == FLAG_AWAITED ? "stage_again" : "stage",
                    stage->name);
    for (guint i = 0; i < l->code->kernels->len; i++)
        if (g_str_equal(((const DeviceKernel *)l->code->kernels->pdata[i])->name, name))
            return code_format(&l->code->host, "stage%u_%s", l->code->kernels->len, stage->name);
    return name;
}

/* Free sizes may be too small for a thread's tile. A second kernel then takes a point at a time. */
static void lower_stage(Lowering *l, const WholeStage *stage, const Plane *plane,
                        GroupTiling tiling, Expr condition) {
    KernelPlan plan = {
        kernel_name(l, stage), plane,      tiling, l->code->device->is_cpu, l->by_value,
        l->code->messages,     l->flag_use};
    Expr fits = kernel_condition(&plan);
    g_autoptr(GPtrArray) arrays = g_ptr_array_copy(stage->nest.operands, NULL, NULL);
    for (int i = 0; i < kernel_pack_count(&plan); i++)
        g_ptr_array_add(arrays, lower_pack(l, stage, &plan, i, expr_and(condition, fits)));
    g_ptr_array_add(arrays, stage->result);
    add_kernel(l, &plan, arrays, expr_and(condition, fits));
    GroupTiling plainest = {1, .tile = {1, 1}, .group = {1, 64}, .split = 1, .unroll = 1};
    if (!expr_is(fits, 1))
        lower_stage(l, stage, plane, tiling_within(plane, plainest, l->code->device),
                    expr_and(condition, expr_not(fits)));
}

static void note_f64(Expr x, void *found) {
    *(bool *)found |= x->dtype == DTYPE_F64;
}

static void choose_prelude(DeviceCode *code, const Formula *formula) {
    bool has_f64 = false;
    for (int i = 0; i < formula->array_count; i++) {
        expr_walk(formula->arrays[i].nest.body, note_f64, &has_f64);
        expr_walk(formula->arrays[i].nest.finish, note_f64, &has_f64);
    }
    if (has_f64 && !code->device->has_f64)
        code->problem = "it computes in f64, which the device lacks";
    g_autofree char *prelude = dialect_prelude(has_f64, formula_has_jumps(formula));
    code->prelude = device_code_keep(code, prelude);
    code->options = "-w"; /* PoCL counts warnings aloud, on the standard error of the caller */
    code->is_exact = true;
}

static void declare_symbols(Code *sizing, KeySet free) {
    const char *list = NULL;
    for (int key = 0; key < MAX_KEYS; key++)
        if (free & KEY_BIT(key))
            list = code_list(sizing, list, code_format(sizing, "sizes[%d]", key));
    if (list)
        code_line(sizing, "const int64_t symbols[] = {%s};", list);
}

static void lower_stages(Lowering *l, const Stages *stages, const Wishes *wishes) {
    l->stages = stages;
    for (guint i = 0; i < l->slots->len; i++)
        if (!g_array_index(l->slots, Slot, i).role && (int)i != l->flag)
            g_array_index(l->slots, Slot, i).busy_until = -1;
    for (l->stage = 0; l->stage < stages->count; l->stage++) {
        const WholeStage *stage = &stages->stages[l->stage];
        Plane plane = stage_plane(wishes, stages, stage);
        int slot = slot_of(l, stage->result);
        if (slot < 0 || !g_array_index(l->slots, Slot, slot).role)
            place_temporary(l, stage->result);
        lower_stage(l, stage, &plane, stage_tiling(wishes, stages, stage, &plane, l->code->device),
                    expr_number(stages->pipeline->interner, DTYPE_BOOL, 1));
    }
}

static void lower_flag(Lowering *l, Interner *interner) {
    l->flag = add_slot(l, 0, expr_int(interner, sizeof(int32_t)));
    g_array_index(l->slots, Slot, l->flag).busy_until = INT_MAX;
    l->flag_use = FLAG_TRIPPED_HERE;
    DeviceKernel kernel = {
        "stage_clear_flag",
        "HONE_KERNEL(1) stage_clear_flag(HONE_GLOBAL int *flag) {\n    *flag = 0;\n}\n",
        .block = {1, 1, 1}, .grid = {1, 1, 1},
        .arguments = g_array_append_val(g_array_new(FALSE, FALSE, sizeof(int)), l->flag)};
    device_code_add_kernel(l->code, kernel, NULL);
}

void lower_formula(DeviceCode *code, const Formula *formula, KeySet free, const Wishes *wishes) {
    Rewrites rewrites = wishes_rewrites(wishes);
    g_autoptr(Stages) stages = stages_new(formula, &rewrites);
    g_autoptr(GArray) slots = g_array_new(FALSE, FALSE, sizeof(Slot));
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) by_value = g_hash_table_new(NULL, NULL);
    Lowering l = {code,  stages, free,     scope_new(&code->sizing, "symbols"),
                  slots, places, by_value, .flag = -1};
    choose_prelude(code, formula);
    declare_symbols(&code->sizing, free);
    place_operands(&l, formula);
    if (pipeline_is_watched(stages->pipeline))
        lower_flag(&l, formula->interner);
    lower_stages(&l, stages, wishes);
    if (l.flag_use != FLAG_UNUSED) {
        g_autoptr(Stages) written = stages_new(formula, &(Rewrites){.inlines = {true, true, true}});
        l.flag_use = FLAG_AWAITED;
        lower_stages(&l, written, NULL);
    }
    for (guint i = 0; i < slots->len; i++) {
        const Slot *slot = &g_array_index(slots, Slot, i);
        device_code_add_array(code, slot->role,
                              dim_evaluate(slot->bytes, stages->pipeline->symbols),
                              sized(&l, slot->bytes));
    }
    for (guint i = 0; i < code->messages->len; i++)
        code->messages->pdata[i] = (char *)device_code_keep(code, code->messages->pdata[i]);
    scope_clear(&l.sizing);
}
