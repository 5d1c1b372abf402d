//! Loads and stores of matrix fragments.

use super::builder::{Builder, Decoded, Value, unknown_form};
use super::fragment::{Fragment, MatrixOperand, per_register};
use crate::interp::fault::ThreadFault;
use crate::interp::lanes::{LANES, Lanes, Mask, each_lane, first, mask_where, members};
use crate::interp::spaces::{AccessRequest, Spaces};
use crate::ptx::{Opcode, Type};

/// `ldmatrix`, `stmatrix` and `movmatrix`: tiles of 8 x 8 halves, a register each. Eight lanes name a tile's rows.
pub fn eight_by_eight(b: &mut Builder) -> Decoded {
    if !b.has("m8n8") {
        return unknown_form();
    }
    b.whole_warp();
    let (opcode, transposes) = (b.instruction.opcode, b.has("trans"));
    let turn = |b: &mut Builder, tile| if transposes { transpose(b, tile) } else { tile };
    if opcode == Opcode::Movmatrix {
        let tile = b.input::<u32>(0)?;
        let turned = turn(b, tile);
        return b.result(turned);
    }
    let write = opcode == Opcode::Stmatrix;
    let operands = if write { b.operand(1)? } else { b.destination(0)? }.elements();
    if !(1..=4).contains(&operands.len()) {
        return unknown_form();
    }
    let request = AccessRequest { space: b.instruction.space, write, bytes: 16 };
    let address = b.address(0, request.space)?;
    let tile = |operand| if write { b.read(operand, Type::B32).map(|tile| turn(b, tile)) } else { Ok(b.temporary()) };
    let tiles: Vec<Value<u32>> = operands.iter().map(tile).collect::<Decoded<_>>()?;
    let moved = tiles.clone();
    b.effect(move |registers, spaces, lanes| {
        let mut words: Vec<Lanes<u32>> = moved.iter().map(|tile| *tile.words(registers)).collect();
        let rows = lanes & Mask::MAX >> (LANES - 8 * moved.len());
        transfer(spaces, request, &address.of_lanes(registers), rows, bytemuck::cast_slice_mut(&mut words), |row| {
            16 * row
        })?;
        moved.iter().zip(&words).filter(|_| !write).for_each(|(tile, words)| registers.write(tile.0, words, lanes));
        Ok(())
    });
    for (operand, tile) in operands.iter().zip(tiles).filter(|_| !write) {
        let tile = turn(b, tile);
        b.write(operand, tile)?;
    }
    Ok(())
}

fn transpose(b: &mut Builder, tile: Value<u32>) -> Value<u32> {
    b.rows(move |registers| {
        let halves: &[u16; 64] = bytemuck::cast_ref(tile.words(registers));
        let at = |row: usize, column: usize| u32::from(halves[row * 8 + column]);
        each_lane(|lane| at(lane % 4 * 2 + 1, lane / 4) << 16 | at(lane % 4 * 2, lane / 4))
    })
}

/// Moves each lane's bytes between memory and `staged`, where `place` says they lie.
fn transfer(
    spaces: &mut Spaces,
    request: AccessRequest,
    addresses: &Lanes<u64>,
    lanes: Mask,
    staged: &mut [u8],
    place: impl Fn(usize) -> usize,
) -> Result<(), ThreadFault> {
    for index in spaces.locate(request, addresses, lanes)? {
        let access = spaces.accesses[index];
        for lane in members(access.lanes) {
            let bytes = &mut staged[place(lane)..][..request.bytes as usize];
            if request.write {
                spaces.write(access.space, lane, access.addresses[lane], bytes);
            } else {
                spaces.read(access.space, lane, access.addresses[lane], bytes);
            }
        }
    }
    Ok(())
}

