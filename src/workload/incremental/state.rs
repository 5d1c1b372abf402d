//! The file of `--state`: a model, and what it has seen.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::Learner;
use super::numbering::Numbering;
use crate::data::{Operand, Preparation, Source};
use crate::error::{Error, Result};
use crate::files::NextState;
use crate::store::Format;
use crate::workload::fingerprint::{Fingerprint, skip_known};
use crate::workload::mean_shift::Bandwidth;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct State<M> {
    format: Format,
    algorithm: String,
    dims: usize,
    /// Where the data has named them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<String>,
    /// The model is one of the rows as this leaves them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preparation: Option<Arc<Preparation>>,
    pub blocks: u64,
    pub rows: u64,
    /// The files and streams whose rows it has, in order.
    #[serde(default)]
    pub absorbed: Vec<Fingerprint>,
    #[serde(default)]
    pub numbering: Numbering,
    pub model: M,
}

/// All that must be known of a model before the data is read.
#[derive(Deserialize)]
pub struct Outline {
    pub bandwidth: Option<Bandwidth>,
}

impl State<Outline> {
    /// It is parsed once in a run, however often it is asked for.
    pub fn outline(file: Option<&Operand>) -> Result<Option<Arc<Self>>> {
        let Some(file) = file else { return Ok(None) };
        file.load(|| file.text()?.map(|text| parse(&text).map(Arc::new).map_err(|error| error.at(file))).transpose())
    }

    pub fn has_absorbed(&self, source: &Arc<dyn Source>) -> Result<bool> {
        let rows = source.shape().rows;
        Ok(skip_known(&mut self.absorbed.clone(), &mut source.clone(), 0..rows)? == rows)
    }
}

fn parse<M: DeserializeOwned>(text: &str) -> Result<State<M>> {
    serde_json::from_str(text).map_err(|cause| Error::input(format!("this is no whole state file: {cause}")))
}

impl<M: Default + Serialize + DeserializeOwned> State<M> {
    /// What the file holds and its digest, or an empty model if there is no file yet.
    pub fn open<L>(file: Option<&Operand>, learner: &L, source: &dyn Source) -> Result<(Self, Option<u64>)>
    where
        L: Learner<Model = M>,
    {
        let dims = source.shape().dims;
        let text = file.map(Operand::text).transpose()?.flatten();
        let (mut state, digest) = match file.zip(text).zip(State::outline(file)?) {
            Some(((file, text), outline)) => {
                let state = Self::checked(&text, &outline, learner, dims).map_err(|error| error.at(file))?;
                (state, Some(xxh3_64(text.as_bytes())))
            }
            None => (Self::empty(L::NAME, dims), None),
        };
        if let Some(origin) = source.origin().filter(|_| state.columns.is_empty()) {
            state.columns = origin.provenance.columns.clone();
        }
        if digest.is_none() {
            state.preparation = source.origin().and_then(|origin| origin.provenance.preparation.clone());
        }
        Ok((state, digest))
    }

    fn empty(algorithm: &str, dims: usize) -> Self {
        let (columns, preparation, absorbed, numbering, model) = Default::default();
        Self {
            format: Format,
            algorithm: algorithm.into(),
            dims,
            columns,
            preparation,
            blocks: 0,
            rows: 0,
            absorbed,
            numbering,
            model,
        }
    }

    fn checked<L: Learner<Model = M>>(text: &str, outline: &State<Outline>, learner: &L, dims: usize) -> Result<Self> {
        let State { algorithm, dims: stored, .. } = outline;
        if algorithm != L::NAME {
            return Err(Error::input(format!("this is the state of {algorithm}, not of {}", L::NAME)));
        }
        if *stored != dims {
            return Err(Error::input(format!("this state is for {stored} columns, and the data has {dims}")));
        }
        let mut state: Self = parse(text)?;
        learner.check_model(&state.model, dims)?;
        state.number_clusters(learner).map(|()| state)
    }

    /// In a state of release 0.1 they went by their indices.
    pub fn number_clusters<L: Learner<Model = M>>(&mut self, learner: &L) -> Result<()> {
        let count = learner.cluster_count(&self.model);
        if self.numbering.numbers().is_empty() {
            self.numbering = Numbering::plain(count);
        }
        self.numbering.check(count)
    }

    /// The file's next contents, in which it has `absorbed` these too. None if there are none.
    pub fn next(&mut self, absorbed: &[Fingerprint]) -> Result<Option<NextState>> {
        let Some(last) = absorbed.last() else { return Ok(None) };
        self.absorbed.extend_from_slice(absorbed);
        let text = serde_json::to_string(self).map_err(Error::failure);
        self.absorbed.truncate(self.absorbed.len() - absorbed.len());
        Ok(Some(NextState { text: text? + "\n", proof: last.digest().to_owned() }))
    }
}
