//! `--html` and `--trace`: the pictures that go beside what a command prints.

use std::path::{Path, PathBuf};

use crate::data::{Scatter, Source};
use crate::error::Result;
use crate::exec::RunSummary;
use crate::files::{Footprint, Output};
use crate::flags::flags;
use crate::ranks;
use crate::report::html::{Pictured, RunPage};
use crate::report::trace::trace;

flags! {
    pub struct PageFlag {
        /// Also write the report as a web page with pictures
        html: Option<PathBuf> => "FILE",
    }
}

pub struct Page(Option<Output>);

impl PageFlag {
    pub fn declare(&self, footprint: &mut Footprint) -> Result<Page> {
        declare("--html", &self.html, footprint).map(Page)
    }
}

impl Page {
    pub fn write(&self, report: &impl Pictured) -> Result<()> {
        self.0.iter().try_for_each(|output| output.write(&report.page()))
    }
}

flags! {
    pub struct PictureFlags {
        /// Write each device's copies and kernels as a trace that Perfetto opens
        trace: Option<PathBuf> => "FILE",
    }
    groups {
        page: PageFlag,
    }
}

pub struct Pictures {
    page: Page,
    trace: Option<Output>,
}

impl PictureFlags {
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.page.html.iter().chain(&self.trace)
    }

    pub fn declare(&self, footprint: &mut Footprint) -> Result<Pictures> {
        Ok(Pictures { page: self.page.declare(footprint)?, trace: declare("--trace", &self.trace, footprint)? })
    }
}

impl Pictures {
    /// `folder` holds the run's result.
    pub fn write(&self, summary: &RunSummary, source: &dyn Source, folder: &Path) -> Result<()> {
        let Some(timeline) = &summary.timeline else { return Ok(()) };
        self.trace.iter().try_for_each(|output| output.write(&trace(timeline, &summary.plan.devices)))?;
        if self.page.0.is_none() {
            return Ok(());
        }
        let scatter = summary.result.written.is_empty().then(|| Scatter::of(source, folder)).transpose()?;
        self.page.write(&RunPage { summary, timeline, scatter })
    }
}

/// Only the first rank writes it.
fn declare(flag: &'static str, path: &Option<PathBuf>, footprint: &mut Footprint) -> Result<Option<Output>> {
    let path = path.as_ref().filter(|_| ranks::world().is_first());
    path.map(|path| footprint.output_with_folder(flag, path)).transpose()
}
