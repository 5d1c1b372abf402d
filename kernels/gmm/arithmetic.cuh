// Float64 operations that give the bits of src/workload/gmm/elementary.rs. The intrinsics are never fused.
#pragma once

using u64 = unsigned long long;

// Adding this rounds to a whole number, which is then in the low bits.
constexpr double ROUNDER = 0x1.8p52;

__device__ inline double add(double a, double b) { return __dadd_rn(a, b); }
__device__ inline double sub(double a, double b) { return __dsub_rn(a, b); }
__device__ inline double mul(double a, double b) { return __dmul_rn(a, b); }

constexpr double LN_2 = 0x1.62e42fefa39efp-1, LN_2_REST = 0x1.abc9e3b39803fp-56, LOG2_E = 0x1.71547652b82fep0;
constexpr double NEGLIGIBLE_LOG = -50;

// exp(x) for x <= 0.
__device__ inline double exp_of_nonpositive(double x) {
    const double rounded = fma(x, LOG2_E, ROUNDER), whole = sub(rounded, ROUNDER);
    const double rest = fma(whole, -LN_2_REST, fma(whole, -LN_2, x));
    constexpr int FACTORIALS[] = {1, 1, 2, 6, 24, 120, 720, 5040, 40320, 362880, 3628800, 39916800};
    double series = 1.0 / 479001600;
#pragma unroll
    for (int n = 11; n >= 0; n--) series = fma(series, rest, 1.0 / FACTORIALS[n]);
    const int high = __double2hiint(series) + (unsigned)__double2loint(rounded) * (1 << 20);
    // A mask, since the compiler would branch around the series and keep neighbouring calls from overlapping.
    const int keep = x > NEGLIGIBLE_LOG ? ~0 : 0;
    return __hiloint2double(high & keep, __double2loint(series) & keep);
}

// ln(x) for x >= 1.
__device__ inline double log_of_at_least_one(double x) {
    const u64 bits = __double_as_longlong(x), power = (bits - 0x3fe6a09e667f3bcdull) >> 52;
    const double near_one = __longlong_as_double(bits - (power << 52));
    const double ratio = __ddiv_rn(sub(near_one, 1), add(near_one, 1)), square = mul(ratio, ratio);
    double series = 2.0 / 21;
#pragma unroll
    for (int n = 19; n > 0; n -= 2) series = fma(series, square, 2.0 / n);
    return fma((double)(int)power, LN_2, mul(series, ratio));
}

// Mirrors src/workload/gmm/fixed_point.rs.
struct FixedPoint {
    double scale, radix;
    u64 limbs;

    // `for_each(visit)` calls `visit(sum, cell)` for each of a thread's sums, with its place in the first limb.
    template <typename ForEach>
    __device__ void add_to(u64* cells, int limb_stride, ForEach for_each) const {
        double factor = scale;
        const double next_factor = radix;
#pragma unroll 1
        for (int left = limbs; left > 0; left--, cells += limb_stride, factor = next_factor)
            for_each([&](double& sum, int cell) {
                const double scaled = mul(sum, factor), rounded = add(scaled, ROUNDER);
                const u64 whole = __double_as_longlong(rounded) - __double_as_longlong(ROUNDER);
                if (whole) atomicAdd(cells + cell, whole);
                sum = sub(scaled, sub(rounded, ROUNDER));
            });
    }
};
