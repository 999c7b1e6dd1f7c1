// A histogram with several tables, so that equal values in a row do not wait for each other.
//     hone tune examples/histogram.cpp --size N=4096,1048576 --time 30s
#pragma hone kernel stats::histogram
#pragma hone size N = 1048576
#pragma hone input x u8[N]
#pragma hone output counts u32[256]
#pragma hone knob TABLES = 1..8
#pragma hone knob OPTIONS = "-O2", "-O3", "-O3 -funroll-loops"

// For building without hone.
#ifndef N
#define N 1'048'576
#define TABLES 1
#endif

#include <array>
#include <cstdint>

namespace stats {

template <int tables> static void count(const std::uint8_t *x, long size, std::uint32_t *counts) {
    std::array<std::array<std::uint32_t, 256>, tables> partial{};
    const long whole = size - size % tables;
    for (long i = 0; i < whole; i += tables)
        for (int table = 0; table < tables; table++)
            partial[table][x[i + table]]++;
    for (long i = whole; i < size; i++)
        partial[0][x[i]]++;
    for (int value = 0; value < 256; value++) {
        counts[value] = 0;
        for (const auto &table : partial)
            counts[value] += table[value];
    }
}

void histogram(const std::uint8_t *x, std::uint32_t *counts) {
    count<TABLES>(x, N, counts);
}

} // namespace stats
