//! A texture object, as the interpreter reads it. Its handle is its buffer's address plus this description, packed.

use super::Scalar;

const ELEMENTS: [Scalar; 8] =
    [Scalar::I8, Scalar::U8, Scalar::I16, Scalar::U16, Scalar::I32, Scalar::U32, Scalar::F16, Scalar::F32];
const WIDTH_BITS: u32 = 32;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Texture {
    pub element: Scalar,
    pub width: u64,
    pub height: u64,
    pub is_linear: bool,
    /// Whether coordinates run from 0 to 1.
    pub is_normalised: bool,
}

impl Texture {
    /// `None` if no card has such a texture.
    pub fn pack(self) -> Option<u64> {
        let element = ELEMENTS.iter().position(|element| *element == self.element)? as u64;
        let kind = element << 2 | u64::from(self.is_linear) << 1 | u64::from(self.is_normalised);
        (self.width >> WIDTH_BITS == 0).then_some(kind << WIDTH_BITS | self.width)
    }

    /// `bytes` is the size of its buffer.
    pub fn unpack(packed: u64, bytes: u64) -> Option<Self> {
        let (kind, width) = (packed >> WIDTH_BITS, packed % (1 << WIDTH_BITS));
        let element = *ELEMENTS.get(kind as usize >> 2)?;
        let height = bytes.checked_div(width * element.bytes() as u64).filter(|height| *height > 0)?;
        Some(Self { element, width, height, is_linear: kind & 2 != 0, is_normalised: kind & 1 != 0 })
    }
}
