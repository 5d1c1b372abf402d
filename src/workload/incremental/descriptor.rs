//! The flags of `td` and `mg`, and what they read and write.

use std::fmt;
use std::sync::Arc;

use super::fit::Incremental;
use super::forecast::forecast;
use super::{Cut, Learner, Mg, Options, State, Td};
use crate::data::{Operand, Source};
use crate::error::Result;
use crate::flags::flags;
use crate::workload::gmm::{self, SearchFlags, Starts};
use crate::workload::mean_shift::{self, ShiftFlags, Stored};
use crate::workload::{Descriptor, Forecast, Input, Named, Setting, Workload};

flags! {
    pub struct BlockFlags {
        /// the rows of a block [default: 16384]
        block_rows: Option<u64> => "N".conflicts_with("tile"),
        /// cut an image into squares this wide [default: 128]
        tile: Option<u32> => "PIXELS",
        /// go on from the model in this file, if it exists, and leave the new one there
        state: Option<Operand> => "FILE",
        /// a row's weight halves each time this many more have come [default: all rows count alike]
        half_life: Option<u64> => "ROWS",
    }
}

impl BlockFlags {
    fn options<L>(self, each_block: L) -> Options<L> {
        let blocks = self.block_rows.map(Cut::Rows).or(self.tile.map(Cut::Tile));
        Options { each_block, blocks, half_life: self.half_life, state: self.state }
    }
}

impl Named for Options<Td> {
    type Flags = (SearchFlags, BlockFlags);
    type Predictor = gmm::Options;

    fn names() -> Vec<&'static str> {
        vec![Td::NAME]
    }

    fn from_flags(_: &str, (search, blocks): Self::Flags) -> Result<Self> {
        Ok(blocks.options(Td(search.options(None, Starts::ByBlock)?)))
    }

    fn predictor(&self, result: &Operand) -> Result<Option<gmm::Options>> {
        self.each_block.0.predictor(result)
    }

    fn keep_defaults_of(&mut self, released: &Self) {
        self.each_block.0.keep_defaults_of(&released.each_block.0);
    }
}

impl Named for Options<Mg> {
    type Flags = (ShiftFlags, BlockFlags);
    type Predictor = Stored;

    fn names() -> Vec<&'static str> {
        vec![Mg::NAME]
    }

    fn from_flags(name: &str, (shift, blocks): Self::Flags) -> Result<Self> {
        Ok(blocks.options(Mg(mean_shift::Options::from_flags(name, shift)?)))
    }

    fn predictor(&self, result: &Operand) -> Result<Option<Stored>> {
        Ok(Some(self.each_block.predicting(result)))
    }
}

/// What the two algorithms do not share.
pub trait Settle {
    fn settle_each_block(&mut self, _input: &mut Input) -> Result<()> {
        Ok(())
    }
}

impl Settle for Options<Td> {}

impl Settle for Options<Mg> {
    fn settle_each_block(&mut self, input: &mut Input) -> Result<()> {
        if self.each_block.0.bandwidth.0.is_empty() {
            match State::outline(self.state.as_ref())?.and_then(|state| state.model.bandwidth.clone()) {
                Some(bandwidth) => self.each_block.0.bandwidth = bandwidth,
                None => self.representative_rows(input).and_then(|mut rows| self.each_block.0.settle(&mut rows))?,
            }
        }
        Ok(())
    }
}

impl<L: Learner> Descriptor for Options<L>
where
    Self: Settle + fmt::Display,
{
    fn files(&self) -> Result<Vec<String>> {
        Ok(L::FILES.iter().map(ToString::to_string).collect())
    }

    fn forecast(&self, input: &Input) -> Result<Forecast> {
        forecast(self, input)
    }

    fn start(&self, source: Arc<dyn Source>, setting: &Setting) -> Result<Box<dyn Workload>> {
        Ok(Box::new(Incremental::new(self, source, setting)?))
    }

    fn answers(&self) -> &'static [&'static str] {
        L::ANSWERS
    }

    fn takes_streams(&self) -> bool {
        true
    }

    fn operands(&mut self) -> Vec<&mut Operand> {
        Vec::from_iter(&mut self.state)
    }

    fn state(&self) -> Option<&Operand> {
        self.state.as_ref()
    }

    fn settle(&mut self, input: &mut Input) -> Result<()> {
        self.fit_blocks(input).and_then(|()| self.settle_each_block(input))
    }
}

impl fmt::Display for Options<Td> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "td, k = {}", self.each_block.0.clusters)
    }
}

impl fmt::Display for Options<Mg> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "mg, bandwidth {}", self.each_block.0.bandwidth)
    }
}
