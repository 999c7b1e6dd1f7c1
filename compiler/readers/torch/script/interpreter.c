/* Follows statements and expressions. Branches and loops must be decided when compiling. */
#include "compiler/readers/torch/script/script.h"

#include <math.h>

typedef struct {
    Script *s;
    GHashTable *variables; /* from names to Aten; NULL in a constant expression */
    bool returned;
    Aten result;
} Frame;

static Aten evaluate(Frame *f, const Syntax *x);

static bool is_name(const Syntax *x, const char *name) {
    return x->kind == SYNTAX_NAME && g_str_equal(x->text, name);
}

static Aten apply(Script *s, const char *name, Aten *values, int count) {
    return call_operator(s, name, (Arguments){count, values, NULL});
}

static Aten variable(Frame *f, const char *name) {
    Script *s = f->s;
    const Aten *value = f->variables ? g_hash_table_lookup(f->variables, name) : NULL;
    if (value)
        return *value;
    if (g_str_equal(name, "None"))
        return (Aten){0};
    if (g_str_equal(name, "True") || g_str_equal(name, "False"))
        return aten_bool(s->b, *name == 'T');
    if (g_str_equal(name, "inf") || g_str_equal(name, "nan"))
        return aten_float(s->b, *name == 'i' ? INFINITY : NAN);
    if (g_strv_contains((const char *[]){"torch", "ops", "__torch__", "CONSTANTS", NULL}, name))
        return object_new(s, OBJECT_NAME, name);
    return script_refuse(s, "the name %s is not known", name);
}

/* Tracing stores a Python number as a 0-d tensor, which must still be promoted as a number. */
static Aten constant(Script *s, const char *name) {
    const GPtrArray *all = s->constants ? s->constants->items : NULL;
    guint64 at = 0;
    if (!all || !all->len || !g_ascii_string_to_unsigned(name + 1, 10, 0, all->len - 1, &at, NULL))
        return script_fail(s, "constants.pkl lacks the constant %s", name);
    Aten value = load_value(s, all->pdata[at], "constants", name);
    const Value *x = value.kind == ATEN_TENSOR ? value.tensor->value : NULL;
    if (x && x->shape.rank == 0 && !value.tensor->quantization.scale)
        value.tensor->wrapped =
            x->dtype == DTYPE_F64 || x->dtype == DTYPE_I64 || x->dtype == DTYPE_BOOL;
    return value;
}

static Aten attribute(Script *s, Aten owner, const char *name) {
    const Object *prefix = object_of(owner, OBJECT_NAME), *tuple = object_of(owner, OBJECT_LIST);
    if (prefix && *name && g_str_equal(prefix->name, "CONSTANTS"))
        return constant(s, name);
    if (prefix)
        return object_new(s, OBJECT_NAME, script_join(s, prefix->name, name));
    int field = tuple && tuple->name ? find_field(s, tuple->name, name) : -1;
    if (field >= 0 && (guint)field < tuple->items->len)
        return object_items(tuple)[field];
    Object *instance = object_of(owner, OBJECT_INSTANCE);
    Aten value = {0};
    if (instance && instance_attribute(s, instance, name, &value))
        return value;
    const Syntax *member = instance ? find_member(s, instance->name, name).syntax : NULL;
    if (member && member->kind == SYNTAX_ASSIGN)
        return evaluate_constant(s, member->parts[1]);
    return script_refuse(s, "the attribute %s is not known", name);
}

/* The parts from `first` on, as a list or a dictionary. */
static Aten collect(Frame *f, const Syntax *x, int first) {
    Aten value = object_new(f->s, x->kind == SYNTAX_DICT ? OBJECT_DICT : OBJECT_LIST, NULL);
    for (int i = first; i < x->count && !f->s->b->error; i++) {
        Aten item = evaluate(f, x->parts[i]);
        g_array_append_val(((Object *)value.object)->items, item);
    }
    return value;
}

