// Values that are not 4 or 8 bytes wide stay in place while their indices are sorted, and are then moved once.
#include "keys.cuh"

extern "C" __global__ void permute(u64 bytes, u32 width, const u32* __restrict__ indices, const u8* __restrict__ values,
                                   u8* __restrict__ sorted) {
    const u64 byte = (u64)blockIdx.x * blockDim.x + threadIdx.x;
    if (byte < bytes) sorted[byte] = values[(u64)indices[byte / width] * width + byte % width];
}
