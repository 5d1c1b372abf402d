// Measures how long L2 keeps data from one launch to the next, on the whole card and on 32 multiprocessors:
//     nvcc -x cu -arch=sm_90 -O3 microbench/peers/l2_footprints.cc -lcuda -o l2_footprints && ./l2_footprints
//
// Few warps run, so that no load waits in a queue, and its latency tells where its line was. Hopper's L2 has two halves.
// A line has its home in one, and a multiprocessor beside the other keeps a copy there. `-v` prints the whole histograms.

#include <cuda.h>

#include <cstdio>
#include <utility>

constexpr int LINE_WORDS = 32, MIB_LINES = 8192, BIN_CYCLES = 20, BINS = 64, ROUNDS = 6;
constexpr int FOOTPRINTS_MIB[] = {4, 12, 16, 20, 24, 28, 32, 36, 40, 44, 48, 56, 64, 80, 128};
// The valleys between the peaks of the histograms, on an H200.
constexpr int FAR_CYCLES = 360, DRAM_CYCLES = 540;

// A line goes to another multiprocessor in each round, as blocks start wherever there is room.
template <bool IS_TIMED>
__global__ void sweep(const unsigned* from, unsigned* to, unsigned lines, unsigned round, unsigned* histogram) {
    __shared__ unsigned own[BINS];
    if (threadIdx.x < BINS) own[threadIdx.x] = 0;
    __syncthreads();
    const unsigned warps = blockDim.x / 32, lane = threadIdx.x % 32;
    for (unsigned first = 0; first < lines; first += gridDim.x * warps) {
        const unsigned turn = (blockIdx.x + ((first + 1) * (2 * round + 1) * 0x9e3779b1 >> 12)) % gridDim.x;
        const unsigned line = first + turn * warps + threadIdx.x / 32;
        if (line >= lines) break;
        unsigned word = round;
        if (from) {
            const unsigned* address = from + line * LINE_WORDS + lane;
            const unsigned start = clock();
            word = __ldcg(address);
            if (word == ~0u) __trap();
            const unsigned cycles = clock() - start;
            if (IS_TIMED && lane == 0) atomicAdd(own + min(cycles / BIN_CYCLES, BINS - 1), 1);
        }
        if (to) to[line * LINE_WORDS + lane] = word;
    }
    __syncthreads();
    if (IS_TIMED && threadIdx.x < BINS) atomicAdd(histogram + threadIdx.x, own[threadIdx.x]);
}

struct Card {
    int sms;
    cudaStream_t stream;
    unsigned *histogram, round = 0;

    template <bool IS_TIMED = false>
    void run(const unsigned* from, unsigned* to, int lines) {
        sweep<IS_TIMED><<<sms, 256, 0, stream>>>(from, to, lines, round++, histogram);
    }

    void time(const char* name, int mib, bool is_verbose, const unsigned* from, unsigned* to, int lines) {
        run<true>(from, to, lines);
        unsigned counts[BINS];
        cudaMemcpyAsync(counts, histogram, sizeof counts, cudaMemcpyDeviceToHost, stream);
        cudaMemsetAsync(histogram, 0, sizeof counts, stream);
        cudaStreamSynchronize(stream);
        double mean = 0, places[3] = {};
        for (int bin = 0; bin < BINS; bin++) {
            const double share = double(counts[bin]) / lines, cycles = (bin + 0.5) * BIN_CYCLES;
            mean += share * cycles;
            places[(cycles > FAR_CYCLES) + (cycles > DRAM_CYCLES)] += 100 * share;
        }
        printf("%3d SMs, %-13s %3d MiB: %3.0f cycles; %3.0f%% near, %3.0f%% far, %3.0f%% from DRAM", sms, name, mib, mean,
               places[0], places[1], places[2]);
        for (int bin = 0; is_verbose && bin < BINS; bin++) printf(" %u", counts[bin]);
        printf("\n");
    }
};

cudaStream_t partition(unsigned sms) {
    CUdevResource whole, group;
    CUdevResourceDesc description;
    CUgreenCtx green;
    CUstream stream;
    unsigned groups = 1;
    cuDeviceGetDevResource(0, &whole, CU_DEV_RESOURCE_TYPE_SM);
    cuDevSmResourceSplitByCount(&group, &groups, &whole, nullptr, 0, sms);
    cuDevResourceGenerateDesc(&description, &group, 1);
    cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM);
    cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0);
    return stream;
}

int main(int words, char**) {
    const bool is_verbose = words > 1;
    constexpr size_t ARRAY_WORDS = size_t(128) * MIB_LINES * LINE_WORDS;
    unsigned *a, *histogram;
    int sms;
    cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0);
    cudaMalloc(&a, 12 * ARRAY_WORDS + 4 * BINS);
    cudaMemset(a, 0, 12 * ARRAY_WORDS + 4 * BINS);
    cudaDeviceSynchronize();
    unsigned *b = a + ARRAY_WORDS, *other = b + ARRAY_WORDS;
    histogram = other + ARRAY_WORDS;

    for (Card card : {Card{sms, nullptr, histogram}, Card{32, partition(32), histogram}}) {
        auto each_footprint = [&](auto measure) {
            for (int mib : FOOTPRINTS_MIB) {
                card.run(other, nullptr, 128 * MIB_LINES);
                measure(mib, mib * MIB_LINES);
            }
        };
        each_footprint([&](int mib, int lines) {
            for (int round = 0; round < ROUNDS; round++) card.run(a, nullptr, lines);
            card.time("read again", mib, is_verbose, a, nullptr, lines);
        });
        each_footprint([&](int mib, int lines) {
            card.run(a, nullptr, lines);
            card.time("read once", mib, is_verbose, a, nullptr, lines);
        });
        each_footprint([&](int mib, int lines) {
            card.run(nullptr, a, lines);
            card.time("written once", mib, is_verbose, a, nullptr, lines);
        });
        each_footprint([&](int mib, int lines) {
            for (int round = 0; round < ROUNDS; round++) card.run(a, a, lines);
            card.time("updated", mib, is_verbose, a, a, lines);
        });
        each_footprint([&](int mib, int lines) {
            for (int round = 0; round < ROUNDS; round++, std::swap(a, b)) card.run(a, b, lines / 2);
            card.time("to and fro", mib, is_verbose, a, b, lines / 2);
        });
        // A small array, and then so much of another.
        each_footprint([&](int mib, int lines) {
            card.run(a, nullptr, MIB_LINES);
            card.run(b, nullptr, lines);
            card.time("read, then", mib, is_verbose, a, nullptr, MIB_LINES);
        });
        each_footprint([&](int mib, int lines) {
            card.run(nullptr, a, MIB_LINES);
            card.run(b, nullptr, lines);
            card.time("written, then", mib, is_verbose, a, nullptr, MIB_LINES);
        });
    }
    const cudaError_t status = cudaDeviceSynchronize();
    if (status != cudaSuccess) fprintf(stderr, "%s\n", cudaGetErrorString(status));
    return status;
}
