/* Expressions and shapes as text for people. */
#include "ir/value.h"

#include <inttypes.h>

enum { MAX_PRINTED_SIZE = 2000 };

static const char *const INFIX[EXPR_LIMIT] = {
    [EXPR_ADD] = "+",        [EXPR_SUB] = "-", [EXPR_MUL] = "*", [EXPR_DIV] = "/",
    [EXPR_FLOOR_DIV] = "//", [EXPR_MOD] = "%", [EXPR_AND] = "&", [EXPR_OR] = "|",
    [EXPR_EQ] = "==",        [EXPR_LT] = "<",  [EXPR_LE] = "<="};

static void append_list(GString *text, const Expr *items, int count, const char *separator) {
    for (int i = 0; i < count; i++) {
        g_string_append(text, i ? separator : "");
        expr_append(text, items[i]);
    }
}

static void append_operand(GString *text, Expr parent, int position) {
    Expr x = parent->args[position];
    bool chained = x->op == parent->op && position == 0 && x->op <= EXPR_MUL;
    bool bare = !INFIX[x->op] || chained || (x->op == EXPR_MUL && parent->op == EXPR_ADD);
    g_string_append(text, bare ? "" : "(");
    expr_append(text, x);
    g_string_append(text, bare ? "" : ")");
}

static void append_leaf(GString *text, Expr x) {
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    if (x->op == EXPR_CONST && dtype_is_float(x->dtype))
        g_string_append(text, g_ascii_formatd(number, sizeof number, "%.7g", x->constant.real));
    else if (x->op == EXPR_CONST)
        g_string_append_printf(text, "%" PRId64, x->constant.integer);
    else if (x->op == EXPR_TOTAL || x->text)
        g_string_append(text, x->text ? x->text : "total");
    else
        g_string_append_printf(text, "%c%d", x->op == EXPR_AXIS ? 'i' : '$', x->number);
}

void expr_append(GString *text, Expr x) {
    if (!x || x->size > MAX_PRINTED_SIZE) {
        g_string_append(text, x ? "..." : "?");
    } else if (x->op < EXPR_LOAD) {
        append_leaf(text, x);
    } else if (x->op == EXPR_LOAD) {
        g_string_append_printf(text, "%%%d[", x->value->id);
        append_list(text, x->args, x->count, ", ");
        g_string_append_c(text, ']');
    } else if (INFIX[x->op]) {
        append_operand(text, x, 0);
        g_string_append_printf(text, " %s ", INFIX[x->op]);
        append_operand(text, x, 1);
    } else {
        g_string_append_printf(
            text, "%s(", x->op == EXPR_CAST ? dtype_info(x->dtype)->name : expr_op_name(x->op));
        append_list(text, x->args, x->count, ", ");
        g_string_append_c(text, ')');
    }
}

char *expr_format(Expr x) {
    GString *text = g_string_new("");
    expr_append(text, x);
    return g_string_free(text, FALSE);
}

void dims_append(GString *text, const char *label, const Dim *dims, int count) {
    g_string_append_printf(text, "%s[", label);
    append_list(text, dims, count, ",");
    g_string_append_c(text, ']');
}

char *shape_format(const Shape *shape) {
    GString *text = g_string_new("");
    dims_append(text, "", shape->dims, shape->rank);
    return g_string_free(text, FALSE);
}
