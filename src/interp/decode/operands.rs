//! Reads an instruction's operands as values, and writes its results, whatever the widths of their registers.

use super::builder::{Builder, Decoded, Value, unknown_form, unsupported};
use crate::interp::address::window;
use crate::interp::lanes::{LANES, Lane, Lanes, Word, each_lane};
use crate::interp::presets::{Preset, literal};
use crate::interp::registers::{FRAME, Registers, Slot};
use crate::ptx::{Operand, Space, Special, Type};

/// Clock ticks to an instruction, about what a lone warp sees.
const TICKS: u64 = 4;

#[derive(Clone, Copy)]
pub struct Address {
    base: Slot,
    offset: i64,
}

impl Address {
    #[inline(always)]
    pub fn of_lanes(self, registers: &Registers) -> Lanes<u64> {
        if self.base.wide {
            let bases = registers.row::<u64>(self.base);
            each_lane(|lane| bases[lane].wrapping_add_signed(self.offset))
        } else {
            let bases = registers.row::<u32>(self.base);
            each_lane(|lane| bases[lane].wrapping_add(self.offset as u32).into())
        }
    }
}

impl<'p> Builder<'p> {
    pub fn operand(&self, index: usize) -> Decoded<&'p Operand> {
        self.instruction.inputs.get(index).map_or_else(|| unsupported("it has too few operands"), Ok)
    }

    pub fn destination(&self, index: usize) -> Decoded<&'p Operand> {
        self.instruction.outputs.get(index).map_or_else(|| unsupported("it has no result"), Ok)
    }

    /// An operand that must be a literal.
    pub fn immediate(&self, index: usize) -> Decoded<i64> {
        match self.operand(index)? {
            Operand::Integer(value) => Ok(*value),
            _ => unsupported("an operand that must be a constant is not"),
        }
    }

    /// An operand of the type that `T` is.
    pub fn input<T: Lane>(&mut self, index: usize) -> Decoded<Value<T>> {
        self.read(self.operand(index)?, T::TYPE)
    }

    /// An operand of the instruction's own type, extended to fill `T`.
    pub fn typed<T: Lane>(&mut self, index: usize) -> Decoded<Value<T>> {
        self.read(self.operand(index)?, self.ty())
    }

    /// The first `N` operands, as `typed` reads them.
    pub fn inputs<T: Lane, const N: usize>(&mut self) -> Decoded<[Value<T>; N]> {
        let mut values = [Value::at(FRAME); N];
        for (index, value) in values.iter_mut().enumerate() {
            *value = self.typed(index)?;
        }
        Ok(values)
    }

    pub fn read<T: Lane>(&mut self, operand: &Operand, ty: Type) -> Decoded<Value<T>> {
        if let Some(bits) = literal(operand, ty) {
            return Ok(self.preset(Preset::Literal(extend(bits, ty))));
        }
        let slot = match *operand {
            Operand::Register(register) => self.slots[register.index()],
            Operand::Negated(register) => self.map(Value::<bool>::at(self.slots[register.index()]), |holds| !holds).0,
            Operand::Sum(register, offset) => {
                let value = self.read::<u64>(&Operand::Register(register), ty)?;
                self.map(value, move |value| value.wrapping_add_signed(offset)).0
            }
            Operand::Special(Special::Clock | Special::Timer, _) => {
                self.rows::<u64>(|registers| [registers.clock * TICKS; LANES]).0
            }

            Operand::Special(special, axis) => return Ok(self.preset(Preset::Special(special, axis))),
            Operand::Variable { index, offset } => match self.variable(index, offset) {
                Address { base, offset: 0 } => base,
                address => self.rows::<u64>(move |registers| address.of_lanes(registers)).0,
            },
            _ => return unsupported("an operand is of the wrong kind"),
        };
        Ok(self.fit(slot, ty))
    }

    /// The low bits of a slot, taken as `ty` and extended to fill `T`.
    pub fn fit<T: Lane>(&mut self, slot: Slot, ty: Type) -> Value<T> {
        let (bits, signed) = (if ty == Type::Pred { 32 } else { ty.bits() }, ty.is_signed());
        if slot.wide && T::Word::WIDE && bits >= 64 {
            return Value::at(slot);
        }
        let mut word = if slot.wide { self.map(Value::<u64>::at(slot), |wide| wide as u32) } else { Value::at(slot) };
        let spare = 32u32.saturating_sub(bits);
        if spare > 0 && signed {
            word = self.map(word.cast::<i32>(), move |value| value.wrapping_shl(spare).wrapping_shr(spare)).cast();
        } else if spare > 0 {
            word = self.map(word, move |value| value & u32::MAX.wrapping_shr(spare));
        }
        Value::at(match (T::Word::WIDE, signed) {
            (false, _) => word.0,
            (true, false) => self.map(word, u64::from).0,
            (true, true) => self.map(word.cast::<i32>(), i64::from).0,
        })
    }

    /// The instruction's only result.
    pub fn result<T: Lane>(&mut self, value: Value<T>) -> Decoded {
        self.deliver(self.destination(0)?, value, true)
    }

    /// One of several results. Compute them all first, since one may overwrite an operand.
    pub fn write<T: Lane>(&mut self, operand: &Operand, value: Value<T>) -> Decoded {
        self.deliver(operand, value, false)
    }

    /// The result after `|`, if there is one.
    pub fn second_result<T: Lane>(&mut self, value: Value<T>) -> Decoded {
        self.instruction.outputs.get(1).map_or(Ok(()), |operand| self.write(operand, value))
    }

    /// A wider register takes the value extended as `T` is signed.
    fn deliver<T: Lane>(&mut self, operand: &Operand, value: Value<T>, last_use: bool) -> Decoded {
        let slot = match operand.elements() {
            [Operand::Register(register)] => self.slots[register.index()],
            [Operand::Sink] => return Ok(()),
            _ => return unsupported("its result is not a register"),
        };
        let last_use = last_use || slot.wide != T::Word::WIDE;
        if slot.wide {
            let value = self.fit::<u64>(value.0, T::TYPE);
            self.put(slot, value, last_use);
        } else {
            let value = self.fit::<u32>(value.0, T::TYPE);
            self.put(slot, value, last_use);
        }
        Ok(())
    }

    /// An operand in brackets, as an address in `space`.
    pub fn address(&mut self, index: usize, space: Space) -> Decoded<Address> {
        let Operand::Address { base, offset } = self.operand(index)? else {
            return unsupported("an operand that must be an address is not");
        };
        Ok(match **base {
            Operand::Register(register) => Address { base: self.slots[register.index()], offset: *offset },
            Operand::Variable { index, .. } => {
                let own_space = self.program.variables[index].space;
                let origin = if space == Space::Generic { window(own_space) } else { 0 };
                self.variable(index, offset.wrapping_add_unsigned(origin))
            }
            ref other => Address { base: self.read::<u64>(other, Type::U64)?.0, offset: *offset },
        })
    }

    /// An operand such as `[texture, {x, y}]`.
    pub fn handle_and_coordinates<T: Lane>(&mut self, index: usize, ty: Type) -> Decoded<(Value<u64>, Vec<Value<T>>)> {
        let Operand::Address { base, .. } = self.operand(index)? else { return unknown_form() };
        let [handle @ Operand::Register(_), coordinates] = base.elements() else { return unknown_form() };
        let coordinates = coordinates.elements().iter().map(|each| self.read(each, ty)).collect::<Decoded<_>>()?;
        Ok((self.read(handle, Type::U64)?, coordinates))
    }

    fn variable(&mut self, index: usize, offset: i64) -> Address {
        let variable = &self.program.variables[index];
        let place = offset.wrapping_add_unsigned(variable.offset);
        match variable.space {
            Space::Local | Space::Argument => Address { base: FRAME, offset: place },
            Space::Global => Address { base: self.preset::<u64>(Preset::Global(index, offset)).0, offset: 0 },
            _ => Address { base: self.constant(place).0, offset: 0 },
        }
    }
}

/// The low bits of a value, extended as its type is signed.
#[inline(always)]
pub fn extend(bits: u64, ty: Type) -> u64 {
    let spare = 64u32.saturating_sub(ty.bits());
    if ty.is_signed() { ((bits << spare) as i64 >> spare) as u64 } else { bits << spare >> spare }
}
