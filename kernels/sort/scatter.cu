// One digit in one pass. A block sorts its tile in shared memory, learns from the tiles before it where each digit's
// keys go (the decoupled look-back of Merrill and Garland, as in Adinets and Merrill's Onesweep), and writes them
// there.
#include "keys.cuh"

constexpr int THREADS = 384, WARPS = THREADS / 32;

// A tile's word for a digit is zero at first, then the tile's own count, and finally the count of all tiles up to it.
constexpr u32 OWN = 1u << 30, RUNNING = 1u << 31, COUNT = OWN - 1;

struct NoValue {};

template <typename T>
struct Buffers {
    T *input, *output, *spare;
    __device__ T* operator[](Buffer which) const { return which == INPUT ? input : which == OUTPUT ? output : spare; }
};

// The lanes that have this digit. Eight votes are quicker than `match` when most lanes differ.
__device__ inline u32 peers_of(u32 digit) {
    u32 peers = ALL_LANES;
#pragma unroll
    for (int bit = 0; bit < DIGIT_BITS; bit++) {
        // Written in C++, this takes twice the instructions.
        u32 alike;
        asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, -1; @!p not.b32 %0, %0; }"
                     : "=r"(alike)
                     : "r"(digit & 1 << bit));
        peers &= alike;
    }
    return peers;
}

// Calls `work` for each item, with whether the item lies within the tile. Only the last tile needs that test.
template <int ITEMS, typename Work>
__device__ __forceinline__ void for_items(u32 size, u32 first, u32 stride, Work work) {
    if (size == THREADS * ITEMS) {
#pragma unroll
        for (int item = 0; item < ITEMS; item++) work(item, first + item * stride, true);
    } else {
#pragma unroll
        for (int item = 0; item < ITEMS; item++) work(item, first + item * stride, first + item * stride < size);
    }
}

// How many keys of this thread's digit the earlier tiles hold. `words` is that digit's word of the first tile.
__device__ inline u32 look_back(volatile u32* words, u32 tile, u32 own) {
    u32 before = 0;
    for (u32 earlier = tile; earlier > 0;) {
        const u32 word = words[(earlier - 1) * RADIX];
        before += word & COUNT;
        earlier = word & RUNNING ? 0 : earlier - (word != 0);
    }
    words[tile * RADIX] = RUNNING | (before + own);
    return before;
}

template <typename O, typename Value>
__device__ void scatter(O order, u32 count, u32 place, Control* control, u32* words, Buffers<typename O::Key> keys,
                        Buffers<Value> values) {
    using Key = typename O::Key;
    constexpr int ITEMS = sizeof(Key) == 8 || sizeof(Value) == 8 ? 11 : 20, TILE = THREADS * ITEMS;
    __shared__ union {
        Key keys[TILE];
        Value values[TILE];
    } sorted;
    // For each warp and digit: how many keys it has, and then where in the sorted tile they start.
    __shared__ u32 bins[WARPS][RADIX];
    // From a place in the sorted tile to one in the output.
    __shared__ u32 shifts[RADIX];
    __shared__ u32 ticket;

    const Route route = control->routes[place];
    if (route.to == INPUT) return;
    const u32 thread = threadIdx.x, lane = thread % 32, warp = thread / 32;
    // Tiles are handed out by an atomic counter, so that a block waits only for blocks that have started.
    if (thread == 0) ticket = atomicAdd(&control->next_tile[place], 1);
#pragma unroll
    for (int bin = 0; bin < RADIX; bin += 32) bins[warp][bin + lane] = 0;
    __syncthreads();
    const u32 tile = ticket, first = tile * TILE, size = min(count - first, TILE);
    if (first >= count) return;

    // A warp takes a stretch of the tile, 32 keys at a time. A short tile is filled with keys that stay last.
    const u32 mine = warp * 32 * ITEMS + lane;
    const Key* unsorted = keys[route.from] + first + mine;
    Key held[ITEMS];
    for_items<ITEMS>(size, mine, 32,
                     [&](int item, u32, bool has) { held[item] = has ? unsorted[32 * item] : order.last(); });

    u32 ranks[ITEMS];
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        const u32 digit = order.digit(held[item], place), peers = peers_of(digit);
        ranks[item] = bins[warp][digit] + __popc(peers & ((1u << lane) - 1));
        __syncwarp();
        if ((peers & ~1u << lane) == 0) bins[warp][digit] = ranks[item] + 1;
        __syncwarp();
    }
    __syncthreads();

    // From here on, each of the first RADIX threads also handles one digit.
    volatile u32* digit_words = words + (u64)place * gridDim.x * RADIX + thread;
    u32 own = 0;
    if (thread < RADIX) {
#pragma unroll
        for (int each = 0; each < WARPS; each++) own += bins[each][thread];
        digit_words[tile * RADIX] = OWN | own;
    }
    const u32 start = sum_before(own);
    if (thread < RADIX) {
        u32 next = start;
#pragma unroll
        for (int each = 0; each < WARPS; each++) {
            const u32 keys_of_warp = bins[each][thread];
            bins[each][thread] = next;
            next += keys_of_warp;
        }
    }
    __syncthreads();

