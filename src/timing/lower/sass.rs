//! Prices real machine code. Its order and its dependencies are the compiler's own, so nothing is imitated.

use super::emit::{Dependency, Region};
use super::machine::{self, Action, MachineOp, Pipe, Queue};
use super::{MachineCode, Site};
use crate::model::Figures;
use crate::ptx;
use crate::sass::{Assembly, Control, Instruction};

pub fn read_sass(assembly: &Assembly, figures: &Figures) -> MachineCode {
    let (statements, flow) = (&assembly.program.instructions, &assembly.program.flow);
    let mut regions: Vec<Region> = flow
        .blocks
        .iter()
        .map(|block| Region { pcs: block.instructions.clone(), copies: 1, ..Region::default() })
        .collect();
    let mut sites: Vec<Site> =
        flow.block_of.iter().map(|&block| Site { region: block as u32, has_price: true, ..Site::default() }).collect();
    let mut files = vec![RegisterFile::default(); regions.len()];
    for lifted in &assembly.lifted {
        let (instruction, statement) = (&assembly.instructions[lifted.instruction], &statements[lifted.main]);
        // An indirect branch becomes a chain of tests, and only the first is sure to run.
        let pc = if instruction.opcode().starts_with("BRX") { lifted.statements.start } else { lifted.main };
        let priced = price(instruction, statement, figures).filter(|_| lifted.is_known);
        sites[lifted.main].has_price = priced.is_some();
        let Some(mut op) = priced.or_else(|| Some(machine::kind("LOP", statement, figures)?.op)) else { continue };
        let region = &mut regions[flow.block_of[pc]];
        if op.action.is_traced() {
            (op.slot, sites[pc].traced) = (region.slots, Some((op.action, region.slots)));
            region.slots += 1;
            region.op_of_slot.push(region.ops.len() as u32);
        }
        let start = region.sources.len() as u32;
        let awaited = (0..Control::SCOREBOARDS as u32).filter(|entry| instruction.control.waits >> entry & 1 == 1);
        region.sources.extend(awaited.map(|entry| Dependency { entry, delay: 0.0 }));
        files[flow.block_of[pc]].read(instruction, &op);
        let (sources, issue) = (start..region.sources.len() as u32, issue_cycles(statement, &op));
        region.ops.push(MachineOp {
            sources,
            issue,
            result: Control::SCOREBOARDS as u32,
            pc: pc as u32,
            control: Some(instruction.control),
            ..op
        });
    }
    files.iter().zip(&mut regions).for_each(|(file, region)| file.hold_up(&mut region.ops));
    MachineCode { regions, sites, scoreboard_entries: Control::SCOREBOARDS + 1 }
}

fn price(instruction: &Instruction, statement: &ptx::Instruction, figures: &Figures) -> Option<MachineOp> {
    let mut op = machine::kind(kind_of(instruction, statement)?, statement, figures)?.op;
    let most = instruction.last_immediate().map_or(0, |most| most.clamp(0, 255) as u8);
    match (instruction.opcode(), &mut op.action) {
        ("DEPBAR", action) => {
            *action = instruction.numbered("SB").map_or(*action, |scoreboard| Action::Drain { scoreboard, most })
        }
        ("WARPGROUP", action) if instruction.has("DEPBAR") => *action = Action::Wait(Queue::Matrices, most),
        (_, Action::Warpgroup { commits, .. }) => *commits = instruction.numbered("gsb").is_some(),
        (_, Action::Compute) if op.pipe == Pipe::Tensor => {
            let (registers, architecture) = (registers_of_product(instruction, statement)?, figures.architecture());
            op.blocks_integer = registers * architecture.mma_holds_integer_cycles;
            op.blocks_fma = registers * architecture.mma_holds_fma_cycles;
        }
        _ => {}
    }
    Some(op)
}

/// Those that `mma` reads, whether or not they are marked for reuse. The left factor has at most four, sparse or not.
fn registers_of_product(instruction: &Instruction, statement: &ptx::Instruction) -> Option<f32> {
    let ([m, n, k], [sum, element]) = (statement.shape()?, statement.types.first_chunk()?);
    let registers = |elements: usize, ty: &ptx::Type| (elements as f32 * ty.bits() as f32 / 1024.0).min(4.0);
    let has_addend = instruction.sources().nth(2).flatten().is_some();
    Some(registers(m * k, element) + registers(k * n, element) + if has_addend { registers(m * n, sum) } else { 0.0 })
}

