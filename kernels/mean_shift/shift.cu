// Each seed repeatedly moves to the mean of the points within a bandwidth, until it converges.
//
// Offsets are added as integers, so the order of the points cannot change a bit.
#include "grid.cuh"

constexpr u32 WHOLE_WARP = ~0u;
constexpr int PITCH = 33;  // A column's sums, one for each lane, and one word that keeps the banks apart.
constexpr double ROUNDER = 0x1.8p52;
constexpr double RESTING = 1e-6;  // A squared move, in bandwidths.
constexpr u32 WIDE_THREADS = 512;
constexpr u32 NO_POINT = ~0u;

// The points of the 27 cells around a centre, laid end to end so that no lane idles on a short cell.
class Neighbourhood {
  public:
    __device__ Neighbourhood(const Grid& grid, const double* centre) {
        const u32 lane = threadIdx.x % 32, steps[AXES] = {lane % 3, lane / 3 % 3, lane / 9};
        u32 cell[AXES];
        bool is_own = lane < 27;
#pragma unroll
        for (int axis = 0; axis < AXES; axis++) {
            cell[axis] = grid.cell_of(centre[grid.frame.columns[axis]]) - 1 + steps[axis];
            is_own &= steps[axis] < grid.frame.cells[axis];
        }
        const uint2 points = is_own ? grid.points_in(cell[0], cell[1], cell[2]) : uint2{};
        end = points.y - points.x;
#pragma unroll
        for (int gap = 1; gap < 32; gap *= 2) {
            const u32 before = __shfl_up_sync(WHOLE_WARP, end, gap);
            if (lane >= gap) end += before;
        }
        to_point = points.y - end, size = __shfl_sync(WHOLE_WARP, end, 31);
    }

    __device__ u32 point_at(u32 place) const {
        int owner = 0;
#pragma unroll
        for (int gap = 16; gap > 0; gap /= 2)
            if (__shfl_sync(WHOLE_WARP, end, owner + gap - 1) <= place) owner += gap;
        return place + __shfl_sync(WHOLE_WARP, to_point, owner);
    }

    u32 size;

  private:
    u32 end, to_point;  // Of this lane's cell.
};

// A value's offset from the integer below the centre, in fixed point.
__device__ i64 fixed_offset(double value, double corner, double scale) {
    return __double_as_longlong(fma(__dsub_rn(value, corner), scale, ROUNDER)) - __double_as_longlong(ROUNDER);
}

__device__ double mean_of(i64 offsets, u32 count, double corner, double scale) {
    return __dadd_rn(corner, __ddiv_rn(offsets, __dmul_rn(count, scale)));
}

__device__ bool is_resting(const double* moved, u32 dims) {
    double squared = 0;
#pragma unroll 1
    for (u32 column = 0; column < dims; column++) squared = __dadd_rn(squared, __dmul_rn(moved[column], moved[column]));
    return squared <= RESTING;
}

