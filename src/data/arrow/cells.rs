//! The values of one node of a batch, read in order.

use super::batch::{Batch, Buffer, Place, count, damaged};
use super::schema::Encoding;
use crate::error::Result;
use crate::launch::{Scalar, little_endian};

/// A view has its length, and then either the text itself or its start, its buffer and its offset.
const VIEW_BYTES: usize = 16;
const INLINE_BYTES: usize = 12;

/// Bits, the lowest of each byte first.
pub struct Bits {
    /// None if all are set.
    buffer: Option<Buffer>,
    unread: Vec<bool>,
}

impl Bits {
    /// They tell which of a node's values are not null.
    pub fn present(batch: &Batch, place: Place) -> Result<Self> {
        Ok(Self { buffer: batch.has_nulls(place).then(|| batch.open(place, 0)).transpose()?, unread: Vec::new() })
    }

    pub fn next(&mut self, count: usize) -> Result<Vec<bool>> {
        let Some(buffer) = &mut self.buffer else { return Ok(vec![true; count]) };
        let bytes = buffer.next(count.saturating_sub(self.unread.len()).div_ceil(8) as u64)?;
        self.unread.extend(bytes.iter().flat_map(|byte| (0..8).map(move |bit| byte >> bit & 1 == 1)));
        Ok(self.unread.drain(..count).collect())
    }
}

/// The offsets of lists or of texts, as their lengths.
pub struct Offsets {
    buffer: Buffer,
    element: Scalar,
    /// Where the next one starts.
    pub start: u64,
}

impl Offsets {
    pub fn open(batch: &Batch, place: Place, bytes: usize) -> Result<Self> {
        let element = if bytes == 4 { Scalar::I32 } else { Scalar::I64 };
        let mut offsets = Self { buffer: batch.open(place, 1)?, element, start: 0 };
        // An empty column may have no offset at all.
        offsets.start = count(element.integer(little_endian(&offsets.buffer.at_most(bytes as u64)?)) as i64)?;
        Ok(offsets)
    }

    pub fn lengths(&mut self, rows: usize) -> Result<Vec<usize>> {
        let ends = self.buffer.next((rows * self.element.bytes()) as u64)?;
        let length = |end: &[u8]| {
            let end = count(self.element.integer(little_endian(end)) as i64)?;
            count(end as i64 - std::mem::replace(&mut self.start, end) as i64).map(|length| length as usize)
        };
        ends.chunks(if self.element == Scalar::I32 { 4 } else { 8 }).map(length).collect()
    }
}

pub struct Cells<'a> {
    present: Bits,
    values: Values<'a>,
}

enum Values<'a> {
    Fixed(Buffer, usize),
    Bits(Bits),
    Offsets(Offsets, Buffer),
    /// With the buffer of text that was last needed, and its index.
    Views(Buffer, &'a Batch, Place, Option<(usize, Vec<u8>)>),
}

impl<'a> Cells<'a> {
    pub fn open(batch: &'a Batch, place: Place, encoding: Encoding) -> Result<Self> {
        let values = match encoding {
            Encoding::Fixed(bytes) => Values::Fixed(batch.open(place, 1)?, bytes),
            Encoding::Bits => Values::Bits(Bits { buffer: Some(batch.open(place, 1)?), unread: Vec::new() }),
            Encoding::Offsets(bytes) => {
                let (offsets, mut text) = (Offsets::open(batch, place, bytes)?, batch.open(place, 2)?);
                text.next(offsets.start)?;
                Values::Offsets(offsets, text)
            }
            Encoding::Views => Values::Views(batch.open(place, 1)?, batch, place, None),
        };
        Ok(Self { present: Bits::present(batch, place)?, values })
    }

    /// Visits the bytes of each of the next values, or nothing for a null.
    #[inline]
    pub fn visit(&mut self, mut count: usize, mut visit: impl FnMut(Option<&[u8]>) -> Result<()>) -> Result<()> {
        const AT_ONCE: usize = 1 << 14;
        while count > 0 {
            let present = self.present.next(count.min(AT_ONCE))?;
            count -= present.len();
            match &mut self.values {
                Values::Fixed(buffer, size) => {
                    let bytes = buffer.next((present.len() * *size) as u64)?;
                    bytes
                        .chunks(*size)
                        .zip(present)
                        .try_for_each(|(bytes, is_there)| visit(is_there.then_some(bytes)))?;
                }
                Values::Bits(bits) => {
                    let bytes = bits.next(present.len())?.into_iter().map(|bit| [u8::from(bit)]);
                    bytes.zip(present).try_for_each(|(byte, is_there)| visit(is_there.then_some(&byte)))?;
                }
                Values::Offsets(offsets, text) => {
                    for (length, is_there) in offsets.lengths(present.len())?.into_iter().zip(present) {
                        visit(is_there.then_some(&text.next(length as u64)?))?;
                    }
                }
                Values::Views(views, batch, place, held) => {
                    for (view, is_there) in
                        views.next((present.len() * VIEW_BYTES) as u64)?.chunks(VIEW_BYTES).zip(present)
                    {
                        visit(if is_there { Some(viewed(view, batch, *place, held)?) } else { None })?;
                    }
                }
            }
        }
        Ok(())
    }
}

fn viewed<'a>(view: &'a [u8], batch: &Batch, place: Place, held: &'a mut Option<(usize, Vec<u8>)>) -> Result<&'a [u8]> {
    let [length, _, index, offset] = bytemuck::pod_read_unaligned::<[u32; 4]>(view).map(|word| word as usize);
    if length <= INLINE_BYTES {
        return Ok(&view[VIEW_BYTES - INLINE_BYTES..][..length]);
    }
    let text = match held.take().filter(|(known, _)| *known == index) {
        Some((_, text)) => text,
        None => batch.open(place, 2 + index)?.at_most(u32::MAX.into())?,
    };
    held.insert((index, text)).1.get(offset..offset + length).ok_or_else(|| damaged("a text lies outside its buffer"))
}
