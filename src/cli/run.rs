//! `warpplan run`: plan, or take a saved plan, and do the work.

use std::path::{Path, PathBuf};
use std::time::Instant;

use super::input::{DATA_HELP, DataFlags, Use, workload_help};
use super::reads;
use super::running::{RunFlags, Task};
use super::workload::WorkloadFlags;
use crate::data::Form;
use crate::error::{Error, Result};
use crate::files::Footprint;
use crate::fleet::Catalogue;
use crate::model::Fleet;
use crate::plan::SavedPlan;
use crate::report::Ran;
use crate::store;

#[derive(clap::Args)]
#[command(
    override_usage = "warpplan run WORKLOAD DATA --out DIR [OPTIONS]\n       warpplan run --plan FILE [DATA] --out DIR [OPTIONS]",
    after_help = "Example:\n  warpplan run kmeans points.npy -k 256 --device gpu:0 --device cpu --out result"
)]
pub struct Args {
    #[arg(value_name = "WORKLOAD DATA", num_args = 0..=2, help = format!("{}. {DATA_HELP}", workload_help()))]
    operands: Vec<PathBuf>,
    /// Run a saved plan, with real cards in the place of its models
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    #[command(flatten)]
    pub running: RunFlags,
    #[command(flatten)]
    pub reading: DataFlags,
    #[command(flatten)]
    options: WorkloadFlags,
}

impl Args {
    /// As `FleetFlags::named`, or else the plan's.
    pub fn named_fleet(&self) -> Option<Fleet> {
        let saved = || store::read_yaml::<SavedPlan>(self.plan.as_ref().filter(|path| path.is_file())?).ok();
        self.running.fleet.named().or_else(|| Some(saved()?.fleet))
    }
}

pub fn run(args: &Args, started: Instant, catalogue: &Catalogue) -> Result<Ran> {
    match (&args.plan, &args.operands[..]) {
        (None, [workload, data]) => {
            let (request, reading) = (args.options.request(&workload.to_string_lossy())?, &args.reading);
            let task = Task { request, data, reading, saved: None, footprint: Footprint::default() };
            args.running.run(task, |wanted| reading.open(data, &wanted), started, catalogue)
        }
        (None, _) => Err(Error::input("give a workload and its data, as in `run kmeans points.npy`, or a --plan")),
        (Some(plan), [] | [_]) if args.options == WorkloadFlags::default() => {
            run_saved(plan, args.operands.first(), args, started, catalogue)
        }
        (Some(_), _) => Err(Error::input("a plan holds its workload and options; give at most its data")),
    }
}

fn run_saved(path: &Path, data: Option<&PathBuf>, args: &Args, started: Instant, catalogue: &Catalogue) -> Result<Ran> {
    let saved: SavedPlan = store::read_yaml(path)?;
    let data = data.or(saved.data.path.as_ref());
    let data = data.ok_or_else(|| Error::input("the plan was made without a file, so give one"))?;
    let mut footprint = Footprint::default();
    footprint.read("--plan", path);
    reads::of_devices(saved.fleet.devices(), &mut footprint);
    let open = |mut wanted: Use| {
        // Release 0.1 stored no names.
        if saved.data.columns.is_empty() {
            wanted = wanted.with_released_defaults();
            // It also sorted text and Parquet as floats.
            wanted.usual.dtype =
                Some(saved.data.dtype).filter(|dtype| wanted.form == Form::AsStored && dtype.is_float());
        } else if wanted.form == Form::Floats && wanted.usual.model_columns.is_empty() {
            wanted.usual.model_columns = saved.data.columns.clone();
        }
        let source =
            args.reading.open(data, &Use { streams: false, usual: saved.data.read.or(&wanted.usual), ..wanted })?;
        saved.check_data(&*source).map(|()| source)
    };
    let task = Task { request: saved.workload.clone(), data, reading: &args.reading, saved: Some(&saved), footprint };
    args.running.run(task, open, started, catalogue)
}
