/* A thread's part of a reduction, and the joining of a work-group's parts. */
#include "schedules/device/kernel.h"

#include <inttypes.h>

/* The sums of a long reduction join its totals after so many terms, so that they do not drift. */
enum { BLOCK_TERMS = 4096 };

typedef struct {
    Writer *w;
    DType dtype;
    const char *type, *identity;
    int64_t count; /* of a thread's sums */
    Vectors vectors, scalars;
    bool is_long, gives_position;
    Value *totals, *positions;
} Sums;

static const char *combined(const Sums *s, int64_t lanes, const char *x, const char *y) {
    return dialect_binary(s->w->code, reducer_op(s->w->nest->reducer), s->dtype, lanes, x, y);
}

/* Lanes along the depth leave its last terms to scalar sums of their own. */
static void start_sums(const Sums *s, bool declares) {
    Code *code = s->w->code;
    const char *start = vectors_value(&s->vectors, nest_identity(s->w->nest));
    const char *vector = code_format(code, "%s ", vectors_type(&s->vectors, s->dtype));
    for (int64_t i = 0; i < s->count && !s->gives_position; i++) {
        code_line(code, "%ssum%" PRId64 " = %s;", declares ? vector : "", i, start);
        if (s->w->tiling->lanes_on_depth)
            code_line(code, "%s%srest%" PRId64 " = %s;", declares ? s->type : "",
                      declares ? " " : "", i, s->identity);
    }
}

static void fold_lanes(const Sums *s, int64_t i, const char *sum, const char *total) {
    Writer *w = s->w;
    const char *rest = code_format(w->code, "rest%" PRId64, i);
    scope_open(&w->scope, "%s", "");
    code_line(w->code, "%s lanes[%" PRId64 "];", s->type, s->vectors.count);
    vectors_store(&s->vectors, sum, "lanes");
    code_line(w->code, "HONE_UNROLL(%" PRId64 ")", s->vectors.count);
    code_line(w->code, "for (int lane = 0; lane < %" PRId64 "; lane++) %s = %s;", s->vectors.count,
              rest, combined(s, 1, rest, "lanes[lane]"));
    code_line(w->code, "%s = %s;", total, combined(s, 1, total, rest));
    scope_close(&w->scope);
}

static void add_to_totals(const Sums *s) {
    Code *code = s->w->code;
    for (int64_t i = 0; i < s->count && !s->gives_position; i++) {
        const char *sum = code_format(code, "sum%" PRId64, i);
        const char *at = code_format(code, "x%d + %" PRId64, s->totals->id, i * s->vectors.count);
        if (s->w->tiling->lanes_on_depth)
            fold_lanes(s, i, sum, code_format(code, "x%d[%" PRId64 "]", s->totals->id, i));
        else if (s->is_long)
            vectors_store(&s->vectors,
                          combined(s, s->vectors.count, vectors_load(&s->vectors, at), sum), at);
        else
            vectors_store(&s->vectors, sum, at);
    }
}

static void keep_if_extreme(const Sums *s, int64_t i, Expr term, Expr depth) {
    Writer *w = s->w;
    Expr index[MAX_AXES];
    nest_axes(w->nest, index);
    index[w->plane->depth_axis] = depth;
    const char *value = scope_value(&w->scope, term);
    const char *position = scope_value(
        &w->scope, shape_offset(w->nest->interner, &w->nest->domain, index + w->nest->shape.rank));
    scope_open(&w->scope, "%s", "");
    code_line(w->code, "const %s term = %s, best = x%d[%" PRId64 "];", s->type, value,
              s->totals->id, i);
    code_line(w->code, "if (%s) x%d[%" PRId64 "] = term, x%d[%" PRId64 "] = %s;",
              c_improves(w->nest->reducer), s->totals->id, i, s->positions->id, i, position);
    scope_close(&w->scope);
}

/* A product stays in the statement of its sum, where the compiler may fuse them. */
static void add_term(const Sums *s, const Vectors *vectors, const char *sum, Expr term) {
    Code *code = s->w->code;
    if (s->w->nest->reducer == REDUCE_SUM && term->op == EXPR_MUL && dtype_is_float(s->dtype)) {
        const char *x = vectors_value(vectors, term->args[0]);
        const char *y = vectors_value(vectors, term->args[1]);
        code_line(code, "%s = %s * %s + %s;", sum, x, y, sum);
    } else {
        const char *value = vectors_value(vectors, term);
        code_line(code, "%s = %s;", sum, combined(s, vectors->count, sum, value));
    }
}

