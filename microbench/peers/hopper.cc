// Measures the properties in models/architectures.yaml that name this file. It runs in a few seconds:
//     nvcc -x cu -arch=sm_90 -O3 microbench/peers/hopper.cc -o hopper && ./hopper

#include <cooperative_groups.h>

#include <algorithm>
#include <cstdio>

namespace cg = cooperative_groups;

constexpr int STREAM_BYTES = 16 << 20;

// Groups of `sharers` blocks read the same lines at the same time. The members of a group are `apart` blocks apart.
// With `HALVES`, each request is for half a line. With `TENSOR`, tensor cores work too, which lowers the clock.
template <bool HALVES, bool TENSOR>
__global__ void read_together(const uint4* data, unsigned* out, int sharers, int apart, int trips) {
    const unsigned group = blockIdx.x / (sharers * apart) * apart + blockIdx.x % apart;
    const unsigned groups = (gridDim.x + sharers - 1) / sharers + apart;
    unsigned sum = 0, product[2] = {};
    for (int trip = 0; trip < trips; trip++) {
        for (int step = 0; step < (TENSOR ? 8 : 0); step++) {
            asm volatile("mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%0,%1}, {%2,%2,%2,%2}, {%2,%2}, {%0,%1};"
                         : "+r"(product[0]), "+r"(product[1])
                         : "r"((trip + threadIdx.x) * 2654435761u & 0xb3ffb3ffu));
        }
        const unsigned start = (trip * groups + group) * blockDim.x * 4 + threadIdx.x;
#pragma unroll
        for (int part = 0; part < 4; part++) {
            const unsigned index = start + part * blockDim.x;
            const unsigned place = HALVES ? index / 4 * 8 + index % 4 : index;
            const uint4 value = __ldcg(data + place % (STREAM_BYTES / sizeof(uint4)));
            sum += value.x ^ value.y ^ value.z ^ value.w;
        }
        __syncthreads();
    }
    if (sum + product[0] + product[1] == 1) *out = sum;
}

enum Access { LOAD, STORE, ADD, CHASE, BARRIER };

// Every thread uses the shared memory of the next block in its cluster, at neighbouring or at scattered words.
extern "C" __global__ void __cluster_dims__(2) use_neighbour(unsigned* out, Access access, int scatter, int trips) {
    __shared__ unsigned words[4096];
    const auto cluster = cg::this_cluster();
    for (int index = threadIdx.x; index < 4096; index += blockDim.x) words[index] = 0;
    cluster.sync();
    unsigned* remote = cluster.map_shared_rank(words, cluster.block_rank() ^ 1);
    unsigned sum = 0, draw = threadIdx.x * 2654435761u;
#pragma unroll 8
    for (int trip = 0; trip < trips; trip++) {
        draw = draw * 1664525u + 1013904223u;
        unsigned* word = remote + (scatter ? draw >> 20 : (threadIdx.x + trip * 32) % 4096);
        if (access == LOAD) sum += *word;
        if (access == STORE) *word = trip;
        if (access == ADD) atomicAdd(word, trip);
        if (access == CHASE) sum = remote[sum];
        if (access == BARRIER) cluster.sync();
    }
    cluster.sync();
    if (sum == 1) *out = sum;
}

// A loop of `LENGTH` independent multiply-adds, which outgrows each instruction cache in turn.
template <int LENGTH>
__global__ void long_loop(float* out, float factor, int trips) {
    float sums[8] = {1, 2, 3, 4, 5, 6, 7, 8};
#pragma unroll 1
    for (int trip = 0; trip < trips; trip++) {
#pragma unroll
        for (int index = 0; index < LENGTH; index++) sums[index % 8] = sums[index % 8] * factor + 1;
    }
    float total = 0;
    for (const float sum : sums) total += sum;
    if (total == 0) *out = total;
}

// Filtered reads of a texture that fits in L1. If `chained`, each waits for the one before.
extern "C" __global__ void read_texture(cudaTextureObject_t texture, float* out, int chained, int trips) {
    const float x = threadIdx.x % 16 + 0.7f, y = threadIdx.x / 16 % 16 + 0.7f;
    float sum = 0;
    if (chained) {
        for (int trip = 0; trip < trips; trip++) sum = tex2D<float>(texture, sum, y);
    } else {
#pragma unroll 8
        for (int trip = 0; trip < trips; trip++) sum += tex2D<float>(texture, x + trip % 16, y);
    }
    if (sum == 1) *out = sum;
}

