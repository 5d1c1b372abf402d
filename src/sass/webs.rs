//! Gives each value a register of its own.
//!
//! Machine code uses one register for many unrelated values, which would tie an address to arithmetic that has nothing
//! to do with it. Two writes keep the same register only if some read can see both.

use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashMap;

use crate::ptx::{Instruction, Opcode, Operand, Program, Reg};

/// A write, or a register's value at the start of a block.
type Node = u32;
/// The value of a guard's register, and whether it is negated.
type Condition = (Node, bool);

/// The writes that a read would see, the latest last.
#[derive(Default)]
struct Reaching {
    nodes: Vec<Node>,
    /// The guard of the latest.
    condition: Option<Condition>,
}

impl Reaching {
    /// Those that are seen where `holds` is known to hold.
    fn seen_if(&self, holds: Option<Condition>) -> &[Node] {
        let (earlier, latest) = self.nodes.split_at(self.nodes.len() - 1);
        match holds.zip(self.condition) {
            Some((holds, guard)) if holds == guard => latest,
            Some(((holds, _), (guard, _))) if holds == guard => earlier,
            _ => &self.nodes,
        }
    }
}

#[derive(Default)]
struct Webs {
    /// By node: its register, and for a value at the start of a block that no read has seen yet, that block.
    nodes: Vec<(Reg, Option<usize>)>,
    joined: Vec<(Node, Node)>,
    starts: FxHashMap<(usize, Reg), Node>,
    /// The values at the starts of blocks that are read, and not yet joined with those of the blocks before.
    pending: Vec<(Node, usize)>,
}

pub fn split(program: &mut Program) {
    let (mut webs, mut ends) = (Webs::default(), Vec::new());
    for (index, block) in program.flow.blocks.iter().enumerate() {
        let mut current = FxHashMap::default();
        program.instructions[block.instructions.clone()]
            .iter_mut()
            .for_each(|each| webs.rename(each, index, &mut current));
        ends.push(current);
    }
    while let Some((node, block)) = webs.pending.pop() {
        let register = webs.nodes[node as usize].0;
        for &before in &program.flow.blocks[block].predecessors {
            let (from, to) = (&program.flow.blocks[before], &program.flow.blocks[block]);
            let falls_through = from.instructions.end == to.instructions.start;
            let branch = program.instructions[from.instructions.end - 1].guard.filter(|_| from.successors.len() == 2);
            let holds = branch.map(|guard| (guard.register.0, guard.negated != falls_through));
            let sources = ends[before]
                .get(&register)
                .map_or_else(|| vec![webs.start(before, register)], |end: &Reaching| end.seen_if(holds).to_vec());
            sources.into_iter().for_each(|source| webs.join(node, source));
        }
    }
    let mut sets = UnionFind::<Node>::new(webs.nodes.len());
    webs.joined.iter().for_each(|&(a, b)| _ = sets.union(a, b));
    let (old, mut numbers) = (std::mem::take(&mut program.registers), FxHashMap::default());
    let mut number = |node: &mut Reg| {
        *node = *numbers.entry(sets.find_mut(node.0)).or_insert_with(|| {
            program.registers.push(old[webs.nodes[node.index()].0.index()].clone());
            Reg(program.registers.len() as u32 - 1)
        });
    };
    for Instruction { guard, inputs, outputs, .. } in &mut program.instructions {
        guard.iter_mut().for_each(|guard| number(&mut guard.register));
        inputs.iter_mut().chain(outputs).for_each(|operand| each_register(operand, &mut number));
    }
    program.functions[0].registers = 0..program.registers.len();
}

impl Webs {
    /// Replaces each of the instruction's registers by a node.
    fn rename(&mut self, instruction: &mut Instruction, block: usize, current: &mut FxHashMap<Reg, Reaching>) {
        let condition = instruction.guard.as_mut().map(|guard| {
            guard.register = self.read(guard.register, None, block, current);
            (guard.register.0, guard.negated)
        });
        for input in &mut instruction.inputs {
            each_register(input, &mut |register| *register = self.read(*register, condition, block, current));
        }
        let accumulates =
            instruction.opcode == Opcode::Wgmma && instruction.inputs.get(2) != Some(&Operand::Integer(0));
        for output in &mut instruction.outputs {
            each_register(output, &mut |register| {
                let node = self.add(*register, None);
                if accumulates {
                    let Reg(sum) = self.read(*register, condition, block, current);
                    self.join(node, sum);
                }
                let reaching = current
                    .entry(*register)
                    .or_insert_with(|| Reaching { nodes: vec![self.start(block, *register)], condition: None });
                let kept = match condition {
                    None => 0,
                    Some((guard, is_negated)) if reaching.condition == Some((guard, !is_negated)) => 1,
                    Some(_) => reaching.nodes.len(),
                };
                reaching.nodes.drain(..reaching.nodes.len() - kept);
                reaching.nodes.push(node);
                (reaching.condition, *register) = (condition, Reg(node));
            });
        }
    }

    fn read(
        &mut self,
        register: Reg,
        condition: Option<Condition>,
        block: usize,
        current: &FxHashMap<Reg, Reaching>,
    ) -> Reg {
        let seen = current
            .get(&register)
            .map_or_else(|| vec![self.start(block, register)], |reaching| reaching.seen_if(condition).to_vec());
        let latest = seen[seen.len() - 1];
        seen.into_iter().for_each(|node| self.join(latest, node));
        Reg(latest)
    }

    fn add(&mut self, register: Reg, block: Option<usize>) -> Node {
        self.nodes.push((register, block));
        self.nodes.len() as Node - 1
    }

    fn start(&mut self, block: usize, register: Reg) -> Node {
        self.starts.get(&(block, register)).copied().unwrap_or_else(|| {
            let node = self.add(register, Some(block));
            self.starts.insert((block, register), node);
            node
        })
    }

    /// Notes that what reads `reader` can see `source`.
    fn join(&mut self, reader: Node, source: Node) {
        self.joined.push((reader, source));
        self.pending.extend(self.nodes[source as usize].1.take().map(|block| (source, block)));
    }
}

fn each_register(operand: &mut Operand, visit: &mut dyn FnMut(&mut Reg)) {
    match operand {
        Operand::Register(register) | Operand::Negated(register) | Operand::Sum(register, _) => visit(register),
        Operand::Address { base, .. } => each_register(base, visit),
        Operand::Vector(items) => items.iter_mut().for_each(|item| each_register(item, visit)),
        _ => {}
    }
}