static Expr term_at(const Sums *s, const Vectors *vectors, int64_t i, Expr depth, Expr step) {
    const GroupTiling *tiling = s->w->tiling;
    bool on_depth = tiling->lanes_on_depth;
    return sharing_term(s->w, i / tiling->tile[COLUMNS], i % tiling->tile[COLUMNS],
                        on_depth ? writer_int(s->w, 0) : vectors->lane,
                        on_depth ? expr_add(depth, vectors->lane) : depth, step);
}

/* The loop over a chunk's terms from `first` to before `end`, of which there are at most `most`. */
static void loop_over_terms(const Sums *s, const Vectors *vectors, const char *name,
                            Expr chunk_start, Expr first, Expr end, Dim most) {
    Writer *w = s->w;
    int64_t width = w->tiling->lanes_on_depth ? vectors->count : 1;
    if (first == end)
        return;
    const char *from = scope_value(&w->scope, expr_add(first, dim_affine(w->part, width, 0)));
    const char *to = scope_value(&w->scope, end);
    if (vectors == &s->vectors)
        code_line(w->code, "HONE_UNROLL(%" PRId64 ")", w->tiling->unroll);
    scope_open(&w->scope, "for (%s step = %s; step < %s; step += %" PRId64 ")",
               dialect_index_type(most), from, to, width * w->tiling->split);
    Expr step = writer_axis(w, AXIS_STEP, "step", most), depth = expr_add(chunk_start, step);
    for (int64_t i = 0; i < s->count; i++) {
        Expr term = term_at(s, vectors, i, depth, step);
        if (s->gives_position)
            keep_if_extreme(s, i, term, depth);
        else
            add_term(s, vectors, code_format(w->code, "%s%" PRId64, name, i), term);
    }
    scope_close(&w->scope);
}

static void add_chunk(const Sums *s, Expr start, Dim most) {
    Writer *w = s->w;
    Expr length = expr_min(most, expr_sub(w->plane->depth, start)), whole = length;
    if (w->tiling->lanes_on_depth)
        whole = dim_affine(expr_floor_div(length, writer_int(w, s->vectors.count)),
                           s->vectors.count, 0);
    if (w->tiling->chunk) {
        sharing_copy(w, start);
        code_line(w->code, "HONE_BARRIER();");
    }
    loop_over_terms(s, &s->vectors, "sum", start, writer_int(w, 0), whole, most);
    loop_over_terms(s, &s->scalars, "rest", start, whole, length, most);
    if (w->tiling->chunk)
        code_line(w->code, "HONE_BARRIER();");
    if (!s->is_long)
        return;
    scope_open(&w->scope, "if ((pending += %s) >= %" PRId64 ")", scope_value(&w->scope, length),
               BLOCK_TERMS * w->tiling->split);
    add_to_totals(s);
    start_sums(s, false);
    code_line(w->code, "pending = 0;");
    scope_close(&w->scope);
}

static void open_loop(Writer *w, const char *variable, Dim extent) {
    scope_open(&w->scope, "for (%s %s = 0; %s < %s; %s++)", dialect_index_type(extent), variable,
               variable, scope_value(&w->scope, extent), variable);
}

static void add_all_terms(const Sums *s) {
    Writer *w = s->w;
    int depth = w->code->depth;
    for (int axis = w->nest->shape.rank; axis < axis_count(w->nest); axis++)
        if (axis != w->plane->depth_axis)
            open_loop(w, code_format(w->code, "i%d", axis), nest_extent(w->nest, axis));
    int64_t terms = w->tiling->chunk ?: s->is_long ? BLOCK_TERMS * w->tiling->split : 0;
    if (terms) {
        Dim chunks = dim_ceil_div(w->plane->depth, writer_int(w, terms));
        open_loop(w, "chunk", chunks);
        add_chunk(s, dim_affine(writer_axis(w, AXIS_CHUNK, "chunk", chunks), terms, 0),
                  writer_int(w, terms));
    } else {
        add_chunk(s, writer_int(w, 0), w->plane->depth);
    }
    while (w->code->depth > depth)
        scope_close(&w->scope);
}

