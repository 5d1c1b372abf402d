//! Turns a job's entries under `launches`, `setup` and `update` into launches.

use serde_saphyr::Spanned;

use super::arguments::Binder;
use super::file::{LaunchEntry, OneOrMore};
use super::formula::Scope;
use super::inputs::Job;
use crate::error::Result;
use crate::launch::{Dim3, Launch};
use crate::model::GpuModel;
use crate::workload::Buffers;

impl Job {
    pub fn launches(
        &self,
        entries: &[Spanned<LaunchEntry>],
        gpu: &GpuModel,
        scope: &Scope,
        buffers: &Buffers,
    ) -> Result<Vec<Launch>> {
        entries.iter().map(|entry| self.launch(entry, gpu, &Binder { file: &self.file, scope, buffers })).collect()
    }

    pub fn grid_and_block(&self, spanned: &Spanned<LaunchEntry>, scope: &Scope) -> Result<[Dim3; 2]> {
        let (file, entry) = (&self.file, &spanned.value);
        let sides = |sides: &Spanned<OneOrMore>| match file.counts(sides, scope)? {
            counts if (1..=3).contains(&counts.len()) => Ok([0, 1, 2].map(|axis| *counts.get(axis).unwrap_or(&1))),
            _ => Err(file.fault(sides, "give one to three sides")),
        };
        let block = sides(&entry.block)?;
        let grid = match (&entry.grid, &entry.threads) {
            (Some(grid), None) => sides(grid)?,
            (None, Some(threads)) => {
                sides(threads).map(|all| [0, 1, 2].map(|axis| all[axis].div_ceil(block[axis].max(1))))?
            }
            _ => return Err(file.fault(spanned, "give either `grid`, in blocks, or `threads`, in all")),
        };
        Ok([grid, block].map(|sides| sides.map(narrow)).map(|[x, y, z]| Dim3 { x, y, z }))
    }

    fn launch(&self, spanned: &Spanned<LaunchEntry>, gpu: &GpuModel, binder: &Binder) -> Result<Launch> {
        let (file, entry) = (&self.file, &spanned.value);
        let found = self.code.entry(gpu, entry.kernel.as_deref())?.map_err(|error| file.fault(spanned, error))?;
        let [grid, block] = self.grid_and_block(spanned, binder.scope)?;
        let shared = entry.shared.as_ref().map_or(Ok(0), |text| file.count(text, binder.scope))?;
        let params = Vec::from_iter(found.program.params());
        let args = binder.bind(&file.place(&entry.args), &entry.args.value, &found.program, &params)?;
        let launch = Launch { kernel: found.kernel.clone(), grid, block, shared_bytes: narrow(shared), args };
        // A grid that is too large only calls for a shorter chunk.
        let checked = if launch.grid_excess() > 1.0 { Ok(()) } else { launch.check_against(&found.program) };
        checked.map(|()| launch).map_err(|error| file.fault(spanned, error))
    }
}

fn narrow(count: u64) -> u32 {
    u32::try_from(count).unwrap_or(u32::MAX)
}
