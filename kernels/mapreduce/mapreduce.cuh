// MapReduce: the kernels that call a job's `map`, `combine` and `reduce`. The macros at the end make them.
#pragma once
#include "emitter.cuh"

// The values of one key, for a range-based `for`.
struct Values {
    struct Iterator {
        const Pair* pair;
        __device__ Bytes operator*() const { return pair->value(); }
        __device__ void operator++() { pair += pair->units(); }
        __device__ bool operator!=(Iterator other) const { return pair != other.pair; }
    };
    const Pair *first, *last;
    __device__ Iterator begin() const { return {first}; }
    __device__ Iterator end() const { return {last}; }
};

namespace framework {

enum Cut : u32 { ROWS, WORDS, LINES };

// A batch. Text starts and ends between records; rows may be followed by their halo.
struct Records {
    const u8* data;
    u64 first_position;
    u32 bytes, rows, row_bytes, record_bytes;
    // The rows that a warp takes at a time.
    u32 span;
    Cut cut;

    static constexpr u32 LONGEST_SPAN = 1024;

    __device__ bool ends_record(u8 byte) const { return cut == WORDS ? is_space(byte) : is_line_end(byte); }

    // By the whole warp: notes where text records start in a span, and counts them.
    __device__ u32 list(u32 first, u16* starts) const {
        u32 count = 0;
#pragma unroll 2
        for (u32 offset = threadIdx.x % 32; offset < span; offset += 32) {
            const u32 row = first + offset;
            const bool is_start = row < rows && !ends_record(data[row]) && (row == 0 || ends_record(data[row - 1]));
            const u32 found = __ballot_sync(ALL_LANES, is_start);
            if (is_start) starts[count + __popc(found & ((1u << offset % 32) - 1))] = offset;
            count += __popc(found);
        }
        __syncwarp();
        return count;
    }

    __device__ Record at(u32 row) const {
        const Bytes rest = Bytes{data, bytes}.from(row * row_bytes);
        const u32 size = cut == ROWS ? record_bytes : rest.find([&](u8 byte) { return ends_record(byte); });
        return {rest.before(size), first_position + row};
    }
};

template <typename Map>
__device__ __forceinline__ void map_records(const Records& records, Heap output, Combine combine, Map map) {
    __shared__ u16 listed[WARPS][Records::LONGEST_SPAN / 2];
    const u32 lane = threadIdx.x % 32, warp = threadIdx.x / 32, stride = gridDim.x * WARPS * records.span;
    Emitter out(output, combine);
    for (u32 first = (blockIdx.x * WARPS + warp) * records.span; first < records.rows; first += stride) {
        const bool is_text = records.cut != ROWS;
        const u32 count = is_text ? records.list(first, listed[warp]) : min(records.span, records.rows - first);
        for (u32 index = lane; index - lane < count; index += 32) {
            if (index < count) {
                const u32 row = first + (is_text ? listed[warp][index] : index);
                out.begin_record(row);
                map(records.at(row), out);
            }
            out.end_records();
        }
    }
    out.finish();
}

// Moves a batch's pairs into the card's table, or else to `output`. If they did not all fit in `mapped`, it moves
// none and passes that on, so that the batch can be tried again with nothing counted twice.
__device__ __forceinline__ void combine_pairs(Heap mapped, Table table, Heap output, Combine combine) {
    const u32 units = mapped.taken(), thread = blockIdx.x * THREADS + threadIdx.x;
    if (units > mapped.capacity) {
        if (thread == 0) output.taken() = output.capacity + 1;
        return;
    }
    for (u32 unit = thread; unit < units; unit += gridDim.x * THREADS) {
        const Pair* pair = mapped.at(unit);
        if (!mapped.starts[unit] || pair->order == Pair::VOID) continue;
        if (!table.absorb(pair->key(), pair->value(), combine)) output.push(pair->key(), pair->value(), 0);
    }
}

struct Groups {
    const Pair* pairs;
    // The unit at which each starts among all groups, and at which the last ends.
    const u64* starts;
    u64 count;
};

template <typename Reduce>
__device__ __forceinline__ void reduce_groups(const Groups& groups, Heap output, Reduce reduce) {
    const u32 group = blockIdx.x * THREADS + threadIdx.x;
    Emitter out(output, nullptr);
    if (group < groups.count) {
        const auto start = [&](u32 group) { return groups.pairs + (groups.starts[group] - groups.starts[0]); };
        out.begin_record(group);
        reduce(start(group)->key(), Values{start(group), start(group + 1)}, out);
    }
    out.finish();
}

// Applies the user's `combine` to the 64-bit words in which values are stored.
template <typename T, T (*COMBINE)(T, T)>
__device__ u64 on_words(u64 a, u64 b) {
    static_assert(sizeof(T) <= sizeof(u64), "a value that is combined takes at most 8 bytes");
    T left, right;
    memcpy(&left, &a, sizeof(T)), memcpy(&right, &b, sizeof(T));
    const T combined = COMBINE(left, right);
    memcpy(&a, &combined, sizeof(T));
    return a;
}

template <typename T, T (*COMBINE)(T, T)>
__device__ void combine_into(u64* total, u64 value) {
    for (u64 seen = *static_cast<volatile u64*>(total), found;; seen = found)
        if ((found = atomicCAS(total, seen, on_words<T, COMBINE>(seen, value))) == seen) return;
}

// A `combine` that the hardware has as an atomic, so that the values of a common key need no retry loop.
__device__ inline u64 sum(u64 a, u64 b) { return a + b; }

template <>
__device__ inline void combine_into<u64, sum>(u64* total, u64 value) {
    atomicAdd(total, value);
}

template <typename T>
T value_of(T (*)(T, T));

// A kernel has eight parameters for the job's `args`, with the types of those that follow the function's own.
// Those that it does not need are `Unused`.
struct Unused {};

template <int INDEX, typename Function>
struct Parameter {
    using Type = Unused;
};
template <int INDEX, typename First, typename... Rest>
struct Parameter<INDEX, void(First, Rest...)> : Parameter<INDEX - 1, void(Rest...)> {};
template <typename First, typename... Rest>
struct Parameter<0, void(First, Rest...)> {
    using Type = First;
};

// Binds the arguments up to the first that is unused.
template <typename Call, typename... Rest>
__device__ __forceinline__ void with_used(Call call, Unused, Rest...) {
    call();
}
template <typename Call, typename First, typename... Rest>
__device__ __forceinline__ void with_used(Call call, First first, Rest... rest) {
    with_used([&](auto... later) { call(first, later...); }, rest...);
}

}  // namespace framework

