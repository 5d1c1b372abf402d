//! From what the user calls DATA to a source of rows.

use std::collections::HashSet;
use std::fs::File;
use std::hash::Hash;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::binary_stream::BinaryStream;
use super::dataset::Dataset;
use super::format::{self, Format};
use super::gzip::Gunzip;
use super::inflow::Inflow;
use super::part::Contents;
use super::partition::Partition;
use super::pipe::Pipe;
use super::reader::Reading;
use super::stored::Stored;
use super::workspace::Workspace;
use super::{Form, Reader, Source, arrays, arrow, binary, opaque, parquet, picture, shards, stream, text};
use crate::error::{Error, Result};
use crate::monitor::{Activity, Amount, Counted};
use crate::units::Seconds;

const STANDARD_INPUT: &str = "-";
/// Well within the usual limit of 1024 for a process.
const MOST_OPEN_FILES: usize = 256;
/// More than one, since a shard may be empty.
const HEAD_SHARDS: usize = 8;
const SHARD_WORKSPACE: u64 = 2 * Workspace::LEAST;

/// For a small file that needs no options, such as centres.
pub fn open(path: &Path) -> Result<Arc<dyn Source>> {
    Reader::of(Form::Floats, None)?.open(path)
}

/// A file whose format is known.
struct Opened {
    name: String,
    format: Format,
    inflow: Inflow,
    /// The same bytes, unless they are piped or compressed.
    stored: Option<Stored>,
}

impl Reader {
    pub fn open(&self, path: &Path) -> Result<Arc<dyn Source>> {
        let start = Instant::now();
        // A decoder takes a read that was cancelled for a damaged file.
        let mut dataset = self.dataset(path).or_else(|error| self.monitor.cancel.check().and(Err(error)))?;
        if matches!(self.form, Form::Lines | Form::Sequences) {
            let lines = opaque::lines(&dataset, self.form, &self.room).map_err(|error| error.at(dataset.name()))?;
            dataset = Dataset::new(dataset.name(), vec![(dataset.name(), lines)], self, is_piped(path))?;
        }
        Ok(Arc::new(dataset.decoded_in(Seconds::since(start))))
    }

    fn dataset(&self, path: &Path) -> Result<Dataset> {
        let mut files = shards::in_order(path, self.options.shard_order)?;
        let is_cut = self.head_only && files.len() > HEAD_SHARDS;
        files.truncate(if is_cut { HEAD_SHARDS } else { usize::MAX });
        let sizes =
            files.iter().map(|file| file.metadata().ok().filter(|found| found.is_file()).map(|found| found.len()));
        let _task = self
            .monitor
            .start(Activity::Reading, sizes.sum::<Option<u64>>().map_or(Amount::UnknownBytes, Amount::Bytes));
        if let [file] = &files[..]
            && is_piped(file)
        {
            return self.piped(self.identify(file, true)?);
        }
        let (reading, keep_open) = (self.reading(), files.len() <= MOST_OPEN_FILES);
        let decode = |file: &PathBuf, workspace| {
            let partitions = if self.options.no_partitions { Vec::new() } else { Partition::of_shard(path, file) };
            self.identify(file, keep_open)?.contents(Reading { workspace, partitions: &partitions, ..reading })
        };
        let sharing = self.sharing.as_ref().filter(|sharing| sharing.ranks.count() > 1 && files.len() > 1);
        let mut offers = Vec::new();
        if let Some(sharing) = sharing {
            let offer = |file, workspace| sharing.offer(decode(file, workspace)?);
            offers = sharing
                .exchange(reading.workspace.map(SHARD_WORKSPACE, sharing.own(&files).iter(), offer), files.len())?;
        }
        offers.resize_with(files.len(), || None);

        let (names, columns) = (Interned::default(), Interned::default());
        let read = |(file, offer): (&PathBuf, _), workspace| {
            let mut contents = match sharing.zip(offer) {
                Some((sharing, decoded)) => sharing.open(decoded, keep_open, &self.room)?,
                None => decode(file, workspace)?,
            };
            contents.is_cut |= is_cut;
            names.share(&mut contents.names);
            contents.parts.iter_mut().for_each(|part| columns.share(&mut part.columns));
            Ok((file.display().to_string(), contents))
        };
        let mut shards = reading.workspace.map(SHARD_WORKSPACE, files.iter().zip(offers), read)?;
        if self.form.is_text() {
            shards.iter_mut().rev().skip(1).try_for_each(|(_, text)| opaque::end_line(text, &self.room))?;
        }
        Dataset::new(path.display().to_string(), shards, self, false)
    }

