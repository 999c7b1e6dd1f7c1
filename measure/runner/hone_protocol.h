/* What hone and its runner exchange: a file of operands, then requests and replies on a socket. */
#ifndef HONE_PROTOCOL_H
#define HONE_PROTOCOL_H

#include <stdint.h>

enum { RUNNER_SOCKET = 3, RUNNER_FIXTURE = 4 };
enum { RUNNER_OPERANDS = 16, RUNNER_NUMBERS = 32, MAX_CONTESTANTS = 8, MAX_ROUNDS = 64 };

/* A call this long needs no warm-up. */
#define LONG_CALL_SECONDS 5e-3

typedef struct {
    char name[64];
    int32_t dtype;
    int32_t precision; /* the type whose margin a float output gets */
    uint8_t is_read, is_written, is_weights;
    int64_t count, bytes;
    int64_t data_at, expected_at; /* in the file */
} FixtureOperand;

/* Laid out as a compiled model's hone_tensor. */
typedef struct {
    union {
        int64_t at; /* in the file, until the runner has mapped it */
        void *data;
    };
    int32_t dtype, rank;
    int64_t shape[8];
} FixtureTensor;

/* The start of the file. For a model, a FixtureTensor for each input follows, and hone may write
 * other inputs between requests. The runner leaves tensors from `results_at` on: a FixtureTensor
 * for each, and then their data. */
typedef struct {
    int32_t operand_count, model_inputs, model_outputs;
    int64_t results_at;
    uint8_t element_bytes[24]; /* of each type */
    uint8_t own_threads, cold, is_model;
    uint8_t is_generated;      /* the kernels and their reference are hone's, made from a formula */
    double relative, absolute; /* NaN for a tolerance that is to follow each output */
    /* The file has the expected values of every `known_step`th row of `row_length` elements, or
     * of none if that is 0. The baseline supplies the rest. */
    int64_t row_length, known_step;
    int64_t sizes[RUNNER_NUMBERS];
    FixtureOperand operands[RUNNER_OPERANDS];
} FixtureHeader;

typedef struct {
    char library[4096];
    int64_t knobs[RUNNER_NUMBERS];
    uint64_t packing; /* contestants with the same number share packed weights */
} Entrant;

typedef struct {
    int32_t least_rounds, most_rounds;
    double seconds; /* no round starts later than this, past the least */
    double cutoff;  /* stop once the last contestant has always taken this many times the first */
} RacePlan;

/* A race of models leaves the seconds of each one's steps, as f64[rounds,steps]. REQUEST_OUTPUTS
 * leaves a model's outputs. */
typedef enum {
    REQUEST_ADOPT,
    REQUEST_CHECK,
    REQUEST_RACE,
    REQUEST_PEAKS,
    REQUEST_OUTPUTS,
} RequestKind;

typedef struct {
    int32_t kind, count;
    RacePlan plan;
    int64_t memory_bytes; /* how much REQUEST_PEAKS reads */
    double limit;         /* in seconds, for a runner that can tell loading from running */
    Entrant contestants[MAX_CONTESTANTS];
} Request;

typedef enum {
    STATUS_NONE, /* not measured */
    STATUS_OK,
    STATUS_BUILD_ERROR,
    STATUS_WRONG,
    STATUS_UNCHECKABLE,
    STATUS_OVERRUN,
    STATUS_CHANGED_INPUT,
    STATUS_CRASH,
    STATUS_TIMEOUT,
    STATUS_ABANDONED,
    STATUS_NO_METRIC,
    STATUS_OVER_LIMIT,
    STATUS_LIMIT,
} Status;

enum { MAX_METRICS = 32, METRIC_NAME_BYTES = 48 };

typedef struct {
    int32_t count;
    char names[MAX_METRICS][METRIC_NAME_BYTES];
    uint32_t present[MAX_CONTESTANTS]; /* a bit for each name */
    double values[MAX_CONTESTANTS][MAX_METRICS];
} Metrics;

typedef struct {
    Status status;
    char message[1024];
    int32_t rounds;
    int32_t disturbed; /* rounds that lost their core for a while; left out where possible */
    int32_t busy;      /* other programs took the cores, and the times show it */
    double seconds[MAX_CONTESTANTS][MAX_ROUNDS];
    double gflops, gbytes;

    /* The rest is filled in only for commands. */
    int32_t has_costs; /* the objective is not time, and `seconds` holds its costs */
    int32_t is_steady; /* ... which come out the same on every run */
    int32_t culprit;   /* the contestant that a race failed on */
    double run_seconds[MAX_CONTESTANTS]; /* what a run really took */
    Metrics metrics;                     /* their medians */
} Measurement;

#endif
