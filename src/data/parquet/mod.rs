//! Parquet: columns of numbers, or a column of vectors. Row groups are decoded on all cores, a batch at a time.

mod column;
mod field;
mod file;
mod footer;
mod meaning;
mod schema;
mod table;

use std::panic::{self, AssertUnwindSafe};

use super::columns::{Names, Selection};
use super::conversion::Conversion;
use super::part::{Contents, Part};
use super::reader::Reading;
use super::stored::Stored;
use super::{Shape, row_numbers};
use crate::error::{Error, Result};
use crate::launch::Scalar;
use file::File;
use schema::Schema;
use table::{Chosen, Table};

const SAMPLED_ROWS: u64 = 1000;

pub fn decode(stored: Stored, reading: Reading) -> Result<Contents> {
    // The decoder asserts on some of what a file says.
    panic::catch_unwind(AssertUnwindSafe(|| decode_file(&File::open(stored)?, reading)))
        .unwrap_or_else(|_| Err(Error::input("the Parquet file is damaged")))
}

fn decode_file(file: &File, reading: Reading) -> Result<Contents> {
    let Reading { options, room, form, monitor, head_only, workspace, partitions } = reading;
    let schema = &Schema::of(file.metadata.file_metadata(), partitions);
    let (selection, mut notes) = schema.select(options)?;
    let first_group = (0..file.metadata.num_row_groups()).find(|group| file.rows(*group) > 0);
    if first_group.is_none() && !form.is_sorted() {
        return Ok(Contents::default());
    }
    if let Some(group) = first_group.filter(|_| reading.shuns_ids(true)) {
        notes.extend(check_for_ids(file, schema, &selection, group)?);
    }
    let with_width = |&column: &usize| match first_group.filter(|_| schema.fields[column].is_vector()) {
        Some(group) => match schema.fields[column].open(file, group)?.width() {
            Ok(width) => Ok((column, width)),
            Err(fault) => Err(table::explain(fault, schema, column, 0)),
        },
        None => Ok((column, 1)),
    };
    let columns = &selection.values.iter().map(with_width).collect::<Result<Vec<_>>>()?;
    let dims = Shape::checked_dims(table::width(columns) as u64)?;
    options.check_dims(dims)?;
    let names = Names(columns.iter().flat_map(|(column, width)| schema.names_of_values(*column, *width)).collect());
    let order = order_of_values(schema, columns, &names, &options.model_columns)?;

    let stored = Vec::from_iter(selection.values.iter().flat_map(|column| schema.element(*column)));
    let mut attempts = form.decodings(Some(&stored), options.dtype).into_iter().map(|conversion| {
        let table = Table { file, schema, columns, id: selection.id, conversion, room, monitor };
        table
            .decode(workspace, if head_only { 1 } else { usize::MAX })
            .map(|[values, ids]| (Part::decoded(values, dims, conversion.element()), ids))
    });
    let first = attempts.next().expect("there is a way to decode");
    let (part, ids) = first.or_else(|error| attempts.find_map(Result::ok).ok_or(error))?;
    Ok(Contents {
        names: order.iter().map(|place| names.0[*place].clone()).collect(),
        parts: vec![Part { columns: order.into(), ..part }],
        ids,
        is_cut: head_only,
        ..Contents::named(&schema.names, &selection, notes)
    })
}

/// Floats are looked at only if their name suggests ids, since that takes a page of each.
fn check_for_ids(file: &File, schema: &Schema, selection: &Selection, group: usize) -> Result<Vec<String>> {
    let scalars = Vec::from_iter(selection.values.iter().copied().filter(|column| !schema.fields[*column].is_vector()));
    let first_values = |column: usize| {
        schema
            .element(column)
            .ok()
            .filter(|element| !element.is_float() || row_numbers::names_ids(&schema.names.0[column]))?;
        let (mut reader, rows) = (schema.fields[column].open(file, group).ok()?, SAMPLED_ROWS.min(file.rows(group)));
        let bits = reader.numbers(rows as usize, 1, Conversion::Rounded(Scalar::F64)).ok()?;
        Some(bits.into_iter().map(f64::from_bits).collect())
    };
    row_numbers::check(&schema.names, &scalars, first_values, selection.is_chosen)
}

/// As a model has them, if there is one. The name of a list stands for all its values.
fn order_of_values(schema: &Schema, columns: &[Chosen], values: &Names, model: &[String]) -> Result<Vec<usize>> {
    let all = Vec::from_iter(0..values.0.len());
    let lists = Vec::from_iter(columns.iter().filter(|(column, _)| schema.fields[*column].is_vector()));
    let spelled_out = |name: &String| match lists.iter().find(|list| schema.names.0[list.0].eq_ignore_ascii_case(name))
    {
        Some((list, width)) => schema.names_of_values(*list, *width).collect(),
        None => vec![name.clone()],
    };
    match Vec::from_iter(model.iter().flat_map(spelled_out)) {
        model if model.is_empty() => Ok(all),
        model if model.len() == all.len() => values.match_model(&model, &all, false),
        model => Err(Error::input(format!("its lists make {} columns, and the model has {}", all.len(), model.len()))),
    }
}
