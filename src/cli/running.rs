//! The flags and steps that `run` and `predict` share: devices, the result's folder, and the run itself.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use super::finished::{Comparison, LABELS_CSV, Verdict};
use super::fleet::FleetFlags;
use super::input::{DataFlags, Use};
use super::out::{Found, OutFlags, Outputs};
use super::page::PictureFlags;
use super::reads;
use crate::data::{LABELS, Sharing, Sink, Source, label_views};
use crate::error::{Error, Result};
use crate::exec::{self, Keeping, Planning, RunOptions, RunSummary, StoredReport};
use crate::files::{Footprint, REPORT};
use crate::fleet::{self, Catalogue};
use crate::monitor::Monitor;
use crate::plan::{SavedPlan, Strategy};
use crate::ranks;
use crate::report::Ran;
use crate::units::{Bytes, Seconds};
use crate::workload::{Input, Request};

#[derive(clap::Args)]
pub struct RunFlags {
    #[command(flatten)]
    pub folder: OutFlags,
    /// Write the labels as labels.csv too
    #[arg(long)]
    pub labels_csv: bool,
    #[command(flatten)]
    pub pictures: PictureFlags,
    /// The time between checkpoints [default: 60s, or more if they would take over 1% of it]
    #[arg(long, value_name = "TIME")]
    pub checkpoint_every: Option<Seconds>,
    /// A card counts as hung once it is silent for this long beyond 100 times its estimate, and a rank once it is
    /// silent for this long [default: 60s]
    #[arg(long, value_name = "TIME")]
    pub device_timeout: Option<Seconds>,
    /// How the rows are split between the devices
    #[arg(long, value_name = "HOW", default_value = "planned")]
    pub split: Strategy,
    #[command(flatten)]
    pub fleet: FleetFlags,
}

/// What is to be run.
pub struct Task<'a> {
    pub request: Request,
    pub data: &'a Path,
    pub reading: &'a DataFlags,
    /// Its workload is the request, with every option settled.
    pub saved: Option<&'a SavedPlan>,
    /// What the command has read to get this far.
    pub footprint: Footprint,
}

impl RunFlags {
    /// Nothing is read of the data until all outputs are held. `open` then gives its rows.
    pub fn run(
        &self,
        task: Task,
        open: impl FnOnce(Use) -> Result<Arc<dyn Source>>,
        started: Instant,
        catalogue: &Catalogue,
    ) -> Result<Ran> {
        let monitor = &catalogue.monitor;
        let (Task { mut request, data, reading, saved, mut footprint }, ranks) = (task, ranks::world());
        self.device_timeout.iter().for_each(|timeout| ranks.set_timeout(*timeout));
        reading.declare(data, &mut footprint);
        reads::of_request(&request, &mut footprint)?;
        reads::of_fleet(&self.fleet, &mut footprint);
        let mut files = [request.files()?, vec![REPORT.to_owned()]].concat();
        let (mut outputs, found) =
            self.folder.take(footprint, &files, request.state(), &self.pictures, &ranks, monitor)?;
        let report = found.report.clone().map(StoredReport::parse).transpose()?;

        let sharing = Some(Sharing { ranks: ranks.clone(), folder: found.decoded.clone() });
        let mut wanted = Use { sharing, ..Use::of(&request, self.host_memory(saved, ranks.index()), monitor)? };
        let released = saved.is_none().then(|| self.as_release_began_it(&request, &found, report.as_ref())).flatten();
        let released_defaults = released.is_some();
        if let Some(released) = released {
            (request, wanted) = (released, wanted.with_released_defaults());
        }
        let mut input = Input::Rows(open(wanted)?);
        let request = if saved.is_some() { request } else { reading.settle(request, &mut input)? };
        let mut source = input.rows();
        if source.origin().is_some_and(|origin| origin.piped) {
            ranks.refuse_several("a run on a pipe")?;
        }

        // A result that is made again keeps the files that it had.
        let had_csv =
            |report: &StoredReport| report.published.files.iter().flatten().any(|record| record.file == LABELS_CSV);
        let labels_csv = self.labels_csv || !self.folder.overwrite && report.as_ref().is_some_and(had_csv);
        if files.iter().any(|name| name == LABELS) && !matches!(request, Request::Job(_)) {
            files.extend(label_views(&*source, labels_csv).into_iter().map(String::from));
        }
        if let Some(report) = report
            && self.is_finished(&report, &request, &mut source, &files, &found, monitor)?
        {
            return Ok(Ran::Earlier { folder: self.folder.out.clone(), report: report.text });
        }
        ranks.by_first(|| outputs.iter_mut().try_for_each(|outputs| outputs.declare(&files)))?;

        let publish = |outputs: &mut Option<Outputs>, summary: &mut RunSummary| {
            outputs.iter_mut().try_for_each(|outputs| outputs.publish(summary, &*source, labels_csv))
        };
        let mut publish_interim = |mut summary| publish(&mut outputs, &mut summary);
        let run_options = RunOptions {
            released_defaults,
            monitor: monitor.clone(),
            ..self.run_options(&found, &mut publish_interim)
        };
        let platform = fleet::resolve(&self.fleet.fleet_for(saved.map(|saved| &saved.fleet), catalogue)?, catalogue)?;
        let planning = Planning { platform, strategy: self.split, saved };
        let mut summary = exec::run_with(
            run_options,
            &request,
            source.clone(),
            planning,
            &Sink::Folder(found.staging.clone()),
            started,
        )?;
        // No result appears unless every rank got this far.
        ranks.gather(())?;
        publish(&mut outputs, &mut summary)?;
        if let Some(Outputs { pictures, .. }) = &outputs {
            summary.result.warnings.iter().for_each(|warning| monitor.warn(warning));
            pictures.write(&summary, &*source, &self.folder.out)?;
        }
        match summary.result.fault.take() {
            Some(fault) => Err(fault.followed_by(self.kept_before_fault(&request, &summary))),
            None => Ok(Ran::Now(Box::new(summary))),
        }
    }

