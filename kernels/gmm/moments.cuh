// Each lane sums one square panel of one component's moments about its mean, over a tile's rows in order.
#pragma once
#include "task.cuh"

enum class Square { VARIANCES, ON_DIAGONAL, BELOW_DIAGONAL };

// A feature is the weight, a first moment or a second one. `cells` is this component's for the first feature.
template <Square KIND, typename Rows>
__device__ void add_square(const Rows& rows, const double2* shares, const Component& component, int down, int across,
                           int dims, const Task& task, u64* cells) {
    constexpr bool IS_BELOW = KIND == Square::BELOW_DIAGONAL;
    const auto is_wanted = [](int i, int j) { return IS_BELOW || j == i || (j < i && KIND == Square::ON_DIAGONAL); };
    double down_mean[PANEL], across_mean[PANEL];
    component.load(down_mean, component.mean(down));
    if (IS_BELOW) component.load(across_mean, component.mean(across));

    double weight = 0, firsts[PANEL] = {}, seconds[PANEL][PANEL] = {};
#pragma unroll 2
    for (int pair = 0; pair < PAIRS; pair++) {
        const double2 two_shares = shares[pair];
        double2 down_values[PANEL], across_values[PANEL];
#pragma unroll
        for (int i = 0; i < PANEL; i++) {
            down_values[i] = rows(PANEL * down + i, pair);
            if (IS_BELOW) across_values[i] = rows(PANEL * across + i, pair);
        }
#pragma unroll
        for (int second = 0; second < 2; second++) {
            const auto of = [&](double2 two) { return second ? two.y : two.x; };
            double offsets[PANEL];
#pragma unroll
            for (int j = 0; j < PANEL; j++)
                offsets[j] =
                    IS_BELOW ? sub(of(across_values[j]), across_mean[j]) : sub(of(down_values[j]), down_mean[j]);
            weight = add(weight, of(two_shares));
#pragma unroll
            for (int i = 0; i < PANEL; i++) {
                const double weighted = mul(of(two_shares), sub(of(down_values[i]), down_mean[i]));
                firsts[i] = add(firsts[i], weighted);
#pragma unroll
                for (int j = 0; j < PANEL; j++)
                    if (is_wanted(i, j)) seconds[i][j] = fma(weighted, offsets[j], seconds[i][j]);
            }
        }
    }

    const int components = task.components;
    task.moment_format.add_to(cells, task.features * components, [&](auto commit) {
        if (!IS_BELOW && down == 0) commit(weight, 0);
#pragma unroll
        for (int i = 0; i < PANEL; i++) {
            const int column = PANEL * down + i;
            if (column >= dims) break;
            if (!IS_BELOW) commit(firsts[i], (1 + column) * components);
            const int line = KIND == Square::VARIANCES ? PANEL * down : column * (column + 1) / 2 + PANEL * across;
#pragma unroll
            for (int j = 0; j < PANEL; j++)
                if (is_wanted(i, j)) commit(seconds[i][j], (1 + dims + line + j) * components);
        }
    });
}

// `square` numbers the panels on the diagonal first, and then those below it row by row.
template <typename Rows>
__device__ void add_moments(const Rows& rows, const double2* shares, const Component& component, int square, int dims,
                            const Task& task, u64* cells) {
    if (task.moments == DIAGONAL) {
        add_square<Square::VARIANCES>(rows, shares, component, square, square, dims, task, cells);
    } else if (component.panels == 1 || square < component.panels) {
        add_square<Square::ON_DIAGONAL>(rows, shares, component, square, square, dims, task, cells);
    } else {
        int down = 1, across = square - component.panels;
        while (across >= down) across -= down++;
        add_square<Square::BELOW_DIAGONAL>(rows, shares, component, down, across, dims, task, cells);
    }
}
