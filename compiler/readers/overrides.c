#include "compiler/readers/overrides.h"

#include "compiler/free_sizes.h"
#include "compiler/readers/override_lists.h"
#include "compiler/size_sums.h"

#include <inttypes.h>
#include <string.h>

static bool parse_sizes(const char *text, const char *separators, int64_t least, int limit,
                        Override *entry) {
    g_auto(GStrv) parts = g_strsplit_set(text, separators, -1);
    for (; parts[entry->count]; entry->count++)
        if (entry->count == limit ||
            !g_ascii_string_to_signed(g_strstrip(parts[entry->count]), 10, least, MAX_DIM,
                                      &entry->sizes[entry->count], NULL))
            return false;
    return true;
}

static bool parse_shape(const char *text, Override *entry) {
    return parse_sizes(text, "xX,", 0, MAX_RANK, entry);
}

static bool parse_dtype(const char *text, Override *entry) {
    entry->dtype = dtype_from_name(text);
    return entry->dtype != DTYPE_NONE;
}

static bool parse_dim(const char *text, Override *entry) {
    return parse_sizes(text, ",", 0, MAX_DIM_SIZES, entry) && entry->count > 0;
}

static bool parse_size(const char *text, Override *entry) {
    return parse_sizes(text, ",", -MAX_DIM, 1, entry) && entry->count > 0;
}

static void override_clear(void *entry) {
    g_free(((Override *)entry)->name);
}

static const Override *find_named(const GArray *entries, const char *name) {
    for (guint i = entries->len; name && i-- > 0;)
        if (strcmp(g_array_index(entries, Override, i).name, name) == 0)
            return &g_array_index(entries, Override, i);
    return NULL;
}

static bool parse_list(const char *const *texts, const char *option,
                       bool (*parse)(const char *, Override *), const char *form, GArray *entries,
                       GError **error) {
    g_array_set_clear_func(entries, override_clear);
    for (; texts && *texts; texts++) {
        const char *equals = strrchr(*texts, '='); /* a name may hold one too */
        g_autofree char *value = equals ? g_strstrip(g_strdup(equals + 1)) : NULL;
        Override entry = {.option = option};
        if (!equals || equals == *texts || !parse(value, &entry))
            return fail(error, HONE_USAGE, "--%s %s: write it as %s", option, *texts, form);
        entry.name = g_strstrip(g_strndup(*texts, equals - *texts));
        g_array_append_val(entries, entry);
    }
    return true;
}

InputOverrides *overrides_parse(const ModelOptions *options, GError **error) {
    options = options ? options : &(const ModelOptions){0};
    g_autoptr(InputOverrides) o = g_new(InputOverrides, 1);
    *o = (InputOverrides){g_array_new(FALSE, FALSE, sizeof(Override)),
                          g_array_new(FALSE, FALSE, sizeof(Override)),
                          g_array_new(FALSE, FALSE, sizeof(Override)),
                          g_array_new(FALSE, FALSE, sizeof(Override)),
                          options->lenient,
                          options->ops};
    bool parsed =
        parse_list(options->shapes, "shape", parse_shape, "NAME=1x3x224x224, with at most 8 sizes",
                   o->shapes, error) &&
        parse_list(options->dtypes, "dtype", parse_dtype,
                   "NAME=TYPE, where TYPE is f16, bf16, f32, f64, i8 to i64, u8 to u64 or bool",
                   o->dtypes, error) &&
        parse_list(options->dims, "dim", parse_dim, "NAME=16,64,256, with at most 16 sizes",
                   o->dims, error) &&
        parse_list(options->sizes, "size", parse_size,
                   "NAME=720, with one whole number; --dim takes several", o->sizes, error);
    return parsed ? g_steal_pointer(&o) : NULL;
}

void overrides_free(InputOverrides *overrides) {
    g_array_unref(overrides->shapes);
    g_array_unref(overrides->dtypes);
    g_array_unref(overrides->dims);
    g_array_unref(overrides->sizes);
    g_free(overrides);
}

bool overrides_are_lenient(const InputOverrides *overrides) {
    return overrides->lenient;
}

bool overrides_give_shape(const InputOverrides *overrides, const char *name) {
    return find_named(overrides->shapes, name) != NULL;
}

CustomOps *overrides_ops(const InputOverrides *overrides) {
    return overrides->ops;
}