    /// The request with the defaults of release 0.1, if `--resume` has found this work begun by that release.
    fn as_release_began_it(&self, request: &Request, found: &Found, report: Option<&StoredReport>) -> Option<Request> {
        let earlier = found.checkpoint.as_ref().map(|checkpoint| checkpoint.identity.clone());
        let earlier = earlier.or(report.map(StoredReport::identity)).filter(|earlier| earlier.released_defaults)?;
        let mut request = request.clone();
        request.keep_defaults_of(&earlier.workload);
        let replaces_it = self.folder.overwrite && earlier.check_options(&request).is_err();
        (!replaces_it).then_some(request)
    }

    /// That of the flag, or else of this rank's host in a fleet file or a plan.
    fn host_memory(&self, saved: Option<&SavedPlan>, rank: usize) -> Option<Bytes> {
        let hosts = self.fleet.named().or_else(|| Some(saved?.fleet.clone())).map_or(Vec::new(), |fleet| fleet.hosts);
        self.fleet.host_memory.or_else(|| Some(hosts.get(rank).or(hosts.first())?.memory?.0))
    }

    fn run_options<'a>(
        &self,
        Found { checkpoint_path, checkpoint, .. }: &Found,
        publish: &'a mut dyn FnMut(RunSummary) -> Result<()>,
    ) -> RunOptions<'a> {
        let (usual, path, earlier) = (RunOptions::default(), checkpoint_path.clone(), checkpoint.clone());
        RunOptions {
            checkpoints: Some(Keeping { path, every: self.checkpoint_every, earlier }),
            traced: self.pictures.paths().next().is_some(),
            timeout: self.device_timeout.unwrap_or(usual.timeout),
            publish_interim: Some(publish),
            ..usual
        }
    }

    /// Another run's result is an error, unless it may be replaced.
    fn is_finished(
        &self,
        report: &StoredReport,
        request: &Request,
        source: &mut Arc<dyn Source>,
        files: &[String],
        found: &Found,
        monitor: &Monitor,
    ) -> Result<bool> {
        let (folder, lacks_a_picture) = (&self.folder.out, self.pictures.paths().any(|path| !path.is_file()));
        let comparison =
            Comparison { report, request, folder, staging: &found.staging, files, lacks_a_picture, monitor };
        match comparison.verdict(source, &ranks::world())? {
            Verdict::Other(change) if !self.folder.overwrite => Err(Error::input(format!(
                "the result in {} was made {change}; pass --overwrite to replace it",
                folder.display()
            ))),
            verdict => Ok(matches!(verdict, Verdict::Finished)),
        }
    }

    fn kept_before_fault(&self, request: &Request, summary: &RunSummary) -> String {
        let (rows, out) = (summary.plan.data_rows, self.folder.out.display());
        match request.state() {
            Some(state) => format!("the first {rows} rows are labelled in {out}, and are in {}", state.display()),
            None => format!("the first {rows} rows are labelled in {out}"),
        }
    }
}
