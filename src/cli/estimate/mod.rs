//! `warpplan estimate`: how long a kernel or a workload's pass takes on each device, and why.

mod flags;
mod inquiry;
mod lines;
mod prepare;
mod workload;

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use flags::LaunchFlags;
use inquiry::Device;
pub use inquiry::Inquiry;
use prepare::{KernelFile, Prepared};
pub use workload::of_workload;

use super::input::{DATA_HELP, ShapeFlags};
use super::page::PageFlag;
use super::reads;
use super::workload::WorkloadFlags;
use crate::error::{Error, Result};
use crate::files::Footprint;
use crate::fleet::{self, Catalogue};
use crate::model::{DeviceKind, DeviceSpec};
use crate::report::estimate::{KernelEstimates, Row};
use crate::report::estimates::Estimates;
use crate::suggest::did_you_mean;
use crate::workload::{Request, job};

/// The model for a machine that has no GPU, when none is named.
const DEFAULT_MODEL: &str = "h100";

/// A device's limits are checked at once, so a refusal that takes this long is about the kernel.
const SLOW_REFUSAL: Duration = Duration::from_secs(3);

/// A launch, with the `--variant` that made it.
type Variant = (Option<String>, LaunchFlags);

#[derive(clap::Args)]
#[command(after_help = "Examples:
  warpplan estimate saxpy.ptx --grid 4096 --block 256 --device h100 \\
      --arg i32=1048576 --arg f32=2 --arg 'f32[1048576]' --arg 'f32[1048576]'
  warpplan estimate kmeans --rows 1e8 --dims 32 -k 256 --device h100 --device t4")]
pub struct Args {
    #[arg(value_name = "FILE|WORKLOAD", help = format!("A .ptx or .cu file, a job.yaml, or a workload: {}", Request::names().join(", ")))]
    file: PathBuf,
    #[arg(help = DATA_HELP)]
    data: Option<PathBuf>,
    /// A model (h100, t4, model.yaml) or a real card (gpu:0), with keys such as sms=16; repeat it to compare
    #[arg(long = "device", value_name = "DEV")]
    devices: Vec<DeviceSpec>,
    /// Flags that amend the launch, as in '--block 32,8 --grid 64,256 -DTILE=32'; repeat it to rank them
    #[arg(long = "variant", value_name = "FLAGS", allow_hyphen_values = true)]
    variants: Vec<String>,
    #[command(flatten)]
    page: PageFlag,
    #[command(flatten)]
    inquiry: Inquiry,
    #[command(flatten)]
    launch: LaunchFlags,
    #[command(flatten)]
    shape: ShapeFlags,
    #[command(flatten)]
    workload: WorkloadFlags,
}

pub fn run(args: &Args, catalogue: &Catalogue) -> Result<Estimates> {
    let Some(name) = args.file.to_str().filter(|name| Request::names().contains(name) || job::is_job(name)) else {
        if args.data.is_some() || args.shape != ShapeFlags::default() || args.workload != WorkloadFlags::default() {
            return Err(Error::input(format!(
                "`{}` is not a workload{}, so it takes no data or workload options; there is {}",
                args.file.display(),
                did_you_mean(&args.file.to_string_lossy(), Request::names()),
                Request::names().join(", ")
            )));
        }
        let variants = args.variants()?;
        let footprint = reads_of_kernel(args, &variants)?;
        return args
            .pictured(footprint, || Ok(Estimates { cards: of_kernel(args, &variants, catalogue)?, cpus: Vec::new() }));
    };
    if args.launch != LaunchFlags::default() || !args.variants.is_empty() {
        return Err(Error::input(format!("{name} chooses its own launches, so the flags of a launch do not apply")));
    }
    let devices = if args.devices.is_empty() { fleet::cards_or_cpu(&catalogue.monitor) } else { args.devices.clone() };
    let request = args.workload.request(name)?;
    args.pictured(args.shape.footprint(&request, args.data.as_deref())?, || {
        let (request, input) = args.shape.open(request, args.data.as_deref(), None, &catalogue.monitor)?;
        of_workload(&request, &input, &devices, &args.inquiry, catalogue)
    })
}

