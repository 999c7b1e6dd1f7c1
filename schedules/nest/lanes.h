/* Expressions as C over the vectors of hone_lanes.h. A vector holds an expression's values at
 * consecutive indices along one axis. A bool is a mask as wide as the stage's widest data. */
#pragma once

#include "ir/c_expr.h"

/* Which vector types a file uses: for each element type, the lane counts as bits. */
typedef struct {
    uint32_t lanes[DTYPE_LIMIT];
} VectorTypes;

void vector_types_define(const VectorTypes *types, Code *code);

typedef struct {
    Scope *scope;
    VectorTypes *types;
    Expr axis;
    int lanes, width;
    Expr count;         /* of the lanes that exist; NULL for all */
    Expr lane;          /* a symbol for loops over them */
    GHashTable *loaded; /* unless NULL, the set of all that the tile evaluates, for shuffles */
    const char *total;  /* the vector that EXPR_TOTAL stands for */
    bool quick;         /* min and max may lose a NaN, for the caller watches for one */
} Lanes;

/* Writes what statements it takes, and returns a variable or other C that is safe as an operand. */
const char *lanes_value(Lanes *lanes, Expr x);
const char *lanes_load(Lanes *lanes, Expr load);

/* `place` is a load of the element in the first lane. */
void lanes_store(Lanes *lanes, Expr place, const char *vector);
const char *lanes_address(Lanes *lanes, Expr place);

/* Evaluates x as a scalar once for each lane: slow, but right for anything. */
const char *lanes_one_by_one(Lanes *lanes, Expr x);

/* A scalar bool that holds only if the condition is `truth` in every lane. */
Expr lanes_all(const Lanes *lanes, Expr condition, bool truth);

/* The same expression in the last lane that exists. */
Expr lanes_last(const Lanes *lanes, Expr x);

/* The rest takes and gives C. */
const char *lanes_type(Lanes *lanes, DType dtype);
DType lanes_mask_type(const Lanes *lanes);
DType lanes_mask_for(const Lanes *lanes, DType dtype);
const char *lanes_declare(Lanes *lanes, DType dtype, const char *vector);
const char *lanes_variable(Lanes *lanes, DType dtype, const char *initial);
const char *lanes_splat(Lanes *lanes, DType dtype, const char *scalar);
const char *lanes_convert(Lanes *lanes, const char *vector, DType from, DType to);
const char *lanes_select(Lanes *lanes, DType dtype, const char *mask, const char *yes,
                         const char *no);
const char *lanes_element(Lanes *lanes, DType dtype, const char *vector, const char *lane);

/* NULL if vectors have no such operation. `dtype` is that of the arguments. */
const char *lanes_operation(Lanes *lanes, ExprOp op, DType dtype, const char *x, const char *y);

/* 0, 1, 2..., and the mask of the lanes that exist. */
const char *lanes_numbers(Lanes *lanes, DType dtype);
const char *lanes_existing(Lanes *lanes);

/* Opens a loop over all lanes that the C compiler is to turn into vector code. */
void lanes_open_simd(Lanes *lanes, Scope *scope);
