//! Divides cells into compact groups: the most scattered group is cut across its longest axis, again and again.

use super::cell::{Cell, add_multiple, dot, mean_of, rows_in, sample, within_variances};
use crate::workload::gmm::Covariance;

/// Steps of the power method that find the axis, and then of 2-means that place the cut. A rough cut serves.
const STEPS: usize = 2;

/// Splits these non-empty groups until there are `most`, or each is one point. Each cut is chosen from at most `judged`
/// of the group's cells.
pub fn bisect<'a>(groups: Vec<Vec<Cell<'a>>>, form: Covariance, most: usize, judged: usize) -> Vec<Vec<Cell<'a>>> {
    let variances = within_variances(&groups.concat(), form, 2);
    let units: Vec<f64> = variances.iter().map(|variance| variance.sqrt().recip()).collect();
    let group = |cells| Group::new(cells, &units, judged);
    let mut groups: Vec<Group> = groups.into_iter().map(group).collect();
    while groups.len() < most
        && let Some(widest) = groups.iter_mut().max_by(|a, b| a.scatter.total_cmp(&b.scatter))
        && widest.scatter > 0.0
    {
        match widest.halves(&units, judged) {
            [near, far] if near.is_empty() || far.is_empty() => widest.scatter = 0.0,
            [near, far] => {
                *widest = group(near);
                groups.push(group(far));
            }
        }
    }
    groups.into_iter().map(|group| group.cells).collect()
}

struct Group<'a> {
    cells: Vec<Cell<'a>>,
    /// The weighted sum of its cells' squared distances from its mean.
    scatter: f64,
}

impl<'a> Group<'a> {
    fn new(cells: Vec<Cell<'a>>, units: &[f64], judged: usize) -> Self {
        let points = Points::new(&sample(&cells, judged), units);
        let scatter: f64 = (0..points.weights.len()).map(|index| points.scatter(index)).sum();
        Self { scatter: scatter * (rows_in(&cells) / points.weights.iter().sum::<f64>()), cells }
    }

    fn halves(&self, units: &[f64], judged: usize) -> [Vec<Cell<'a>>; 2] {
        let points = Points::new(&sample(&self.cells, judged), units);
        let (axis, cut) = points.cut();
        let normal = Vec::from_iter(axis.iter().zip(units).map(|(axis, unit)| axis * unit));
        let cut = cut + dot(&points.mean, &normal);
        let mut halves = [(); 2].map(|()| Vec::with_capacity(self.cells.len() / 2));
        for cell in &self.cells {
            halves[usize::from(dot(cell.mean, &normal) > cut)].push(*cell);
        }
        halves
    }
}

/// Cells as weighted offsets from their mean, with each column divided by its spread.
struct Points {
    mean: Vec<f64>,
    weights: Vec<f64>,
    offsets: Vec<f64>,
}

impl Points {
    fn new(cells: &[Cell], units: &[f64]) -> Self {
        let (mean, dims) = (mean_of(cells), units.len());
        let mut offsets = vec![0.0; cells.len() * dims];
        for (index, cell) in cells.iter().enumerate() {
            for column in 0..dims {
                offsets[index * dims + column] = (cell.mean[column] - mean[column]) * units[column];
            }
        }
        Self { mean, weights: cells.iter().map(|cell| cell.weight).collect(), offsets }
    }

    #[inline(always)]
    fn offset(&self, index: usize) -> &[f64] {
        &self.offsets[index * self.mean.len()..][..self.mean.len()]
    }

    fn scatter(&self, index: usize) -> f64 {
        self.weights[index] * dot(self.offset(index), self.offset(index))
    }

    /// An axis, and the place on it at which to cut.
    fn cut(&self) -> (Vec<f64>, f64) {
        let scatters = (0..self.weights.len()).map(|index| self.scatter(index));
        let farthest = scatters.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(index, _)| index);
        let (mut axis, mut cut) = (direction(self.offset(farthest).into()), 0.0);
        for _ in 0..STEPS {
            axis = direction(self.sum(&axis, |place| place).0);
        }
        let rows: f64 = self.weights.iter().sum();
        for _ in 0..STEPS {
            // The offsets add up to zero, so the sum of one half gives the means of both.
            let (far, far_rows) = self.sum(&axis, |place| f64::from(place > cut));
            axis = direction(far.clone());
            cut = dot(&far, &axis) * (far_rows.recip() - (rows - far_rows).recip()) / 2.0;
        }
        (axis, cut)
    }

    /// The weighted sum of the offsets and the total weight, with each weight multiplied by `factor` of the point's
    /// position on the axis.
    fn sum(&self, axis: &[f64], factor: impl Fn(f64) -> f64) -> (Vec<f64>, f64) {
        let (mut offsets, mut weights) = (vec![0.0; axis.len()], 0.0);
        for (index, weight) in self.weights.iter().enumerate() {
            let weight = weight * factor(dot(self.offset(index), axis));
            add_multiple(&mut offsets, weight, self.offset(index));
            weights += weight;
        }
        (offsets, weights)
    }
}

/// The vector scaled so that its greatest value is 1, which keeps products in range.
fn direction(mut vector: Vec<f64>) -> Vec<f64> {
    let greatest = vector.iter().fold(0.0, |greatest, value| value.abs().max(greatest));
    vector.iter_mut().for_each(|value| *value /= greatest);
    vector
}
