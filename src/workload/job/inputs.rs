//! A job with its settings and its inputs, opened and checked.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::broadcast::Broadcast;
use super::code::Code;
use super::declaration::Declaration;
use super::file::{DATA, JobFile};
use super::formula::Scope;
use super::settings::Settings;
use crate::data::{Noise, Operand, Reader, Room, Shape, Source, Table};
use crate::error::{Error, Result};
use crate::launch::Scalar;
use crate::units::{Bytes, GIB};
use crate::workload::{Buffers, Input, Outline, PassBuffer, Setting};

const LARGEST_BROADCAST: Bytes = Bytes(64 * GIB);

#[derive(Clone)]
pub struct Job {
    pub file: Arc<JobFile>,
    pub code: Arc<Code>,
    pub room: Arc<Room>,
    /// The settings, and the inputs' sizes.
    pub scope: Scope,
    pub data: Arc<dyn Source>,
    pub granule: u64,
    /// The rows that a chunk sees before its own, and after them.
    pub halo: [u64; 2],
    pub split: BTreeMap<String, Arc<dyn Source>>,
    pub broadcasts: BTreeMap<String, Broadcast>,
}

/// What a pass calls the job's buffer of this name.
pub fn quoted(name: &str) -> String {
    format!("`{name}`")
}

impl Job {
    pub fn open(
        name: &str,
        set: &BTreeMap<String, String>,
        arrays: &BTreeMap<String, Operand>,
        input: &Input,
    ) -> Result<Self> {
        let file = JobFile::read(name)?;
        let (settings, data) = (Settings::of(&file, set), input.rows());
        let mut scope = settings.scope();
        let mut sources = BTreeMap::from([(DATA.to_owned(), data.clone())]);
        for (name, text) in file.split.iter().filter(|(name, _)| *name != DATA).chain(&file.broadcast) {
            let declared = Declaration::new(&file, text);
            let source = match sources.get(declared.kind) {
                Some(split) => split.clone(),
                None if arrays.contains_key(name) => {
                    arrays[name].open(&Reader::of(declared.form(&settings.scope())?, Some(&*data))?)?
                }
                None => open_input(name, &declared, &settings, input).map_err(|error| error.at(format!("`{name}`")))?,
            };
            if file.split.contains_key(name) && source.shape().rows != data.shape().rows {
                let rows = [&source, &data].map(|source| format!("{} has {} rows", source.name(), source.shape().rows));
                return Err(declared.fault(format!("`{name}` is split with the data, but {}", rows.join(" and "))));
            }
            sources.insert(name.clone(), source);
        }
        for (name, source) in &sources {
            scope.set(&format!("{name}.rows"), source.shape().rows);
            scope.set(&format!("{name}.columns"), source.shape().dims);
        }
        scope.set("columns", data.shape().dims);

        let (mut split, mut broadcasts) = (BTreeMap::new(), BTreeMap::new());
        for (name, text) in file.split.iter().chain(&file.broadcast) {
            let (declared, source) = (Declaration::new(&file, text), &sources[name]);
            let (shape, wanted) = (source.shape(), declared.count(&scope)?);
            if declared.count.is_some() && wanted != shape.dims as u64 {
                return Err(
                    declared.fault(format!("`{name}` must have {wanted} columns, and {} is {shape}", source.name()))
                );
            } else if file.split.contains_key(name) {
                split.insert(name.clone(), source.clone());
            } else if Bytes(shape.bytes()) > LARGEST_BROADCAST {
                return Err(declared.fault(format!("`{name}` is {shape}; a broadcast has at most {LARGEST_BROADCAST}")));
            } else {
                broadcasts.insert(name.clone(), Broadcast::of(&**source, input)?);
            }
        }
        let (halo, granule, code) = (halo(&file, &scope)?, granule(&file, &scope)?, Code::of(&file)?);
        Ok(Self {
            file: file.into(),
            code: code.into(),
            room: input.room(),
            scope,
            data,
            granule,
            halo,
            split,
            broadcasts,
        })
    }

    /// For a rehearsal, in which a row that meets all of the described data meets only its start. Also returns how many
    /// times as many rows there are.
    pub fn abridged(&self) -> (Self, f64) {
        let (mut job, mut factor) = (self.clone(), 1.0);
        for (name, text) in &self.file.broadcast {
            let is_the_data = self.split.contains_key(Declaration::new(&self.file, text).kind);
            if let Some(shape) = self.broadcasts[name].abridged().filter(|_| is_the_data) {
                job.broadcasts.insert(name.clone(), Broadcast::Described(shape));
                job.scope.set(&format!("{name}.rows"), shape.rows);
                factor = self.data.shape().rows as f64 / shape.rows as f64;
            }
        }
        (job, factor)
    }