static bool has_type(Aten x, const Syntax *type) {
    static const char *const NAMES[] = {
        [ATEN_NONE] = "NoneType", [ATEN_TENSOR] = "Tensor", [ATEN_INT] = "int",
        [ATEN_FLOAT] = "float",   [ATEN_BOOL] = "bool",     [ATEN_STRING] = "str",
        [ATEN_DTYPE] = "int",     [ATEN_LIST] = "",         [ATEN_OBJECT] = ""};
    for (int i = 0; type->kind == SYNTAX_TUPLE && i < type->count; i++)
        if (has_type(x, type->parts[i]))
            return true;
    return is_name(type, NAMES[x.kind]);
}

static Aten call_isinstance(Frame *f, const Syntax *const *parts) {
    Aten x = evaluate(f, parts[0]);
    return x.kind == ATEN_OBJECT
               ? script_refuse(f->s, "hone cannot follow isinstance of a container or a module")
               : aten_bool(f->s->b, has_type(x, parts[1]));
}

/* With a number's type, this is how the printer writes a tensor that is used as a number. */
static Aten call_annotate(Frame *f, const Syntax *const *parts) {
    Aten x = evaluate(f, parts[1]);
    const char *conversion = is_name(parts[0], "number")  ? "aten::item"
                             : is_name(parts[0], "int")   ? "aten::Int"
                             : is_name(parts[0], "float") ? "aten::Float"
                                                          : NULL;
    return conversion && x.kind == ATEN_TENSOR ? apply(f->s, conversion, &x, 1) : x;
}

static Aten call_getattr(Frame *f, const Syntax *const *parts) {
    return parts[1]->kind == SYNTAX_TEXT ? attribute(f->s, evaluate(f, parts[0]), parts[1]->text)
                                         : script_fail(f->s, "getattr lacks a name");
}

static Aten call_cast(Frame *f, const Syntax *const *parts) {
    return evaluate(f, parts[1]);
}

static Aten call_uninitialized(G_GNUC_UNUSED Frame *f, G_GNUC_UNUSED const Syntax *const *parts) {
    return (Aten){0};
}

/* Python's functions: those that look at how their arguments are written, and then operators. */
static const struct {
    const char *name;
    int count;
    Aten (*call)(Frame *f, const Syntax *const *parts);
    const char *op;
} FORMS[] = {
    {"annotate", 2, .call = call_annotate},
    {"getattr", 2, .call = call_getattr},
    {"isinstance", 2, .call = call_isinstance},
    {"unchecked_cast", 2, .call = call_cast},
    {"uninitialized", 1, .call = call_uninitialized},
    {"bool", 1, .op = "aten::Bool"},
    {"float", 1, .op = "aten::Float"},
    {"int", 1, .op = "aten::Int"},
};

static Aten call_name(Script *s, const char *name, Arguments arguments) {
    const char *op = operator_name(s, name);
    if (op)
        return call_operator(s, op, arguments);
    const Object *class = arguments.count == 1 ? object_of(arguments.values[0], OBJECT_NAME) : NULL;
    if (class && g_str_has_suffix(name, ".__new__"))
        return object_new(s, OBJECT_INSTANCE, class->name);
    Definition found = find_definition(s, name);
    if (!found.syntax)
        return script_refuse(s, "the function %s is not in the file", name);
    if (found.syntax->kind != SYNTAX_CLASS)
        return call_function(s, found, (Aten){0}, arguments);
    Aten tuple = list_new(s, arguments.values, arguments.count);
    ((Object *)tuple.object)->name = name;
    return tuple;
}

