//! How a run's files are to be read.

use std::sync::Arc;

use super::conversion::Conversion;
use super::partition::Partition;
use super::workspace::Workspace;
use super::{Form, Origin, Provenance, ReadOptions, Room, Sharing, Source};
use crate::error::Result;
use crate::launch::Scalar;
use crate::monitor::Monitor;
use crate::units::{Bytes, GIB};

pub struct Reader {
    pub options: ReadOptions,
    pub room: Arc<Room>,
    /// Whether a pipe's rows are handed over as they arrive, and not once it has ended.
    pub streams: bool,
    /// Whether the first rows of text and Parquet will do, which show their columns.
    pub head_only: bool,
    pub form: Form,
    /// Where ranks leave the shards that they decode for each other. All must then open the data together.
    pub sharing: Option<Sharing>,
    pub monitor: Monitor,
}

/// What the decoder of one file needs to know.
#[derive(Clone, Copy)]
pub struct Reading<'a> {
    pub options: &'a ReadOptions,
    pub room: &'a Room,
    pub head_only: bool,
    pub form: Form,
    pub monitor: &'a Monitor,
    pub workspace: Workspace,
    /// Of the folders that the file lies in.
    pub partitions: &'a [Partition],
}

impl Reading<'_> {
    /// The ways to decode a table with these one-hot columns, as [`Form::decodings`] has them.
    pub fn decodings(&self, stored: Option<&[Scalar]>, categories: &[usize]) -> Vec<Conversion> {
        // The code of a word needs all of float64.
        self.form.decodings(stored, if categories.is_empty() { self.options.dtype } else { Some(Scalar::F64) })
    }

    /// Whether a column that looks like ids is a mistake. A model names its columns, and a sort may carry anything.
    pub fn shuns_ids(&self, has_names: bool) -> bool {
        (self.options.model_columns.is_empty() || !has_names) && self.form != Form::Payload
    }
}

impl Reader {
    /// It shares the room of the rows that its own go `beside`, and those of their options that suit any file.
    pub fn of(form: Form, beside: Option<&dyn Source>) -> Result<Self> {
        let origin = beside.and_then(Source::origin);
        let options = origin.map(|origin| origin.options.for_any_file()).unwrap_or_default();
        let shared = origin.map(|origin| Ok(origin.room.clone()));
        let room = shared.unwrap_or_else(|| Room::new(Bytes(GIB), None).map(Arc::new))?;
        let monitor = origin.map(|origin| origin.monitor.clone()).unwrap_or_default();
        Ok(Self { options, room, streams: false, head_only: false, form, sharing: None, monitor })
    }

    /// Of rows that have no ids, and are no image.
    pub fn origin(&self, provenance: Provenance) -> Origin {
        let (options, room, monitor) = (self.options.clone(), self.room.clone(), self.monitor.clone());
        let (piped, is_cut, decoding, image, id_name, ids) = Default::default();
        let (dropped, weights, categories, words) = Default::default();
        Origin {
            options,
            room,
            monitor,
            piped,
            is_cut,
            decoding,
            provenance,
            dropped,
            weights,
            categories,
            words,
            image,
            id_name,
            ids,
        }
    }

    /// Of a file that is read alone.
    pub(super) fn reading(&self) -> Reading<'_> {
        let Self { options, room, form, monitor, .. } = self;
        Reading {
            options,
            room,
            form: *form,
            head_only: self.head_only,
            monitor,
            workspace: Workspace::beside(room),
            partitions: &[],
        }
    }
}
