//! Machine instructions, and what each costs on a card.

use std::ops::Range;

use crate::model::{Figures, PerCycle};
use crate::ptx::{Instruction, Opcode, Operand, Type};
use crate::sass::Control;

/// The simulator is compiled for this many schedulers. A test checks that every architecture has as many.
pub const SCHEDULERS: usize = 4;
/// Divided by a pipe's rate, in threads a cycle for the multiprocessor, this gives the cycles that one warp occupies
/// one scheduler's part of the pipe.
pub const WARP_CYCLES: f64 = 32.0 * SCHEDULERS as f64;

/// An execution unit. Each scheduler has its own, and an instruction issues only when its unit is free.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pipe {
    None,
    /// Floating-point multiply-adds. Integer multiplications use a part of it, `Multiply`, and so hold up both.
    Fma,
    Multiply,
    Integer,
    Fp64,
    Special,
    Tensor,
    /// The path to L1 and shared memory.
    Memory,
}

pub const PIPES: usize = Pipe::Memory as usize + 1;

/// What an instruction does beyond passing through its pipe.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Compute,
    /// Nothing is scheduled across it, and the warp waits this instruction's latency.
    Pause,
    /// The last instruction of a region.
    Branch,
    Load,
    Store,
    Atomic,
    /// An asynchronous copy.
    Copy,
    Shuffle,
    /// A read of constant memory, or a match: a pass for each different value in the warp.
    Lookup,
    Barrier {
        waits: bool,
    },
    Fence,
    Sleep,
    /// A `wgmma`, which reads this many wavefronts of shared memory, and may end a group. The warp may run so many
    /// cycles ahead of it.
    Warpgroup {
        wavefronts: u16,
        queue_cycles: u16,
        commits: bool,
    },
    Commit(Queue),
    /// Waits until at most this many groups are outstanding.
    Wait(Queue, u8),
    /// The same for the instructions that count on a scoreboard.
    Drain {
        scoreboard: u8,
        most: u8,
    },
    /// An arrival at an `mbarrier`.
    Signal,
    Await,
}

/// Asynchronous work that a warp commits and waits for in groups.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Queue {
    Copies,
    Matrices,
}

impl Action {
    /// Whether the compiler may move no instruction across it.
    pub fn divides(self) -> bool {
        use Action::*;
        matches!(self, Pause | Branch | Barrier { .. } | Fence | Sleep | Commit(_) | Wait(..) | Signal | Await)
    }

    /// Whether the trace records each execution of it.
    pub fn is_traced(self) -> bool {
        use Action::*;
        matches!(self, Load | Store | Atomic | Copy | Lookup | Barrier { .. } | Sleep | Signal | Await)
    }
}

/// Times are in cycles.
#[derive(Debug, Clone)]
pub struct MachineOp {
    pub action: Action,
    pub pipe: Pipe,
    /// What the report calls it.
    pub class: &'static str,
    /// How long it occupies its scheduler and the register file, and how long it occupies its pipe.
    pub issue: f32,
    pub busy: f32,
    /// How long an integer multiplication keeps floats out of the pipe that they share, or `mma` from their operands.
    pub blocks_fma: f32,
    /// How long a wide product keeps the integer pipe from writing its results, or `mma` from its operands.
    pub blocks_integer: f32,
    pub latency: f32,
    /// A range of its region's `sources`.
    pub sources: Range<u32>,
    /// The scoreboard entry that it sets.
    pub result: u32,
    /// Its place among the traced instructions of its region.
    pub slot: u32,
    pub pc: u32,
    /// For real machine code, how the compiler has scheduled it.
    pub control: Option<Control>,
}

/// The machine instruction that one word of a recipe names.
pub struct OpTemplate {
    pub op: MachineOp,
    /// The number of registers that it reads, for when the PTX instruction's operands do not show that.
    pub words: u32,
    /// A move or an addition, which ptxas sends to whichever of two pipes has less to do.
    pub either_pipe: bool,
}

