//! What a launch touches of each buffer, from the blocks that a survey traces.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::facts::address_of;
use super::lower::Action;
use super::sample::BlockSample;
use super::trace::{BlockTrace, LINE_BYTES, SECTOR_BYTES, TraceNotes, Tracer, buffer_of};
use crate::error::Result;
use crate::interp::Memory;
use crate::ptx::{Opcode, Operand, Space};

#[derive(Debug, Clone)]
pub struct Reach {
    /// Over the whole grid.
    pub warp_instructions: f64,
    /// By the index of the buffer, for those that are touched.
    pub buffers: BTreeMap<usize, BufferReach>,
    /// The names of the variables on which a branch or an address may depend.
    pub variables: BTreeSet<String>,
}

#[derive(Debug, Clone)]
pub struct BufferReach {
    /// The offsets from the first byte to the last.
    pub span: Range<u64>,
    /// The shares of the span that are touched, and written. All requests are taken to be for different bytes.
    pub touched: f64,
    pub written: f64,
}

/// One block's requests to one buffer.
#[derive(Clone, Copy)]
struct Requests {
    lines: [u64; 2],
    bytes: f64,
    written: f64,
}

impl Reach {
    pub(super) fn survey(tracer: &Tracer) -> Result<Self> {
        let (subject, mut notes) = (tracer.tables.subject, TraceNotes::default());
        let survey = BlockSample::take(tracer, subject.launch.grid, &mut notes)?;
        let by_block = BTreeMap::from_iter(survey.blocks.iter().map(|block| (block.index, requests(block, tracer))));
        let grid = subject.launch.grid.count() as f64;
        let of_buffer = |index: usize| {
            let start = Memory::address_of(index);
            let buffer = buffer_of(start / LINE_BYTES);
            let lines = || by_block.values().filter_map(|block| block.get(&buffer)).flat_map(|own| own.lines);
            let total = |part: fn(&Requests) -> f64| {
                grid * survey.mean(|block| by_block[&block.index].get(&buffer).map_or(0.0, part))
            };
            let [first, last] =
                [lines().min()?, lines().max()? + 1].map(|line| (line * LINE_BYTES).saturating_sub(start));
            let bytes = total(|own| own.bytes);
            // If the first blocks stood in for all, the others lie beyond them.
            let end = if notes.in_order { last.max(first + bytes as u64) } else { last };
            let bounds = subject.buffers[index].bounds();
            let span = first.max(bounds.start)..end.min(bounds.end);
            let share = |bytes: f64| (bytes / (span.end - span.start) as f64).min(1.0);
            let shares = (!span.is_empty()).then(|| (share(bytes), share(total(|own| own.written))));
            shares.map(|(touched, written)| (index, BufferReach { span, touched, written }))
        };
        let buffers = (0..subject.buffers.len()).filter_map(of_buffer).collect();
        Ok(Self { warp_instructions: grid * survey.mean_work(), buffers, variables: steering_variables(tracer) })
    }
}

/// Machine code reads constants by their offsets, and takes the addresses of globals.
fn steering_variables(tracer: &Tracer) -> BTreeSet<String> {
    let (program, mut names) = (tracer.tables.facts.program, BTreeSet::new());
    for (instruction, _) in program.instructions.iter().zip(&tracer.skipped).filter(|(_, skipped)| !**skipped) {
        let constant =
            address_of(instruction).filter(|_| (instruction.opcode, instruction.space) == (Opcode::Ld, Space::Const));
        let read =
            constant.map(|(base, offset)| offset..if *base == Operand::Integer(0) { offset + 1 } else { i64::MAX });
        for (index, variable) in program.variables.iter().enumerate() {
            let (start, end) = (variable.offset as i64, (variable.offset + variable.bytes) as i64);
            let is_named =
                |operand: &Operand| matches!(operand, Operand::Variable { index: named, .. } if *named == index);
            let is_used = match variable.space {
                Space::Const => read.as_ref().is_some_and(|read| read.start < end && start < read.end),
                space => space == Space::Global && instruction.inputs.iter().any(is_named),
            };
            names.extend(is_used.then(|| variable.name.clone()));
        }
    }
    names
}

fn requests(block: &BlockTrace, tracer: &Tracer) -> BTreeMap<u64, Requests> {
    let (mut all, instructions) = (BTreeMap::new(), &tracer.tables.facts.program.instructions);
    block.each_line(tracer.tables.code, |line, op, weight| {
        let new = Requests { lines: [line.number; 2], bytes: 0.0, written: 0.0 };
        let own: &mut Requests = all.entry(buffer_of(line.number)).or_insert(new);
        let bytes = weight * f64::from(line.sectors.count_ones()) * SECTOR_BYTES as f64;
        let copies_out = op.action == Action::Copy && instructions[op.pc as usize].space == Space::Global;
        own.lines = [own.lines[0].min(line.number), own.lines[1].max(line.number)];
        own.bytes += bytes;
        own.written += if copies_out || matches!(op.action, Action::Store | Action::Atomic) { bytes } else { 0.0 };
    });
    all
}
