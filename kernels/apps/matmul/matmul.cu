// A block computes a 64 x 64 tile of the product and each thread 4 x 4 of it, from slices of both factors in shared
// memory.
constexpr int SIDE = 16, EACH = 4, TILE = SIDE * EACH;

extern "C" __global__ void matmul(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ product,
                                  int rows, int inner, int columns) {
    // a's slice is transposed, and padded so that writing it meets few bank conflicts.
    __shared__ __align__(16) float a_slice[SIDE][TILE + 4], b_slice[SIDE][TILE];
    const int x = threadIdx.x, y = threadIdx.y, top = blockIdx.y * TILE, left = blockIdx.x * TILE;
    float sums[EACH][EACH] = {};
    for (int start = 0; start < inner; start += SIDE) {
        for (int part = 0; part < TILE; part += SIDE) {
            const int row = top + part + y, column = left + part + x;
            a_slice[x][part + y] = row < rows && start + x < inner ? a[(size_t)row * inner + start + x] : 0;
            b_slice[y][part + x] =
                start + y < inner && column < columns ? b[(size_t)(start + y) * columns + column] : 0;
        }
        __syncthreads();
        for (int k = 0; k < SIDE; k++)
            for (int i = 0; i < EACH; i++)
                for (int j = 0; j < EACH; j++) sums[i][j] += a_slice[k][EACH * y + i] * b_slice[k][EACH * x + j];
        __syncthreads();
    }
    for (int i = 0; i < EACH; i++)
        for (int j = 0; j < EACH; j++) {
            const int row = top + EACH * y + i, column = left + EACH * x + j;
            if (row < rows && column < columns) product[(size_t)row * columns + column] = sums[i][j];
        }
}