#define EXTRA_(function, own, index) typename framework::Parameter<own + index, decltype(function)>::Type extra##index
#define EXTRAS_(function, own)                                                                              \
    EXTRA_(function, own, 0), EXTRA_(function, own, 1), EXTRA_(function, own, 2), EXTRA_(function, own, 3), \
        EXTRA_(function, own, 4), EXTRA_(function, own, 5), EXTRA_(function, own, 6), EXTRA_(function, own, 7)
#define CALL_(function, ...)                                                                                        \
    framework::with_used([&](auto... extras) { function(__VA_ARGS__, extras...); }, extra0, extra1, extra2, extra3, \
                         extra4, extra5, extra6, extra7, framework::Unused{})
#define MAP_(map, combine)                                                                     \
    extern "C" __global__ void __launch_bounds__(THREADS)                                      \
        map_records(framework::Records records, Heap output, EXTRAS_(map, 2)) {                \
        framework::map_records(records, output, combine,                                       \
                               [&](Record record, Emitter& out) { CALL_(map, record, out); }); \
    }
#define ON_WORDS_(combine) (framework::combine_into<decltype(framework::value_of(combine)), combine>)

// void map(Record, Emitter&, ...)
#define MAP(map) MAP_(map, nullptr)

// And T combine(T, T), which may be applied to a key's values in any order and any number of times.
#define MAP_AND_COMBINE(map, combine)                                                                            \
    MAP_(map, ON_WORDS_(combine))                                                                                \
    extern "C" __global__ void __launch_bounds__(THREADS) combine_pairs(Heap mapped, Table table, Heap output) { \
        framework::combine_pairs(mapped, table, output, ON_WORDS_(combine));                                     \
    }

// void reduce(Bytes key, Values, Emitter&, ...)
#define REDUCE(reduce)                                                                                              \
    extern "C" __global__ void __launch_bounds__(THREADS)                                                           \
        reduce_groups(framework::Groups groups, Heap output, EXTRAS_(reduce, 3)) {                                  \
        framework::reduce_groups(groups, output,                                                                    \
                                 [&](Bytes key, Values values, Emitter& out) { CALL_(reduce, key, values, out); }); \
    }
