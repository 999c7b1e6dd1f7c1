/* Turns pickled data into the interpreter's values. Modules load each attribute on first use. */
#include "compiler/readers/torch/script/script.h"

const Pickled *load_pickle(Script *s, const char *entry) {
    GBytes *bytes = archive_read(s->b, s->archive, entry);
    if (!bytes)
        return NULL;
    g_autoptr(GError) error = NULL;
    Pickle *pickle = pickle_read(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes),
                                 TORCHSCRIPT_GLOBALS, &error);
    if (!pickle) {
        build_fail(s->b, (hone_status)error->code, "%s: %s", entry, error->message);
        return NULL;
    }
    g_ptr_array_add(s->pickles, pickle);
    return pickle->root;
}

static Aten load_container(Script *s, const Pickled *item, const char *folder, const char *path) {
    Aten value = object_new(s, item->kind == PICKLED_DICT ? OBJECT_DICT : OBJECT_LIST, NULL);
    Object *object = value.object;
    object->path = path;
    for (guint i = 0; i < item->items->len; i++) {
        Aten part = load_value(s, item->items->pdata[i], folder, path);
        g_array_append_val(object->items, part);
    }
    return value;
}

static Aten load_call(Script *s, const Pickled *call, const char *folder, const char *path) {
    if (g_str_has_prefix(call->text, "torch._utils._rebuild_"))
        return load_tensor(s, call, folder, path);
    /* The rest only give a type to their first argument, or pick an enumeration's value by it. */
    if (call->items->len == 0 || g_str_has_prefix(call->text, "__torch__."))
        return script_refuse(s, "%s is a %s, which hone cannot read", path, call->text);
    return load_value(s, call->items->pdata[0], folder, path);
}

static Aten load_instance(Script *s, const Pickled *item, const char *folder, const char *path) {
    const Pickled *state = item->items->len ? item->items->pdata[0] : NULL;
    if (state && g_str_has_prefix(item->text, "__torch__.torch.classes."))
        return load_packed(s, item->text, load_value(s, state, folder, path));
    Aten value = object_new(s, OBJECT_INSTANCE, item->text);
    Object *object = value.object;
    object->path = path;
    object->folder = folder;
    object->state = state;
    return value;
}

static Aten convert(Script *s, const Pickled *item, const char *folder, const char *path) {
    switch (item->kind) {
    case PICKLED_NONE:
        return (Aten){0};
    case PICKLED_BOOL:
        return aten_bool(s->b, item->integer);
    case PICKLED_INT:
        return aten_int(s->b, item->integer);
    case PICKLED_FLOAT:
        return aten_float(s->b, item->real);
    case PICKLED_TEXT:
        return aten_string(s->b, item->text);
    case PICKLED_TUPLE:
    case PICKLED_LIST:
    case PICKLED_DICT:
        return load_container(s, item, folder, path);
    case PICKLED_CALL:
        return load_call(s, item, folder, path);
    case PICKLED_OBJECT:
        return load_instance(s, item, folder, path);
    default:
        return script_fail(s, "the pickle is damaged: \"%s\" is a bare global or storage", path);
    }
}

Aten load_value(Script *s, const Pickled *item, const char *folder, const char *path) {
    if (!item || !script_enter(s))
        return (Aten){0};
    const Aten *known = g_hash_table_lookup(s->loaded, item);
    Aten value = known ? *known : convert(s, item, folder, path);
    if (!known)
        g_hash_table_insert(s->loaded, (void *)item, g_memdup2(&value, sizeof value));
    s->nesting--;
    return value;
}

static void index_state(Script *s, Object *instance, const Pickled *state) {
    if (state->kind != PICKLED_DICT) {
        script_fail(s, "the state of %s is not a dictionary", instance->name);
        return;
    }
    instance->saved = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < state->items->len && script_spend(s, 1); i += 2) {
        const Pickled *key = state->items->pdata[i];
        if (key->kind == PICKLED_TEXT)
            g_hash_table_insert(instance->saved, (void *)key->text, state->items->pdata[i + 1]);
    }
}

/* A class's own __setstate__ is followed like any other code. */
static void restore(Script *s, Object *instance) {
    const Pickled *state = g_steal_pointer(&instance->state);
    if (!state)
        return;
    Definition setter = find_member(s, instance->name, "__setstate__");
    if (!setter.syntax) {
        index_state(s, instance, state);
        return;
    }
    Aten value = load_value(s, state, instance->folder, instance->path);
    s->restoring++;
    call_function(s, setter, (Aten){ATEN_OBJECT, .object = instance}, (Arguments){1, &value, NULL});
    s->restoring--;
}

bool instance_attribute(Script *s, Object *instance, const char *name, Aten *value) {
    restore(s, instance);
    const Aten *set = g_hash_table_lookup(instance->attributes, name);
    const Pickled *saved = instance->saved ? g_hash_table_lookup(instance->saved, name) : NULL;
    if (set)
        *value = *set;
    else if (saved)
        *value = load_value(s, saved, instance->folder, script_join(s, instance->path, name));
    return set || saved;
}

void instance_set(Script *s, Object *instance, const char *name, Aten value) {
    if (object_may_change(s, instance))
        g_hash_table_insert(instance->attributes, (void *)name, g_memdup2(&value, sizeof value));
}
