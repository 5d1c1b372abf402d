//! The matrix product of a group of four warps. Each computes its 16 rows as it issues the instruction.

use std::ops::Range;

use super::builder::{Builder, Decoded, Value, unknown_form};
use super::fragment::{Fragment, MatrixOperand};
use super::matrix::accumulate;
use super::operands::extend;
use crate::interp::fault::ThreadFault;
use crate::interp::ieee::{FloatFormat, place_in_word};
use crate::interp::lanes::{Mask, first};
use crate::interp::spaces::{SHARED_MEMORY, Spaces};
use crate::launch::little_endian;
use crate::ptx::{Operand, Type};

const ROWS: usize = 16;
/// Of a factor: the bytes along K, and those that stay together whatever the layout.
const DEPTH_BYTES: usize = 32;
const CHUNK_BYTES: usize = 16;

enum Left {
    Registers(Fragment, Vec<Value<f64>>),
    Shared(Value<u64>),
}

pub fn wgmma(b: &mut Builder) -> Decoded {
    if !b.has("mma_async") {
        return Ok(());
    }
    let (&[d_type, a_type, b_type], Some([64, n, k]), false) =
        (&b.instruction.types[..], b.instruction.shape(), b.has("sp"))
    else {
        return unknown_form();
    };
    if [a_type, b_type]
        .iter()
        .any(|ty| ty.bits() < 8 || ty.bits() > 32 || k.checked_mul(ty.bytes() as usize) != Some(DEPTH_BYTES))
    {
        return unknown_form();
    }
    let shape = [ROWS, n, k];
    let left = match b.operand(0)? {
        registers @ Operand::Vector(_) => {
            let fragment = Fragment::new(MatrixOperand::A, shape, a_type)?;
            let values = fragment.unpack(b, registers)?;
            Left::Registers(fragment, values)
        }
        _ => Left::Shared(b.input(0)?),
    };
    let (right, keeps_sum) = (b.input::<u64>(1)?, b.input::<bool>(2)?);
    // Then come the signs of A and B, and whether each that lies in shared memory is transposed.
    let option = |index: usize, default: i64| b.immediate(index).unwrap_or(default);
    let sign = if (option(3, 1) < 0) == (option(4, 1) < 0) { 1.0 } else { -1.0 };
    let (a_turned, b_turned) = (option(5, 0) != 0, option(if matches!(left, Left::Shared(_)) { 6 } else { 5 }, 0) != 0);

    let (addend, result) =
        (Fragment::new(MatrixOperand::C, shape, d_type)?, Fragment::new(MatrixOperand::C, shape, d_type)?);
    let addends = addend.unpack(b, b.destination(0)?)?;
    let sums: Vec<_> = addends.iter().map(|_| b.temporary()).collect();
    let outputs = sums.clone();
    b.whole_warp();
    b.effect(
        #[inline(always)]
        move |registers, spaces, lanes| {
            if spaces.dry {
                return Ok(());
            }
            let tile = |descriptor: Value<u64>, element, turned| {
                Tile::new(descriptor.words(registers)[first(lanes)], element, turned)
            };
            let mut lefts = match &left {
                Left::Registers(fragment, values) => fragment.gather(registers, values),
                Left::Shared(descriptor) => {
                    let top = spaces.warp % 4 * ROWS;
                    tile(*descriptor, a_type, a_turned).read(spaces, lanes, top..top + ROWS, [k, 1])?
                }
            };
            lefts.iter_mut().for_each(|value| *value *= sign);
            let rights = tile(right, b_type, b_turned).read(spaces, lanes, 0..n, [1, n])?;
            let keeps = keeps_sum.words(registers)[first(lanes)] != 0;
            let mut sum = addend.gather(registers, if keeps { &addends } else { &[] });
            accumulate(&mut sum, &lefts, &rights, shape);
            addend.scatter(&sum, registers, &outputs, lanes);
            Ok(())
        },
    );
    result.deliver(b, &sums)
}

