//! What is known of where rows came from.

use std::sync::{Arc, Mutex};

use serde::Serialize;

use super::{ReadOptions, Room, Spool};
use crate::units::Seconds;

pub struct Origin {
    pub options: ReadOptions,
    /// For whatever else the run has to keep.
    pub room: Arc<Room>,
    /// The rows came through a pipe, and cannot be read again.
    pub piped: bool,
    /// What it took to open the files, and to decode those that are not read in place.
    pub decoding: Seconds,
    pub provenance: Provenance,
    pub(super) image: Option<image::GrayImage>,
    pub(super) id_name: String,
    /// A stream adds to them as it goes.
    pub(super) ids: Arc<Mutex<Spool>>,
}

/// What a report says of the data.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Provenance {
    pub path: String,
    /// Where the file names them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<String>,
    pub shards: Vec<Shard>,
    /// What was decided on the user's behalf.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Shard {
    pub path: String,
    pub first_row: u64,
    pub rows: u64,
}
