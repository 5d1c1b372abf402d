//! What stands above the rows: a title, the columns' names, their units, or nothing.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::cells::{self, SPACES};
use super::chunks::Chunk;
use super::number::{is_faulty_value, is_missing, is_number};
use super::numbered::{self, Verdict};
use super::sample::{Line, usual_width};
use super::top::Top;
use super::{comments, dialect};
use crate::data::ReadOptions;
use crate::data::columns::{Names, quoted};
use crate::error::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Numbers,
    Text,
    /// Such as the one after a last delimiter.
    Blank,
}

pub struct Heading {
    /// By what most lines hold there.
    pub kinds: Vec<Kind>,
    pub names: Names,
    /// The same in the file's own bytes.
    pub spellings: Vec<Vec<u8>>,
    /// The record of a header that would pass for a row.
    pub numbered: Option<Vec<u8>>,
    /// The index of the first line that is a row.
    pub first_row: usize,
    pub notes: Vec<String>,
}

impl Heading {
    /// `top` has a line with a number, or else a line and one-hot columns.
    pub fn find(chunk: &Chunk, top: &Top, options: &ReadOptions) -> Result<Self> {
        let (lines, delimiter, kinds) = (&top.lines[..], top.delimiter, kinds(&top.lines));
        let (names, spellings) = (Names::none(kinds.len()), vec![Vec::new(); kinds.len()]);
        let mut heading = Self { names, spellings, kinds, numbered: None, first_row: 0, notes: Vec::new() };
        let commented = heading.commented_names(top, options);
        if options.no_header {
            commented.inspect(|line| heading.take_names(line));
            return Ok(heading);
        }
        let number = |index: usize| chunk.line_at(lines[index].offset);
        let clean = lines.iter().position(|line| heading.numeric_cells(line).all(is_number)).unwrap_or(0);
        let is_named_above = commented.is_some() && clean == 0;
        let fitting = || (0..=clean).filter(|index| heading.fits(&lines[*index], &lines[lines.len() - 1]));
        let mut headers: Vec<usize> = match named_by_options(fitting(), lines, options) {
            Some(index) => vec![index],
            None if options.header && !is_named_above => vec![fitting().next().unwrap_or(0)],
            None => heading.names_and_units(fitting(), lines),
        };
        let columns = Vec::from_iter(heading.numeric_columns());
        let line = || format!("line {}, {},", number(clean), quoted(&cells::text(lines[clean].record)));
        match (&headers[..], numbered::judge(&lines[clean..], &columns, delimiter)) {
            ([], Verdict::Names) => {
                heading.notes.push(format!("{} is taken for names; if it is not, say --no-header", line()));
                (headers, heading.numbered) = (vec![clean], Some(lines[clean].record.to_vec()));
            }
            ([header], Verdict::Names) if *header == clean => heading.numbered = Some(lines[clean].record.to_vec()),
            _ if is_named_above && !options.header => {}
            ([], Verdict::Doubtful) if options.header => headers.push(clean),
            ([], Verdict::Doubtful) => {
                return Err(Error::input(format!("{} may be a row or names; say --header or --no-header", line())));
            }
            ([], Verdict::LikelyRow) if !options.header => {
                heading.notes.push(format!("{} is taken for a row; if it is not, say --header", line()));
            }
            _ => {}
        }
        headers.iter().for_each(|index| heading.take_names(&lines[*index]));
        // Most values of a one-hot column may be numbers, and a line with one of its words is still a row.
        let selection = options.have_categories().then(|| heading.names.select(options).ok()).flatten();
        selection
            .iter()
            .flat_map(|selection| &selection.categories)
            .for_each(|column| heading.kinds[*column] = Kind::Text);

        // A line with numbers that is not a clean row is a faulty row, which the parser will name.
        let below = headers.last().map_or(0, |index| index + 1);
        let is_row = |line: &Line| {
            let values = line.cells.iter().filter(|cell| is_number(cell) || is_missing(cell)).count();
            let is_wide = line.cells.len() == heading.kinds.len() && delimiter != SPACES;
            values == line.filled()
                || values > 0 && (below > 0 || is_wide || heading.fits(line, line))
                || below > 0 && heading.lacks_its_values(line)
        };
        heading.first_row =
            (below..lines.len()).find(|index| *index >= clean || is_row(&lines[*index])).unwrap_or(lines.len());
        let has_no_words = headers.is_empty() || (options.header && headers == [clean]);
        if let Some(above) = heading.first_row.checked_sub(headers.len() + 1).filter(|_| has_no_words) {
            heading.refuse_misfit(&lines[above], &lines[clean..], number(above), top.delimiter, options)?;
        }
        if heading.first_row > headers.len().min(1) {
            let first = number(heading.first_row.min(lines.len() - 1));
            heading.notes.push(format!("the rows start on line {first}; what is above is taken for a title and names"));
        }
        commented.filter(|_| heading.first_row == 0).inspect(|line| heading.take_names(line));
        Ok(heading)
    }

