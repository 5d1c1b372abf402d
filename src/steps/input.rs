//! The flags that describe the data.

use std::path::PathBuf;
use std::sync::Arc;

use super::{init, reads};
use crate::data::{self, Form, Operand, ReadOptions, Reader, Room, Shape, ShardOrder, Sharing, Source};
use crate::device::host;
use crate::error::{Error, Result};
use crate::files::Footprint;
use crate::flags::flags;
use crate::launch::Scalar;
use crate::monitor::Monitor;
use crate::units::Bytes;
use crate::workload::incremental::State;
use crate::workload::{Input, Request, WeightsFrom, read_ahead};

flags! {
    #[derive(PartialEq)]
    pub struct DataFlags under "Reading DATA" {
        /// Match the columns of a stored model, a --state or --init by their position, whatever their names
        by_place: bool,
        /// Where decoded rows and sorted runs go that do not fit in half of the host memory [default: $TMPDIR]
        scratch: Option<PathBuf> => "DIR",
    }
    groups {
        options: ReadOptions,
    }
}

/// How the rows will be used.
#[derive(Clone)]
pub struct Use {
    pub host_memory: Option<Bytes>,
    pub streams: bool,
    pub head_only: bool,
    pub form: Form,
    /// What holds wherever the flags say nothing.
    pub usual: ReadOptions,
    /// A file of weights.
    pub weights: Option<Operand>,
    pub sharing: Option<Sharing>,
    pub monitor: Monitor,
}

impl Use {
    pub fn of(request: &Request, host_memory: Option<Bytes>, monitor: &Monitor) -> Result<Self> {
        let mut usual = ReadOptions {
            colours: request.takes_colours(),
            weight_column: request.weights().and_then(WeightsFrom::column).map(String::from),
            ..ReadOptions::default()
        };
        if let Some(state) = State::outline(request.state())? {
            usual = usual.for_model(&state.columns, state.preparation.clone().unwrap_or_default());
        }
        Ok(Self {
            host_memory,
            streams: request.takes_streams(),
            head_only: false,
            form: request.form()?,
            usual,
            weights: request.weights().and_then(WeightsFrom::file).cloned(),
            sharing: None,
            monitor: monitor.clone(),
        })
    }

    /// For work that release 0.1 began. It joined shards by name, took no columns from their folders, and took the
    /// greys and places of every image.
    pub fn with_released_defaults(mut self) -> Self {
        self.usual =
            ReadOptions { shard_order: Some(ShardOrder::Name), no_partitions: true, colours: false, ..self.usual };
        self
    }
}

impl DataFlags {
    pub fn declare(&self, data: &Operand, footprint: &mut Footprint) {
        data.path().iter().for_each(|path| footprint.read_rows("the data", path));
        self.scratch.iter().for_each(|folder| footprint.read("--scratch", folder));
    }

    pub fn open(&self, data: &Operand, wanted: &Use) -> Result<Arc<dyn Source>> {
        self.open_quietly(data, wanted).inspect(|source| warn_of_notes(&**source))
    }

    pub fn open_quietly(
        &self,
        data: &Operand,
        Use { host_memory, streams, head_only, form, usual, weights, sharing, monitor }: &Use,
    ) -> Result<Arc<dyn Source>> {
        // The other half is for the devices' buffers.
        let memory = Bytes(host_memory.unwrap_or_else(host::memory).0 / 2);
        let mut options = self.options.or(usual);
        if self.by_place {
            options.model_columns.clear();
        }
        if *form != Form::Floats && options.prepare_rows() {
            return Err(Error::input("--standardize, --missing and --one-hot are for the clusterings"));
        }
        let mut raw = data.open(&Reader {
            options,
            room: Room::new(memory, self.scratch.as_deref())?.into(),
            streams: *streams,
            head_only: *head_only,
            form: *form,
            sharing: sharing.clone(),
            monitor: monitor.clone(),
        })?;
        if *form != Form::Floats {
            return Ok(raw);
        }
        let learned_rows = data::rows_to_prepare_from(&*raw);
        if learned_rows > 0 {
            read_ahead(&mut raw, learned_rows)?;
        }
        let weights = weights.as_ref().map(|file| file.open(&Reader::of(Form::Floats, Some(&*raw))?));
        let weights = weights.transpose().map_err(|error| error.at("--weights"))?;
        let ranks = sharing.as_ref().map(|sharing| sharing.ranks.clone()).unwrap_or_default();
        let mut prepared = data::prepare(raw, weights.as_deref(), &ranks)?;
        // All of a stream's first rows may have been dropped.
        if prepared.shape().rows == 0 {
            read_ahead(&mut prepared, 1)?;
        }
        match prepared.shape().rows {
            0 => Err(Error::input("every row has a missing cell, so --missing drop leaves none").at(prepared.name())),
            _ => Ok(prepared),
        }
    }

