//! Makes the parser that suits a file's first lines, or says which flag it needs.

use std::ops::Range;

use super::cells;
use super::chunks::Chunk;
use super::comments::{Comments, FirstColumn};
use super::dialect;
use super::heading::{Heading, Kind};
use super::number::{self, Decimal};
use super::parser::{CellUse, Parser};
use super::sample::Line;
use super::top::Top;
use crate::data::columns::{Names, Selection, quoted};
use crate::data::options::Mark;
use crate::data::part::{Contents, Part};
use crate::data::partition::Partition;
use crate::data::reader::Reading;
use crate::data::spool::Spool;
use crate::data::words::Words;
use crate::data::{Form, ReadOptions, row_numbers};
use crate::error::{Error, Result};
use crate::launch::Scalar;

/// Takes what is above the rows off `chunk`. Nothing if there are no rows.
pub fn parser_for(chunk: &mut Chunk, reading: Reading) -> Result<Option<(Parser, Contents)>> {
    let Reading { options, form, partitions, .. } = reading;
    let top = Top::of(chunk, options)?;
    let shown = |line: &Line| format!("line {}, {},", chunk.line_at(line.offset), quoted(&cells::text(line.record)));
    if top.numbered_lines() == 0 && (top.lines.is_empty() || !options.have_categories()) {
        let is_no_header = |line: &&Line| options.no_header || line.record.trim_ascii_start()[0].is_ascii_digit();
        let Some(line) = top.lines.get(1).or(top.lines.first().filter(is_no_header)) else { return Ok(None) };
        return Err(Error::input(format!("no line has a number; if {} has, give its --delimiter", shown(line))));
    }
    let (mut heading, delimiter) = (Heading::find(chunk, &top, options)?, top.delimiter);
    let (above, rows) = top.lines.split_at(heading.first_row);
    let Some(first) = rows.first() else { return Ok(None) };
    if delimiter == b','
        && !heading.names.has_any()
        && options.delimiter.is_none()
        && options.decimal.is_none()
        && let Some(line) = dialect::split_decimal(rows)
    {
        let ways = "say --decimal comma or --delimiter comma";
        return Err(Error::input(format!("{} may be one number or two; {ways}", shown(line))));
    }

    let (width, is_named) = (heading.kinds.len(), heading.names.has_any());
    let partitions = Partition::add_to(&mut heading.names, partitions);
    let selection = select(&mut heading, is_named, options)?;
    let decimal = decimal(chunk, rows, &selection, delimiter, options, &heading)?;
    let is_numeric = |column: &usize| heading.kinds.get(*column) == Some(&Kind::Numbers);
    let numeric: Vec<usize> = selection.values.iter().copied().filter(is_numeric).collect();
    if reading.shuns_ids(is_named) {
        let measures = Vec::from_iter(numeric.iter().copied().filter(|column| !selection.is_special(*column)));
        let column = |column: usize| rows.iter().map(|line| number::parse(line.cell(column), decimal)).collect();
        heading.notes.extend(row_numbers::check(&heading.names, &measures, column, selection.is_chosen)?);
    }
    let words = Words::default();
    let constant = |(place, &column): (usize, &usize)| {
        let partition = &partitions[column.checked_sub(width)?];
        let refusal = || Error::input(partition.refusal(&heading.names.ways_without(column, &numeric)));
        let cell = partition.cell(selection.categories.contains(&column).then_some(&words), options.allow_missing());
        Some(cell.map(|number| (place, number)).ok_or_else(refusal))
    };
    let constants = selection.values.iter().enumerate().filter_map(constant).collect::<Result<_>>()?;
    let roles = roles(&heading, &selection);
    let first_column = match (roles[0], heading.kinds[0]) {
        (CellUse::Unused | CellUse::Category(_), Kind::Text) => FirstColumn::Text,
        (CellUse::Unused, _) if selection.id == Some(0) => FirstColumn::NumberedIds,
        _ => FirstColumn::Measures,
    };
    options.check_dims(roles.iter().filter(|role| **role != CellUse::Blank).count())?;
    let mut contents = Contents::named(&heading.names, &selection, heading.notes);
    selection.id.and_then(|id| heading.spellings.get(id)).inspect(|name| contents.id_name.clone_from(name));
    contents.words = words.clone();
    let parser = Parser {
        delimiter,
        decimal,
        conversions: reading.decodings(None, &selection.categories),
        dims: selection.values.len(),
        roles,
        id: selection.id,
        constants,
        constant_id: selection.id.and_then(|id| Some(partitions[id.checked_sub(width)?].value.clone())),
        names: heading.names,
        comments: Comments { given: options.comment.clone(), first_column, delimiter, width, numeric },
        above: above.iter().map(|line| cells::trimmed(&cells::text(line.record)).to_owned()).collect(),
        numbered_header: heading.numbered,
        first_line: chunk.line_at(first.offset),
        last_line: options.last_line,
        allows_missing: options.allow_missing(),
        can_prepare: form == Form::Floats,
        words,
    };
    // What looks like a comment below the header may be a row, which the parser can tell.
    let mut marked = top.comments.iter().map(|(offset, _)| *offset);
    let start = marked.find(|offset| above.last().is_none_or(|line| line.offset < *offset));
    let start = start.unwrap_or(usize::MAX).min(first.offset);
    // So is a line of empty cells, if cells may be missing.
    let is_row = |record: &Range<usize>| {
        let is_below = above.last().is_none_or(|line| line.offset < record.start);
        is_below && cells::split(&chunk.bytes[record.clone()], delimiter).count() == width
    };
    let earlier = chunk.records().take_while(|record| parser.allows_missing && record.start < start).find(is_row);
    chunk.drop_before(earlier.map_or(start, |record| record.start));
    Ok(Some((parser, contents)))
}