// The seconds that one more trip adds, which leaves out the launch and the start.
template <class Launch>
double seconds_per_trip(int trips, Launch launch) {
    cudaEvent_t start, end;
    cudaEventCreate(&start);
    cudaEventCreate(&end);
    float least[2] = {1e9, 1e9};
    for (int run = 0; run < 10; run++) {
        float milliseconds;
        cudaEventRecord(start);
        launch(trips << run % 2);
        cudaEventRecord(end);
        cudaEventSynchronize(end);
        cudaEventElapsedTime(&milliseconds, start, end);
        least[run % 2] = std::min(least[run % 2], milliseconds);
    }
    return (least[1] - least[0]) * 1e-3 / trips;
}

template <bool HALVES, bool TENSOR>
void time_reads(void* data, int sms, int sharers, int apart) {
    const auto launch = [&](int trips) {
        read_together<HALVES, TENSOR>
            <<<4 * sms, 256>>>(static_cast<uint4*>(data), static_cast<unsigned*>(data), sharers, apart, trips);
    };
    const double rate = 4.0 * sms * 256 * 4 * sizeof(uint4) / seconds_per_trip(200, launch) / 1e9;
    printf("%d sharers, %d apart%s%s: %.0f GB/s\n", sharers, apart, HALVES ? ", half lines" : "",
           TENSOR ? ", under tensor load" : "", rate);
}

template <int LENGTH>
void time_long_loop(float* out, int sms, double hertz) {
    for (const int threads : {128, 512}) {
        const auto launch = [&](int trips) { long_loop<LENGTH><<<sms, threads>>>(out, 0.5f, trips); };
        const double cycles = seconds_per_trip((1 << 20) / LENGTH, launch) * hertz / LENGTH / (threads / 128);
        printf("loop of %d instructions, %d threads: %.2f cycles an instruction\n", LENGTH, threads, cycles);
    }
}

int main() {
    cudaDeviceProp card;
    int kilohertz;
    cudaGetDeviceProperties(&card, 0);
    cudaDeviceGetAttribute(&kilohertz, cudaDevAttrClockRate, 0);
    const int sms = card.multiProcessorCount;
    const double hertz = kilohertz * 1e3;
    printf("%s, %d multiprocessors, %.0f MHz\n", card.name, sms, hertz / 1e6);
    void* data;
    cudaMalloc(&data, STREAM_BYTES);
    cudaMemset(data, 0, STREAM_BYTES);
    unsigned* out = static_cast<unsigned*>(data);

    for (const int apart : {1, 8}) {
        for (const int sharers : {1, 2, 4, 8, 16, 32, 64, 528}) time_reads<false, false>(data, sms, sharers, apart);
    }
    for (const int sharers : {1, 2, 4, 8, 16}) {
        time_reads<true, false>(data, sms, sharers, 1);
        time_reads<false, true>(data, sms, sharers, 1);
        time_reads<true, true>(data, sms, sharers, 1);
    }

    const char* names[] = {"load", "store", "add", "chained load", "barrier"};
    for (const Access access : {LOAD, STORE, ADD, CHASE, BARRIER}) {
        for (int scatter = 0; scatter < (access < CHASE ? 2 : 1); scatter++) {
            const int threads = access < CHASE ? 1024 : 32;
            const auto launch = [&](int trips) { use_neighbour<<<sms, threads>>>(out, access, scatter, trips); };
            const double cycles = seconds_per_trip(256, launch) * hertz / (threads / 32);
            printf("cluster %s%s: %.1f cycles a warp\n", names[access], scatter ? ", scattered" : "", cycles);
        }
    }

    time_long_loop<512>(static_cast<float*>(data), sms, hertz);
    time_long_loop<1536>(static_cast<float*>(data), sms, hertz);
    time_long_loop<3072>(static_cast<float*>(data), sms, hertz);
    time_long_loop<6144>(static_cast<float*>(data), sms, hertz);
    time_long_loop<12288>(static_cast<float*>(data), sms, hertz);

    cudaResourceDesc texels = {};
    texels.resType = cudaResourceTypePitch2D;
    texels.res.pitch2D = {data, cudaCreateChannelDesc<float>(), 128, 128, 128 * sizeof(float)};
    for (const auto filter : {cudaFilterModePoint, cudaFilterModeLinear}) {
        cudaTextureDesc sampling = {};
        sampling.filterMode = filter;
        cudaTextureObject_t texture;
        cudaCreateTextureObject(&texture, &texels, &sampling, nullptr);
        for (const int chained : {0, 1}) {
            const int threads = chained ? 32 : 1024;
            const auto launch = [&](int trips) {
                read_texture<<<sms, threads>>>(texture, static_cast<float*>(data), chained, trips);
            };
            const double cycles = seconds_per_trip(1024, launch) * hertz / (threads / 32);
            printf("texture, filter %d%s: %.1f cycles a warp\n", filter, chained ? ", chained" : "", cycles);
        }
    }
    const cudaError_t status = cudaDeviceSynchronize();
    if (status != cudaSuccess) fprintf(stderr, "%s\n", cudaGetErrorString(status));
    return status;
}
