//! The processes of one run. Each takes the same steps on its own rows, and all call the same collectives in one order.

#[cfg(feature = "mpi")]
mod heartbeat;
mod launcher;
#[cfg(feature = "mpi")]
mod mpi;
#[cfg(test)]
pub mod threads;

use std::sync::{Arc, OnceLock};

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use launcher::{launch, world};

use crate::error::{Error, Result};
use crate::packed::Packed;
use crate::units::Seconds;

/// The silence after which a rank counts as frozen.
#[cfg(feature = "mpi")]
const USUAL_TIMEOUT: Seconds = Seconds(60.0);

pub trait Transport: Send + Sync {
    fn index(&self) -> usize;

    fn count(&self) -> usize;

    /// Every rank's bytes, in order. A rank with a `failure` waits only briefly, then prints it and ends all ranks.
    fn gather(&self, mine: Packed, failure: Option<&Error>) -> Vec<Packed>;

    fn set_timeout(&self, _: Seconds) {}

    /// Adds every rank's cells, wrapping.
    fn add(&self, cells: &mut [u64]);
}

/// By default, one process alone.
#[derive(Clone, Default)]
pub struct Ranks {
    transport: Option<Arc<dyn Transport>>,
    /// The error that all ranks have been told of. No collective runs after it.
    failure: Arc<OnceLock<Error>>,
}

impl Ranks {
    #[cfg(any(test, feature = "mpi"))]
    fn over(transport: impl Transport + 'static) -> Self {
        Self { transport: Some(Arc::new(transport)), failure: Arc::default() }
    }

    pub fn index(&self) -> usize {
        self.transport.as_ref().map_or(0, |transport| transport.index())
    }

    pub fn count(&self) -> usize {
        self.transport.as_ref().map_or(1, |transport| transport.count())
    }

    /// How long a rank may be silent before all are ended.
    pub fn set_timeout(&self, timeout: Seconds) {
        self.transport.iter().for_each(|transport| transport.set_timeout(timeout));
    }

    /// The first rank does what must be done once.
    pub fn is_first(&self) -> bool {
        self.index() == 0
    }

    /// Every rank's value, in rank order, or the error of a rank that has failed.
    pub fn gather<T: Serialize + DeserializeOwned>(&self, mine: T) -> Result<Vec<T>> {
        self.exchange(Ok(mine))
    }

    /// As `gather`, and adds up every rank's `sums`.
    pub fn gather_and_add<T: Serialize + DeserializeOwned>(&self, mine: T, sums: &mut [i64]) -> Result<Vec<T>> {
        let all = self.gather(mine)?;
        if let Some(transport) = self.transport.as_ref().filter(|_| !sums.is_empty()) {
            transport.add(bytemuck::cast_slice_mut(sums));
        }
        Ok(all)
    }

    /// Runs `work` on the first rank only, and gives every rank the result.
    pub fn by_first<T: Serialize + DeserializeOwned>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let all = self.gather(Vec::from_iter(self.is_first().then(work).transpose()?))?;
        all.into_iter().flatten().next().ok_or_else(|| Error::failure("the first rank did not answer"))
    }

    /// The last collective. If any rank has failed, all return an error.
    pub fn conclude(&self, outcome: Result<()>) -> Result<()> {
        match self.failure.get() {
            Some(failure) => outcome.and(Err(failure.clone())),
            None => self.exchange(outcome).map(drop),
        }
    }

    pub fn refuse_several(&self, what: &str) -> Result<()> {
        match self.count() {
            1 => Ok(()),
            count => Err(Error::input(format!("{what} runs on one machine, not on {count} ranks; start it alone"))),
        }
    }

    fn exchange<T: Serialize + DeserializeOwned>(&self, mine: Result<T>) -> Result<Vec<T>> {
        let Some(transport) = &self.transport else { return mine.map(|mine| vec![mine]) };
        let placed = |rank: usize, error: &Error| error.clone().at(format!("rank {rank}"));
        let failure = mine.as_ref().err().map(|error| placed(self.index(), error));
        // Packed twice, since a rank that has failed cannot know what kind of value the others are sending.
        let packed = transport.gather(Packed::of(&mine.and_then(|mine| Packed::of(&mine)))?, failure.as_ref());
        let all = packed.iter().map(Packed::unpack).collect::<Result<Vec<Result<Packed>>>>()?;
        let mut errors = all.iter().enumerate().filter_map(|(rank, each)| Some((rank, each.as_ref().err()?)));
        let Some((rank, error)) = errors.next() else { return all.iter().flatten().map(Packed::unpack).collect() };
        let is_common = all.iter().all(|each| each.as_ref().err() == Some(error));
        Err(self.failure.get_or_init(|| if is_common { error.clone() } else { placed(rank, error) }).clone())
    }
}
