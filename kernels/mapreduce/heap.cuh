// Pairs, one after another in units of 16 bytes, in shared or global memory.
#pragma once
#include "bytes.cuh"

// The key follows, filled up to whole words, and then the value.
struct alignas(16) Pair {
    u32 key_size, value_size;
    // The high half is its record's index in the batch, and the low half its own index among that record's pairs.
    u64 order;

    // The `order` of a dummy pair that only fills a gap.
    static constexpr u64 VOID = ~0ull;

    __device__ static u32 units_for(Bytes key, Bytes value) { return 1 + (key.words() + value.words() + 1) / 2; }
    __device__ u64* words() { return reinterpret_cast<u64*>(this + 1); }
    __device__ Bytes key() const { return {reinterpret_cast<const u8*>(this + 1), key_size}; }
    __device__ Bytes value() const { return {key().data + 8 * key().words(), value_size}; }
    __device__ u32 units() const { return units_for(key(), value()); }
};

struct Heap {
    // The first unit counts the units in use. A count above the capacity means that something did not fit.
    Pair* base;
    // If not null: for each unit, whether a pair starts there.
    u8* starts;
    u64 capacity;

    __device__ u32& taken() const { return base->key_size; }
    __device__ Pair* at(u32 unit) const { return base + 1 + unit; }

    __device__ Pair* reserve(u32 units) const {
        const u32 first = atomicAdd(&taken(), units), room = capacity;
        if (first <= room && units <= room - first) return at(first);
        atomicMin(&taken(), room + 1);
        // The first thread to overflow fills the gap before the end, so that a full heap can still be walked.
        if (first < room) mark(&(*at(first) = {0, 16 * (room - first - 1), Pair::VOID}), room - first, false);
        return nullptr;
    }

    __device__ Pair* push(Bytes key, Bytes value, u64 order) const {
        const u32 units = Pair::units_for(key, value);
        Pair* pair = reserve(units);
        if (!pair) return nullptr;
        *pair = {key.size, value.size, order};
        u64* word = pair->words();
#pragma unroll 1
        for (u32 index = 0; index < key.words(); index++) *word++ = key.word(index);
#pragma unroll 1
        for (u32 index = 0; index < value.words(); index++) *word++ = value.word(index);
        mark(pair, units, true);
        return pair;
    }

    // Copies all pairs of `other` to a reserved place in this heap. `lanes` threads take part, and this one is number
    // `lane`.
    __device__ void copy(const Heap& other, u32 units, Pair* to, u32 lane, u32 lanes) const {
#pragma unroll 1
        for (u32 unit = lane; to && unit < units; unit += lanes) {
            to[unit] = *other.at(unit);
            if (starts) starts[to - at(0) + unit] = other.starts[unit];
        }
    }

  private:
    __device__ void mark(Pair* pair, u32 units, bool is_live) const {
#pragma unroll 1
        for (u32 unit = 0; starts && unit < units; unit++) starts[pair - at(0) + unit] = is_live && unit == 0;
    }
};
