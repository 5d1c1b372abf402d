//! The built-in applications. Each is a folder in `kernels/apps` with a `job.yaml` and one `.cu` file.

use std::sync::Arc;

use crate::launch::built_in_ptx;

pub struct App {
    pub name: &'static str,
    pub job: &'static str,
}

impl App {
    pub fn ptx(&self) -> Arc<str> {
        built_in_ptx("apps", self.name)
    }
}

macro_rules! apps {
    ($($name:literal,)*) => {
        &[$(App { name: $name, job: include_str!(concat!("../../../kernels/apps/", $name, "/job.yaml")) }),*]
    };
}

pub const APPS: &[App] = apps![
    "smooth",
    "matmul",
    "string-match",
    "blowfish",
    "smith-waterman",
    "n-body",
    "heat",
    "word-count",
    "inverted-index",
    "page-view-count",
    "page-view-rank",
    "similarity-score",
    "string-match-mr",
];

pub fn find(name: &str) -> Option<&'static App> {
    APPS.iter().find(|app| app.name == name)
}