/// `None` if the card has no unit that executes it.
pub fn kind(name: &str, instruction: &Instruction, figures: &Figures) -> Option<OpTemplate> {
    use Action::*;
    let f = figures;
    let piped = |class, pipe, rate: PerCycle, latency: f64| {
        (class, Compute, pipe, WARP_CYCLES / rate.0, latency.max(WARP_CYCLES / rate.0))
    };
    let memory_cycles =
        (SCHEDULERS as f64 * f.wavefront_interval.0).max(WARP_CYCLES / f.architecture().load_store_units);
    let memory = |class, action| (class, action, Pipe::Memory, memory_cycles, 0.0);
    let control = |action, latency| ("control", action, Pipe::None, 0.0, latency);
    let queue = if instruction.opcode == Opcode::Wgmma { Queue::Matrices } else { Queue::Copies };
    let (class, action, pipe, busy, latency) = match name {
        "FFMA" | "FFMA3" => piped("fp32", Pipe::Fma, f.fp32_rate, f.fp32_latency.0),
        "HFMA" => piped("fp16", Pipe::Fma, f.fp16_rate, f.fp16_latency.0),
        "HADD2.F32" => piped("fp16", Pipe::Multiply, f.multiply_rate, f.fp32_latency.0),
        "F2FP.E4M3" => piped("integer", Pipe::Integer, PerCycle(f.integer_rate.0 / 2.0), 2.0 * f.integer_latency.0),
        "DFMA" | "DFMA3" => piped("fp64", Pipe::Fp64, f.fp64_rate, f.fp64_latency.0),
        "LOP" | "IADD" => piped("integer", Pipe::Integer, f.integer_rate, f.integer_latency.0),
        "MOV" => piped("move", Pipe::Integer, f.integer_rate, f.integer_latency.0),
        "IMAD" => piped("integer", Pipe::Multiply, f.multiply_rate, f.integer_latency.0),
        "IMAD.WIDE" => piped("integer", Pipe::Multiply, f.wide_multiply_rate, f.wide_multiply_latency.0),
        "F2F64" if f.fp64_rate.0 < f.special_rate.0 => piped("fp64", Pipe::Fp64, f.fp64_rate, f.fp64_latency.0),
        "MUFU" | "F2F64" => piped("special function", Pipe::Special, f.special_rate, f.special_latency.0),
        "UMOV" => ("move", Compute, Pipe::None, 0.0, f.integer_latency.0),
        "S2R" => ("move", Compute, Pipe::None, 0.0, f.constant_latency.0),
        "LDC" => ("constant memory", Lookup, Pipe::None, 0.0, f.constant_latency.0),
        "MATCH" => ("shuffle", Lookup, Pipe::None, 0.0, f.constant_latency.0),
        "SHFL" => ("shuffle", Shuffle, Pipe::Memory, SCHEDULERS as f64 * f.wavefront_interval.0, 0.0),
        "LD" => memory("load", Load),
        "ST" => memory("store", Store),
        "ATOM" => memory("atomic", Atomic),
        "COPY" => memory("load", Copy),
        "SIGNAL" => memory("barrier", Signal),
        "AWAIT" => memory("barrier", Await),
        "BAR" => ("barrier", Barrier { waits: !instruction.has("arrive") }, Pipe::None, 0.0, 0.0),
        "MEMBAR" => ("barrier", Fence, Pipe::None, 0.0, f.fence_latency.0),
        "BRA" => control(Branch, 0.0),
        "BRA.TAKEN" | "BSYNC" => control(Pause, f.branch_latency.0),
        "SYNC" => control(Pause, 0.0),
        "SLEEP" => control(Sleep, 0.0),
        "COMMIT" => control(Commit(queue), 0.0),
        "WAIT" => match instruction.inputs.first() {
            Some(Operand::Integer(groups)) => control(Wait(queue, u8::try_from(*groups).unwrap_or(u8::MAX)), 0.0),
            _ => control(Wait(queue, 0), 0.0),
        },
        "MMA" | "GMMA" => {
            let Matrices { busy, wavefronts, .. } = Matrices::of(instruction, f)?;
            let queue_cycles =
                if has_factor_in_registers(instruction) { 0 } else { f.architecture().wgmma_queue_cycles };
            let action = if name == "MMA" { Compute } else { Warpgroup { wavefronts, queue_cycles, commits: false } };
            ("tensor", action, Pipe::Tensor, busy, busy + f.tensor_latency.0)
        }
        _ => return None,
    };
    let words = match name {
        "DFMA" => 4,
        "DFMA3" => 6,
        "FFMA3" => 3,
        _ => 2,
    };
    let blocks_fma = match name {
        "IMAD" | "HADD2.F32" => WARP_CYCLES / f.fp32_rate.0,
        "IMAD.WIDE" => busy,
        _ => 0.0,
    };
    let blocks_integer = if name == "IMAD.WIDE" { WARP_CYCLES / f.integer_rate.0 } else { 0.0 };
    let [busy, blocks_fma, blocks_integer, latency] =
        [busy, blocks_fma, blocks_integer, latency].map(|cycles| cycles as f32);
    let op = MachineOp {
        action,
        pipe,
        class,
        issue: 1.0,
        busy,
        blocks_fma,
        blocks_integer,
        latency,
        sources: 0..0,
        result: 0,
        slot: 0,
        pc: 0,
        control: None,
    };
    Some(OpTemplate { op, words, either_pipe: matches!(name, "IADD" | "MOV") })
}