    /// Makes the run depend on all that the job reads.
    pub fn read_through(&self, setting: &Setting) -> Result<()> {
        setting.depend_on(self.code.text.as_bytes());
        if self.file.app.is_none() {
            setting.depend_on(crate::store::read_text(Path::new(&self.file.name))?.as_bytes());
        }
        for header in self.code.headers()? {
            setting.depend_on(&std::fs::read(&header).map_err(|cause| Error::reading(&header, cause))?);
        }
        for broadcast in self.broadcasts.values() {
            if let Broadcast::Held(_, bytes) = broadcast {
                setting.depend_on(bytes);
            }
        }
        self.split.values().try_for_each(|source| setting.read_through(&**source))
    }

    pub fn check_unchanged(&self) -> Result<()> {
        self.split.values().try_for_each(|source| source.check_unchanged())
    }

    pub fn split_row_bytes(&self) -> u64 {
        self.split.values().map(|source| source.shape().row_bytes()).sum()
    }

    /// Of a pass over the split inputs that yields so many bytes a row.
    pub fn outline(&self, kind: &'static str, output_bytes: f64) -> Outline {
        let sent: usize = self.split.values().map(|source| source.shape().dims * source.stored_element().bytes()).sum();
        let outline = Outline::streaming(kind, self.data.shape(), sent as f64, output_bytes);
        Outline { granule: self.granule, halo: self.halo, ..outline }
    }

    pub fn broadcasts(&self) -> Buffers {
        let mut buffers = Buffers::default();
        self.broadcasts.iter().for_each(|(name, broadcast)| _ = buffers.add(broadcast.buffer(&quoted(name))));
        buffers
    }

    pub fn split_inputs(&self) -> impl Iterator<Item = (&String, PassBuffer)> {
        self.split.iter().map(|(name, source)| (name, PassBuffer::rows_of(&quoted(name), source)))
    }

    /// With the numbers of one chunk.
    pub fn scope_for(&self, rows: &Range<u64>, window: &Range<u64>) -> Scope {
        let mut scope = self.scope.clone();
        scope.set("rows", window.end - window.start);
        scope.set("first_row", window.start);
        scope.set("own_rows", rows.end - rows.start);
        scope.set("own_start", rows.start - window.start);
        scope
    }
}

fn open_input(name: &str, declared: &Declaration, settings: &Settings, data: &Input) -> Result<Arc<dyn Source>> {
    let Some(value) = settings.0.get(name) else {
        let what = if matches!(declared.kind, "string" | "hex") { declared.kind.to_uppercase() } else { "FILE".into() };
        return Err(Error::input(format!("give it with --set {name}={what}")));
    };
    let bytes = match (declared.kind, data, value.split_once('x').and_then(|(a, b)| a.parse().ok().zip(b.parse().ok())))
    {
        ("string", ..) => value.as_bytes().to_vec(),
        ("hex", ..) => from_hex(value).ok_or_else(|| Error::input(format!("`{value}` is not pairs of hex digits")))?,
        (_, Input::Shape(..), Some((rows, dims))) => {
            let element = declared.form(&settings.scope())?.element(&[]);
            return Ok(Arc::new(Noise::new(Shape::new(rows, dims, element)?)));
        }
        _ => return Reader::of(declared.form(&settings.scope())?, Some(&*data.rows()))?.open(Path::new(value)),
    };
    match bytes.len() as u64 {
        0 => Err(Error::input("it is empty")),
        rows => Ok(Arc::new(Table::from_bytes(name, Shape { rows, dims: 1, element: Scalar::U8 }, &bytes))),
    }
}

fn from_hex(text: &str) -> Option<Vec<u8>> {
    let digits = text.trim().trim_start_matches("0x").chars().map(|digit| digit.to_digit(16));
    let digits = digits.collect::<Option<Vec<u32>>>().filter(|digits| digits.len() % 2 == 0)?;
    Some(digits.chunks(2).map(|pair| (16 * pair[0] + pair[1]) as u8).collect())
}

fn halo(file: &JobFile, scope: &Scope) -> Result<[u64; 2]> {
    let Some(halo) = &file.halo else { return Ok([0; 2]) };
    match file.counts(halo, scope)?[..] {
        [both] => Ok([both; 2]),
        [before, after] => Ok([before, after]),
        _ => Err(file.fault(halo, "a halo is one count, or the rows before and after")),
    }
}

fn granule(file: &JobFile, scope: &Scope) -> Result<u64> {
    let Some(granule) = &file.granule else { return Ok(1) };
    let rows = file.count(granule, scope)?;
    if rows.is_power_of_two() { Ok(rows) } else { Err(file.fault(granule, "a granule is a power of two")) }
}
