//! Rows that are still arriving.

use std::sync::{Arc, Mutex};

use super::dataset::Dataset;
use super::part::{Contents, Part};
use super::spool::{Room, Spool};
use super::{Precision, Reader, RowStream, Shape, Source, Table};
use crate::error::{Error, Result};
use crate::monitor::CancelToken;

/// Whole rows, decoded.
#[derive(Default)]
pub struct Batch {
    pub values: Vec<u8>,
    /// Each id and a zero byte.
    pub ids: Vec<u8>,
}

/// A format's decoder.
pub trait Batches: Send {
    /// The width and precision of its rows.
    fn row(&self) -> (usize, Precision);

    /// Waits only if no whole row has arrived. `None` at the end.
    fn next(&mut self) -> Result<Option<Batch>>;
}

/// The first rows to arrive, continued by the others. `contents` has their names and notes.
pub fn start(name: String, mut batches: Box<dyn Batches>, mut contents: Contents, reader: &Reader) -> Result<Dataset> {
    let room = reader.room.clone();
    let ((dims, precision), mut values) = (batches.row(), Spool::default());
    while values.len() == 0
        && let Some(batch) = batches.next().map_err(|error| error.at(&name))?
    {
        values.push(room.keep(batch.values)?);
        contents.ids.push(room.keep(batch.ids)?);
    }
    contents.parts = vec![Part::decoded(values, dims, precision.scalar())];
    let first = Dataset::new(name.clone(), vec![(name.clone(), contents)], reader, true)?;
    let shape = first.shape();
    Ok(first.continued_by(|origin| {
        let (ids, cancel) = (origin.ids.clone(), origin.monitor.cancel.clone());
        Box::new(Rest { name, shape, batches, pending: Vec::new(), taken: 0, ids, room, cancel })
    }))
}

struct Rest {
    name: String,
    shape: Shape,
    batches: Box<dyn Batches>,
    pending: Vec<u8>,
    /// How many bytes of `pending` were handed out.
    taken: usize,
    ids: Arc<Mutex<Spool>>,
    room: Arc<Room>,
    cancel: CancelToken,
}

impl Rest {
    /// Cancelling ends the stream at its last whole row.
    fn next_batch(&mut self) -> Result<Option<Batch>> {
        self.batches
            .next()
            .or_else(|error| if self.cancel.is_cancelled() { Ok(None) } else { Err(error.at(&self.name)) })
    }
}

impl RowStream for Rest {
    fn next(&mut self, rows: u64) -> Result<Option<Table>> {
        let wanted = rows.saturating_mul(self.shape.row_bytes()) as usize;
        while self.pending.len() - self.taken < wanted
            && let Some(batch) = self.next_batch()?
        {
            self.pending.drain(..std::mem::take(&mut self.taken));
            self.pending.extend(batch.values);
            if !batch.ids.is_empty() {
                self.ids.lock().map_err(Error::failure)?.push(self.room.spill(&batch.ids)?);
            }
        }
        let ready = &self.pending[self.taken..];
        let bytes = &ready[..wanted.min(ready.len())];
        self.taken += bytes.len();
        let shape = Shape { rows: bytes.len() as u64 / self.shape.row_bytes(), ..self.shape };
        Ok((shape.rows > 0 || rows == 0).then(|| Table::from_bytes(&self.name, shape, bytes)))
    }
}
