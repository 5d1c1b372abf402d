// Each row's log density under a mixture, and its share in each component.
//
// A warp takes a tile of 64 rows, two for each lane. The densities are computed again for each use, since copying the
// shares to the host takes longer anyway. They are added in the order of expect.cu, so both give the same bits.
#include "density.cuh"

template <typename T>
__device__ void shares(u64 count, int dims, int components, int record, bool has_full_factors, double log_volume,
                       const T* rows, const double* table, double* log_densities, double* probabilities) {
    const u64 tile = ((u64)blockIdx.x * WARPS + threadIdx.x / 32) * ROWS, row = tile + 2 * (threadIdx.x % 32);
    if (row >= count) return;
    const RowsInPlace<T> own{rows + tile * dims, dims, (int)min(count - tile, (u64)ROWS)};
    const auto found = [&](int index) {
        return log_density(own, Component{table + index * record, panels_of(dims)}, has_full_factors);
    };

    double2 best = {-INFINITY, -INFINITY};
#pragma unroll 1
    for (int index = 0; index < components; index++) {
        const double2 next = found(index);
        best = {fmax(best.x, next.x), fmax(best.y, next.y)};
    }
    const auto relative = [&](int index) -> double2 {
        const double2 next = found(index);
        return {exp_of_nonpositive(sub(next.x, best.x)), exp_of_nonpositive(sub(next.y, best.y))};
    };
    double2 total = {};
#pragma unroll 1
    for (int first = 0; first < WARPS; first++) {
        double2 part = {};
#pragma unroll 1
        for (int index = first; index < components; index += WARPS) {
            const double2 next = relative(index);
            part = {add(part.x, next.x), add(part.y, next.y)};
        }
        total = {add(total.x, part.x), add(total.y, part.y)};
    }

    const bool has_second = row + 1 < count;
    log_densities[row] = sub(add(best.x, log_of_at_least_one(total.x)), log_volume);
    if (has_second) log_densities[row + 1] = sub(add(best.y, log_of_at_least_one(total.y)), log_volume);
    if (!probabilities) return;
#pragma unroll 1
    for (int index = 0; index < components; index++) {
        const double2 next = relative(index);
        probabilities[row * components + index] = __ddiv_rn(next.x, total.x);
        if (has_second) probabilities[(row + 1) * components + index] = __ddiv_rn(next.y, total.y);
    }
}

#define SHARES_KERNEL(name, T)                                                                                    \
    extern "C" __global__ void __launch_bounds__(THREADS)                                                         \
        name(u64 count, int dims, int components, int record, int has_full_factors, double log_volume,            \
             const T* __restrict__ rows, const double* __restrict__ table, double* __restrict__ log_densities,    \
             double* __restrict__ probabilities) {                                                                \
        shares(count, dims, components, record, has_full_factors, log_volume, rows, table, log_densities,         \
               probabilities);                                                                                    \
    }

SHARES_KERNEL(shares_f32, float)
SHARES_KERNEL(shares_f64, double)