/* Where neither of two extremes beats the other, their positions decide. */
static void join_extremes(const Sums *s, const char *other, const char *other_position) {
    Code *code = s->w->code;
    Reducer reducer = s->w->nest->reducer;
    bool takes_last = reducer >= REDUCE_ARGMIN_LAST;
    code_line(code, "const %s term = %s, best = x%d[at];", s->type, other, s->totals->id);
    code_line(code, "const bool ties = term == best || (term != term && best != best);");
    code_line(code, "if (ties ? %s %c x%d[at] : %s) x%d[at] = term, x%d[at] = %s;", other_position,
              takes_last ? '>' : '<', s->positions->id, c_improves(reducer), s->totals->id,
              s->positions->id, other_position);
}

static void open_each_result(Writer *w) {
    code_line(w->code, "HONE_UNROLL(%" PRId64 ")", tiling_results(w->tiling));
    scope_open(&w->scope, "for (int at = 0; at < %" PRId64 "; at++)", tiling_results(w->tiling));
}

/* In a tree: each round, the upper half of the parts that are left hands its totals down. */
static void join_parts(const Sums *s) {
    Writer *w = s->w;
    int64_t threads = tiling_threads(w->tiling), count = threads * tiling_results(w->tiling);
    Value *parts = writer_array(w, "HONE_LOCAL ", s->dtype, count, "each thread's totals");
    Value *places =
        s->gives_position ? writer_array(w, "HONE_LOCAL ", DTYPE_I64, count, "and where") : parts;
    const char *own = code_format(w->code, "at * %" PRId64 " + thread", threads);
    const char *other = code_format(w->code, "%s + apart * %" PRId64, own, w->part_stride);
    const char *total = code_format(w->code, "x%d[at]", s->totals->id);
    scope_open(&w->scope, "for (int apart = %" PRId64 "; apart > 0; apart /= 2)",
               w->tiling->split / 2);
    scope_open(&w->scope, "if (part >= apart && part < 2 * apart)");
    open_each_result(w);
    code_line(w->code, "x%d[%s] = %s;", parts->id, own, total);
    if (s->gives_position)
        code_line(w->code, "x%d[%s] = x%d[at];", places->id, own, s->positions->id);
    scope_close(&w->scope);
    scope_close(&w->scope);
    code_line(w->code, "HONE_BARRIER();");
    scope_open(&w->scope, "if (part < apart)");
    open_each_result(w);
    const char *handed = code_format(w->code, "x%d[%s]", parts->id, other);
    if (s->gives_position)
        join_extremes(s, handed, code_format(w->code, "x%d[%s]", places->id, other));
    else
        code_line(w->code, "%s = %s;", total, combined(s, 1, total, handed));
    for (int open = 0; open < 3; open++)
        scope_close(&w->scope);
}

Value *sums_write(Writer *w) {
    const Nest *nest = w->nest;
    int64_t results = tiling_results(w->tiling);
    Sums s = {w,
              nest->body->dtype,
              c_arithmetic_type(nest->body->dtype),
              scope_value(&w->scope, nest_identity(nest)),
              w->tiling->tile[ROWS] * w->tiling->tile[COLUMNS],
              writer_vectors(w, w->tiling->lanes),
              writer_vectors(w, 1),
              .gives_position = reducer_gives_position(nest->reducer)};
    s.is_long = nest->reducer == REDUCE_SUM && dtype_is_float(s.dtype) &&
                shape_count(nest->interner, &nest->domain)->high > LONGEST_SUM;
    s.totals = writer_array(w, "", s.dtype, results, "this thread's totals");
    if (s.gives_position)
        s.positions = writer_array(w, "", DTYPE_I64, results, "and where");
    if (s.is_long || s.gives_position || w->tiling->lanes_on_depth) {
        open_each_result(w);
        code_line(w->code, "x%d[at] = %s;", s.totals->id, s.identity);
        if (s.gives_position)
            code_line(w->code, "x%d[at] = 0;", s.positions->id);
        scope_close(&w->scope);
    }
    if (s.is_long)
        code_line(w->code, "int pending = 0;");
    start_sums(&s, true);
    add_all_terms(&s);
    add_to_totals(&s);
    if (w->tiling->split > 1)
        join_parts(&s);
    return s.positions ?: s.totals;
}
