/* The interpreter's state, its limits and its objects. */
#include "compiler/readers/torch/script/script.h"

#include <string.h>

static void object_free(void *pointer) {
    Object *object = pointer;
    g_clear_pointer(&object->items, g_array_unref);
    g_clear_pointer(&object->saved, g_hash_table_unref);
    g_clear_pointer(&object->attributes, g_hash_table_unref);
    g_free(object);
}

Script *script_new(Builder *b, Archive *archive) {
    Script *s = g_new(Script, 1);
    *s = (Script){
        .b = b,
        .archive = archive,
        .objects = g_ptr_array_new_with_free_func(object_free),
        .pickles = g_ptr_array_new_with_free_func((GDestroyNotify)pickle_free),
        .sources =
            g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)source_free),
        .scopes = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref),
        .loaded = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .module = "",
    };
    return s;
}

void script_free(Script *s) {
    g_ptr_array_unref(s->objects);
    g_ptr_array_unref(s->pickles);
    g_hash_table_unref(s->sources);
    g_hash_table_unref(s->scopes);
    g_hash_table_unref(s->loaded);
    g_free(s);
}

Aten script_stop(Script *s, hone_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *why = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *place = s->file ? g_strdup_printf("%s, line %d", s->file, s->line) : NULL;
    builder_name(s->b, place);
    build_fail(s->b, status, "%s%s", why, status == HONE_UNSUPPORTED ? "; " HOW_TO_EXPORT : "");
    return (Aten){0};
}

bool script_spend(Script *s, int64_t steps) {
    s->steps += steps;
    if (s->steps > MAX_STEPS && !s->b->error)
        script_fail(s, "following the code takes more than %d steps", MAX_STEPS);
    return !s->b->error;
}

bool script_enter(Script *s) {
    if (s->nesting == MAX_NESTING)
        script_fail(s, "calls or data nest more than %d deep", MAX_NESTING);
    if (!script_spend(s, 1))
        return false;
    s->nesting++;
    return true;
}

const char *script_join(Script *s, const char *first, const char *second) {
    g_autofree char *joined = g_strconcat(first, *first ? "." : "", second, NULL);
    return script_spend(s, (int64_t)(strlen(joined) / sizeof(Aten)))
               ? interner_text(s->b->interner, joined)
               : "";
}

Aten object_new(Script *s, ObjectKind kind, const char *name) {
    Object *object = g_new0(Object, 1);
    *object = (Object){.kind = kind, .name = name};
    if (kind == OBJECT_INSTANCE)
        object->attributes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    else if (kind != OBJECT_NAME)
        object->items = g_array_sized_new(FALSE, FALSE, sizeof(Aten), 1);
    g_ptr_array_add(s->objects, object);
    return (Aten){ATEN_OBJECT, .object = object};
}

Aten list_new(Script *s, const Aten *items, int count) {
    Aten list = object_new(s, OBJECT_LIST, NULL);
    if (script_spend(s, count))
        g_array_append_vals(((Object *)list.object)->items, items, count);
    return list;
}

Object *object_of(Aten x, ObjectKind kind) {
    return x.kind == ATEN_OBJECT && ((Object *)x.object)->kind == kind ? x.object : NULL;
}

bool object_may_change(Script *s, const Object *object) {
    if (object->path && !s->restoring)
        script_refuse(s, "the code changes the module's state, which a compiled model cannot keep");
    return !s->b->error;
}

int64_t script_integer(Script *s, Aten x, const char *what) {
    if (x.kind != ATEN_INT && x.kind != ATEN_BOOL)
        script_fail(s, "%s is not an int or a bool", what);
    else if (x.number->op != EXPR_CONST)
        script_refuse(s,
                      "%s depends on the data or on a free size, so hone cannot follow this "
                      "scripted code",
                      what);
    return s->b->error ? 0 : x.number->constant.integer;
}
