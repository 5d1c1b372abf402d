//! A job as a user asks for it: its name or path, and its settings.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::code::Code;
use super::declaration::Declaration;
use super::direct::Direct;
use super::file::{DATA, JobFile};
use super::inputs::Job;
use super::mapreduce::MapReduce;
use super::settings::Settings;
use super::{apps, looping, mapreduce, outputs, run, settings};
use crate::data::{Form, Operand, Source};
use crate::error::Result;
use crate::flags::flags;
use crate::store;
use crate::workload::{Descriptor, Forecast, Input, Named, Setting, Workload};

flags! {
    pub struct JobFlags {
        /// one of its settings, or the file of one of its inputs; repeat it for each
        set: Vec<Operand> => "NAME=VALUE",
    }
}

/// Its paths are absolute.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Options {
    /// An application's name, or a path.
    pub job: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub set: BTreeMap<String, String>,
    /// The inputs among those that are in memory.
    #[serde(skip)]
    pub arrays: BTreeMap<String, Operand>,
}

impl Options {
    /// `assignments` are `NAME=VALUE`.
    pub fn new(name: &str, assignments: &[String]) -> Result<Self> {
        let file = JobFile::read(name)?;
        let job =
            if file.app.is_some() { name.to_owned() } else { store::absolute(Path::new(name)).display().to_string() };
        Ok(Self { job, set: settings::assigned(&file, assignments)?, arrays: BTreeMap::new() })
    }
}

impl Named for Options {
    type Flags = JobFlags;
    type Predictor = Self;

    fn names() -> Vec<&'static str> {
        apps::APPS.iter().map(|app| app.name).collect()
    }

    fn answers_to(name: &str) -> bool {
        let extension = Path::new(name).extension().unwrap_or_default();
        apps::find(name).is_some() || ["yaml", "yml"].iter().any(|yaml| extension.eq_ignore_ascii_case(yaml))
    }

    fn title() -> String {
        "An application or a job".into()
    }

    /// An array in memory sets the input that it is named after.
    fn from_flags(name: &str, JobFlags { set }: JobFlags) -> Result<Self> {
        let assignment = |each: &Operand| each.label().map_or(each.to_string(), |input| format!("{input}={each}"));
        let arrays = set.iter().filter_map(|each| Some((each.label()?.to_owned(), each.clone()))).collect();
        Ok(Self { arrays, ..Self::new(name, &Vec::from_iter(set.iter().map(assignment)))? })
    }
}

impl fmt::Display for Options {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.job)
    }
}

impl Descriptor for Options {
    fn form(&self) -> Result<Form> {
        let file = JobFile::read(&self.job)?;
        Declaration::new(&file, &file.split[DATA]).form(&Settings::of(&file, &self.set).scope())
    }

    fn files(&self) -> Result<Vec<String>> {
        let file = JobFile::read(&self.job)?;
        let arrays = file.output_names().map(|name| outputs::file_name(name));
        Ok(arrays.chain(file.map.as_ref().map(|_| mapreduce::PAIRS.to_owned())).collect())
    }

    /// Every path of the user's that the job reads beside DATA. An input's may be a folder or a pattern.
    fn reads(&self) -> Result<Vec<PathBuf>> {
        let file = JobFile::read(&self.job)?;
        let mut paths = Vec::from_iter(Settings::of(&file, &self.set).paths(&file));
        if file.app.is_none() {
            paths.extend([self.job.clone().into(), file.source_path()].into_iter().chain(Code::of(&file)?.headers()?));
        }
        Ok(paths)
    }

    fn forecast(&self, input: &Input) -> Result<Forecast> {
        let job = Job::open(&self.job, &self.set, &self.arrays, input)?;
        if job.file.map.is_some() { MapReduce::new(job)?.forecast() } else { Ok(Direct::new(job)?.forecast()) }
    }

    fn start(&self, data: Arc<dyn Source>, setting: &Setting) -> Result<Box<dyn Workload>> {
        let job = Job::open(&self.job, &self.set, &self.arrays, &Input::Rows(data))?;
        job.read_through(setting)?;
        let setting = setting.clone();
        Ok(match job.file.map {
            Some(_) => Box::new(mapreduce::Run::new(MapReduce::new(job)?, setting)),
            None if job.file.repeat.is_some() => Box::new(looping::Looping::new(Direct::new(job)?, setting)?),
            None => Box::new(run::Run::new(Direct::new(job)?, setting)?),
        })
    }
}
