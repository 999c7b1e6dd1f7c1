#include "schedules/nest/boxes.h"

#include <inttypes.h>

const char *whole_address(Scope *scope, const Layout *layout, const Stage *stage) {
    if (stage->operand >= 0)
        return code_format(scope->code, "call->tensors[%d]", stage->operand);
    return code_format(scope->code, "hone_shifted(call->scratch, %s)",
                       scope_value(scope, room_of(layout, stage)->at));
}

const char *buffer_address(Scope *scope, const Layout *layout, const Stage *stage) {
    Code *code = scope->code;
    const Room *room = room_of(layout, stage);
    const char *box =
        stage->root == stage ? "box->" : code_format(code, "own->held[%d].", room->number);
    const char *corner = "0";
    for (int axis = 0; axis < stage->nest.shape.rank; axis++)
        if (axis != stage->rolled)
            corner = code_format(code, "%s + %slow[%d] * %s", corner, box, axis,
                                 scope_value(scope, room->strides[axis]));
    return code_format(code, "hone_shifted(own, %s - %d * (%s))", scope_value(scope, room->own_at),
                       dtype_info(stage->value->dtype)->size, corner);
}

static const char *span_end(Code *code, const Span *span, const char *tile, bool last) {
    const char *end = code_format(code, "%" PRId64, last ? span->high : span->low);
    for (int axis = 0; axis < MAX_AXES; axis++)
        if (span->slopes[axis])
            end = code_format(code,
                              last ? "%s + %" PRId64 " * (%s->high[%d] - 1)"
                                   : "%s + %" PRId64 " * %s->low[%d]",
                              end, span->slopes[axis], tile, axis);
    return end;
}

void emit_span(Scope *scope, const Stage *stage, int axis, const char *tile, int side) {
    Code *code = scope->code;
    const Span *span = &stage->spans[axis];
    const char *extent = scope_value(scope, nest_extent(&stage->nest, axis));
    code_line(code, "hone_span(&part, %d, %s, %s, %s);", side,
              span->whole ? "0" : span_end(code, span, tile, false),
              span->whole ? extent : span_end(code, span, tile, true), extent);
}

/* The access's axes by rising stride; returns how many. */
static int axes_by_stride(const Access *access, int *order) {
    int count = 0;
    for (int axis = 0; axis < MAX_AXES; axis++) {
        int at = access->strides[axis] ? count++ : -1;
        for (; at > 0 && access->strides[order[at - 1]] > access->strides[axis]; at--)
            order[at] = order[at - 1];
        if (at >= 0)
            order[at] = axis;
    }
    return count;
}

/* Where loads overlap along their slowest axis, only the rows that are new are fetched. */
static void emit_region(Scope *scope, const Layout *layout, Stream stream, int number) {
    Code *code = scope->code;
    const Access *access = stream.access;
    const Nest *nest = &stream.stage->nest;
    Dim strides[MAX_AXES], base;
    expr_strides(access->load
                     ? access->load->args[0]
                     : shape_offset(nest->interner, &nest->shape, shape_axes(&nest->shape).at),
                 axis_count(nest), strides, &base);
    int order[MAX_AXES], count = axes_by_stride(access, order);
    for (int side = 0; side < count; side++)
        emit_span(scope, stream.stage, order[side], "next", side);
    scope_open(scope, "if (hone_lacks(&own->fetched[%d], &part, %d, %d))", number, count,
               count - 1);
    const char *start = scope_value(scope, base), *axes = NULL;
    for (int side = 0; side < count; side++) {
        const char *stride = scope_value(scope, strides[order[side]]);
        int64_t halo = access->halo[order[side]],
                skipped = side > 0 && side == count - 1 ? halo : 0;
        start = code_format(code, "%s + (part.low[%d] + %" PRId64 ") * %s", start, side, skipped,
                            stride);
        axes = code_list(code, axes,
                         code_format(code, "{part.high[%d] - part.low[%d] + %" PRId64 ", %s, 0}",
                                     side, side, halo - skipped, stride));
    }
    code_line(code,
              "hone_ahead_add(&own->ahead, hone_shifted(%s, %d * (%s)), %d, %d, (const "
              "hone_stride[]){%s});",
              whole_address(scope, layout, access->array), access->size, start, access->size, count,
              axes);
    scope_close(scope);
}

void emit_lookahead(Scope *scope, const Layout *layout, const Stage *root) {
    Dim ahead = room_of(layout, root)->ahead;
    if (expr_is(ahead, 0))
        return;
    Stream streams[MOST_STREAMS];
    int count = group_streams(layout->pipeline, layout->plan, root, streams);
    code_line(scope->code, "hone_ahead_clear(&own->ahead);");
    scope_open(scope, "if (%s && next)", scope_value(scope, ahead));
    for (int i = 0; i < count; i++)
        emit_region(scope, layout, streams[i], i);
    scope_close(scope);
    code_line(scope->code, "hone_ahead_start(&own->ahead);");
}
