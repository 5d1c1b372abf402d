//! A dataset of an HDF5 file, decoded a band of rows at a time.

use std::collections::HashSet;
use std::sync::Arc;

use hdf5_reader::{
    ByteOrder, Dataset, Datatype, H5Type, Hdf5File, OpenOptions, RangeRequestStorage, SliceInfo, SliceInfoElem,
};

use crate::data::binary::Extent;
use crate::data::layout::Layout;
use crate::data::reader::Reading;
use crate::data::stored::{Spooler, Stored};
use crate::data::workspace::Workspace;
use crate::error::{Error, Result};
use crate::launch::Scalar;

pub fn read(file: Stored, choose: impl Fn(&[String]) -> Result<usize>, reading: Reading) -> Result<(Stored, Extent)> {
    let monitor = reading.monitor.clone();
    let storage = RangeRequestStorage::new(file.len(), move |offset, len| {
        let mut bytes = vec![0; len.min(file.len() as usize)];
        monitor.proceed(len as u64).map_err(std::io::Error::other)?;
        Ok(file.read_at(offset, &mut bytes).map(|()| bytes).map_err(std::io::Error::other)?)
    });
    let options = OpenOptions::default().with_chunk_cache_bytes(0);
    let file = Hdf5File::from_storage_with_options(Arc::new(storage), options).map_err(unreadable)?;
    let names = dataset_paths(&file).map_err(unreadable)?;
    let dataset = file.dataset(&names[choose(&names)?]).map_err(unreadable)?;
    if let Some(name) = ["scale_factor", "add_offset"].iter().find(|name| dataset.attribute(name).is_ok()) {
        return Err(Error::input(format!("its values are packed with a `{name}`; unpack them, and use numpy.save")));
    }
    let (element, byte_order) = element_type(dataset.dtype())?;
    let (layout, rows) = Layout::of_array(element, dataset.shape())?;

    // A band of whole chunks decompresses each of them once.
    let rows_in = |bytes: u64| (bytes / layout.row_bytes() as u64).max(1);
    let chunk_rows = dataset.chunks().map_or(1, |lengths| u64::from(lengths[0]).max(1));
    let step = rows_in(Workspace::LEAST / 4).next_multiple_of(chunk_rows).min(rows_in(reading.workspace.bytes / 4));
    let mut values = Spooler::new(reading.room);
    for start in (0..rows).step_by(step as usize) {
        let mut band = SliceInfo::all(dataset.ndim());
        band.selections[0] = SliceInfoElem::Slice { start, end: rows.min(start + step), step: 1 };
        values.add(&match element.bytes() {
            1 => bytes_of::<1>(&dataset, &band),
            2 => bytes_of::<2>(&dataset, &band),
            4 => bytes_of::<4>(&dataset, &band),
            _ => bytes_of::<8>(&dataset, &band),
        }?)?;
    }
    let layout = Layout { big_endian: byte_order == ByteOrder::BigEndian, ..layout };
    Ok((values.finish()?, Extent { layout, offset: 0, rows }))
}

/// In all groups. Links may lead in a circle.
fn dataset_paths(file: &Hdf5File) -> Result<Vec<String>, hdf5_reader::error::Error> {
    let (mut paths, mut seen, mut unread) = (Vec::new(), HashSet::new(), vec![(String::new(), file.root_group()?)]);
    while let Some((prefix, group)) = unread.pop() {
        if seen.insert(group.address()) {
            let (groups, datasets) = group.member_names()?;
            paths.extend(datasets.iter().map(|name| format!("{prefix}{name}")));
            for name in groups {
                unread.push((format!("{prefix}{name}/"), group.group(&name)?));
            }
        }
    }
    paths.sort();
    Ok(paths)
}

fn element_type(stored: &Datatype) -> Result<(Scalar, ByteOrder)> {
    let unsupported = || Error::input("the dataset does not hold real numbers of up to 64 bits");
    let (kind, size, byte_order) = match stored {
        Datatype::FixedPoint { size, signed, byte_order } => (if *signed { 'i' } else { 'u' }, size, byte_order),
        Datatype::FloatingPoint { size, byte_order } => ('f', size, byte_order),
        Datatype::Enum { base, members }
            if matches!(**base, Datatype::FixedPoint { size: 1, .. })
                && members.iter().map(|member| &member.name).eq(["FALSE", "TRUE"]) =>
        {
            return Ok((Scalar::Bool, ByteOrder::LittleEndian));
        }
        _ => return Err(unsupported()),
    };
    Ok((format!("{kind}{}", 8 * u32::from(*size)).parse().map_err(|_| unsupported())?, *byte_order))
}

/// A value as the file stores it.
#[derive(Clone)]
struct Raw<const SIZE: usize>([u8; SIZE]);

impl<const SIZE: usize> H5Type for Raw<SIZE> {
    fn hdf5_type() -> Datatype {
        Datatype::Opaque { size: SIZE as u32, tag: String::new() }
    }

    fn from_bytes(bytes: &[u8], _: &Datatype) -> Result<Self, hdf5_reader::error::Error> {
        Ok(Self(*bytes.first_chunk().ok_or_else(|| std::io::Error::from(std::io::ErrorKind::UnexpectedEof))?))
    }

    fn element_size(_: &Datatype) -> usize {
        SIZE
    }
}

fn bytes_of<const SIZE: usize>(dataset: &Dataset, band: &SliceInfo) -> Result<Vec<u8>> {
    let values = dataset.read_slice::<Raw<SIZE>>(band).map_err(unreadable)?;
    Ok(Vec::from_iter(values.iter().map(|value| value.0)).into_flattened())
}

fn unreadable(cause: hdf5_reader::error::Error) -> Error {
    Error::input(format!("cannot read the HDF5 file: {cause}"))
}
