// One Jacobi step of the heat equation. An inner value becomes the mean of its four neighbours, and the edges stay.

// As in job.yaml.
constexpr int ROWS_A_THREAD = 16;

// A thread takes a short stretch of one column. The first and the last of the `rows` are edges only if they are among
// the own rows, since otherwise they are halo. `change` becomes the most that any value has moved.
extern "C" __global__ void heat(const float* __restrict__ before, float* __restrict__ after, int columns, int rows,
                                int own_start, int own_rows, float* change) {
    const int column = blockIdx.x * blockDim.x + threadIdx.x;
    const int first = own_start + blockIdx.y * ROWS_A_THREAD, end = own_start + own_rows;
    // Floats without a sign are in the order of their bits, and a NaN comes last.
    int most = 0;
    const auto update = [&](size_t at) {
        const float value = __fmul_rn(
            0.25f, (before[at - columns] + before[at + columns]) + (before[at - 1] + before[at + 1]));
        most = max(most, __float_as_int(value - before[at]) & 0x7fffffff);
        return value;
    };
    const bool is_inner = column > 0 && column < columns - 1;
    const size_t start = size_t(first) * columns + column;
    if (is_inner && first > 0 && first + ROWS_A_THREAD <= min(end, rows - 1)) {
        // With no branch between them, the loads are all in flight together.
        float values[ROWS_A_THREAD];
#pragma unroll
        for (int step = 0; step < ROWS_A_THREAD; step++) values[step] = update(start + size_t(step) * columns);
#pragma unroll
        for (int step = 0; step < ROWS_A_THREAD; step++) after[start + size_t(step) * columns] = values[step];
    } else if (column < columns) {
#pragma unroll 1
        for (int row = first; row < min(end, first + ROWS_A_THREAD); row++) {
            const size_t at = size_t(row) * columns + column;
            after[at] = is_inner && row > 0 && row < rows - 1 ? update(at) : before[at];
        }
    }
    for (int distance = 16; distance > 0; distance /= 2) most = max(most, __shfl_xor_sync(~0u, most, distance));
    // Few warps have a new maximum, and looking is cheaper than an atomic.
    int* const bits = reinterpret_cast<int*>(change);
    if (threadIdx.x % 32 == 0 && most > __ldcg(bits)) atomicMax(bits, most);
}
