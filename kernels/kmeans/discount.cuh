// A margin that follows the winner's own length, so that a few long centres do not put every row in doubt.
//
// For any pivot p, 2 |c| <= |c|^2 / p + p, so a row's errors are at most `rate` |c|^2 + `base`. The screen subtracts
// the first term, the discount, from every score. The margin then need not depend on how long the other centres are.
#pragma once
#include "rule.cuh"

struct Discount {
    float rate, base, row;

    // `lost_squared` is the squared length of what was rounded off the row. The bound is tightest for centres as long
    // as the pivot, and a row's nearest is seldom longer than the row, or very much shorter.
    __device__ Discount(const Tolerance& tolerance, float typical_centre, float length_squared, float lost_squared) {
        const float floor = tolerance.least_length;
        row = rough_root(length_squared) + floor;
        const float pivot = fmaxf(fminf(typical_centre, row), row / 4);
        const float cross = tolerance.cross_error * row + 1.02f * rough_root(lost_squared);
        rate = __fdividef(cross, pivot) + 2 * (tolerance.centre_error + tolerance.span_error);
        base = cross * (pivot + 2 * floor) +
               2 * (tolerance.centre_error * floor * floor + tolerance.span_error * (row + floor) * (row + floor));
    }

    // As `margin`, for discounted scores. `norm` is |c|^2 of the centre that had the best.
    __device__ float margin(const Tolerance& tolerance, float best, float norm) const {
        const float leeway = 2 * (rate * norm + base);
        return 1.25f * (2 * row + rough_root(fmaxf(best, 0) + leeway)) < tolerance.most_reach ? leeway : INFINITY;
    }
};
