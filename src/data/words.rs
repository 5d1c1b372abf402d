//! The values of one-hot columns, as numbers that a row can hold. A number stands for itself and a word for its hash,
//! so threads, shards and ranks agree on the codes without meeting.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::RwLock;
use xxhash_rust::xxh3::xxh3_64;

use crate::error::{Error, Result};

/// A row has no more columns than this.
pub const MOST_VALUES: usize = 1 << 16;
/// 2^400. The codes of words are from this to twice this, beyond any number that would name a category.
pub const FIRST_CODE: f64 = f64::from_bits((1023 + 400) << 52);
/// From here on, a float may stand for several integers.
const INEXACT_FROM: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

/// The words that have been read, by the bits of their codes. Clones share them.
#[derive(Clone, Default)]
pub struct Words(Arc<RwLock<BTreeMap<u64, String>>>);

/// Nothing for a number that has lost digits, and so must be taken as a word.
pub fn code_of_number(number: f64) -> Option<f64> {
    (number.abs() < INEXACT_FROM).then_some(number + 0.0)
}

/// NaN for no text at all.
pub fn code_of(text: &str) -> f64 {
    let of_word = || f64::from_bits(FIRST_CODE.to_bits() | xxh3_64(text.as_bytes()) >> 12);
    if text.is_empty() { f64::NAN } else { text.parse().ok().and_then(code_of_number).unwrap_or_else(of_word) }
}

pub fn too_many() -> Error {
    Error::input(format!("there are more than {MOST_VALUES} different values, each of which would become a column"))
}

impl Words {
    /// As `code_of`. It also keeps the word, unless there are too many already.
    pub fn code(&self, text: &str) -> f64 {
        let code = code_of(text);
        let is_wanted =
            |words: &BTreeMap<u64, String>| words.len() <= MOST_VALUES && !words.contains_key(&code.to_bits());
        if code >= FIRST_CODE && is_wanted(&self.0.read()) {
            self.0.write().insert(code.to_bits(), text.to_owned());
        }
        code
    }

    pub fn text_of(&self, code: f64) -> Result<String> {
        match self.0.read().get(&code.to_bits()) {
            Some(word) => Ok(word.clone()),
            None if (FIRST_CODE..2.0 * FIRST_CODE).contains(&code) => Err(too_many().at("--one-hot")),
            None => Ok(code.to_string()),
        }
    }

    pub fn all(&self) -> Vec<String> {
        self.0.read().values().cloned().collect()
    }

    pub fn add_all(&self, words: &[String]) {
        words.iter().for_each(|word| _ = self.code(word));
    }
}
