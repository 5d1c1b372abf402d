//! What a user can choose.

use serde::{Deserialize, Serialize};

use super::bandwidth::{Bandwidth, Scales};
use crate::error::{Error, Result};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Options {
    /// Empty until it is settled, if the user gave none.
    pub bandwidth: Bandwidth,
    /// A seed's moves.
    pub max_iter: u32,
}

impl Options {
    pub const USUAL_MAX_ITER: u32 = 300;

    pub fn scales(&self, dims: usize) -> Result<Scales> {
        if self.max_iter == 0 {
            return Err(Error::input("--max-iter must be at least 1"));
        }
        self.bandwidth.scales(dims)
    }
}
