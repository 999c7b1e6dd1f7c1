#include "compiler/plan/bands.h"

#include <string.h>

enum {
    LEAST_ROW = 8, /* elements; a loop computes the last few of a row together */
    MOST_SCALE = 1 << 16,
};

static bool is_window(const Member *member) {
    return !member->layer.map.body && member->layer.key != KEY_M;
}

static const int64_t *sizes_along_rows(const Member *member) {
    return member->layer.node->tuned->workload.size + (member->layer.key - KEY_H);
}

/* The last of the first `count` members that computes it, or -1. */
static int producer(const Bands *bands, int count, Value *value) {
    while (count-- > 0 && bands->members[count].layer.node->outputs[0] != value_storage(value))
        continue;
    return count;
}

static int64_t window_height(const Member *member) {
    const Workload *workload = &member->layer.node->tuned->workload;
    return member->layer.key == KEY_H ? window_output_height(workload)
                                      : window_output_width(workload);
}

/* x and a residual are read by rows. Whatever else a kernel reads must be there beforehand. */
static bool find_kernel_feeds(Bands *bands, int index) {
    Member *member = &bands->members[index];
    const Node *node = member->layer.node;
    Operand operands[MAX_OPERANDS];
    workload_operands(&node->tuned->workload, operands);
    for (int i = 0; i < node->operands; i++) {
        Feed feed = {value_storage(node->inputs[i]), i, producer(bands, index, node->inputs[i]),
                     .stride = 1, .span = 1};
        if (i == 0 || strcmp(operands[i].name, "residual") == 0)
            member->feeds[member->feed_count++] = feed;
        else if (feed.member >= 0)
            return false;
    }
    if (is_window(member)) {
        const int64_t *size = sizes_along_rows(member);
        Feed *x = &member->feeds[0];
        x->height = size[KEY_H];
        x->stride = size[KEY_STRIDE_H];
        x->span = (size[KEY_KERNEL_H] - 1) * size[KEY_DILATION_H] + 1;
        x->pad = size[KEY_PAD_TOP];
        member->height = window_height(member);
    }
    return true;
}

static bool find_map_feeds(Bands *bands, int index) {
    Member *member = &bands->members[index];
    const Node *node = member->layer.node;
    for (int from = 0; from < index; from++) {
        Value *value = bands->members[from].layer.node->outputs[0];
        bool read = false;
        for (int i = 0; i < node->input_count; i++)
            read |= value_storage(node->inputs[i]) == value;
        if (read && member->feed_count == MOST_FEEDS)
            return false;
        if (read)
            member->feeds[member->feed_count++] = (Feed){value, -1, from, .stride = 1, .span = 1};
    }
    return true;
}

/* Windows say what the images are. Without one, a kernel's rows are those of a single image. */
static bool find_images(Bands *bands) {
    Member *by_rows = NULL;
    for (Member *member = bands->members; member < bands->members + bands->count; member++) {
        const Node *node = member->layer.node;
        if (!is_window(member)) {
            by_rows = member->layer.map.body ? by_rows : member;
            continue;
        }
        Dim images = tuned_size(node->outputs[0]->interner, node->tuned, KEY_N);
        if (bands->images && bands->images != images)
            return false;
        bands->images = images;
    }
    if (!bands->images && by_rows && !by_rows->layer.node->tuned->free[KEY_M]) {
        bands->images = expr_int(by_rows->layer.node->outputs[0]->interner, 1);
        by_rows->height = by_rows->layer.node->tuned->workload.size[KEY_M];
    }
    return bands->images != NULL;
}

/* All but windows take their height from a neighbour. Returns whether that gave any one. */
static bool spread_heights(Bands *bands) {
    bool spread = false;
    for (Member *member = bands->members; member < bands->members + bands->count; member++) {
        for (Feed *feed = member->feeds; feed < member->feeds + member->feed_count; feed++) {
            if (feed->member < 0)
                continue;
            int64_t *made = &bands->members[feed->member].height;
            int64_t *read = feed->height ? &feed->height : &member->height;
            if (!*made == !*read)
                continue;
            *made = *read = MAX(*made, *read);
            spread = true;
        }
    }
    return spread;
}

/* The elements in each of so many rows of every image; 0 if they do not divide. */
static int64_t per_row(const Bands *bands, Dim count, int64_t height, const int64_t *sample) {
    int64_t images = dim_evaluate(bands->images, sample);
    int64_t each = images > 0 && height > 0 ? dim_evaluate(count, sample) / images / height : 0;
    return each > 0 && dim_affine(bands->images, height * each, 0) == count ? each : 0;
}

/* The number of the row that an index lies in; NULL unless whole leading axes count the rows. */
static Expr row_of_index(const Shape *shape, const Expr *index, Dim rows) {
    for (Shape leading = *shape; leading.rank > 0; leading.rank--)
        if (shape_count(rows->interner, &leading) == rows)
            return shape_offset(rows->interner, &leading, index);
    return NULL;
}

/* Indices are in range, so a load that starts with the Map's own row stays in it. */
static bool map_keeps_to_rows(const Bands *bands, int index) {
    const Member *member = &bands->members[index];
    const Nest *map = &member->layer.map;
    Dim rows = dim_affine(bands->images, member->height, 0);
    Expr own = row_of_index(&map->shape, shape_axes(&map->shape).at, rows);
    g_autoptr(GPtrArray) loads = expr_collect(map->body, EXPR_LOAD);
    for (guint i = 0; i < loads->len; i++) {
        Expr load = loads->pdata[i];
        if (producer(bands, index, load->value) >= 0 &&
            (!own || row_of_index(&load->value->shape, load->args, rows) != own))
            return false;
    }
    return true;
}