fn has_factor_in_registers(wgmma: &Instruction) -> bool {
    matches!(wgmma.inputs.first(), Some(Operand::Vector(_)))
}

/// A matrix instruction, as one warp sees it.
pub struct Matrices {
    /// The machine instructions that it takes.
    pub pieces: usize,
    /// The tensor core's cycles for each.
    busy: f64,
    wavefronts: u16,
}

impl Matrices {
    pub fn of(instruction: &Instruction, figures: &Figures) -> Option<Self> {
        let [m, n, k] = instruction.shape()?.map(|side| side.min(1024) as f64);
        // `wmma` on halves names only its accumulators' types.
        let element = if instruction.types.len() > 2 { instruction.types[1] } else { Type::F16 };
        let bits = f64::from(element.bits());
        let density = if instruction.suffixes().any(|word| word.starts_with("sp")) { 0.5 } else { 1.0 };
        if instruction.opcode == Opcode::Wgmma || instruction.has("wgmma") {
            let rate = figures.tensor_warpgroup_rate?.0 * 16.0 / bits;
            let rows_in_shared = if has_factor_in_registers(instruction) { 0.0 } else { m };
            let wavefronts = (n + rows_in_shared) * k * bits / 8.0 / 128.0 / SCHEDULERS as f64;
            let busy = (m * n * k * density / rate).max(wavefronts * SCHEDULERS as f64);
            return Some(Self { pieces: 1, busy, wavefronts: wavefronts as u16 });
        }
        let rate = match element {
            Type::F64 => figures.tensor_fp64_rate?.0,
            Type::Tf32 => figures.tensor_tf32_rate?.0,
            Type::F16 | Type::Bf16 => figures.tensor_f16_rate?.0,
            _ if element.is_float() => figures.tensor_int8_rate?.0,
            _ => figures.tensor_int8_rate?.0 * 8.0 / bits,
        };
        // The largest machine instruction multiplies 16 x 8 tiles over 256 bits of k.
        let products = m * n * k * density;
        let pieces = (products * bits / (16.0 * 8.0 * 256.0)).clamp(1.0, 16.0).floor();
        Some(Self { pieces: pieces as usize, busy: products * SCHEDULERS as f64 / rate / pieces, wavefronts: 0 })
    }
}
