/* Pickled tensors, plain and quantised, and the packed parameters of quantised layers. */
#include "compiler/readers/lowering/shapes.h"
#include "compiler/readers/torch/script/script.h"

typedef struct {
    Script *s;
    const char *folder, *path;
} Loader;

/* An item of this kind; or after a failure, one that is empty. */
static const Pickled *part(const Loader *l, const Pickled *whole, guint at, PickledKind kind) {
    static const Pickled NOTHING = {.text = ""};
    const Pickled *item = whole->items && at < whole->items->len ? whole->items->pdata[at] : NULL;
    if (item && item->kind == kind)
        return item;
    script_fail(l->s, "the pickle is damaged: it misdescribes the tensor \"%s\"", l->path);
    return &NOTHING;
}

static DType storage_type(const Loader *l, const char *name) {
    DType dtype = aten_storage_type(name);
    if (!dtype)
        build_fail(l->s->b, HONE_UNSUPPORTED,
                   "the tensor \"%s\" is in a %s, a type that hone lacks", l->path, name);
    return dtype;
}

/* The call starts (("storage", type, key, ...), offset, sizes, strides). */
static Aten stored_elements(const Loader *l, const Pickled *call) {
    Builder *b = l->s->b;
    const Pickled *storage = part(l, call, 0, PICKLED_STORAGE);
    const Pickled *sizes = part(l, call, 2, PICKLED_TUPLE);
    const Pickled *strides = part(l, call, 3, PICKLED_TUPLE);
    StoredTensor tensor = {.dtype = storage_type(l, part(l, storage, 1, PICKLED_GLOBAL)->text),
                           .offset = part(l, call, 1, PICKLED_INT)->integer,
                           .rank = sizes->items ? (int)sizes->items->len : 0};
    if (!build_expect(b, tensor.rank <= MAX_RANK, "the tensor \"%s\" has more than %d dimensions",
                      l->path, MAX_RANK))
        return (Aten){0};
    for (int axis = 0; axis < tensor.rank; axis++) {
        tensor.sizes[axis] = part(l, sizes, axis, PICKLED_INT)->integer;
        tensor.strides[axis] = part(l, strides, axis, PICKLED_INT)->integer;
    }
    if (g_str_equal(l->folder, EXAMPLES)) {
        Shape shape = shape_static(b->interner, tensor.rank, tensor.sizes);
        return aten_tensor(b, b->error ? NULL : build_filled(b, &shape, tensor.dtype, 0));
    }
    g_autofree char *entry =
        g_strconcat(l->folder, "/", part(l, storage, 2, PICKLED_TEXT)->text, NULL);
    Aten x = aten_tensor(b, archive_tensor(b, l->s->archive, entry, &tensor, l->path));
    x.tensor->contiguous = stored_row_major(&tensor);
    return x;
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
    return ATEN(s->b, "aten::_make_per_channel_quantized_tensor", stored, scales, zero_points,
                aten_int(s->b, part(l, scheme, 3, PICKLED_INT)->integer));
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
    if (!g_str_has_suffix(class_name, ".quantized.LinearPackedParamsBase"))
        return script_refuse(s, "the C++ class %s is not supported", class_name);
    Aten arguments[] = {item_of(s, state, 0), item_of(s, state, 1)};
    return call_operator(s, "quantized::linear_prepack", (Arguments){2, arguments, NULL});
}
