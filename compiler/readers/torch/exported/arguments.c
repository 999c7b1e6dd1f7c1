/* The file's arguments and types, and the names of a graph's values. */
#include "compiler/readers/torch/exported/exported.h"
#include "compiler/readers/torch/operator.h"

#include <string.h>

json_t *member_at(const json_t *json, const char *const *keys) {
    for (; *keys; keys++)
        json = json_object_get(json, *keys);
    return (json_t *)json;
}

const char *text_of(const json_t *json) {
    return json_is_string(json) ? json_string_value(json) : "";
}

json_t *exported_json(Builder *b, Archive *archive, const char *name) {
    GBytes *bytes = archive_read(b, archive, name);
    if (bytes && g_bytes_get_size(bytes) > EXPORTED_MAX_JSON)
        build_fail(b, HONE_UNSUPPORTED, "%s is past the limit of %d MiB", name,
                   EXPORTED_MAX_JSON >> 20);
    if (b->error)
        return NULL;
    json_error_t error;
    json_t *json = json_loadb(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), 0, &error);
    build_expect(b, json, "%s is not valid JSON: %s", name, error.text);
    return json;
}

/* Mostly one more than c10's number. */
DType exported_dtype(Builder *b, const json_t *number) {
    static const int LATER[][2] = {{13, 15}, {29, 24}, {30, 23}, {31, 26},
                                   {32, 25}, {33, 44}, {34, 28}, {35, 29}};
    json_int_t own = CLAMP(json_integer_value(number), 0, INT32_MAX);
    for (size_t i = 0; i < G_N_ELEMENTS(LATER); i++)
        if (LATER[i][0] == own)
            return aten_scalar_type(b, LATER[i][1]);
    return aten_scalar_type(b, own - 1);
}

static bool fixed_integer(const json_t *size, int64_t *integer) {
    *integer = json_integer_value(member(size, "as_int"));
    return json_is_integer(member(size, "as_int"));
}

bool exported_layout(const json_t *meta, StoredTensor *layout) {
    const json_t *sizes = member(meta, "sizes"), *strides = member(meta, "strides");
    bool fixed = json_array_size(sizes) <= MAX_RANK &&
                 fixed_integer(member(meta, "storage_offset"), &layout->offset);
    layout->rank = (int)json_array_size(sizes);
    for (int axis = 0; fixed && axis < layout->rank; axis++)
        fixed = fixed_integer(json_array_get(sizes, axis), &layout->sizes[axis]) &&
                fixed_integer(json_array_get(strides, axis), &layout->strides[axis]);
    return fixed;
}

Frame frame_new(Builder *b, const json_t *graph, int depth, int *nodes_read) {
    return (Frame){b, graph, g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free), depth,
                   nodes_read};
}

void frame_clear(Frame *frame) {
    g_hash_table_unref(frame->values);
}

/* Torch 2.9 states an extra axis of size 1 for an LSTM's states, which running it does not give. */
static bool fits(const json_t *sizes, const Shape *shape) {
    int64_t extra = (int64_t)json_array_size(sizes) - shape->rank, stated, inferred;
    for (int i = 0, axis = 0; extra >= 0 && i < (int)json_array_size(sizes); i++) {
        bool fixed = fixed_integer(json_array_get(sizes, i), &stated);
        if (axis < shape->rank &&
            (!fixed || !dim_is_static(shape->dims[axis], &inferred) || stated == inferred))
            axis++;
        else
            extra = fixed && stated == 1 ? extra - 1 : -1;
    }
    return extra == 0;
}

/* The file gives every tensor's type and shape, which is a check on the table's inference. */
static void check_against_file(const Frame *frame, const char *name, const Value *value) {
    const json_t *meta = member(frame->graph, "tensor_values", name);
    if (!meta || (exported_dtype(frame->b, member(meta, "dtype")) == value->dtype &&
                  fits(member(meta, "sizes"), &value->shape)))
        return;
    g_autofree char *shape = shape_format(&value->shape);
    build_fail(frame->b, HONE_UNSUPPORTED,
               "hone finds '%s' to be %s%s, which is not what the file says", name,
               dtype_info(value->dtype)->name, shape);
}

static Aten look_up(const Frame *frame, const char *name) {
    const Aten *found = g_hash_table_lookup(frame->values, name);
    if (!found) {
        build_fail(frame->b, HONE_INPUT, "nothing defines the value '%s'", name);
        return (Aten){0};
    }
    if (found->kind == ATEN_TENSOR && !found->tensor->imaginary)
        check_against_file(frame, name, found->tensor->value);
    return *found;
}

