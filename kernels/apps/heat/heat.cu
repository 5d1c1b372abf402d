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
    if (column < columns) {
        const bool is_inner = column > 0 && column < columns - 1;
        const auto at = [&](int row, int across) { return before[size_t(min(max(row, 0), rows - 1)) * columns + across]; };
        // All loads are issued before any is needed.
        float own[ROWS_A_THREAD + 2], sides[ROWS_A_THREAD];
#pragma unroll
        for (int step = 0; step < ROWS_A_THREAD + 2; step++) own[step] = at(first + step - 1, column);
#pragma unroll
        for (int step = 0; step < ROWS_A_THREAD; step++) {
            sides[step] = at(first + step, column - is_inner) + at(first + step, column + is_inner);
        }
#pragma unroll
        for (int step = 0; step < ROWS_A_THREAD; step++) {
            const int row = first + step;
            if (row >= end) break;
            float value = own[step + 1];
            if (is_inner && row > 0 && row < rows - 1) {
                value = __fmul_rn(0.25f, (own[step] + own[step + 2]) + sides[step]);
                most = max(most, __float_as_int(value - own[step + 1]) & 0x7fffffff);
            }
            after[size_t(row) * columns + column] = value;
        }
    }
    for (int distance = 16; distance > 0; distance /= 2) most = max(most, __shfl_xor_sync(~0u, most, distance));
    // Few warps have a new maximum, and looking is cheaper than an atomic.
    int* const bits = reinterpret_cast<int*>(change);
    if (threadIdx.x % 32 == 0 && most > __ldcg(bits)) atomicMax(bits, most);
}