fn reads_of_kernel(args: &Args, variants: &[Variant]) -> Result<Footprint> {
    let mut footprint = Footprint::default();
    footprint.read("the kernel", &args.file);
    for (_, flags) in variants {
        flags.files(&args.file)?.iter().for_each(|path| footprint.read("an input", path));
    }
    Ok(footprint)
}

fn of_kernel(args: &Args, variants: &[Variant], catalogue: &Catalogue) -> Result<KernelEstimates> {
    let mut file = KernelFile::open(&args.file)?;
    let (mut estimates, mut endless) = (Vec::new(), HashMap::new());
    for device in args.devices(catalogue)? {
        let mut rows = Vec::new();
        for (variant, flags) in variants {
            let outcome = file.prepare(flags, &device.model, device.card).and_then(|prepared| {
                // A loop takes seconds to be found endless, and the same launch is endless on every device.
                let (key, started) = ((variant, prepared.launch.kernel.clone()), Instant::now());
                if let Some(error) = endless.get(&key) {
                    return Err(Error::clone(error));
                }
                let outcome = args.inquiry.estimate(args.noting_default(prepared, &device), &device, &args.file);
                if let Err(error) = &outcome
                    && error.is_bad_input()
                    && started.elapsed() > SLOW_REFUSAL
                {
                    endless.insert(key, error.clone());
                }
                outcome
            });
            rows.push(Row { device: device.spec.to_string(), variant: variant.clone(), outcome });
        }
        let time = |row: &Row| row.outcome.as_ref().map_or(f64::INFINITY, |estimated| estimated.estimate.seconds.0);
        rows.sort_by(|a, b| time(a).total_cmp(&time(b)));
        estimates.extend(rows);
    }
    match failure_of_all(&estimates) {
        Some(error) => Err(error.at(args.file.display())),
        None => Ok(KernelEstimates { estimates }),
    }
}

/// Where nothing could run, the one reason or each row's own.
fn failure_of_all(rows: &[Row]) -> Option<Error> {
    let errors = rows.iter().map(|row| row.outcome.as_ref().err()).collect::<Option<Vec<_>>>()?;
    if errors.iter().all(|error| *error == errors[0]) {
        return errors.first().copied().cloned();
    }
    let reasons: String = rows.iter().zip(errors).map(|(row, error)| format!("\n  {}: {error}", row.label())).collect();
    Some(Error::input(format!("none of the launches can run{reasons}")))
}

impl Args {
    /// `footprint` has all that `estimate` reads, but for the devices.
    fn pictured(&self, mut footprint: Footprint, estimate: impl FnOnce() -> Result<Estimates>) -> Result<Estimates> {
        reads::of_devices(&self.devices, &mut footprint);
        let (page, estimates) = (self.page.declare(&mut footprint)?, estimate()?);
        page.write(&estimates).map(|()| estimates)
    }

    fn variants(&self) -> Result<Vec<Variant>> {
        let amend = |text: &String| {
            Ok((
                Some(text.clone()),
                self.launch.amended(text).map_err(|error| error.at(format!("--variant '{text}'")))?,
            ))
        };
        if self.variants.is_empty() {
            Ok(vec![(None, self.launch.clone())])
        } else {
            self.variants.iter().map(amend).collect()
        }
    }

    fn noting_default(&self, mut prepared: Prepared, device: &Device) -> Prepared {
        if self.devices.is_empty() && device.card.is_none() {
            prepared
                .assumptions
                .push(format!("no GPU was found, so the device is {DEFAULT_MODEL}; choose with --device"));
        }
        prepared
    }

    fn devices(&self, catalogue: &Catalogue) -> Result<Vec<Device>> {
        let mut specs =
            if self.devices.is_empty() { fleet::cards_found(&catalogue.monitor) } else { self.devices.clone() };
        if specs.is_empty() {
            specs.push(DeviceSpec::new(DeviceKind::Model(DEFAULT_MODEL.to_owned())));
        }
        specs.iter().map(|spec| self.inquiry.device(spec, catalogue)).collect()
    }
}
