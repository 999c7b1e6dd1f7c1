/* What the files that turn syntax into nests share. A function that fails sets the builder's error
 * and gives false, NULL or an Operand without an expression. */
#pragma once

#include "ir/formula/bounds.h"
#include "ir/formula/formula.h"
#include "ir/formula/syntax.h"

enum { MAX_OPEN_INDICES = 32 };

/* An expression, or a literal that has yet to meet a type. Until then it is an f64 or an i64, or
 * a u64 if it is too large for that. Sizes, arithmetic on literals and choices between them are
 * literals too, so a literal need not be a constant. */
typedef struct {
    Expr x;
    bool is_literal;
    bool has_size; /* a literal that mentions a size, whether or not that is free */
} Operand;

/* Its position among the open indices is its axis number. */
typedef struct {
    const char *name;
    Dim extent;
} OpenIndex;

typedef struct {
    Formula *formula; /* `arrays` has room for MAX_FORMULA_STAGES */
    Interner *interner;
    GError **error;
    GHashTable *statements; /* every statement's Syntax, by name */
    GHashTable *sizes;      /* the Dim of each size so far, by name */
    int64_t symbols[MAX_FORMULA_SIZES];
    bool took_out_halves; /* a reduction of the statement became an array of them */
    bool keeps_floats;    /* such an array is to be of floats instead */
    DType real_type;      /* for a fraction that meets no float */
    Prover prover;

    /* The statement in hand. */
    const Syntax *statement;
    const Syntax *own_reduction; /* the one that `array` computes itself, or NULL */
    FormulaArray array;
    int index_count;
    OpenIndex indices[MAX_OPEN_INDICES];
    GPtrArray *conditions; /* of Expr: all hold where the expression in hand is evaluated */
    int delicate_loads;    /* counts those that are not safe without the conditions */
} Builder;

#define refuse_operand(builder, at, ...)                                                           \
    (token_report((builder)->error, at, __VA_ARGS__), (Operand){0})

/* scope.c: names, indices, conditions and arrays. */

const FormulaArray *find_array(const Builder *builder, const char *name);
Expr find_index(const Builder *builder, const char *name);
bool open_index(Builder *builder, const Token *name, Dim extent);

/* The shape of the open indices from `first` on, whose names go to `names`. */
Shape open_shape(const Builder *builder, int first, const char **names);

/* Conditions nest: `leave_conditions` keeps the first `count`. */
void enter_condition(Builder *builder, Expr condition);
void leave_conditions(Builder *builder, guint count);

/* With the sizes' values for their symbols. */
Expr at_values(const Builder *builder, Expr x);

/* Checks that it is a whole number from 1 to MAX_DIM that depends on sizes alone. */
Dim as_extent(Builder *builder, const Token *at, Operand extent);

/* Gives it a value and a place, from its nest's type and shape. */
const FormulaArray *add_array(Builder *builder, const Token *at, FormulaArray array);

/* types.c: literals, and the types of operations. */

Operand number_operand(Builder *builder, const Token *number);

/* The expression, where a literal meets nothing. */
Expr settle(Builder *builder, Operand operand);
Expr truth_of(Operand operand);
Operand apply_unary(Builder *builder, const Token *at, ExprOp op, Operand x);
Operand apply_binary(Builder *builder, const Token *at, ExprOp op, Operand x, Operand y);

/* `op` is EXPR_SELECT or EXPR_GUARD. */
Operand apply_choice(Builder *builder, const Token *at, ExprOp op, Expr condition, Operand yes,
                     Operand no);

/* expressions.c. In an index, narrow integers are computed as i64. */
Operand lower(Builder *builder, const Syntax *node, bool in_index);

/* calls.c */
Operand lower_call(Builder *builder, const Syntax *call, bool in_index);

/* loads.c */
Expr lower_load(Builder *builder, const Syntax *load, const FormulaArray *array);

/* reductions.c */
Expr lower_reduction(Builder *builder, const Syntax *reduction);

/* The only reduction outside all others, if it is always evaluated; or NULL. */
const Syntax *sole_reduction(const Syntax *body);
