//! Planning: how to split the rows so that all devices finish together.

use std::path::PathBuf;
use std::time::Instant;

use super::fleet::FleetFlags;
use super::input::ShapeFlags;
use super::page::PageFlag;
use super::reads;
use super::runtime::Call;
use crate::data::Operand;
use crate::device::PricedFor;
use crate::error::Result;
use crate::flags::{Flags, Given, flags};
use crate::fleet;
use crate::plan::{Chores, Elapsed, Plan, PlanSummary, Platform, SavedPlan, Slabs, Strategy};
use crate::units::Seconds;
use crate::workload::Request;
use crate::{ranks, store};

flags! {
    pub struct PlanFlags {
        /// Save the plan here, for `run --plan`
        out: Option<PathBuf> => "FILE",
        /// Choose the devices that finish the run within this time at the least cost; each needs a price= an hour
        deadline: Option<Seconds> => "TIME",
    }
    groups {
        page: PageFlag,
        shape: ShapeFlags,
        fleet: FleetFlags,
    }
}

pub fn plan(workload: &str, data: Option<&Operand>, mut given: Given, call: &Call) -> Result<PlanSummary> {
    let (flags, catalogue) = (PlanFlags::take(&mut given)?, &call.catalogue);
    let request = Request::new(workload, given)?;
    let mut footprint = flags.shape.footprint(&request, data)?;
    reads::of_fleet(&flags.fleet, &mut footprint);
    let out = flags.out.as_ref().filter(|_| ranks::world().is_first());
    let (out, page) =
        (out.map(|path| footprint.output("--out", path)).transpose()?, flags.page.declare(&mut footprint)?);
    let (request, input) = flags.shape.open(request, data, flags.fleet.host_memory, &catalogue.monitor)?;
    let mut fleet = flags.fleet.fleet(catalogue)?;
    let platform = Platform { priced_for: PricedFor::Prediction, ..fleet::resolve(&fleet, catalogue)? };
    let began = Instant::now();
    let forecast = request.forecast(&input)?;
    let mut plan = Plan::new(platform, &forecast, &input, Strategy::Planned, None)?;
    let elapsed = Elapsed::of_plan(&plan, Seconds::since(began));
    let (chores, mut search) = (Chores::new(&plan.platform, &forecast, &input, elapsed)?, None);
    if flags.deadline.is_some() {
        ranks::world().refuse_several("--deadline")?;
    }
    if flags.deadline.is_some() || plan.platform.has_prices() && ranks::world().count() == 1 {
        let (found, chosen) = plan.compare_subsets(&chores, flags.deadline)?;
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
        let saved = SavedPlan::new(&summary, &plan.platform, fleet, &input, data.and_then(Operand::path))?;
        out.write(&store::to_yaml(&saved)?)?;
    }
    page.write(&summary).map(|()| summary)
}
