/* Calls from the code to ATen. */
#include "compiler/readers/torch/custom.h"
#include "compiler/readers/torch/script/script.h"

/* Lists as they are at this moment. */
static Aten for_operator(Script *s, Aten x) {
    const Object *list = object_of(x, OBJECT_LIST);
    if (!list)
        return x;
    if (!script_spend(s, list->items->len) || !script_enter(s))
        return (Aten){0};
    Aten copy = aten_list(s->b, NULL, (int)list->items->len);
    for (int i = 0; i < copy.count; i++)
        copy.items[i] = for_operator(s, object_items(list)[i]);
    s->nesting--;
    return copy;
}

static Aten for_code(Script *s, Aten x) {
    if (x.kind != ATEN_LIST)
        return x;
    Aten list = list_new(s, x.items, x.count);
    for (int i = 0; i < x.count && !s->b->error; i++)
        object_items(list.object)[i] = for_code(s, x.items[i]);
    return list;
}

/* torch.tensor(2.5) is traced as a conversion of the very constant that also stands for 2.5. */
static Aten unwrapped(Builder *b, Aten x) {
    return x.kind == ATEN_TENSOR && x.tensor->wrapped ? aten_tensor(b, aten_read(b, x)) : x;
}

/* The code does not say what an operator returns, so its definition does. */
static Aten call_custom(Builder *b, const CustomOp *op, const Aten *values,
                        const char *const *names, int count) {
    g_autofree AtenArgument *arguments = g_new(AtenArgument, count + 1);
    for (int i = 0; i < count; i++) {
        const char *name = names ? names[i] : NULL;
        arguments[i] = (AtenArgument){values[i], name, .by_name = name != NULL};
    }
    Aten results = aten_call_custom(b, op, arguments, count, UNKNOWN_RESULTS, NULL);
    return results.count > 1 ? results : results.count == 1 ? results.items[0] : (Aten){0};
}

Aten call_operator(Script *s, const char *name, Arguments arguments) {
    Aten made = {0};
    if (s->b->error || call_builtin(s, name, arguments, &made))
        return made;
    const CustomOp *custom = aten_custom_op(s->b, name);
    if (!custom && !aten_knows(name))
        fail_unknown_operators(s, name);
    g_autofree Aten *values = g_new0(Aten, arguments.count + 1);
    for (int i = 0; i < arguments.count; i++)
        values[i] = for_operator(s, arguments.values[i]);
    if (arguments.count && g_str_equal(name, "aten::to"))
        values[0] = unwrapped(s->b, values[0]);
    if (!script_spend(s, OPERATOR_STEPS))
        return made;
    g_autofree char *node = *s->module ? g_strdup_printf("%.200s (%s)", s->module, name) : NULL;
    builder_name(s->b, node ? node : name);
    return for_code(s, custom ? call_custom(s->b, custom, values, arguments.names, arguments.count)
                              : aten_call(s->b, name, values, arguments.names, arguments.count));
}
