#include "tests/support/random_formulas.h"

#include "ir/code.h"
#include "ir/evaluate.h"
#include "measure/runner/hone_protocol.h"

#include "schedules/nest/workload.h"
#include "tests/support/testing.h"

#include <sys/mman.h>

enum { SIZES = 4, MOST_STAGES = 4, MOST_INPUTS = 10 };

/* One of the sizes and a few more; or with a size of 0, just those. */
typedef struct {
    char size;
    int more;
} Extent;

typedef struct {
    const char *name;
    int rank;
    Extent extents[MAX_RANK];
} Array;

typedef struct {
    GRand *random;
    Code code;
    const char *type;
    bool smooth; /* it has functions that round, and so nothing that jumps */
    int inputs, stages;
    Array earlier[MOST_STAGES];
    bool unread; /* the last of them */
    Array axes;  /* those in scope, called i0, i1... */
} Composer;

#define below(c, limit) g_rand_int_range((c)->random, 0, (int)(limit))
#define one_of(c, ...)                                                                             \
    ((const char *[]){                                                                             \
        __VA_ARGS__})[below(c, sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *))]
#define text(c, ...) code_format(&(c)->code, __VA_ARGS__)

static const char *spell(Composer *c, Extent extent) {
    return extent.size ? text(c, "%c + %d", extent.size, extent.more) : text(c, "%d", extent.more);
}

static bool is_real(const Composer *c) {
    return strchr(c->type, 'f');
}

static const char *new_input(Composer *c, int last_axis) {
    int rank = 0, order[MAX_RANK];
    for (int axis = 0; axis < c->axes.rank; axis++)
        if (axis == last_axis || below(c, 3))
            order[rank++] = axis;
    for (int i = 1; i < rank && below(c, 2); i++) {
        int other = below(c, i + 1), own = order[i];
        order[i] = order[other];
        order[other] = own;
    }
    const char *shape = "", *index = "";
    for (int i = 0; i < rank; i++) {
        int step = below(c, 6) ? 1 : 2 + below(c, 2), shift = below(c, 3) ? 0 : below(c, 4);
        shape =
            text(c, "%s[%d * (%s) + %d]", shape, step, spell(c, c->axes.extents[order[i]]), shift);
        index = text(c, "%s[%d * i%d + %d]", index, step, order[i], shift);
    }
    code_line(&c->code, "input x%d %s%s", c->inputs, c->type, shape);
    return text(c, "x%d%s", c->inputs++, index);
}

/* `guard` gains what must hold for the index to be in range. */
static const char *index_into(Composer *c, Extent extent, const char **guard) {
    int axis = below(c, c->axes.rank), window = c->axes.rank - 1;
    for (int i = 0; i < c->axes.rank && c->axes.extents[axis].size != extent.size; i++)
        axis = i;
    Extent own = c->axes.extents[axis], taps = c->axes.extents[window];
    const char *size = spell(c, extent), *slides = taps.size ? "" : text(c, " + i%d", window);
    int room = own.size == extent.size ? extent.more - own.more : -1, kind = below(c, 12);
    if (room >= 0 && kind < 8)
        return *slides && room >= taps.more - 1 ? text(c, "i%d%s", axis, slides)
                                                : text(c, "i%d + %d", axis, below(c, room + 1));
    if (room >= 0 && kind == 8)
        return below(c, 2) ? text(c, "%s - 1 - i%d", size, axis) : text(c, "i%d / 2", axis);
    const char *loose = text(c, "i%d%s - %d", axis, slides, below(c, 5));
    if (kind % 3 == 0)
        return text(c, "clamp(%s, 0, %s - 1)", loose, size);
    if (kind == 10)
        return text(c, "(i%d + 1) %% (%s)", axis, size);
    *guard = text(c, "%s%s%s >= 0 && %s < %s", *guard, **guard ? " && " : "", loose, loose, size);
    return loose;
}

static const char *load(Composer *c) {
    bool may_input = c->inputs < MOST_INPUTS && !c->unread;
    if (!c->stages || (may_input && below(c, 2)))
        return c->inputs < MOST_INPUTS ? new_input(c, c->axes.rank - 1) : text(c, "%s(1)", c->type);
    const Array *array = &c->earlier[c->unread ? c->stages - 1 : below(c, c->stages)];
    const char *element = array->name, *guard = "";
    c->unread = false;
    for (int axis = 0; axis < array->rank; axis++)
        element = text(c, "%s[%s]", element, index_into(c, array->extents[axis], &guard));
    return *guard ? text(c, "(%s ? %s : 1)", guard, element) : element;
}

static const char *expression(Composer *c, int depth) {
    if (depth == 0)
        return load(c);
    const char *x = expression(c, below(c, depth)), *y = expression(c, depth - 1);
    if (below(c, 3))
        return text(c, "(%s %s %s)", x, one_of(c, "+", "-", "*"), y);
    const char *form =
        c->smooth ? one_of(c, "(tanh(X) + Y)", "(X / (2 + abs(Y)))", "sqrt(abs(X) + 1) * sin(Y)",
                           "(exp(-abs(X)) - log(2 + abs(Y)))", "(X * Y + atan(Y))")
        : below(c, 2)
            ? one_of(c, "min(X, Y)", "max(X, Y)", "(X > 0 ? Y : X)", "(X < Y || Y == 1 ? X : 2)",
                     "(T(I % 4) + X * T(Y >= X))", "(I < 3 ? X : max(Y, 0))")
        : is_real(c) ? one_of(c, "abs(X - Y)", "(floor(X * 4) + Y)", "(T(i32(X * 4)) - Y)",
                              "(T(f64(X) * 2) + Y)")
                     : one_of(c, "(X / 3 + (Y >> 1))", "((X & 15) ^ Y % 5)", "(X / Y + abs(Y))",
                              "T(i64(X) + i64(Y))");
    g_autoptr(GString) filled = g_string_new(form);
    g_string_replace(filled, "T", c->type, 0);
    g_string_replace(filled, "I", text(c, "i%d", below(c, c->axes.rank)), 0);
    g_string_replace(filled, "X", x, 0);
    g_string_replace(filled, "Y", y, 0);
    return text(c, "%s", filled->str);
}

