//! What a user can say about a file that the file does not say itself.

use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Missing, Preparation};
use crate::error::{Error, Result};
use crate::flags::{flags, parse_choices, parse_from_str};
use crate::launch::Scalar;
use crate::store::Encoding;

flags! {
    /// Both the flags and what a plan stores of them.
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    pub struct ReadOptions under "Reading DATA" {
        /// The columns to use, by name or counted from 0, such as x,y or 0,2..5 [default: all]
        #[serde(skip_serializing_if = "Vec::is_empty")]
        columns: Vec<String> => "LIST".commas(),
        /// A column that names the rows; labels.csv then has each name beside its label
        #[serde(skip_serializing_if = "Option::is_none")]
        id_column: Option<String> => "COLUMN",
        /// The number of columns, of raw binary or with --rows
        #[serde(skip_serializing_if = "Option::is_none")]
        dims: Option<u64> => "D",
        /// The type of a value, of raw binary or with --rows; f32 also narrows text and Parquet, whose keys `sort` reads as any type
        #[serde(skip_serializing_if = "Option::is_none")]
        dtype: Option<Scalar> => "T",
        /// What separates the cells of text: comma, semicolon, tab, space or a character [default: as it looks]
        #[serde(skip_serializing_if = "Option::is_none")]
        delimiter: Option<Mark> => "WHAT",
        /// The decimal mark of text: point or comma [default: as it looks]
        #[serde(skip_serializing_if = "Option::is_none")]
        decimal: Option<Mark> => "MARK".checked(decimal_mark),
        /// The first line names the columns
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        header: bool,
        /// The first line is a row
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        no_header: bool => "".conflicts_with("header"),
        /// Pass over this many lines at the top
        #[serde(skip_serializing_if = "Option::is_none")]
        skip_lines: Option<u64> => "N",
        /// What starts a comment in text, or `none` [default: #, % and //, unless the line is a row]
        #[serde(skip_serializing_if = "Option::is_none")]
        comment: Option<String> => "MARK".checked(comment_mark),
        /// What a last line of text marked Total or Sum is [default: a total, if it adds up]
        #[serde(skip_serializing_if = "Option::is_none")]
        last_line: Option<LastLine> => "WHAT",
        /// Of text that has no byte-order mark, such as windows-1252, shift_jis or utf-16le [default: utf-8]
        #[serde(skip_serializing_if = "Option::is_none")]
        encoding: Option<Encoding> => "NAME",
        /// The array of an .npz, safetensors or HDF5 file that holds several
        #[serde(skip_serializing_if = "Option::is_none")]
        array: Option<String> => "NAME",
        /// Folders of shards that are named like year=2024 give no columns
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        no_partitions: bool,
        /// The order of shards, where that of their names is not that of their numbers, as with part-2 and part-10
        #[serde(skip_serializing_if = "Option::is_none")]
        shard_order: Option<ShardOrder> => "ORDER",
        /// What a clustering does about a cell that is empty, null, NaN or marked like NA [default: refuse]
        #[serde(skip_serializing_if = "Option::is_none")]
        missing: Option<Missing> => "RULE",
        /// Columns of categories; each value of these becomes a column of 0 and 1
        #[serde(skip_serializing_if = "Vec::is_empty")]
        one_hot: Vec<String> => "COLUMNS".commas(),
        /// Cluster each column scaled to mean 0 and variance 1; the result is written in the data's own units
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        standardize: bool,
    }
    others {
        /// The columns of a stored model. A file that has names gives exactly these, in this order.
        #[serde(skip)]
        model_columns: Vec<String>,
        /// Unless columns are chosen, an image gives its colours, and not its greys and places.
        #[serde(skip)]
        colours: bool,
        /// That of a stored model, which is repeated in place of a new one.
        #[serde(skip)]
        model_preparation: Option<Arc<Preparation>>,
        /// It is read last, and is not clustered.
        #[serde(skip)]
        weight_column: Option<String>,
    }
}

