// The order of keys, and what the kernels of one sort tell each other.
#pragma once

using u8 = unsigned char;
using u32 = unsigned;
using u64 = unsigned long long;

constexpr u32 ALL_LANES = ~0u;
constexpr int DIGIT_BITS = 8, RADIX = 1 << DIGIT_BITS, MOST_DIGITS = 8;

template <typename Bits, bool IS_FLOAT>
struct Order {
    using Key = Bits;
    static constexpr int DIGITS = sizeof(Key);
    static constexpr Key SIGN = Key(1) << (8 * sizeof(Key) - 1);
    static constexpr Key INFINITE = sizeof(Key) == 4 ? 0x7f800000 : Key(0x7ff0000000000000);

    // XORed with each key: the sign bit for a signed integer, and all bits inverted for a descending sort.
    Key flip;

    // Keys sort as these unsigned numbers do. Both zeros get the same, and every NaN the greatest.
    __device__ Key rank(Key key) const {
        if (!IS_FLOAT) return key ^ flip;
        const Key size = key & ~SIGN;
        return size > INFINITE ? ~Key(0) : (key & SIGN ? SIGN - size : SIGN + size) ^ flip;
    }

    __device__ u32 digit(Key key, u32 place) const {
        const u64 bits = rank(key);
        return DIGITS == 4 ? __byte_perm(bits, 0, 0x4440 | place) : __byte_perm(bits, bits >> 32, place) % RADIX;
    }

    __device__ Key last() const { return IS_FLOAT ? ~Key(0) : ~flip; }
};

enum Buffer : u8 { INPUT, OUTPUT, SPARE };

// A digit that is the same in all keys is skipped. Its route is then from INPUT to INPUT.
struct Route {
    Buffer from, to;
};

// Starts as zeros.
struct Control {
    // How many keys have each digit; after `plan_routes`, how many have a smaller one.
    u32 counts[MOST_DIGITS][RADIX];
    u32 next_tile[MOST_DIGITS];
    Route routes[MOST_DIGITS];
};

// The sum of `value` over the threads before this one, among a block's first RADIX. The whole block must call it.
__device__ inline u32 sum_before(u32 value) {
    __shared__ u32 warp_totals[RADIX / 32];
    const u32 lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    u32 sum = value;
#pragma unroll
    for (int step = 1; step < 32; step *= 2) {
        const u32 earlier = __shfl_up_sync(ALL_LANES, sum, step);
        if (lane >= step) sum += earlier;
    }
    if (lane == 31 && warp < RADIX / 32) warp_totals[warp] = sum;
    __syncthreads();
#pragma unroll
    for (int earlier = 0; earlier < RADIX / 32 - 1; earlier++) sum += earlier < warp ? warp_totals[earlier] : 0;
    return sum - value;
}
