/* What generated kernels for devices are written in, so that one text is both OpenCL C and CUDA.
 * Vectors have OpenCL's operators and functions, which the second half gives to CUDA. */
#ifndef HONE_DIALECT_H
#define HONE_DIALECT_H

#define HONE_PRAGMA(text) _Pragma(#text)
#define HONE_UNROLL(times) HONE_PRAGMA(unroll times)

typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long int64_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned int uint32_t;
typedef unsigned long uint64_t;

#ifdef __OPENCL_VERSION__

#define HONE_KERNEL(threads) __kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void
#define HONE_GLOBAL __global
#define HONE_LOCAL __local
#define HONE_RESTRICT restrict
#define HONE_INLINE static inline
#define HONE_UNFUSED _Pragma("OPENCL FP_CONTRACT OFF")
#define HONE_GROUP get_group_id(0)
#define HONE_THREAD get_local_id(0)
#define HONE_BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define HONE_RAISE(address, value) atomic_max(address, value)

#ifdef HONE_F64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define HONE_VECTOR(type, lanes) type##lanes
#define HONE_MAKE(type, lanes) (type##lanes)
#define HONE_LEAST(x, y) (((x) < (y)) | ((x) != (x)) ? (x) : (y))
#define HONE_GREATEST(x, y) (((x) > (y)) | ((x) != (x)) ? (x) : (y))

/* PoCL writes vloadN out lane by lane, and then takes several times as long over a kernel. */
#ifdef __clang__
#define HONE_MOVES_IN(space, T, N)                                                                 \
    HONE_INLINE __attribute__((overloadable)) T##N hone_load##N(const space T *from) {             \
        return *(const space hone_unaligned_##T##N *)from;                                         \
    }                                                                                              \
    HONE_INLINE __attribute__((overloadable)) void hone_store##N(T##N x, space T *to) {            \
        *(space hone_unaligned_##T##N *)to = x;                                                    \
    }
#define HONE_MOVES_OF(T, N)                                                                        \
    typedef T##N hone_unaligned_##T##N __attribute__((aligned(sizeof(T))));                        \
    HONE_MOVES_IN(__global, T, N) HONE_MOVES_IN(__local, T, N) HONE_MOVES_IN(__private, T, N)
#define HONE_MOVES(T)                                                                              \
    HONE_MOVES_OF(T, 2) HONE_MOVES_OF(T, 4) HONE_MOVES_OF(T, 8) HONE_MOVES_OF(T, 16)
HONE_MOVES(float)
#ifdef HONE_F64
HONE_MOVES(double)
#endif
#define HONE_LOAD(lanes, from) hone_load##lanes(from)
#define HONE_STORE(lanes, value, to) hone_store##lanes(value, to)
#else
#define HONE_LOAD(lanes, from) vload##lanes(0, from)
#define HONE_STORE(lanes, value, to) vstore##lanes(value, 0, to)
#endif

HONE_INLINE float hone_f16_to_f32(uint16_t bits) {
    return vload_half(0, (const half *)&bits);
}

HONE_INLINE uint16_t hone_f32_to_f16(float value) {
    uint16_t bits;
    vstore_half_rte(value, 0, (half *)&bits);
    return bits;
}

#else

#define HONE_KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads)
#define HONE_GLOBAL
#define HONE_LOCAL __shared__
#define HONE_RESTRICT __restrict__
#define HONE_INLINE static __device__ __forceinline__
#define HONE_UNFUSED /* has to be built with --fmad=false */
#define HONE_GROUP blockIdx.x
#define HONE_THREAD threadIdx.x
#define HONE_BARRIER() __syncthreads()
#define HONE_RAISE(address, value) atomicMax(address, value)
#define as_float __uint_as_float
#define as_uint __float_as_uint

