//! NumPy's `.npy` file: any shape, every real number type, either byte order.

use std::fmt::Display;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::layout::Layout;
use super::stored::{Stored, unreadable};
use crate::error::{Error, Result};
use crate::launch::{Scalar, little_endian};
use crate::units::MIB;

pub const MAGIC: &[u8] = b"\x93NUMPY";

pub struct Header {
    element: Scalar,
    lengths: Vec<u64>,
    big_endian: bool,
    columns_first: bool,
    /// Of the header itself.
    bytes: u64,
}

/// All values of an array, little-endian, in the order in which they are stored.
pub fn read_elements(path: &Path) -> Result<(Scalar, Vec<u8>)> {
    let stored = Stored::open(path)?;
    let read = || {
        let [(header, values)] = &arrays(&stored, 0..stored.len())?[..] else {
            return Err(Error::input("it holds several arrays, one after another"));
        };
        let mut bytes = vec![0; (values.end - values.start) as usize];
        stored.read_at(values.start, &mut bytes)?;
        if header.big_endian {
            bytes.chunks_mut(header.element.bytes()).for_each(<[u8]>::reverse);
        }
        Ok((header.element, bytes))
    };
    read().map_err(|error: Error| error.at(path.display()))
}

/// The one array that takes up these bytes, or several that were saved one after another. Each with its values' place.
pub fn arrays(stored: &Stored, Range { mut start, end }: Range<u64>) -> Result<Vec<(Header, Range<u64>)>> {
    let (mut arrays, mut magic) = (Vec::new(), [0; MAGIC.len()]);
    while arrays.is_empty() || start < end {
        if !arrays.is_empty() && (stored.read_at(start, &mut magic).is_err() || magic != MAGIC) {
            return Err(left_over(format!("{} bytes", end - start)));
        }
        let header = Header::read(stored.reader(start).take(end - start))?;
        let values = start + header.bytes..start + header.end_within(end - start)?;
        start = values.end;
        arrays.push((header, values));
    }
    Ok(arrays)
}

pub fn left_over(bytes: impl Display) -> Error {
    Error::input(format!(
        "{bytes} are left over after an array: the file is damaged, or its header counts too few rows"
    ))
}

impl Header {
    pub fn read(mut reader: impl Read) -> Result<Self> {
        let mut bytes = Vec::new();
        let mut more = |bytes: &mut Vec<u8>, count| reader.by_ref().take(count).read_to_end(bytes).map_err(unreadable);
        more(&mut bytes, MAGIC.len() as u64)?;
        check_magic(&bytes)?;
        more(&mut bytes, 2)?;
        let (length_at, length_bytes) = (bytes.len(), if bytes.get(MAGIC.len()) == Some(&1) { 2 } else { 4 });
        let text_at = length_at + more(&mut bytes, length_bytes)?;
        let length = little_endian(&bytes[length_at..]);
        more(&mut bytes, length.min(MIB))?;
        // A plain array has a bracket for its header and one for its shape. The parser's time doubles with each level.
        if bytes[text_at..].iter().filter(|byte| b"{([".contains(byte)).count() > 2 {
            return Err(Error::input("its values are records, not real numbers; save the fields as a plain array"));
        }
        let header = NpyHeader::from_reader(&bytes[..]).map_err(|cause| match cause.kind() {
            io::ErrorKind::UnexpectedEof => Error::input("the file is truncated within its header"),
            _ => Error::input(format!("the .npy header is damaged: {cause}")),
        })?;
        let ((element, big_endian), lengths) = (element_type(&header.dtype())?, header.shape().to_vec());
        let columns_first =
            header.order() == Order::Fortran && lengths.iter().filter(|length| **length > 1).count() > 1;
        Ok(Self { element, lengths, big_endian, columns_first, bytes: bytes.len() as u64 })
    }

    /// Where the array ends, if that is within the `present` bytes from the header's start.
    fn end_within(&self, present: u64) -> Result<u64> {
        let Self { element, lengths, .. } = self;
        let end = lengths.iter().copied().fold(element.bytes() as u64, u64::saturating_mul).saturating_add(self.bytes);
        match end <= present {
            true => Ok(end),
            false => Err(Error::input(format!(
                "the file is truncated: {element} values of shape {lengths:?} need {end} bytes, and it has {present}"
            ))),
        }
    }

