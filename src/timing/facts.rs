//! Static analysis of a program's registers: definitions, uses, liveness and uniformity.

use fixedbitset::FixedBitSet;

use crate::ptx::{Instruction, Opcode, Operand, Program, Reg, Space, Type};

/// How much a value can differ between threads.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spread {
    /// A literal or a kernel parameter, which an instruction takes without a register.
    Constant,
    /// The same in all lanes of a warp.
    Uniform,
    Varying,
}

/// What makes a value differ between the threads of a whole launch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Variation {
    None,
    Position,
    Data,
}

pub struct Facts<'p> {
    pub program: &'p Program,
    /// For each instruction, the registers that it reads and those that it writes.
    pub reads: Vec<Vec<Reg>>,
    pub writes: Vec<Vec<Reg>>,
    /// By register: the instructions that write it, and those that read it.
    pub definitions: Vec<Vec<usize>>,
    pub uses: Vec<Vec<usize>>,
    /// For each basic block, the registers that are live at its start.
    pub live_in: Vec<FixedBitSet>,
    pub live_out: Vec<FixedBitSet>,
    spread: Vec<Spread>,
    /// By register: how many of its lowest bits are sure to be zero.
    zero_bits: Vec<u32>,
}

impl<'p> Facts<'p> {
    pub fn new(program: &'p Program) -> Self {
        let registers = program.registers.len();
        let reads: Vec<Vec<Reg>> = program.instructions.iter().map(|each| each.reads().collect()).collect();
        let writes: Vec<Vec<Reg>> = program.instructions.iter().map(|each| each.writes().collect()).collect();
        let by_register = |lists: &[Vec<Reg>]| {
            let mut places = vec![Vec::new(); registers];
            for (pc, list) in lists.iter().enumerate() {
                list.iter().for_each(|register| places[register.index()].push(pc));
            }
            places.iter_mut().for_each(Vec::dedup);
            places
        };
        let mut facts = Self {
            program,
            definitions: by_register(&writes),
            uses: by_register(&reads),
            reads,
            writes,
            live_in: Vec::new(),
            live_out: Vec::new(),
            spread: vec![Spread::Constant; registers],
            zero_bits: vec![u64::BITS; registers],
        };
        facts.find_liveness();
        facts.spread = facts.settle(Spread::Constant, Spread::max, Self::spread_of_result);
        facts.zero_bits = facts.settle(u64::BITS, u32::min, Self::zero_bits_of_result);
        facts
    }

    /// Iterates until each register's value is the `join` of what `transfer` gives for its definitions.
    pub fn settle<T: Copy + PartialEq>(
        &self,
        start: T,
        join: impl Fn(T, T) -> T,
        transfer: impl Fn(&Self, usize, &[T]) -> T,
    ) -> Vec<T> {
        let mut values = vec![start; self.program.registers.len()];
        let mut pending: Vec<usize> = (0..self.writes.len()).rev().collect();
        while let Some(pc) = pending.pop() {
            let result = transfer(self, pc, &values);
            for register in self.writes[pc].iter().map(|register| register.index()) {
                let joined = join(values[register], result);
                if std::mem::replace(&mut values[register], joined) != joined {
                    pending.extend(&self.uses[register]);
                }
            }
        }
        values
    }

    /// By register.
    pub fn variation(&self) -> Vec<Variation> {
        self.settle(Variation::None, Variation::max, |facts, pc, known| {
            let instruction = &facts.program.instructions[pc];
            let is_position =
                |operand: &Operand| matches!(operand, Operand::Special(special, _) if !special.is_fixed());
            let loads = address_of(instruction).is_some() && !matches!(instruction.space, Space::Param | Space::Const);
            let own = match instruction.inputs.iter().any(is_position) {
                _ if loads || instruction.opcode == Opcode::Call => Variation::Data,
                true => Variation::Position,
                false => Variation::None,
            };
            instruction
                .inputs
                .iter()
                .flat_map(Operand::registers)
                .map(|read| known[read.index()])
                .fold(own, Variation::max)
        })
    }

    pub fn spread(&self, register: Reg) -> Spread {
        self.spread[register.index()]
    }

    pub fn spread_of(&self, operand: &Operand) -> Spread {
        spread_of(operand, &self.spread)
    }

    pub fn zero_bits_of(&self, operand: &Operand) -> u32 {
        self.zero_bits_given(operand, &self.zero_bits)
    }

    /// The instruction that writes the register, if there is exactly one and it always writes.
    pub fn definition(&self, register: Reg) -> Option<usize> {
        match self.definitions[register.index()][..] {
            [pc] if self.program.instructions[pc].guard.is_none() => Some(pc),
            _ => None,
        }
    }

    /// Whether the instruction is the [`definition`](Self::definition) of all that it writes.
    pub fn is_only_definition(&self, pc: usize) -> bool {
        self.writes[pc].iter().all(|register| self.definition(*register).is_some())
    }

    /// The operand, or what was moved into it.
    pub fn literal<'a>(&'a self, operand: &'a Operand) -> &'a Operand {
        let Operand::Register(register) = operand else { return operand };
        let moved = self.definition(*register).map(|pc| &self.program.instructions[pc]);
        moved.filter(|moved| moved.opcode == Opcode::Mov).and_then(|moved| moved.inputs.first()).unwrap_or(operand)
    }

    /// The number of 32-bit registers that it takes. Predicates take none, since they have their own register file.
    pub fn words(&self, register: Reg) -> u32 {
        match self.program.registers[register.index()].ty {
            Type::Pred => 0,
            ty => ty.bits().div_ceil(32),
        }
    }

    /// The innermost loop that holds an instruction.
    pub fn loop_of(&self, pc: usize) -> Option<usize> {
        self.program.flow.blocks[self.program.flow.block_of[pc]].inside
    }