// For few columns. A warp takes a seed, and each lane keeps its own sums in shared memory.
extern "C" __global__ void shift(const Frame frame, u64 seed_count, u32 most_moves, double scale,
                                 const double* __restrict__ seeds, const u32* __restrict__ starts,
                                 const double* __restrict__ values, double* __restrict__ modes,
                                 uint2* __restrict__ tallies) {
    extern __shared__ i64 dynamic[];
    const u32 lane = threadIdx.x % 32, warp = threadIdx.x / 32, dims = frame.dims;
    const u64 seed = (u64)blockIdx.x * (blockDim.x / 32) + warp;
    if (seed >= seed_count) return;
    i64* sums = dynamic + warp * dims * (PITCH + 3);
    double *centre = (double*)sums + dims * PITCH, *corner = centre + dims, *moved = corner + dims;
    const Grid grid{frame, starts, values};
    for (u32 column = lane; column < dims; column += 32) centre[column] = seeds[seed * dims + column];

    u32 count, moves = 0;
    for (bool rests = false; !rests;) {
        for (u32 column = lane; column < dims; column += 32) corner[column] = floor(centre[column]);
#pragma unroll 1
        for (u32 column = 0; column < dims; column++) sums[column * PITCH + lane] = 0;
        __syncwarp();

        const Neighbourhood near(grid, centre);
        count = 0;
        for (u32 first = 0; first < near.size; first += 32) {
            const u32 point = near.point_at(first + lane);
            const bool is_within =
                first + lane < near.size && grid.distance(point, [&](u32 column) { return centre[column]; }) <= 1;
            count += __popc(__ballot_sync(WHOLE_WARP, is_within));
#pragma unroll 1
            for (u32 column = 0; is_within && column < dims; column++)
                sums[column * PITCH + lane] += fixed_offset(grid.value(point, column), corner[column], scale);
        }
        if (count == 0) break;
        __syncwarp();

        for (u32 column = lane; column < dims; column += 32) {
            i64 total = 0;
#pragma unroll 8
            for (int part = 0; part < 32; part++) total += sums[column * PITCH + part];
            const double mean = mean_of(total, count, corner[column], scale);
            moved[column] = __dsub_rn(mean, centre[column]), centre[column] = mean;
        }
        __syncwarp();
        rests = ++moves == most_moves || is_resting(moved, dims);
    }
    for (u32 column = lane; column < dims; column += 32) modes[seed * dims + column] = centre[column];
    if (lane == 0) tallies[seed] = {count, moves};
}

// For any number of columns. A block takes a seed, whose centre and sums lie in global memory. First each thread tests
// a point. Then each warp takes some of the columns, and adds up the points that are within the window.
extern "C" __global__ void __launch_bounds__(WIDE_THREADS)
    shift_wide(const Frame frame, u64, u32 most_moves, double scale, const double* __restrict__ seeds,
               const u32* __restrict__ starts, const double* __restrict__ values, double* modes,
               uint2* __restrict__ tallies, double* scratch) {
    __shared__ u32 members[WIDE_THREADS];
    const u32 thread = threadIdx.x, lane = thread % 32, dims = frame.dims;
    const u64 start = (u64)blockIdx.x * dims;
    // A column's word of scratch holds its sum, and after that its move.
    double *centre = modes + start, *words = scratch + start;
    const Grid grid{frame, starts, values};
    for (u32 column = thread; column < dims; column += WIDE_THREADS) centre[column] = seeds[start + column];

    u32 count, moves = 0;
    for (bool rests = false; !rests;) {
        for (u32 column = thread; column < dims; column += WIDE_THREADS) words[column] = __longlong_as_double(0);
        __syncthreads();

        const Neighbourhood near(grid, centre);
        count = 0;
        for (u32 first = 0; first < near.size; first += WIDE_THREADS) {
            const u32 point = near.point_at(first + thread), tested = min(near.size - first, WIDE_THREADS);
            const bool is_within =
                thread < tested && grid.distance<8>(point, [&](u32 column) { return centre[column]; }) <= 1;
            members[thread] = is_within ? point : NO_POINT;
            const u32 found = __syncthreads_count(is_within);
            count += found;
            for (u32 column = thread / 32; found > 0 && column < dims; column += WIDE_THREADS / 32) {
                const double corner = floor(centre[column]);
                i64 sum = lane == 0 ? __double_as_longlong(words[column]) : 0;
#pragma unroll 4
                for (u32 place = lane; place < tested; place += 32)
                    if (members[place] != NO_POINT)
                        sum += fixed_offset(grid.value(members[place], column), corner, scale);
#pragma unroll
                for (int gap = 16; gap > 0; gap /= 2) sum += __shfl_down_sync(WHOLE_WARP, sum, gap);
                if (lane == 0) words[column] = __longlong_as_double(sum);
            }
            __syncthreads();
        }
        if (count == 0) break;

        for (u32 column = thread; column < dims; column += WIDE_THREADS) {
            const double mean = mean_of(__double_as_longlong(words[column]), count, floor(centre[column]), scale);
            words[column] = __dsub_rn(mean, centre[column]), centre[column] = mean;
        }
        __syncthreads();
        rests = __syncthreads_count(thread == 0 && is_resting(words, dims)) > 0;
        rests |= ++moves == most_moves;
    }
    if (thread == 0) tallies[blockIdx.x] = {count, moves};
}
