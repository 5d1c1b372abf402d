//! Reads older states, which store each node as the mean and covariance of its rows.

use super::network::Network;
use crate::random::Draws;

/// In such a state, a node was noise if another within this distance had `SHADOW_ROWS` times its rows.
const SHADOW_REACH: f64 = 3.0;
const SHADOW_ROWS: f64 = 5.0;

/// Makes the nodes that had no cluster the youngest, so that the clusters keep their order.
pub fn put_noise_last(network: &mut Network) {
    let is_noise = Vec::from_iter(network.nodes.iter().map(|node| {
        let near = network.within(&node.centre, SHADOW_REACH);
        near.iter().any(|near| near.node.weight.sum > SHADOW_ROWS * node.weight.sum)
    }));
    let mut is_noise = is_noise.into_iter();
    let noise = Vec::from_iter(network.nodes.extract_if(.., |_| is_noise.next() == Some(true)));
    network.nodes.extend(noise);
    network.sort_into_cells(network.cells.columns.clone());
}

/// `count` points spread evenly over the ellipsoid with this mean and covariance. With an even spread, the nodes of an
/// elongated cluster meet without a dip, and separate round clusters stay separate.
pub fn points_with(mean: &[f64], covariance: &[f64], count: usize) -> Vec<Box<[f64]>> {
    let (dims, draws) = (mean.len(), Draws::new(mean[0].to_bits()));
    let factor = cholesky(covariance, dims);
    let point = |index: usize| {
        // They come in opposite pairs, and an odd one out is the mean itself.
        let (draws, side) = (draws.fork(index as u64 / 2), [1.0, -1.0][index % 2]);
        let side = if index == count - 1 && count % 2 == 1 { 0.0 } else { side };
        // Dropping two coordinates of a uniform point on a sphere gives a uniform point in a ball.
        let direction = Vec::from_iter((0..dims as u64 + 2).map(|axis| draws.bell(axis)));
        let length = direction.iter().map(|x| x * x).sum::<f64>().sqrt().max(f64::MIN_POSITIVE);
        let stretch = side * (dims as f64 + 2.0).sqrt() / length;
        let offset = |row: &[f64]| row.iter().zip(&direction).map(|(a, b)| a * b).sum::<f64>() * stretch;
        mean.iter().zip(factor.chunks(dims)).map(|(mean, row)| mean + offset(row)).collect()
    };
    (0..count).map(point).collect()
}

/// The lower factor. A direction in which the rows do not spread gets a column of zeros.
fn cholesky(covariance: &[f64], dims: usize) -> Vec<f64> {
    let mut factor = vec![0.0; dims * dims];
    for column in 0..dims {
        let left = |factor: &[f64], row: usize| {
            covariance[row * dims + column]
                - (0..column).map(|k| factor[row * dims + k] * factor[column * dims + k]).sum::<f64>()
        };
        let pivot = left(&factor, column);
        if pivot > covariance[column * (dims + 1)].abs() * f64::EPSILON.sqrt() {
            (column..dims).for_each(|row| factor[row * dims + column] = left(&factor, row) / pivot.sqrt());
        }
    }
    factor
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_points_have_the_moments_also_where_those_are_flat() {
        let (mean, covariance) = ([1.0, -2.0, 7.0], [4.0, 2.0, 1.0, 2.0, 1.0, 0.5, 1.0, 0.5, 1.25]);
        let points = points_with(&mean, &covariance, 20_001);
        let average = |term: &dyn Fn(&[f64]) -> f64| points.iter().map(|point| term(point)).sum::<f64>() / 20_001.0;
        for (entry, expected) in covariance.iter().enumerate() {
            let (i, j) = (entry / 3, entry % 3);
            assert!((average(&|point| point[i]) - mean[i]).abs() < 1e-9);
            assert!((average(&|point| (point[i] - mean[i]) * (point[j] - mean[j])) - expected).abs() < 0.1);
        }
    }
}