/// `wmma.load` and `wmma.store`.
pub fn whole_matrix(b: &mut Builder) -> Decoded {
    let which_matrix = match b.which(&["a", "b"]) {
        Some("a") => MatrixOperand::A,
        Some(_) => MatrixOperand::B,
        None => MatrixOperand::C,
    };
    let Some(shape) = b.instruction.shape() else { return unknown_form() };
    let (write, element) = (b.has("store"), b.ty());
    let stored = StoredMatrix::new(Fragment::new(which_matrix, shape, element)?, b.has("col"));
    let operands = if write { b.operand(1)? } else { b.destination(0)? }.elements();
    let Some(distinct) = operands.get(..stored.fragment.registers()) else { return unknown_form() };
    // As on the hardware, a lane moves a word of a factor, or two elements of a sum.
    let bytes = if which_matrix == MatrixOperand::C { 2 * element.bytes() } else { element.bytes().max(4) };
    let request = AccessRequest { space: b.instruction.space, write, bytes };
    let address = b.address(0, request.space)?;
    let stride = match b.instruction.inputs.get(1 + usize::from(write)) {
        Some(operand) => b.read::<u32>(operand, Type::U32)?,
        None => b.constant(stored.line_len as u32),
    };
    let register = |operand| {
        if write { b.read(operand, if element == Type::F32 { element } else { Type::B64 }) } else { Ok(b.temporary()) }
    };
    let values: Vec<Value<u64>> = distinct.iter().map(register).collect::<Decoded<_>>()?;
    let moved = values.clone();
    b.whole_warp();
    b.effect(move |registers, spaces, lanes| {
        let mut staged = vec![0; stored.lines * stored.line_bytes()];
        if write && !spaces.dry {
            moved
                .iter()
                .enumerate()
                .for_each(|(index, value)| stored.deposit(&mut staged, index, value.words(registers)));
        }
        let (start, stride) = (address.of_lanes(registers)[first(lanes)], stride.words(registers)[first(lanes)]);
        stored.transfer(spaces, request, start, u64::from(stride) * u64::from(element.bits()) / 8, &mut staged)?;
        if !write && !spaces.dry {
            moved
                .iter()
                .enumerate()
                .for_each(|(index, value)| registers.write(value.0, &stored.extract(&staged, index), lanes));
        }
        Ok(())
    });
    operands
        .iter()
        .zip(values.iter().cycle())
        .filter(|_| !write)
        .try_for_each(|(operand, value)| b.write(operand, *value))
}

/// A fragment's matrix as memory holds it: in lines, which are its rows or its columns.
struct StoredMatrix {
    fragment: Fragment,
    lines: usize,
    line_len: usize,
}

impl StoredMatrix {
    fn new(mut fragment: Fragment, by_column: bool) -> Self {
        let Fragment { rows, columns, .. } = fragment;
        if !by_column {
            return Self { fragment, lines: rows, line_len: columns };
        }
        for place in fragment.places.as_flattened_mut() {
            *place = (usize::from(*place) % columns * rows + usize::from(*place) / columns) as u16;
        }
        Self { fragment, lines: columns, line_len: rows }
    }

    fn line_bytes(&self) -> usize {
        self.line_len * self.fragment.element.bits() as usize / 8
    }

    /// Moves the whole matrix, eight lines at a time with four lanes to a line.
    fn transfer(
        &self,
        spaces: &mut Spaces,
        request: AccessRequest,
        start: u64,
        stride: u64,
        staged: &mut [u8],
    ) -> Result<(), ThreadFault> {
        let (bytes, line_bytes) = (request.bytes as usize, self.line_bytes());
        for strip in (0..line_bytes).step_by(4 * bytes) {
            for band in (0..self.lines).step_by(8) {
                let (line, along) = (|lane: usize| band + lane / 4, |lane: usize| strip + lane % 4 * bytes);
                let lanes = mask_where(|lane| line(lane) < self.lines && along(lane) + bytes <= line_bytes);
                let addresses = each_lane(|lane| start.wrapping_add(line(lane) as u64 * stride + along(lane) as u64));
                transfer(spaces, request, &addresses, lanes, staged, |lane| line(lane) * line_bytes + along(lane))?;
            }
        }
        Ok(())
    }

    /// Each byte, or smaller element, of a register: its bit offset there, and each lane's in the staged matrix.
    fn pieces(&self, register: usize) -> impl Iterator<Item = (usize, Lanes<usize>)> {
        let (bits, count) = (self.fragment.element.bits() as usize, per_register(self.fragment.element));
        self.fragment.places.iter().skip(register * count).take(count).enumerate().flat_map(move |(index, places)| {
            (0..bits)
                .step_by(8)
                .map(move |bit| (index * bits + bit, each_lane(|lane| usize::from(places[lane]) * bits + bit)))
        })
    }

    fn extract(&self, staged: &[u8], register: usize) -> Lanes<u64> {
        let (mut words, kept) = ([0; LANES], u8::MAX >> 8u32.saturating_sub(self.fragment.element.bits()));
        for (shift, offsets) in self.pieces(register) {
            words
                .iter_mut()
                .zip(offsets)
                .for_each(|(word, bit)| *word |= u64::from(staged[bit / 8] >> (bit % 8) & kept) << shift);
        }
        words
    }

    fn deposit(&self, staged: &mut [u8], register: usize, words: &Lanes<u64>) {
        for (shift, offsets) in self.pieces(register) {
            words.iter().zip(offsets).for_each(|(word, bit)| staged[bit / 8] = (word >> shift) as u8);
        }
    }
}
