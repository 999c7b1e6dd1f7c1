/* The language's own operators, on None, strings, lists and dictionaries. */
#include "compiler/readers/torch/script/script.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    Script *s;
    const Aten *at;
    int count;
    int variant;
} Call;

static int length(Aten container) {
    return (int)((const Object *)container.object)->items->len;
}

static Aten *items(Aten container) {
    return object_items(container.object);
}

static bool equal(Script *s, Aten x, Aten y) {
    if (aten_is_number(x) && aten_is_number(y))
        return x.number == y.number ||
               script_integer(s, aten_number(s->b, expr_eq(x.number, y.number)), "a comparison");
    if (x.kind == ATEN_STRING && y.kind == ATEN_STRING)
        return script_spend(s, (int64_t)(strlen(x.text) / sizeof x)) && g_str_equal(x.text, y.text);
    if (x.kind == ATEN_TENSOR || y.kind == ATEN_TENSOR)
        script_refuse(s, "hone cannot follow a comparison of tensors inside containers");
    if (!object_of(x, OBJECT_LIST) || !object_of(y, OBJECT_LIST))
        return x.kind == y.kind && x.object == y.object;
    if (length(x) != length(y) || !script_enter(s))
        return false;
    int i = 0;
    while (i < length(x) && script_spend(s, 1) && equal(s, items(x)[i], items(y)[i]))
        i++;
    s->nesting--;
    return i == length(x);
}

/* The last item, or key, that is equal to x; or -1. */
static int find(Script *s, Aten container, Aten x) {
    int stride = object_of(container, OBJECT_DICT) ? 2 : 1;
    for (int i = length(container) - stride; i >= 0 && script_spend(s, 1); i -= stride)
        if (equal(s, items(container)[i], x))
            return i;
    return -1;
}

static Aten compare(const Call *c) {
    return aten_bool(c->s->b, equal(c->s, c->at[0], c->at[1]) == c->variant);
}

static Aten is(const Call *c) {
    bool same = c->at[0].kind == c->at[1].kind && c->at[0].object == c->at[1].object;
    return aten_bool(c->s->b, same == c->variant);
}

static Aten contains(const Call *c) {
    return aten_bool(c->s->b, find(c->s, c->at[0], c->at[1]) >= 0);
}

static Aten len(const Call *c) {
    return aten_int(c->s->b, length(c->at[0]) / c->variant);
}

static Aten text_length(const Call *c) {
    size_t bytes = strlen(c->at[0].text);
    script_spend(c->s, (int64_t)(bytes / sizeof(Aten)));
    return aten_int(c->s->b, (int64_t)bytes);
}

/* The variant is what one item must be to decide the answer. */
static Aten any_or_all(const Call *c) {
    for (int i = 0; i < length(c->at[0]) && script_spend(c->s, 1); i++)
        if ((script_integer(c->s, items(c->at[0])[i], "a condition") != 0) == c->variant)
            return aten_bool(c->s->b, c->variant);
    return aten_bool(c->s->b, !c->variant);
}

/* The item that the second argument picks; NULL after a failure. */
static Aten *picked(const Call *c) {
    int count = length(c->at[0]);
    int64_t index = script_integer(c->s, c->at[1], "a list's index");
    if (index < -count || index >= count)
        script_fail(c->s, "with these inputs, a list of %d lacks the index %" PRId64, count, index);
    return c->s->b->error ? NULL : &items(c->at[0])[index < 0 ? index + count : index];
}

static Aten list_item(const Call *c) {
    const Aten *item = picked(c);
    return item ? *item : (Aten){0};
}

static Aten set_list_item(const Call *c) {
    Aten *item = picked(c);
    if (item && object_may_change(c->s, c->at[0].object))
        *item = c->at[2];
    return c->at[0];
}

static Aten dict_item(const Call *c) {
    int at = find(c->s, c->at[0], c->at[1]);
    return at >= 0 ? items(c->at[0])[at + 1]
                   : script_fail(c->s, "a dictionary lacks the key %s",
                                 c->at[1].kind == ATEN_STRING ? c->at[1].text : "that is used");
}

static Aten grown(Script *s, Aten container, const Aten *more, int count) {
    if (object_may_change(s, container.object) && script_spend(s, count))
        g_array_append_vals(((Object *)container.object)->items, more, count);
    return container;
}

static Aten set_dict_item(const Call *c) {
    int at = find(c->s, c->at[0], c->at[1]);
    if (at >= 0 && object_may_change(c->s, c->at[0].object))
        items(c->at[0])[at + 1] = c->at[2];
    return at >= 0 ? c->at[0] : grown(c->s, c->at[0], c->at + 1, 2);
}

static Aten keys_or_values(const Call *c) {
    Aten list = list_new(c->s, NULL, 0);
    for (int i = c->variant; i < length(c->at[0]); i += 2)
        grown(c->s, list, &items(c->at[0])[i], 1);
    return list;
}

static Aten append(const Call *c) {
    return grown(c->s, c->at[0], &c->at[1], 1);
}

static Aten copy(const Call *c) {
    return list_new(c->s, items(c->at[0]), length(c->at[0]));
}

/* The variant says whether the first list is changed. The second may be the same one. */
static Aten join(const Call *c) {
    Aten more = list_new(c->s, items(c->at[1]), length(c->at[1]));
    return grown(c->s, c->variant ? c->at[0] : copy(c), items(more), length(more));
}