    /// Fits a request to its data: the order of the columns of `--init`, and all that the user left open.
    pub fn settle(&self, mut request: Request, input: &mut Input) -> Result<Request> {
        if let Input::Rows(source) = input
            && !self.by_place
        {
            init::match_columns(&mut request, &**source)?;
        }
        request.settle(input).map(|()| request)
    }
}

pub fn warn_of_notes(source: &dyn Source) {
    for origin in source.origin().iter() {
        origin.provenance.notes.iter().for_each(|note| origin.monitor.warn(note));
    }
}

flags! {
    /// DATA, or its size alone.
    #[derive(PartialEq)]
    pub struct ShapeFlags under "Reading DATA" {
        /// In place of DATA, the number of rows, such as 4000000000, 4e9 or 2^32; their --dtype is f32 unless given
        rows: Option<u64> => "N",
    }
    groups {
        data: DataFlags,
    }
}

impl ShapeFlags {
    /// All that planning the request reads, but for its devices.
    pub fn footprint(&self, request: &Request, data: Option<&Operand>) -> Result<Footprint> {
        let mut footprint = Footprint::default();
        data.iter().for_each(|path| self.data.declare(path, &mut footprint));
        request.state().and_then(Operand::path).iter().for_each(|path| footprint.read("--state", path));
        reads::of_request(request, &mut footprint).map(|()| footprint)
    }

    /// Also the request, settled.
    pub fn open(
        &self,
        request: Request,
        data: Option<&Operand>,
        host_memory: Option<Bytes>,
        monitor: &Monitor,
    ) -> Result<(Request, Input)> {
        let mut input = self.input(&request, data, host_memory, monitor)?;
        if input.shape().rows == 0 {
            return Err(
                Error::input("there are no rows, so there is nothing to plan or estimate").at(input.rows().name())
            );
        }
        Ok((self.data.settle(request, &mut input)?, input))
    }

    fn input(
        &self,
        request: &Request,
        data: Option<&Operand>,
        host_memory: Option<Bytes>,
        monitor: &Monitor,
    ) -> Result<Input> {
        let ReadOptions { dims, dtype, .. } = self.data.options;
        let wanted = Use { streams: false, ..Use::of(request, host_memory, monitor)? };
        let usual_dims = match wanted.form {
            Form::AsStored => Some(1),
            Form::Bytes(width) => Some(width as u64),
            _ => None,
        };
        match (data, self.rows.zip(dims.or(usual_dims))) {
            (Some(_), _) if self.rows.is_some() => Err(Error::input("--rows takes the place of DATA; give only one")),
            (Some(path), _) => self.data.open(path, &wanted).map(Input::Rows),
            (None, _) if wanted.form.is_text() => {
                Err(Error::input("the cost of text depends on its words; give a file"))
            }
            (None, Some(_)) if self.data.options.prepare_rows() => {
                Err(Error::input("--standardize, --missing and --one-hot need the rows themselves; give a file"))
            }
            (None, Some((rows, dims))) => {
                let stored = &[dtype.unwrap_or(Scalar::F32)];
                Ok(Input::Shape(Shape::new(rows, dims, wanted.form.element(stored))?, wanted.form.sent_element(stored)))
            }
            (None, None) => Err(Error::input("give a file of rows, or its size with --rows and --dims")),
        }
    }
}
