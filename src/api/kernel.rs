//! Estimating one launch.

use std::path::PathBuf;

use heck::ToSnakeCase;

use crate::error::Error;
use crate::flags::{Given, Value};
use crate::report::Report;
use crate::steps::Runtime;
use crate::steps::estimate::estimate;

/// A launch of a kernel in a `.ptx` or `.cu` file.
#[derive(Debug, Clone)]
#[must_use]
pub struct Kernel {
    file: PathBuf,
    given: Given,
    runtime: Option<Runtime>,
}

/// How long a launch is predicted to take, and why.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Estimate {
    /// From event to event, with the launch overhead.
    pub seconds: f64,
    /// The limiting resource, such as `dram`.
    pub bottleneck: String,
    /// What was taken for granted.
    pub assumptions: Vec<String>,
    /// All that `warpplan estimate --json` prints.
    pub json: String,
}

impl Kernel {
    /// The grid is in blocks and the block in threads, each as x, y and z.
    pub fn new(file: impl Into<PathBuf>, grid: [u32; 3], block: [u32; 3]) -> Self {
        let sides = |[x, y, z]: [u32; 3]| format!("{x},{y},{z}");
        Self { file: file.into(), given: Given::default(), runtime: None }
            .option("grid", sides(grid))
            .option("block", sides(block))
    }

    /// Chooses among the file's kernels.
    pub fn named(self, name: &str) -> Self {
        self.option("kernel", name)
    }

    /// The next argument, such as `i32=1024` or `f32[1024]=uniform(0,1)`.
    pub fn arg(self, argument: &str) -> Self {
        self.option("arg", argument)
    }

    /// Any other flag of `warpplan estimate` that takes a value, without its dashes.
    pub fn option(mut self, name: &str, value: impl ToString) -> Self {
        self.given.set_text(name, value);
        self
    }

    /// Any that takes none.
    pub fn switch(mut self, name: &str) -> Self {
        self.given.set(name, Value::Switch);
        self
    }

    /// Without this, each call has a runtime of its own.
    pub fn on(self, runtime: &Runtime) -> Self {
        Self { runtime: Some(runtime.clone()), ..self }
    }

    /// On a model such as `h100,sms=16`, or on a card such as `gpu:0`.
    pub fn estimate(&self, device: &str) -> Result<Estimate, Error> {
        let Self { file, given, runtime } = self.clone().option("device", device);
        let all = estimate(&file, None, given, &runtime.unwrap_or_default().call())?;
        let [only] = &all.cards.estimates[..] else { return Err(Error::input("a Kernel is one launch on one card")) };
        let found = &only.outcome.as_ref().map_err(Error::clone)?.estimate;
        let (bottleneck, assumptions) = (format!("{:?}", found.bottleneck).to_snake_case(), found.assumptions.clone());
        Ok(Estimate { seconds: found.seconds.0, bottleneck, assumptions, json: all.json()? })
    }
}
