//! The library's surface. It builds a command line and reads that command's JSON, so the two cannot drift apart.

mod data;
mod kernel;
mod workload;

use std::ffi::{OsStr, OsString};

use serde::de::DeserializeOwned;

pub use data::{Data, Element};
pub use kernel::{Estimate, Kernel};
pub use workload::{Plan, Run, Share, Workload};

use crate::cli;
use crate::data::Table;
use crate::error::Error;

#[derive(Debug, Clone, Default)]
struct Flags(Vec<OsString>);

impl Flags {
    fn add(&mut self, name: &str, value: Option<&OsStr>) {
        let mut flag = OsString::from(format!("{}{name}", if name.len() == 1 { "-" } else { "--" }));
        flag.extend(value.into_iter().flat_map(|value| ["=".as_ref(), value]));
        self.0.push(flag);
    }

    fn set(&mut self, name: &str, value: impl ToString) {
        self.add(name, Some(value.to_string().as_ref()));
    }

    /// Returns the command's JSON. `rows` take the place of the file that DATA names.
    fn call(&self, command: &str, operands: &[&OsStr], rows: Option<&std::sync::Arc<Table>>) -> Result<String, Error> {
        let flags = self.0.iter().map(OsString::as_os_str);
        let words = [env!("CARGO_PKG_NAME"), command].map(OsStr::new).into_iter().chain(flags);
        cli::call(words.chain(["--".as_ref()]).chain(operands.iter().copied()).collect(), rows.cloned())
    }
}

fn parse<T: DeserializeOwned>(json: &str) -> Result<T, Error> {
    serde_json::from_str(json).map_err(Error::failure)
}