static const char *add_axis(Composer *c, Extent extent) {
    c->axes.extents[c->axes.rank] = extent;
    return text(c, "[i%d < %s]", c->axes.rank++, spell(c, extent));
}

static bool has_size(const Array *array, char size) {
    for (int axis = 0; axis < array->rank; axis++)
        if (array->extents[axis].size == size)
            return true;
    return false;
}

static const char *add_unused_size(Composer *c, int more) {
    char size = (char)('A' + below(c, SIZES));
    return has_size(&c->axes, size) ? "" : add_axis(c, (Extent){size, more});
}

static const char *reduction(Composer *c) {
    int rank = c->axes.rank;
    const char *ranges = "";
    for (int i = below(c, 4); i > 0; i--)
        ranges = text(c, "%s%s", ranges, add_unused_size(c, 0));
    if (!*ranges || !below(c, 3))
        ranges = text(c, "%s%s", ranges, add_axis(c, (Extent){0, 2 + below(c, 3)}));
    const char *reducer = below(c, 2) ? "sum"
                          : c->smooth ? one_of(c, "min", "max")
                                      : one_of(c, "min", "max", "argmin", "argmax", "argmin_last",
                                               "argmax_last", is_real(c) ? "sum" : "product");
    const char *term = load(c);
    for (int factors = below(c, 3); factors > 0; factors--)
        term = text(c, "%s %s %s", term, *reducer == 's' ? "*" : "+", expression(c, !below(c, 4)));
    c->axes.rank = rank;
    const char *total = text(c, "%s(%s%s(%s))", c->type, reducer, ranges, term);
    return rank && !below(c, 3) ? text(c, "%s * 2 + %s", total, load(c)) : total;
}

/* A stage mostly has the shape of the one before, a little smaller. */
static void add_stage(Composer *c, bool last) {
    const char *ranges = "";
    c->axes = (Array){text(c, "t%d", c->stages), 0, {{0}}};
    const Array *before = c->stages ? &c->earlier[c->stages - 1] : &c->axes;
    for (int axis = 0; c->stages && axis < before->rank; axis++) {
        Extent extent = before->extents[axis];
        extent.more = below(c, extent.more + 1);
        if (below(c, 6))
            ranges = text(c, "%s%s", ranges, add_axis(c, extent));
    }
    for (int i = c->stages ? !below(c, 4) : below(c, 6); i > 0 && c->axes.rank < 3; i--)
        ranges = text(c, "%s%s", ranges, add_unused_size(c, last ? 0 : below(c, 6)));
    const char *value = !c->axes.rank || below(c, 2) ? reduction(c) : expression(c, below(c, 3));
    code_line(&c->code, "%s %s%s = %s", last || !below(c, 8) ? "output" : "let", c->axes.name,
              ranges, value);
    c->earlier[c->stages++] = c->axes;
    c->unread = true;
}

char *random_formula(GRand *random) {
    static const int LONGEST[SIZES] = {90, 36, 12, 6};
    Composer composer = {random, code_new(), NULL, .smooth = false}, *c = &composer;
    c->type = below(c, 2)
                  ? one_of(c, "f32", "f32", "f64")
                  : one_of(c, "f16", "bf16", "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64");
    c->smooth = is_real(c) && !strstr(c->type, "16") && !below(c, 3);
    for (int size = 0, first = below(c, SIZES); size < SIZES; size++)
        code_line(&c->code, "size %c = %d", 'A' + (first + size) % SIZES,
                  below(c, 12) ? 1 + below(c, LONGEST[size]) : 1);
    for (int stages = strstr(c->type, "f16") ? 1 : 1 + below(c, MOST_STAGES); stages > 0; stages--)
        add_stage(c, stages == 1);
    char *formula = g_strdup(c->code.text->str);
    code_clear(&c->code);
    return formula;
}

void fixture_interpret(const Fixture *fixture, const Workload *workload, double outlier,
                       GRand *random) {
    char *file = mmap(NULL, fixture->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fixture->file, 0);
    assert_true(file != MAP_FAILED);
    FixtureHeader *header = (FixtureHeader *)file;
    header->known_step = 1;
    g_autoptr(GPtrArray) kept = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    g_autoptr(Formula) formula = workload_formula(workload, 0);
    for (const FormulaArray *array = formula->arrays;
         array < formula->arrays + formula->array_count; array++) {
        Value *value = array->value;
        int64_t count = value_count(value)->low, bytes = count * dtype_info(value->dtype)->size;
        const FixtureOperand *operand = &header->operands[MAX(formula_operand(formula, array), 0)];
        void *data = array->is_input    ? file + operand->data_at
                     : array->is_output ? file + operand->expected_at
                                        : interner_alloc(formula->interner, bytes);
        if (!array->is_input)
            assert_true(array->nest.kind == NEST_MAP
                            ? evaluate_map(&value->shape, array->nest.body, data)
                            : evaluate_reduce(&array->nest, data));
        else if (outlier != 0 && dtype_is_float(value->dtype))
            dtype_store(value->dtype, data, g_rand_int_range(random, 0, (int)count), outlier);
        value->data = data;
        g_ptr_array_add(kept, value->bytes = g_bytes_new_static(data, bytes));
    }
    munmap(file, fixture->bytes);
}
