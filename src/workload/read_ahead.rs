//! Holds the start of a stream, so that it can be looked at before any of it is clustered.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use super::input::room_of;
use crate::data::{Origin, RowStream, Shape, Source, Spool};
use crate::error::{Error, Result};

/// The rows of `head`, and some that have followed them.
struct Lengthened {
    head: Arc<dyn Source>,
    more: Spool,
    shape: Shape,
    rest: Mutex<Option<Box<dyn RowStream>>>,
}

/// Waits until `source` has this many rows, or has ended. Returns whether it is a stream; a file stays as it is.
pub fn read_ahead(source: &mut Arc<dyn Source>, rows: u64) -> Result<bool> {
    let Some(mut rest) = source.continuation() else { return Ok(false) };
    let room = room_of(&**source);
    let (mut shape, mut more) = (source.shape(), Spool::default());
    while shape.rows < rows
        && let Some(table) = rest.next(shape.block_rows().min(rows - shape.rows))?
    {
        shape.rows += table.shape().rows;
        more.append(Spool::copy_of(table.bytes(), &room)?);
    }
    *source = Arc::new(Lengthened { head: source.clone(), more, shape, rest: Mutex::new(Some(rest)) });
    Ok(true)
}

impl Source for Lengthened {
    fn name(&self) -> String {
        self.head.name()
    }

    fn shape(&self) -> Shape {
        self.shape
    }

    fn read(&self, rows: Range<u64>, bytes: &mut [u8]) -> Result<()> {
        let seam = self.head.shape().rows;
        let early = rows.start.min(seam)..rows.end.min(seam);
        let (before, after) = bytes.split_at_mut(self.shape.bytes_of(&early));
        if !early.is_empty() {
            self.head.read(early, before)?;
        }
        self.more.read_at(rows.start.saturating_sub(seam) * self.shape.row_bytes(), after).map_err(Error::disk)
    }

    fn origin(&self) -> Option<&Origin> {
        self.head.origin()
    }

    fn continuation(&self) -> Option<Box<dyn RowStream>> {
        self.rest.lock().take()
    }
}