static bool measure_rows(Bands *bands, int index, const int64_t *sample) {
    Member *member = &bands->members[index];
    const Node *node = member->layer.node;
    const Value *result = node->outputs[0];
    int64_t elements = per_row(bands, value_count(result), member->height, sample);
    member->row_bytes = elements * dtype_info(result->dtype)->size;
    for (Feed *feed = member->feeds; feed < member->feeds + member->feed_count; feed++) {
        feed->height = feed->height ?: member->height;
        feed->row_bytes = per_row(bands, value_count(feed->value), feed->height, sample) *
                          dtype_info(feed->value->dtype)->size;
        if (!feed->row_bytes ||
            (feed->member >= 0 && bands->members[feed->member].height != feed->height))
            return false;
    }
    if (member->layer.map.body)
        return elements >= LEAST_ROW && map_keeps_to_rows(bands, index);
    return elements &&
           (is_window(member) || per_row(bands, tuned_size(result->interner, node->tuned, KEY_M),
                                         member->height, sample));
}

/* A result that no member reads advances with a later one of its height. */
static int64_t scale_of_leaf(const Bands *bands, int index) {
    for (int later = index + 1; later < bands->count; later++)
        if (bands->members[later].height == bands->members[index].height)
            return bands->members[later].scale;
    return index == bands->count - 1;
}

/* Widens what the producer computes to what the reader needs. Until its own turn, its `kept`
 * counts only the rows before the band's start. */
static bool add_reader(Bands *bands, int index, const Feed *feed) {
    const Member *reader = &bands->members[index];
    Member *from = &bands->members[feed->member];
    int64_t scale = reader->scale * feed->stride, next = reader->after * feed->stride - feed->pad;
    if ((from->scale && from->scale != scale) || scale > MOST_SCALE)
        return false;
    from->scale = scale;
    from->before = MAX(from->before, reader->before * feed->stride + feed->pad);
    from->after = MAX(from->after, next - feed->stride + feed->span);
    from->kept = from->reads++ ? MAX(from->kept, -next) : -next;
    from->last_reader = MAX(from->last_reader, index);
    return true;
}

static bool find_needs(Bands *bands) {
    int end = bands->members[bands->count - 1].layer.position;
    for (int index = bands->count - 1; index >= 0; index--) {
        Member *member = &bands->members[index];
        member->exported = !member->reads || member->layer.last_reader > end;
        member->scale = member->scale ?: scale_of_leaf(bands, index);
        if (!member->scale)
            return false;
        member->kept = MAX(member->after + member->kept, member->exported ? member->after : 0);
        if (member->exported)
            bands->height = MAX(bands->height, (member->height - 1) / member->scale + 1);
        for (const Feed *feed = member->feeds; feed < member->feeds + member->feed_count; feed++)
            if (feed->member >= 0 && !add_reader(bands, index, feed))
                return false;
    }
    return true;
}

bool bands_of(const RowLayer *layers, int count, const int64_t *sample, Bands *bands) {
    *bands = (Bands){.count = count};
    for (int i = 0; i < count; i++) {
        bands->members[i].layer = layers[i];
        if (!(layers[i].map.body ? find_map_feeds : find_kernel_feeds)(bands, i))
            return false;
    }
    if (!find_images(bands))
        return false;
    while (spread_heights(bands))
        continue;
    for (int i = 0; i < count; i++)
        if (!measure_rows(bands, i, sample))
            return false;
    return find_needs(bands);
}

int64_t member_most_rows(const Member *member, int64_t rows) {
    return MIN(member->before + rows * member->scale + member->after, member->height);
}

RowSize member_row_size(const Member *member) {
    const Feed *x = &member->feeds[0];
    if (is_window(member))
        return (RowSize){x->stride, x->span - x->stride};
    int64_t columns = member->layer.node->tuned->workload.size[KEY_N];
    int element_bytes = dtype_info(member->layer.node->outputs[0]->dtype)->size;
    return (RowSize){member->row_bytes / element_bytes / columns, 0};
}

Workload member_workload(const Member *member, int64_t rows) {
    Workload workload = member->layer.node->tuned->workload;
    Key key = member->layer.key;
    RowSize size = member_row_size(member);
    workload.size[key] = rows * size.step + size.extra;
    if (is_window(member)) {
        workload.size[KEY_N] = 1;
        workload.size[KEY_PAD_TOP + key - KEY_H] = workload.size[KEY_PAD_BOTTOM + key - KEY_H] = 0;
    }
    return workload;
}

/* A buffer that keeps no rows for the next band is free after its last reader. */
static bool live_together(const Bands *bands, int earlier, int later) {
    const Member *first = &bands->members[earlier];
    return first->kept || bands->members[later].kept || first->last_reader >= later;
}

int64_t bands_place_buffers(const Bands *bands, int64_t rows, int64_t offsets[MOST_MEMBERS]) {
    int64_t ends[MOST_MEMBERS], total = 0;
    for (int i = 0; i < bands->count; i++) {
        const Member *member = &bands->members[i];
        offsets[i] = ends[i] = -1;
        if (!member_is_buffered(member))
            continue;
        int64_t bytes = (member->before + rows * member->scale + member->after) * member->row_bytes;
        bytes += (LINE_BYTES - bytes % LINE_BYTES) % LINE_BYTES;
        offsets[i] = 0;
        for (int other = 0; other < i; other++) {
            if (live_together(bands, other, i) && offsets[i] < ends[other] &&
                offsets[other] < offsets[i] + bytes) {
                offsets[i] = ends[other];
                other = -1;
            }
        }
        ends[i] = offsets[i] + bytes;
        total = MAX(total, ends[i]);
    }
    return total;
}
