#include "schedules/user/declaration.h"

#include "schedules/user/knobs.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* One pragma being read. */
typedef struct {
    Declaration *declaration;
    const Directive *origin;
    const Sizing *sizing;
    const char *at;
    const char *form; /* how it should look */
    OperandRole role; /* if it declares an argument */
    GError **error;
} Reading;

int declaration_find_size(const Declaration *declaration, const char *name) {
    for (int i = 0; i < declaration->size_count; i++)
        if (strcmp(declaration->sizes[i].name, name) == 0)
            return i;
    return -1;
}

static Expr resolve_size(const void *context, const char *name, GError **error) {
    const Declaration *declaration = context;
    int size = declaration_find_size(declaration, name);
    if (space_find_knob(declaration->space, name) >= 0)
        return fail_null(error, HONE_INPUT, "%s is a knob, but only sizes can be used here", name);
    if (size < 0)
        return fail_null(error, HONE_INPUT,
                         "unknown name '%s'; declare it first with #pragma hone size %s = ...",
                         name, name);
    return expr_int(declaration->interner, declaration->sizes[size].value);
}

bool declaration_constant(const Declaration *declaration, const char *text, int64_t *value,
                          GError **error) {
    Expr x = expr_parse(declaration->interner, text, resolve_size, declaration, error);
    return x && (expr_evaluate_exactly(x, NULL, value) ||
                 fail(error, HONE_INPUT, "'%s' overflows or divides by zero", text));
}

static bool malformed(const Reading *reading) {
    return fail(reading->error, HONE_INPUT, "malformed pragma '%.200s'; write it like: %s",
                reading->origin->text, reading->form);
}

static bool accept(Reading *reading, char symbol) {
    reading->at += strspn(reading->at, " ");
    bool found = *reading->at == symbol;
    reading->at += found && symbol;
    reading->at += strspn(reading->at, " ");
    return found;
}

static bool expect(Reading *reading, char symbol) {
    return accept(reading, symbol) || malformed(reading);
}

static const char *take(Reading *reading, size_t length) {
    const char *text =
        g_string_chunk_insert_len(reading->declaration->strings, reading->at, (gssize)length);
    reading->at += length + strspn(reading->at + length, " ");
    return text;
}

static bool take_name(Reading *reading, const char **name) {
    *name = take(reading, identifier_length(reading->at));
    return **name || malformed(reading);
}

static bool is_declared(const Declaration *declaration, const char *name) {
    for (int i = 0; i < declaration->argument_count; i++)
        if (strcmp(declaration->arguments[i].operand.name, name) == 0)
            return true;
    return declaration_find_size(declaration, name) >= 0 ||
           space_find_knob(declaration->space, name) >= 0;
}

static bool take_new_name(Reading *reading, const char **name) {
    return take_name(reading, name) &&
           (!is_declared(reading->declaration, *name) ||
            fail(reading->error, HONE_INPUT, "%s is declared twice", *name));
}

static bool only_once(const Reading *reading, const char *earlier) {
    return !earlier || fail(reading->error, HONE_INPUT,
                            "a file may have one such pragma, and has named %s already", earlier);
}

/* It may have C++'s namespaces or classes before it. */
static bool take_function_name(Reading *reading, const char **name) {
    const char *end = reading->at + identifier_length(reading->at);
    while (g_str_has_prefix(end, "::") && identifier_length(end + 2))
        end += 2 + identifier_length(end + 2);
    *name = take(reading, end - reading->at);
    if (*reading->at == '<')
        return fail(reading->error, HONE_INPUT,
                    "a pragma takes no template arguments; name a function that calls %s<...>",
                    *name);
    return **name || malformed(reading);
}

static bool read_function(Reading *reading, Callee *callee) {
    callee->origin = reading->origin;
    return only_once(reading, callee->name) && take_function_name(reading, &callee->name) &&
           expect(reading, '\0');
}

static bool read_kernel(Reading *reading) {
    return read_function(reading, &reading->declaration->kernel);
}

static bool read_reference(Reading *reading) {
    return read_function(reading, &reading->declaration->reference);
}

static bool read_setup(Reading *reading) {
    return read_function(reading, &reading->declaration->setup);
}

