//! MapReduce, after Mars and Parakh's thesis: map alone, map and group, or all three.

mod field;
mod forecast;
mod group;
mod groups;
mod heaps;
mod launching;
mod map;
mod pairs;
mod reduce;
mod table;

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use field::Fields;
use group::Ranking;
use groups::Groups;
use heaps::Heaps;
use map::Map;
use pairs::{Pair, pairs_in, portion_bytes, portions};
use reduce::Reduce;
use table::Table;

use super::file::Direction;
use super::inputs::Job;
use crate::error::{Error, Result};
use crate::workload::{Forecast, Phase, Setting, Summary, Sweep, Workload};

pub const PAIRS: &str = "pairs.tsv";

pub struct MapReduce {
    map: Map,
    mapped: Fields,
    reduced: Option<Fields>,
    /// What the map's sample yields, and how many times as much all rows would at that rate.
    sample: Heaps,
    more_rows: f64,
}

impl MapReduce {
    pub fn new(job: Job) -> Result<Self> {
        let mut map = Map::new(Arc::new(job))?;
        let mapped = Fields::of(&map.job, &map.phase().value)?;
        let reduced = map.job.file.reduce.as_ref().map(|phase| Fields::of(&map.job, &phase.value)).transpose()?;
        let (abridged, factor) = map.job.abridged();
        let sample = Heaps::of_sample(&Map { job: abridged.into(), ..map.clone() }, map.sample())?;
        map.yield_per_row = factor * sample.bytes() as f64 / map.sample().end as f64;
        let more_rows = factor * map.shape().rows as f64 / map.sample().end as f64;
        Ok(Self { map, mapped, reduced, sample, more_rows })
    }

    fn ranking(&self) -> Ranking<'_> {
        let file = &self.map.job.file;
        let descending = file.group.as_ref().is_some_and(|group| group.value == Direction::Descending);
        Ranking { fields: &self.mapped, descending, sort_values: file.sort_values }
    }

    /// Groups, reduces and writes. Returns the number of lines.
    fn finish(
        &self,
        mapped: &Heaps,
        file: &mut (dyn Write + Send),
        path: &Path,
        devices: &mut dyn Sweep,
    ) -> Result<u64> {
        let job = &self.map.job;
        let groups = job.file.group.as_ref().map(|_| Groups::of(mapped, self.ranking(), devices)).transpose()?;
        let (fields, unwritable) = (self.reduced.as_ref().unwrap_or(&self.mapped), |cause| Error::writing(path, cause));
        let is_grouped = groups.is_some() && self.reduced.is_none();
        let mut table = Table::new(file, fields, is_grouped);
        let append = |pairs: Vec<Pair>| table.append(&pairs).map_err(unwritable);
        match groups {
            None => mapped.by_portions(fields, append),
            Some(groups) if is_grouped || groups.count() == 0 => {
                portions(pairs_in(&groups.pairs), |pair| pair.0.len() as u64, portion_bytes(&job.room))
                    .try_for_each(append)
            }
            Some(groups) => {
                let reduce = Arc::new(Reduce { job: job.clone(), groups });
                Heaps::of_pass(reduce, &job.room, devices)?.by_portions(fields, append)
            }
        }?;
        table.finish().map_err(unwritable)
    }
}

pub struct Run {
    work: MapReduce,
    setting: Setting,
    mapped: Option<Heaps>,
    lines: Option<u64>,
}

impl Run {
    pub fn new(work: MapReduce, setting: Setting) -> Self {
        Self { work, setting, mapped: None, lines: None }
    }
}

impl Workload for Run {
    fn forecast(&self) -> Result<Forecast> {
        self.work.forecast()
    }

    fn phase(&self) -> Option<Phase> {
        self.lines.is_none().then_some(if self.mapped.is_none() { Phase::Iterating } else { Phase::Writing })
    }

    fn step(&mut self, devices: &mut dyn Sweep) -> Result<()> {
        match &self.mapped {
            None => {
                self.mapped = Some(Heaps::of_pass(Arc::new(self.work.map.clone()), &self.work.map.job.room, devices)?)
            }
            Some(mapped) => {
                let (sink, path) = (&self.setting.sink, self.setting.sink.path_of(PAIRS));
                self.lines = Some(sink.write_file(PAIRS, |file| self.work.finish(mapped, file, &path, devices))?);
            }
        }
        self.work.map.job.check_unchanged()
    }

    fn summary(&self) -> Summary {
        Summary::of_files(self.lines.map(|lines| (PAIRS.to_owned(), lines)))
    }
}
