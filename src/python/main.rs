//! The `warpplan` command that the wheel installs.

use std::ffi::OsString;

use pyo3::prelude::*;

#[pyfunction]
pub fn main(py: Python, words: Vec<OsString>) -> u8 {
    py.detach(|| crate::command_line(words))
}
