//! How far from its estimate a launch's time is likely to lie. `docs/estimator.md` has the launches behind the factors.

use super::Resource;
use crate::units::Seconds;

/// A model that we did not measure agrees with published timings of its card within this factor.
const UNMEASURED: f64 = 1.15;

pub fn range(seconds: Seconds, bottleneck: Resource, is_model_measured: bool) -> [Seconds; 2] {
    use Resource::*;
    let (low, high) = match bottleneck {
        Issue | Fp32 | Integer | Fp64 | SpecialFunction | Tensor | InstructionLatency | Atomics | BlockLaunch
        | LaunchOverhead => (0.88, 1.12),
        Dram | MemoryLatency => (0.86, 1.14),
        L2 => (0.87, 1.16),
        // Real kernels do not keep these as busy as their probes do.
        SharedMemory => (0.95, 1.26),
        L1 | Crossbar => (0.95, 1.41),
    };
    let widening = if is_model_measured { 1.0 } else { UNMEASURED };
    [seconds * (low / widening), seconds * (high * widening)]
}
