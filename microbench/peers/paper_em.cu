// The densities of the incremental-clustering paper's EM step, with and without two of its optimisations.
// A thread has a row, and reads it again for each component.

constexpr int DIMS = 3, THREADS = 256;

// Reordered rows are stored a block at a time, and within that a column at a time.
template <bool IS_SHARED, bool IS_REORDERED>
__device__ void densities(int components, const double* rows, const double* means, double* totals) {
    __shared__ double staged[DIMS][THREADS];
    const double* block = rows + (size_t)blockIdx.x * THREADS * DIMS;
    const auto stored = [&](int column) {
        return block + (IS_REORDERED ? column * THREADS + threadIdx.x : threadIdx.x * DIMS + column);
    };
    if (IS_SHARED)
        for (int column = 0; column < DIMS; column++) staged[column][threadIdx.x] = *stored(column);

    double total = 0;
#pragma unroll 1
    for (int component = 0; component < components; component++) {
        double distance = 0;
        for (int column = 0; column < DIMS; column++) {
            // Volatile, or the compiler would keep the row in registers and all four kernels would be the same.
            const double value =
                IS_SHARED ? *(volatile double*)&staged[column][threadIdx.x] : *(const volatile double*)stored(column);
            const double offset = value - means[component * DIMS + column];
            distance += offset * offset;
        }
        total += exp(-distance / 2);
    }
    totals[(size_t)blockIdx.x * THREADS + threadIdx.x] = total;
}

#define DENSITIES(name, ...)                                                                                   \
    extern "C" __global__ void name(int components, const double* rows, const double* means, double* totals) { \
        densities<__VA_ARGS__>(components, rows, means, totals);                                               \
    }

DENSITIES(plain, false, false)
DENSITIES(shared, true, false)
DENSITIES(reordered, false, true)
DENSITIES(both, true, true)