static bool read_size(Reading *reading) {
    Declaration *declaration = reading->declaration;
    Size size;
    if (declaration->size_count == MAX_KEYS)
        return fail(reading->error, HONE_INPUT, "a kernel may have at most %d sizes", MAX_KEYS);
    if (!take_new_name(reading, &size.name) || !expect(reading, '=') ||
        !declaration_constant(declaration, reading->at, &size.value, reading->error))
        return false;
    if (reading->sizing->values)
        size.value = reading->sizing->values[declaration->size_count];
    for (const char *const *override = reading->sizing->overrides; override && *override;
         override++) {
        size_t length = strlen(size.name);
        if (strncmp(*override, size.name, length) == 0 && (*override)[length] == '=' &&
            !declaration_constant(declaration, *override + length + 1, &size.value, reading->error))
            return fail_within(reading->error, "with %s from the command line: ", *override);
    }
    declaration->sizes[declaration->size_count++] = size;
    return true;
}

static bool read_dtype(Reading *reading, DType *dtype) {
    const char *name;
    if (!take_name(reading, &name))
        return false;
    if ((*dtype = dtype_from_name(name)) != DTYPE_NONE)
        return true;
    g_autoptr(GString) known = g_string_new(NULL);
    for (int other = 0; other < DTYPE_LIMIT; other++)
        if (dtype_info(other))
            g_string_append_printf(known, " %s", dtype_info(other)->name);
    return fail(reading->error, HONE_INPUT, "unknown type '%s'; the types are:%s", name,
                known->str);
}

static bool read_shape(Reading *reading, Tensor *tensor) {
    while (accept(reading, '[')) {
        if (tensor->rank == MAX_RANK)
            return fail(reading->error, HONE_INPUT, "an array may have at most %d axes", MAX_RANK);
        const char *text = take(reading, strcspn(reading->at, "]"));
        int64_t *extent = &tensor->shape[tensor->rank++];
        if (!expect(reading, ']') ||
            !declaration_constant(reading->declaration, text, extent, reading->error))
            return false;
        if (*extent < 1)
            return fail(reading->error, HONE_INPUT,
                        "the axis [%s] must be at least 1 long, not %" PRId64, text, *extent);
    }
    return true;
}

static bool fits(const DTypeInfo *type, int64_t value) {
    int bits = type->kind == KIND_BOOL ? 1 : 8 * type->size - (type->kind == KIND_SIGNED);
    return (value < 0 ? type->kind == KIND_SIGNED : true) &&
           (bits >= 63 || (value < 0 ? ~value : value) >> bits == 0);
}

static bool read_value(Reading *reading, Argument *argument) {
    const DTypeInfo *type = dtype_info(argument->operand.tensor.dtype);
    char *end;
    argument->has_value = true;
    argument->real = g_ascii_strtod(reading->at, &end);
    if (type->kind == KIND_FLOAT && end > reading->at && !end[*end == 'f' || *end == 'F'])
        return true;
    if (!declaration_constant(reading->declaration, reading->at, &argument->integer,
                              reading->error))
        return false;
    argument->real = (double)argument->integer;
    return type->kind == KIND_FLOAT || fits(type, argument->integer) ||
           fail(reading->error, HONE_INPUT, "%" PRId64 " does not fit in %s", argument->integer,
                type->name);
}

static bool read_argument(Reading *reading) {
    Declaration *declaration = reading->declaration;
    Argument argument = {.operand.role = reading->role, .origin = reading->origin};
    if (declaration->argument_count == MAX_OPERANDS)
        return fail(reading->error, HONE_INPUT, "a kernel may have at most %d arguments",
                    MAX_OPERANDS);
    if (!take_new_name(reading, &argument.operand.name) ||
        !read_dtype(reading, &argument.operand.tensor.dtype) ||
        !read_shape(reading, &argument.operand.tensor))
        return false;
    argument.by_value = reading->role == ROLE_INPUT && argument.operand.tensor.rank == 0;
    if (!(argument.by_value && accept(reading, '=') ? read_value(reading, &argument)
                                                    : expect(reading, '\0')))
        return false;
    declaration->arguments[declaration->argument_count++] = argument;
    return true;
}