/* Calls the method of an instance if `method` is given, and otherwise a name. */
static Aten call_value(Frame *f, const Syntax *call, Aten callee, const char *method) {
    Script *s = f->s;
    const Object *values = collect(f, call, 1).object, *object = callee.object;
    g_autofree const char **names = g_new0(const char *, call->count);
    for (int i = 1; i < call->count; i++)
        names[i - 1] = call->parts[i]->kind == SYNTAX_KEYWORD ? call->parts[i]->text : NULL;
    Arguments arguments = {(int)values->items->len, object_items(values), names};
    if (!method)
        return object_of(callee, OBJECT_NAME) ? call_name(s, object->name, arguments)
                                              : script_fail(s, "what is called is no function");
    Definition found = find_member(s, object->name, method);
    return found.syntax ? call_function(s, found, callee, arguments)
                        : script_fail(s, "the file lacks the method %s.%s", object->name, method);
}

static Aten call(Frame *f, const Syntax *x) {
    const Syntax *callee = x->parts[0];
    for (size_t i = 0; i < G_N_ELEMENTS(FORMS); i++) {
        if (!is_name(callee, FORMS[i].name) || x->count != FORMS[i].count + 1)
            continue;
        return FORMS[i].call ? FORMS[i].call(f, x->parts + 1)
                             : apply(f->s, FORMS[i].op, (Aten[]){evaluate(f, x->parts[1])}, 1);
    }
    if (callee->kind != SYNTAX_ATTRIBUTE)
        return call_value(f, x, evaluate(f, callee), NULL);
    Aten owner = evaluate(f, callee->parts[0]);
    return object_of(owner, OBJECT_INSTANCE)
               ? call_value(f, x, owner, callee->text)
               : call_value(f, x, attribute(f->s, owner, callee->text), NULL);
}

static Aten value_of(Frame *f, const Syntax *x) {
    Script *s = f->s;
    switch (x->kind) {
    case SYNTAX_NAME:
        return variable(f, x->text);
    case SYNTAX_INT:
        return aten_int(s->b, x->integer);
    case SYNTAX_FLOAT:
        return aten_float(s->b, x->real);
    case SYNTAX_TEXT:
        return (Aten){ATEN_STRING, .text = x->text};
    case SYNTAX_ATTRIBUTE:
        return attribute(s, evaluate(f, x->parts[0]), x->text);
    case SYNTAX_CALL:
        return call(f, x);
    case SYNTAX_KEYWORD:
        return evaluate(f, x->parts[0]);
    case SYNTAX_SUBSCRIPT:
    case SYNTAX_SLICE: {
        const Object *parts = collect(f, x, 0).object;
        return apply(s, x->kind == SYNTAX_SLICE ? "aten::slice" : "aten::__getitem__",
                     object_items(parts), (int)parts->items->len);
    }
    case SYNTAX_TUPLE:
    case SYNTAX_LIST:
    case SYNTAX_DICT:
        return collect(f, x, 0);
    default:
        return script_refuse(s, "hone cannot follow this kind of statement");
    }
}

static Aten evaluate(Frame *f, const Syntax *x) {
    if (!script_enter(f->s))
        return (Aten){0};
    Aten value = value_of(f, x);
    f->s->nesting--;
    return value;
}

Aten evaluate_constant(Script *s, const Syntax *x) {
    return evaluate(&(Frame){.s = s}, x);
}

static void set_variable(Frame *f, const char *name, Aten value) {
    g_hash_table_insert(f->variables, (void *)name, g_memdup2(&value, sizeof value));
}

static void assign(Frame *f, const Syntax *target, Aten value) {
    const Object *list = object_of(value, OBJECT_LIST);
    Object *owner = target->kind == SYNTAX_ATTRIBUTE
                        ? object_of(evaluate(f, target->parts[0]), OBJECT_INSTANCE)
                        : NULL;
    if (target->kind == SYNTAX_NAME)
        set_variable(f, target->text, value);
    else if (owner)
        instance_set(f->s, owner, target->text, value);
    else if (target->kind != SYNTAX_TUPLE || !list)
        script_fail(f->s, "the two sides of an assignment do not match");
    else if (list->items->len != (guint)target->count)
        script_fail(f->s, "the code expects %d values, but with these inputs there are %u",
                    target->count, list->items->len);
    else
        for (int i = 0; i < target->count && script_spend(f->s, 1); i++)
            assign(f, target->parts[i], object_items(list)[i]);
}

