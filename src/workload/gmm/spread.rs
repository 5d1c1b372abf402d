//! Estimates how much a column varies within a cluster, from that column alone. The result serves as the column's unit.
//!
//! The plain variance would include the gaps between clusters. Dividing by it would shrink the columns that tell
//! clusters apart, and let columns of pure noise dominate.

/// Two runs of sorted values are separate if their means differ by this many times the sum of their deviations. The two
/// halves of a uniform distribution reach the square root of 3, and those of a peaked one less.
const APART: f64 = 2.0;
/// Greedy cuts often fall inside a cluster, so we make more runs than there are clusters, if there are enough rows.
const RUNS_PER_CLUSTER: usize = 4;
const ROWS_PER_RUN: f64 = 8.0;
/// Smaller variances, and fractions of them, would have no inverse in float64.
const LEAST_VARIANCE: f64 = 1e-194;

/// Some values of one column.
#[derive(Debug, Clone, Copy)]
pub struct Values {
    pub weight: f64,
    pub mean: f64,
    pub variance: f64,
}

impl Values {
    pub fn one(value: f64) -> Self {
        Self { weight: 1.0, mean: value, variance: 0.0 }
    }

    fn merged(self, other: Self) -> Self {
        let (weight, gap) = (self.weight + other.weight, other.mean - self.mean);
        let (ours, theirs) = (self.weight / weight, other.weight / weight);
        let variance = ours * self.variance + theirs * other.variance + ours * theirs * gap * gap;
        Self { weight, mean: self.mean + theirs * gap, variance }
    }
}

/// The sorted column is cut into runs, neighbouring runs with no clear gap are joined again, and the variances of the
/// remaining runs are pooled. A constant column gives the square of its value, or 1 if that is zero.
pub fn within_variance(mut column: Vec<Values>, clusters: usize) -> f64 {
    column.sort_by(|a, b| a.mean.total_cmp(&b.mean));
    let (first, rounding) = (column[0].mean, rounding_variance(&column));
    let weight: f64 = column.iter().map(|values| values.weight).sum();
    let mut runs = cut(&column, (RUNS_PER_CLUSTER * clusters).min((weight / ROWS_PER_RUN) as usize));
    let deviation = |run: &Values| (run.variance + rounding).sqrt();
    let separation = |pair: &[Values]| (pair[1].mean - pair[0].mean) / (deviation(&pair[0]) + deviation(&pair[1]));
    while let Some((left, least)) = runs.windows(2).map(separation).enumerate().min_by(|a, b| a.1.total_cmp(&b.1))
        && least < APART
    {
        runs[left] = runs[left].merged(runs.remove(left + 1));
    }
    let pooled = rounding + runs.iter().map(|run| run.weight / weight * run.variance).sum::<f64>();
    [pooled, first * first].into_iter().find(|variance| *variance > 0.0).unwrap_or(1.0).max(LEAST_VARIANCE)
}

/// The variance that rounding to the typical step between distinct values would cause. Adding it keeps the levels of a
/// count or a flag from looking like clusters.
fn rounding_variance(sorted: &[Values]) -> f64 {
    let mut steps: Vec<f64> = sorted.windows(2).map(|pair| pair[1].mean - pair[0].mean).collect();
    steps.retain(|step| *step > 0.0);
    let Some(last) = steps.len().checked_sub(1) else { return 0.0 };
    let step = *steps.select_nth_unstable_by(last / 2, f64::total_cmp).1;
    step * step / 12.0
}

/// Repeatedly makes the cut that lowers the sum of squared deviations most, until there are `most` runs.
fn cut(sorted: &[Values], most: usize) -> Vec<Values> {
    let mut runs = vec![Run::new(sorted)];
    while runs.len() < most
        && let Some((index, run)) = runs.iter().enumerate().max_by(|a, b| a.1.gain.total_cmp(&b.1.gain))
        && run.gain > 0.0
    {
        let (left, right) = run.values.split_at(run.best_cut);
        runs.splice(index..=index, [Run::new(left), Run::new(right)]);
    }
    runs.iter().map(|run| run.whole).collect()
}

struct Run<'a> {
    values: &'a [Values],
    whole: Values,
    best_cut: usize,
    /// How much that cut lowers the sum of squared deviations.
    gain: f64,
}

impl<'a> Run<'a> {
    fn new(values: &'a [Values]) -> Self {
        let whole = values[1..].iter().fold(values[0], |whole, next| whole.merged(*next));
        let (mut run, mut weight, mut offset) = (Self { values, whole, best_cut: 0, gain: 0.0 }, 0.0, 0.0);
        for (index, pair) in values.windows(2).enumerate() {
            weight += pair[0].weight;
            offset += pair[0].weight * (pair[0].mean - whole.mean);
            let gain = offset / weight * offset / (1.0 - weight / whole.weight);
            if gain > run.gain && gain.is_finite() && pair[0].mean < pair[1].mean {
                (run.best_cut, run.gain) = (index + 1, gain);
            }
        }
        run
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Draws;

    fn of(value: impl Fn(u64, Draws) -> f64) -> f64 {
        within_variance((0..2000).map(|row| Values::one(value(row, Draws::new(1)))).collect(), 8)
    }

    #[test]
    fn gaps_and_outliers_do_not_count_but_the_shape_of_noise_does() {
        for (name, found, expected) in [
            ("near clusters", of(|row, draws| (row % 3 * 6) as f64 + draws.bell(row)), 1.0),
            ("far clusters", of(|row, draws| (row % 5) as f64 * 1e9 + draws.bell(row)), 1.0),
            ("an outlier", of(|row, draws| if row == 7 { 1e30 } else { draws.bell(row) }), 1.0),
            ("flat noise", of(|row, draws| draws.unit(row)), 1.0 / 12.0),
            ("a flag", of(|row, _| (row % 2) as f64), 1.0 / 4.0 + 1.0 / 12.0),
            ("a constant", of(|_, _| -3e-9), 9e-18),
            ("zeros", of(|_, _| 0.0), 1.0),
        ] {
            assert!((found / expected - 1.0).abs() < 0.2, "{name}: {found}");
        }
    }

    /// A thin tail looks like small clusters and is left out, so the result is somewhat below the true variance of 1.
    #[test]
    fn skewed_noise_keeps_most_of_its_variance() {
        let found = of(|row, draws| -(1.0 - draws.unit(row)).ln());
        assert!((0.5..1.2).contains(&found), "{found}");
    }
}
