//! `warpplan calibrate`

use std::path::{Path, PathBuf};
use std::time::Instant;

use super::flags::ByName;
use crate::calibrate::{self, Calibration};
use crate::device::cuda::Card;
use crate::error::{Error, Result};
use crate::files::Footprint;
use crate::flags::Flags;
use crate::model::{DeviceKind, DeviceSpec};
use crate::monitor::Monitor;
use crate::report::CalibrationReport;
use crate::steps::PageFlag;
use crate::store;
use crate::units::Seconds;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  warpplan calibrate --device gpu:0 --out my-card.yaml --html curves.html")]
pub struct Args {
    /// The card to measure
    #[arg(long, default_value = "gpu:0", value_name = "gpu:N")]
    device: DeviceSpec,
    /// Write the model here too
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Fit the readings that an earlier `calibrate --json` printed, with no GPU
    #[arg(long, value_name = "FILE", conflicts_with = "device")]
    readings: Option<PathBuf>,
    #[command(flatten)]
    page: ByName<PageFlag, false>,
}

pub fn run(mut args: Args, monitor: &Monitor) -> Result<CalibrationReport> {
    let start = Instant::now();
    let mut footprint = Footprint::default();
    args.readings.iter().for_each(|path| footprint.read("--readings", path));
    let out = args.out.as_ref().map(|path| footprint.output("--out", path)).transpose()?;
    let page = PageFlag::take(&mut args.page.0)?.declare(&mut footprint)?;
    let (calibration, cached) = match &args.readings {
        Some(path) => (refit(path).map_err(|error| error.at("--readings"))?, None),
        None => calibrate::calibrate(whole_card(&args.device)?, monitor)?,
    };
    let model = calibration.model()?;
    if let Some(out) = out {
        out.write(&store::to_yaml(model.file())?)?;
    }
    let name = model.name().to_owned();
    let report = CalibrationReport { name, seconds: Seconds::since(start), cached, out: args.out, calibration };
    page.write(&report).map(|()| report)
}

fn whole_card(device: &DeviceSpec) -> Result<&'static Card> {
    match device.kind {
        DeviceKind::Gpu(index) if device.sms.is_none() => Card::at(index),
        _ => Err(Error::input(format!("`calibrate` measures a whole real card, such as gpu:0, and not `{device}`"))),
    }
}

fn refit(path: &Path) -> Result<Calibration> {
    serde_json::from_str::<Calibration>(&store::read_text(path)?).map_err(Error::input)?.refit()
}
