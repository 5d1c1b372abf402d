//! Incremental clustering: each block of rows is clustered by itself on the devices, and the host merges what it
//! yields into a model, block after block.

mod blocks;
mod descriptor;
mod excerpt;
mod feed;
mod fit;
mod forecast;
mod mg;
mod numbering;
mod saving;
mod state;
mod td;

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use blocks::Blocking;
pub use blocks::Cut;
use excerpt::Excerpt;
pub use mg::Mg;
pub use state::State;
pub use td::Td;

use super::input::room_of;
use super::{Answers, ExpectedPass, HostWork, Input, Labels, Setting, Summary, Sweep, read_ahead};
use crate::data::{Matrix, Operand, Precision, Source, Survey, Table};
use crate::error::Result;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Options<L> {
    /// How a block is clustered.
    pub each_block: L,
    /// Without one, an image is cut into tiles and other data into runs of rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blocks: Option<Cut>,
    /// A row's weight halves each time this many more have come.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub half_life: Option<u64>,
    /// The file that carries the model from one run to the next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<Operand>,
}

impl<L> Options<L> {
    /// An image of which `--columns` are chosen is cut into tiles only if that is asked for.
    fn blocking(&self, source: &dyn Source) -> Result<Blocking> {
        let is_whole = source.origin().is_some_and(|origin| origin.options.columns.is_empty());
        let picture = source.picture().filter(|_| is_whole || self.blocks.is_some());
        Blocking::new(self.blocks, self.half_life, source.shape(), picture, &room_of(source))
    }

    /// Shortens the usual block where the host's memory cannot hold it.
    fn fit_blocks(&mut self, input: &Input) -> Result<()> {
        let (source, shape) = (input.rows(), input.shape());
        let (room, is_piped) = (room_of(&*source), source.origin().is_some_and(|origin| origin.piped));
        let fits = |options: &Self| {
            room.require(options.blocking(&*source)?.block_bytes(shape, is_piped), "a block of so many rows")
        };
        if self.blocks.is_none() && source.picture().is_none() && fits(self).is_err() {
            self.blocks = Some(Cut::Rows(1 << blocks::rows_within(&room, shape).max(1).ilog2()));
        }
        fits(self)
    }

    /// All of a file, or the first block of a stream, which is read ahead for it.
    fn representative_rows(&self, input: &mut Input) -> Result<Input> {
        let Input::Rows(source) = input else { return Ok(input.clone()) };
        let block_rows = self.blocking(&**source)?.block_rows;
        Ok(Input::Rows(match read_ahead(source, block_rows)? {
            true => Excerpt::of(source, std::iter::once(0..block_rows.min(source.shape().rows))),
            false => source.clone(),
        }))
    }
}

/// Consecutive blocks that are clustered in the same sweeps. What one yields must not depend on the others.
pub struct Window {
    pub blocks: Vec<Matrix>,
    pub surveys: Vec<Survey>,
    /// How many blocks the model has seen before these.
    pub first: u64,
    /// Of a whole block.
    pub block_rows: u64,
    pub precision: Precision,
}

impl Window {
    fn new(tables: &[Table], first: u64, block_rows: u64) -> Result<Self> {
        Ok(Self {
            blocks: tables.iter().map(Table::to_matrix).collect(),
            surveys: tables.iter().map(|table| Survey::of(table)).collect::<Result<_>>()?,
            first,
            block_rows,
            precision: tables[0].shape().precision(),
        })
    }
}

/// What a forecast knows of the windows.
pub struct Windows {
    /// The first blocks, or stand-ins for them.
    pub typical: Window,
    pub count: u64,
}

/// One of the algorithms.
pub trait Learner: Clone + 'static {
    const NAME: &str;
    const FILES: &[&str];
    /// The files of [`Answers`] that it can write.
    const ANSWERS: &[&str] = &[];
    /// What its main pass splits between the devices.
    const ITEMS: &str;
    type Model: Default + Serialize + DeserializeOwned;
    type Findings;

    fn check(&self, dims: usize) -> Result<()>;

    /// Refuses a stored model that is damaged, or was made under options that give it another meaning.
    fn check_model(&self, model: &Self::Model, dims: usize) -> Result<()>;

    /// The passes, the one that labels `input` last, and the host's work between them.
    fn forecast(&self, windows: &Windows, input: &Input) -> Result<(Vec<ExpectedPass>, HostWork)>;

    /// The findings of each block.
    fn study(&self, window: &Window, devices: &mut dyn Sweep) -> Result<Vec<Self::Findings>>;

    /// Multiplies the weight of all rows so far by `factor`, which is from 0 to 1.
    fn fade(&self, model: &mut Self::Model, factor: f64);

    /// Takes in a block, and says where that has left the rows from before it.
    fn absorb(&self, model: &mut Self::Model, findings: Self::Findings) -> Vec<Flow>;

    /// The model's own indices for its clusters are from 0 to this, in any order.
    fn cluster_count(&self, model: &Self::Model) -> usize;

    /// Writes each row's cluster, by the model's own index.
    fn label(
        &self,
        model: &Self::Model,
        rows: Surveyed,
        labels: Labels,
        setting: &Setting,
        devices: &mut dyn Sweep,
    ) -> Result<()>;

    /// Writes those of its `ANSWERS` that are asked for, by the final model.
    fn answer(
        &self,
        _model: &Self::Model,
        _numbers: &[i32],
        _rows: &Arc<dyn Source>,
        _: &Setting,
        _: &mut dyn Sweep,
    ) -> Result<()> {
        Ok(())
    }

    /// The pass that `answer` makes, if any.
    fn expect_answers(&self, _input: &Input, _answers: Answers) -> Result<Option<ExpectedPass>> {
        Ok(None)
    }

    /// Writes the model's files. `numbers` has, for each of its clusters, the label that users see. They may have gaps.
    fn save(&self, model: &Self::Model, numbers: &[i32], setting: &Setting) -> Result<Summary>;
}

/// So many rows of cluster `from`, as the model was before a block, are in cluster `to` after it. A pair may repeat.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Flow {
    pub from: usize,
    pub to: usize,
    pub rows: f64,
}

pub type Surveyed<'a> = (&'a Arc<dyn Source>, &'a Survey);
