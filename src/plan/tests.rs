//! What makes large fleets quick to plan must not make their plans worse.

use good_lp::{clarabel, microlp};

use super::costs::{Costs, DeviceCost, PerRow, SharedCost};
use super::search::{self, Ladder, Quote};
use super::{Slabs, program};
use crate::random::Draws;

const ROWS: u64 = 1 << 34;

/// Hosts of eight cards, four of which share a link. There are only `kinds` of host, and of card on a host.
fn fleet(hosts: u64, kinds: u64, seed: u64) -> Costs {
    let card = |index: u64| {
        let draws = Draws::new(seed).fork(index / 8 % kinds).fork(index % 8 % kinds);
        DeviceCost {
            fixed: if draws.unit(0) < 0.05 { 1e3 } else { 5e-5 },
            exchange: 0.0,
            fill: 1e-3,
            compute: PerRow::always(1e-10 * (1.0 + 9.0 * draws.unit(1))),
            upload: PerRow::when_streamed(2e-9 * (1.0 + draws.unit(2))),
            download: PerRow::default(),
            priced_from: None,
            resident_capacity: (ROWS as f64 / (8 * hosts) as f64 * 2.0 * draws.unit(3)) as u64,
        }
    };
    let link = |host: u64| {
        let users = (0..4).map(|card| (8 * host as usize + card, PerRow::when_streamed(3e-9))).collect();
        SharedCost { name: String::new(), users, spared: 0.0 }
    };
    Costs { devices: (0..8 * hosts).map(card).collect(), shared: (0..hosts).map(link).collect(), ..Costs::default() }
}

fn pass_seconds(costs: &Costs, shares: Vec<f64>) -> f64 {
    assert!((shares.iter().sum::<f64>() / ROWS as f64 - 1.0).abs() < 1e-6);
    costs.pass_seconds(&Vec::from_iter(shares.into_iter().map(|rows| rows as u64)))
}

#[test]
fn merging_alike_devices_and_the_interior_point_method_reach_the_simplex_methods_optimum() {
    for seed in 0..24 {
        let costs = fleet(6, [2, 3, 100][seed as usize % 3], seed);
        let exact = pass_seconds(&costs, program::solve_by(microlp, 1e-9, &costs, ROWS as f64).unwrap());
        for shares in [program::solve(&costs, ROWS), program::solve_by(clarabel, 1e-6, &costs, ROWS as f64)] {
            let found = pass_seconds(&costs, shares.unwrap());
            assert!((found / exact - 1.0).abs() < 1e-4, "seed {seed}: {found} for {exact}");
        }
    }
}

#[test]
fn a_thousand_unlike_devices_are_split_and_none_that_is_lost_gets_a_row() {
    let mut costs = fleet(128, 1000, 0);
    costs.lost.extend([0, 500]);
    let split = Slabs { rows: ROWS, rows_each: 64 }.best_split(&costs).unwrap();
    assert!(split.iter().sum::<u64>() == ROWS && split[0] + split[500] == 0);
    // A device that could finish much sooner would have been given more, unless its memory is full.
    let (pass, finish) = (costs.pass_seconds(&split), costs.finish_seconds_with(&split, 6400));
    assert!(pass < 1.0 && costs.remaining().all(|device| finish[device] > 0.99 * pass), "{pass}");
}

#[test]
fn the_search_among_many_subsets_comes_close_to_the_cheapest() {
    const RUNGS: usize = 24;
    let mut worst = 1f64;
    for seed in 0..40 {
        let draws = Draws::new(seed);
        let ladders = [0, 1, 2].map(|index| Ladder {
            members: (index * RUNGS..(index + 1) * RUNGS).collect(),
            price: 1.0 + 4.0 * draws.unit(index as u64),
            speed: 1.0 + 4.0 * draws.unit(3 + index as u64),
        });
        let quote = |counts: [usize; 3]| {
            let sum = |of: fn(&Ladder) -> f64| {
                ladders.iter().zip(counts).map(|(each, count)| of(each) * count as f64).sum::<f64>()
            };
            let seconds = 1.0 + 1000.0 / sum(|ladder| ladder.speed);
            Quote { late_by: (seconds - 16.0).max(0.0), cost: seconds * sum(|ladder| ladder.price), seconds }
        };
        let count =
            |members: &[usize]| [0, 1, 2].map(|index| members.iter().filter(|each| *each / RUNGS == index).count());
        let found = search::explore(&ladders, &|members: &[usize]| Ok(quote(count(members))), 0).unwrap();
        let best = found.frontier.iter().map(|(_, quote)| *quote).min_by(Quote::rank).unwrap();
        let all = (1..25usize.pow(3)).map(|code| quote([code % 25, code / 25 % 25, code / 625]));
        assert!(best.late_by == 0.0 && found.compared < 1000);
        worst = worst.max(best.cost / all.min_by(Quote::rank).unwrap().cost);
    }
    println!("at worst {worst} times the cheapest");
    assert!(worst < 1.01, "{worst}");
}
