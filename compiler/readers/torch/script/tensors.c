/* Pickled tensors, plain and quantised, and the packed parameters of quantised layers. */
#include "compiler/readers/lowering/shapes.h"
#include "compiler/readers/torch/script/script.h"

typedef struct {
    Script *s;
    const char *folder, *path;
} Loader;

static const Pickled *part(const Loader *l, const Pickled *whole, guint at, PickledKind kind) {
    return pickled_part(l->s->b, whole, at, kind, l->path);
}

static Aten stored_elements(const Loader *l, const Pickled *call) {
    Builder *b = l->s->b;
    StoredTensor tensor;
    const char *key = pickled_tensor(b, call, l->path, &tensor);
    if (!key)
        return (Aten){0};
    if (g_str_equal(l->folder, EXAMPLES)) {
        Shape shape = shape_static(b->interner, tensor.rank, tensor.sizes);
        return aten_tensor(b, b->error ? NULL : build_filled(b, &shape, tensor.dtype, 0));
    }
    g_autofree char *entry = g_strconcat(l->folder, "/", key, NULL);
    Aten x = aten_tensor(b, archive_tensor(b, l->s->archive, entry, &tensor, l->path));
    x.tensor->contiguous = stored_row_major(&tensor);
    return x;
}

/* Only embeddings have zero points that are floats, and they are read as what they stand for. */
static Aten embedding_table(Builder *b, Aten stored, Aten scales, Aten zero_points, int64_t axis) {
    Value *x = build_cast(b, aten_read(b, stored), DTYPE_F32);
    int rank = x->shape.rank;
    x = build_binary(b, EXPR_SUB, x, build_along(b, aten_read(b, zero_points), axis, rank));
    return aten_tensor(
        b, build_binary(b, EXPR_MUL, x, build_along(b, aten_read(b, scales), axis, rank)));
}

/* (per_tensor_affine, scale, zero point) or (per_channel_affine, scales, zero points, axis) */
static Aten with_quantization(const Loader *l, Aten stored, const Pickled *scheme) {
    Script *s = l->s;
    const char *name = part(l, scheme, 0, PICKLED_GLOBAL)->text;
    if (g_str_equal(name, "torch.per_tensor_affine"))
        return ATEN(s->b, "aten::_make_per_tensor_quantized_tensor", stored,
                    aten_float(s->b, part(l, scheme, 1, PICKLED_FLOAT)->real),
                    aten_int(s->b, part(l, scheme, 2, PICKLED_INT)->integer));
    if (g_str_equal(l->folder, EXAMPLES))
        return script_refuse(s, "an input is quantised per channel");
    Aten scales = load_value(s, part(l, scheme, 1, PICKLED_CALL), l->folder, l->path);
    Aten zero_points = load_value(s, part(l, scheme, 2, PICKLED_CALL), l->folder, l->path);
    int64_t axis = part(l, scheme, 3, PICKLED_INT)->integer;
    if (dtype_is_float(aten_read(s->b, zero_points)->dtype))
        return embedding_table(s->b, stored, scales, zero_points, axis);
    return ATEN(s->b, "aten::_make_per_channel_quantized_tensor", stored, scales, zero_points,
                aten_int(s->b, axis));
}

Aten load_tensor(Script *s, const Pickled *call, const char *folder, const char *path) {
    Loader l = {s, folder, path};
    builder_name(s->b, NULL);
    Aten tensor = stored_elements(&l, call);
    builder_name(s->b, path);
    if (g_str_has_suffix(call->text, "qtensor"))
        tensor = with_quantization(&l, tensor, part(&l, call, 4, PICKLED_TUPLE));
    if (!script_spend(s, OPERATOR_STEPS))
        return (Aten){0};
    tensor.tensor->read_only = true;
    return tensor;
}

static Aten item_of(Script *s, Aten list, guint at) {
    const Object *object = object_of(list, OBJECT_LIST);
    return object && at < object->items->len
               ? object_items(object)[at]
               : script_fail(s, "the pickle is damaged: packed parameters are incomplete");
}

/* The state is ("2", [settings, weight], [bias]). The settings are the number of spatial axes; that
 * many strides, paddings, dilations and output paddings; the groups; and whether it is transposed.
 */
static Aten load_convolution(Script *s, Aten state) {
    Builder *b = s->b;
    Aten version = item_of(s, state, 0), tensors = item_of(s, state, 1);
    if (version.kind != ATEN_STRING || !g_str_equal(version.text, "2"))
        return script_refuse(s, "a quantised convolution is packed in an unknown format");
    Dim settings[4 * MAX_SPATIAL + 3];
    int count =
        build_to_dims(b, aten_read(b, item_of(s, tensors, 0)), settings, G_N_ELEMENTS(settings));
    int axes = (count - 3) / 4;
    if (b->error || count != 4 * axes + 3 || !expr_is(settings[0], axes))
        return script_fail(s, "the pickle is damaged: a packed convolution has wrong settings");
    Aten numbers[G_N_ELEMENTS(settings)], lists[4];
    for (int i = 0; i < count; i++)
        numbers[i] = aten_number(b, settings[i]);
    for (int i = 0; i < 4; i++)
        lists[i] = list_new(s, &numbers[1 + i * axes], axes);
    Aten weight = item_of(s, tensors, 1), bias = item_of(s, item_of(s, state, 2), 0);
    Aten arguments[] = {weight, bias, lists[0], lists[1], lists[3], lists[2], numbers[count - 2]};
    /* Only this form takes every setting; the operator that uses them says if it is transposed. */
    return call_operator(s, "quantized::conv_transpose2d_prepack",
                         (Arguments){G_N_ELEMENTS(arguments), arguments, NULL});
}

Aten load_packed(Script *s, const char *class_name, Aten state) {
    if (g_pattern_match_simple("*.quantized.Conv?dPackedParamsBase", class_name))
        return load_convolution(s, state);
    /* An embedding's state is (version, [table], [], [bits]). */
    if (g_str_has_suffix(class_name, ".quantized.EmbeddingPackedParamsBase"))
        return ATEN(s->b, "quantized::embedding_bag_prepack", item_of(s, item_of(s, state, 1), 0));
    if (!g_str_has_suffix(class_name, ".quantized.LinearPackedParamsBase"))
        return script_refuse(s, "the C++ class %s is not supported", class_name);
    Aten arguments[] = {item_of(s, state, 0), item_of(s, state, 1)};
    return call_operator(s, "quantized::linear_prepack", (Arguments){2, arguments, NULL});
}
