/* From an operator's name and arguments to its row of the table. */
#include "compiler/readers/torch/custom.h"
#include "compiler/readers/torch/operators/complex.h"

#include <string.h>

extern const AtenOperator ATEN_ACTIVATIONS[], ATEN_ARITHMETIC[], ATEN_ATTENTION[],
    ATEN_COMPOSITES[], ATEN_CREATION[], ATEN_IMAGES[], ATEN_INDEXING[], ATEN_LINEAR[], ATEN_MATH[],
    ATEN_NORMALIZATION[], ATEN_PARTS[], ATEN_RECURRENT[], ATEN_REDUCTIONS[], ATEN_SCRIPT[],
    ATEN_SIZES[], ATEN_VIEWS[], ATEN_WINDOWS[], ATEN_QUANTIZED[], ATEN_QUANTIZED_DECOMPOSED[],
    ATEN_WEIGHT_ONLY[], ATEN_QUANTIZED_FUNCTIONS[], ATEN_QUANTIZED_LAYERS[], ATEN_RANDOM[],
    ATEN_COMPLEX[], ATEN_FOURIER[], ATEN_VISION[];

const AtenOperator *const ATEN_TABLES[] = {
    ATEN_ACTIVATIONS,
    ATEN_ARITHMETIC,
    ATEN_ATTENTION,
    ATEN_COMPOSITES,
    ATEN_CREATION,
    ATEN_IMAGES,
    ATEN_INDEXING,
    ATEN_LINEAR,
    ATEN_MATH,
    ATEN_NORMALIZATION,
    ATEN_PARTS,
    ATEN_RANDOM,
    ATEN_COMPLEX,
    ATEN_FOURIER,
    ATEN_VISION,
    ATEN_RECURRENT,
    ATEN_REDUCTIONS,
    ATEN_SCRIPT,
    ATEN_SIZES,
    ATEN_VIEWS,
    ATEN_WINDOWS,
    ATEN_QUANTIZED,
    ATEN_QUANTIZED_DECOMPOSED,
    ATEN_WEIGHT_ONLY,
    ATEN_QUANTIZED_FUNCTIONS,
    ATEN_QUANTIZED_LAYERS,
    NULL,
};

static const char PREFIX[] = "aten::";

typedef struct {
    size_t table;
    const AtenOperator *row;
} Cursor;

/* Moves to the next row of this name. False if there is none. */
static bool next_row(Cursor *at, const char *name) {
    const char *bare = strncmp(name, PREFIX, strlen(PREFIX)) ? NULL : name + strlen(PREFIX);
    for (; ATEN_TABLES[at->table]; at->table++, at->row = NULL)
        for (at->row = at->row ? at->row + 1 : ATEN_TABLES[at->table]; at->row->names; at->row++)
            if ((bare && word_position(at->row->names, bare) >= 0) ||
                (strchr(name, ':') && word_position(at->row->names, name) >= 0))
                return true;
    return false;
}

static bool has_row(const char *name) {
    return next_row(&(Cursor){0}, name);
}

/* The name without its overload, and as the table has it: aten::add for aten::add_.Tensor, and
 * aten::__and__ for aten::__iand__. */
static char *table_name(const char *name, bool *in_place) {
    GString *text = g_string_new_len(name, (gssize)strcspn(name, "."));
    *in_place = g_str_has_suffix(text->str, "_") && !has_row(text->str);
    if (*in_place && !g_string_replace(text, "::__i", "::__", 1))
        g_string_truncate(text, text->len - 1);
    return g_string_free(text, FALSE);
}

bool aten_knows(const char *name) {
    bool in_place;
    g_autofree char *listed = table_name(name, &in_place);
    return has_row(listed);
}

void aten_require_known(Builder *b, const char *const *names, int count) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) unknown = g_string_new("");
    for (int i = 0; i < count; i++)
        if (g_hash_table_add(seen, (void *)names[i]) && !aten_custom_op(b, names[i]) &&
            !aten_knows(names[i]))
            g_string_append_printf(unknown, "%s%s", unknown->len ? ", " : "", names[i]);
    if (unknown->len)
        build_fail(
            b, HONE_UNSUPPORTED,
            "these operators are not supported: %s. Saving the model as .pt2 after "
            "run_decompositions() may replace them with ones that are, and " CUSTOM_OP_REMEDY,
            unknown->str);
}

static bool any_is(bool (*test)(Aten), const Aten *arguments, int count, bool in_list) {
    for (int i = 0; i < count; i++)
        if (test(arguments[i]) || (arguments[i].kind == ATEN_LIST && !in_list &&
                                   any_is(test, arguments[i].items, arguments[i].count, true)))
            return true;
    return false;
}

static Aten store_in_place(const AtenCall *c, Aten made) {
    Builder *b = c->b;
    Aten self = c->at[0];
    if (b->error || (made.kind == ATEN_TENSOR && made.tensor == self.tensor))
        return made;
    Value *old = arg_tensor(c, 0), *value = aten_read(b, made);
    if (!b->error && c->op->flags & VIEW) {
        self.tensor->superseded = true;
        return made;
    }
    if (!build_expect(b, aten_can_cast(value->dtype, old->dtype),
                      "a result of type %s cannot be written to a tensor of type %s",
                      dtype_info(value->dtype)->name, dtype_info(old->dtype)->name))
        return (Aten){0};
    expect_shape(b, value, &old->shape, "the result of an in-place operator");
    aten_write(b, self, build_reshape(b, build_cast(b, value, old->dtype), &old->shape));
    self.tensor->quantization = made.tensor->quantization;
    return self;
}

Aten aten_call(Builder *b, const char *name, const Aten *arguments, const char *const *names,
               int count) {
    bool in_place;
    g_autofree char *listed = table_name(name, &in_place);
    for (Cursor at = {0}; !b->error && next_row(&at, listed);) {
        AtenCall c = {.b = b, .op = at.row, .name = interner_text(b->interner, listed)};
        if (!parameters_bind(&c, arguments, names, count))
            continue;
        bool quantized =
            !(c.op->flags & TAKES_QUANTIZED) && any_is(aten_is_quantized, arguments, count, false);
        bool is_complex = !(c.op->flags & TAKES_COMPLEX) &&
                          any_is(aten_involves_complex, arguments, count, false);
        Aten made = is_complex  ? aten_run_complex(&c)
                    : quantized ? aten_run_quantized(&c)
                                : aten_run(&c);
        made = in_place ? store_in_place(&c, made) : made;
        return b->error ? (Aten){0} : made;
    }
    build_fail(b, HONE_UNSUPPORTED, "%s is not supported%s", name,
               has_row(listed) ? " with these arguments" : "");
    return (Aten){0};
}
