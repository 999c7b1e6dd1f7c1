/* A matrix product for an OpenCL device, checked against plain loops.
 *     hone tune examples/matmul.cl --time 2m */
#pragma hone kernel matmul
#pragma hone reference matmul_plainly
#pragma hone size N = 512
#pragma hone input a f32[N][N]
#pragma hone input b f32[N][N]
#pragma hone output c f32[N][N]
#pragma hone flops 2 * N * N * N
#pragma hone knob BLOCK_X = 8, pow2 1..32
#pragma hone knob BLOCK_Y = 8, pow2 1..32
#pragma hone knob ROWS = pow2 1..8
#pragma hone knob VECTORS = pow2 1..4
#pragma hone knob WIDTH = pow2 2..16
#pragma hone knob STAGED = 0, 8, 32
#pragma hone require N % (BLOCK_X * VECTORS * WIDTH) == 0 && N % (BLOCK_Y * ROWS) == 0
#pragma hone require STAGED == 0 || N % STAGED == 0
#pragma hone grid N / (BLOCK_X * VECTORS * WIDTH), N / (BLOCK_Y * ROWS)
#pragma hone block BLOCK_X, BLOCK_Y

#define PASTE(name, width) name##width
#define OF_WIDTH(name, width) PASTE(name, width)
typedef OF_WIDTH(float, WIDTH) vector;

/* A work-group has SPAN vectors of each row. With STAGED, it shares so many rows of b at a time. */
#define SPAN (BLOCK_X * VECTORS)
#define DEPTH (STAGED ? STAGED : N)

__kernel void matmul(__global const float *a, __global const vector *b, __global vector *c) {
    const int x = get_local_id(0), left = get_group_id(0) * SPAN, top = get_global_id(1) * ROWS;
#if STAGED
    __local vector rows[STAGED][SPAN];
#define B(k, column) rows[k][column]
#else
#define B(k, column) b[(k) * (N / WIDTH) + left + (column)]
#endif
    vector sums[ROWS][VECTORS] = {0};
    for (int start = 0; start < N; start += DEPTH) {
#if STAGED
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = get_local_id(1) * BLOCK_X + x; i < STAGED * SPAN; i += BLOCK_X * BLOCK_Y)
            rows[i / SPAN][i % SPAN] = b[(start + i / SPAN) * (N / WIDTH) + left + i % SPAN];
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
        for (int k = 0; k < DEPTH; k++)
#pragma unroll
            for (int i = 0; i < ROWS * VECTORS; i++)
                sums[i / VECTORS][i % VECTORS] +=
                    a[(top + i / VECTORS) * N + start + k] * B(k, i % VECTORS * BLOCK_X + x);
    }
#pragma unroll
    for (int i = 0; i < ROWS * VECTORS; i++)
        c[(top + i / VECTORS) * (N / WIDTH) + left + i % VECTORS * BLOCK_X + x] =
            sums[i / VECTORS][i % VECTORS];
}

/* It never asks which work-item it is, so it runs as one. */
__kernel void matmul_plainly(__global const float *a, __global const float *b, __global float *c) {
    for (int i = 0; i < N; i++) {
        for (int j = 0; j < N; j++)
            c[i * N + j] = 0;
        for (int k = 0; k < N; k++)
            for (int j = 0; j < N; j++)
                c[i * N + j] += a[i * N + k] * b[k * N + j];
    }
}
