// Labels rows of many columns on tensor cores, and adds them to their clusters in the same sweep.
// target: sm_80
//
// A block rounds a tile of rows to float16 in shared memory. Each of its warps scores the whole tile against its
// own groups of centres, which it reads straight from L2. Float16 leaves a few rows in a hundred in doubt.
// Those wait until they fill a tile of their own, which is then scored again for a shortlist.
#include "leaders.cuh"
#include "ledger.cuh"
#include "shortlist.cuh"
#include "wide_tile.cuh"

constexpr int SLICE = 16;  // Columns whose squares a warp computes together in the second look.

template <int ROWS, int WARPS>
struct __align__(16) BlockMemory {
    // The rows in doubt: a stack, of which a tile is taken from the top.
    u64 doubted[2 * ROWS];
    float limits[2 * ROWS];
    int doubts;
    RowFacts<ROWS> facts;
    union {
        Ballots<WARPS, ROWS> ballots;
        double squares[WARPS][32][SLICE + 1];
    };
    ShortlistMemory<ROWS> shortlists[WARPS];
};

// Merges a quad's verdicts on four rows. Member m leaves with row m's.
__device__ inline Verdict merge_quad(const Leaders<RUN>* rows) {
    return trade(trade(rows[0].verdict(), rows[1].verdict(), 1), trade(rows[2].verdict(), rows[3].verdict(), 1), 2);
}

// Gives thread i the verdict on row i of the tile.
template <typename T, int BANDS, int WARPS>
__device__ Verdict look(const Tile<T, BANDS, WARPS>& tile, BlockMemory<16 * BANDS, WARPS>& memory) {
    constexpr int OWN = 2 * BANDS;
    Leaders<RUN> leaders[OWN];
    tile.sweep([&](const auto& scores, int group) {
#pragma unroll
        for (int r = 0; r < OWN; r++) leaders[r].meet(scores[r], group * GROUP + member() * RUN);
    });
#pragma unroll
    for (int r = 0; r < OWN; r += 4) {
        const Verdict verdict = merge_quad(leaders + r);
        memory.ballots.cast(8 * (r + member()) + quad(), verdict);
    }
    __syncthreads();
    return memory.ballots.count(threadIdx.x % tile.ROWS);
}

// Gives lane i the rule's distance for pair i. Lanes load along the rows, which coalesces, and then sum their own pair.
template <typename T>
__device__ double measure_pairs(const Pair* pairs, int count, const u64* row_numbers, double (&squares)[32][SLICE + 1],
                                const Problem& problem, const Buffers<T>& buffers) {
    constexpr int TURNS = SLICE;
    const int lane = threadIdx.x % 32;
    const T* rows[TURNS];
    u32 centres[TURNS];
#pragma unroll
    for (int i = 0; i < TURNS; i++) {
        const Pair pair = pairs[min(i * (32 / SLICE) + lane / SLICE, count - 1)];
        rows[i] = buffers.rows + row_numbers[pair.row] * problem.dims, centres[i] = pair.centre * problem.dims;
    }
    double sum = 0;
#pragma unroll 1
    for (int first = 0; first < problem.dims; first += SLICE) {
        const int column = min(first + lane % SLICE, problem.dims - 1);
        double found[TURNS];
#pragma unroll
        for (int i = 0; i < TURNS; i++) found[i] = squared_gap(rows[i][column], buffers.centres[centres[i] + column]);
#pragma unroll
        for (int i = 0; i < TURNS; i++) squares[i * (32 / SLICE) + lane / SLICE][lane % SLICE] = found[i];
        __syncwarp();
#pragma unroll
        for (int j = 0; j < SLICE; j++)
            if (first + j < problem.dims) sum = __dadd_rn(sum, squares[lane][j]);
        __syncwarp();
    }
    return sum;
}

