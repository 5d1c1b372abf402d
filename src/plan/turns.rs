//! A saturated link serves its users in equal turns. So they finish together if they stream equally many rows.

use super::costs::Costs;

/// An equally short split in which the users of the limiting resource stream as equally as their own speeds allow.
pub fn level(costs: &Costs, split: Vec<u64>, slab: u64) -> Vec<u64> {
    let Some(limit) = costs.limiting(&split) else { return split };
    let (pass, mut level) = (costs.pass_seconds(&split), split.clone());
    let is_full = |user: &usize| split[*user] >= costs.devices[*user].resident_capacity.max(1);
    let users = Vec::from_iter(limit.users.iter().map(|(user, _)| *user).filter(is_full));

    let mut left = 0;
    for &user in &users {
        let streamed = (split[user] - costs.devices[user].resident_capacity) / slab;
        (level[user], left) = (level[user] - streamed * slab, left + streamed);
    }
    let most = |user: usize| last_of(left, |slabs| costs.devices[user].own_seconds(level[user] + slabs * slab) <= pass);
    let mut limits = Vec::from_iter(users.into_iter().map(|user| (most(user), user)));
    // The slowest go first, and leave to the others what they cannot take.
    limits.sort_unstable();
    for (place, &(most, user)) in limits.iter().enumerate() {
        let slabs = most.min(left / (limits.len() - place) as u64);
        (level[user], left) = (level[user] + slabs * slab, left - slabs);
    }
    if left == 0 && costs.pass_seconds(&level) <= pass * (1.0 + 1e-9) { level } else { split }
}

/// The greatest count up to `most` that still `fits`.
fn last_of(most: u64, fits: impl Fn(u64) -> bool) -> u64 {
    let bits = (0..u64::BITS - most.leading_zeros()).rev();
    bits.fold(0, |count, bit| Some(count | 1 << bit).filter(|more| *more <= most && fits(*more)).unwrap_or(count))
}

#[cfg(test)]
mod tests {
    use super::super::costs::{DeviceCost, PerRow, SharedCost};
    use super::*;

    fn behind_one_link(computes: [f64; 3]) -> Costs {
        let upload = PerRow::when_streamed(1.0);
        let device = |compute| DeviceCost { compute: PerRow::always(compute), upload, ..DeviceCost::default() };
        let users = (0..3).map(|user| (user, upload)).collect();
        let shared = vec![SharedCost { name: "link".into(), users, spared: 0.0 }];
        Costs { devices: computes.map(device).into(), shared, ..Costs::default() }
    }

    #[test]
    fn users_of_a_full_link_stream_alike_unless_one_cannot_keep_up() {
        assert_eq!(level(&behind_one_link([2.0, 1.0, 0.1]), vec![100, 400, 403], 10), [300, 300, 303]);
        assert_eq!(level(&behind_one_link([9.0, 1.0, 0.1]), vec![50, 250, 600], 10), [100, 400, 400]);
        assert_eq!(level(&behind_one_link([9.0, 9.0, 3.0]), vec![180, 180, 540], 10), [180, 180, 540]);
    }
}
