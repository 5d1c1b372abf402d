//! How rows cross the link: straight from a file's pinned pages, or through pinned pieces that the cores fill.

use std::ops::Range;
use std::slice;
use std::sync::Arc;

use super::files::{File, Part};
use super::{RealGpu, copiers};
use crate::data::{Batch, Source, Strided};
use crate::device::gpu::RowCopy;
use crate::device::pieces;
use crate::error::Result;
use crate::units::KIB;

/// A batch comes straight from pinned pages if each copy has so many bytes. The cores pack shorter ones sooner.
const LEAST_STRIDED_BYTES: u64 = 128 * KIB;

impl RealGpu {
    pub(super) fn file_of(&self, source: &Arc<dyn Source>) -> Option<Arc<File>> {
        self.files.of(source, self.access)
    }

    /// A mapped file goes in pieces. Other sources may order their rows by the range that is read, and so go whole.
    pub(super) fn upload_run(
        &mut self,
        lane: usize,
        address: u64,
        RowCopy { source, rows, watch }: RowCopy,
    ) -> Result<()> {
        let (shape, file, card) = (source.shape(), self.file_of(source), &mut *self.card);
        let (file, stream) = (file.as_deref(), &card.lanes[lane].stream);
        let place = |row: u64| address + (row - rows.start) * shape.row_bytes();
        let most = file.map_or(rows.end - rows.start, |_| card.staging.piece_bytes as u64 / shape.row_bytes()).max(1);
        for Part { rows: part, pinned } in parts(file, &rows) {
            if let Some((pages, first_row)) = pinned {
                let bytes = &pages[shape.bytes_of(&(first_row..part.start))..][..shape.bytes_of(&part)];
                // SAFETY: the windows are read-only, and outlive the lanes.
                unsafe { stream.start_write(place(part.start), bytes) }?;
                continue;
            }
            for piece in pieces::at_most(slice::from_ref(&part), most) {
                let (first, len) = (shape.bytes_of(&(0..piece.start)), shape.bytes_of(&piece));
                let fill = |to: &mut [u8]| {
                    let copy = |file: &File| copiers::fill_blocks(to, |at, block| file.mapped.copy(first + at, block));
                    // Where the mapping has failed, reading names the cause.
                    if file.is_some_and(copy) { Ok(()) } else { source.read_in_parallel(piece.clone(), to) }
                };
                self.unsteady |= card.staging.reserve(len)?;
                card.staging.send((lane, stream), place(piece.start), len, |to| watch.on_host(|| fill(to)))?;
            }
        }
        Ok(())
    }

    /// The rows of `copy` are indices in this batch of `all`.
    pub(super) fn upload_batch(
        &mut self,
        lane: usize,
        address: u64,
        (batch, all): (&Batch, &Arc<dyn Source>),
        copy: RowCopy,
    ) -> Result<()> {
        let (Range { start, end }, row_bytes, file) = (copy.rows, all.shape().row_bytes(), self.file_of(all));
        let strided = file.as_deref().filter(|_| batch.rows_a_draw() * row_bytes >= LEAST_STRIDED_BYTES);
        let (place, bytes) = (|index: u64| address + (index - start) * row_bytes, |rows| (rows * row_bytes) as usize);
        for Part { rows, pinned } in parts(strided, &(batch.row(start)..batch.row(end - 1) + 1)) {
            let indices = batch.among(&rows);
            let Some((pages, first_row)) = pinned else {
                self.unsteady |= copy.watch.on_host(|| Ok(file.as_ref().is_some_and(|file| file.map_in(&rows))))?;
                self.pack_batch(lane, place(indices.start), (batch, all), RowCopy { rows: indices, ..copy })?;
                continue;
            };
            for Strided { index, runs, run_rows } in batch.strided(indices) {
                let [width, pitch] = [run_rows, batch.stratum_rows()].map(bytes);
                let from = &pages[bytes(batch.row(index) - first_row)..][..(runs as usize - 1) * pitch + width];
                // SAFETY: the windows are read-only, and outlive the lanes.
                unsafe { self.card.lanes[lane].stream.start_strided_write(place(index), from, [width, pitch]) }?;
            }
        }
        Ok(())
    }

    /// As `upload_batch`, by the cores.
    fn pack_batch(
        &mut self,
        lane: usize,
        address: u64,
        (batch, all): (&Batch, &Arc<dyn Source>),
        RowCopy { source, rows, watch }: RowCopy,
    ) -> Result<()> {
        let (file, lent, row_bytes) = (self.file_of(all), all.lend(0..all.shape().rows), all.shape().row_bytes());
        let copy = |at: u64, part: &mut [u8]| {
            let from_memory = lent.map(|lent| part.copy_from_slice(&lent[at as usize..][..part.len()]));
            from_memory.or_else(|| file.as_ref()?.mapped.copy(at as usize, part).then_some(())).ok_or(())
        };
        let card = &mut *self.card;
        for piece in pieces::at_most(slice::from_ref(&rows), (card.staging.piece_bytes as u64 / row_bytes).max(1)) {
            let (first, len) = (piece.start * row_bytes, all.shape().bytes_of(&piece));
            let pack =
                |at: usize, block: &mut [u8]| batch.fill_parts((first + at as u64, row_bytes, 1), block, copy).is_ok();
            let fill = |to: &mut [u8]| match copiers::fill_blocks(to, pack) {
                true => Ok(()),
                false => source.read_in_parallel(piece.clone(), to),
            };
            self.unsteady |= card.staging.reserve(len)?;
            let place = address + first - rows.start * row_bytes;
            card.staging.send((lane, &card.lanes[lane].stream), place, len, |to| watch.on_host(|| fill(to)))?;
        }
        Ok(())
    }
}

fn parts<'a>(file: Option<&'a File>, rows: &Range<u64>) -> Vec<Part<'a>> {
    file.map_or_else(|| vec![Part { rows: rows.clone(), pinned: None }], |file| file.parts(rows))
}
