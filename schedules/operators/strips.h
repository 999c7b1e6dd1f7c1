/* Dense layers whose weights are in strips, as kernels/hone_strips.h lays them out. */
#pragma once

#include "schedules/kernels/hone_strips.h"
#include "schedules/operators/builtin.h"

/* With round_x a group's sum of bytes stays exact in f32 up to this many terms. */
enum { MAX_ROUNDED_GROUP = 256, MAX_GROUP = 1 << 16 };

hone_strips workload_strips(const Workload *workload);
void workload_set_strips(Workload *workload, hone_strips strips);

/* The operand w: a row of bytes for each strip. */
Tensor strips_tensor(hone_strips strips);

/* Where one channel's numbers for a group are. */
float *strips_scale(hone_strips strips, const void *data, int64_t column, int64_t group);
float *strips_offset(hone_strips strips, const void *data, int64_t column, int64_t group);
uint8_t *strips_zero(hone_strips strips, const void *data, int64_t column, int64_t group);

/* Stores the bits of each term of a channel, into memory that starts as zeros. */
void strips_put_codes(hone_strips strips, void *data, int64_t column, const uint32_t *codes);
void strips_get_codes(hone_strips strips, const void *data, int64_t column, uint32_t *codes);

/* The weights of a channel. */
void strips_get_weights(hone_strips strips, const void *data, int64_t column, float *weights);

/* A row of x as round_x leaves it. */
void strips_round_row(hone_strips strips, const float *x, float *rounded);

bool strips_can_round(hone_strips strips);
bool strips_check(const Workload *workload, GError **error);
void strips_fill(hone_strips strips, void *data);