parse_from_str!(Scalar, Encoding, Mark);
parse_choices!(ShardOrder, LastLine, Missing);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum ShardOrder {
    Name,
    Number,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum LastLine {
    Row,
    Total,
}

impl ReadOptions {
    /// Whether no flag was given.
    pub fn is_default(&self) -> bool {
        self.flags_alone() == Self::default()
    }

    fn flags_alone(&self) -> Self {
        Self { model_columns: Vec::new(), colours: false, model_preparation: None, weight_column: None, ..self.clone() }
    }

    /// For rows that must be read as a stored model's were. `columns` are the names of its prepared columns.
    pub fn for_model(self, columns: &[String], preparation: Arc<Preparation>) -> Self {
        let model_columns = if preparation.inputs.is_empty() { columns.into() } else { preparation.input_names() };
        Self { model_columns, model_preparation: Some(preparation), ..self }
    }

    pub fn without_preparation(&self) -> Self {
        Self { missing: None, one_hot: Vec::new(), standardize: false, ..self.clone() }
    }

    /// All that the file must have, by name or by place.
    pub(super) fn named_columns(&self) -> impl Iterator<Item = &String> + Clone {
        let special = self.one_hot.iter().chain(&self.weight_column).chain(&self.id_column);
        self.columns.iter().chain(special).chain(&self.model_columns)
    }

    pub(super) fn have_categories(&self) -> bool {
        !self.one_hot.is_empty() || self.model_preparation.as_ref().is_some_and(|model| !model.categories().is_empty())
    }

    /// Whether any flag changes the rows after they are read.
    pub fn prepare_rows(&self) -> bool {
        self.need_statistics() || self.missing == Some(Missing::Drop)
    }

    pub(super) fn need_statistics(&self) -> bool {
        self.standardize || !self.one_hot.is_empty() || self.missing == Some(Missing::Mean)
    }

    /// Whether a missing cell is read as NaN, and not refused.
    pub(super) fn allow_missing(&self) -> bool {
        let of_model = || Some(self.model_preparation.as_ref()?.missing);
        self.missing.or_else(of_model).unwrap_or_default() != Missing::Refuse
    }

    /// Those that hold for every file of a run, whatever is in it.
    pub(super) fn for_any_file(&self) -> Self {
        let Self { encoding, no_partitions, shard_order, .. } = *self;
        Self { encoding, no_partitions, shard_order, ..Self::default() }
    }

    /// Whether any flag speaks of columns, cells or types.
    pub(super) fn describe_a_table(&self) -> bool {
        self.flags_alone().without_preparation() != self.for_any_file()
    }

    /// These, and `stored` where these say nothing.
    pub fn or(&self, stored: &Self) -> Self {
        let (new, old) = (self.clone(), stored.clone());
        let heading = if new.header || new.no_header { self } else { stored };
        Self {
            columns: if new.columns.is_empty() { old.columns } else { new.columns },
            id_column: new.id_column.or(old.id_column),
            dims: new.dims.or(old.dims),
            dtype: new.dtype.or(old.dtype),
            delimiter: new.delimiter.or(old.delimiter),
            decimal: new.decimal.or(old.decimal),
            header: heading.header,
            no_header: heading.no_header,
            skip_lines: new.skip_lines.or(old.skip_lines),
            comment: new.comment.or(old.comment),
            last_line: new.last_line.or(old.last_line),
            encoding: new.encoding.or(old.encoding),
            array: new.array.or(old.array),
            no_partitions: new.no_partitions || old.no_partitions,
            shard_order: new.shard_order.or(old.shard_order),
            model_columns: if new.model_columns.is_empty() { old.model_columns } else { new.model_columns },
            colours: new.colours || old.colours,
            missing: new.missing.or(old.missing),
            one_hot: if new.one_hot.is_empty() { old.one_hot } else { new.one_hot },
            standardize: new.standardize || old.standardize,
            model_preparation: new.model_preparation.or(old.model_preparation),
            weight_column: new.weight_column.or(old.weight_column),
        }
    }

    /// For a file that says its own width.
    pub(super) fn check_dims(&self, found: usize) -> Result<()> {
        match self.dims.filter(|dims| *dims != found as u64) {
            Some(dims) => Err(Error::input(format!("it has {found} columns, and --dims says {dims}"))),
            None => Ok(()),
        }
    }
}

/// A punctuation mark of text. As a delimiter, a space stands for any run of spaces and tabs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Mark(pub u8);

const MARKS: [(u8, &str); 6] =
    [(b',', "comma"), (b';', "semicolon"), (b'\t', "tab"), (b' ', "space"), (b'.', "point"), (b'|', "bar")];

impl FromStr for Mark {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        let named = |(mark, name): &(u8, &str)| (text == *name || text.as_bytes() == [*mark]).then_some(*mark);
        match (MARKS.iter().find_map(named), text.as_bytes()) {
            (Some(mark), _) => Ok(Self(mark)),
            (None, b"\\t") => Ok(Self(b'\t')),
            (None, [mark]) if mark.is_ascii_punctuation() && !b"\"+-".contains(mark) => Ok(Self(*mark)),
            _ => Err(Error::input("write comma, semicolon, tab, space, point or one punctuation mark")),
        }
    }
}

impl TryFrom<String> for Mark {
    type Error = Error;
    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Mark> for String {
    fn from(Mark(mark): Mark) -> Self {
        MARKS.iter().find(|known| known.0 == mark).map_or_else(|| char::from(mark).to_string(), |known| known.1.into())
    }
}

fn decimal_mark(text: &str) -> Result<()> {
    if let Ok(Mark(b'.' | b',')) = text.parse() { Ok(()) } else { Err(Error::input("write point or comma")) }
}

fn comment_mark(text: &str) -> Result<()> {
    if text.is_empty() { Err(Error::input("write a mark such as #, or none")) } else { Ok(()) }
}
