//! The flags of `mean-shift`, and what it writes.

use std::fmt;
use std::sync::Arc;

use super::bandwidth::Bandwidth;
use super::estimate::estimate_bandwidth;
use super::fit::MeanShift;
use super::forecast::forecast;
use super::options::Options;
use super::predict::Stored;
use crate::data::{DISTANCES, Operand, Source};
use crate::error::Result;
use crate::flags::flags;
use crate::workload::kmeans::CENTRES;
use crate::workload::{Descriptor, Forecast, Input, LABELS, Named, Setting, Workload};

flags! {
    pub struct ShiftFlags {
        /// the window's radius, or one for each column; an image's are grey,x,y, as in 2,4,4 [default: that of --state,
        /// or estimated from a sample]
        bandwidth: Vec<f64> => "H".commas(),
        /// stop after this many iterations [default: 300]
        max_iter: Option<u32> => "N",
    }
}

impl Named for Options {
    type Flags = ShiftFlags;
    type Predictor = Stored;

    fn names() -> Vec<&'static str> {
        vec!["mean-shift"]
    }

    fn from_flags(_: &str, flags: ShiftFlags) -> Result<Self> {
        Ok(Self { bandwidth: Bandwidth(flags.bandwidth), max_iter: flags.max_iter.unwrap_or(Self::USUAL_MAX_ITER) })
    }

    fn predictor(&self, result: &Operand) -> Result<Option<Stored>> {
        Ok(Some(Stored::new(&self.bandwidth, result, CENTRES, None)))
    }
}

impl Descriptor for Options {
    fn files(&self) -> Result<Vec<String>> {
        Ok(vec![CENTRES.into(), LABELS.into()])
    }

    fn forecast(&self, input: &Input) -> Result<Forecast> {
        forecast(self, input)
    }

    fn start(&self, source: Arc<dyn Source>, setting: &Setting) -> Result<Box<dyn Workload>> {
        Ok(Box::new(MeanShift::new(self, source, setting)?))
    }

    fn answers(&self) -> &'static [&'static str] {
        &[DISTANCES]
    }

    fn settle(&mut self, input: &mut Input) -> Result<()> {
        if self.bandwidth.0.is_empty() {
            self.bandwidth = estimate_bandwidth(input)?;
        }
        Ok(())
    }
}

impl fmt::Display for Options {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "mean-shift, bandwidth {}", self.bandwidth)
    }
}
