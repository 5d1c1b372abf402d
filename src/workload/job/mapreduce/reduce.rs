//! The pass that calls `reduce` on every group.

use std::ops::Range;
use std::sync::Arc;

use super::group::column;
use super::groups::Groups;
use super::launching::{THREADS, add_heap, heap, launch};
use crate::data::Room;
use crate::error::Result;
use crate::launch::{Arg, little_endian};
use crate::units::KIB;
use crate::workload::job::arguments::Binder;
use crate::workload::job::inputs::Job;
use crate::workload::{Chunk, Collect, CpuThread, Declared, HEAP_UNIT, Outline, Pass, PassBuffer, Target, interpret};

/// The room that a group's results get at first.
const USUAL_YIELD: u64 = 64;

pub struct Reduce {
    pub job: Arc<Job>,
    pub groups: Groups,
}

impl Pass for Reduce {
    fn outline(&self) -> Outline {
        let input = (self.groups.pairs.len() + self.groups.starts.len()) as f64 / self.groups.count() as f64;
        Outline::streaming("reduce", column(self.groups.count()), input, USUAL_YIELD as f64 / 2.0)
    }

    fn room(&self) -> Arc<Room> {
        self.job.room.clone()
    }

    fn run_on_cpu(&self, rows: Range<u64>, thread: &mut CpuThread, collector: &dyn Collect) -> Result<()> {
        interpret(self, rows, thread, collector)
    }

    fn declare(&self, _: Target) -> Result<Declared> {
        Ok(Declared { buffers: self.job.broadcasts(), ..Declared::default() })
    }

    fn complete(&self, target: Target, chunk: &mut Chunk) -> Result<()> {
        const WORD: usize = size_of::<u64>();
        let (job, count, Chunk { rows, buffers, growth, launches, .. }) = (&*self.job, chunk.len(), chunk);
        let starts = self.groups.starts.slice(rows.start as usize * WORD..(rows.end as usize + 1) * WORD);
        let [from, to] =
            [0, starts.len() - WORD].map(|place| (little_endian(&starts[place..][..WORD]) * HEAP_UNIT) as usize);
        let pairs = buffers.add(PassBuffer::holding("the groups", self.groups.pairs.slice(from..to)));
        let starts = buffers.add(PassBuffer::holding("the groups' starts", starts));
        let groups = Arg::Struct(vec![pairs, starts, Arg::value(count)]);
        let room = (USUAL_YIELD * count + KIB).saturating_mul(*growth);
        let output = add_heap(buffers, heap("a heap of pairs", room), false);
        let context = (job, target.gpu, &Binder { file: &job.file, scope: &job.scope, buffers });
        let phase = job.file.reduce.as_ref().expect("only a job with a reduce gets here");
        launches.push(launch(context, ("reduce_groups", phase), count.div_ceil(THREADS), vec![groups, output])?);
        Ok(())
    }
}