/// Of a file that is empty, or has only a header. A sort still needs to know its width and type.
pub fn without_rows(chunk: &Chunk, Reading { options, form, .. }: Reading) -> Result<Contents> {
    if !form.is_sorted() {
        return Ok(Contents::default());
    }
    let dims = match Top::of(chunk, options)?.lines.last() {
        Some(Line { record, .. }) => {
            let delimiter = options.delimiter.map_or_else(|| dialect::most_parting(record), |Mark(mark)| mark);
            let names = Names(cells::split(record, delimiter).map(|cell| cells::text(cell).into_owned()).collect());
            let Selection { values, is_chosen, .. } = names.select(options)?;
            values.iter().filter(|column| is_chosen || !names.0[**column].is_empty()).count()
        }
        None => options.columns.len(),
    };
    let part = Part::decoded(Spool::default(), dims.max(1), options.dtype.unwrap_or(Scalar::F64));
    Ok(Contents { parts: vec![part], ..Contents::default() })
}

/// Unless columns are chosen, those that are blank are left out, and so is the index that pandas or R wrote.
fn select(heading: &mut Heading, is_named: bool, options: &ReadOptions) -> Result<Selection> {
    let Heading { names, kinds, notes, .. } = heading;
    let mut selection = names.select(options)?;
    if !selection.is_chosen {
        selection.values.retain(|column| kinds.get(*column) != Some(&Kind::Blank) || !names.0[*column].is_empty());
        let is_index = |name: &str| is_named && (name.is_empty() || name.starts_with("Unnamed: "));
        let indices = selection
            .values
            .iter()
            .take_while(|column| is_index(&names.0[**column]) && !selection.is_special(**column))
            .count();
        notes.extend(selection.values.drain(..indices).map(|column| row_numbers::left_out(names, column)));
    }
    if selection.values.iter().all(|column| Some(*column) == selection.weight) {
        Err(Error::input("no column of numbers is left"))
    } else {
        Ok(selection)
    }
}

fn decimal(
    chunk: &Chunk,
    rows: &[Line],
    selection: &Selection,
    delimiter: u8,
    options: &ReadOptions,
    heading: &Heading,
) -> Result<Decimal> {
    let numbers =
        Vec::from_iter(selection.values.iter().copied().filter(|column| !selection.categories.contains(column)));
    let (line, column) = match (options.decimal, dialect::decimal(rows, &numbers)) {
        (Some(Mark(mark)), _) => return Ok(if mark == b',' { Decimal::Comma } else { Decimal::Point }),
        (None, Ok(Decimal::Unseen)) if delimiter == b';' => return Ok(Decimal::Either),
        (None, Ok(decimal)) => return Ok(decimal),
        (None, Err(doubtful)) => doubtful,
    };
    // Semicolons are the mark of countries that group thousands by points.
    if dialect::has_point((line, column)) && delimiter != b';' {
        return Ok(Decimal::Unseen);
    }
    Err(Error::input(format!(
        "line {}, {}: {}",
        chunk.line_at(line.offset),
        heading.names.describe(column),
        number::doubt_about(&quoted(&cells::text(line.cell(column))))
    )))
}

fn roles(heading: &Heading, selection: &Selection) -> Vec<CellUse> {
    let unused =
        |kind: &Kind| if *kind == Kind::Blank && !selection.is_chosen { CellUse::Blank } else { CellUse::Unused };
    let mut roles: Vec<CellUse> = heading.kinds.iter().map(unused).collect();
    let used = |place, column| match selection.categories.contains(column) {
        true => CellUse::Category(place),
        false => CellUse::Value(place),
    };
    let values = selection.values.iter().enumerate().map(|(place, column)| (*column, used(place, column)));
    for (column, role) in selection.id.map(|id| (id, CellUse::Unused)).into_iter().chain(values) {
        roles.get_mut(column).into_iter().for_each(|slot| *slot = role);
    }
    roles
}
