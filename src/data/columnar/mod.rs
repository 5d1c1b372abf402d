//! Files of columns, Parquet and Arrow: numbers, or a column of vectors. Groups of rows are decoded on all cores, a batch
//! at a time.

mod file;
mod meaning;
mod schema;
mod table;

pub use file::{ColumnFile, ColumnReader, Fault, Wanted};
pub use meaning::{Meaning, NANOSECONDS};
pub use schema::{Kind, Schema};

use super::columns::{Names, Selection};
use super::conversion::Conversion;
use super::part::{Contents, Part};
use super::reader::Reading;
use super::{Form, Shape, row_numbers};
use crate::error::{Error, Result};
use crate::launch::Scalar;
use table::{Chosen, Table};

const SAMPLED_ROWS: u64 = 1000;

pub fn decode(file: &dyn ColumnFile, schema: &Schema, reading: Reading) -> Result<Contents> {
    let Reading { options, form, head_only, .. } = reading;
    let (selection, mut notes) = schema.select(options, form)?;
    let groups = Vec::from_iter((0..file.groups()).filter(|group| file.rows(*group) > 0));
    if groups.is_empty() && !form.is_sorted() {
        return Ok(Contents::default());
    }
    if let Some(group) = groups.first().filter(|_| reading.shuns_ids(true)) {
        notes.extend(check_for_ids(file, schema, &selection, *group)?);
    }
    let with_width = |&column: &usize| width_of(file, schema, &groups, column, reading).map(|width| (column, width));
    let columns = &selection.values.iter().map(with_width).collect::<Result<Vec<_>>>()?;
    let dims = Shape::checked_dims(table::width(columns) as u64)?;
    options.check_dims(dims)?;
    let names = Names(columns.iter().flat_map(|(column, width)| schema.names_of_values(*column, *width)).collect());
    let mut order = order_of_values(schema, columns, &names, &options.model_columns, selection.weight.is_some())?;
    order.extend(selection.weight.map(|_| dims - 1));

    let mut contents = Contents::named(&schema.names, &selection, notes);
    let groups = &groups[..groups.len().min(if head_only { 1 } else { usize::MAX })];
    let table = Table { file, schema, groups, columns, selection: &selection, words: &contents.words, reading };
    let in_place = match columns[..] {
        [(column, _)] if form == Form::Floats && options.dtype.is_none() && selection.categories.is_empty() => {
            groups.iter().map(|group| file.in_place(*group, column)).collect()
        }
        _ => None,
    };
    let stored = Vec::from_iter(selection.values.iter().flat_map(|column| schema.element(*column)));
    let decode = |conversion: Conversion| -> Result<Vec<Part>> {
        table.values(conversion).map(|values| vec![Part::decoded(values, dims, conversion.element())])
    };
    let mut attempts = reading.decodings(Some(&stored), &selection.categories).into_iter().map(decode);
    let first = in_place.map(Ok).or_else(|| attempts.next()).expect("there is a way to decode");
    let parts = first.or_else(|error| attempts.find_map(Result::ok).ok_or(error))?;
    contents.ids = table.ids()?;

    let of_values = Vec::from_iter(columns.iter().flat_map(|(column, width)| std::iter::repeat_n(*column, *width)));
    contents.categories = (0..dims).filter(|place| selection.categories.contains(&of_values[order[*place]])).collect();
    contents.names = order.iter().map(|place| names.0[*place].clone()).collect();
    let order: std::sync::Arc<[usize]> = order.into();
    contents.parts = parts.into_iter().map(|part| Part { columns: order.clone(), ..part }).collect();
    Ok(Contents { is_cut: head_only, ..contents })
}

/// How many values a column gives to a row. Of a list, its first row tells, or the first that is not null.
fn width_of(
    file: &dyn ColumnFile,
    schema: &Schema,
    groups: &[usize],
    column: usize,
    reading: Reading,
) -> Result<usize> {
    if groups.is_empty() || !schema.kinds[column].is_list() {
        return Ok(1);
    }
    let mut row = 0;
    for &group in groups {
        let mut reader = file.open(group, column)?;
        for _ in 0..file.rows(group) {
            let fault = match reader.width() {
                Ok(Some(width @ 1..)) => return Ok(width),
                Ok(None) if reading.options.allow_missing() => None,
                Ok(length) => Some(Fault::misfit(0, length, 0)),
                Err(fault) => Some(fault),
            };
            fault.map_or(Ok(()), |fault| Err(table::explain(fault, schema, column, row, reading.form)))?;
            row += 1;
        }
    }
    Err(Error::input(format!("{} is null in every row", schema.names.describe(column))))
}

/// Floats are looked at only if their name suggests ids, since that takes a page of each.
fn check_for_ids(file: &dyn ColumnFile, schema: &Schema, selection: &Selection, group: usize) -> Result<Vec<String>> {
    let mut scalars = selection.measures();
    scalars.retain(|column| !schema.kinds[*column].is_list());
    let first_values = |column: usize| {
        let element = schema.element(column).ok();
        element.filter(|element| !element.is_float() || row_numbers::names_ids(&schema.names.0[column]))?;
        let wanted = Wanted { width: 1, conversion: Conversion::Rounded(Scalar::F64), null: None };
        let mut reader = table::open(file, schema, group, column).ok()?;
        let bits = reader.numbers(SAMPLED_ROWS.min(file.rows(group)) as usize, wanted).ok()?;
        Some(bits.into_iter().map(f64::from_bits).collect())
    };
    row_numbers::check(&schema.names, &scalars, first_values, selection.is_chosen)
}

/// As a model has them, if there is one, and without the weights. The name of a list stands for all its values.
fn order_of_values(
    schema: &Schema,
    columns: &[Chosen],
    values: &Names,
    model: &[String],
    has_weights: bool,
) -> Result<Vec<usize>> {
    let all = Vec::from_iter(0..values.0.len() - usize::from(has_weights));
    let lists = Vec::from_iter(columns.iter().filter(|(column, _)| schema.kinds[*column].is_list()));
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
