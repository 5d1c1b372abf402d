//! A whole run: a step takes a window of blocks into the model. A file is then labelled by the final model, and a
//! stream block by block as it comes.

use std::sync::Arc;

use serde::Deserialize;

use super::blocks::{Arrival, Blocking, Reader};
use super::feed::{FileFeed, StreamFeed, numbers_in_use};
use super::forecast::forecast;
use super::saving::Saving;
use super::state::State;
use super::{Learner, Options, Window};
use crate::data::{Shape, Source, Survey, Table};
use crate::error::{Error, Result};
use crate::packed::Packed;
use crate::workload::census::Averaged;
use crate::workload::{Blocks, Changes, Forecast, Input, Labels, Phase, Setting, Summary, Sweep, Workload, read_ahead};

pub struct Incremental<L: Learner> {
    options: Options<L>,
    source: Arc<dyn Source>,
    blocking: Blocking,
    feed: Feed,
    /// A file's starts with the first step, when it is known where to go on from.
    reader: Option<Reader>,
    setting: Setting,
    state: State<L::Model>,
    /// The digest of the file that the run began with.
    first_state: Option<u64>,
    /// The blocks and rows that this run has put into the model.
    taken: (u64, u64),
    /// The rows that the model had already.
    repeated_rows: u64,
    changes: Changes,
    saving: Saving,
    has_ended: bool,
    phase: Option<Phase>,
    summary: Summary,
}

enum Feed {
    File(FileFeed),
    Stream(Box<StreamFeed>),
}

/// The state, the digest of the one that the run began with, and the blocks and rows since.
#[derive(Deserialize)]
struct Snapshot<M>(State<M>, Option<u64>, (u64, u64));

impl<L: Learner> Incremental<L> {
    pub fn new(options: &Options<L>, mut source: Arc<dyn Source>, setting: &Setting) -> Result<Self> {
        let shape = source.shape();
        options.each_block.check(shape.dims)?;
        let mut blocking = options.blocking(&*source)?;
        let (state, first_state) = State::open(options.state.as_ref(), &options.each_block, &*source)?;
        let (feed, reader, repeated_rows) = if read_ahead(&mut source, 0)? {
            if !setting.answers.is_empty() {
                return Err(Error::input(
                    "a stream's clusters change as it goes, so it has no probabilities or densities; `predict` gives those of its result",
                ));
            }
            let (stream, reader, repeated_rows) = StreamFeed::new(&mut source, &state.absorbed, blocking, setting)?;
            (Feed::Stream(stream.into()), Some(reader), repeated_rows)
        } else {
            let file = FileFeed::new(&source, options.state.is_some().then_some(&state.absorbed), setting)?;
            let repeated_rows = shape.rows - file.fresh.shape().rows;
            if repeated_rows < shape.rows {
                blocking = options.blocking(&*file.fresh)?;
            }
            (Feed::File(file), None, repeated_rows)
        };
        let has_ended = reader.is_none() && repeated_rows == shape.rows;
        Ok(Self {
            options: options.clone(),
            source,
            blocking,
            feed,
            reader,
            setting: setting.clone(),
            state,
            first_state,
            taken: (0, 0),
            repeated_rows,
            changes: Changes::default(),
            saving: Saving::default(),
            has_ended,
            phase: Some(if has_ended { Phase::Writing } else { Phase::Iterating }),
            summary: Summary::default(),
        })
    }

    fn iterate(&mut self, devices: &mut dyn Sweep) -> Result<()> {
        self.label_repeated_rows(devices)?;
        let (blocking, first) = (self.blocking, self.taken.0);
        let reader = match (&mut self.reader, &self.feed) {
            (Some(reader), _) => reader,
            (unread, Feed::File(file)) => unread.insert(Reader::of_file(file.fresh.clone(), blocking, first)),
            (None, Feed::Stream(_)) => return Err(Error::failure("a stream has no reader")),
        };
        match (reader.take(self.saving.due()), &self.feed) {
            (Ok(Arrival::Blocks(blocks)), _) => self.absorb(blocks, devices)?,
            (Ok(Arrival::Nothing), _) => {}
            (Ok(Arrival::End), _) => self.has_ended = true,
            // A stream cannot be read again, so the rows before a bad one get their result.
            (Err(fault), Feed::Stream(stream)) if stream.labelled.rows > 0 => {
                (self.summary.fault, self.has_ended) = (Some(fault), true);
            }
            (Err(fault), _) => return Err(fault),
        }
        self.has_ended |= matches!(self.feed, Feed::File(_)) && self.taken.0 == blocking.count();
        Ok(())
    }

    fn label_repeated_rows(&mut self, devices: &mut dyn Sweep) -> Result<()> {
        let Feed::Stream(stream) = &mut self.feed else { return Ok(()) };
        let Some(rows) = stream.repeated.take() else { return Ok(()) };
        let file = stream.next_labels(&rows, self.state.numbering.numbers());
        self.options.each_block.label(
            &self.state.model,
            (&rows, &Survey::of(&*rows)?),
            file,
            &self.setting,
            devices,
        )?;
        stream.labelled.read(&*rows, 0..rows.shape().rows)
    }

