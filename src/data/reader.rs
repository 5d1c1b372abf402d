//! How a run's files are to be read.

use std::sync::Arc;

use super::{Form, ReadOptions, Room, Source};
use crate::error::Result;
use crate::units::{Bytes, GIB};

pub struct Reader {
    pub options: ReadOptions,
    pub room: Arc<Room>,
    /// Whether a pipe's rows are handed over as they arrive, and not once it has ended.
    pub streams: bool,
    pub form: Form,
}

impl Reader {
    /// With no options. It shares the room of the rows that its own go `beside`.
    pub fn of(form: Form, beside: Option<&dyn Source>) -> Result<Self> {
        let shared = beside.and_then(Source::origin).map(|origin| Ok(origin.room.clone()));
        let room = shared.unwrap_or_else(|| Room::new(Bytes(GIB), None).map(Arc::new))?;
        Ok(Self { options: ReadOptions::default(), room, streams: false, form })
    }
}