/* Of several entries with one name, the last counts. */
static void add_settings(GArray *settings, const GArray *entries, bool free) {
    for (guint i = 0; i < entries->len; i++) {
        const Override *entry = &g_array_index(entries, Override, i);
        SizeSetting setting = {.name = entry->name, .value = entry->sizes[0], .free = free};
        if (find_named(entries, entry->name) == entry)
            g_array_append_val(settings, setting);
    }
}

GArray *overrides_settings(const InputOverrides *overrides, GError **error) {
    if (!overrides->lenient && overrides->dtypes->len)
        return fail_null(error, HONE_USAGE,
                         "a formula declares its inputs' types; change them in its text");
    for (guint i = 0; i < overrides->sizes->len; i++) {
        const char *name = g_array_index(overrides->sizes, Override, i).name;
        if (find_named(overrides->dims, name))
            return fail_null(error, HONE_USAGE,
                             "--size fixes %s, and --dim leaves it free; give one of them", name);
    }
    GArray *settings = g_array_new(TRUE, TRUE, sizeof(SizeSetting));
    add_settings(settings, overrides->sizes, false);
    add_settings(settings, overrides->dims, true);
    return settings;
}

/* The input that a name or else a position means; -1 for none. */
static int find_input(const DeclaredInput *inputs, int count, const char *name) {
    for (int i = 0; i < count; i++)
        if (strcmp(inputs[i].name, name) == 0)
            return i;
    int64_t position = -1;
    return count && g_ascii_string_to_signed(name, 10, 0, count - 1, &position, NULL)
               ? (int)position
               : -1;
}

static void fail_unknown_input(Builder *b, const Override *entry, const DeclaredInput *inputs,
                               int count) {
    g_autoptr(GString) names = g_string_new("");
    for (int i = 0; i < count; i++)
        g_string_append_printf(names, "%s%s", i ? ", " : "", inputs[i].name);
    build_fail(b, HONE_USAGE, "--%s: there is no input \"%s\"; the inputs are: %s", entry->option,
               entry->name, names->str);
}

/* Fixes a named size in every input that has it. */
static void fix_symbol(DeclaredInput *inputs, int count, const char *symbol, int64_t size) {
    for (int i = 0; symbol && i < count; i++)
        for (int axis = 0; axis < inputs[i].rank; axis++)
            if (inputs[i].sizes[axis] < 0 && g_strcmp0(inputs[i].symbols[axis], symbol) == 0)
                inputs[i].sizes[axis] = size;
}

static void apply_shape(Builder *b, const Override *entry, const DeclaredInput *declared,
                        DeclaredInput *input) {
    if (declared->rank >= 0 && declared->rank != entry->count)
        build_fail(b, HONE_USAGE, "--shape: input \"%s\" has %d dimensions, not %d", declared->name,
                   declared->rank, entry->count);
    for (int axis = 0; !b->error && !declared->example && axis < declared->rank; axis++)
        if (declared->sizes[axis] >= 0 && declared->sizes[axis] != entry->sizes[axis])
            build_fail(b, HONE_USAGE,
                       "--shape: the model fixes dimension %d of input \"%s\" at %" PRId64
                       ", not %" PRId64 "; export it again with that dimension free",
                       axis, declared->name, declared->sizes[axis], entry->sizes[axis]);
    input->rank = entry->count;
    memcpy(input->sizes, entry->sizes, sizeof input->sizes);
}

static void apply_dtype(Builder *b, const Override *entry, const DeclaredInput *declared,
                        DeclaredInput *input) {
    if (dtype_info(declared->dtype) && declared->dtype != entry->dtype)
        build_fail(b, HONE_USAGE, "--dtype: the model declares input \"%s\" as %s, not %s",
                   declared->name, dtype_info(declared->dtype)->name,
                   dtype_info(entry->dtype)->name);
    input->dtype = entry->dtype;
}

/* An input may be meant twice: by its name and by its position. */
static void check_agrees(Builder *b, const Override *entry, const Override **applied) {
    const Override *earlier = *applied ?: entry;
    if (earlier->dtype != entry->dtype || earlier->count != entry->count ||
        memcmp(earlier->sizes, entry->sizes, sizeof entry->sizes) != 0)
        build_fail(b, HONE_USAGE,
                   "--%s of \"%s\" contradicts that of \"%s\", the same input; give it once",
                   entry->option, entry->name, earlier->name);
    *applied = entry;
}

