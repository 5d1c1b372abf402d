// A block's tile of wide rows, rounded to float16 in shared memory, and its product with the centres.
#pragma once
#include "discount.cuh"
#include "steps.cuh"

constexpr int AHEAD = 4;  // Steps of centres in flight from L2. The table pads a group to a multiple of it.

// Per-row data of a tile, other than the rows' values.
template <int ROWS>
struct RowFacts {
    float length_squared[ROWS], lost_squared[ROWS];
    // For each quad and each of its rows: 1 minus the rate of that row's discount.
    Pack<float, ROWS / 8> kept[8];
};

// An even number of BANDS of 16 rows, as fragments in shared memory.
template <typename T, int BANDS, int WARPS>
class Tile {
  public:
    static constexpr int ROWS = 16 * BANDS;

    __device__ Tile(const Problem& problem, const Buffers<T>& buffers, RowFacts<ROWS>& facts, uint4* fragments)
        : problem(problem),
          buffers(buffers),
          facts(facts),
          fragments(fragments + threadIdx.x % 32),
          steps((problem.dims + 15) / 16) {}

    // `row_at` gives the data's row for each of the tile's.
    template <typename RowAt>
    __device__ void load(RowAt row_at) const {
        for (int band = threadIdx.x / 32; band < BANDS; band += WARPS) {
            const int upper = 16 * band + quad();
            const T* rows[2] = {buffers.rows + row_at(upper) * problem.dims,
                                buffers.rows + row_at(upper + 8) * problem.dims};
            float lengths[2] = {}, lost[2] = {};
            if (problem.dims % 4 == 0) load_band<4>(band, rows, lengths, lost);
            else load_band<1>(band, rows, lengths, lost);
#pragma unroll
            for (int i = 0; i < 2; i++) {
                lengths[i] = quad_sum(lengths[i]), lost[i] = quad_sum(lost[i]);
                if (member() != 0) continue;
                facts.length_squared[upper + 8 * i] = lengths[i], facts.lost_squared[upper + 8 * i] = lost[i];
                facts.kept[quad()].values[2 * band + i] = 1 - discount(upper + 8 * i).rate;
            }
        }
    }

    // The rule's choice for this row scores at most this much above the best.
    __device__ float margin(int row, float best, int label) const {
        return discount(row).margin(problem.tolerance, best, norms()[label]);
    }

    // Prefetches the tile that starts at this row, or as much of it as L2 can hold for every block.
    __device__ void prefetch(u64 start) const {
        if (start + ROWS > problem.rows) return;
        prefetch_lines(buffers.rows + start * problem.dims, min(ROWS * problem.dims * (int)sizeof(T), 64 * 1024),
                       threadIdx.x, 32 * WARPS);
    }

    // Calls `meet(scores, group)` for each of this warp's groups. A score is |c|^2 - 2 x.c, discounted.
    template <typename Meet>
    __device__ void sweep(Meet meet) const {
        const int groups = group_count(), padded = padded_steps();
        const auto start_of = [&](int group) { return TableCursor(buffers.table) + min(group, groups - 1) * padded; };
        int group = __shfl_sync(WHOLE_WARP, threadIdx.x / 32, 0);
        CentreFragments centres[AHEAD];
#pragma unroll
        for (int i = 0; i < AHEAD; i++) centres[i] = start_of(group).load(i);

#pragma unroll 1
        for (; group < groups; group += WARPS) {
            const auto norm = ((const Pack<float, RUN>*)norms())[group * 4 + member()];
            float scores[2 * BANDS][RUN] = {};
            int first = 0;
#pragma unroll 1
            do {
                const TableCursor next =
                    first + AHEAD < steps ? start_of(group) + (first + AHEAD) : start_of(group + WARPS);
#pragma unroll
                for (int i = 0; i < AHEAD; i++) {
                    if (i == 0 || first + i < steps) {
#pragma unroll
                        for (int band = 0; band < BANDS; band++)
                            score_step(scores[2 * band], scores[2 * band + 1], fragment(first + i, band), centres[i]);
                    }
                    centres[i] = next.load(i);
                }
            } while ((first += AHEAD) < steps);
            // Added last, so that the products hide the latency of its load.
            const auto& kept = facts.kept[quad()].values;
#pragma unroll
            for (int i = 0; i < 2 * BANDS * RUN; i++) scores[i / RUN][i % RUN] += kept[i / RUN] * norm.values[i % RUN];
            meet(scores, group);
        }
    }

  private:
    __device__ int group_count() const { return (problem.clusters + GROUP - 1) / GROUP; }
    __device__ int padded_steps() const { return (steps + AHEAD - 1) / AHEAD * AHEAD; }

    // The values of |c|^2 follow the table, and a typical centre's length follows them.
    __device__ const float* norms() const {
        return (const float*)(buffers.table + (size_t)group_count() * padded_steps() * STEP_WORDS);
    }

    __device__ Discount discount(int row) const {
        return {problem.tolerance, norms()[group_count() * GROUP], facts.length_squared[row], facts.lost_squared[row]};
    }

    __device__ uint4& fragment(int step, int band) const { return fragments[(step * BANDS + band) * 32]; }

    template <int WIDTH>
    __device__ void load_band(int band, const T* (&rows)[2], float (&lengths)[2], float (&lost)[2]) const {
        constexpr int IN_FLIGHT = (WIDTH == 4 ? 32 : 16) / sizeof(T);
#pragma unroll 1
        for (int first = 0; first < steps; first += IN_FLIGHT) {
            Pack<T, 4> stored[IN_FLIGHT][2];
            load_steps<WIDTH>(stored, rows, first, problem.dims);
#pragma unroll
            for (int i = 0; i < IN_FLIGHT; i++) {
                float rest[2][4];
                const Pack<T, 4> origin = columns_of<WIDTH>(buffers.origin, first + i, problem.dims);
                const uint4 rounded = round_step(stored[i], origin, problem, lengths, rest);
#pragma unroll
                for (int j = 0; j < 8; j++) lost[j / 4] += rest[j / 4][j % 4] * rest[j / 4][j % 4];
                if (first + i < steps) fragment(first + i, band) = rounded;
            }
        }
    }

    const Problem& problem;
    const Buffers<T>& buffers;
    RowFacts<ROWS>& facts;
    uint4* fragments;
    int steps;
};