template <class T, int N> struct hone_vector {
    T at[N];
    hone_vector() = default;
    __device__ explicit hone_vector(T all) {
        for (int i = 0; i < N; i++)
            at[i] = all;
    }
    template <class... Rest> __device__ hone_vector(T first, Rest... rest) : at{first, T(rest)...} {
    }
};

#define HONE_VECTOR(type, lanes) hone_vector<type, lanes>
#define HONE_MAKE(type, lanes) hone_vector<type, lanes>
#define HONE_LEAST hone_least
#define HONE_GREATEST hone_greatest

#define HONE_LANEWISE(name, parameters, lane)                                                      \
    template <class T, int N> HONE_INLINE hone_vector<T, N> name parameters {                      \
        for (int i = 0; i < N; i++)                                                                \
            x.at[i] = lane;                                                                        \
        return x;                                                                                  \
    }
#define HONE_UNARY(name, function) HONE_LANEWISE(name, (hone_vector<T, N> x), function(x.at[i]))
#define HONE_BINARY(name, lane)                                                                    \
    HONE_LANEWISE(name, (hone_vector<T, N> x, hone_vector<T, N> y), lane)
#define HONE_LOAD(lanes, from) hone_load<lanes>(from)
#define HONE_STORE(lanes, value, to) hone_store(value, to)

template <int N, class T> HONE_INLINE hone_vector<T, N> hone_load(const T *from) {
    hone_vector<T, N> x;
    for (int i = 0; i < N; i++)
        x.at[i] = from[i];
    return x;
}

template <class T, int N> HONE_INLINE void hone_store(hone_vector<T, N> x, T *to) {
    for (int i = 0; i < N; i++)
        to[i] = x.at[i];
}

/* clang-format off */
HONE_UNARY(operator-, -) HONE_UNARY(fabs, fabs) HONE_UNARY(sqrt, sqrt) HONE_UNARY(exp, exp)
HONE_UNARY(log, log) HONE_UNARY(tanh, tanh) HONE_UNARY(erf, erf) HONE_UNARY(floor, floor)
HONE_BINARY(operator+, x.at[i] + y.at[i]) HONE_BINARY(operator-, x.at[i] - y.at[i])
HONE_BINARY(operator*, x.at[i] * y.at[i]) HONE_BINARY(operator/, x.at[i] / y.at[i])
HONE_BINARY(hone_least, x.at[i] < y.at[i] || x.at[i] != x.at[i] ? x.at[i] : y.at[i])
HONE_BINARY(hone_greatest, x.at[i] > y.at[i] || x.at[i] != x.at[i] ? x.at[i] : y.at[i])

HONE_INLINE float hone_f16_to_f32(uint16_t bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}
/* clang-format on */

HONE_INLINE uint16_t hone_f32_to_f16(float value) {
    uint16_t bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

#endif

#define _Bool bool
#define HONE_INFINITY as_float(0x7F800000U)
#define HONE_NAN as_float(0x7FC00000U)
#ifndef INT64_MIN
#define INT64_MIN (-0x7FFFFFFFFFFFFFFF - 1)
#endif

HONE_INLINE float hone_bf16_to_f32(uint16_t bits) {
    return as_float((uint32_t)bits << 16);
}

HONE_INLINE uint16_t hone_f32_to_bf16(float value) {
    const uint32_t bits = as_uint(value);
    return (uint16_t)(value != value ? bits >> 16 | 0x40
                                     : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

/* Stores a vector's lanes from the `first` on, `stride` elements apart. */
#define HONE_STORE_FROM(type, lanes, value, to, stride, first)                                     \
    if ((stride) == 1 && (first) == 0) {                                                           \
        HONE_STORE(lanes, value, to);                                                              \
    } else {                                                                                       \
        type hone_lanes[lanes];                                                                    \
        HONE_STORE(lanes, value, hone_lanes);                                                      \
        for (int hone_lane = (int)(first); hone_lane < (lanes); hone_lane++)                       \
            (to)[hone_lane * (stride)] = hone_lanes[hone_lane];                                    \
    }

#endif
