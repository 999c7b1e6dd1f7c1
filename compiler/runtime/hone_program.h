/* What a generated program and the runtime know of each other. Define HONE_NAME first: it prefixes
 * every symbol, so that any number of models link into one executable. A library has a program, or
 * variant, for each target and thread count. HONE_VARIANT prefixes the symbols of one.
 *
 * Functions that return an int return 0, or nonzero after saying why in the handle. */
#ifndef HONE_PROGRAM_H
#define HONE_PROGRAM_H

#include "hone_call.h"
#include "hone_device.h"
#include "hone_weights.h"

#ifndef HONE_NAME
#define HONE_NAME model
#endif
#define HONE_PASTE(name, suffix) name##_##suffix
#define HONE_JOIN(name, suffix) HONE_PASTE(name, suffix)
#define HONE_SYMBOL(suffix) HONE_JOIN(HONE_NAME, suffix)
#define HONE_OWN(suffix) HONE_JOIN(HONE_VARIANT, suffix)
#define HONE_EXPORT __attribute__((visibility("default")))
#define HONE_INTERNAL __attribute__((visibility("hidden")))

enum { HONE_MAX_RANK = 8, HONE_MOST_KEYS = 32 };

typedef struct {
    void *data;
    int32_t dtype;
    int32_t rank;
    int64_t shape[HONE_MAX_RANK];
} hone_tensor;

/* Memory that grows when a larger tensor arrives, and is then reused. */
typedef struct {
    char *data;
    size_t capacity;
} hone_buffer;

/* As in the model's header. */
typedef struct {
    int64_t room;
    void *memory;
    size_t bytes;
} hone_cache;

typedef struct {
    hone_buffer own;
    char *data; /* of the output */
    int64_t past_length;
    int64_t room; /* of the input until the cache is extended, and then of the output */
} hone_cache_state;

typedef struct hone_program hone_program;

typedef struct {
    const hone_program *program; /* the variant that suits its threads */
    int threads;
    char *weights;
    char *arena;          /* every tensor of a fixed size, at offsets planned by the compiler */
    hone_buffer *buffers; /* the other tensors, and then a spare for each input */
    size_t arena_bytes;   /* this and the next suit every variant of the target */
    int buffer_count;
    const hone_program *const *variants; /* the first of those */
    int maps_weights;
    hone_buffer scratch;
    hone_cache_state *caches;
    char **inputs;
    int64_t *symbols; /* the sizes known only at run time */
    uint64_t seed;
    struct hone_helpers *helpers;
    struct hone_on_device *on_device; /* NULL in a library for CPUs */
    uint64_t
        *draws; /* for each step that draws: the keys that it has drawn since the seed was set */

    /* Of the run in progress. */
    hone_team *team; /* NULL between teams */
    const char *node;
    hone_tensor *outputs;
    hone_cache *given_caches; /* NULL if all are dense */
    double *seconds;
    double device_seconds; /* of the present step, which then count in place of the clock's */
    int status;
    char error[1024];
} hone_model;

typedef struct {
    const char *name;
    const char *description; /* "f32[batch,3,224,224]" */
    int32_t dtype, element_bytes, rank;
    struct {
        int64_t least, most;
        int symbol;       /* that takes the size, or -1 if it is fixed */
        const char *name; /* of the symbol */
    } axes[HONE_MAX_RANK];
} hone_input;

typedef struct {
    int input, axis;
} hone_cache_port;

/* What a run adds to a cache. */
typedef struct {
    const char *data;      /* dense; NULL if the cache never grows */
    int64_t count;         /* of positions */
    const int64_t *starts; /* for each entry of axis 0; NULL for the end of the past */
} hone_addition;

typedef struct {
    int (*run)(hone_model *);
    const char *node, *what;
    int nested;      /* how many of the steps after it are its own to run, as a loop's body is */
    int own_threads; /* it or one of those opens OpenMP regions, and so runs outside the team's */
} hone_step;

typedef struct {
    void (*run)(const hone_call *);
    size_t (*scratch_bytes)(const hone_call *);
    int fixed; /* no size is left free */
} hone_kernel;

/* An operand of a kernel on a device: where it comes from and goes, and which input and output of
 * the model it is.
 */
typedef struct {
    void *input, *output;
    int input_position, output_position;
} hone_device_port;

/* A kernel that the threads of a chain call side by side, with its size `key` as step * rows +
 * extra. Each needs its scratch, after so many other bytes. */
typedef struct {
    int kernel, key;
    int64_t step, extra, most_rows;
    size_t other_bytes;
} hone_band_kernel;

/* Declares the functions of hone_call.h. */
#define HONE_KERNEL(name)                                                                          \
    HONE_INTERNAL void name##_run(const hone_call *);                                              \
    HONE_INTERNAL size_t name##_scratch_bytes(const hone_call *);                                  \
    HONE_INTERNAL void name##_pack(const void *weights, void *packed)

/* Part of a generated loop, whose points are seen as rows and columns. */
typedef struct {
    int64_t first_row, end_row, first_column, end_column;
} hone_tile;

/* tensors[0] is the result, which may also be an operand that is read only where it is written.
 * Returns 0, or the number of a check that failed, from 1. */
typedef int hone_loop_body(void *const *tensors, const int64_t *symbols, hone_tile tile);

typedef struct {
    hone_loop_body *body;
    void *const *tensors;
    int64_t rows, columns;
    int64_t grain;               /* threads cut columns at multiples of this; 0 for never */
    double cost;                 /* of one point, in vectorised additions of one element */
    const char *const *messages; /* of its checks */
} hone_loop;

