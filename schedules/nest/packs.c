/* A pack is a stage like any other: a copy of an operand, with its axes in the order of their use.
 */
#include "schedules/nest/layout.h"

typedef struct {
    Nest nest;
    Dim strides[MAX_RANK]; /* in the operand */
    Expr at[MAX_RANK];     /* where the reader loads it */
    const char *names[MAX_RANK];
} Packed;

/* Axes of one stride are a window that slides, and stay one axis. */
static void add_axis(Packed *packed, const Stage *reader, const Dim *strides, int axis) {
    Shape *shape = &packed->nest.shape;
    for (int own = 0; own < shape->rank; own++)
        if (packed->strides[own] == strides[axis])
            return;
    Expr index = expr_like(strides[axis], 0);
    Dim extent = expr_like(index, 1);
    for (int other = 0; other < axis_count(&reader->nest); other++)
        if (strides[other] == strides[axis]) {
            index = expr_add(index, nest_axis(&reader->nest, other));
            extent = expr_add(extent, dim_affine(nest_extent(&reader->nest, other), 1, -1));
        }
    packed->strides[shape->rank] = strides[axis];
    packed->at[shape->rank] = index;
    packed->names[shape->rank] = reader->axis_names[axis];
    shape->dims[shape->rank++] = extent;
}

static void add_pack(Pipeline *pipeline, Stage *reader, const Access *access, int last) {
    Dim strides[MAX_AXES], offset;
    expr_strides(access->load->args[0], axis_count(&reader->nest), strides, &offset);
    Packed packed = {.nest = {NEST_MAP, .dtype = access->load->dtype}};
    for (int axis = 0; axis < axis_count(&reader->nest); axis++)
        if (!expr_is(strides[axis], 0) && strides[axis] != strides[last])
            add_axis(&packed, reader, strides, axis);
    add_axis(&packed, reader, strides, last);
    for (int axis = 0; axis < packed.nest.shape.rank; axis++)
        offset = expr_add(offset, expr_mul(packed.strides[axis], nest_axis(&packed.nest, axis)));
    packed.nest.body = expr_load(access->load->value, &offset);

    Stage *pack = pipeline_insert(pipeline, reader, access->array->name, packed.nest);
    pack->root = reader->root;
    pack->place = AT_TILE;
    pack->is_pack = true;
    for (int axis = 0; axis < packed.nest.shape.rank; axis++) {
        pack->axis_names[axis] = packed.names[axis];
        pack->spans[axis] = span_of_index(reader, packed.at[axis], packed.nest.shape.dims[axis]);
    }
    reader->nest.body =
        expr_replace(reader->nest.body, access->load, expr_load(pack->value, packed.at));
}

void add_packs(Pipeline *pipeline, const StagePlan *plan) {
    g_autoptr(GPtrArray) readers = g_ptr_array_copy(pipeline->stages, NULL, NULL);
    for (guint i = 0; i < readers->len; i++) {
        Stage *reader = readers->pdata[i];
        const Tiling *tiling = &PLAN_OF(plan, reader)->tiling;
        const Access *accesses = reader->profile->accesses;
        for (const Access *access = accesses; access < accesses + reader->profile->access_count;
             access++)
            if (tiling_packs(reader, tiling, access))
                add_pack(pipeline, reader, access, tiling_pack_axis(tiling, access));
    }
}
