// Times our sort's kernels beside CUB's on resident keys, and checks that both give the same. Compile it as CUDA.
// The launches are those of src/workload/sort/sorting.rs. Prints a line of Markdown for each case.
#include <thrust/device_vector.h>
#include <thrust/equal.h>
#include <thrust/sequence.h>
#include <thrust/tabulate.h>

#include <algorithm>
#include <cstdio>
#include <cub/device/device_radix_sort.cuh>
#include <vector>

#include "../../kernels/sort/prepare.cu"
#include "../../kernels/sort/scatter.cu"

using Words = thrust::device_vector<u32>;

struct RandomBits {
    u32 mask;
    __device__ u32 operator()(u64 index) const {
        u64 bits = (index + 1) * 0x9e3779b97f4a7c15;
        bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
        return (bits ^ bits >> 27) * 0x94d049bb133111eb >> 32 & mask;
    }
};

template <typename Work>
float median_ms(Work work) {
    cudaEvent_t start, end;
    cudaEventCreate(&start), cudaEventCreate(&end);
    std::vector<float> times(11);
    for (float& time : times) {
        cudaEventRecord(start), work(), cudaEventRecord(end), cudaEventSynchronize(end);
        cudaEventElapsedTime(&time, start, end);
    }
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
}

u32* at(Words& words) { return words.data().get(); }

bool compare(int power, int bits, bool pairs, u32 sms) {
    const u32 count = 1u << power, tiles = (count - 1) / (THREADS * 20) + 1;
    Words keys(count), values(count), our_keys(count), our_values(count), their_keys(count), their_values(count);
    Words spare_keys(count), spare_values(count), zeroed(sizeof(Control) / 4 + 4 * tiles * RADIX);
    thrust::tabulate(keys.begin(), keys.end(), RandomBits{~0u >> (32 - bits)});
    thrust::sequence(values.begin(), values.end());

    const float ours = median_ms([&] {
        const auto control = reinterpret_cast<Control*>(at(zeroed));
        const auto words = reinterpret_cast<u32*>(control + 1);
        const Buffers<u32> k{at(keys), at(our_keys), at(spare_keys)}, v{at(values), at(our_values), at(spare_values)};
        cudaMemsetAsync(at(zeroed), 0, 4 * zeroed.size());
        count_i32<<<std::min(count / (16 * COUNTING_THREADS), 4 * sms), COUNTING_THREADS>>>(0, count, k.input, control);
        plan_routes<<<1, RADIX>>>(4, control);
        for (u32 place = 0; place < 4; place++)
            if (pairs) scatter_i32_4<<<tiles, THREADS>>>(0, count, place, control, words, k, v);
            else scatter_i32_0<<<tiles, THREADS>>>(0, count, place, control, words, k, {});
    });

    size_t bytes = 0;
    const auto rival = [&](void* scratch) {
        using Sort = cub::DeviceRadixSort;
        if (pairs) Sort::SortPairs(scratch, bytes, at(keys), at(their_keys), at(values), at(their_values), count);
        else Sort::SortKeys(scratch, bytes, at(keys), at(their_keys), count);
    };
    rival(nullptr);
    Words scratch(bytes / 4 + 1);
    const float theirs = median_ms([&] { rival(at(scratch)); });

    const bool same = our_keys == their_keys && our_values == their_values;
    std::printf("| 2^%d %s | %d | %.1f | %.1f | %.2fx | %s |\n", power, pairs ? "pairs" : "keys", bits,
                count / ours / 1e6, count / theirs / 1e6, theirs / ours, same ? "yes" : "NO");
    return same;
}

int main() {
    int sms = 0, wrong = 0;
    cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0);
    for (const int power : {24, 28})
        for (const bool pairs : {false, true})
            for (const int bits : {32, 24, 16, 8}) wrong += !compare(power, bits, pairs, sms);
    return wrong;
}
