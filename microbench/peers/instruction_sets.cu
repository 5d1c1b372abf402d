// The kernels behind the compiler's properties in models/architectures.yaml. They are read, and never run:
//     ptxas -arch=sm_86 kernels/ptx/peers/instruction_sets.ptx -o sets.cubin && nvdisasm -c sets.cubin

#include <cuda_fp16.h>
#include <mma.h>

// has_three_way_min_max: one VIMNMX3.
extern "C" __global__ void least_of_three(int* values) {
    int i = threadIdx.x;
    values[i] = min(min(values[i + 32], values[i + 64]), values[i + 96]);
}

// constants_need_uniform_registers: DMUL and FMUL read UR6, and not c[...][...].
extern "C" __global__ void constants(double* doubles, float* floats, float factor) {
    doubles[threadIdx.x] *= 1.2345678901234;
    floats[threadIdx.x] *= factor;
}

// merges_shared_increments: ATOMS.POPC.INC. shared_addresses_hold_cluster_rank: a read of SR_CgaCtaId.
extern "C" __global__ void histogram(int* values) {
    __shared__ int counts[64];
    counts[threadIdx.x] = 0;
    __syncthreads();
    atomicAdd(&counts[values[threadIdx.x]], 1);
    __syncthreads();
    values[threadIdx.x] = counts[threadIdx.x];
}

// converts_integers_in_integer_pipe: I2FP, and not I2F.
extern "C" __global__ void to_float(const int* from, float* to) { to[threadIdx.x] = from[threadIdx.x]; }

// narrows_floats_in_integer_pipe: F2FP, and not F2F.
extern "C" __global__ void to_half(const float* from, __half* to) { to[threadIdx.x] = __float2half(from[threadIdx.x]); }

// has_ldmatrix: LDSM.
extern "C" __global__ void product(const __half* factors, float* result) {
    using namespace nvcuda::wmma;
    __shared__ __half tile[256];
    tile[threadIdx.x] = factors[threadIdx.x];
    __syncthreads();
    fragment<matrix_a, 16, 16, 16, __half, row_major> a;
    fragment<matrix_b, 16, 16, 16, __half, col_major> b;
    fragment<accumulator, 16, 16, 16, float> sum;
    fill_fragment(sum, 0.f);
    load_matrix_sync(a, tile, 16);
    load_matrix_sync(b, tile, 16);
    mma_sync(sum, a, b, sum);
    store_matrix_sync(result, sum, 16, mem_row_major);
}