#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        ranks[item] += bins[warp][order.digit(held[item], place)];
        sorted.keys[ranks[item]] = held[item];
    }
    // Values are loaded now, so that they arrive during the look-back. If there are none, each key's index is its
    // value.
    constexpr bool HAS_VALUES = sizeof(Value) > sizeof(NoValue);
    [[maybe_unused]] Value carried[ITEMS];
    if constexpr (HAS_VALUES) {
        const Value* given = values[route.from];
        for_items<ITEMS>(given ? size : 0, mine, 32, [&](int item, u32 index, bool has) {
            carried[item] = has ? (given + first + mine)[32 * item] : first + index;
        });
    }
    if (thread < RADIX) shifts[thread] = control->counts[place][thread] + look_back(digit_words, tile, own) - start;
    __syncthreads();

    u32 targets[ITEMS];
    Key* const key_output = keys[route.to];
    for_items<ITEMS>(size, thread, THREADS, [&](int item, u32 index, bool has) {
        const Key key = sorted.keys[index];
        targets[item] = shifts[order.digit(key, place)] + index;
        if (has) key_output[targets[item]] = key;
    });
    if constexpr (HAS_VALUES) {
        __syncthreads();
#pragma unroll
        for (int item = 0; item < ITEMS; item++) sorted.values[ranks[item]] = carried[item];
        __syncthreads();
        Value* const value_output = values[route.to];
        for_items<ITEMS>(size, thread, THREADS, [&](int item, u32 index, bool has) {
            if (has) value_output[targets[item]] = sorted.values[index];
        });
    }
}

#define SCATTER_KERNEL(name, Key, IS_FLOAT, Value)                                                                     \
    extern "C" __global__ void __launch_bounds__(THREADS, 2)                                                           \
        name(u64 flip, u32 count, u32 place, Control* control, u32* words, Buffers<Key> keys, Buffers<Value> values) { \
        scatter(Order<Key, IS_FLOAT>{Key(flip)}, count, place, control, words, keys, values);                          \
    }

// By the bytes of a value.
#define SCATTER_KERNELS(name, Key, IS_FLOAT)         \
    SCATTER_KERNEL(name##_0, Key, IS_FLOAT, NoValue) \
    SCATTER_KERNEL(name##_4, Key, IS_FLOAT, u32)     \
    SCATTER_KERNEL(name##_8, Key, IS_FLOAT, u64)

SCATTER_KERNELS(scatter_i32, u32, false)
SCATTER_KERNELS(scatter_i64, u64, false)
SCATTER_KERNELS(scatter_f32, u32, true)
SCATTER_KERNELS(scatter_f64, u64, true)
