//! The value of `-k`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::flags::parse_from_str;
use crate::units::count;

/// The numbers of clusters to try, both ends included.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Counts {
    pub least: usize,
    pub most: usize,
}

impl Counts {
    /// That of `-k`, or else that of `--init`.
    pub fn required(given: Option<Self>, of_start: Option<usize>) -> Result<Self> {
        given.or(of_start.map(Self::from)).ok_or_else(|| Error::input("give the number of clusters with -k"))
    }

    pub fn is_single(self) -> bool {
        self.least == self.most
    }
}

parse_from_str!(Counts);

impl From<usize> for Counts {
    fn from(count: usize) -> Self {
        Self { least: count, most: count }
    }
}

impl FromStr for Counts {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        let (least, most) = text.split_once("..").unwrap_or((text, text));
        match (count(least), count(most.trim_start_matches('='))) {
            (Ok(least), Ok(most)) => Ok(Self { least, most }),
            _ => Err(Error::input("write a whole number, or a range such as 2..20")),
        }
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.is_single() { self.least.fmt(f) } else { write!(f, "{}..{}", self.least, self.most) }
    }
}