/* A kernel that may be called without a handle. */
typedef struct {
    int kernel, own_threads;
    size_t packed_bytes;
    void (*pack)(const void *weights, void *packed); /* NULL if it takes them as they are */
} hone_direct;

struct hone_program {
    const char *target, *isa, *needs; /* their names, and the features for hone_cpu_has */
    int threads;                      /* that its schedules were chosen for */
    int position, first_step;         /* among the library's variants, and among all their steps */
    size_t arena_bytes;
    int buffer_count, symbol_count, input_count, output_count, step_count, kernel_count;
    int cache_port_count, band_kernel_count, draw_count, direct_count, device_code_count;
    const hone_input *inputs;
    const hone_cache_port *cache_ports;
    const hone_step *steps;
    const hone_kernel *kernels;
    const hone_device_code *const *device_codes; /* in place of those */
    const hone_band_kernel *band_kernels;
    const hone_direct *directs;
    int (*fill_outputs)(hone_model *);
    void (*const *exported)(void); /* leads to a user's own function, if hone_guard.h needs that */
};

/* Its variants have the same inputs, outputs, caches and draws. Better instructions come first, a
 * target's variants follow each other, and among those more threads come first. */
typedef struct {
    hone_weights_header weights;
    const char *embedded; /* the weights, or NULL */
    const char *cpu_refusal;
    int step_count, variant_count;
    const hone_program *const *variants;
} hone_library;

#define hone_this_library HONE_SYMBOL(hone_this_library)
#define hone_fail HONE_SYMBOL(hone_fail)
#define hone_refuse HONE_SYMBOL(hone_refuse)
#define hone_reserve HONE_SYMBOL(hone_reserve)
#define hone_append HONE_SYMBOL(hone_append)
#define hone_extend HONE_SYMBOL(hone_extend)
#define hone_run_steps HONE_SYMBOL(hone_run_steps)
#define hone_run_loop HONE_SYMBOL(hone_run_loop)
#define hone_run_kernel HONE_SYMBOL(hone_run_kernel)
#define hone_run_on_device HONE_SYMBOL(hone_run_on_device)
#define hone_draw HONE_SYMBOL(hone_draw)
#define hone_closest HONE_SYMBOL(hone_closest)
#define hone_refuse_cpu HONE_SYMBOL(hone_refuse_cpu)
#define hone_direct_variant HONE_SYMBOL(hone_direct_variant)
#define hone_direct_packed_bytes HONE_SYMBOL(hone_direct_packed_bytes)
#define hone_direct_scratch_bytes HONE_SYMBOL(hone_direct_scratch_bytes)
#define hone_direct_pack HONE_SYMBOL(hone_direct_pack)
#define hone_direct_run HONE_SYMBOL(hone_direct_run)

HONE_INTERNAL extern const hone_library hone_this_library;

/* Fails the run: the first in the name of the current node, the second with just the message. */
HONE_INTERNAL int hone_fail(hone_model *m, const char *problem);
HONE_INTERNAL int hone_refuse(hone_model *m, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Makes room for a tensor. What the buffer held is lost. */
HONE_INTERNAL int hone_reserve(hone_model *m, hone_buffer *buffer, int element_bytes, int rank,
                               const int64_t *shape);

/* Stores a block after `count` others of its size, which are kept. */
HONE_INTERNAL int hone_append(hone_model *m, hone_buffer *buffer, int64_t count, const void *block,
                              size_t bytes);

/* Makes a cache's output, of this shape, from its input and the addition. */
HONE_INTERNAL int hone_extend(hone_model *m, int index, const int64_t *shape,
                              const hone_addition *addition);

HONE_INTERNAL int hone_run_steps(hone_model *m, int first, int end);
HONE_INTERNAL int hone_run_loop(hone_model *m, const hone_loop *loop);

/* Gives the call its scratch and team, and fails if one of the kernel's checks does. */
HONE_INTERNAL int hone_run_kernel(hone_model *m, int kernel, hone_call *call);

/* The same on a device, with a port for each operand. */
HONE_INTERNAL int hone_run_on_device(hone_model *m, int kernel, const int64_t *sizes,
                                     const hone_device_port *ports);

/* The variant for calls without a handle; NULL if this processor can run none. */
HONE_INTERNAL const hone_program *hone_direct_variant(void);

/* Such calls have no way to return an error, so they say why and abort, rather than die of SIGILL.
 */
HONE_INTERNAL _Noreturn void hone_refuse_cpu(void);

/* The functions of the header, for one of a variant's directs. */
HONE_INTERNAL size_t hone_direct_packed_bytes(int index);
HONE_INTERNAL size_t hone_direct_scratch_bytes(int index);
HONE_INTERNAL void hone_direct_pack(int index, const void *weights, void *packed);
HONE_INTERNAL void hone_direct_run(int index, void *const *tensors, void *scratch);

/* A drawing step's next key for random numbers. A negative stream follows the handle's seed, and
 * any other is a seed itself. */
HONE_INTERNAL uint64_t hone_draw(hone_model *m, int draw, int64_t stream);

/* The row of `candidates` closest to `sizes` by ratio. All are positive. A schedule for a few
 * rows has no room for more, so it counts as far from any larger size. */
HONE_INTERNAL int hone_closest(const int64_t *sizes, int count, const int64_t *candidates,
                               int rows);

#endif
