// Labels rows by a float32 screen, and adds them to their clusters in the same sweep. For cards with no
// suitable tensor cores.
//
// A block takes 128 rows at a time. Each of its four warps scores all of them against every fourth group of 16
// centres, a thread holding 4 rows x 16 centres. Then thread t merges the warps' findings for row t.
#include "leaders.cuh"
#include "ledger.cuh"
#include "rule.cuh"

constexpr int WARPS = 4, TILE_ROWS = 128, GROUP = 16;
constexpr int SLICE = 32;             // Columns in shared memory at a time.
constexpr int PITCH = TILE_ROWS + 4;  // Spreads a row's columns over the banks, and keeps float4 alignment.

// Visits a row-major tile so that neighbouring threads get neighbouring values, with no division a step.
struct Cursor {
    int row, column;

    __device__ Cursor(int thread, int threads, int width)
        : row(thread / width), column(thread % width), width(width), down(threads / width), across(threads % width) {}

    __device__ void advance() {
        row += down, column += across;
        if (column >= width) row++, column -= width;
    }

  private:
    int width, down, across;
};

// Copies columns [first, first + width) of the rows to `tile`, transposed.
template <typename T>
__device__ void stage_rows(float* tile, const T* rows, int count, const T* origin, int first, int width,
                           const Problem& problem) {
    Cursor cursor(threadIdx.x, TILE_ROWS, width);
#pragma unroll 4
    for (int i = 0; i < width; i++, cursor.advance()) {
        int column = first + cursor.column;
        tile[cursor.column * PITCH + cursor.row] =
            screened(rows[min(cursor.row, count - 1) * problem.dims + column], origin[column], problem);
    }
}

__device__ inline void stage_centres(float4* lines, const float4* source, int width) {
    __syncwarp();
#pragma unroll 2
    for (int i = threadIdx.x % 32; i < width * (GROUP / 4); i += 32) lines[i] = source[i];
    __syncwarp();
}

__device__ inline void unpack(float* to, const float4* from, int count) {
#pragma unroll
    for (int i = 0; i < count / 4; i++) {
        float4 four = from[i];
        to[4 * i] = four.x, to[4 * i + 1] = four.y, to[4 * i + 2] = four.z, to[4 * i + 3] = four.w;
    }
}

// The exact float64 rule, computed by a whole warp for one row.
template <typename T>
__device__ int nearest_centre(const T* row, const double* centres, const Problem& problem) {
    double least = INFINITY;
    int nearest = INT_MAX;
    for (int centre = threadIdx.x % 32; centre < problem.clusters; centre += 32) {
        const double distance = exact_distance(row, centres + centre * problem.dims, problem.dims);
        if (distance < least) least = distance, nearest = centre;
    }
    for (int step = 16; step; step /= 2) {
        const double distance = __shfl_xor_sync(WHOLE_WARP, least, step);
        const int centre = __shfl_xor_sync(WHOLE_WARP, nearest, step);
        if (distance < least || (distance == least && centre < nearest)) least = distance, nearest = centre;
    }
    return nearest;
}

// The table has a line of 16 floats for each column of each group, holding -2 c, and before them a line of |c|^2.
// A score is |c|^2 - 2 x.c.
template <typename T>
__device__ void assign(const Problem& problem, const Buffers<T>& buffers) {
    extern __shared__ float4 dynamic[];
    __shared__ Ballots<WARPS, TILE_ROWS> ballots;

    const int thread = threadIdx.x, lane = thread % 32, warp = thread / 32;
    const int dims = problem.dims, slice = min(dims, SLICE), groups = (problem.clusters + GROUP - 1) / GROUP;
    __builtin_assume(dims > 0 && groups > 0);
    float* tile = (float*)dynamic;
    float4* centres = (float4*)(tile + slice * PITCH) + warp * slice * (GROUP / 4);
    Ledger<T, 4> ledger(problem, buffers, tile + slice * (PITCH + WARPS * GROUP));

    for (u64 start = (u64)blockIdx.x * TILE_ROWS; start < problem.rows; start += (u64)gridDim.x * TILE_ROWS) {
        const T* rows = buffers.rows + start * dims;
        const int count = min(problem.rows - start, (u64)TILE_ROWS);
        const int recalled = ledger.recall(thread < count, start + thread);
        Leaders<GROUP> leaders[4];
        float length_squared = 0;

        for (int round = 0; round < groups; round += WARPS) {
            // A warp with no group left still helps to stage the rows.
            const bool has_group = round + warp < groups;
            const int group = min(round + warp, groups - 1);
            const float4* lines = buffers.table + (size_t)group * (dims + 1) * (GROUP / 4);
            float scores[4][GROUP];
#pragma unroll
            for (int r = 0; r < 4; r++) unpack(scores[r], lines, GROUP);

            for (int first = 0; first < dims; first += SLICE) {
                const int width = min(dims - first, SLICE);
                if (round == 0 || dims > SLICE) {
                    __syncthreads();
                    stage_rows(tile, rows, count, buffers.origin, first, width, problem);
                    __syncthreads();
                }
                if (round == 0)
                    for (int j = 0; j < width; j++)
                        length_squared += tile[j * PITCH + thread] * tile[j * PITCH + thread];
                if (!has_group) continue;
                stage_centres(centres, lines + (1 + first) * (GROUP / 4), width);
#pragma unroll 2
                for (int j = 0; j < width; j++) {
                    float x[4], c[GROUP];
                    unpack(x, (const float4*)(tile + j * PITCH) + lane, 4);
                    unpack(c, centres + j * (GROUP / 4), GROUP);
#pragma unroll
                    for (int r = 0; r < 4; r++)
#pragma unroll
                        for (int i = 0; i < GROUP; i++) scores[r][i] = fmaf(x[r], c[i], scores[r][i]);
                }
            }
            if (!has_group) continue;
#pragma unroll
            for (int r = 0; r < 4; r++) leaders[r].meet(scores[r], group * GROUP);
        }

#pragma unroll
        for (int r = 0; r < 4; r++) ballots.cast(4 * lane + r, leaders[r].verdict());
        __syncthreads();
        Verdict verdict = ballots.count(thread);
        const bool in_doubt =
            thread < count && !verdict.is_clear(margin(problem.tolerance, verdict.best, length_squared));
        for (u32 doubts = __ballot_sync(WHOLE_WARP, in_doubt); doubts; doubts &= doubts - 1) {
            const int doubter = __ffs(doubts) - 1;
            const int nearest = nearest_centre(rows + (warp * 32 + doubter) * dims, buffers.centres, problem);
            if (lane == doubter) verdict.label = nearest;
        }
        ledger.record(thread < count, start + thread, recalled, verdict.label);
        if (__syncthreads_or(ledger.is_due())) ledger.apply();
    }
    ledger.close();
}

ASSIGN_KERNEL(assign_f32, TILE_ROWS, 3, float)
ASSIGN_KERNEL(assign_f64, TILE_ROWS, 3, double)
