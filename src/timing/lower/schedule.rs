//! Orders a region's instructions as ptxas does: loads early and latencies covered, as far as the registers allow.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::graph::{Node, Value};
use super::machine::{Action, PIPES};
use crate::ptx::Space;
use crate::timing::facts::{Facts, address_of};

/// How many waiting instructions are considered at each choice.
const WINDOW: usize = 64;
/// What the compiler assumes, in cycles. Only the order of magnitude matters.
const SHARED_LATENCY: f32 = 30.0;
const GLOBAL_LATENCY: f32 = 400.0;

/// How full the register file is as instructions are placed.
pub struct Pressure<'a> {
    pub words_of: &'a dyn Fn(Value) -> u32,
    /// The remaining reads of each value. A value that outlives the region has one extra.
    pub reads_left: FxHashMap<Value, u32>,
    pub live: u32,
    pub limit: u32,
}

impl Pressure<'_> {
    fn growth(&self, index: usize, node: &Node) -> i64 {
        let made = node.outputs.iter().map(|&register| Value { maker: Some(index), register: Some(register) });
        let kept = made.filter(|value| self.reads_left.contains_key(value));
        let freed = node.inputs.iter().map(|input| input.value).filter(|value| self.reads_left.get(value) == Some(&1));
        i64::from(kept.map(self.words_of).sum::<u32>()) - i64::from(freed.map(self.words_of).sum::<u32>())
    }

    fn place(&mut self, index: usize, node: &Node) {
        self.live = (i64::from(self.live) + self.growth(index, node)).max(0) as u32;
        for input in &node.inputs {
            self.reads_left.entry(input.value).and_modify(|left| *left = left.saturating_sub(1));
        }
    }
}

/// The nodes' indices, in the order in which they issue.
pub fn schedule(nodes: &[Node], facts: &Facts, mut pressure: Pressure) -> Vec<usize> {
    let mut order = Vec::with_capacity(nodes.len());
    let mut done_at = vec![0.0; nodes.len()];
    let mut start = 0;
    for stretch in nodes.split_inclusive(|node| node.kind.op.action.divides()) {
        let end = start + stretch.len();
        let movable = end - usize::from(nodes[end - 1].kind.op.action.divides());
        let mut list = List::new(nodes, facts, start..movable);
        let mut now = order.len() as f32;
        while let Some(index) = list.choose(now, &done_at, &pressure) {
            now = now.max(list.ready_at(index, &done_at));
            list.pipe_free_at[nodes[index].kind.op.pipe as usize] = now + nodes[index].kind.op.busy;
            now += 1.0;
            done_at[index] = now - 1.0 + assumed_latency(&nodes[index], facts);
            pressure.place(index, &nodes[index]);
            list.place(index);
            order.push(index);
        }
        done_at[start..end].fill(0.0);
        order.extend((movable..end).inspect(|&index| pressure.place(index, &nodes[index])));
        start = end;
    }
    order
}

fn assumed_latency(node: &Node, facts: &Facts) -> f32 {
    let op = &node.kind.op;
    match (op.action, facts.program.instructions[op.pc as usize].space) {
        (Action::Load | Action::Atomic, Space::Global | Space::Generic) => GLOBAL_LATENCY,
        (Action::Load | Action::Atomic | Action::Shuffle, _) => SHARED_LATENCY,
        _ => op.latency,
    }
}

/// The list scheduler's state for a stretch within which instructions may be reordered.
struct List<'a> {
    nodes: &'a [Node],
    start: usize,
    /// For each node from `start` on, the nodes that must come after it.
    followers: Vec<Vec<usize>>,
    waiting_for: Vec<usize>,
    /// Whether a load depends on it.
    urgent: Vec<bool>,
    /// The nodes whose predecessors are all placed, in two sets by whether they are urgent.
    free: [BTreeSet<usize>; 2],
    pipe_free_at: [f32; PIPES],
}

