// Labels rows of any width against a few hundred centres at most, and adds them to their clusters in the same sweep.
// target: sm_80
//
// Warps work alone, on 16 rows at a time, which pass through their registers a step at a time. With so few centres the
// tensor cores have time for three products of two float16 parts, which leaves few rows in doubt even where centres
// crowd together. Each step is summed afresh, so the tensor cores' rounding does not grow with the width.
#include "leaders.cuh"
#include "ledger.cuh"
#include "shortlist.cuh"
#include "steps.cuh"

constexpr int TILE_ROWS = 16;

// A lane's two rows, and their scores against GROUPS groups of centres at a time. A score is |c|^2 - 2 x.c.
template <typename T, int GROUPS>
struct Tile {
    const T* rows[2];
    float scores[GROUPS][2][RUN], length_squared[2];

    // The table has a step of high parts and then one of low parts, and `groups` is a multiple of GROUPS.
    __device__ void score(int first_group, int groups, const Problem& problem, const Buffers<T>& buffers) {
        constexpr int IN_FLIGHT = 16 / sizeof(T);
        const int steps = (problem.dims + 15) / 16;
        const TableCursor table = TableCursor(buffers.table) + first_group * 2 * steps;
        memset(scores, 0, sizeof scores), memset(length_squared, 0, sizeof length_squared);
#pragma unroll 1
        for (int first = 0; first < steps; first += IN_FLIGHT) {
            Pack<T, 4> stored[IN_FLIGHT][2];
            if (problem.dims % 4 == 0) load_steps<4>(stored, rows, first, problem.dims);
            else load_steps<1>(stored, rows, first, problem.dims);
#pragma unroll
            for (int i = 0; i < IN_FLIGHT; i++) {
                if (first + i >= steps) break;
                float rest[2][4];
                const Pack<T, 4> origin = columns_of<1>(buffers.origin, first + i, problem.dims);
                const uint4 high = round_step(stored[i], origin, problem, length_squared, rest);
                const uint4 low = row_fragment(rest[0], rest[1]);
#pragma unroll
                for (int group = 0; group < GROUPS; group++)
                    add_step(scores[group], high, low, table + 2 * (group * steps + first + i));
            }
        }
        const auto* norms = (const Pack<float, RUN>*)(buffers.table + (size_t)groups * 2 * steps * STEP_WORDS);
#pragma unroll
        for (int group = 0; group < GROUPS; group++) {
            const auto norm = norms[(first_group + group) * 4 + member()];
#pragma unroll
            for (int i = 0; i < 2 * RUN; i++) scores[group][i / RUN][i % RUN] += norm.values[i % RUN];
        }
    }

  private:
    // The small products go first, while the sum is small.
    __device__ static void add_step(float (&sums)[2][RUN], uint4 high, uint4 low, TableCursor table) {
        const CentreFragments their_high = table.load(0), their_low = table.load(1);
        float step[2][RUN] = {};
        score_step(step[0], step[1], low, their_high);
        score_step(step[0], step[1], high, their_low);
        score_step(step[0], step[1], high, their_high);
#pragma unroll
        for (int i = 0; i < 2 * RUN; i++) sums[i / RUN][i % RUN] += step[i / RUN][i % RUN];
    }
};

// Gives the rows in doubt the exact rule's label. Members 0 and 1 of a quad own its two rows. `tile` still holds the
// last scores.
template <typename T, int GROUPS>
__device__ int look_again(Tile<T, GROUPS>& tile, const T* rows, int groups, bool in_doubt, float limit,
                          ShortlistMemory<TILE_ROWS>& memory, const Problem& problem, const Buffers<T>& buffers) {
    __syncwarp();
    Shortlist shortlist(memory, problem.clusters, LaneByLane<T>{rows, buffers.centres, problem.dims});
    const float limits[2] = {__shfl_sync(WHOLE_WARP, limit, 0, 4), __shfl_sync(WHOLE_WARP, limit, 1, 4)};
    const u32 doubts = __ballot_sync(WHOLE_WARP, in_doubt) >> 4 * quad();
    const u32 doubted = (doubts & 1 ? 0xff : 0) | (doubts & 2 ? 0xff00 : 0);
#pragma unroll 1
    for (int first = groups - GROUPS; first >= 0; first -= GROUPS) {
        if (first < groups - GROUPS) tile.score(first, groups, problem, buffers);
        u64 marks = 0;
#pragma unroll
        for (int group = 0; group < GROUPS; group++)
            marks |= u64{shortlist.template within<2>(tile.scores[group], limits)} << 2 * RUN * group;
#pragma unroll 1
        for (int group = first; group < first + GROUPS; group++, marks >>= 2 * RUN)
            shortlist.offer(marks & doubted, 0, group);
    }
    shortlist.close();
    return memory.label[quad() + member() % 2 * 8];
}

template <typename T, int GROUPS>
__device__ void assign(const Problem& problem, const Buffers<T>& buffers) {
    extern __shared__ float4 dynamic[];
    const int warp = __shfl_sync(WHOLE_WARP, threadIdx.x / 32, 0), warps = blockDim.x / 32;
    const auto shortlists = (ShortlistMemory<TILE_ROWS>*)dynamic;
    Ledger<T, 8> ledger(problem, buffers, shortlists + warps);

    const int groups = (problem.clusters + GROUPS * GROUP - 1) / (GROUPS * GROUP) * GROUPS, own = quad() + 8 * member();
    const u32 stride = gridDim.x * warps * TILE_ROWS;
    for (u64 start = (warp * gridDim.x + blockIdx.x) * TILE_ROWS; start < problem.rows; start += stride) {
        const int count = min(problem.rows - start, (u64)TILE_ROWS), recalled = ledger.recall(own < count, start + own);
        const T* rows = buffers.rows + start * problem.dims;
        Tile<T, GROUPS> tile;
#pragma unroll
        for (int r = 0; r < 2; r++) tile.rows[r] = rows + min(quad() + 8 * r, count - 1) * problem.dims;

        Leaders<RUN> leaders[2];
        int first = 0;
#pragma unroll 1
        do {
            tile.score(first, groups, problem, buffers);
#pragma unroll
            for (int i = 0; i < 2 * GROUPS; i++)
                leaders[i % 2].meet(tile.scores[i / 2][i % 2], (first + i / 2) * GROUP + member() * RUN);
        } while ((first += GROUPS) < groups);

        const Verdict half = trade(leaders[0].verdict(), leaders[1].verdict(), 1);
        Verdict verdict = trade(half, half, 2);
        const float upper = quad_sum(tile.length_squared[0]), lower = quad_sum(tile.length_squared[1]);
        const float leeway = margin(problem.tolerance, verdict.best, member() % 2 ? lower : upper);
        const bool in_doubt = own < count && !verdict.is_clear(leeway);
        if (__any_sync(WHOLE_WARP, in_doubt)) {
            const int label =
                look_again(tile, rows, groups, in_doubt, verdict.best + leeway, shortlists[warp], problem, buffers);
            if (in_doubt) verdict.label = label;
        }
        ledger.record(own < count, start + own, recalled, verdict.label);
        if (ledger.is_due()) ledger.prefetch(), ledger.apply();
    }
    ledger.close();
}

// Named by the centres that they score at a time.
ASSIGN_KERNEL(assign_f32_32, 512, 1, float, 1)
ASSIGN_KERNEL(assign_f32_128, 384, 1, float, 4)
ASSIGN_KERNEL(assign_f64_32, 512, 1, double, 1)
ASSIGN_KERNEL(assign_f64_128, 384, 1, double, 4)
