//! `labels.parquet`: each row's id and label, and its distance or its highest probability if the result has them.

use std::io::{self, BufRead, Write};
use std::path::Path;

use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::data_type::{ByteArray, ByteArrayType, DataType, DoubleType, Int32Type, Int64Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::types::Type;

use super::Origin;
use super::result_files::{self, DISTANCES, PROBABILITIES};
use crate::error::Result;

/// One group's values are held at a time.
const GROUP_ROWS: usize = 1 << 16;

/// With no id column, a row's id is its number. Ids that are all whole numbers stay numbers, so that they still join.
pub fn write(origin: &Origin, folder: &Path, file: impl Write + Send) -> io::Result<()> {
    let has_ids = origin.options.id_column.is_some();
    let are_numbers = !has_ids || origin.read_ids().split(0).all(|id| id.is_ok_and(|id| whole_number(&id).is_some()));
    let score = [(DISTANCES, "distance"), (PROBABILITIES, "probability")].into_iter();
    let (path, score) = score.map(|(file, name)| (folder.join(file), name)).find(|(path, _)| path.exists()).unzip();
    let mut scores = path.map(|path| result_files::greatest(&path)).transpose().map_err(io::Error::other)?;

    let id_name =
        Some(String::from_utf8_lossy(&origin.id_name)).filter(|name| !name.is_empty() && Some(&**name) != score);
    let id_name = id_name.unwrap_or("id".into());
    let column = |name, physical| Type::primitive_type_builder(name, physical).with_repetition(Repetition::REQUIRED);
    let id = match are_numbers {
        true => column(&id_name, Physical::INT64),
        false => column(&id_name, Physical::BYTE_ARRAY).with_logical_type(Some(LogicalType::String)),
    };
    let label = column(if id_name == "label" { "cluster" } else { "label" }, Physical::INT32);
    let columns = [id, label].into_iter().chain(score.map(|name| column(name, Physical::DOUBLE)));
    let columns = columns.map(|column| column.build().map(Into::into)).collect::<Result<_, _>>()?;
    let schema = Type::group_type_builder("labels").with_fields(columns).build()?;
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut writer = SerializedFileWriter::new(file, schema.into(), properties.into())?;

    let (mut labels, mut ids) = (result_files::labels(folder).map_err(io::Error::other)?, origin.read_ids().split(0));
    let mut numbers = 0..;
    while let labels @ [_, ..] = &next_group(&mut labels)?[..] {
        let mut group = writer.next_row_group()?;
        // A stream may have more ids than labels, since it reads ahead.
        let ids = ids.by_ref().take(labels.len()).collect::<io::Result<Vec<_>>>()?;
        let text = |id: &Vec<u8>| ByteArray::from(&*String::from_utf8_lossy(id));
        match (has_ids, are_numbers) {
            (false, _) => put::<Int64Type>(&mut group, &Vec::from_iter(numbers.by_ref().take(labels.len()))),
            (true, true) => put::<Int64Type>(&mut group, &Vec::from_iter(ids.iter().filter_map(|id| whole_number(id)))),
            (true, false) => put::<ByteArrayType>(&mut group, &Vec::from_iter(ids.iter().map(text))),
        }?;
        put::<Int32Type>(&mut group, labels)?;
        scores.iter_mut().try_for_each(|scores| put::<DoubleType>(&mut group, &next_group(scores)?))?;
        group.close()?;
    }
    Ok(writer.close().map(drop)?)
}

/// Only if it is written just as the number would be, unlike `007`.
fn whole_number(id: &[u8]) -> Option<i64> {
    str::from_utf8(id).ok()?.parse().ok().filter(|number: &i64| number.to_string().as_bytes() == id)
}

fn next_group<T>(values: &mut impl Iterator<Item = Result<T>>) -> io::Result<Vec<T>> {
    values.take(GROUP_ROWS).collect::<Result<_>>().map_err(io::Error::other)
}

fn put<T: DataType>(group: &mut SerializedRowGroupWriter<impl Write + Send>, values: &[T::T]) -> io::Result<()> {
    let mut column = group.next_column()?.ok_or_else(|| io::Error::other("the schema lacks a column"))?;
    column.typed::<T>().write_batch(values, None, None)?;
    Ok(column.close()?)
}
