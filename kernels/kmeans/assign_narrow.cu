// Labels rows of up to 32 columns on tensor cores, and adds them to their clusters in the same sweep.
// target: sm_80
//
// Warps work alone, on 32 rows at a time, which they keep in registers. Each value is split into two float16 parts,
// and three of the four products of parts are summed, which is nearly as exact as float32.
#include "grid.cuh"
#include "ledger.cuh"
#include "rule.cuh"
#include "shortlist.cuh"

constexpr int TILE_ROWS = 32;

// A lane's columns of its four rows, as they are stored.
template <typename T, int COLUMNS>
struct Values {
    T of[4][COLUMNS];

    // `mine` is the lane's first value, in a tile of `count` rows.
    __device__ Values(const T* mine, int count, int dims) {
        constexpr int WIDEST = COLUMNS % 4 == 0 ? 4 : COLUMNS % 2 == 0 ? 2 : 1;
        if (dims % WIDEST == 0) load_packs<WIDEST>(mine, count, dims);
        else load_packs<1>(mine, count, dims);
    }

  private:
    template <int WIDTH>
    __device__ void load_packs(const T* mine, int count, int dims) {
#pragma unroll
        for (int r = 0; r < 4; r++, mine += 8 * dims) {
#pragma unroll
            for (int j = 0; j < COLUMNS; j += WIDTH) {
                Pack<T, WIDTH> pack = {};
                if (quad() < count - 8 * r && member() * COLUMNS + j < dims) pack = *(const Pack<T, WIDTH>*)(mine + j);
#pragma unroll
                for (int i = 0; i < WIDTH; i++) of[r][j + i] = pack.values[i];
            }
        }
    }
};

// The same, ready to score. A score is the whole squared distance: |x|^2 - 2 x.c + |c|^2.
template <int COLUMNS>
struct Rows {
    static constexpr int FACTORS = 3 * COLUMNS + 1, STEPS = (FACTORS + 3) / 4;
    uint4 fragments[2][STEPS];
    float length_squared;  // Of the row that this lane owns: member m, the quad's row m.

    // A lane's factors are its columns' high parts, low parts and high parts again, plus one more. For the first three
    // members of a quad, that is the weight of a part of |c|^2. For the last it is |x|^2 rounded up, whose error is the
    // same for every centre. The repeated high parts are in reverse order, since ptxas would otherwise keep one
    // register for both and copy it in every group.
    template <typename T>
    __device__ Rows(const Values<T, COLUMNS>& values, const T* origin, const Problem& problem) {
        constexpr int HIGH_BITS = ~0x1fff;
        const float weight = member() == 0 ? 0x1p14f : member() == 1 ? 0x1p3f : 0x1p-8f;
        float factors[4][4 * STEPS] = {};
#pragma unroll
        for (int r = 0; r < 4; r++) {
            float squares = 0;
#pragma unroll
            for (int j = 0; j < COLUMNS; j++) {
                const float value = screened(values.of[r][j], origin[j], problem);
                const float high = __int_as_float(__float_as_int(value) & HIGH_BITS);
                factors[r][j] = factors[r][3 * COLUMNS - 1 - j] = high, factors[r][COLUMNS + j] = value - high;
                squares += value * value;
            }
            squares = quad_sum(squares);
            factors[r][3 * COLUMNS] = member() == 3 ? squares * 0x1.004p-11f : weight;
            if (r == 0 || member() == r) length_squared = squares;
        }
#pragma unroll
        for (int i = 0; i < 2 * STEPS; i++)
            fragments[i % 2][i / 2] = row_fragment(factors[i % 2 * 2] + i / 2 * 4, factors[i % 2 * 2 + 1] + i / 2 * 4);
    }

    // Calls `meet(scores, group)` for each group of centres. AHEAD steps of the next group are prefetched, since a
    // large table is not in L1 and all warps would stall on it together.
    template <int AHEAD, typename Meet>
    __device__ void sweep(TableCursor table, int groups, Meet meet) const {
        CentreFragments early[STEPS];
#pragma unroll
        for (int step = 0; step != AHEAD; step++) early[step] = table.load(step);
        int group = 0;
#pragma unroll 1
        do {
            float scores[4][RUN] = {};
#pragma unroll
            for (int step = 0; step < STEPS; step++) {
                const auto centres = step < AHEAD ? early[step] : table.load(step);
#pragma unroll
                for (int band = 0; band < 2; band++) {
                    auto &upper = scores[2 * band], &lower = scores[2 * band + 1];
                    if (FACTORS - 4 * step <= 2) score_step<true>(upper, lower, fragments[band][step], centres);
                    else score_step(upper, lower, fragments[band][step], centres);
                }
            }
#pragma unroll
            for (int step = 0; step != AHEAD; step++)
                if (group < groups - 1) early[step] = table.load(STEPS + step);
            meet(scores, group);
            table = table + STEPS;
        } while (group++ < groups - 1);
    }
};

