/* How every tuned kernel is called, by the runner and by compiled models alike.
 *
 * A kernel built under the name NAME defines:
 *     void NAME_run(const hone_call *);
 *     size_t NAME_scratch_bytes(const hone_call *);  reads only sizes, knobs and the team's size
 * and, if it takes its second operand packed:
 *     size_t NAME_packed_bytes(void);
 *     void NAME_pack(const void *weights, void *packed);
 * The runner also calls these, if the default kernel has them, before anything is measured:
 *     void NAME_setup(const hone_call *);      rewrites the inputs
 *     void NAME_reference(const hone_call *);  writes the expected outputs
 * A candidate whose stores pass the cache by says so with a symbol NAME_streams.
 */
#ifndef HONE_CALL_H
#define HONE_CALL_H

#include "hone_team.h"

#include <stddef.h>

typedef union {
    int64_t integer;
    float real;
} hone_argument;

typedef struct {
    void *const *tensors;           /* the workload's operands in order; outputs overlap no input */
    void *scratch;                  /* aligned to 64 bytes; its contents need not survive */
    hone_team *team;                /* of the size that the scratch is for; may be NULL */
    const int64_t *sizes;           /* indexed by Key; read only for the sizes left free */
    const int64_t *knobs;           /* read only while tuning: kernels that ship have constants */
    const hone_argument *arguments; /* whatever the operator defines; NULL for its defaults */
    const char **fault;             /* unless NULL, gets the message of a check that fails */
} hone_call;

#endif
