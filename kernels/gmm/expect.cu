// One fused step of EM: each row's shares in the components, and the sums that the next mixture is made of.
//
// blockIdx.x picks a tile of 64 rows, and blockIdx.y one of its mixtures. In the first phase each lane takes two rows
// and each warp every fourth component, and the shares are stored in shared memory. In the second, each lane takes one
// component and adds up the rows. Every float sum has a fixed order within the tile, and tiles are added as integers,
// so src/workload/gmm/cpu.rs gets the same bits.
#include "density.cuh"
#include "moments.cuh"

constexpr int PITCH = PAIRS + 1;  // Lanes with neighbouring components then read different banks.

struct Leader {
    double log_density = -INFINITY;
    int component = 0;

    __device__ void meet_later(double other_density, int other) {
        if (other_density > log_density) log_density = other_density, component = other;
    }

    __device__ void meet(double other_density, int other) {
        if (other_density == log_density) component = min(component, other);
        meet_later(other_density, other);
    }
};

struct Exchange {
    double2 best[WARPS][PAIRS], totals[WARPS][PAIRS];
    int2 labels[WARPS][PAIRS];
};

// Multiplies a value of one of the tile's rows by that row's weight.
struct Weights {
    const double* of_rows;
    __device__ Weights from(u64 row) const { return {of_rows + row}; }
    __device__ double times(int row, double value) const { return mul(value, of_rows[row]); }
};

struct NoWeights {
    __device__ NoWeights from(u64) const { return {}; }
    __device__ double times(int, double value) const { return value; }
};

// `own` has at least the lane's two rows.
template <typename Rows, typename Own, typename W>
__device__ void expect(const Rows& rows, const Own& own, int count, int panels, const Problem& problem,
                       const Task& task, const double* table, double2* held, u64* cells, int* labels, W weights) {
    __shared__ Exchange exchange;
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    const int components = task.components, record = task.record, kept = min(components, problem.held);
    const bool is_hard = task.is_hard, has_full_factors = task.has_full_factors;
    const auto component = [&](int index) { return Component{table + index * record, panels}; };
    const auto mine = [&](int place) -> double2& { return held[place * PITCH + lane]; };

    Leader first, second;
#pragma unroll 1
    for (int index = warp; index < components; index += WARPS) {
        const double2 found = log_density(own, component(index), has_full_factors);
        if (index < problem.held) mine(index) = found;
        first.meet_later(found.x, index), second.meet_later(found.y, index);
    }
    exchange.best[warp][lane] = {first.log_density, second.log_density};
    exchange.labels[warp][lane] = {first.component, second.component};
    __syncthreads();
#pragma unroll
    for (int other = 0; other < WARPS; other++) {
        first.meet(exchange.best[other][lane].x, exchange.labels[other][lane].x);
        second.meet(exchange.best[other][lane].y, exchange.labels[other][lane].y);
    }

    // A density divided by the row's greatest. Densities that do not fit in shared memory are recomputed.
    const auto soft = [&](double2 found) -> double2 {
        return {exp_of_nonpositive(sub(found.x, first.log_density)),
                exp_of_nonpositive(sub(found.y, second.log_density))};
    };
    const auto hard = [&](int index) -> double2 {
        return {double(index == first.component), double(index == second.component)};
    };
    const auto afresh = [&](int index) {
        return is_hard ? hard(index) : soft(log_density(own, component(index), has_full_factors));
    };
    double2 total = {};
    const auto count_in = [&](double2 found) { total = {add(total.x, found.x), add(total.y, found.y)}; };
    if (is_hard) {
#pragma unroll 1
        for (int index = warp; index < kept; index += WARPS) count_in(mine(index) = hard(index));
    } else {
#pragma unroll 2
        for (int index = warp; index < kept; index += WARPS) count_in(mine(index) = soft(mine(index)));
    }
#pragma unroll 1
    for (int index = kept + warp; index < components; index += WARPS) count_in(afresh(index));
    exchange.totals[warp][lane] = total;
    __syncthreads();
    total = {};
#pragma unroll
    for (const auto& part : exchange.totals) count_in(part[lane]);

    // Work that needs few warps goes to different warps in each block, which spreads it over the schedulers.
    const int turn = (warp + blockIdx.x) % WARPS;
    const bool has_first = 2 * lane < count, has_second = 2 * lane + 1 < count;
    if (turn == WARPS - 1) {
        double likelihood =
            add(has_first ? weights.times(2 * lane, add(first.log_density, log_of_at_least_one(total.x))) : 0,
                has_second ? weights.times(2 * lane + 1, add(second.log_density, log_of_at_least_one(total.y))) : 0);
#pragma unroll
        for (int gap = 16; gap > 0; gap /= 2) likelihood = add(likelihood, __shfl_xor_sync(~0u, likelihood, gap));
        if (lane == 0) task.likelihood_format.add_to(cells, 1, [&](auto commit) { commit(likelihood, 0); });
        if (labels && has_first) labels[2 * lane] = first.component;
        if (labels && has_second) labels[2 * lane + 1] = second.component;
    }
    if (task.moments == NONE) return;

    const double2 scale = {has_first ? weights.times(2 * lane, __drcp_rn(total.x)) : 0,
                           has_second ? weights.times(2 * lane + 1, __drcp_rn(total.y)) : 0};
    const int squares = task.moments == FULL ? panels * (panels + 1) / 2 : panels;
#pragma unroll 1
    for (int start = 0; start < components; start += problem.held) {
        const int present = min(components - start, problem.held), groups = (present + 31) / 32;
        if (start > 0) {
            __syncthreads();
#pragma unroll 1
            for (int place = warp; place < present; place += WARPS) mine(place) = afresh(start + place);
        }
#pragma unroll 4
        for (int place = warp; place < present; place += WARPS)
            mine(place) = {mul(mine(place).x, scale.x), mul(mine(place).y, scale.y)};
        __syncthreads();
#pragma unroll 1
        for (int job = turn; job < groups * squares; job += WARPS) {
            const int place = job % groups * 32 + lane;
            if (place < present)
                add_moments(rows, held + place * PITCH, component(start + place), job / groups, problem.dims, task,
                            cells + LIKELIHOOD_CELLS + start + place);
        }
    }
}

