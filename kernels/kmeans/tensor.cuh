// Scoring 32 centres at a time on tensor cores, in float16 with float32 sums.
//
// A warp's lanes form eight quads. Quad q holds rows q, q + 8, q + 16 and so on. Its lane m, the member, supplies four
// of each step's 16 factors of those rows, and gets their scores against centres 8 m to 8 m + 7 of the group.
// src/workload/kmeans/fragments.rs lays the centres out to match.
#pragma once
#include <cuda_fp16.h>

#include "problem.cuh"

constexpr int GROUP = 32, RUN = 8;
constexpr int STEP_WORDS = 64;  // The float4s that a group takes in the table, for each step.

__device__ inline int quad() { return threadIdx.x % 32 / 4; }
__device__ inline int member() { return threadIdx.x % 4; }

__device__ inline u32 to_halves(float low, float high) {
    const __half2 pair = __floats2half2_rn(low, high);
    return *(const u32*)&pair;
}

// A lane's four factors of two rows, eight apart.
__device__ inline uint4 row_fragment(const float* upper, const float* lower) {
    return {to_halves(upper[0], upper[1]), to_halves(lower[0], lower[1]), to_halves(upper[2], upper[3]),
            to_halves(lower[2], lower[3])};
}

// A lane's part of one step of a group.
struct CentreFragments {
    uint4 halves[2];
};

// A lane's place in the table, counted in steps.
class TableCursor {
  public:
    __device__ explicit TableCursor(const float4* table) : mine((const uint4*)table + threadIdx.x % 32) {}

    __device__ CentreFragments load(int ahead) const {
        return {{__ldg(mine + ahead * STEP_WORDS), __ldg(mine + ahead * STEP_WORDS + 32)}};
    }

    __device__ TableCursor operator+(u32 steps) const {
        TableCursor moved = *this;
        moved.mine += (size_t)steps * STEP_WORDS;
        return moved;
    }

  private:
    const uint4* mine;
};

// Of a lane's first two factors, or its last two.
__device__ inline void multiply_add(float* upper, float* lower, uint2 rows, u32 centres) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
        : "+f"(upper[0]), "+f"(upper[1]), "+f"(lower[0]), "+f"(lower[1])
        : "r"(rows.x), "r"(rows.y), "r"(centres));
}

// A short step has nothing but zeros in each lane's last two factors.
template <bool IS_SHORT>
__device__ void multiply_add(float* upper, float* lower, uint4 rows, u32 first, u32 second) {
#if __CUDA_ARCH__ >= 800
    if constexpr (!IS_SHORT) {
        asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
            : "+f"(upper[0]), "+f"(upper[1]), "+f"(lower[0]), "+f"(lower[1])
            : "r"(rows.x), "r"(rows.y), "r"(rows.z), "r"(rows.w), "r"(first), "r"(second));
        return;
    }
#endif
    multiply_add(upper, lower, {rows.x, rows.y}, first);
    if constexpr (!IS_SHORT) multiply_add(upper, lower, {rows.z, rows.w}, second);
}

// One step of 16 rows against a group.
template <bool IS_SHORT = false>
__device__ void score_step(float (&upper)[RUN], float (&lower)[RUN], uint4 rows, const CentreFragments& centres) {
#pragma unroll
    for (int half = 0; half < 2; half++) {
        const uint4 theirs = centres.halves[half];
        multiply_add<IS_SHORT>(upper + 4 * half, lower + 4 * half, rows, theirs.x, theirs.y);
        multiply_add<IS_SHORT>(upper + 4 * half + 2, lower + 4 * half + 2, rows, theirs.z, theirs.w);
    }
}

__device__ inline float quad_sum(float value) {
    value += __shfl_xor_sync(WHOLE_WARP, value, 1);
    return value + __shfl_xor_sync(WHOLE_WARP, value, 2);
}