/* An Argument is an object with one member, whose key says what it is. */
static const char *kind_of(const json_t *argument, const json_t **content) {
    void *only = json_object_iter((json_t *)argument);
    *content = json_object_iter_value(only);
    return only ? json_object_iter_key(only) : "";
}

/* A member of a list or a union, which is known by its form. Infinities are strings. */
static Aten read_item(const Frame *frame, const json_t *item, bool real) {
    Builder *b = frame->b;
    if (json_is_object(item))
        return member(item, "name") ? look_up(frame, text_of(member(item, "name")))
                                    : frame_read(frame, item);
    if (json_is_array(item)) {
        Aten list = aten_list(b, NULL, (int)json_array_size(item));
        for (int i = 0; i < list.count; i++)
            list.items[i] = read_item(frame, json_array_get(item, i), real);
        return list;
    }
    if (json_is_string(item))
        return real ? aten_float(b, g_ascii_strtod(text_of(item), NULL))
                    : aten_string(b, text_of(item));
    if (json_is_boolean(item))
        return aten_bool(b, json_is_true(item));
    return real ? aten_float(b, json_number_value(item)) : aten_int(b, json_integer_value(item));
}

static const char PLAIN_KINDS[] =
    "as_tensor as_tensors as_optional_tensor as_optional_tensors as_int as_ints as_sym_int "
    "as_sym_ints as_float as_floats as_sym_float as_sym_floats as_bool as_bools as_sym_bool "
    "as_sym_bools as_string as_strings";

/* A Python number such as 1j. */
static Aten read_complex(const Frame *frame, const json_t *number) {
    Aten made =
        aten_tensor(frame->b, aten_value(frame->b, read_item(frame, member(number, "real"), true)));
    made.tensor->imaginary = aten_value(frame->b, read_item(frame, member(number, "imag"), true));
    made.tensor->wrapped = true;
    return made;
}

Aten frame_read(const Frame *frame, const json_t *argument) {
    enum { STRIDED = 7, COMPLEX64 = 10, COMPLEX128 };
    static const int C10_MEMORY_FORMATS[] = {0, 0, 2, 3, 1};
    Builder *b = frame->b;
    const json_t *content;
    const char *kind = kind_of(argument, &content);
    json_int_t number = json_integer_value(content);
    if (g_str_equal(kind, "as_name"))
        return look_up(frame, text_of(content));
    if (g_str_equal(kind, "as_scalar_type") && (number == COMPLEX64 || number == COMPLEX128))
        return (Aten){ATEN_DTYPE, 1, .dtype = number == COMPLEX64 ? DTYPE_F32 : DTYPE_F64};
    if (g_str_equal(kind, "as_scalar_type"))
        return (Aten){ATEN_DTYPE, .dtype = exported_dtype(b, content)};
    if (g_str_equal(kind, "as_memory_format"))
        return aten_int(b, C10_MEMORY_FORMATS[CLAMP(number, 0, 4)]);
    if (g_str_equal(kind, "as_complex"))
        return read_complex(frame, content);
    if (g_str_equal(kind, "as_device"))
        return aten_string(b, text_of(member(content, "type")));
    if (g_str_equal(kind, "as_none") || (g_str_equal(kind, "as_layout") && number == STRIDED))
        return (Aten){0};
    if (word_position(PLAIN_KINDS, kind) >= 0)
        return read_item(frame, content, strstr(kind, "float"));
    build_fail(b, HONE_UNSUPPORTED, "an argument of the kind '%s' is not supported", kind);
    return (Aten){0};
}

const char *argument_name(const json_t *argument) {
    const json_t *content;
    kind_of(argument, &content);
    return json_string_value(member(content, member(content, "name") ? "name" : "as_name"));
}

static void define_name(Frame *frame, const char *name, Aten value) {
    StoredTensor layout;
    if (value.kind == ATEN_TENSOR &&
        exported_layout(member(frame->graph, "tensor_values", name), &layout))
        value.tensor->contiguous = stored_row_major(&layout);
    g_hash_table_insert(frame->values, (void *)name, g_memdup2(&value, sizeof value));
}

void frame_define(Frame *frame, const json_t *argument, Aten value) {
    const json_t *several = member(argument, "as_tensors");
    const char *name = argument_name(argument);
    if (name && !member(argument, "as_tensor") && value.kind == ATEN_TENSOR)
        value = ATEN(frame->b, "aten::item", value); /* a number that left a branch or a loop */
    if (name)
        define_name(frame, name, value);
    if (several &&
        build_expect(
            frame->b, value.kind == ATEN_LIST && value.count == (int)json_array_size(several),
            "it does not give the %zu results that the file expects", json_array_size(several)))
        for (int i = 0; i < value.count; i++)
            define_name(frame, text_of(member(json_array_get(several, i), "name")), value.items[i]);
}
