/* Reads a TorchScript file: declares the inputs of `forward`, follows it, and names its outputs. */
#include "compiler/readers/torch/reader.h"
#include "compiler/readers/torch/script/script.h"

enum { MAX_ENDS = 1 << 12 }; /* tensors among the inputs, or among the outputs */

typedef struct {
    Script *s;
    GHashTable *names;
    GArray *declared;     /* of DeclaredInput */
    GArray *placeholders; /* of Aten: one tensor for each, which gets its value afterwards */
} Inputs;

/* The name of a list's item or of a dictionary's value. `whole` is NULL for all the outputs. */
static const char *part_name(Script *s, const char *whole, const Object *container, guint at) {
    bool keyed = container->kind == OBJECT_DICT;
    Aten key = keyed ? object_items(container)[at - 1] : (Aten){0};
    g_autofree char *name =
        key.kind != ATEN_STRING || !*key.text
            ? g_strdup_printf("%s_%u", whole ? whole : "output", keyed ? at / 2 : at)
        : whole ? g_strdup_printf("%s_%s", whole, key.text)
                : g_strdup(key.text);
    return script_join(s, "", name);
}

/* Paths can collide, as ["a"]["b"] and ["a_b"] do. */
static const char *unused_name(Script *s, const char *name, GHashTable *taken) {
    while (g_hash_table_contains(taken, name) && !s->b->error) {
        g_autofree char *longer = g_strdup_printf("%s_%u", name, g_hash_table_size(taken));
        name = script_join(s, "", longer);
    }
    g_hash_table_add(taken, (void *)name);
    return name;
}

static Aten declare(Inputs *in, const char *name, const AtenTensor *example) {
    DeclaredInput input = {
        .name = unused_name(in->s, name, in->names), .rank = -1, .example = true};
    Aten placeholder = aten_tensor(in->s->b, NULL);
    if (example) {
        input.dtype = example->quantization.scale ? DTYPE_F32 : example->value->dtype;
        input.rank = example->value->shape.rank;
        shape_is_static(&example->value->shape, input.sizes);
        placeholder.tensor->quantization = example->quantization;
    }
    if (in->declared->len == MAX_ENDS)
        script_fail(in->s, "the model has more than %d inputs", MAX_ENDS);
    g_array_append_val(in->declared, input);
    g_array_append_val(in->placeholders, placeholder);
    return placeholder;
}

/* A copy of what the model was traced with, with an input in place of each tensor. */
static Aten like_example(Inputs *in, const char *name, Aten example) {
    Script *s = in->s;
    const Object *object = example.kind == ATEN_OBJECT ? example.object : NULL;
    if (example.kind == ATEN_TENSOR)
        return declare(in, name, example.tensor);
    if (!object || !object->items || !script_enter(s))
        return example;
    Aten copy = object_new(s, object->kind, NULL);
    for (guint i = 0; i < object->items->len && script_spend(s, 1); i++) {
        Aten item = object_items(object)[i];
        if (object->kind == OBJECT_LIST || i % 2)
            item = like_example(in, part_name(s, name, object, i), item);
        g_array_append_val(((Object *)copy.object)->items, item);
    }
    s->nesting--;
    return copy;
}

static bool is_type(const Syntax *type, const char *name) {
    type = type->kind == SYNTAX_SUBSCRIPT ? type->parts[0] : type;
    return type->kind == SYNTAX_NAME && g_str_equal(type->text, name);
}

static Aten like_type(Inputs *in, const char *name, const Syntax *type) {
    Script *s = in->s;
    if (!type || is_type(type, "Tensor"))
        return declare(in, name, NULL);
    const Syntax *inner = type->kind == SYNTAX_SUBSCRIPT ? type->parts[1] : NULL;
    if (inner && is_type(type, "Optional"))
        return like_type(in, name, inner);
    if (!inner || !is_type(type, "Tuple"))
        return script_refuse(s,
                             "the input %s is neither a tensor nor a tuple of them, and the file "
                             "has no example of it, as a module saved straight after tracing has",
                             name);
    Aten tuple = list_new(s, NULL, 0);
    bool several = inner->kind == SYNTAX_TUPLE;
    for (int i = 0; i < (several ? inner->count : 1) && !s->b->error; i++) {
        Aten item =
            like_type(in, part_name(s, name, tuple.object, i), several ? inner->parts[i] : inner);
        g_array_append_val(((Object *)tuple.object)->items, item);
    }
    return tuple;
}

/* traced_inputs.pkl holds the arguments of each traced method. NULL if it has none. */
static const Object *examples(Script *s) {
    if (!archive_has(s->archive, EXAMPLES ".pkl"))
        return NULL;
    Aten all = load_value(s, load_pickle(s, EXAMPLES ".pkl"), EXAMPLES, "example");
    const Object *methods = object_of(all, OBJECT_DICT);
    for (guint i = 0; methods && i + 1 < methods->items->len; i += 2) {
        const Aten *pair = &object_items(methods)[i];
        if (pair[0].kind == ATEN_STRING && g_str_equal(pair[0].text, "forward"))
            return object_of(pair[1], OBJECT_LIST);
    }
    return NULL;
}