/// The name under which `machine::kind` has the instruction's price.
fn kind_of(instruction: &Instruction, statement: &ptx::Instruction) -> Option<&'static str> {
    let has = |modifier| instruction.has(modifier);
    let is_wide = ["F64", "S64", "U64"].into_iter().any(has);
    let is_indexed =
        statement.opcode == ptx::Opcode::Ld && statement.reads().count() > usize::from(statement.guard.is_some());
    Some(match instruction.opcode().trim_end_matches("32I") {
        "FADD" | "FMUL" | "FFMA" => "FFMA",
        "HADD2" if has("F32") => "HADD2.F32",
        "HFMA2" | "HADD2" | "HMUL2" | "HSETP2" | "HSET2" => "HFMA",
        "F2FP" if has("E4M3") || has("E5M2") => "F2FP.E4M3",
        "DADD" | "DMUL" | "DFMA" | "DSETP" => "DFMA",
        "IMAD" | "IMUL" if has("WIDE") || has("HI") => "IMAD.WIDE",
        "IMAD" | "IMUL" | "IDP" | "VIADD" => "IMAD",
        "MOV" | "CS2R" | "LEPC" => "MOV",
        "IADD3" | "IADD" | "LEA" | "SHF" | "LOP3" | "PLOP3" | "ISETP" | "FSETP" | "FSET" | "SEL" | "FSEL" | "IMNMX"
        | "VIMNMX" | "VIMNMX3" | "VIADDMNMX" | "FMNMX" | "FMNMX3" | "HMNMX2" | "IABS" | "PRMT" | "SGXT" | "BMSK"
        | "P2R" | "R2P" | "VABSDIFF" | "VABSDIFF4" | "I2I" | "I2IP" | "I2FP" | "F2FP" | "F2IP" | "VOTE" | "VOTEU"
        | "ELECT" => "LOP",
        "I2F" | "F2I" | "F2F" | "FRND" if is_wide => "F2F64",
        "MUFU" | "I2F" | "F2I" | "F2F" | "FRND" | "POPC" | "FLO" | "BREV" | "FCHK" | "REDUX" | "CREDUX" => "MUFU",
        "HMMA" | "IMMA" | "DMMA" | "QMMA" | "BMMA" => "MMA",
        "HGMMA" | "QGMMA" | "IGMMA" => "GMMA",
        "LDC" if is_indexed => "LDC",
        "LDC" | "LDCU" | "S2R" | "S2UR" | "B2R" => "S2R",
        "LDG" | "LDS" | "LDL" | "LD" | "LDSM" | "TEX" | "TLD" => "LD",
        "STG" | "STS" | "STL" | "ST" | "STSM" | "STAS" | "REDAS" => "ST",
        "ATOMG" | "ATOMS" | "ATOM" | "REDG" | "RED" => "ATOM",
        "LDGSTS" | "UBLKCP" | "UBLKRED" | "UTMALDG" | "UTMASTG" | "UTMAREDG" => "COPY",
        "LDGDEPBAR" | "UTMACMDFLUSH" => "COMMIT",
        "SYNCS" if has("PHASECHK") => "AWAIT",
        "SYNCS" | "ARRIVES" => "SIGNAL",
        "SHFL" | "MOVM" => "SHFL",
        "MATCH" => "MATCH",
        "BAR" | "UCGABAR_WAIT" => "BAR",
        "MEMBAR" if has("GPU") || has("SYS") => "MEMBAR",
        "MEMBAR" | "BSYNC" => "BSYNC",
        "NANOSLEEP" if has("SYNCS") => "SYNC",
        "NANOSLEEP" => "SLEEP",
        "BRA" | "BRX" | "BRXU" | "CALL" | "RET" | "EXIT" | "BPT" => "BRA",
        "NOP" | "BSSY" | "BREAK" | "BMOV" | "YIELD" | "WARPSYNC" | "FENCE" | "ERRBAR" | "CGAERRBAR" | "CCTL"
        | "DEPBAR" | "WARPGROUP" | "ACQBULK" | "PREEXIT" | "PMTRIG" | "ENDCOLLECTIVE" => "SYNC",
        uniform if uniform.starts_with('U') || matches!(uniform, "R2UR" | "CS2UR") => "UMOV",
        _ => return None,
    })
}

/// As for lowered PTX: wide results and those of special functions take write ports, and a branch takes a fetch.
fn issue_cycles(statement: &ptx::Instruction, op: &MachineOp) -> f32 {
    match op.action {
        Action::Load => 1.0 + (statement.vector * statement.ty().bits() / 64) as f32,
        Action::Compute if op.pipe == Pipe::Special => 2.0,
        Action::Branch => 2.0,
        _ => 1.0,
    }
}

/// A region's reads of the register file. It has a bank for the even registers and one for the odd, and each gives a
/// word a cycle.
#[derive(Clone, Default)]
struct RegisterFile {
    by_bank: [f32; 2],
    by_instruction: Vec<f32>,
    /// By operand and bank: the register that an earlier instruction has marked for reuse.
    kept: [[Option<u32>; 2]; 3],
}

impl RegisterFile {
    fn read(&mut self, instruction: &Instruction, op: &MachineOp) {
        let (before, is_arithmetic) =
            (self.by_bank[0] + self.by_bank[1], op.action == Action::Compute && op.pipe != Pipe::Tensor);
        for (kept, source) in self.kept.iter_mut().zip(instruction.sources()) {
            let Some((register, is_reused)) = source.filter(|_| is_arithmetic) else { continue };
            let bank = register as usize % 2;
            if std::mem::replace(&mut kept[bank], is_reused.then_some(register)) != Some(register) {
                self.by_bank[bank] += 1.0;
                self.by_bank[1 - bank] += f32::from(op.pipe == Pipe::Fp64);
            }
        }
        self.by_instruction.push(self.by_bank[0] + self.by_bank[1] - before);
    }

    /// Warps interleave, so only the totals count. What the busier bank needs beyond the region's issue slots is
    /// shared among the instructions by their reads.
    fn hold_up(&self, ops: &mut [MachineOp]) {
        let excess = self.by_bank[0].max(self.by_bank[1]) - ops.iter().map(|op| op.issue).sum::<f32>();
        if excess > 0.0 {
            ops.iter_mut()
                .zip(&self.by_instruction)
                .for_each(|(op, reads)| op.issue += excess * reads / (self.by_bank[0] + self.by_bank[1]));
        }
    }
}
