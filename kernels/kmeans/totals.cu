// Counts each cluster's rows and adds up their distances exactly. src/workload/kmeans/totals.rs describes the cells.
#include "problem.cuh"

constexpr int BINS = 64, LIMBS = 4, LIMB_BITS = 24;
// A block counts the rows of so many clusters in shared memory.
constexpr int NEAR_CLUSTERS = 4096;

// A thread's part of one bin, as a number of 128 bits.
struct Part {
    int bin;
    u64 low, high;

    __device__ u64 digit(int limb) const {
        constexpr u64 MASK = (1 << LIMB_BITS) - 1;
        return limb == 3 ? high >> 8 : (limb == 2 ? low >> 48 | high << 16 : low >> limb * LIMB_BITS) & MASK;
    }

    __device__ void flush(u64* limbs) {
#pragma unroll
        for (int limb = 0; limb < LIMBS; limb++) {
            if (digit(limb)) atomicAdd(limbs + bin * LIMBS + limb, digit(limb));
        }
        low = high = 0;
    }

    // By a whole warp. The parts of its highest bin are added up first, since atomics on one cell take turns.
    __device__ void flush_together(u64* limbs) {
        int common = bin;
        for (int distance = 16; distance > 0; distance /= 2) {
            common = max(common, __shfl_xor_sync(WHOLE_WARP, common, distance));
        }
        if (bin != common) flush(limbs);
        for (int distance = 16; distance > 0; distance /= 2) {
            const u64 other = __shfl_xor_sync(WHOLE_WARP, low, distance);
            low += other;
            high += __shfl_xor_sync(WHOLE_WARP, high, distance) + (low < other);
        }
        bin = common;
        if (threadIdx.x % 32 == 0) flush(limbs);
    }

    __device__ void add(u64 digits, int exponent, u64* limbs) {
        if (bin != exponent / 32) flush(limbs);
        bin = exponent / 32;
        const u64 shifted = digits << exponent % 32;
        low += shifted;
        high += (digits >> 32 >> (32 - exponent % 32)) + (low < shifted);
    }
};

extern "C" __global__ void totals(u64 count, int clusters, const int* __restrict__ labels,
                                  const u64* __restrict__ distances, u64* __restrict__ cells) {
    __shared__ u64 limbs[BINS * LIMBS];
    __shared__ u32 sizes[NEAR_CLUSTERS];
    const int near = min(clusters, NEAR_CLUSTERS);
    u64* all_sizes = cells + BINS * LIMBS;
    for (int limb = threadIdx.x; limb < BINS * LIMBS; limb += blockDim.x) limbs[limb] = 0;
    for (int cluster = threadIdx.x; cluster < near; cluster += blockDim.x) sizes[cluster] = 0;
    __syncthreads();

    // Most distances fall in two neighbouring bins.
    Part even = {}, odd = {};
    for (u64 row = (u64)blockIdx.x * blockDim.x + threadIdx.x; row < count; row += (u64)gridDim.x * blockDim.x) {
        const int label = labels[row], exponent = distances[row] >> 52 & 0x7ff;
        const u64 digits = (distances[row] & ((1ull << 52) - 1)) | u64(exponent > 0) << 52;
        if (label < near) {
            atomicAdd(sizes + label, 1);
        } else {
            atomicAdd(all_sizes + label, 1);
        }
        if (exponent & 32) {
            odd.add(digits, exponent, limbs);
        } else if (digits) {
            even.add(digits, max(exponent, 1), limbs);
        }
    }
    even.flush_together(limbs);
    odd.flush_together(limbs);
    __syncthreads();

    for (int limb = threadIdx.x; limb < BINS * LIMBS; limb += blockDim.x) {
        if (limbs[limb]) atomicAdd(cells + limb, limbs[limb]);
    }
    for (int cluster = threadIdx.x; cluster < near; cluster += blockDim.x) {
        if (sizes[cluster]) atomicAdd(all_sizes + cluster, sizes[cluster]);
    }
}
