//! The flags of a run, and the steps that do not depend on where its result goes.

use std::path::PathBuf;
use std::sync::Arc;

use super::fleet::FleetFlags;
use super::input::{DataFlags, Use};
use super::out::OutFlags;
use super::page::PictureFlags;
use super::runtime::Call;
use super::{predict, reads};
use crate::data::{Form, LabelViews, Operand, Sink, Source};
use crate::error::{Error, Result};
use crate::exec::{self, Planning, RunOptions, RunSummary, StoredReport};
use crate::files::Footprint;
use crate::flags::{flags, parse_choices};
use crate::plan::{SavedPlan, Strategy};
use crate::units::Seconds;
use crate::workload::{Answers, Input, Request};
use crate::{fleet, ranks};

flags! {
    pub struct RunFlags {
        /// The time between checkpoints [default: 60s, or more if they would take over 1% of it]
        checkpoint_every: Option<Seconds> => "TIME",
        /// A card counts as hung once it is silent for this long beyond 100 times its estimate, and a rank once it is
        /// silent for this long [default: 60s]
        device_timeout: Option<Seconds> => "TIME",
        /// How the rows are split between the devices [default: planned]
        split: Option<Strategy> => "HOW",
    }
    groups {
        folder: OutFlags,
        answers: Answers,
        views: LabelViews,
        pictures: PictureFlags,
        fleet: FleetFlags,
        reading: DataFlags,
    }
}

parse_choices!(Strategy);

/// What is to be run.
pub struct Task<'a> {
    pub request: Request,
    pub data: Operand,
    /// Its workload is the request, with every option settled.
    pub saved: Option<SavedPlan>,
    /// The result that the request labels the rows with.
    pub model: Option<StoredReport>,
    pub flags: &'a RunFlags,
    pub call: &'a Call,
}

impl Task<'_> {
    /// Returns the file of its state, which is also written.
    pub fn declare_reads(&self, footprint: &mut Footprint) -> Result<Option<PathBuf>> {
        self.flags.reading.declare(&self.data, footprint);
        reads::of_request(&self.request, footprint)?;
        reads::of_fleet(&self.flags.fleet, footprint);
        let in_memory = || Error::input("a run into a folder keeps its state in a file");
        self.request.state().map(|state| state.path().map(Into::into).ok_or_else(in_memory)).transpose()
    }

    /// For a result that stays in memory.
    pub fn refuse_files(&self) -> Result<()> {
        let RunFlags { folder, views, checkpoint_every, pictures, .. } = self.flags;
        let asked = [
            (folder.overwrite, "--overwrite"),
            (folder.resume, "--resume"),
            (views.labels_csv, "--labels-csv"),
            (views.labels_parquet, "--labels-parquet"),
            (checkpoint_every.is_some(), "--checkpoint-every"),
            (pictures.paths().next().is_some(), "--html or --trace"),
            (self.request.state().and_then(Operand::path).is_some(), "a file of --state"),
        ];
        let refusal =
            |what| Err(Error::input(format!("{what} needs a run into a folder, and this one stays in memory")));
        asked.into_iter().find(|(is_asked, _)| *is_asked).map_or(Ok(()), |(_, what)| refusal(what))
    }

    pub fn wanted(&self) -> Result<Use> {
        // The memory is that of the flag, or else of this rank's host in a fleet file or a plan.
        let fleet = self.flags.fleet.named().or_else(|| Some(self.saved.as_ref()?.fleet.clone()));
        let of_host =
            || Some(fleet.as_ref()?.hosts.get(ranks::world().index()).or(fleet.as_ref()?.hosts.first())?.memory?.0);
        Use::of(&self.request, self.flags.fleet.host_memory.or_else(of_host), self.call.monitor())
    }

    /// Also settles the request.
    pub fn open(&mut self, wanted: Use) -> Result<Arc<dyn Source>> {
        let reading = &self.flags.reading;
        let mut input = Input::Rows(match (&self.saved, &self.model) {
            (Some(saved), _) => self.open_as_planned(saved, wanted),
            (_, Some(model)) => predict::open(&self.data, reading, model, wanted),
            _ => reading.open(&self.data, &wanted),
        }?);
        if self.saved.is_none() {
            self.request = reading.settle(self.request.clone(), &mut input)?;
        }
        if input.rows().origin().is_some_and(|origin| origin.piped) {
            ranks::world().refuse_several("a run on a pipe")?;
        }
        Ok(input.rows())
    }

    fn open_as_planned(&self, saved: &SavedPlan, mut wanted: Use) -> Result<Arc<dyn Source>> {
        // Release 0.1 stored no names.
        if saved.data.columns.is_empty() {
            wanted = wanted.with_released_defaults();
            // It also sorted text and Parquet as floats.
            let was_float = wanted.form == Form::AsStored && saved.data.dtype.is_float() && self.data.path().is_some();
            wanted.usual.dtype = was_float.then_some(saved.data.dtype);
        } else if wanted.form == Form::Floats && wanted.usual.model_columns.is_empty() {
            wanted.usual.model_columns = saved.data.columns.clone();
        }
        let wanted = Use { streams: false, usual: saved.data.read.or(&wanted.usual), ..wanted };
        let source = self.flags.reading.open(&self.data, &wanted)?;
        saved.check_data(&*source).map(|()| source)
    }

    pub fn execute(&self, source: &Arc<dyn Source>, sink: &Sink, options: RunOptions) -> Result<RunSummary> {
        let (flags, catalogue, saved) = (self.flags, &self.call.catalogue, self.saved.as_ref());
        let platform = fleet::resolve(&flags.fleet.fleet_for(saved.map(|saved| &saved.fleet), catalogue)?, catalogue)?;
        let options = RunOptions {
            monitor: self.call.monitor().clone(),
            traced: flags.pictures.paths().next().is_some(),
            timeout: flags.device_timeout.unwrap_or(options.timeout),
            ..options
        };
        let planning = Planning { platform, strategy: flags.split.unwrap_or_default(), saved };
        exec::run_with(options, &self.request, source.clone(), planning, sink, self.call.started)
    }
}
