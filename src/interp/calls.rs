//! Device calls. Variables lie in a frame on each thread's stack; registers are saved only for recursion.

use super::address::{function_at, space_of, window};
use super::fault::ThreadFault;
use super::lanes::{LANES, Lanes, Mask, each_lane, groups, members};
use super::op::{Action, Call, Passed, Target};
use super::registers::{FRAME, Slot};
use super::turn::Turn;
use super::warp::{CallFrame, Path};
use crate::launch::little_endian;
use crate::ptx::{Function, Operand, Program, Space, plain_name};
use crate::units::KIB;

/// The most local memory that a thread can have on any card.
pub const LARGEST_STACK: u64 = 512 * KIB;

const DEEPEST_CALL: usize = 1024;

/// Frames start at multiples of this.
pub const FRAME_ALIGN: u64 = 64;

/// The bytes of one argument, for each lane.
type Values = Vec<Vec<u8>>;

impl Passed {
    pub fn new(operand: &Operand, program: &Program, slots: &[Slot]) -> Option<Self> {
        match operand {
            Operand::Register(register) => Some(Self::Slot(slots[register.index()])),
            Operand::Variable { index, .. } => {
                let variable = &program.variables[*index];
                (variable.space == Space::Argument)
                    .then_some(Self::CallFrame { offset: variable.offset, bytes: variable.bytes })
            }
            _ => None,
        }
    }
}

impl Turn<'_, '_> {
    /// Sends each of the path's lanes into the function that it calls.
    pub fn call(&mut self, call: &Call, path: &mut Path) -> Result<(), ThreadFault> {
        let (program, ops) = (&self.executable.program, &self.executable.code.ops);
        let addresses = self.warp.registers.bits(call.callee);
        for (index, lanes) in groups(path.lanes, |lane| function_at(addresses[lane])) {
            let function = program.functions.get(index).filter(|_| index != 0);
            let function = function.ok_or_else(|| ThreadFault::new(lanes, "calls an address that is no function's"))?;
            let arguments: Vec<Values> = call.arguments.iter().map(|argument| self.fetch(*argument, lanes)).collect();
            let mut callers = path.split_off(lanes);
            if function.instructions.is_empty() {
                let result = self.call_runtime(&function.name, &arguments, lanes)?;
                self.deliver(
                    call.results.iter().copied(),
                    &[result.map(|word| word.to_le_bytes().to_vec()).to_vec()],
                    lanes,
                );
                callers.step_past(ops);
            } else {
                self.push_frame(function, index, &callers)?;
                self.deliver(self.places(&function.params), &arguments, lanes);
                callers.calls.push(CallFrame { pc: path.pc, rank: ops[path.pc].rank, function: index });
                callers.go_to(Target { pc: function.instructions.start, rank: ops[function.instructions.start].rank });
            }
            self.warp.park(callers);
        }
        Ok(())
    }

    pub fn return_from(&mut self, path: &mut Path) {
        let Some(frame) = path.calls.pop() else { return };
        let (function, ops) = (&self.executable.program.functions[frame.function], &self.executable.code.ops);
        let results: Vec<Values> =
            self.places(&function.results).into_iter().map(|place| self.fetch(place, path.lanes)).collect();
        let frames = self.warp.registers.bits(FRAME);
        members(path.lanes).for_each(|lane| self.spaces.stack(lane).truncate(frames[lane] as usize));
        for slot in self.preserved(frame.function, path).into_iter().rev() {
            let mut values = [0; LANES];
            members(path.lanes).for_each(|lane| values[lane] = self.warp.saved[lane].pop().unwrap_or_default());
            self.warp.registers.set_bits(slot, &values, path.lanes);
        }
        if let Action::Call(call) = &ops[frame.pc].action {
            self.deliver(call.results.iter().copied(), &results, path.lanes);
        }
        path.pc = frame.pc;
        path.step_past(ops);
    }

