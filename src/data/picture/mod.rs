//! An image as rows: one for each pixel in raster order, or for a job, one for each line.

mod codecs;
mod painting;
mod raster;
mod tiff;

pub use painting::Style;
pub use raster::{Picture, Raster};

use super::binary::Extent;
use super::columns::{Names, Selection};
use super::format::Codec;
use super::layout::Layout;
use super::spool::Room;
use super::stored::{Spooler, Stored};
use super::{Precision, ReadOptions, Shape};
use crate::error::{Error, Result};
use raster::Pixel;

const COLUMNS: [&str; 7] = ["grey", "x", "y", "red", "green", "blue", "alpha"];
const GREY: [usize; 1] = [0];
const GREY_AND_PLACE: [usize; 3] = [0, 1, 2];
const COLOURS: [usize; 3] = [3, 4, 5];
const ALPHA: usize = 6;

pub fn decode(file: &Stored, codec: Codec, room: &Room) -> Result<Raster> {
    match codec {
        Codec::Png => codecs::png(file, room),
        Codec::Jpeg => codecs::jpeg(file, room),
        Codec::Netpbm => codecs::netpbm(file, room),
        Codec::Tiff => tiff::decode(file, room),
    }
}

/// An image's pixels as a table.
pub struct Pixels {
    pub names: Names,
    pub selection: Selection,
    pub precision: Precision,
    pub values: Stored,
    pub notes: Vec<String>,
}

impl Raster {
    pub(super) fn pixels(&self, options: &ReadOptions, room: &Room) -> Result<Pixels> {
        let names =
            Names(COLUMNS[..ALPHA + usize::from(self.has_alpha())].iter().map(|name| name.to_string()).collect());
        let columns = options.columns.iter().map(|item| closed(item)).collect();
        let mut selection = names.select(&ReadOptions { columns, ..options.clone() })?;
        if selection.id.is_some() {
            return Err(Error::input("an image has no --id-column"));
        }
        if !selection.is_chosen && (selection.weight.is_some() || !selection.categories.is_empty()) {
            return Err(Error::input("with --one-hot or a column of --weights, an image needs --columns"));
        }
        let mut notes = Vec::new();
        if !selection.is_chosen {
            notes.extend(self.note_on_alpha()?);
            selection.values = match (options.colours, self.has_colour()) {
                (false, _) => GREY_AND_PLACE.into(),
                (true, true) => COLOURS.into(),
                (true, false) => GREY.into(),
            };
        }
        let (precision, mut values, mut x, mut y) = (Precision::holding(self.element()), Spooler::new(room), 0, 0);
        let mut bytes = vec![0; selection.values.len() * precision.bytes()];
        self.for_each_pixel(|Pixel { grey, colour: [red, green, blue], alpha }| {
            let row = [grey, x.into(), y.into(), red, green, blue, alpha];
            (x, y) = if x + 1 == self.size.width { (0, y + 1) } else { (x + 1, y) };
            precision.encode(selection.values.iter().map(|column| row[*column]), &mut bytes);
            values.add(&bytes)
        })?;
        Ok(Pixels { names, selection, precision, values: values.finish()?, notes })
    }

    /// The greys as a matrix, in the image's own type.
    pub(super) fn greys(&self, room: &Room) -> Result<(Stored, Extent)> {
        let (element, mut greys) = (self.element(), Spooler::new(room));
        let layout = Layout::plain(element, Shape::checked_dims(self.size.width.into())?);
        self.for_each_pixel(|pixel| greys.add(&element.encode(pixel.grey).to_le_bytes()[..element.bytes()]))?;
        Ok((greys.finish()?, Extent { layout, offset: 0, rows: self.size.height.into() }))
    }

    /// A drawing in one ink may be all in its alpha, and without that it would be blank.
    fn note_on_alpha(&self) -> Result<Option<String>> {
        let (mut first, mut alpha_varies, mut colour_varies) = (None, false, false);
        if self.has_alpha() {
            self.for_each_pixel(|pixel| {
                let first: &Pixel = first.get_or_insert(pixel);
                alpha_varies |= pixel.alpha != first.alpha;
                colour_varies |= pixel.colour != first.colour;
                Ok(())
            })?;
        }
        match (alpha_varies, colour_varies) {
            (false, _) => Ok(None),
            (true, true) => Ok(Some("its `alpha` is left out; --columns can add it".to_owned())),
            (true, false) => Err(Error::input(
                "its pixels differ only in how transparent they are; cluster that with --columns alpha",
            )),
        }
    }
}

/// A range that starts among grey, x and y, and is left open, ends with them.
fn closed(item: &str) -> String {
    let is_early = |start: &&str| {
        GREY_AND_PLACE.iter().any(|place| start.parse() == Ok(*place) || start.eq_ignore_ascii_case(COLUMNS[*place]))
    };
    let start = item.trim().strip_suffix("..").or(item.trim().strip_suffix('-')).map(str::trim);
    start.filter(|start| start.is_empty() || is_early(start)).map_or(item.to_owned(), |start| format!("{start}..y"))
}