    /// `numpy.savetxt` writes its header as the last comment above the rows.
    fn commented_names<'a>(&self, top: &Top<'a>, options: &ReadOptions) -> Option<Line<'a>> {
        let above = top.comments.iter().take_while(|(offset, _)| *offset < top.lines[0].offset);
        let lines = above.filter_map(|(offset, record)| {
            let rest = comments::after_mark(record, options.comment.as_deref())?;
            let is_spaced = rest.starts_with(b" ");
            // The mark of `%fat` is part of the name.
            let line = Line::new(*offset, if is_spaced || record[0] != b'%' { rest } else { record }, top.delimiter);
            (is_spaced || line.numbers() == 0).then_some(line)
        });
        lines.last().filter(|line| line.numbers() == 0 && self.fits(line, line))
    }

    /// Those of these lines that hold neither numbers nor what stands for one.
    fn names_and_units(&self, indices: impl Iterator<Item = usize>, lines: &[Line]) -> Vec<usize> {
        let mut names = indices.filter(|index| self.is_names(&lines[*index]));
        names.next().into_iter().chain(names.take_while(|index| !self.lacks_its_values(&lines[*index]))).collect()
    }

    /// Whether it is a row of which no value is a number.
    fn lacks_its_values(&self, line: &Line) -> bool {
        line.cells.len() == self.kinds.len()
            && self.numeric_cells(line).all(|cell| cells::is_empty(cell) || is_faulty_value(cell))
    }

    fn numeric_columns(&self) -> impl Iterator<Item = usize> {
        (0..self.kinds.len()).filter(|column| self.kinds[*column] == Kind::Numbers)
    }

    fn numeric_cells<'a>(&self, line: &Line<'a>) -> impl Iterator<Item = &'a [u8]> {
        self.numeric_columns().map(|column| line.cell(column))
    }

    /// Whether `line` has a cell for each column of `row`, but perhaps the first: pandas leaves that empty, R out.
    fn fits(&self, line: &Line, row: &Line) -> bool {
        let width = self.kinds.len();
        let mut used = (0..width).filter(|column| self.kinds[*column] != Kind::Blank);
        let is_named = |column: usize| !cells::is_empty(line.cell(column)) || (column == 0 && line.filled() > 0);
        let has_row_names = row.cell(0).starts_with(b"\"") && line.cell(0).starts_with(b"\"");
        let lacks_first = line.cells.len() + 1 == width && line.filled() + 1 == width && has_row_names;
        lacks_first || (used.all(is_named) && line.cells.iter().skip(width).all(|cell| cells::is_empty(cell)))
    }

    fn is_names(&self, line: &Line) -> bool {
        let is_index = |(index, cell): (usize, &&[u8])| cells::unquoted(cell) == index.to_string().as_bytes();
        let is_of_pandas = line.cells.len() > 1 && line.cells[1..].iter().enumerate().all(is_index);
        (is_of_pandas && cells::is_empty(line.cell(0)))
            || (!self.numeric_cells(line).any(is_number) && !self.numeric_cells(line).all(is_missing))
    }

    fn take_names(&mut self, line: &Line) {
        let lacks_first = line.cells.len() + 1 == self.kinds.len() && self.kinds.last() != Some(&Kind::Blank);
        let columns = self.names.0.iter_mut().zip(&mut self.spellings).skip(lacks_first.into());
        for ((name, spelling), cell) in columns.zip(&line.cells).filter(|((name, _), _)| name.is_empty()) {
            *name = cells::trimmed(&cells::text(cell)).to_owned();
            *spelling = if str::from_utf8(cell).is_ok() { name.clone().into() } else { cells::unescaped(cell).into() };
        }
    }

    /// Too few names above the rows are the sign of decimal commas that were taken for delimiters.
    fn refuse_misfit(
        &self,
        above: &Line,
        rows: &[Line],
        number: u64,
        delimiter: u8,
        options: &ReadOptions,
    ) -> Result<()> {
        let (names, width) = (above.filled(), self.kinds.len());
        let is_one_decimal = options.delimiter.is_none() && rows.iter().all(dialect::may_be_decimal);
        let is_padded = above.cells.len() >= width && names == 1;
        let is_title = if names == 1 { !is_one_decimal } else { options.skip_lines.is_some() || options.header };
        if delimiter == SPACES || above.numbers() > 0 || is_padded || is_title {
            return Ok(());
        }
        Err(Error::input(format!(
            "the rows have {width} cells, and line {number} has names for {names}; if it is a title, say --skip-lines \
             {number}, or else {}",
            if names == 1 { "--decimal comma" } else { "give the --delimiter" }
        )))
    }
}

/// Of the lines at these indices, the one with the most of the names that `options` asks for. A number may be a value,
/// so it counts as a name only if the line has all the columns of a model.
fn named_by_options(indices: impl Iterator<Item = usize>, lines: &[Line], options: &ReadOptions) -> Option<usize> {
    let wanted = options.named_columns();
    let score = |index: usize| {
        let names: HashSet<String> =
            lines[index].cells.iter().map(|cell| cells::trimmed(&cells::text(cell)).to_lowercase()).collect();
        let has = |name: &&String| !name.is_empty() && names.contains(&name.trim().to_lowercase());
        let has_model = options.model_columns.len() > 1 && options.model_columns.iter().all(|name| has(&name));
        wanted.clone().filter(has).filter(|name| has_model || !is_number(name.as_bytes())).count()
    };
    wanted.clone().next()?;
    let scored = indices.map(|index| (score(index), Reverse(lines[index].numbers()), index));
    scored.filter(|(score, ..)| *score > 0).max().map(|(.., index)| index)
}

fn kinds(lines: &[Line]) -> Vec<Kind> {
    let mut rows: Vec<&Line> = lines.iter().filter(|line| line.numbers() > 0).collect();
    if rows.is_empty() {
        rows.extend(lines);
    }
    let width = usual_width(&rows).unwrap_or(1);
    rows.retain(|line| line.cells.len() == width);
    let kind = |column: usize| {
        let cells = || rows.iter().map(|line| line.cell(column));
        match cells().filter(|cell| is_number(cell)).count() {
            0 if cells().all(cells::is_empty) => Kind::Blank,
            numbers if 2 * numbers >= rows.len() => Kind::Numbers,
            _ => Kind::Text,
        }
    };
    (0..width).map(kind).collect()
}
