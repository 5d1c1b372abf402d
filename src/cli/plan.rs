//! `warpplan plan`: how to split the rows so that all devices finish together.

use std::path::PathBuf;
use std::time::Instant;

use super::fleet::FleetFlags;
use super::input::{DATA_HELP, ShapeFlags, workload_help};
use super::page::PageFlag;
use super::reads;
use super::workload::WorkloadFlags;
use crate::error::Result;
use crate::fleet::{self, Catalogue};
use crate::plan::{Chores, Elapsed, Plan, PlanSummary, SavedPlan, Slabs, Strategy};
use crate::units::Seconds;
use crate::{ranks, store};

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  warpplan plan kmeans --rows 4e9 --dims 32 -k 256 --device h200 --device h100 --device t4"
)]
pub struct Args {
    #[arg(help = workload_help())]
    workload: String,
    #[arg(help = DATA_HELP)]
    data: Option<PathBuf>,
    /// Save the plan here, for `run --plan`
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Choose the devices that finish the run within this time at the least cost; each needs a price= an hour
    #[arg(long, value_name = "TIME")]
    deadline: Option<Seconds>,
    #[command(flatten)]
    page: PageFlag,
    #[command(flatten)]
    pub shape: ShapeFlags,
    #[command(flatten)]
    options: WorkloadFlags,
    #[command(flatten)]
    fleet: FleetFlags,
}

pub fn run(args: &Args, catalogue: &Catalogue) -> Result<PlanSummary> {
    let request = args.options.request(&args.workload)?;
    let mut footprint = args.shape.footprint(&request, args.data.as_deref())?;
    reads::of_fleet(&args.fleet, &mut footprint);
    let out = args.out.as_ref().filter(|_| ranks::world().is_first());
    let (out, page) =
        (out.map(|path| footprint.output("--out", path)).transpose()?, args.page.declare(&mut footprint)?);
    let (request, input) =
        args.shape.open(request, args.data.as_deref(), args.fleet.host_memory, &catalogue.monitor)?;
    let mut fleet = args.fleet.fleet(catalogue)?;
    let platform = fleet::resolve(&fleet, catalogue)?;
    let began = Instant::now();
    let forecast = request.forecast(&input)?;
    let mut plan = Plan::new(platform, &forecast, &input, Strategy::Planned, None)?;
    let elapsed = Elapsed { surveying: None, planning: Seconds::since(began) };
    let (chores, mut search) = (Chores::new(&plan.platform, &forecast, &input, elapsed)?, None);
    if args.deadline.is_some() {
        ranks::world().refuse_several("--deadline")?;
    }
    if args.deadline.is_some() || plan.platform.has_prices() && ranks::world().count() == 1 {
        let (found, chosen) = plan.compare_subsets(&chores, args.deadline)?;
        if let Some(members) = chosen {
            (plan, fleet) = (plan.among(&members, Slabs::best_split)?, fleet.among(&members)?);
        }
        search = Some(found);
    }
    let mut summary = plan.summary(&chores, &request, &forecast, &input);
    if let Some(rental) = &mut summary.rental {
        rental.search = search;
    }
    if let Some(out) = out {
        let saved = SavedPlan::new(&summary, &plan.platform, fleet, &input, args.data.as_deref())?;
        out.write(&store::to_yaml(&saved)?)?;
    }
    page.write(&summary).map(|()| summary)
}
