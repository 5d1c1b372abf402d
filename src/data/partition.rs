//! A folder named `key=value` stands for a column that the files in it lack, as in Hive, Spark and Arrow.

use std::path::Path;

use percent_encoding::percent_decode;

use super::columns::Names;
use super::conversion::Number;
use super::words::Words;
use crate::launch::Scalar;

const NULL: &[u8] = b"__HIVE_DEFAULT_PARTITION__";

#[derive(Debug, Clone)]
pub struct Partition {
    pub key: String,
    /// Empty if it is null.
    pub value: Vec<u8>,
}

impl Partition {
    /// Of the folders between `data` and one of its shards. Those that the user spelled out are only a path.
    pub fn of_shard(data: &Path, shard: &Path) -> Vec<Self> {
        let folders = shard.parent().unwrap_or(shard).iter().filter(|name| *name != ".");
        let mut spelled = data.iter().filter(|name| *name != ".");
        let found = folders.skip_while(|name| spelled.next() == Some(name));
        found.filter_map(|name| Self::named(name.as_encoded_bytes())).collect()
    }

    fn named(folder: &[u8]) -> Option<Self> {
        let (key, value) = folder.split_at(folder.iter().position(|byte| *byte == b'=').filter(|place| *place > 0)?);
        let value = percent_decode(if &value[1..] == NULL { &[] } else { &value[1..] });
        let value = value.filter(|byte| *byte != 0).collect();
        Some(Self { key: percent_decode(key).decode_utf8_lossy().into_owned(), value })
    }

    /// Adds a name for each of `all` that the file does not hold itself, and gives those.
    pub fn add_to(names: &mut Names, all: &[Self]) -> Vec<Self> {
        let is_lacking = |partition: &&Self| !names.0.iter().any(|name| name.eq_ignore_ascii_case(&partition.key));
        let lacking: Vec<Self> = all.iter().filter(is_lacking).cloned().collect();
        names.0.extend(lacking.iter().map(|partition| partition.key.clone()));
        lacking
    }

    pub fn number(&self) -> Option<Number> {
        let text = str::from_utf8(&self.value).ok()?;
        let truth = ["false", "true"].iter().position(|word| text.eq_ignore_ascii_case(word));
        let whole = truth.map(|truth| truth as i128).or(text.parse().ok());
        whole.map(Number::Whole).or(text.parse().ok().filter(|real: &f64| real.is_finite()).map(Number::Real))
    }

    /// What it gives to a row. With `words` it is a one-hot column.
    pub fn cell(&self, words: Option<&Words>, allows_missing: bool) -> Option<Number> {
        if self.value.is_empty() {
            return allows_missing.then_some(Number::Real(f64::NAN));
        }
        let Some(words) = words else { return self.number() };
        let text = self.number().filter(|_| !self.value.iter().any(u8::is_ascii_digit)).map(|truth| truth.to_string());
        Some(Number::Real(words.code(&text.unwrap_or_else(|| String::from_utf8_lossy(&self.value).into_owned()))))
    }

    /// Nothing if it is no number.
    pub fn element(&self) -> Option<Scalar> {
        self.number().map(|number| if matches!(number, Number::Whole(_)) { Scalar::I64 } else { Scalar::F64 })
    }

    /// Why its value cannot be in a row.
    pub fn refusal(&self, way_on: &str) -> String {
        let fault = if self.value.is_empty() { "is null" } else { "is no number of the rows' type" };
        format!("the column `{}`, which its folder gives, {fault}; {way_on}, or say --no-partitions", self.key)
    }
}
