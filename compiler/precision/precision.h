/* Rounding that a model does not ask for: what each layer may become under --max-error. A program
 * gets it from the decisions that it is read with (program_decide):
 *
 *     precision: {NAME: FORMAT}   the layers that round, by their names and those of Format
 *     calibration: ...            from calibration_finish
 *     observe: true               further outputs, after the model's own, for calibration_add
 *     switches: {NAME: [FORMAT]}  a last input, i32[layers], gives each layer's Format for that
 *                                 run: FORMAT_EXACT or one of those listed
 */
#pragma once

#include "base/tensor.h"
#include "compiler/program.h"

#define SWITCHES_INPUT "hone_switches"

typedef enum {
    FORMAT_EXACT, /* "exact": as the model has it */
    FORMAT_F16,   /* "f16": weights of 16 bits */
    FORMAT_W8,    /* "w8": weights of 8 bits, in groups */
    FORMAT_W4,    /* "w4" */
    FORMAT_W8A8,  /* "w8a8": the same, and each group of the input is rounded as it arrives */
    FORMAT_W4A8,  /* "w4a8" */
    FORMAT_INT8,  /* "int8": an 8-bit workload, with calibrated scales for its input */
    FORMAT_LIMIT,
} Format;

const char *format_name(Format format);

/* A dense layer or convolution with constant weights. */
typedef struct {
    char name[16];    /* the same whatever the decisions are */
    unsigned formats; /* a bit for each Format that it can take */
    int node;         /* its place in graph_walk's order, in this program; -1 if it has none */
} RoundableLayer;

/* Of RoundableLayer, the same ones in the same order whatever the decisions are. With a
 * calibration, a layer whose input was never seen or not finite lacks FORMAT_INT8, and stays exact
 * if that is asked of it. The first call may read all the weights. */
const GArray *program_roundable(const Program *program);

/* What the observed program's further outputs have shown so far. */
typedef struct Calibration Calibration;

Calibration *calibration_new(const Program *observed);
void calibration_free(Calibration *calibration);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Calibration, calibration_free)

/* Takes all the outputs of one run. */
void calibration_add(Calibration *calibration, const Tensor *outputs, int count);
json_t *calibration_finish(const Calibration *calibration);
