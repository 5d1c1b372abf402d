//! The flags that describe the data.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{init, reads};
use crate::data::{Form, ReadOptions, Reader, Room, Shape, ShardOrder, Sharing, Source, Table};
use crate::device::host;
use crate::error::{Error, Result};
use crate::files::Footprint;
use crate::launch::Scalar;
use crate::monitor::Monitor;
use crate::units::{Bytes, count};
use crate::workload::incremental::State;
use crate::workload::{Input, Request};

pub const DATA_HELP: &str = "The rows: .npy, Parquet, CSV or other text, .fvecs, raw binary or an image, perhaps gzipped; \
    a folder or quoted pattern of shards; or - for standard input";

pub fn workload_help() -> String {
    format!("One of {}; or a job.yaml", Request::names().join(", "))
}

#[derive(clap::Args, Default, PartialEq)]
pub struct DataFlags {
    #[command(flatten)]
    options: ReadOptions,
    /// Match the columns of a stored model, a --state or --init by their position, whatever their names
    #[arg(long)]
    pub by_place: bool,
    /// Where decoded rows and sorted runs go that do not fit in half of the host memory [default: $TMPDIR]
    #[arg(long, value_name = "DIR")]
    scratch: Option<PathBuf>,
    /// Rows that a program has given in place of a file.
    #[arg(skip)]
    pub held: Option<Arc<Table>>,
}

/// How the rows will be used.
pub struct Use {
    pub host_memory: Option<Bytes>,
    pub streams: bool,
    pub form: Form,
    /// What holds wherever the flags say nothing.
    pub usual: ReadOptions,
    pub sharing: Option<Sharing>,
    pub monitor: Monitor,
}

impl Use {
    pub fn of(request: &Request, host_memory: Option<Bytes>, monitor: &Monitor) -> Result<Self> {
        let usual = ReadOptions {
            model_columns: State::outline(request.state())?.map(|state| state.columns).unwrap_or_default(),
            colours: matches!(request, Request::Kmeans(_)),
            ..ReadOptions::default()
        };
        Ok(Self {
            host_memory,
            streams: request.takes_streams(),
            form: request.form()?,
            usual,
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
    pub fn declare(&self, path: &Path, footprint: &mut Footprint) {
        if self.held.is_none() {
            footprint.read_rows("the data", path);
        }
        self.scratch.iter().for_each(|folder| footprint.read("--scratch", folder));
    }

    pub fn open(&self, path: &Path, wanted: &Use) -> Result<Arc<dyn Source>> {
        self.open_quietly(path, wanted).inspect(|source| warn_of_notes(&**source))
    }

    pub fn open_quietly(
        &self,
        path: &Path,
        Use { host_memory, streams, form, usual, sharing, monitor }: &Use,
    ) -> Result<Arc<dyn Source>> {
        if let Some(rows) = &self.held {
            let shape = rows.shape();
            return match form.element(&[shape.element])? {
                _ if !self.options.is_default() => Err(Error::input("the options for reading apply to files only")),
                wanted if wanted == shape.element => Ok(rows.clone()),
                wanted => Err(Error::input(format!("the values are {shape}, and this workload takes {wanted}"))),
            };
        }
        // The other half is for the devices' buffers.
        let memory = Bytes(host_memory.unwrap_or_else(host::memory).0 / 2);
        let mut options = self.options.or(usual);
        if self.by_place {
            options.model_columns.clear();
        }
        Reader {
            options,
            room: Room::new(memory, self.scratch.as_deref())?.into(),
            streams: *streams,
            form: *form,
            sharing: sharing.clone(),
            monitor: monitor.clone(),
        }
        .open(path)
    }

    /// Fits a request to its data: the order of the columns of `--init`, and all that the user left open.
    pub fn settle(&self, mut request: Request, input: &mut Input) -> Result<Request> {
        if let Input::Rows(source) = input
            && !self.by_place
        {
            init::match_columns(&mut request, &**source)?;
        }
        request.settled(input)
    }
}

pub fn warn_of_notes(source: &dyn Source) {
    for origin in source.origin().iter() {
        origin.provenance.notes.iter().for_each(|note| origin.monitor.warn(note));
    }
}

/// DATA, or its size alone.
#[derive(clap::Args, Default, PartialEq)]
pub struct ShapeFlags {
    #[command(flatten)]
    pub data: DataFlags,
    /// In place of DATA, the number of rows, such as 4000000000, 4e9 or 2^32; their --dtype is f32 unless given
    #[arg(long, value_name = "N", value_parser = count::<u64>, conflicts_with = "data")]
    rows: Option<u64>,
}

impl ShapeFlags {
    /// All that planning the request reads, but for its devices.
    pub fn footprint(&self, request: &Request, data: Option<&Path>) -> Result<Footprint> {
        let mut footprint = Footprint::default();
        data.iter().for_each(|path| self.data.declare(path, &mut footprint));
        request.state().iter().for_each(|path| footprint.read("--state", path));
        reads::of_request(request, &mut footprint).map(|()| footprint)
    }

    /// Also the request, settled.
    pub fn open(
        &self,
        request: Request,
        data: Option<&Path>,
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
        data: Option<&Path>,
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
            (Some(path), _) => self.data.open(path, &wanted).map(Input::Rows),
            (None, _) if wanted.form.is_text() => {
                Err(Error::input("the cost of text depends on its words; give a file"))
            }
            (None, Some((rows, dims))) => {
                Shape::new(rows, dims, wanted.form.element(&[dtype.unwrap_or(Scalar::F32)])?).map(Input::Shape)
            }
            (None, None) => Err(Error::input("give a file of rows, or its size with --rows and --dims")),
        }
    }
}