// The exact rule's label for this lane's row, unless its `limit` is minus infinity.
template <typename T, int COLUMNS>
__device__ int look_again(const Rows<COLUMNS>& tile, const T* rows, float limit, ShortlistMemory<TILE_ROWS>& memory,
                          const Problem& problem, const Buffers<T>& buffers) {
    __syncwarp();
    Shortlist shortlist(memory, problem.clusters, LaneByLane<T>{rows, buffers.centres, problem.dims});
    float limits[4];
#pragma unroll
    for (int r = 0; r < 4; r++) limits[r] = __shfl_sync(WHOLE_WARP, limit, r, 4);
    u32 doubted = 0;
#pragma unroll
    for (int r = 0; r < 4; r++) doubted |= limits[r] == -INFINITY ? 0 : 0xffu << r * RUN;
    tile.template sweep<0>(TableCursor(buffers.table), problem.groups, [&](const auto& scores, int group) {
        shortlist.offer(shortlist.template within<4>(scores, limits) & doubted, 0, group);
    });
    shortlist.close();
    return memory.label[quad() + 8 * member()];
}

union WarpMemory {
    GridExchange grids;
    ShortlistMemory<TILE_ROWS> shortlist;
};

template <typename T, int COLUMNS>
__device__ void assign(const Problem& problem, const Buffers<T>& buffers) {
    extern __shared__ float4 dynamic[];
    const int warp = __shfl_sync(WHOLE_WARP, threadIdx.x / 32, 0), warps = blockDim.x / 32;
    WarpMemory& memory = ((WarpMemory*)dynamic)[warp];
    Ledger<T, 4> ledger(problem, buffers, (WarpMemory*)dynamic + warps);

    const int dims = problem.dims, own = quad() + 8 * member();
    T origin[COLUMNS];
#pragma unroll
    for (int j = 0; j < COLUMNS; j++)
        origin[j] = member() * COLUMNS + j < dims ? buffers.origin[member() * COLUMNS + j] : 0;

    const u32 stride = gridDim.x * warps * TILE_ROWS;
    u64 start = (warp * gridDim.x + blockIdx.x) * TILE_ROWS;
    const T* mine = buffers.rows + (start + quad()) * dims + member() * COLUMNS;
    for (; start < problem.rows; start += stride, mine += stride * dims) {
        const int count = min(problem.rows - start, (u64)TILE_ROWS), recalled = ledger.recall(own < count, start + own);
        const Rows<COLUMNS> tile(Values<T, COLUMNS>(mine, count, dims), origin, problem);

        Grid grids[4];
        constexpr int AHEAD = COLUMNS <= 5 ? Rows<COLUMNS>::STEPS : 1;  // As the registers allow.
        tile.template sweep<AHEAD>(TableCursor(buffers.table), problem.groups, [&](const auto& scores, int group) {
#pragma unroll
            for (int r = 0; r < 4; r++) grids[r].meet(scores[r], group, problem.keep);
        });

        Verdict verdict = memory.grids.verdict(grids, problem.keep);
        const float leeway = margin(problem.tolerance, verdict.best, tile.length_squared);
        const bool in_doubt = own < count && !verdict.is_clear(leeway);
        if (__any_sync(WHOLE_WARP, in_doubt)) {
            const float limit = in_doubt ? fmaxf(verdict.best, 0) + leeway : -INFINITY;
            const int label = look_again(tile, buffers.rows + start * dims, limit, memory.shortlist, problem, buffers);
            if (in_doubt) verdict.label = label;
        }
        ledger.record(own < count, start + own, recalled, verdict.label);
        if (ledger.is_due()) ledger.apply();
    }
    ledger.close();
}

// Named by the most columns that they take. Each has as many threads as its registers allow.
ASSIGN_KERNEL(assign_f32_4, 640, 1, float, 1)
ASSIGN_KERNEL(assign_f32_8, 512, 1, float, 2)
ASSIGN_KERNEL(assign_f32_12, 512, 1, float, 3)
ASSIGN_KERNEL(assign_f32_20, 384, 1, float, 5)
ASSIGN_KERNEL(assign_f32_32, 384, 1, float, 8)
ASSIGN_KERNEL(assign_f64_4, 640, 1, double, 1)
ASSIGN_KERNEL(assign_f64_12, 512, 1, double, 3)
ASSIGN_KERNEL(assign_f64_32, 384, 1, double, 8)
