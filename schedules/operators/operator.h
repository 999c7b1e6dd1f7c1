/* What hone knows about an operator: its parameters, its operands and its right answers. */
#pragma once

#include "base/json.h"
#include "base/language.h"
#include "schedules/operators/goal.h"
#include "schedules/workload.h"

typedef struct Template Template;

/* One `name=value` of a workload's text. */
typedef struct {
    const char *name; /* in upper case, also a built-in kernel's macro */
    int key;
    int width; /* consecutive keys that it sets: 1, 2 for HxW, or 4 for the sides of a pad */
    bool required;
    int64_t least, most;      /* an optional one defaults to `least` */
    double doubling, change;  /* what a doubling, and any change at all, add to a distance */
    const char *const *words; /* if not NULL, the names of the values from 0, ending with NULL */
    bool least_apart;         /* a schedule for `least` says nothing about other values */
} Parameter;

/* An output is right where |actual - expected| <= absolute + relative * |expected|. An
 * operator without a `reference` may leave either as NAN, for the runner to fit to each output. */
typedef struct {
    double relative, absolute;
} Tolerance;

/* An operator and its templates are static, or made at run time and then outlive their workloads.
 * Members marked "optional" may be NULL. */
struct Operator {
    const char *name; /* all of the canonical spelling that comes before the parameters */
    const Parameter *const *parameters; /* in canonical order, ending with NULL */
    const char *origin;   /* "file:line" of its declaration, to start messages; optional */
    const char *exported; /* the name of a user's own function, which libraries export; optional */
    KeySet free_keys;
    const Operator *integer_form;     /* what it is with an 8-bit dtype; optional */
    const Template *const *templates; /* ends with NULL; one at least applies to any workload */

    bool (*check)(const Workload *workload, GError **error); /* optional */
    int (*operands)(const Workload *workload, Operand *operands);
    double (*flops)(const Workload *workload);
    Tolerance tolerance;
    /* Optional, for an operator whose kernels and NAME_reference hone itself generates: the
     * coarsest type of float that an output is rounded to on its way. Its tolerance is then that
     * type's, scaled to the output however large that is, and no reference is refused as too weak.
     */
    DType (*precision)(const Workload *workload, int operand);

    /* Optional: changes the inputs that candidates are measured on, which start as random floats
     * in [-1, 1) or small integers. After it comes the default kernel's NAME_setup, if any. */
    bool (*fill)(const Workload *workload, Tensor *operands, GError **error);

    /* Optional: one row of the output, along its last axis, by plain loops. Without it the expected
     * outputs are those of the default kernel's NAME_reference, or else of its NAME_run. */
    void (*reference)(const Workload *workload, const Tensor *operands, int64_t row, double *y);

    bool own_threads; /* its kernels open OpenMP regions themselves, and take no team */
    bool fallible;    /* any one setting may be wrong, so only those that passed the check ship */

    /* For a user's own function. */
    Language language;    /* of its schedules' source */
    bool mixes_languages; /* a further source is in the other */
    int (*operand_of)(const Workload *workload, int argument); /* in a call of `exported` */
    /* Optional, for an operator that is a program of its own: it reports metrics, and has no code
     * to compile. */
    const Goal *goal;

    /* Optional, for an operator that is made at run time. */
    const GPtrArray *files; /* of char: the paths that it is read from and built with */
    /* Whether those are known to differ from the ones of a record's template version. */
    bool (*changed_since)(const Workload *workload, const char *version);
    json_t *(*define)(const Workload *workload, GError **error); /* for its Family to receive */
    void (*close)(const Workload *workload);
};

/* For an operator with a syntax of its own: the words of a text, with no spaces round "=", and
 * the checked workload that such pairs give. Parsing changes them. */
char **workload_split_pairs(const char *text);
bool workload_parse_pairs(const Operator *op, char **pairs, Workload *workload, GError **error);

/* The operators that a workload's text may name, ending with NULL. */
extern const Operator *const OPERATORS[];
