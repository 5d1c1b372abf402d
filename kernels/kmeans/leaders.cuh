// Keeping track of a row's least scores, in as few instructions a score as can be.
#pragma once
#include "problem.cuh"

// `bits` with `tag` in place of those that `keep` clears, so that a minimum carries its own index.
__device__ inline int with_tag(int bits, int keep, int tag) {
    // Left to itself, the compiler spends two instructions rather than hold a constant in a register.
    asm("lop3.b32 %0, %0, %1, %2, 0xea;" : "+r"(bits) : "r"(keep), "r"(tag));
    return bits;
}

// A row's two least scores, and the centre that had the least.
struct Verdict {
    float best = INFINITY, second = INFINITY;
    int label = 0;

    __device__ void merge(const Verdict& other) {
        second = fminf(fminf(second, other.second), fmaxf(best, other.best));
        if (other.best < best) best = other.best, label = other.label;
    }

    // False also if anything is NaN.
    __device__ bool is_clear(float margin) const { return second - best > margin; }
};

// Two lanes each have verdicts on the same two rows. One gets the merged verdict on the first row, and the other that
// on the second.
__device__ inline Verdict trade(const Verdict& first, const Verdict& second, int partner) {
    const bool keeps_second = threadIdx.x & partner;
    Verdict kept = keeps_second ? second : first;
    const Verdict given = keeps_second ? first : second;
    kept.merge({__shfl_xor_sync(WHOLE_WARP, given.best, partner), __shfl_xor_sync(WHOLE_WARP, given.second, partner),
                __shfl_xor_sync(WHOLE_WARP, given.label, partner)});
    return kept;
}

// Accumulates a verdict from runs of RUN consecutive centres.
template <int RUN>
class Leaders {
  public:
    __device__ void meet(const float (&scores)[RUN], int first_centre) {
        const float before = best;
#pragma unroll
        for (int i = 0; i < RUN; i++) {
            const float score = __int_as_float(with_tag(__float_as_int(scores[i]), -RUN, i));
            second = fminf(second, fmaxf(best, score));
            best = fminf(best, score);
        }
        if (best < before) run = first_centre;
    }

    __device__ Verdict verdict() const { return {best, second, run + (__float_as_int(best) & (RUN - 1))}; }

  private:
    float best = INFINITY, second = INFINITY;
    int run = 0;
};

// Shared memory in which a block's warps, which scored different centres, combine their verdicts on a tile of rows.
template <int WARPS, int ROWS>
struct Ballots {
    float best[WARPS][ROWS], second[WARPS][ROWS];
    int label[WARPS][ROWS];

    __device__ void cast(int row, const Verdict& verdict) {
        const int warp = threadIdx.x / 32;
        best[warp][row] = verdict.best, second[warp][row] = verdict.second, label[warp][row] = verdict.label;
    }

    __device__ Verdict count(int row) const {
        Verdict verdict;
#pragma unroll
        for (int warp = 0; warp < WARPS; warp++) verdict.merge({best[warp][row], second[warp][row], label[warp][row]});
        return verdict;
    }
};
