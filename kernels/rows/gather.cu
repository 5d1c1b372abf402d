// Packs the rows of a batch. `Batch` in src/data/batch.rs explains which they are, and is the plain reference.

using u64 = unsigned long long;

// Mirrors `Task` in src/data/on_card/gather.rs.
struct Task {
    u64 draws, period, turn, bundle_rows, strata_a_draw;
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

// So many `lanes` share a row. They, the rows of a bundle and the strata of a draw are powers of two.
template <typename Word>
__device__ void gather(const Task& task, const Word* from, Word* to) {
    const u64 thread = (u64)blockIdx.x * blockDim.x + threadIdx.x, place = thread >> __popc(task.lanes - 1);
    if (place >= task.count) return;
    const u64 index = task.first + place, stratum = index >> __popcll(task.bundle_rows - 1);
    u64 pick = below(task.draws, stratum >> __popcll(task.strata_a_draw - 1), task.period) + task.turn;
    pick -= pick >= task.period ? task.period : 0;
    const u64 row = (stratum * task.period + pick) * task.bundle_rows + (index & (task.bundle_rows - 1));
    from += (row - task.first_row) * task.row_words, to += place * task.row_words;
#pragma unroll 4
    for (unsigned word = thread & (task.lanes - 1); word < task.row_words; word += task.lanes) to[word] = from[word];
}

// Named by the bytes of a word.
#define GATHER(name, Word)                                                                                   \
    extern "C" __global__ void name(const Task task, const Word* __restrict__ from, Word* __restrict__ to) { \
        gather(task, from, to);                                                                              \
    }

GATHER(gather_1, unsigned char)
GATHER(gather_2, unsigned short)
GATHER(gather_4, unsigned)
GATHER(gather_8, uint2)
GATHER(gather_16, uint4)