    pub fn is_in_loop(&self, pc: usize, index: usize) -> bool {
        let loops = &self.program.flow.loops;
        std::iter::successors(self.loop_of(pc), |&inner| loops[inner].parent).any(|around| around == index)
    }

    pub fn changes_in_loop(&self, register: Reg, index: usize) -> bool {
        self.spread(register) != Spread::Constant
            && self.definitions[register.index()].iter().any(|&pc| self.is_in_loop(pc, index))
    }

    fn find_liveness(&mut self) {
        let blocks = &self.program.flow.blocks;
        let none = FixedBitSet::with_capacity(self.program.registers.len());
        (self.live_in, self.live_out) = (vec![none.clone(); blocks.len()], vec![none; blocks.len()]);
        let mut pending: Vec<usize> = (0..blocks.len()).collect();
        while let Some(index) = pending.pop() {
            let mut live = self.live_out[index].clone();
            blocks[index].instructions.clone().rev().for_each(|pc| self.step_back(pc, &mut live));
            for &before in &blocks[index].predecessors {
                if !live.is_subset(&self.live_out[before]) {
                    self.live_out[before].union_with(&live);
                    pending.push(before);
                }
            }
            self.live_in[index] = live;
        }
    }

    pub fn live_after(&self, pc: usize) -> FixedBitSet {
        let block = self.program.flow.block_of[pc];
        let mut live = self.live_out[block].clone();
        let later = pc + 1..self.program.flow.blocks[block].instructions.end;
        later.rev().for_each(|later| self.step_back(later, &mut live));
        live
    }

    pub fn live_before(&self, pc: usize) -> FixedBitSet {
        let mut live = self.live_after(pc);
        self.step_back(pc, &mut live);
        live
    }

    /// Turns the registers that are live after an instruction into those live before it.
    pub fn step_back(&self, pc: usize, live: &mut FixedBitSet) {
        for register in &self.writes[pc] {
            // A guarded write keeps the old value in the other lanes, if there is one.
            if self.program.instructions[pc].guard.is_none() || self.definitions[register.index()].len() == 1 {
                live.remove(register.index());
            }
        }
        live.extend(self.reads[pc].iter().map(|register| register.index()));
    }

    fn spread_of_result(&self, pc: usize, known: &[Spread]) -> Spread {
        use Opcode::*;
        let instruction = &self.program.instructions[pc];
        let guard = instruction.guard.map(|guard| known[guard.register.index()].max(Spread::Uniform));
        let inputs = instruction.inputs.iter().map(|operand| spread_of(operand, known)).chain(guard);
        let inputs = inputs.chain(instruction.carry_in.map(|carry| known[carry.index()]));
        let inputs = inputs.max().unwrap_or(Spread::Varying);
        let only_definition = self.is_only_definition(pc);
        match instruction.opcode {
            Mov | Cvta if only_definition => inputs,
            Ld if only_definition && instruction.space == Space::Param => inputs,
            Ld if matches!(instruction.space, Space::Param | Space::Const) => inputs.max(Spread::Uniform),
            Ld | Atom | Call | Shfl | Match | Elect | Mbarrier | Mma | Wmma | Wgmma | Ldmatrix | Tex => Spread::Varying,
            _ => inputs.max(Spread::Uniform),
        }
    }

    fn zero_bits_of_result(&self, pc: usize, known: &[u32]) -> u32 {
        use Opcode::*;
        let Instruction { opcode, inputs, .. } = &self.program.instructions[pc];
        let of = |index: usize| inputs.get(index).map_or(0, |operand| self.zero_bits_given(operand, known));
        let low_half = !self.program.instructions[pc].has("hi");
        let bits = match (opcode, inputs.get(1)) {
            (Mov | Cvta, _) => of(0),
            (Cvt, _) if !self.program.instructions[pc].types.iter().any(|ty| ty.is_float()) => of(0),
            (Add | Sub | Or | Xor | Selp, _) => of(0).min(of(1)),
            (And, _) => of(0).max(of(1)),
            (Mul, _) if low_half => of(0) + of(1),
            (Mad, _) if low_half => (of(0) + of(1)).min(of(2)),
            (Shl, Some(Operand::Integer(places @ 0..64))) => of(0) + *places as u32,
            _ => 0,
        };
        bits.min(u64::BITS)
    }

    fn zero_bits_given(&self, operand: &Operand, known: &[u32]) -> u32 {
        match operand {
            Operand::Register(register) => known[register.index()],
            Operand::Integer(value) => value.trailing_zeros(),
            // The compiler lays the variables out, so it knows where they lie and not just their stated alignment.
            Operand::Variable { index, offset } => {
                (self.program.variables[*index].offset as i64).wrapping_add(*offset).trailing_zeros().min(4)
            }
            _ => 0,
        }
    }
}

fn spread_of(operand: &Operand, known: &[Spread]) -> Spread {
    match operand {
        Operand::Register(register) | Operand::Negated(register) | Operand::Sum(register, _) => known[register.index()],
        Operand::Special(special, _) if special.is_fixed() => Spread::Constant,
        Operand::Special(special, _) if special.varies_by_block() => Spread::Uniform,
        Operand::Special(..) => Spread::Varying,
        Operand::Address { base, .. } => spread_of(base, known),
        Operand::Vector(items) => items.iter().map(|item| spread_of(item, known)).max().unwrap_or(Spread::Constant),
        _ => Spread::Constant,
    }
}

/// An instruction's first address, as its base and offset.
pub fn address_of(instruction: &Instruction) -> Option<(&Operand, i64)> {
    instruction.inputs.iter().find_map(|operand| match operand {
        Operand::Address { base, offset } => Some((&**base, *offset)),
        _ => None,
    })
}
