// Packs the rows of a batch. `Batch` in src/data/batch.rs explains which they are, and is the plain reference.

using u64 = unsigned long long;

// Mirrors `Task` in src/data/on_card/gather.rs.
struct Task {
    u64 draws, period, turn, bundle_rows;
    u64 first, count;  // Of the batch's rows.
    u64 first_row;     // Of the data: the one that `from` points to.
    unsigned row_words, lanes;
};

// As `Draws::below`.
__device__ u64 below(u64 draws, u64 index, u64 end) {
    u64 bits = draws + (index + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return __umul64hi(bits ^ bits >> 31, end);
}

// The data's row that has this index in the batch. The rows of a bundle are a power of two.
__device__ u64 row_of(const Task& task, u64 index) {
    const u64 stratum = index >> __popcll(task.bundle_rows - 1);
    u64 pick = below(task.draws, stratum, task.period) + task.turn;
    pick -= pick >= task.period ? task.period : 0;
    return (stratum * task.period + pick) * task.bundle_rows + (index & (task.bundle_rows - 1));
}

// So many `lanes` share a row, and they are a power of two.
template <typename Word>
__device__ void gather(const Task& task, const Word* from, Word* to) {
    const u64 thread = (u64)blockIdx.x * blockDim.x + threadIdx.x, threads = (u64)gridDim.x * blockDim.x;
    const int shift = __popc(task.lanes - 1);
    for (u64 place = thread >> shift; place < task.count; place += threads >> shift) {
        const Word* const row = from + (row_of(task, task.first + place) - task.first_row) * task.row_words;
#pragma unroll 4
        for (unsigned word = thread & (task.lanes - 1); word < task.row_words; word += task.lanes)
            to[place * task.row_words + word] = row[word];
    }
}

// Named by the bytes of a word.
#define GATHER(name, Word)                                                            \
    extern "C" __global__ void __launch_bounds__(1024)                                \
        name(const Task task, const Word* __restrict__ from, Word* __restrict__ to) { \
        gather(task, from, to);                                                       \
    }

GATHER(gather_1, unsigned char)
GATHER(gather_2, unsigned short)
GATHER(gather_4, unsigned)
GATHER(gather_8, uint2)
GATHER(gather_16, uint4)