static bool read_scalar(Reading *reading) {
    return strchr(reading->at, '[') ? malformed(reading) : read_argument(reading);
}

static bool read_knob(Reading *reading) {
    const char *name;
    return take_new_name(reading, &name) && expect(reading, '=') &&
           knobs_add(reading->declaration, reading->origin, name, reading->at, reading->error);
}

static bool read_require(Reading *reading) {
    return knobs_constrain(reading->declaration, reading->origin, reading->at, reading->error);
}

/* A comma within brackets belongs to its expression. */
static size_t expression_length(const char *text) {
    size_t length = 0;
    for (int depth = 0; text[length] && (text[length] != ',' || depth > 0); length++)
        depth += (text[length] == '(') - (text[length] == ')');
    return length;
}

static bool read_extents(Reading *reading, Extents *extents) {
    if (extents->origin)
        return fail(reading->error, HONE_INPUT, "a file may have one such pragma, and has '%s'",
                    extents->origin->text);
    extents->origin = reading->origin;
    for (int axis = 0; axis == 0 || (axis < HONE_GRID_AXES && accept(reading, ',')); axis++) {
        const char *text = take(reading, expression_length(reading->at));
        if (!*text)
            return malformed(reading);
        if (!(extents->at[axis] = knobs_expression(reading->declaration, text, reading->error)))
            return false;
    }
    return expect(reading, '\0');
}

static bool read_grid(Reading *reading) {
    return read_extents(reading, &reading->declaration->grid);
}

static bool read_block(Reading *reading) {
    return read_extents(reading, &reading->declaration->block);
}

static bool take_margin(Reading *reading, double *margin) {
    char *end;
    *margin = g_ascii_strtod(reading->at, &end);
    bool found = end > reading->at && isfinite(*margin) && *margin >= 0;
    reading->at = end;
    accept(reading, ',');
    return found || malformed(reading);
}

static bool read_tolerance(Reading *reading) {
    Tolerance *tolerance = &reading->declaration->tolerance;
    if (!identifier_length(reading->at)) {
        bool read = take_margin(reading, &tolerance->relative) && expect(reading, '\0');
        tolerance->absolute = tolerance->relative;
        return read;
    }
    while (*reading->at) {
        const char *kind = take(reading, identifier_length(reading->at));
        bool relative = g_ascii_strcasecmp(kind, "relative") == 0;
        if (!relative && g_ascii_strcasecmp(kind, "absolute") != 0)
            return malformed(reading);
        if (!expect(reading, '=') ||
            !take_margin(reading, relative ? &tolerance->relative : &tolerance->absolute))
            return false;
    }
    return true;
}

static bool read_flops(Reading *reading) {
    int64_t flops;
    if (!declaration_constant(reading->declaration, reading->at, &flops, reading->error))
        return false;
    reading->declaration->flops = (double)flops;
    return flops >= 0 || malformed(reading);
}

static bool read_data(Reading *reading) {
    Declaration *declaration = reading->declaration;
    if (!only_once(reading, declaration->data) || !expect(reading, '"'))
        return false;
    const char *name = take(reading, strcspn(reading->at, "\""));
    g_autofree char *folder = g_path_get_dirname(reading->origin->file);
    g_autofree char *path = g_build_filename(g_path_is_absolute(name) ? "" : folder, name, NULL);
    declaration->data = g_string_chunk_insert(declaration->strings, path);
    return expect(reading, '"') && expect(reading, '\0');
}

static bool read_flags(Reading *reading) {
    g_auto(GStrv) words = NULL;
    if (!g_shell_parse_argv(reading->at, NULL, &words, NULL) || words[0][0] != '-')
        return malformed(reading);
    for (char **word = words; *word; word++) {
        if (g_str_has_prefix(*word, "-I"))
            return fail(reading->error, HONE_INPUT,
                        "give -I on the command line, so that hone can follow the headers");
        g_ptr_array_add(reading->declaration->flags,
                        g_string_chunk_insert(reading->declaration->strings, *word));
    }
    return true;
}

/* further.c has read those files by now, since they may hold pragmas too. */
static bool skip_source(G_GNUC_UNUSED Reading *reading) {
    return true;
}

