//! The top of a file, sorted into lines that may be rows and comments.

use super::cells::{self, SPACES};
use super::chunks::Chunk;
use super::number::is_number;
use super::sample::Line;
use super::{comments, dialect};
use crate::data::options::Mark;
use crate::data::{ReadOptions, Shape};
use crate::error::Result;

const MOST_LINES: usize = 2000;

/// With its offset in the chunk.
pub type Record<'a> = (usize, &'a [u8]);

pub struct Top<'a> {
    pub delimiter: u8,
    /// None of them is empty.
    pub lines: Vec<Line<'a>>,
    pub comments: Vec<Record<'a>>,
}

impl<'a> Top<'a> {
    pub fn of(chunk: &'a Chunk, options: &ReadOptions) -> Result<Self> {
        let after_mark = |record| comments::after_mark(record, options.comment.as_deref());
        let is_marked =
            |record| after_mark(record).is_some() && (options.comment.is_some() || !comments::is_numbered(record));
        let top = Self::sorted(chunk, options, is_marked)?;
        if options.comment.is_some() || top.comments.is_empty() || top.numbered_lines() > 1 {
            return Ok(top);
        }
        // Every row may start with a mark, as a table of colours or hashtags does.
        let is_prose = |record: &[u8]| !record.iter().any(u8::is_ascii_digit);
        let marked = Self::sorted(chunk, options, |record| is_marked(record) && is_prose(record))?;
        let is_row = |line: &&Line<'a>| {
            let is_sentence =
                marked.delimiter == SPACES && after_mark(line.record).is_some_and(|rest| rest.starts_with(b" "));
            line.numbers() > 0 && !is_sentence
        };
        let rows = marked.lines.iter().filter(is_row).count();
        Ok(if rows > 2 * top.numbered_lines() { marked } else { top })
    }

    fn sorted(chunk: &'a Chunk, options: &ReadOptions, is_comment: impl Fn(&'a [u8]) -> bool) -> Result<Self> {
        let [mut records, mut comments] = [Vec::new(), Vec::new()];
        let all = chunk.records().map(|record| (record.start, &chunk.bytes[record]));
        for (offset, record) in all.filter(|(_, record)| !cells::is_empty(record)) {
            if is_comment(record) { &mut comments } else { &mut records }.push((offset, record));
            if records.len() == MOST_LINES {
                break;
            }
        }
        let delimiter = delimiter(&records, options);
        let line = |(offset, record): Record<'a>| {
            Shape::checked_dims(cells::split(record, delimiter).count() as u64)
                .map(|_| Line::new(offset, record, delimiter))
        };
        let mut lines = records.into_iter().map(line).collect::<Result<Vec<_>>>()?;
        lines.retain(|line| line.filled() > 0);
        Ok(Self { delimiter, lines, comments })
    }

    /// How many have a number, counted up to three.
    pub fn numbered_lines(&self) -> usize {
        self.lines.iter().filter(|line| line.numbers() > 0).take(3).count()
    }
}

fn delimiter(records: &[Record], options: &ReadOptions) -> u8 {
    let is_name = |name: &&String| !name.is_empty() && !name.contains("..") && !is_number(name.as_bytes());
    let names = options.named_columns().filter(is_name).map(|name| name.trim().to_lowercase()).collect();
    let quotes_decimals = || records.iter().any(|(_, record)| record.contains(&b'"'));
    match options.delimiter.map_or_else(|| dialect::delimiter(records, &names), |Mark(mark)| mark) {
        b',' if options.delimiter.is_none() && options.decimal == Some(Mark(b',')) && !quotes_decimals() => SPACES,
        delimiter => delimiter,
    }
}
