// A block's tile of wide rows, rounded to float16 in shared memory, and its product with the centres.
#pragma once
#include "steps.cuh"

constexpr int AHEAD = 4;  // Steps of centres in flight from L2. The table pads a group to a multiple of it.

// An even number of BANDS of 16 rows, as fragments in shared memory.
template <typename T, int BANDS, int WARPS>
class Tile {
  public:
    static constexpr int ROWS = 16 * BANDS;

    __device__ Tile(const Problem& problem, const Buffers<T>& buffers, uint4* fragments)
        : problem(problem),
          buffers(buffers),
          fragments(fragments + threadIdx.x % 32),
          steps((problem.dims + 15) / 16) {}

    // `row_at` gives the data's row for each of the tile's. `memory` gets each row's length and loss.
    template <typename RowAt, typename Memory>
    __device__ void load(RowAt row_at, Memory& memory) const {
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
                if (member() == 0)
                    memory.length_squared[upper + 8 * i] = lengths[i], memory.lost_squared[upper + 8 * i] = lost[i];
            }
        }
    }

    // Asks for the tile that starts at this row, but for no more than L2 can keep for every block.
    __device__ void prefetch(u64 start) const {
        if (start + ROWS > problem.rows) return;
        prefetch_lines(buffers.rows + start * problem.dims, min(ROWS * problem.dims * (int)sizeof(T), 64 * 1024),
                       threadIdx.x, 32 * WARPS);
    }

    // Calls `meet(scores, group)` for each of this warp's groups. A score is |c|^2 - 2 x.c.
    template <typename Meet>
    __device__ void sweep(Meet meet) const {
        const int groups = (problem.clusters + GROUP - 1) / GROUP, padded = (steps + AHEAD - 1) / AHEAD * AHEAD;
        const float4* norms = buffers.table + (size_t)groups * padded * STEP_WORDS;
        const auto start_of = [&](int group) { return TableCursor(buffers.table) + min(group, groups - 1) * padded; };
        int group = __shfl_sync(WHOLE_WARP, threadIdx.x / 32, 0);
        CentreFragments centres[AHEAD];
#pragma unroll
        for (int i = 0; i < AHEAD; i++) centres[i] = start_of(group).load(i);

#pragma unroll 1
        for (; group < groups; group += WARPS) {
            const auto norm = ((const Pack<float, RUN>*)norms)[group * 4 + member()];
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
            // Added last, so that the products hide its load.
#pragma unroll
            for (int i = 0; i < 2 * BANDS * RUN; i++) scores[i / RUN][i % RUN] += norm.values[i % RUN];
            meet(scores, group);
        }
    }

  private:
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
    uint4* fragments;
    int steps;
};
