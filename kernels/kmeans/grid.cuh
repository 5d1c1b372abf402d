// Finds a row's two least scores in under two instructions a score.
//
// The scores are arranged in a grid with lines of four. Any two scores differ in their line or their column, so the
// runner-up is the second least of the lines' minima or of the columns' minima.
//
// The scores are distances, which sort like their bits, and Hopper takes the minimum of three integers in one
// instruction. Scores that round below zero are misordered only among themselves, and that puts the row in doubt.
#pragma once
#include "leaders.cuh"
#include "tensor.cuh"

// The two least of some bit patterns.
struct __align__(8) Least {
    int best, second;

    __device__ static Least of(int a, int b) { return {min(a, b), max(a, b)}; }

    __device__ Least with(Least other) const {
        return {min(best, other.best), min(min(second, other.second), max(best, other.best))};
    }
};

// What one lane has seen of one row. A line's minimum has the line's number in the bits that `keep` clears.
struct Grid {
    static constexpr int UNSET = 0x7f000000;
    Pack<int, 4> columns = {{UNSET, UNSET, UNSET, UNSET}};
    Least lines = {UNSET, UNSET};

    __device__ void meet(const float (&scores)[RUN], int group, int keep) {
        const int* bits = (const int*)scores;
        const auto line = [&](int i) {
            return with_tag(min(min(min(bits[4 * i], bits[4 * i + 1]), bits[4 * i + 2]), bits[4 * i + 3]), keep,
                            2 * group + i);
        };
        lines = lines.with(Least::of(line(0), line(1)));
#pragma unroll
        for (int i = 0; i < 4; i++) columns.values[i] = min(min(columns.values[i], bits[i]), bits[4 + i]);
    }
};

// Shared memory through which a quad's members exchange their grids. Shuffles would need two selects for each value, on
// the pipe that limits the kernel.
struct GridExchange {
    // The extra place spreads the rows over the banks.
    Pack<int, 4> columns[4][32 + 1];
    Least lines[4][32 + 1];

    // A whole warp calls this. Member m gets the verdict on its quad's row m.
    __device__ Verdict verdict(const Grid (&grids)[4], int keep) {
        __syncwarp();
#pragma unroll
        for (int r = 0; r < 4; r++)
            columns[r][threadIdx.x % 32] = grids[r].columns, lines[r][threadIdx.x % 32] = grids[r].lines;
        __syncwarp();
        Grid seen[4];
#pragma unroll
        for (int m = 0; m < 4; m++) seen[m] = {columns[member()][4 * quad() + m], lines[member()][4 * quad() + m]};

        const auto column = [&](int i) {
            const auto at = [&](int m) { return seen[m].columns.values[i]; };
            return with_tag(min(min(min(at(0), at(1)), at(2)), at(3)), -4, i);
        };
        const Least across = Least::of(column(0), column(1)).with(Least::of(column(2), column(3)));
        const Least down = seen[0].lines.with(seen[1].lines).with(seen[2].lines.with(seen[3].lines));
        int holder = 3;
#pragma unroll
        for (int m = 2; m >= 0; m--) holder = seen[m].lines.best == down.best ? m : holder;
        const u32 line = down.best & ~keep;
        // Clearing the line's number can only lower the runner-up.
        return {__int_as_float(across.best), __int_as_float(min(across.second, down.second & keep)),
                int(line / 2 * GROUP + holder * RUN + line % 2 * 4 + (across.best & 3))};
    }
};
