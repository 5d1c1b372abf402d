// One kernel with most of what machine code does differently from PTX. build.sh makes its PTX and `sm_*` from it.

__device__ unsigned table[8] = {3, 1, 4, 1, 5, 9, 2, 6};
__constant__ unsigned weights[4] = {2, 7, 1, 8};

__device__ __noinline__ unsigned scramble(unsigned value, unsigned rounds) {
#pragma unroll 1
    for (unsigned round = 0; round < rounds; round++) value = __funnelshift_l(value, value, 5) * 33 + table[round & 7];
    return value;
}

extern "C" __global__ void mixed(const unsigned* in, unsigned* out, long long count, int divisor, short bias) {
    __shared__ unsigned staged[64];
    staged[threadIdx.x] = in[threadIdx.x] + weights[threadIdx.x & 3] + bias;
    const unsigned odd = __syncthreads_count(in[threadIdx.x] & 1);
    unsigned sum = __shfl_xor_sync(~0u, staged[63 - threadIdx.x], 3) + __popc(__ballot_sync(~0u, threadIdx.x % 3)) + odd;
#pragma unroll 1
    for (long long index = threadIdx.x; index < count; index += blockDim.x) sum += in[index];
    const long long wide = (long long)(int)sum * -divisor - count;
    sum += int(sum) / divisor + (wide >> (sum & 63)) + (wide < count) + min(int(sum), divisor) + __clz(sum);
    sum += unsigned(fabsf(float(sum & 0xffff) * 0.37f - 900)) + unsigned(double(sum) / divisor);
    switch (threadIdx.x % 6) {
        case 0: sum = scramble(sum, 3); break;
        case 1: sum = __brev(sum); break;
        case 2: sum = scramble(sum + 1, divisor); break;
        case 3: sum = __byte_perm(sum, odd, 0x4130); break;
        case 4: atomicMax(out + 64, sum); break;
    }
    out[threadIdx.x] = sum;
}