    fn absorb(&mut self, blocks: Vec<Table>, devices: &mut dyn Sweep) -> Result<()> {
        let (learner, state) = (&self.options.each_block, &mut self.state);
        let window = Window::new(&blocks, state.blocks, self.blocking.block_rows)?;
        for ((findings, block), survey) in learner.study(&window, devices)?.into_iter().zip(blocks).zip(&window.surveys)
        {
            let rows = block.shape().rows;
            if let Some(half_life) = self.options.half_life {
                learner.fade(&mut state.model, libm::exp2(-(rows as f64) / half_life as f64));
            }
            let flows = learner.absorb(&mut state.model, findings);
            state.numbering.follow(&flows, learner.cluster_count(&state.model))?;
            (state.blocks, state.rows) = (state.blocks + 1, state.rows + rows);
            self.taken = (self.taken.0 + 1, self.taken.1 + rows);
            if let Feed::Stream(stream) = &mut self.feed {
                let changes = state.numbering.take_changes();
                if state.blocks > 1 {
                    self.changes.add(stream.labelled.rows, changes);
                }
                let block = Arc::new(block);
                let labels = stream.next_labels(&(block.clone() as _), state.numbering.numbers());
                stream.note_absorbed(&block);
                learner.label(&state.model, (&(block as _), survey), labels, &self.setting, devices)?;
                if self.options.state.is_some() {
                    self.saving.note_unsaved_rows();
                }
            }
        }
        Ok(())
    }

    fn write(&mut self, devices: &mut dyn Sweep) -> Result<()> {
        let (learner, state, has_file) = (&self.options.each_block, &mut self.state, self.options.state.is_some());
        let is_final = matches!(self.feed, Feed::File(_)) && !has_file;
        let numbers = if is_final { state.numbering.ranks() } else { state.numbering.numbers() };
        let saved = learner.save(&state.model, &numbers, &self.setting)?;
        let (absorbed, stream, census) = match &mut self.feed {
            Feed::File(FileFeed { survey, fingerprints, .. }) => {
                let labels =
                    Labels::create(&self.setting, &self.source, numbers_in_use(&numbers), Averaged::NamedOrAll)?;
                let labels = Labels { numbers: Some(numbers[..].into()), ..labels };
                learner.label(&state.model, (&self.source, survey), labels.clone(), &self.setting, devices)?;
                learner.answer(&state.model, &numbers, &self.source, &self.setting, devices)?;
                let changes = state.numbering.take_changes();
                if self.first_state.is_some() {
                    self.changes.add(0, changes);
                }
                (fingerprints.clone(), None, labels.census)
            }
            Feed::Stream(stream) => {
                stream.copy_labels(&self.setting)?;
                let absorbed = (stream.absorbed.rows > 0).then(|| stream.absorbed.fingerprint());
                (Vec::from_iter(absorbed), Some(stream.labelled.fingerprint()), stream.census.clone())
            }
        };
        let ((count, rows), repeated_rows) = (self.taken, self.repeated_rows);
        let repeated = format!("{repeated_rows} of the rows were in the state already, so they are only labelled");
        self.summary = Summary {
            iterations: count.try_into().unwrap_or(u32::MAX),
            converged: self.has_ended && self.summary.fault.is_none(),
            blocks: Some(Blocks { count, rows, rows_in_model: state.rows, repeated_rows }),
            changes: Some(self.changes.clone()),
            stream,
            profile: Some(census.finish(&self.setting, None)?),
            next_state: if has_file { state.next(&absorbed)? } else { None },
            fault: self.summary.fault.clone(),
            warnings: saved.warnings.iter().cloned().chain((repeated_rows > 0).then_some(repeated)).collect(),
            ..saved
        };
        Ok(())
    }
}

impl<L: Learner> Workload for Incremental<L> {
    fn forecast(&self) -> Result<Forecast> {
        match self.feed {
            Feed::File(_) => {
                let input = Input::Rows(self.source.clone());
                let mut forecast = forecast(&self.options, &input)?;
                forecast.passes.extend(self.options.each_block.expect_answers(&input, self.setting.answers)?);
                Ok(forecast)
            }
            // Its first rows may be too few to say anything, so a whole window of noise stands for it.
            Feed::Stream(_) => {
                let rows = self.blocking.block_rows * self.blocking.window_blocks as u64;
                forecast(&self.options, &Input::described(Shape { rows, ..self.source.shape() }))
            }
        }
    }

    fn phase(&self) -> Option<Phase> {
        self.phase
    }

    fn step(&mut self, devices: &mut dyn Sweep) -> Result<()> {
        self.phase = if self.phase == Some(Phase::Writing) {
            self.saving.begin();
            self.write(devices)?;
            (!self.has_ended).then_some(Phase::Iterating)
        } else {
            self.saving.end();
            self.iterate(devices)?;
            Some(if self.has_ended || self.saving.is_due() { Phase::Writing } else { Phase::Iterating })
        };
        Ok(())
    }

    fn summary(&self) -> Summary {
        self.summary.clone()
    }

    fn has_interim_result(&self) -> bool {
        self.saving.is_under_way() && !self.has_ended
    }

    fn snapshot(&self) -> Result<Option<Packed>> {
        matches!(self.feed, Feed::File(_)).then(|| Packed::of(&(&self.state, self.first_state, self.taken))).transpose()
    }

    fn restore(&mut self, snapshot: &Packed) -> Result<()> {
        let Snapshot(mut state, first_state, taken) = snapshot.unpack::<Snapshot<L::Model>>()?;
        let began_here =
            self.state.rows + taken.1 == state.rows && self.first_state.is_none_or(|now| Some(now) == first_state);
        // Release 0.1 wrote the state before the result, and a run may have died between them.
        let ended_here =
            self.state.absorbed.is_empty() && (self.state.rows, taken.0) == (state.rows, self.blocking.count());
        if !began_here && !ended_here {
            return Err(Error::input("the file of --state has changed since the checkpoint"));
        }
        state.number_clusters(&self.options.each_block)?;
        state.columns = std::mem::take(&mut self.state.columns);
        (self.state, self.taken) = (state, taken);
        Ok(())
    }

    fn ends_when_stopped(&self) -> bool {
        matches!(self.feed, Feed::Stream(_))
    }
}