    /// Of an array that a run has written, which may be wider than rows that are read.
    pub fn width_and_rows(&self) -> (usize, u64) {
        (self.lengths.iter().skip(1).product::<u64>() as usize, self.lengths.first().copied().unwrap_or(1))
    }

    /// The array as rows, and their number.
    pub fn rows(&self) -> Result<(Layout, u64)> {
        let (plain, rows) = Layout::of_array(self.element, &self.lengths)?;
        Ok((Layout { big_endian: self.big_endian, columns_first: self.columns_first, ..plain }, rows))
    }
}

fn check_magic(start: &[u8]) -> Result<()> {
    match start {
        MAGIC => Ok(()),
        [] => Err(Error::input("the file is empty")),
        [b'P', b'K', ..] => Err(Error::input("this is an archive, such as .npz; save one array with numpy.save")),
        _ if MAGIC.starts_with(start) => Err(Error::input("the file is truncated within its header")),
        _ => Err(Error::input("this is not a .npy file; save the rows with numpy.save")),
    }
}

/// The type of a value, and whether it is big-endian.
fn element_type(dtype: &DType) -> Result<(Scalar, bool)> {
    let unsupported =
        || Error::input(format!("values of type {} are not real numbers of up to 64 bits", dtype.descr()));
    let DType::Plain(plain) = dtype else { return Err(unsupported()) };
    let kind = match plain.type_char() {
        TypeChar::Float => 'f',
        TypeChar::Int => 'i',
        TypeChar::Uint => 'u',
        // NumPy lacks bfloat16, so ml_dtypes and JAX save it as two raw bytes.
        TypeChar::RawData if plain.size_field() == 2 => return Ok((Scalar::Bf16, false)),
        TypeChar::Bool => return Ok((Scalar::Bool, false)),
        _ => return Err(unsupported()),
    };
    let scalar = format!("{kind}{}", plain.size_field() * 8).parse().map_err(|_| unsupported())?;
    Ok((scalar, plain.endianness() == Endianness::Big))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::{Precision, Shape, Source, Table};

    fn open(descr: &str, fortran: &str, shape: &str, values: &[u8]) -> Result<std::sync::Arc<dyn Source>> {
        let header = format!("{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': {shape}, }}\n");
        let bytes = [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), values];
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes.concat()).unwrap();
        crate::data::open(file.path())
    }

    #[test]
    fn every_layout_gives_the_same_rows() {
        let values = [1i8, -2, 3, 4, 5, -6];
        let layouts = [
            ("<f4", "False", values.map(|x| f32::from(x).to_le_bytes()).concat(), Precision::F32),
            (">f8", "False", values.map(|x| f64::from(x).to_be_bytes()).concat(), Precision::F64),
            ("<f2", "False", values.map(|x| half::f16::from(x).to_le_bytes()).concat(), Precision::F32),
            ("<i4", "False", values.map(|x| i32::from(x).to_le_bytes()).concat(), Precision::F64),
            (">i2", "True", [1i16, 3, 5, -2, 4, -6].map(i16::to_be_bytes).concat(), Precision::F32),
        ];
        for (descr, fortran, bytes, precision) in layouts {
            let file = open(descr, fortran, "(3, 2)", &bytes).unwrap();
            assert_eq!(file.shape(), Shape { rows: 3, dims: 2, element: precision.scalar() });
            assert_eq!(Table::read(&*file).unwrap().to_matrix().values, values.map(f64::from), "{descr}");
            assert_eq!(Table::gather(&*file, &[2, 0]).unwrap().to_matrix().values, [5.0, -6.0, 1.0, -2.0], "{descr}");
        }
    }

    #[test]
    fn arrays_that_are_not_rows_of_numbers_are_refused() {
        for (descr, shape, cause) in [
            ("<c8", "(1, 1)", "not real numbers"),
            ("<f16", "(1, 1)", "not real numbers"),
            ("<f4", "(1, 1, 2)", "reshape"),
            ("<f4", "(0, 3)", "no values"),
            ("<f4", "(9, 3)", "truncated"),
            ("<f4", "(1, 1)", "4 bytes are left over"),
            ("<f4", &format!("{}2,{}", "(".repeat(60), ")".repeat(60)), "records"),
            ("<f4", "(4611686018427387904, 4611686018427387904)", "truncated"),
        ] {
            let values = if cause == "no values" { &[][..] } else { &[0; 8] };
            let message = open(descr, "False", shape, values).err().unwrap().to_string();
            assert!(message.contains(cause), "{descr} {shape}: {message}");
        }
    }
}