    fn push_frame(&mut self, function: &Function, index: usize, path: &Path) -> Result<(), ThreadFault> {
        for slot in self.preserved(index, path) {
            let values = self.warp.registers.bits(slot);
            members(path.lanes).for_each(|lane| self.warp.saved[lane].push(values[lane]));
        }
        let mut frames = [0; LANES];
        for lane in members(path.lanes) {
            frames[lane] = (self.spaces.stack(lane).len() as u64).next_multiple_of(FRAME_ALIGN);
            let top = frames[lane] + function.frame_bytes;
            if top + 8 * self.warp.saved[lane].len() as u64 > LARGEST_STACK || path.calls.len() >= DEEPEST_CALL {
                return Err(ThreadFault::new(
                    1 << lane,
                    format!("overflows its stack, {} calls deep", path.calls.len() + 1),
                ));
            }
            self.spaces.stack(lane).resize(top as usize, 0);
        }
        self.warp.registers.set_bits(FRAME, &frames, path.lanes);
        Ok(())
    }

    /// The slots that a call of this function from `path` would otherwise overwrite.
    fn preserved(&self, function: usize, path: &Path) -> Vec<Slot> {
        let recurs = path.calls.iter().any(|frame| frame.function == function);
        let registers = if recurs { self.executable.program.functions[function].registers.clone() } else { 0..0 };
        self.executable.code.slots[registers].iter().copied().chain([FRAME]).collect()
    }

    fn places(&self, operands: &[Operand]) -> Vec<Passed> {
        operands
            .iter()
            .flat_map(Operand::elements)
            .filter_map(|operand| Passed::new(operand, &self.executable.program, &self.executable.code.slots))
            .collect()
    }

    fn fetch(&self, place: Passed, lanes: Mask) -> Values {
        let (slot, mut values) = (if let Passed::Slot(slot) = place { slot } else { FRAME }, vec![Vec::new(); LANES]);
        let words = self.warp.registers.bits(slot);
        for lane in members(lanes) {
            match place {
                Passed::Slot(_) => values[lane].extend(words[lane].to_le_bytes()),
                Passed::CallFrame { offset, bytes } => {
                    values[lane].resize(bytes as usize, 0);
                    self.spaces.read(Space::Local, lane, words[lane] + offset, &mut values[lane]);
                }
            }
        }
        values
    }

    fn deliver(&mut self, places: impl IntoIterator<Item = Passed>, values: &[Values], lanes: Mask) {
        let frames = self.warp.registers.bits(FRAME);
        for (place, values) in places.into_iter().zip(values) {
            match place {
                Passed::Slot(slot) => {
                    self.warp.registers.set_bits(slot, &each_lane(|lane| little_endian(&values[lane])), lanes)
                }
                Passed::CallFrame { offset, bytes } => members(lanes).for_each(|lane| {
                    let value = &values[lane][..values[lane].len().min(bytes as usize)];
                    self.spaces.write(Space::Local, lane, frames[lane] + offset, value);
                }),
            }
        }
    }

    /// The functions that the driver supplies.
    fn call_runtime(&mut self, name: &str, arguments: &[Values], lanes: Mask) -> Result<Lanes<u64>, ThreadFault> {
        let mut results = [0; LANES];
        for lane in members(lanes) {
            let argument = |index: usize| arguments.get(index).map_or(0, |values| little_endian(&values[lane]));
            match name {
                // Nothing is printed. As on a card, the result is the number of values that the format takes.
                "vprintf" => {
                    results[lane] = self.text_at(argument(0), lane).replace("%%", "").matches('%').count() as u64
                }
                "malloc" => results[lane] = self.spaces.global.malloc(argument(0)),
                "free" => self.spaces.global.free(argument(0)),
                "__assertfail" if self.spaces.forgiving => {}
                "__assertfail" => {
                    let (condition, file) = (self.text_at(argument(0), lane), self.text_at(argument(1), lane));
                    return Err(ThreadFault::new(
                        1 << lane,
                        format!("fails the assertion `{condition}` at {file}:{}", argument(2)),
                    ));
                }
                _ if self.spaces.dry => {}
                _ => {
                    return Err(ThreadFault::new(
                        lanes,
                        format!("calls `{}`, which this file does not define", plain_name(name)),
                    ));
                }
            }
        }
        Ok(results)
    }

    /// The C string at a generic address.
    fn text_at(&self, address: u64, lane: usize) -> String {
        let space = space_of(address);
        let byte_at = |offset| {
            let mut byte = [0];
            self.spaces.read(space, lane, address.wrapping_sub(window(space)).wrapping_add(offset), &mut byte);
            byte[0]
        };
        String::from_utf8_lossy(&(0..4096).map(byte_at).take_while(|byte| *byte != 0).collect::<Vec<_>>()).into_owned()
    }
}
