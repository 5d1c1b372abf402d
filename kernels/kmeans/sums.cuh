// Exact sums of each cluster's rows, in the cells that src/workload/kmeans/limbs.rs lays out.
#pragma once
#include "problem.cuh"

// Never fused with a later subtraction, which would round an underflow differently from the CPU.
__device__ inline float times(float a, float b) { return __fmul_rn(a, b); }
__device__ inline double times(double a, double b) { return __dmul_rn(a, b); }

constexpr int NO_CLUSTER = -1;

class Sums {
  public:
    // Every thread of the block calls this. `shared` has two words for each of the problem's shared cells.
    __device__ Sums(u64* global, u32* shared, const Problem& problem)
        : global(global), low(shared), high(shared + problem.shared_cells), problem(problem) {
        for (int word = threadIdx.x; word < 2 * problem.shared_cells; word += blockDim.x) shared[word] = 0;
        __syncthreads();
    }

    __device__ void move_count(int from, int to) { move<1>(0, 1, {from}, {to}, {1}); }

    __device__ void lower_count(int cluster) { move<1>(0, 1, {NO_CLUSTER}, {cluster}, {-1}); }

    // The whole part of each scaled value goes to the first limb, and any fraction to the next ones. Each step is
    // exact.
    template <typename T, int COUNT>
    __device__ void move_values(T (&scaled)[COUNT], int column, const int (&from)[COUNT], const int (&to)[COUNT]) {
        u32 first = problem.clusters + column;
#pragma unroll 1
        for (int limb = 0; limb < problem.limbs; limb++, first += problem.clusters * problem.dims) {
            bool has_fraction = false;
            i64 wholes[COUNT];
#pragma unroll
            for (int i = 0; i < COUNT; i++) {
                const T whole = trunc(scaled[i]);
                wholes[i] = whole, scaled[i] = times(scaled[i] - whole, (T)problem.limb_radix);
                has_fraction |= scaled[i] != 0;
            }
            move(first, problem.dims, from, to, wholes);
            if (!has_fraction) break;
        }
    }

    // Every thread of the block calls this, once.
    __device__ void flush() {
        __syncthreads();
        for (int cell = threadIdx.x; cell < problem.shared_cells; cell += blockDim.x) {
            u64 total = (u64)high[cell] << 32 | low[cell];
            if (total) atomicAdd(&global[cell], total);
        }
    }

  private:
    // A cluster's cell is `first + cluster * stride`. Adding zeros is cheaper than branching around them.
    template <int COUNT>
    __device__ void move(u32 first, u32 stride, const int (&from)[COUNT], const int (&to)[COUNT],
                         const i64 (&amounts)[COUNT]) {
        u32 cells[COUNT];
        u64 changes[COUNT];
        bool leaves_any = false;
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            cells[i] = first + to[i] * stride, changes[i] = amounts[i];
            leaves_any |= from[i] != NO_CLUSTER;
        }
        add(cells, changes);
        if (!leaves_any) return;
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            cells[i] = first + max(from[i], 0) * stride, changes[i] = from[i] == NO_CLUSTER ? 0 : -amounts[i];
        add(cells, changes);
    }

    // The cells are of one limb, which lies wholly in shared memory or not at all.
    template <int COUNT>
    __device__ void add(const u32 (&cells)[COUNT], const u64 (&changes)[COUNT]) {
        if (cells[0] >= problem.shared_cells) {
#pragma unroll
            for (int i = 0; i < COUNT; i++) atomicAdd(&global[cells[i]], changes[i]);
            return;
        }
        // Shared memory adds 64 bits only by a retry loop, so add the halves and carry.
        u32 before[COUNT];
#pragma unroll
        for (int i = 0; i < COUNT; i++) before[i] = atomicAdd(&low[cells[i]], (u32)changes[i]);
#pragma unroll
        for (int i = 0; i < COUNT; i++) atomicAdd(&high[cells[i]], u32((changes[i] + before[i]) >> 32));
    }

    u64* global;
    u32 *low, *high;
    const Problem& problem;
};