/* Pragmas are read in stages, so that they may come in any order. */
enum { STAGES = 3 };

static const struct {
    const char *keyword;
    bool (*read)(Reading *reading);
    const char *form;
    int stage;
    OperandRole role;
} PRAGMAS[] = {
    {"kernel", read_kernel, "kernel FUNCTION", .stage = 0},
    {"size", read_size, "size N = 1024", .stage = 0},
    {"input", read_argument, "input x f32[N][N]", .stage = 2, .role = ROLE_INPUT},
    {"output", read_argument, "output y f32[N][N]", .stage = 2, .role = ROLE_OUTPUT},
    {"inout", read_argument, "inout y f32[N][N]", .stage = 2, .role = ROLE_IN_OUT},
    {"scalar", read_scalar, "scalar alpha f32 = 0.5", .stage = 2, .role = ROLE_INPUT},
    {"knob", read_knob, "knob TILE = 8, 16, 32", .stage = 1},
    {"require", read_require, "require UNROLL <= TILE", .stage = 2},
    {"reference", read_reference, "reference FUNCTION", .stage = 0},
    {"setup", read_setup, "setup FUNCTION", .stage = 0},
    {"data", read_data, "data \"inputs.npz\"", .stage = 0},
    {"tolerance", read_tolerance, "tolerance relative=1e-4 absolute=1e-6", .stage = 0},
    {"flops", read_flops, "flops 2 * N * N", .stage = 2},
    {"flags", read_flags, "flags -fno-math-errno -lm", .stage = 0},
    {"source", skip_source, "source a.c b.cpp", .stage = 0},
    {"grid", read_grid, "grid N / TILE, N / TILE, with up to three axes", .stage = 2},
    {"block", read_block, "block TILE, TILE, with up to three axes", .stage = 2},
};

static bool read_pragma(Reading *reading, int stage) {
    const char *keyword = take(reading, identifier_length(reading->at));
    g_autoptr(GString) known = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(PRAGMAS); i++) {
        reading->form = PRAGMAS[i].form;
        reading->role = PRAGMAS[i].role;
        if (g_ascii_strcasecmp(keyword, PRAGMAS[i].keyword) == 0)
            return PRAGMAS[i].stage != stage || PRAGMAS[i].read(reading);
        g_string_append_printf(known, " %s", PRAGMAS[i].keyword);
    }
    return fail(reading->error, HONE_INPUT, "unknown pragma '%s'; the pragmas are:%s", keyword,
                known->str);
}

bool declaration_read(Declaration *declaration, const GPtrArray *pragmas, const Sizing *sizing,
                      GError **error) {
    *declaration =
        (Declaration){.strings = g_string_chunk_new(256),
                      .interner = interner_new(),
                      .space = space_new(),
                      .words = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                      .constraints = g_array_new(FALSE, FALSE, sizeof(Constraint)),
                      .flags = g_ptr_array_new(),
                      .tolerance = {NAN, NAN},
                      .any_text = sizing->any_text};
    for (int knob = 0; knob < MAX_KNOBS; knob++)
        expr_symbol(declaration->interner, NULL, INT64_MIN, INT64_MAX);
    for (int stage = 0; stage < STAGES; stage++) {
        for (guint i = 0; i < pragmas->len; i++) {
            const Directive *pragma = pragmas->pdata[i];
            Reading reading = {declaration, pragma, sizing, pragma->text, .error = error};
            if (!read_pragma(&reading, stage))
                return blame(pragma, error);
        }
    }
    return knobs_check_default(declaration, sizing->any_default, error);
}

void declaration_clear(Declaration *declaration) {
    for (int i = 0; i < MAX_KNOBS; i++)
        g_free(declaration->notes[i].meaning);
    g_clear_pointer(&declaration->strings, g_string_chunk_free);
    g_clear_pointer(&declaration->interner, interner_free);
    g_clear_pointer(&declaration->space, space_free);
    g_clear_pointer(&declaration->words, g_hash_table_unref);
    g_clear_pointer(&declaration->constraints, g_array_unref);
    g_clear_pointer(&declaration->flags, g_ptr_array_unref);
}
