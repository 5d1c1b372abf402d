// A box filter, cut off at the image's edges. Each row of threads sums down the columns of a stretch of the image and
// then across those sums, so a pixel costs about as many additions as the box has rows and columns, not pixels.
extern "C" __global__ void __launch_bounds__(1024, 2)
    smooth(const float* __restrict__ image, float* __restrict__ smoothed, int width, int height, int radius) {
    __shared__ float column_sums[1024];
    float* const sums = column_sums + threadIdx.y * blockDim.x;
    const int stretch = blockDim.x, first_x = blockIdx.x * stretch;
    const int x = first_x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    const int left = max(x - radius, 0), right = min(x + radius + 1, width);
    const int top = max(y - radius, 0), bottom = min(y + radius + 1, height);
    const int end = min(first_x + stretch + radius, width);
    float box = 0;
    for (int start = max(first_x - radius, 0); start < end; start += stretch) {
        const int column = start + threadIdx.x;
        float sum = 0;
        if (column < end) {
#pragma unroll 8
            for (int row = top; row < bottom; row++) sum += image[size_t(row) * width + column];
        }
        sums[threadIdx.x] = sum;
        __syncthreads();
        for (int place = max(left - start, 0); place < min(right - start, stretch); place++) box += sums[place];
        __syncthreads();
    }
    if (x < width && y < height) smoothed[size_t(y) * width + x] = box / (float(right - left) * (bottom - top));
}