// Gives thread i the rule's label for row i of the tile, which holds `count` rows in doubt from `base` on.
template <typename T, int BANDS, int WARPS>
__device__ int look_again(const Tile<T, BANDS, WARPS>& tile, int base, int count,
                          BlockMemory<16 * BANDS, WARPS>& memory, const Problem& problem, const Buffers<T>& buffers) {
    constexpr int AT_ONCE = 4, WORDS = 2 * BANDS / AT_ONCE;
    const int warp = threadIdx.x / 32;
    auto measure = [&](const Pair* pairs, int pair_count) {
        return measure_pairs(pairs, pair_count, memory.doubted + base, memory.squares[warp], problem, buffers);
    };
    Shortlist shortlist(memory.shortlists[warp], problem.clusters, measure);
    tile.sweep([&](const auto& scores, int group) {
        u32 words[WORDS];
#pragma unroll
        for (int word = 0; word < WORDS; word++) {
            float limits[AT_ONCE];
            u32 present = 0;
#pragma unroll
            for (int r = 0; r < AT_ONCE; r++) {
                const int row = 8 * (word * AT_ONCE + r) + quad();
                limits[r] = memory.limits[base + min(row, count - 1)];
                present |= row < count ? 0xffu << r * RUN : 0;
            }
            words[word] = shortlist.template within<AT_ONCE>(scores + word * AT_ONCE, limits) & present;
        }
#pragma unroll 1
        for (int word = 0; word < WORDS; word++) {
            shortlist.offer(words[0], 8 * word * AT_ONCE, group);
            // Shifting, since an index that varies would move the words out of their registers.
#pragma unroll
            for (int i = 1; i < WORDS; i++) words[i - 1] = words[i];
        }
    });
    shortlist.close();
    __syncthreads();

    const int row = threadIdx.x % tile.ROWS;
    u64 least = ~0ull;
    int label = 0;
    for (const auto& found : memory.shortlists)
        if (found.least[row] < least || (found.least[row] == least && found.label[row] < label))
            least = found.least[row], label = found.label[row];
    return label;
}

template <typename T, int BANDS, int WARPS>
__device__ void assign(const Problem& problem, const Buffers<T>& buffers) {
    constexpr int ROWS = 16 * BANDS;
    extern __shared__ float4 dynamic[];
    auto& memory = *(BlockMemory<ROWS, WARPS>*)dynamic;
    static_assert(sizeof memory == 16 + 36 * ROWS + WARPS * (4864 + 12 * ROWS), "as kernels.rs counts it");
    const auto fragments = (uint4*)(&memory + 1);
    const int thread = threadIdx.x;
    if (thread == 0) memory.doubts = 0;
    const Tile<T, BANDS, WARPS> tile(problem, buffers, memory.facts, fragments);
    Ledger<T, 8> ledger(problem, buffers, fragments + (problem.dims + 15) / 16 * BANDS * 32);

    const u64 stride = (u64)gridDim.x * ROWS;
    int doubts = 0;
    for (u64 start = (u64)blockIdx.x * ROWS; start < problem.rows; start += stride) {
        // A fresh tile, then the rows in doubt if they fill one or if no more will come.
        bool again = false;
        do {
            const int count = again ? min(doubts, ROWS) : min(problem.rows - start, (u64)ROWS), base = doubts - count;
            const auto row_at = [&](int place) {
                return again ? memory.doubted[base + min(place, count - 1)] : start + min(place, count - 1);
            };
            tile.load(row_at);
            __syncthreads();

            bool settled = thread < count;
            int label;
            if (again) {
                label = look_again(tile, base, count, memory, problem, buffers);
                if (thread == 0) memory.doubts = base;
            } else {
                tile.prefetch(start + stride);
                const Verdict verdict = look(tile, memory);
                const float leeway = tile.margin(thread % ROWS, verdict.best, verdict.label);
                label = verdict.label;
                if (settled && !verdict.is_clear(leeway)) {
                    const int place = atomicAdd(&memory.doubts, 1);
                    memory.doubted[place] = start + thread, memory.limits[place] = verdict.best + leeway;
                    settled = false;
                }
            }
            const u64 row = row_at(thread);
            ledger.record(settled, row, ledger.recall(settled, row), label);
            if (__syncthreads_or(ledger.is_due())) ledger.prefetch(), ledger.apply();
            doubts = memory.doubts;
            again = doubts >= (start + stride < problem.rows ? ROWS : 1);
        } while (again);
    }
    ledger.close();
}

// Named by the rows of a tile. Where a multiprocessor has room for one block only, that has twice the warps.
ASSIGN_KERNEL(assign_f32_128, 128, 2, float, 8, 4)
ASSIGN_KERNEL(assign_f32_96, 256, 1, float, 6, 8)
ASSIGN_KERNEL(assign_f32_64, 256, 1, float, 4, 8)
ASSIGN_KERNEL(assign_f32_32, 128, 2, float, 2, 4)
ASSIGN_KERNEL(assign_f64_128, 128, 2, double, 8, 4)
ASSIGN_KERNEL(assign_f64_32, 128, 2, double, 2, 4)
