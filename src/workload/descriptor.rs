//! All that the library, the command and Python know of a workload. Its stored options implement this.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;

use super::{Forecast, Input, Setting, WeightsFrom, Workload};
use crate::data::{Form, Operand, Shape, Source};
use crate::error::Result;
use crate::flags::Flags;

/// How a workload is asked for.
pub trait Named: Descriptor + Sized {
    /// What a user can set, and the help for it.
    type Flags: Flags;
    /// The workload that labels new rows with this one's result.
    type Predictor;

    fn names() -> Vec<&'static str>;

    fn answers_to(name: &str) -> bool {
        Self::names().contains(&name)
    }

    /// What the help calls it.
    fn title() -> String {
        Self::names().join(", ")
    }

    fn from_flags(name: &str, flags: Self::Flags) -> Result<Self>;

    /// None if it labels nothing.
    fn predictor(&self, _result: &Operand) -> Result<Option<Self::Predictor>> {
        Ok(None)
    }

    /// What the user left open takes the value that it had in this run of release 0.1.
    fn keep_defaults_of(&mut self, _released: &Self) {}
}

pub trait Descriptor: Display {
    /// The files that the workload itself writes.
    fn files(&self) -> Result<Vec<String>>;

    fn forecast(&self, input: &Input) -> Result<Forecast>;

    /// Reads and checks all rows that are there.
    fn start(&self, source: Arc<dyn Source>, setting: &Setting) -> Result<Box<dyn Workload>>;

    /// What it wants its rows to be.
    fn form(&self) -> Result<Form> {
        Ok(Form::Floats)
    }

    /// The files of [`Answers`](super::Answers) that it can write.
    fn answers(&self) -> &'static [&'static str] {
        &[]
    }

    fn weights(&self) -> Option<&WeightsFrom> {
        None
    }

    /// What the CPU keeps for each of its rows to skip work in later passes, if so many bytes are free for that.
    fn bound_bytes(&self, _shape: Shape, _free_bytes: u64) -> u64 {
        0
    }

    /// Whether it goes over all rows again and again, just as they are stored.
    fn rereads_rows(&self, _shape: Shape) -> bool {
        false
    }

    /// Whether an image gives it colours, and not greys and places.
    fn takes_colours(&self) -> bool {
        false
    }

    /// Whether it can work on rows that are still arriving.
    fn takes_streams(&self) -> bool {
        false
    }

    /// The user's paths that it reads, beside the data and the state.
    fn reads(&self) -> Result<Vec<PathBuf>> {
        Ok(Vec::new())
    }

    /// Those among its options, whose paths are made absolute before they are stored.
    fn operands(&mut self) -> Vec<&mut Operand> {
        Vec::new()
    }

    /// What carries its model from one run to the next.
    fn state(&self) -> Option<&Operand> {
        None
    }

    fn given_start(&mut self) -> Option<GivenStart<'_>> {
        None
    }

    /// Chooses what the user left open to suit the data, so that a plan or a report holds every value. A stream is read
    /// ahead as far as that takes.
    fn settle(&mut self, _input: &mut Input) -> Result<()> {
        Ok(())
    }
}

/// The model of `--init`, whose columns may be in another order than the data's.
pub struct GivenStart<'a> {
    pub model: &'a Operand,
    /// One of its files.
    pub file: Operand,
    /// For each column of the data, its place in the model.
    pub order: &'a mut Option<Vec<usize>>,
}
