//! How a source's rows reach a card's kernels: where they lie, by a copy within the card, or over the link.

use crate::data::{Shape, widening};
use crate::device::gpu::{Gpu, RowCopy};
use crate::error::Result;
use crate::workload::{Initial, PassBuffer};

/// A user's kernel may expect a buffer to start at a multiple of this.
pub const ALIGNMENT: u64 = 128;

/// The address of the buffer's first row, if the card has all of them and its kernels can read them there.
pub fn in_place(gpu: &impl Gpu, buffer: &PassBuffer) -> Option<u64> {
    let Initial::Rows(source) = &buffer.initial else { return None };
    gpu.address_of(&**source.on_card()?).filter(|address| buffer.is_read_only && address.is_multiple_of(ALIGNMENT))
}

pub fn load(gpu: &mut impl Gpu, lane: usize, address: u64, copy: RowCopy) -> Result<()> {
    let shape = Shape { rows: copy.rows.end - copy.rows.start, ..copy.source.shape() };
    if let Some(first) = copy.source.on_card().and_then(|memory| gpu.address_of(&**memory)) {
        return gpu.copy(lane, address, first + copy.rows.start * shape.row_bytes(), shape.bytes());
    }
    let Some(stored) = copy.source.stored() else { return gpu.upload_rows(lane, address, copy) };
    let ((arrival, launches), watch) = (widening(address, shape, stored.shape().element), copy.watch);
    gpu.upload_rows(lane, arrival, RowCopy { source: stored, ..copy })?;
    watch.on_host(|| launches.iter().try_for_each(|launch| gpu.launch(lane, launch, &[])))
}