static void apply_all(Builder *b, const InputOverrides *overrides, const DeclaredInput *declared,
                      DeclaredInput *inputs, int count) {
    for (int kind = 0; kind < 2; kind++) {
        const GArray *entries = kind ? overrides->dtypes : overrides->shapes;
        g_autofree const Override **applied = g_new0(const Override *, count + 1);
        for (guint i = 0; i < entries->len; i++) {
            const Override *entry = &g_array_index(entries, Override, i);
            int at = find_input(declared, count, entry->name);
            if (at >= 0)
                check_agrees(b, entry, &applied[at]);
            if (at >= 0)
                (kind ? apply_dtype : apply_shape)(b, entry, &declared[at], &inputs[at]);
            else if (!overrides->lenient)
                fail_unknown_input(b, entry, declared, count);
        }
    }
    for (int i = 0; !b->error && i < count; i++)
        for (int axis = 0; axis < declared[i].rank; axis++)
            if (declared[i].sizes[axis] < 0 && inputs[i].sizes[axis] >= 0)
                fix_symbol(inputs, count, declared[i].symbols[axis], inputs[i].sizes[axis]);
}

/* Whether --dim names that axis of the input at `position`. */
static bool is_listed(const GArray *dims, const DeclaredInput *input, int position, int axis) {
    for (guint i = 0; i < dims->len; i++) {
        int64_t at = 0;
        g_autofree char *name = axis_split(g_array_index(dims, Override, i).name, &at);
        if (name && input_is_called(input->name, position, name) &&
            (at == axis || at == axis - input->rank))
            return true;
    }
    return false;
}

static Dim keyed_symbol(Builder *b, const char *name, int key, GHashTable *keyed) {
    if (!key)
        return build_symbol(b, name);
    if (!g_hash_table_contains(keyed, GINT_TO_POINTER(key)))
        g_hash_table_insert(
            keyed, GINT_TO_POINTER(key),
            (void *)expr_symbol(b->interner, interner_text(b->interner, name), 0, MAX_DIM));
    return g_hash_table_lookup(keyed, GINT_TO_POINTER(key));
}

static Value *add_input(Builder *b, const DeclaredInput *input, const GArray *dims,
                        GHashTable *keyed) {
    if (input->rank < 0)
        return build_fail(b, HONE_USAGE,
                          "the model does not give the shape of input \"%s\"; add --shape %s=SIZES",
                          input->name, input->name);
    Shape shape = {.rank = input->rank};
    for (int axis = 0; axis < MIN(input->rank, MAX_RANK); axis++) {
        g_autofree char *made_up = g_strdup_printf("%s_%d", input->name, axis);
        const char *symbol = input->symbols[axis];
        bool freed =
            input->example && (find_named(dims, made_up) ||
                               is_listed(dims, input, (int)b->graph->input_names->len, axis));
        shape.dims[axis] =
            input->sizes[axis] >= 0 && !freed
                ? build_dim(b, input->sizes[axis])
                : keyed_symbol(b, symbol && *symbol ? symbol : made_up, input->keys[axis], keyed);
    }
    return build_input(b, input->name, input->dtype ? input->dtype : DTYPE_F32, &shape);
}

static void check_dims_exist(Builder *b, const GArray *dims) {
    g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    for (int i = 0; i < interner_symbol_count(b->interner); i++)
        if (interner_symbol(b->interner, i)->text &&
            !g_ptr_array_find(names, interner_symbol(b->interner, i)->text, NULL))
            g_ptr_array_add(names, (void *)interner_symbol(b->interner, i)->text);
    g_autofree char *list = g_strjoinv(", ", (char **)names->pdata);
    for (guint i = 0; i < dims->len; i++) {
        const char *name = g_array_index(dims, Override, i).name;
        if (!free_size_name(b->graph, name))
            build_fail(b, HONE_USAGE, "--dim: there is no free dimension \"%s\"; %s%s", name,
                       *list ? "the free ones are: " : "every size is fixed", list);
    }
}

void reader_add_inputs(Builder *b, const InputOverrides *overrides, const DeclaredInput *inputs,
                       int count, Value **values) {
    g_autofree DeclaredInput *resolved = g_memdup2(inputs, count * sizeof *inputs);
    apply_all(b, overrides, inputs, resolved, count);
    g_autoptr(GHashTable) keyed = g_hash_table_new(NULL, NULL);
    for (int i = 0; i < count; i++)
        values[i] = add_input(b, &resolved[i], overrides->dims, keyed);
    if (!overrides->lenient)
        check_dims_exist(b, overrides->dims);
}

void reader_try_inputs(Builder *b, const InputOverrides *overrides, const DeclaredInput *inputs,
                       int count, Value **values) {
    InputOverrides lenient = *overrides;
    lenient.lenient = true;
    reader_add_inputs(b, &lenient, inputs, count, values);
}
