//! What a workload wants its rows to be.

use super::Precision;
use super::conversion::{Conversion, common_type};
use crate::error::{Error, Result};
use crate::launch::Scalar;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// The narrower of `f32` and `f64` that holds them.
    Floats,
    /// The file's own numbers, with every digit, as the keys of a sort. There may be none.
    AsStored,
    /// The same for the values that travel with the keys, which stay as narrow as a Parquet file has them.
    Payload,
    Numbers(Scalar),
    /// The file's bytes, this many a row.
    Bytes(usize),
    /// UTF-8, a byte a row.
    Text,
    /// A line of text a row, filled up with zeros to the longest.
    Lines,
    /// The same, but in FASTA a row is all the lines after a header.
    Sequences,
}

impl Form {
    pub fn is_text(self) -> bool {
        matches!(self, Self::Text | Self::Lines | Self::Sequences)
    }

    /// Whether the file's bytes are taken with no regard to a format.
    pub fn is_opaque(self) -> bool {
        self.is_text() || matches!(self, Self::Bytes(_))
    }

    /// Refuses an array in memory that is not the bytes which an opaque form takes.
    pub(super) fn check_bytes(self, element: Scalar, dims: usize) -> Result<()> {
        let width = if let Self::Bytes(width) = self {
            width
        } else if self == Self::Text {
            1
        } else {
            dims
        };
        match self.is_opaque() && (element != Scalar::U8 || dims != width) {
            true => Err(Error::input(format!("this workload takes bytes, as an array of u8 with {width} columns"))),
            false => Ok(()),
        }
    }

    pub(super) fn is_sorted(self) -> bool {
        matches!(self, Self::AsStored | Self::Payload)
    }

    /// Of the rows, where the files hold these.
    pub fn element(self, stored: &[Scalar]) -> Scalar {
        self.conversion(stored).element()
    }

    /// The type in which cards are sent them.
    pub fn sent_element(self, stored: &[Scalar]) -> Scalar {
        self.conversion(stored).narrower(stored).map_or(self.element(stored), Conversion::element)
    }

    /// From files that hold these types.
    pub(super) fn conversion(self, stored: &[Scalar]) -> Conversion {
        match self {
            Self::Floats => Conversion::Rounded(Precision::holding_all(stored).scalar()),
            Self::AsStored | Self::Payload => Conversion::Exact(common_type(stored)),
            Self::Numbers(element) => Conversion::declared(element),
            Self::Bytes(_) | Self::Text | Self::Lines | Self::Sequences => Conversion::Exact(Scalar::U8),
        }
    }

    /// The ways to decode a table, of which the first that takes all its numbers counts. `stored` are the types of its
    /// columns, which text does not have, and `dtype` is the user's.
    pub(super) fn decodings(self, stored: Option<&[Scalar]>, dtype: Option<Scalar>) -> Vec<Conversion> {
        use Conversion::*;
        use Scalar::*;
        match (self, dtype, stored.map(common_type)) {
            (Self::Numbers(element), ..) if !element.is_float() => vec![Exact(element)],
            (_, Some(dtype), _) if self.is_sorted() => vec![Conversion::declared(dtype)],
            (_, Some(dtype), _) => vec![Rounded(Precision::holding(dtype).scalar())],
            _ if !self.is_sorted() => vec![Rounded(stored.map_or(Precision::F64, Precision::holding_all).scalar())],
            (.., None) => vec![Integers(I64), Integers(U64), Exact(F64)],
            // No type holds both signed and unsigned integers, or all decimals, but either may hold those at hand.
            (.., Some(I64)) => vec![Exact(I64), Exact(U64)],
            (.., Some(U64)) => vec![Exact(U64), Exact(I64)],
            (Self::AsStored, _, Some(narrow)) if narrow.bytes() < 4 => {
                vec![Exact(if narrow.is_float() { F32 } else { I32 })]
            }
            (.., Some(own)) => vec![Exact(own)],
        }
    }
}