static void execute(Frame *f, const Syntax *x);

static bool goes_on(const Frame *f) {
    return !f->returned && builder_may_go_on(f->s->b);
}

static bool holds(Frame *f, const Syntax *condition) {
    return script_integer(f->s, evaluate(f, condition), "a condition");
}

static void execute_for(Frame *f, const Syntax *x) {
    const Syntax *range = x->parts[1];
    if (range->kind != SYNTAX_CALL || range->count != 2 || !is_name(range->parts[0], "range")) {
        script_refuse(f->s, "hone follows only loops over range(count)");
        return;
    }
    int64_t trips = script_integer(f->s, evaluate(f, range->parts[1]), "the length of a loop");
    for (int64_t trip = 0; trip < trips && goes_on(f); trip++) {
        assign(f, x->parts[0], aten_int(f->s->b, trip));
        execute(f, x->parts[2]);
    }
}

static void execute(Frame *f, const Syntax *x) {
    if (!script_enter(f->s))
        return;
    f->s->line = x->line;
    switch (x->kind) {
    case SYNTAX_BLOCK:
        for (int i = 0; i < x->count && goes_on(f); i++)
            execute(f, x->parts[i]);
        break;
    case SYNTAX_ASSIGN:
        assign(f, x->parts[0], evaluate(f, x->parts[1]));
        break;
    case SYNTAX_DECLARE:
        break;
    case SYNTAX_RETURN:
        f->result = evaluate(f, x->parts[0]);
        f->returned = true;
        break;
    case SYNTAX_IF:
        if (holds(f, x->parts[0]))
            execute(f, x->parts[1]);
        else if (x->count > 2)
            execute(f, x->parts[2]);
        break;
    case SYNTAX_WHILE:
        while (goes_on(f) && holds(f, x->parts[0]))
            execute(f, x->parts[1]);
        break;
    case SYNTAX_FOR:
        execute_for(f, x);
        break;
    default:
        evaluate(f, x);
    }
    f->s->nesting--;
}

static void bind_parameters(Frame *f, const Syntax *function, Aten self, Arguments arguments) {
    const Syntax *parameters = function->parts[0];
    int next = 0;
    if (self.kind && parameters->count)
        set_variable(f, parameters->parts[next++]->text, self);
    for (int i = 0; i < arguments.count; i++)
        if (arguments.names && arguments.names[i])
            set_variable(f, arguments.names[i], arguments.values[i]);
        else if (next < parameters->count)
            set_variable(f, parameters->parts[next++]->text, arguments.values[i]);
        else
            script_fail(f->s, "%s is given too many arguments", function->text);
    for (; next < parameters->count && script_spend(f->s, 1); next++) {
        const Syntax *parameter = parameters->parts[next];
        if (g_hash_table_contains(f->variables, parameter->text))
            continue;
        set_variable(f, parameter->text,
                     parameter->count ? evaluate_constant(f->s, parameter->parts[0])
                                      : script_fail(f->s, "%s is not given %s", function->text,
                                                    parameter->text));
    }
}

Aten call_function(Script *s, Definition function, Aten self, Arguments arguments) {
    if (function.syntax->kind != SYNTAX_FUNCTION)
        return script_fail(s, "what is called is no function");
    g_autoptr(GHashTable) variables = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    Frame frame = {.s = s, .variables = variables};
    bind_parameters(&frame, function.syntax, self, arguments);
    const char *module = s->module, *file = s->file;
    int line = s->line;
    const Object *instance = object_of(self, OBJECT_INSTANCE);
    s->module = instance && instance->path ? instance->path : module;
    s->file = function.file;
    execute(&frame, function.syntax->parts[1]);
    s->module = module;
    s->file = file;
    s->line = line;
    return frame.result;
}
