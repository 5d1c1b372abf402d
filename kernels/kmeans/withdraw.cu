// Takes rows that leave a card out of its sums, so that the rows which stay can keep their memo.
#include "sums.cuh"

// A thread takes a value at a time. A negated value has the negated limbs.
template <typename S>
__device__ void withdraw(const Problem& problem, const S* rows, const Real<S>* scales, const int* memo, u64* cells) {
    extern __shared__ u32 shared[];
    Sums sums(cells, shared, problem);
    const u64 values = problem.rows * problem.dims, threads = gridDim.x * blockDim.x;
    for (u64 index = blockIdx.x * blockDim.x + threadIdx.x; index < values; index += threads) {
        const int cluster = memo[index / problem.dims] - 1, column = index % problem.dims;
        Real<S> scaled[] = {times(widened(rows[index]), -scales[column])};
        sums.move_values(scaled, column, {NO_CLUSTER}, {cluster});
        if (column == 0) sums.lower_count(cluster);
    }
    sums.flush();
}

#define WITHDRAW(name, S)                                                                                  \
    extern "C" __global__ void __launch_bounds__(1024) name(const Problem problem, const S* __restrict__ rows,                     \
                                    const Real<S>* __restrict__ scales, const int* __restrict__ memo,      \
                                    u64* __restrict__ cells) {                                             \
        withdraw(problem, rows, scales, memo, cells);                                                      \
    }

FOR_EACH_STORED_TYPE(WITHDRAW, withdraw)
