//! Tells a file's format from its first bytes, and from its name where those do not say.

use std::io::Read;
use std::path::Path;

use super::binary::{Binary, Counts};
use super::inflow::Inflow;
use super::{ReadOptions, Shape, gzip, npy};
use crate::error::{Error, Result};
use crate::launch::Scalar;
use crate::store;

const JUDGED_BYTES: u64 = 4096;

/// What we read, and what we only know, each with the way on.
const SIGNATURES: [(&[u8], Result<Format, &str>); 21] = [
    (b"PAR1\x15", Ok(Format::Parquet)),
    (b"PK\x03\x04", Ok(Format::Arrays(Archive::Npz))),
    (b"\x89HDF", Ok(Format::Arrays(Archive::Hdf5))),
    (b"\x89PNG", Ok(Format::Image(Codec::Png))),
    (b"\xff\xd8\xff", Ok(Format::Image(Codec::Jpeg))),
    (b"II*\0", Ok(Format::Image(Codec::Tiff))),
    (b"MM\0*", Ok(Format::Image(Codec::Tiff))),
    (b"II+\0\x08\0\0\0", Ok(Format::Image(Codec::Tiff))),
    (b"MM\0+\0\x08\0\0", Ok(Format::Image(Codec::Tiff))),
    (b"\xd0\xcf\x11\xe0", Err("an Excel workbook; save one sheet as CSV")),
    (b"ARROW1", Ok(Format::Arrow)),
    (b"FEA1", Err("a file of Feather's first version; save it again as Feather or Parquet")),
    (b"\x28\xb5\x2f\xfd", Err("compressed with zstd; pipe it in with `zstd -dc FILE | warpplan ... -`")),
    (b"\xfd7zXZ", Err("compressed with xz; pipe it in with `xz -dc FILE | warpplan ... -`")),
    (b"BZh91AY", Err("compressed with bzip2; pipe it in with `bzip2 -dc FILE | warpplan ... -`")),
    (b"\x04\x22\x4d\x18", Err("compressed with LZ4; pipe it in with `lz4 -dc FILE | warpplan ... -`")),
    (b"GIF87a", Err("a GIF image; save it as PNG")),
    (b"GIF89a", Err("a GIF image; save it as PNG")),
    (b"RIFF", Err("a WebP image or a sound; save an image as PNG")),
    (b"SQLite format", Err("an SQLite database; export a table as CSV")),
    (b"%PDF", Err("a PDF document")),
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Format {
    Binary(Binary),
    Arrays(Archive),
    Image(Codec),
    Parquet,
    Arrow,
    Text,
    /// Its bytes are the rows.
    Opaque,
}

/// A file of named arrays.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Archive {
    Npz,
    Safetensors,
    Hdf5,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Codec {
    Png,
    Jpeg,
    Tiff,
    Netpbm,
}

/// A count of rows, or a raw value, can have the same bytes as gzip's mark. Then what follows is no compressed data.
pub fn is_gzip(inflow: &mut Inflow, path: &Path, options: &ReadOptions) -> Result<bool> {
    if !inflow.peek(gzip::MAGIC.len())?.starts_with(gzip::MAGIC) {
        return Ok(false);
    }
    let (head, name) = (inflow.peek(Counts::BYTES)?, lowercase_name(path));
    let may_be_raw = !name.ends_with(".gz") && (options.dims.is_some() || Counts::at(head).is_some());
    Ok(!may_be_raw || gzip::inflates(head))
}

/// `len` is the number of all bytes, where that is known.
pub fn detect(inflow: &mut Inflow, path: &Path, len: Option<u64>, options: &ReadOptions) -> Result<Format> {
    let name = lowercase_name(path);
    let extension = name.trim_end_matches(".gz").rsplit_once('.').map_or("", |(_, extension)| extension);
    let head = inflow.peek(Counts::BYTES + 2)?;
    let is_counted = Counts::at(head).zip(len).is_some_and(|(counts, len)| counts.fit(len, options.dtype).is_some());
    let is_text = is_text(head, options);
    let signature = SIGNATURES.iter().find(|(magic, _)| head.starts_with(magic) && !is_counted).map(|known| known.1);
    let format = match (extension, signature) {
        _ if head.starts_with(npy::MAGIC) => Format::Binary(Binary::Npy),
        ("fvecs", _) => Format::Binary(Binary::Vecs(Scalar::F32)),
        ("bvecs", _) => Format::Binary(Binary::Vecs(Scalar::U8)),
        ("ivecs", _) => Format::Binary(Binary::Vecs(Scalar::I32)),
        ("u8bin", _) => Format::Binary(Binary::Counted(Some(Scalar::U8))),
        ("i8bin", _) => Format::Binary(Binary::Counted(Some(Scalar::I8))),
        ("ibin", _) => Format::Binary(Binary::Counted(Some(Scalar::I32))),
        ("fbin", _) if options.dims.is_some() || !is_text => Format::Binary(Binary::Counted(None)),
        ("bin" | "raw", _) if options.dims.is_some() => Format::Binary(Binary::Raw),
        (_, Some(Ok(Format::Image(_)))) if options.dims.is_some() && options.dtype.is_some() => {
            Format::Binary(Binary::Raw)
        }
        (_, Some(Ok(format))) => format,
        (_, Some(Err(what))) if !is_text || head[0] == b'%' => return Err(Error::input(format!("this is {what}"))),
        ("npy", _) => Format::Binary(Binary::Npy),
        ("npz", _) => Format::Arrays(Archive::Npz),
        ("h5" | "hdf5", _) => Format::Arrays(Archive::Hdf5),
        ("safetensors", _) => Format::Arrays(Archive::Safetensors),
        ("bin" | "raw", _) if !is_text => Format::Binary(Binary::Raw),
        ("parquet", _) => Format::Parquet,
        ("arrow" | "arrows" | "feather" | "ipc", _) => Format::Arrow,
        ("pgm" | "ppm" | "pnm" | "pbm", _) => Format::Image(Codec::Netpbm),
        ("csv" | "tsv" | "txt", _) if !head.starts_with(b"\0\0") => Format::Text,
        _ => match head {
            [b'P', b'2' | b'3' | b'5' | b'6', b'\n' | b'\r' | b' ', b'0'..=b'9' | b'#' | b'\n', ..] => {
                Format::Image(Codec::Netpbm)
            }
            [_, _, _, _, 0, 0, 0, 0, b'{', b'"', ..] if options.dims.is_none() => Format::Arrays(Archive::Safetensors),
            // A stream of Arrow starts with a mark and the length of its schema, which is a multiple of 8.
            [0xff, 0xff, 0xff, 0xff, length, _, _, 0, ..] if length % 8 == 0 && options.dims.is_none() => Format::Arrow,
            [] if options.dims.is_some() && options.dtype.is_some() => Format::Binary(Binary::Raw),
            _ if is_text && (options.dims.is_none() || options.encoding.is_some() || head.is_ascii()) => Format::Text,
            _ => Format::Binary(vecs_element(inflow, options)?.map_or(Binary::Raw, Binary::Vecs)),
        },
    };
    Ok(format)
}

fn lowercase_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn is_text(head: &[u8], options: &ReadOptions) -> bool {
    let mut text = Vec::new();
    let is_printed = |byte: &u8| !byte.is_ascii_control() || b"\t\n\r\x0c\x1a".contains(byte);
    store::decoded(head, options.encoding).take(JUDGED_BYTES).read_to_end(&mut text).is_ok()
        && text.iter().all(is_printed)
}

/// Vectors with no name to go by: the second starts with the same length as the first.
fn vecs_element(inflow: &mut Inflow, options: &ReadOptions) -> Result<Option<Scalar>> {
    let Some(&length) = inflow.arrived().first_chunk::<4>() else { return Ok(None) };
    let dims = Shape::checked_dims(u32::from_le_bytes(length).into()).ok().filter(|_| options.dims.is_none());
    let Some(dims) = dims else { return Ok(None) };
    for element in options.dtype.map_or(vec![Scalar::F32, Scalar::U8], |element| vec![element]) {
        let second = 4 + dims * element.bytes();
        let head = inflow.peek(second + 4)?;
        if head.len() == second || head.get(second..second + 4) == Some(&length) {
            return Ok(Some(element));
        }
    }
    Ok(None)
}
