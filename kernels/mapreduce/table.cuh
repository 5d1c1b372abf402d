// A hash table that combines the values of equal keys. A block has one in shared memory, and a card one for the pass.
#pragma once
#include "heap.cuh"

// Folds a value into a total, atomically.
using Combine = void (*)(u64* total, u64 value);

struct Table {
    Heap heap;
    // Their number is a power of two and at least the heap's units, so half stay empty. Each holds a pair's unit plus
    // 1.
    u32* slots;
    u64 slot_count;

    // False if the key is new and there is no room. It takes no lock: a pair is written whole before a slot shows it.
    __device__ __forceinline__ bool absorb(Bytes key, Bytes value, Combine combine) const {
        Pair* mine = nullptr;
        for (u32 slot = hash(key);; slot++) {
            u32* place = &slots[slot & (u32(slot_count) - 1)];
            u32 held = *static_cast<volatile u32*>(place);
            if (held == 0) {
                if (!mine && !(mine = add(key, value))) return false;
                held = atomicCAS(place, 0, mine - heap.at(0) + 1);
                if (held == 0) return true;
            }
            Pair* pair = heap.at(held - 1);
            if (!has_key(pair, key)) continue;
            if (mine) mine->order = Pair::VOID;
            combine(pair->words() + key.words(), value.word(0));
            return true;
        }
    }

  private:
    __device__ Pair* add(Bytes key, Bytes value) const {
        if (static_cast<volatile u32&>(heap.taken()) >= heap.capacity) return nullptr;
        Pair* pair = heap.push(key, value, 0);
        __threadfence();
        return pair;
    }

    __device__ static u32 hash(Bytes key) {
        u64 hash = key.size;
#pragma unroll 1
        for (u32 index = 0; index < key.words(); index++) hash = (hash ^ hash >> 29 ^ key.word(index)) * MIXER;
        return (hash ^ hash >> 32) * MIXER >> 32;
    }

    // Volatile, since L1 may hold the pair's line from before it was written.
    __device__ static bool has_key(Pair* pair, Bytes key) {
        bool is_same = static_cast<volatile u32&>(pair->key_size) == key.size;
#pragma unroll 1
        for (u32 index = 0; is_same && index < key.words(); index++)
            is_same = static_cast<volatile u64*>(pair->words())[index] == key.word(index);
        return is_same;
    }

    static constexpr u64 MIXER = 0x9e3779b97f4a7c15;
};