impl<'a> List<'a> {
    fn new(nodes: &'a [Node], facts: &Facts, stretch: std::ops::Range<usize>) -> Self {
        let (start, count) = (stretch.start, stretch.len());
        let (mut followers, mut waiting_for) = (vec![Vec::new(); count], vec![0; count]);
        let mut accesses: Vec<usize> = Vec::new();
        for index in stretch.clone() {
            let node = &nodes[index];
            let mut before: Vec<usize> = node
                .inputs
                .iter()
                .filter_map(|input| input.value.maker)
                .chain(node.after)
                .filter(|maker| *maker >= start)
                .collect();
            if matches!(node.kind.op.action, Action::Load | Action::Store | Action::Atomic | Action::Copy) {
                let recent = accesses.iter().rev().take(4 * WINDOW);
                before.extend(recent.filter(|&&earlier| must_follow(node, &nodes[earlier], facts)));
                accesses.push(index);
            }
            waiting_for[index - start] = before.len();
            before.into_iter().for_each(|earlier| followers[earlier - start].push(index));
        }
        let mut urgent = vec![false; count];
        for index in stretch.clone().rev() {
            let is_load = matches!(nodes[index].kind.op.action, Action::Load | Action::Copy | Action::Lookup);
            let address_for = |&later: &usize| {
                urgent[later - start] && nodes[later].inputs.iter().any(|input| input.value.maker == Some(index))
            };
            urgent[index - start] = is_load || followers[index - start].iter().any(address_for);
        }
        let mut free = [BTreeSet::new(), BTreeSet::new()];
        for index in stretch.filter(|index| waiting_for[index - start] == 0) {
            free[usize::from(!urgent[index - start])].insert(index);
        }
        Self { nodes, start, followers, waiting_for, urgent, free, pipe_free_at: [0.0; PIPES] }
    }

    fn ready_at(&self, index: usize, done_at: &[f32]) -> f32 {
        self.nodes[index]
            .inputs
            .iter()
            .filter_map(|input| input.value.maker)
            .map(|maker| done_at[maker])
            .fold(self.pipe_free_at[self.nodes[index].kind.op.pipe as usize], f32::max)
    }

    /// Prefers the first node that fits in the registers and is ready, then the one that fits and is ready soonest, and
    /// then the first in the program.
    fn choose(&self, now: f32, done_at: &[f32], pressure: &Pressure) -> Option<usize> {
        let first = self.free.iter().filter_map(BTreeSet::first).min().copied()?;
        let mut best = (f32::INFINITY, first);
        for &index in self.free.iter().flat_map(|free| free.iter().take(WINDOW)) {
            let growth = pressure.growth(index, &self.nodes[index]);
            if index != first && growth > 0 && i64::from(pressure.live) + growth > i64::from(pressure.limit) {
                continue;
            }
            let ready = self.ready_at(index, done_at);
            if ready <= now {
                return Some(index);
            } else if ready < best.0 {
                best = (ready, index);
            }
        }
        Some(best.1)
    }

    fn place(&mut self, index: usize) {
        self.free[usize::from(!self.urgent[index - self.start])].remove(&index);
        for &later in &self.followers[index - self.start] {
            self.waiting_for[later - self.start] -= 1;
            if self.waiting_for[later - self.start] == 0 {
                self.free[usize::from(!self.urgent[later - self.start])].insert(later);
            }
        }
    }
}

/// Whether two accesses must keep their order, because they may alias and one of them writes.
fn must_follow(later: &Node, earlier: &Node, facts: &Facts) -> bool {
    let [a, b] = [later, earlier].map(|node| &facts.program.instructions[node.kind.op.pc as usize]);
    let both_read = [later, earlier].iter().all(|node| node.kind.op.action == Action::Load);
    if a.space != b.space && a.space != Space::Generic && b.space != Space::Generic {
        return false;
    }
    if both_read {
        return a.has("volatile") && b.has("volatile");
    }
    let other_word = address_of(a).zip(address_of(b)).is_some_and(|(a, b)| a.0 == b.0 && a.1 != b.1);
    !(other_word || a.has("nc") || b.has("nc"))
}
