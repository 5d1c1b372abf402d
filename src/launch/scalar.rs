//! The number types of arguments and data files.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use half::{bf16, f16};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scalar {
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F16,
    Bf16,
    F32,
    F64,
    /// A byte that is 0 or 1.
    Bool,
}

use Scalar::*;

/// Each type with our name for it and NumPy's.
const NAMES: [(Scalar, &str, &str); 13] = [
    (I8, "i8", "int8"),
    (U8, "u8", "uint8"),
    (I16, "i16", "int16"),
    (U16, "u16", "uint16"),
    (I32, "i32", "int32"),
    (U32, "u32", "uint32"),
    (I64, "i64", "int64"),
    (U64, "u64", "uint64"),
    (F16, "f16", "float16"),
    (Bf16, "bf16", "bfloat16"),
    (F32, "f32", "float32"),
    (F64, "f64", "float64"),
    (Bool, "bool", "bool"),
];

impl Scalar {
    pub fn bytes(self) -> usize {
        match self {
            I8 | U8 | Bool => 1,
            I16 | U16 | F16 | Bf16 => 2,
            I32 | U32 | F32 => 4,
            I64 | U64 | F64 => 8,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, F16 | Bf16 | F32 | F64)
    }

    /// The values of an integer type.
    pub fn integers(self) -> Range<i128> {
        let count = if self == Bool { 2 } else { 1 << (8 * self.bytes()) };
        if matches!(self, I8 | I16 | I32 | I64) { -count / 2..count / 2 } else { 0..count }
    }

    /// Like `decode` for an integer type, but exact for 64 bits too.
    pub fn integer(self, bits: u64) -> i128 {
        match self {
            I64 => (bits as i64).into(),
            U64 => bits.into(),
            _ => self.decode(bits) as i128,
        }
    }

    /// The value that these bits hold, of which the low `bytes()` count.
    #[inline(always)]
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            I8 => f64::from(bits as i8),
            I16 => f64::from(bits as i16),
            I32 => f64::from(bits as i32),
            I64 => bits as i64 as f64,
            U8 => f64::from(bits as u8),
            Bool => f64::from(bits as u8 != 0),
            U16 => f64::from(bits as u16),
            U32 => f64::from(bits as u32),
            U64 => bits as f64,
            F16 => f16::from_bits(bits as u16).to_f64(),
            Bf16 => bf16::from_bits(bits as u16).to_f64(),
            F32 => f64::from(f32::from_bits(bits as u32)),
            F64 => f64::from_bits(bits),
        }
    }
}

/// The number that up to eight bytes hold, the lowest first.
#[inline]
pub fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().take(8).rfold(0, |bits, byte| bits << 8 | u64::from(*byte))
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(NAMES[*self as usize].1)
    }
}

impl FromStr for Scalar {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        NAMES.iter().find(|(_, ours, numpy)| text == *ours || text == *numpy).map(|entry| entry.0).ok_or_else(|| {
            Error::input(format!(
                "`{text}` is not a number type; the types are {}",
                NAMES.map(|entry| entry.1).join(" ")
            ))
        })
    }
}
