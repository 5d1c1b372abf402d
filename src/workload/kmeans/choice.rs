//! Which k of a range to try next: first a spread of them, and then those around the best.

use crate::workload::{Candidate, Counts};

/// A range of up to this many is tried whole.
const WHOLE_RANGE: usize = 32;
/// Of a longer one, so many are tried at first, in even steps of their logarithm.
const SPREAD: usize = 16;
/// The search around the best ends once its neighbours differ from it by this part of it.
const CLOSE_ENOUGH: usize = 32;

pub fn spread(Counts { least, most }: Counts) -> Vec<usize> {
    if most - least < WHOLE_RANGE {
        return (least..=most).collect();
    }
    let at = |step: usize| least as f64 * libm::pow(most as f64 / least as f64, step as f64 / (SPREAD - 1) as f64);
    let mut counts = Vec::from_iter((0..SPREAD).map(|step| at(step).round() as usize));
    counts.dedup();
    counts
}

/// The place of the candidate with the greatest silhouette. Ties go to the first.
pub fn best(tried: &[Candidate]) -> Option<usize> {
    (0..tried.len()).reduce(|best, next| if tried[next].silhouette > tried[best].silhouette { next } else { best })
}

/// `tried` are in the order of their k.
pub fn next(range: Counts, tried: &[Candidate]) -> Option<usize> {
    let around_the_best = || {
        let best = best(tried)?;
        let gaps =
            tried[best.saturating_sub(1)..tried.len().min(best + 2)].windows(2).map(|pair| (pair[0].k, pair[1].k));
        let (low, high) = gaps.max_by_key(|(low, high)| high - low)?;
        (high - low > (tried[best].k / CLOSE_ENOUGH).max(1)).then_some(low.midpoint(high))
    };
    spread(range).into_iter().find(|k| tried.iter().all(|candidate| candidate.k != *k)).or_else(around_the_best)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_peak_between_those_of_the_spread_is_found() {
        for peak in [2, 17, 50, 61, 200] {
            let (range, mut tried) = (Counts { least: 2, most: 200 }, Vec::<Candidate>::new());
            while let Some(k) = next(range, &tried) {
                tried.push(Candidate { k, silhouette: Some(-(k.abs_diff(peak) as f64)), ..Candidate::default() });
                tried.sort_by_key(|candidate| candidate.k);
            }
            assert_eq!(tried[best(&tried).unwrap()].k, peak);
            assert!(tried.len() <= 26, "{}", tried.len());
        }
    }
}
