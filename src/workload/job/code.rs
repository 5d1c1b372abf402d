//! A job's kernels: read as PTX, or compiled once for each generation of card.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use tempfile::TempDir;

use super::file::JobFile;
use crate::error::{Error, Result};
use crate::launch::Kernel;
use crate::model::GpuModel;
use crate::ptx::{Module, Program};
use crate::store;
use crate::toolkit::{CudaSource, SmTarget, scratch_folder};

macro_rules! headers {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../../kernels/mapreduce/", $name)))),*] };
}

const HEADERS: [(&str, &str); 5] = headers!("bytes.cuh", "heap.cuh", "table.cuh", "emitter.cuh", "mapreduce.cuh");

pub struct Code {
    /// PTX, unless there is a `cuda` source.
    pub text: Arc<str>,
    cuda: Option<CudaSource>,
    /// What errors call it.
    name: String,
    compiled: Mutex<HashMap<SmTarget, Result<Arc<str>>>>,
    entries: Mutex<HashMap<Asked, Arc<Entry>>>,
}

/// With no name, the only kernel.
type Asked = (SmTarget, Option<String>);

pub struct Entry {
    pub kernel: Kernel,
    pub program: Program,
}

impl Code {
    pub fn of(file: &JobFile) -> Result<Self> {
        let path = file.source_path();
        let read = || store::read_source(&path).map(Arc::from).map_err(|error| file.fault(&file.source, error));
        let text = file.app.map_or_else(read, |app| Ok(app.ptx()))?;
        let is_ptx =
            file.app.is_some() || path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("ptx"));
        let includes = file.includes.iter().map(|folder| file.folder().join(folder)).collect();
        let name = path.display().to_string();
        let cuda = (!is_ptx).then(|| CudaSource { path, includes, defines: file.defines.clone() });
        Ok(Self { text, cuda, name, compiled: Mutex::default(), entries: Mutex::default() })
    }

    /// Those of the user's own that the source includes.
    pub fn headers(&self) -> Result<Vec<PathBuf>> {
        let Some(source) = &self.cuda else { return Ok(Vec::new()) };
        let (source, ours) = with_our_headers(source)?;
        Ok(source.headers()?.into_iter().filter(|header| !header.starts_with(&ours)).collect())
    }

    /// An error if the source is at fault. Inside, one if it has no such kernel.
    pub fn entry(&self, gpu: &GpuModel, name: Option<&str>) -> Result<Result<Arc<Entry>>> {
        let key = (SmTarget::of(gpu), name.map(str::to_owned));
        let mut entries = self.entries.lock();
        if let Some(known) = entries.get(&key) {
            return Ok(Ok(known.clone()));
        }
        let ptx = self.ptx(key.0)?;
        let module = Module::parse(&ptx).map_err(|error| error.at(&self.name))?;
        if let Err(missing) = module.kernel(name) {
            return Ok(Err(Error::input(missing.to_string().replace("--kernel", "`kernel`")).at(&self.name)));
        }
        let program = module.program(name).map_err(|error| error.at(&self.name))?;
        let entry = Arc::new(Entry { kernel: Kernel::new(ptx.clone(), program.name()), program });
        Ok(Ok(entries.entry(key).or_insert(entry).clone()))
    }

    fn ptx(&self, architecture: SmTarget) -> Result<Arc<str>> {
        let Some(source) = &self.cuda else { return Ok(self.text.clone()) };
        let compile = || {
            let (source, _folder) = with_our_headers(source)?;
            Ok(source.compile(architecture).map_err(|error| error.at(&self.name))?.ptx)
        };
        self.compiled.lock().entry(architecture).or_insert_with(compile).clone()
    }
}

/// The same source, which finds MapReduce's headers for as long as the folder lasts.
fn with_our_headers(source: &CudaSource) -> Result<(CudaSource, TempDir)> {
    let (folder, mut source) = (scratch_folder()?, source.clone());
    for (name, text) in HEADERS {
        let path = folder.path().join(name);
        fs::write(&path, text).map_err(|cause| Error::writing(&path, cause))?;
    }
    source.includes.push(folder.path().to_owned());
    Ok((source, folder))
}
