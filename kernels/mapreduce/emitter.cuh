// Stores emitted pairs. They are combined in the block's table or queued in their warp's heap, both in shared memory,
// and reach global memory in whole lines. If both are full, a thread writes its pair to global memory itself.
#pragma once
#include "table.cuh"

constexpr u32 THREADS = 256, WARPS = THREADS / 32, ALL_LANES = ~0u;

class Emitter {
  public:
    // Each is `Bytes`, or any plain type.
    template <typename Key, typename Value>
    __device__ __forceinline__ void emit(const Key& key, const Value& value) {
        const Bytes key_bytes = bytes_of(key), value_bytes = bytes_of(value);
        if (combine && table.absorb(key_bytes, value_bytes, combine)) return;
        if (!waiting.push(key_bytes, value_bytes, order)) output.push(key_bytes, value_bytes, order);
        order++;
    }

    template <typename Key>
    __device__ __forceinline__ void emit(const Key& key) {
        emit(key, Bytes{});
    }

    // The remaining members are for the framework, not for jobs.

    __device__ __forceinline__ Emitter(Heap output, Combine combine) : output(output), combine(combine) {
        __shared__ Pair warp_pairs[WARPS][1 + WAITING_UNITS];
        __shared__ u8 warp_starts[WARPS][WAITING_UNITS];
        const u32 warp = threadIdx.x / 32;
        waiting = {warp_pairs[warp], combine ? warp_starts[warp] : nullptr, WAITING_UNITS};
        if (threadIdx.x % 32 == 0) waiting.taken() = 0;
        if (combine) {
            __shared__ Pair pairs[1 + TABLE_UNITS];
            __shared__ u8 starts[TABLE_UNITS];
            __shared__ u32 slots[TABLE_SLOTS];
            table = {{pairs, starts, TABLE_UNITS}, slots, TABLE_SLOTS};
            if (threadIdx.x == 0) table.heap.taken() = 0;
            for (u32 slot = threadIdx.x; slot < TABLE_SLOTS; slot += THREADS) slots[slot] = 0;
        }
        __syncthreads();
    }

    __device__ void begin_record(u32 place) { order = u64(place) << 32; }

    // The whole warp calls this after each lane has mapped a record.
    __device__ void end_records() { flush(waiting, WAITING_UNITS / 3); }

    // The whole block calls this.
    __device__ void finish() {
        flush(waiting, 0);
        if (!combine) return;
        __syncthreads();
        if (threadIdx.x < 32) flush(table.heap, 0);
    }

  private:
    static constexpr u32 WAITING_UNITS = 144, TABLE_UNITS = 896, TABLE_SLOTS = 1024;

    __device__ void flush(const Heap& heap, u32 tolerated) {
        __syncwarp();
        const u32 lane = threadIdx.x % 32, units = min(heap.taken(), u32(heap.capacity));
        __syncwarp();
        if (units <= tolerated) return;
        u64 target = 0;
        if (lane == 0) {
            target = reinterpret_cast<u64>(output.reserve(units));
            heap.taken() = 0;
        }
        output.copy(heap, units, reinterpret_cast<Pair*>(__shfl_sync(ALL_LANES, target, 0)), lane, 32);
        __syncwarp();
    }

    Heap output, waiting;
    Table table;
    Combine combine;
    u64 order;
};
