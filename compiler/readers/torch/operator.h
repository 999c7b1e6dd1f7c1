/* What the files in operators/ are written with. Each has a table that ends in an empty row, and is
 * listed in call.c. */
#pragma once

#include "compiler/readers/lowering/shapes.h"
#include "compiler/readers/torch/aten.h"

enum { MAX_PARAMETERS = 24 };

enum {
    VIEW = 1,            /* the result, or each in a list, is a view of the first argument */
    VIEW_OR_COPY = 2,    /* a view if the first argument is contiguous; otherwise either */
    TAKES_QUANTIZED = 8, /* runs as it is on quantised tensors */
    MOVES_ELEMENTS = 16, /* the result's elements are the first argument's, not computed ones */
    TAKES_COMPLEX = 64,  /* runs as it is on complex tensors */
};

typedef struct {
    /* "aten::" may be left out. Several names are set apart by spaces. Rows of one name are tried
     * in order. */
    const char *names;

    /* ATen's own parameter names, each NAME[:KINDS][=DEFAULT], as "self:t dim:l=None
     * keepdim=False". KINDS are letters: tensor, int, float, bool, string, dtype, list, object, and
     * n for None, which a default of None implies. A default is None, True, False, a number, [] or
     * a word. */
    const char *parameters;

    Aten (*build)(const AtenCall *c);
    int variant; /* tells rows with one function apart */
    unsigned flags;
} AtenOperator;

struct AtenCall {
    Builder *b;
    const AtenOperator *op;
    const char *name;        /* "aten::add", also for aten::add_.Tensor */
    Aten at[MAX_PARAMETERS]; /* one for each of the row's parameters */
};

/* The tables in turn, and then NULL. */
extern const AtenOperator *const ATEN_TABLES[];

/* Fills in the call's arguments. False if they do not fit its row. */
bool parameters_bind(AtenCall *c, const Aten *arguments, const char *const *names, int count);
const char *parameter_name(const AtenCall *c, int i);

/* The position of a word among words that are set apart by spaces, or -1. */
int word_position(const char *words, const char *word);

/* Readers of argument `i`. Each fails, naming the parameter, if it is of another kind. */

bool arg_given(const AtenCall *c, int i); /* not None */
Value *arg_tensor(const AtenCall *c, int i);
Value *arg_optional(const AtenCall *c, int i); /* NULL for None */

/* A number, or the one element of a tensor. The last three must be known now. */
Expr arg_number(const AtenCall *c, int i);
Dim arg_dim(const AtenCall *c, int i);
int64_t arg_int(const AtenCall *c, int i);
double arg_real(const AtenCall *c, int i);
bool arg_flag(const AtenCall *c, int i);

/* An axis of x, counted from 0. As in PyTorch, a 0-d tensor has the axes 0 and -1. */
int arg_axis(const AtenCall *c, int i, const Value *x);

/* One bit for each axis in a list, or for the one given; all of them for None or an empty list. */
unsigned arg_axes(const AtenCall *c, int i, const Value *x);

/* The items of a list, at most `limit`, and their count. One number is a list of one. */
int arg_dims(const AtenCall *c, int i, Dim *dims, int limit);
Shape arg_shape(const AtenCall *c, int i);

/* `count` integers known now. One stands for all; None or an empty list leaves them as they are. */
void arg_ints(const AtenCall *c, int i, int64_t *integers, int count);

/* A tensor of positions that must lie from 0 to below `size`: none counts from the end. */
Value *arg_positions(const AtenCall *c, int i, Dim size);

/* The tensors of a list, and NULL for each None in it. */
Value **arg_tensors(const AtenCall *c, int i, int *count);

DType arg_dtype(const AtenCall *c, int i, DType otherwise);

/* The position of a string among choices that are set apart by spaces. None is "None". */
int arg_choice(const AtenCall *c, int i, const char *choices);

Aten result(const AtenCall *c, Value *value);
Aten results(const AtenCall *c, Value *const *values, int count);

/* A result that PyTorch may lay out in any order. */
Aten strided_result(const AtenCall *c, Value *value);

/* A result laid out as argument `i`, a memory format or None, asks. */
Aten aten_in_format(const AtenCall *c, Value *value, int i);

/* Fails with "WHAT is not supported", and returns None. */
Aten refuse(const AtenCall *c, const char *what);

/* torch.promote_types; DTYPE_NONE yields to any. */
DType aten_promote(DType a, DType b);

/* torch.result_type of tensors and numbers; None is skipped. */
DType aten_result_type(const Aten *operands, int count);

/* A tensor or a number as a tensor of this type. */
Value *aten_operand(Builder *b, Aten x, DType dtype);

/* Reads elements of several operands, broadcast together and promoted to `dtype`. */
typedef struct {
    const AtenCall *call;
    Shape shape;
    DType dtype;
    Expr in[3];            /* in f32 if the type is f16 or bf16 */
    bool numbers, wrapped; /* every operand is a number; or is one, or stands for one */
} Pointwise;

typedef enum { PROMOTE, PROMOTE_TO_FLOAT } Promotion;

/* The operands are the call's first `count` arguments. None gives a NULL expression. */
Pointwise pointwise(const AtenCall *c, int count, Promotion promotion);

/* The result in the promoted type, or as a bool if the body is one. */
Aten pointwise_result(const Pointwise *p, Expr body);

/* Whether PyTorch lets a result of one type be written to a tensor of another. */
bool aten_can_cast(DType from, DType to);

/* Decomposed attention ends its softmax with where(the row is wholly masked, 0, weights). This
 * gives the spelling that the passes know for such a `where`, and NULL for any other. */
Value *aten_masked_softmax(Builder *b, Value *condition, Value *yes, Value *no);

/* Runs a bound call's row, with no regard to quantisation, and ties views to their base. */
Aten aten_run(const AtenCall *c);

/* Takes over a call that has a quantised tensor among its arguments, or in a list among them,
 * unless its row has TAKES_QUANTIZED. For an in-place operator, the result's value and quantisation
 * then replace those of the first argument. */
Aten aten_run_quantized(const AtenCall *c);
