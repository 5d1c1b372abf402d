//! The readings that form sweeps, as curves that show what the figures were fitted to.

use super::Calibration;
use super::fit_memory::{TRICKLE_STEPS, TRICKLES};
use super::fitter::Fitter;
use super::probe::Probe;
use crate::error::Error;
use crate::units::MIB;

/// A name, and points in the order of their x.
pub type Curve = (String, Vec<[f64; 2]>);

pub struct Curves {
    /// DRAM's bytes a second, against the warps on each multiprocessor.
    pub bandwidth_by_warps: Vec<Curve>,
    /// The cycles of a step, against the bytes a second.
    pub latency_by_bandwidth: Vec<Curve>,
    /// Random reads a second on one multiprocessor, against the size of the region that they cover.
    pub reads_by_region: Vec<Curve>,
}

impl Calibration {
    /// The curves, with a point for each recorded probe.
    pub fn curves(&self) -> Curves {
        let mut recall = |probe: &Probe| self.readings.get(&probe.to_string()).copied().ok_or(Error::input("not read"));
        let mut fitter = Fitter { figures: self.figures.clone(), scale: self.scale, instrument: &mut recall };
        let mut curves = Curves { bandwidth_by_warps: vec![], latency_by_bandwidth: vec![], reads_by_region: vec![] };
        for (name, (kernel, bytes)) in ["reading", "copying"].into_iter().zip(TRICKLES) {
            let point = |warps: u32| {
                let probe = fitter.trickle(kernel, warps);
                let latency = fitter.cycles(&probe).ok()? / f64::from(TRICKLE_STEPS);
                let bandwidth = fitter.bandwidth(&probe, bytes).ok()?.0;
                Some(([warps.into(), bandwidth], [bandwidth, latency]))
            };
            let (by_warps, by_bandwidth) = (4..=64).step_by(4).filter_map(point).unzip();
            curves.bandwidth_by_warps.push((name.to_owned(), by_warps));
            curves.latency_by_bandwidth.push((name.to_owned(), by_bandwidth));
        }
        for (sms, probe) in [
            (self.figures.multiprocessors, fitter.filling_card("scatter_read")),
            (self.scale.partition_sms, fitter.filling_partition("scatter_read")),
        ] {
            let point = |region: u64| {
                let cycles = fitter.scattered(probe.clone(), region).ok()?;
                Some([region as f64, self.figures.clock.0 / cycles / f64::from(sms)])
            };
            let points = (0..=12).map(|power| (MIB / 4) << power).filter_map(point).collect();
            curves.reads_by_region.push((format!("{sms} multiprocessors"), points));
        }
        curves
    }
}