static int64_t slice_bound(const Call *c, int i, int64_t otherwise) {
    bool given = i < c->count && c->at[i].kind != ATEN_NONE;
    return given ? script_integer(c->s, c->at[i], "a list's slice") : otherwise;
}

static Aten slice(const Call *c) {
    int64_t count = length(c->at[0]), step = CLAMP(slice_bound(c, 3, 1), -INT_MAX, INT_MAX);
    int64_t low = step < 0 ? -1 : 0, high = low + count, ends[2];
    for (int i = 0; i < 2; i++) {
        int64_t end = slice_bound(c, 1 + i, (step < 0) == i ? INT64_MIN : INT64_MAX);
        ends[i] = CLAMP(end < 0 ? end + count : end, low, high);
    }
    if (step == 0)
        return script_fail(c->s, "a slice has the step 0");
    Aten list = list_new(c->s, NULL, 0);
    for (int64_t i = ends[0]; step < 0 ? i > ends[1] : i < ends[1]; i += step)
        grown(c->s, list, &items(c->at[0])[i], 1);
    return list;
}

static Aten first_argument(const Call *c) {
    return c->at[0];
}

static Aten nothing(G_GNUC_UNUSED const Call *c) {
    return (Aten){0};
}

/* Fills in texts and whole numbers, which is enough for the messages of exceptions. */
static Aten format(const Call *c) {
    g_autoptr(GString) text = g_string_new("");
    g_auto(GStrv) pieces = g_strsplit(c->at[0].text, "{}", c->count);
    for (int i = 0; pieces[i] && script_spend(c->s, (int64_t)(text->len / sizeof(Aten))); i++) {
        g_autofree char *number = aten_is_number(c->at[i]) ? expr_format(c->at[i].number) : NULL;
        if (i > 0)
            g_string_append(text, c->at[i].kind == ATEN_STRING ? c->at[i].text
                                  : number                     ? number
                                                               : "...");
        g_string_append(text, pieces[i]);
    }
    script_spend(c->s, (int64_t)(text->len / sizeof(Aten)));
    return aten_string(c->s->b, text->str);
}

static Aten raise_exception(const Call *c) {
    return script_fail(c->s, "with these inputs the model raises an exception: %s", c->at[0].text);
}

/* `kinds` has a letter for each argument: list, dictionary, string, or ? for any; * takes the rest.
 */
static const struct {
    const char *name, *kinds;
    Aten (*run)(const Call *c);
    int variant;
} BUILTINS[] = {
    {"aten::__contains__", "d?", contains, 0},
    {"aten::__contains__", "l?", contains, 0},
    {"aten::__getitem__", "d?", dict_item, 0},
    {"aten::__getitem__", "l?", list_item, 0},
    {"aten::__is__", "??", is, true},
    {"aten::__isnot__", "??", is, false},
    {"aten::_set_item", "d??", set_dict_item, 0},
    {"aten::_set_item", "l??", set_list_item, 0},
    {"aten::add", "ll", join, false},
    {"aten::add_", "ll", join, true},
    {"aten::all", "l", any_or_all, false},
    {"aten::any", "l", any_or_all, true},
    {"aten::append", "l?", append, 0},
    {"aten::copy", "l", copy, 0},
    {"aten::device", "s", first_argument, 0},
    {"aten::eq", "ll", compare, true},
    {"aten::eq", "ss", compare, true},
    {"aten::extend", "ll", join, true},
    {"aten::format", "s*", format, 0},
    {"aten::keys", "d", keys_or_values, 0},
    {"aten::len", "d", len, 2},
    {"aten::len", "l", len, 1},
    {"aten::len", "s", text_length, 0},
    {"aten::list", "l", copy, 0},
    {"aten::ne", "ll", compare, false},
    {"aten::ne", "ss", compare, false},
    {"aten::slice", "l*", slice, 0},
    {"aten::values", "d", keys_or_values, 1},
    {"aten::warn", "s*", nothing, 0},
    {"prim::RaiseException", "s*", raise_exception, 0},
    {"prim::TupleIndex", "l?", list_item, 0},
    {"prim::type", "s", first_argument, 0},
    {"prim::unchecked_unwrap_optional", "?", first_argument, 0},
};

static bool fits(const char *kinds, Arguments arguments) {
    int i = 0;
    for (; i < arguments.count && kinds[i] && kinds[i] != '*'; i++) {
        Aten x = arguments.values[i];
        int letter = object_of(x, OBJECT_LIST)   ? 'l'
                     : object_of(x, OBJECT_DICT) ? 'd'
                     : x.kind == ATEN_STRING     ? 's'
                                                 : '?';
        if (kinds[i] != '?' && kinds[i] != letter)
            return false;
    }
    return kinds[i] == '*' || (!kinds[i] && i == arguments.count);
}

bool call_builtin(Script *s, const char *name, Arguments arguments, Aten *result) {
    for (size_t i = 0; i < G_N_ELEMENTS(BUILTINS); i++)
        if (g_str_equal(BUILTINS[i].name, name) && fits(BUILTINS[i].kinds, arguments)) {
            *result =
                BUILTINS[i].run(&(Call){s, arguments.values, arguments.count, BUILTINS[i].variant});
            return true;
        }
    return false;
}

bool is_builtin(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(BUILTINS); i++)
        if (g_str_equal(BUILTINS[i].name, name))
            return true;
    return false;
}
