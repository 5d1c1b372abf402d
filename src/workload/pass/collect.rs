//! Where the outputs of a pass go.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use crate::data::{ArrayWriter, CardMemory};
use crate::error::Result;
use crate::ranks::Ranks;

/// Receives outputs in any order and from several threads. Outputs by row come in runs of any length.
pub trait Collect: Send + Sync {
    /// Outputs that are not empty are aligned for their elements. A heap of the whole pass comes with no rows.
    fn collect(&self, rows: Range<u64>, outputs: &[Bytes]) -> Result<()>;

    /// The memory to which it would only copy its one output, if that is a card's. That card then copies its rows
    /// itself, and they are not collected.
    fn destination(&self) -> Option<Arc<dyn CardMemory>> {
        None
    }

    /// The most that it will hold of so many bytes of `outputs`, if storage could take `writable` of them meanwhile.
    fn most_held(&self, _outputs: u64, _writable: u64) -> u64 {
        0
    }

    /// The pass begins again, and its chunks may be others.
    fn forget(&self) {}

    /// Ends a pass on several ranks, each of which has collected its own rows. Afterwards all must hold the same.
    fn meet(&self, _ranks: &Ranks) -> Result<()> {
        Ok(())
    }
}

/// For a pass that has no outputs, or is only timed.
impl Collect for () {
    fn collect(&self, _: Range<u64>, _: &[Bytes]) -> Result<()> {
        Ok(())
    }
}

/// For a pass whose one output is an array of the result.
impl Collect for ArrayWriter {
    fn collect(&self, rows: Range<u64>, outputs: &[Bytes]) -> Result<()> {
        self.write(rows.start, &outputs[0])
    }

    fn destination(&self) -> Option<Arc<dyn CardMemory>> {
        self.on_card()
    }

    fn meet(&self, _: &Ranks) -> Result<()> {
        self.flush()
    }
}