/// A factor in shared memory, as its descriptor lays it out: in blocks of eight lines of `width` bytes.
struct Tile {
    start: usize,
    leading: usize,
    stride: usize,
    width: usize,
    element: Type,
    /// Whether lines run along M or N, rather than along K.
    turned: bool,
}

impl Tile {
    fn new(descriptor: u64, element: Type, turned: bool) -> Self {
        let [start, leading, stride] = [0, 16, 32].map(|shift| (descriptor >> shift & 0x3fff) as usize * 16);
        Self { start, leading, stride, width: [16, 128, 64, 32][(descriptor >> 62) as usize], element, turned }
    }

    /// Where the element lies that has this index along M or N, and this along K.
    #[inline(always)]
    fn address(&self, outer: usize, inner: usize) -> usize {
        let (line, byte) = if self.turned { (inner, outer) } else { (outer, inner) };
        let byte = byte * self.element.bytes() as usize;
        let (down, across) =
            if self.turned && self.width == 16 { (self.leading, self.stride) } else { (self.stride, self.leading) };
        let (block, within) = (byte >> self.width.ilog2(), byte & (self.width - 1));
        let plain = self.start + line / 8 * down + block * across + line % 8 * self.width + within;
        // Swizzling exchanges the 16-byte chunks of each 128 bytes.
        plain ^ (plain >> 7 & (self.width / 16 - 1)) << 4
    }

    /// The elements with these indices along M or N. `strides` say how far apart neighbours along that and along K go.
    #[inline(always)]
    fn read(
        &self,
        spaces: &Spaces,
        lanes: Mask,
        outers: Range<usize>,
        strides: [usize; 2],
    ) -> Result<Vec<f64>, ThreadFault> {
        let bytes = self.element.bytes() as usize;
        let (run, depth) = (CHUNK_BYTES / bytes, DEPTH_BYTES / bytes);
        let ([outer_step, inner_step], stride) =
            if self.turned { ([run, 1], strides[0]) } else { ([1, run], strides[1]) };
        let (shared, mut matrix) = (spaces.own_shared(), vec![0.0; outers.len() * depth]);
        for outer in outers.clone().step_by(outer_step) {
            for inner in (0..depth).step_by(inner_step) {
                let address = self.address(outer, inner);
                let Some(chunk) = shared.get(address..).and_then(<[u8]>::first_chunk) else {
                    if spaces.forgiving {
                        continue;
                    }
                    let size = spaces.shared_bytes;
                    let why =
                        format!("reads out of bounds: offset {address} of {SHARED_MEMORY}, which has {size} bytes");
                    return Err(ThreadFault::new(lanes, why));
                };
                let places =
                    matrix[(outer - outers.start) * strides[0] + inner * strides[1]..].iter_mut().step_by(stride);
                let count = if self.turned { run.min(outers.end - outer) } else { run };
                places.zip(&self.decode(chunk)[..count]).for_each(|(place, value)| *place = *value);
            }
        }
        Ok(matrix)
    }

    /// A chunk's elements, and after them zeros.
    #[inline(always)]
    fn decode(&self, chunk: &[u8; CHUNK_BYTES]) -> [f64; CHUNK_BYTES] {
        let (mut values, unused_bits) = ([0.0; CHUNK_BYTES], place_in_word(self.element, 0));
        match (FloatFormat::of(self.element), self.element.bytes() as usize) {
            (Some(format), 2) => {
                let halves: [u16; CHUNK_BYTES / 2] = bytemuck::cast(*chunk);
                values.iter_mut().zip(halves).for_each(|(value, half)| *value = format.decode(half.into()));
            }
            (format, bytes) => {
                for (value, bits) in values.iter_mut().zip(chunk.chunks(bytes).map(little_endian)) {
                    let integer = extend(bits, self.element) as i64 as f64;
                    *value = format.map_or(integer, |format| format.decode(bits as u32 >> unused_bits));
                }
            }
        }
        values
    }
}
