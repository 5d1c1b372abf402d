//! The control-flow graph: basic blocks, loops, and the order in which a diverged warp takes them.

use std::ops::Range;

use petgraph::adj::UnweightedList;
use petgraph::visit::{DfsPostOrder, Walker};

use super::Instruction;

#[derive(Debug, Clone, Default)]
pub struct Flow {
    /// In the order of their instructions. Calls do not end a block, and no edge leaves a function.
    pub blocks: Vec<Block>,
    /// Each comes after the loop that holds it.
    pub loops: Vec<Loop>,
    /// The block of each instruction.
    pub block_of: Vec<usize>,
}

#[derive(Debug, Clone, Default)]
pub struct Block {
    pub instructions: Range<usize>,
    pub successors: Vec<usize>,
    pub predecessors: Vec<usize>,
    /// The innermost loop that holds it.
    pub inside: Option<usize>,
    /// Its place in an order in which only a loop's back edges lead backwards and each loop's blocks are adjacent.
    pub rank: usize,
}

#[derive(Debug, Clone)]
pub struct Loop {
    pub header: usize,
    /// Those of inner loops too, in the order of their instructions.
    pub blocks: Vec<usize>,
    pub parent: Option<usize>,
}

impl Flow {
    /// `entries` are the first instructions of the functions.
    pub(super) fn new(instructions: &[Instruction], entries: impl Iterator<Item = usize>) -> Self {
        let mut flow = Self::default();
        flow.cut_blocks(instructions);
        flow.join_blocks(instructions);
        let order = flow.reverse_postorder(entries.map(|entry| flow.block_of[entry]));
        let mut position = vec![usize::MAX; flow.blocks.len()];
        order.iter().enumerate().for_each(|(place, &block)| position[block] = place);
        order.iter().for_each(|&header| flow.find_loop(header, &position));
        flow.rank_blocks(&position);
        flow
    }

    /// The loops that hold a block, innermost first.
    pub fn loops_around(&self, block: usize) -> impl Iterator<Item = &Loop> {
        let indices = std::iter::successors(self.blocks[block].inside, |&inner| self.loops[inner].parent);
        indices.map(|index| &self.loops[index])
    }

    fn cut_blocks(&mut self, instructions: &[Instruction]) {
        let mut starts = vec![false; instructions.len() + 1];
        starts[0] = true;
        for (pc, instruction) in instructions.iter().enumerate().filter(|(_, instruction)| instruction.jumps()) {
            instruction.targets().chain([pc + 1]).for_each(|start| starts[start] = true);
        }
        for (pc, starts) in starts.into_iter().enumerate().take(instructions.len()) {
            match self.blocks.last_mut() {
                Some(block) if !starts => block.instructions.end += 1,
                _ => self.blocks.push(Block { instructions: pc..pc + 1, ..Block::default() }),
            }
            self.block_of.push(self.blocks.len() - 1);
        }
    }

    fn join_blocks(&mut self, instructions: &[Instruction]) {
        for block in 0..self.blocks.len() {
            let end = self.blocks[block].instructions.end;
            let last = &instructions[end - 1];
            let falls_through = !last.jumps() || last.guard.is_some();
            for target in last.targets().filter(|_| last.jumps()).chain(falls_through.then_some(end)) {
                let successor = self.block_of[target];
                if !self.blocks[block].successors.contains(&successor) {
                    self.blocks[block].successors.push(successor);
                    self.blocks[successor].predecessors.push(block);
                }
            }
        }
    }

    fn reverse_postorder(&self, entries: impl Iterator<Item = usize>) -> Vec<usize> {
        let mut graph = UnweightedList::<usize>::new();
        for block in &self.blocks {
            // The search takes the last edge first.
            graph.add_node_from_edges(block.successors.iter().rev().map(|&successor| (successor, ())));
        }
        let mut order: Vec<usize> = entries.flat_map(|entry| DfsPostOrder::new(&graph, entry).iter(&graph)).collect();
        order.reverse();
        order
    }

    /// Records the loop that `header` heads, if any: the later blocks that lead back to it.
    fn find_loop(&mut self, header: usize, position: &[usize]) {
        let parent = self.blocks[header].inside;
        let may_belong = |block: &usize| {
            (position[header]..usize::MAX).contains(&position[*block]) && self.blocks[*block].inside == parent
        };
        let mut pending: Vec<usize> = self.blocks[header].predecessors.iter().copied().filter(may_belong).collect();
        if pending.is_empty() {
            return;
        }
        let mut blocks = std::collections::BTreeSet::from([header]);
        while let Some(block) = pending.pop() {
            if blocks.insert(block) {
                pending.extend(self.blocks[block].predecessors.iter().copied().filter(may_belong));
            }
        }
        blocks.iter().for_each(|&block| self.blocks[block].inside = Some(self.loops.len()));
        self.loops.push(Loop { header, blocks: blocks.into_iter().collect(), parent });
    }

    fn rank_blocks(&mut self, position: &[usize]) {
        let mut order: Vec<usize> = (0..self.blocks.len()).collect();
        order.sort_by_cached_key(|&block| {
            let inner_first = std::iter::once(block).chain(self.loops_around(block).map(|around| around.header));
            let mut key: Vec<usize> = inner_first.map(|block| position[block]).collect();
            key.reverse();
            key
        });
        order.into_iter().enumerate().for_each(|(rank, block)| self.blocks[block].rank = rank);
    }
}