    fn identify(&self, path: &Path, keep_open: bool) -> Result<Opened> {
        let (mut name, monitor) = (path.display().to_string(), self.monitor.clone());
        let cancel = monitor.cancel.clone();
        let (mut inflow, mut stored) = if name == STANDARD_INPUT {
            if io::stdin().is_terminal() {
                return Err(Error::input("DATA is `-`, and nothing is piped in"));
            }
            name = "standard input".to_owned();
            (Inflow::new(Counted(Pipe::new(io::stdin(), cancel), monitor)), None)
        } else if is_piped(path) {
            let file = File::open(path).map_err(|cause| Error::reading(path, cause))?;
            (Inflow::new(Counted(Pipe::new(file, cancel), monitor)), None)
        } else {
            let file = Stored::open(path)?;
            (Inflow::new(Counted(file.reader(0), monitor)), Some(if keep_open { file } else { file.closed(path) }))
        };
        if !matches!(self.form, Form::Bytes(_))
            && format::is_gzip(&mut inflow, path, &self.options).map_err(|error| error.at(&name))?
        {
            (inflow, stored) = (Inflow::new(Gunzip::new(inflow)), None);
        }
        let format = match self.form.is_opaque() {
            true => Ok(Format::Opaque),
            false => format::detect(&mut inflow, path, stored.as_ref().map(Stored::len), &self.options),
        };
        match format.map_err(|error| error.at(&name))? {
            format if self.options.array.is_some() && !matches!(format, Format::Arrays(_)) => {
                Err(Error::input("--array is for .npz, safetensors and HDF5 files, and this is none").at(name))
            }
            format => Ok(Opened { name, format, inflow, stored }),
        }
    }

    fn piped(&self, opened: Opened) -> Result<Dataset> {
        let name = opened.name.clone();
        let started = match opened.format {
            Format::Binary(binary) if self.streams => {
                BinaryStream::new(opened.inflow, binary, &self.options).map(|stream| {
                    let contents = Contents { categories: stream.selection.category_places(), ..Contents::default() };
                    (Box::new(stream) as _, contents)
                })
            }
            Format::Text if self.streams => text::stream(opened.inflow, self.reading()),
            _ => return Dataset::new(name.clone(), vec![(name, opened.contents(self.reading())?)], self, true),
        };
        let (batches, contents) = started.map_err(|error| error.at(&name))?;
        stream::start(name, batches, contents, self)
    }
}

impl Opened {
    fn contents(self, reading: Reading) -> Result<Contents> {
        let (Self { name, format, inflow, stored }, Reading { options, room, form, .. }) = (self, reading);
        let by_range = |inflow| stored.map_or_else(|| Stored::spooled(inflow, room), Ok);
        let in_place = |stored: &Stored, extents| Contents::in_place(stored, extents, options, room);
        let read = || match format {
            Format::Text => text::decode(inflow, reading),
            Format::Parquet => parquet::decode(by_range(inflow)?, reading),
            Format::Arrow => arrow::decode(by_range(inflow)?, reading),
            Format::Binary(binary) => {
                by_range(inflow).and_then(|stored| in_place(&stored, binary::extents(binary, &stored, options)?))
            }
            Format::Arrays(archive) => arrays::read(by_range(inflow)?, archive, reading)
                .and_then(|(stored, extents)| in_place(&stored, extents)),
            Format::Image(codec) => match picture::decode(&by_range(inflow)?, codec, room)? {
                image if form == Form::Floats => Contents::of_image(image, options, room),
                image => image.greys(room).and_then(|(greys, extent)| in_place(&greys, vec![extent])),
            },
            Format::Opaque if options.describe_a_table() => {
                Err(Error::input("it is read whole, with no columns or types"))
            }
            Format::Opaque => opaque::contents(by_range(inflow)?, reading),
        };
        let mut contents = read().map_err(|error| error.at(name))?;
        if !matches!(format, Format::Text | Format::Parquet | Format::Arrow | Format::Opaque) {
            let note =
                |Partition { key, .. }: &Partition| format!("only a table gets the column `{key}` from its folder");
            contents.notes.extend(reading.partitions.iter().map(note));
        }
        Ok(contents)
    }
}

/// Thousands of wide shards would each keep a list of the same columns.
#[derive(Default)]
struct Interned<T>(Mutex<HashSet<Arc<[T]>>>);

impl<T: Hash + Eq> Interned<T> {
    fn share(&self, list: &mut Arc<[T]>) {
        let mut known = self.0.lock();
        match known.get(list) {
            Some(same) => *list = same.clone(),
            None => _ = known.insert(list.clone()),
        }
    }
}

/// Whether it can be read only once.
pub fn is_piped(path: &Path) -> bool {
    path == Path::new(STANDARD_INPUT) || path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
}
