//! What an option is set to, and how that becomes the type of its field.

use std::any::Any;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::Arc;

use clap::builder::PossibleValue;

use crate::error::{Error, Result};
use crate::units::{Bytes, BytesPerSecond, Seconds, count};

#[derive(Debug, Clone)]
pub enum Value {
    /// The name alone.
    Switch,
    Text(OsString),
    /// Arrays that a program has given in place of a file.
    Held(Arc<dyn Any + Send + Sync>),
}

impl Value {
    pub fn os_text(&self) -> Result<&OsStr> {
        match self {
            Self::Text(text) => Ok(text),
            Self::Switch => Err(Error::input("it needs a value")),
            Self::Held(_) => Err(Error::input("it takes no array")),
        }
    }

    pub fn text(&self) -> Result<&str> {
        self.os_text()?.to_str().ok_or_else(|| Error::input("it is not UTF-8"))
    }
}

pub trait Parse: Sized {
    fn parse(value: &Value) -> Result<Self>;

    /// All its values, if they are few.
    fn choices() -> Vec<PossibleValue> {
        Vec::new()
    }
}

impl Parse for () {
    fn parse(value: &Value) -> Result<Self> {
        if let Value::Switch = value { Ok(()) } else { Err(Error::input("it is a switch, and takes no value")) }
    }
}

impl Parse for PathBuf {
    fn parse(value: &Value) -> Result<Self> {
        let path = value.os_text()?;
        if path.is_empty() { Err(Error::input("it needs a path")) } else { Ok(path.into()) }
    }
}

impl Parse for u32 {
    fn parse(value: &Value) -> Result<Self> {
        count(value.text()?)
    }
}

impl Parse for u64 {
    fn parse(value: &Value) -> Result<Self> {
        count(value.text()?)
    }
}

macro_rules! parse_from_str {
    ($($type:ty),*) => {$(
        impl $crate::flags::Parse for $type {
            fn parse(value: &$crate::flags::Value) -> $crate::error::Result<Self> {
                value.text()?.parse().map_err($crate::error::Error::input)
            }
        }
    )*};
}
pub(crate) use parse_from_str;

parse_from_str!(String, f64, Bytes, BytesPerSecond, Seconds);

/// For enums that derive `clap::ValueEnum`.
macro_rules! parse_choices {
    ($($type:ty),*) => {$(
        impl $crate::flags::Parse for $type {
            fn parse(value: &$crate::flags::Value) -> $crate::error::Result<Self> {
                clap::ValueEnum::from_str(value.text()?, false).map_err(|_| {
                    let names = Vec::from_iter(Self::choices().iter().map(|choice| choice.get_name().to_owned()));
                    $crate::error::Error::input(format!("write {}", names.join(" or ")))
                })
            }

            fn choices() -> Vec<clap::builder::PossibleValue> {
                <Self as clap::ValueEnum>::value_variants().iter().filter_map(clap::ValueEnum::to_possible_value).collect()
            }
        }
    )*};
}
pub(crate) use parse_choices;
