/* The user's --op: operators of a model that a formula or a kernel defines. */
#pragma once

#include "schedules/user/open.h"

typedef struct CustomOps CustomOps;
typedef struct CustomOp CustomOp;

/* Opens each NAME=FILE of a list that ends with NULL. The options' sizes serve formulas too. */
CustomOps *custom_ops_open(const char *const *entries, const UserKernelOptions *options,
                           GError **error);

/* The workloads of its kernels last as long as a reference does. */
CustomOps *custom_ops_ref(CustomOps *ops);
void custom_ops_unref(CustomOps *ops);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CustomOps, custom_ops_unref)

/* The operator of this name, in ONNX's or PyTorch's spelling, which then counts as used; or NULL.
 * `ops` may be NULL. */
const CustomOp *custom_ops_find(CustomOps *ops, const char *name);

/* After the models are read: each fails if an --op, or a --size, had no effect. */
bool custom_ops_check_used(const CustomOps *ops, GError **error);
bool custom_ops_check_sizes(const CustomOps *ops, GError **error);

/* The end of a message about unknown operators. */
#define CUSTOM_OP_REMEDY "--op NAME=FILE defines an operator by a .formula or a kernel's .c file"