enum class Width { NARROW, STAGED, IN_PLACE };

template <typename T, Width WIDTH, typename W>
__device__ void run(const Problem& problem, const T* rows, const Task* tasks, const double* tables, u64* cells,
                    int* labels, W weights) {
    extern __shared__ double2 dynamic[];
    const u64 offset = (u64)blockIdx.x * ROWS, block = (problem.first_row + offset) / problem.block_rows;
    const u64 row = problem.first_row + offset - block * problem.block_rows;
    const Task& task = tasks[block * gridDim.y + blockIdx.y];
    if (row >= task.rows) return;

    const int count = min(min(task.rows - row, problem.rows - offset), (u64)ROWS);
    const RowsInPlace<T> in_place{rows + offset * problem.dims, problem.dims, count};
    const int panels = WIDTH == Width::NARROW ? 1 : panels_of(problem.dims);
    const auto go = [&](const auto& tile, const auto& own) {
        expect(tile, own, count, panels, problem, task, tables + task.table, dynamic, cells + task.cells,
               labels ? labels + offset : nullptr, weights.from(offset));
    };
    if constexpr (WIDTH == Width::IN_PLACE) {
        go(in_place, in_place);
    } else {
        double2* columns = dynamic + problem.held * PITCH;
#pragma unroll 1
        for (int column = threadIdx.x / 32; column < panels * PANEL; column += WARPS)
            columns[column * PAIRS + threadIdx.x % 32] = in_place(column, threadIdx.x % 32);
        __syncthreads();
        const StagedRows staged{columns};
        const auto mine = [&](int column) { return staged(column, threadIdx.x % 32); };
        if constexpr (WIDTH == Width::NARROW) go(staged, OwnRows{{mine(0), mine(1), mine(2), mine(3)}});
        else go(staged, staged);
    }
}

#define PARAMETERS(T)                                                                                 \
    const Problem problem, const T *__restrict__ rows, const Task *__restrict__ tasks,                \
        const double *__restrict__ tables, u64 *__restrict__ cells, int *__restrict__ labels

#define EXPECT_KERNEL(name, T, WIDTH)                                                                 \
    extern "C" __global__ void __launch_bounds__(THREADS, 4) name(PARAMETERS(T)) {                    \
        run<T, Width::WIDTH>(problem, rows, tasks, tables, cells, labels, NoWeights{});               \
    }                                                                                                 \
    extern "C" __global__ void __launch_bounds__(THREADS, 4)                                          \
        weighted_##name(PARAMETERS(T), const double* __restrict__ weights) {                          \
        run<T, Width::WIDTH>(problem, rows, tasks, tables, cells, labels, Weights{weights});          \
    }

// For rows of up to four columns, for wider ones, and for those too wide for shared memory.
EXPECT_KERNEL(expect_narrow_f32, float, NARROW)
EXPECT_KERNEL(expect_narrow_f64, double, NARROW)
EXPECT_KERNEL(expect_f32, float, STAGED)
EXPECT_KERNEL(expect_f64, double, STAGED)
EXPECT_KERNEL(expect_in_place_f32, float, IN_PLACE)
EXPECT_KERNEL(expect_in_place_f64, double, IN_PLACE)
