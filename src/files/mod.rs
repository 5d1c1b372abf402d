//! The one owner of every file that a command writes.
//!
//! A [`Footprint`] learns all that the command reads and writes before any work, and refuses an overlap. Only it hands
//! out the means to write: an [`Output`] for a single file, a [`ResultFolder`] for `--out`, and a [`StateFile`].

mod draft;
mod folder;
mod footprint;
mod journal;
mod lock;
mod output;
mod place;
mod record;
mod state;

pub use draft::{write_atomically, write_atomically_with};
pub use folder::ResultFolder;
pub use footprint::Footprint;
pub use journal::REPORT;
pub use output::Output;
pub use record::FileRecord;
pub use state::{NextState, StateFile};