/* A quantised input arrives as real numbers, and is quantised as its example was. */
static void add_inputs(const Inputs *in, const InputOverrides *overrides) {
    Builder *b = in->s->b;
    int count = (int)in->declared->len;
    g_autofree Value **values = g_new(Value *, count + 1);
    builder_name(b, NULL);
    if (!b->error)
        reader_add_inputs(b, overrides, (DeclaredInput *)(void *)in->declared->data, count, values);
    for (int i = 0; i < count && !b->error; i++) {
        AtenTensor *x = g_array_index(in->placeholders, Aten, i).tensor;
        x->value =
            x->quantization.scale ? build_quantize(b, values[i], x->quantization) : values[i];
    }
}

/* Without examples, a parameter that has a default keeps it. */
static Arguments make_arguments(Script *s, const Syntax *forward, const InputOverrides *overrides) {
    g_autoptr(GArray) declared = g_array_new(FALSE, FALSE, sizeof(DeclaredInput));
    g_autoptr(GArray) placeholders = g_array_new(FALSE, FALSE, sizeof(Aten));
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    Inputs in = {s, names, declared, placeholders};
    const Object *given = examples(s);
    const Syntax *parameters = forward->parts[0];
    Arguments arguments = {0, aten_list(s->b, NULL, parameters->count).items, NULL};
    for (int i = 1; i < parameters->count && !s->b->error; i++) {
        const Syntax *parameter = parameters->parts[i];
        arguments.values[arguments.count++] =
            given && given->items->len >= (guint)i
                ? like_example(&in, parameter->text, object_items(given)[i - 1])
            : parameter->count ? evaluate_constant(s, parameter->parts[0])
                               : like_type(&in, parameter->text, parameter->type);
    }
    add_inputs(&in, overrides);
    return arguments;
}

static Value *output_value(Builder *b, Aten x) {
    Value *value = aten_value(b, x);
    return aten_is_quantized(x) ? build_dequantize(b, value, x.tensor->quantization) : value;
}

static void add_outputs(Script *s, const char *path, Aten x, GHashTable *taken) {
    const char *name = path ? path : "output";
    const Object *object = x.kind == ATEN_OBJECT ? x.object : NULL;
    if (x.kind == ATEN_NONE || !script_enter(s))
        return;
    if (object && object->items) {
        guint stride = object->kind == OBJECT_DICT ? 2 : 1;
        for (guint i = stride - 1; i < object->items->len && !s->b->error; i += stride)
            add_outputs(s, part_name(s, path, object, i), object_items(object)[i], taken);
    } else if (object || x.kind == ATEN_STRING || x.kind == ATEN_DTYPE)
        script_refuse(s, "%s is neither a tensor nor a number", name);
    else if (g_hash_table_size(taken) == MAX_ENDS)
        script_fail(s, "the model has more than %d outputs", MAX_ENDS);
    else
        build_output(s->b, unused_name(s, name, taken), output_value(s->b, x));
    s->nesting--;
}

/* What torch.save writes has data.pkl, but no code. The pickle is read only to name any global in
 * it that TorchScript does not use. */
static void refuse_checkpoint(Script *s) {
    load_pickle(s, "data.pkl");
    g_autoptr(GError) odd = g_steal_pointer(&s->b->error);
    script_refuse(
        s,
        "this is a checkpoint from torch.save, such as a state_dict, which has weights but "
        "no graph%s%s%s; load it into its model in Python",
        odd ? " (" : "", odd ? odd->message : "", odd ? ")" : "");
}

static Definition find_forward(Script *s, Aten root) {
    const Object *module = object_of(root, OBJECT_INSTANCE);
    Definition forward = module ? find_member(s, module->name, "forward") : (Definition){0};
    if (!forward.syntax || forward.syntax->kind != SYNTAX_FUNCTION)
        script_refuse(s, "the file has no module with a forward method");
    else if (find_member(s, module->name, "__forward_hooks__").syntax ||
             find_member(s, module->name, "__forward_pre_hooks__").syntax)
        script_refuse(s, "hone does not run the hooks of a scripted module");
    return s->b->error ? (Definition){0} : forward;
}

static void read_module(Script *s, const InputOverrides *overrides) {
    s->constants = load_pickle(s, "constants.pkl");
    Aten root = load_value(s, load_pickle(s, "data.pkl"), "data", "");
    Definition forward = find_forward(s, root);
    if (!forward.syntax)
        return;
    Aten returned = call_function(s, forward, root, make_arguments(s, forward.syntax, overrides));
    builder_name(s->b, NULL);
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    add_outputs(s, NULL, returned, names);
    build_expect(s->b, g_hash_table_size(names), "the model returns no tensor");
}

void script_read(Builder *b, Archive *archive, const InputOverrides *overrides) {
    g_autoptr(Script) s = script_new(b, archive);
    if (archive_has(archive, "constants.pkl"))
        read_module(s, overrides);
    else
        refuse_checkpoint(s);
}
