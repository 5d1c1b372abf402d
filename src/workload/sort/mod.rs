//! A stable radix sort. The devices sort runs of the input, and then the ranges of keys that are cut from those runs.

mod cpu;
mod order;
mod runs;
mod sorting;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use order::Order;
pub use runs::Runs;
pub use sorting::Sorting;

use super::row_files::RowFiles;
use super::{Descriptor, ExpectedPass, Forecast, HostWork, Input, Named, Phase, Setting, Summary, Sweep, Workload};
use crate::data::{Form, Noise, Operand, Reader, Shape, Source};
use crate::error::{Error, Result};
use crate::flags::flags;

pub const FILES: [&str; 2] = ["keys.npy", "values.npy"];

flags! {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    pub struct Options {
        /// a row for each key, which moves with it; with --rows, its type
        #[serde(skip_serializing_if = "Option::is_none")]
        values: Option<Operand> => "FILE",
        /// the greatest key first
        descending: bool,
    }
}

impl Named for Options {
    type Flags = Self;
    type Predictor = Self;

    fn names() -> Vec<&'static str> {
        vec!["sort"]
    }

    fn from_flags(_: &str, options: Self) -> Result<Self> {
        Ok(options)
    }
}

impl Descriptor for Options {
    fn files(&self) -> Result<Vec<String>> {
        Ok(FILES[..1 + usize::from(self.values.is_some())].iter().map(ToString::to_string).collect())
    }

    fn forecast(&self, input: &Input) -> Result<Forecast> {
        self.sorting(input).map(|sorting| forecast(&sorting))
    }

    fn start(&self, source: Arc<dyn Source>, setting: &Setting) -> Result<Box<dyn Workload>> {
        Ok(Box::new(Sort::new(self, source, setting)?))
    }

    fn form(&self) -> Result<Form> {
        Ok(Form::AsStored)
    }

    fn reads(&self) -> Result<Vec<PathBuf>> {
        Ok(self.values.iter().flat_map(Operand::paths).collect())
    }

    fn operands(&mut self) -> Vec<&mut Operand> {
        Vec::from_iter(&mut self.values)
    }
}

impl fmt::Display for Options {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "sort{}", if self.descending { ", descending" } else { "" })
    }
}

impl Options {
    fn sorting(&self, input: &Input) -> Result<Sorting> {
        let (keys, shape) = (input.rows(), input.shape());
        let order = Order::new(shape.element, self.descending).check_width().map_err(|error| error.at(keys.name()))?;
        if shape.dims > 1 {
            return Err(Error::input(format!(
                "{} has {} columns; choose the key with --columns",
                keys.name(),
                shape.dims
            )));
        }
        let mut columns = vec![keys];
        if let Some(values) = &self.values {
            let values = match (input, values.to_string().parse()) {
                (Input::Shape(..), Ok(element)) => Arc::new(Noise::new(Shape { element, ..shape })),
                _ => values.open(&Reader::of(Form::Payload, Some(&*columns[0]))?)?,
            };
            let rows = values.shape().rows;
            if rows != shape.rows {
                return Err(Error::input(format!(
                    "{} has {rows} rows, and there are {} keys",
                    values.name(),
                    shape.rows
                )));
            }
            columns.push(values);
        }
        Ok(Sorting { order, columns, is_final: false })
    }
}

pub fn passes(sorting: &Sorting) -> [ExpectedPass; 2] {
    [false, true].map(|is_final| ExpectedPass::once(Arc::new(Sorting { is_final, ..sorting.clone() })))
}

fn forecast(sorting: &Sorting) -> Forecast {
    let written_bytes = sorting.columns.iter().map(|column| column.shape().bytes()).collect();
    Forecast { passes: passes(sorting).into(), items: "rows", host: HostWork::default(), written_bytes }
}

pub struct Sort {
    sorting: Sorting,
    setting: Setting,
    progress: Progress,
}

enum Progress {
    Unsorted,
    InRuns(Arc<Runs>),
    /// There are no rows, so only the files remain to be made.
    Empty,
    Written,
}

impl Sort {
    pub fn new(options: &Options, keys: Arc<dyn Source>, setting: &Setting) -> Result<Self> {
        let sorting = options.sorting(&Input::Rows(keys))?;
        sorting.columns.iter().try_for_each(|column| setting.read_through(&**column))?;
        let progress = if sorting.columns[0].shape().rows == 0 { Progress::Empty } else { Progress::Unsorted };
        Ok(Self { sorting, setting: setting.clone(), progress })
    }

    fn create_files(&self) -> Result<RowFiles> {
        let shapes =
            FILES.iter().zip(&self.sorting.columns).map(|(file, column)| (file.to_string(), column.shape(), false));
        RowFiles::create(&self.setting, shapes)
    }
}

impl Workload for Sort {
    fn forecast(&self) -> Result<Forecast> {
        // No rows are planned as one.
        let priced = |column: &Arc<dyn Source>| match column.shape() {
            shape if shape.rows == 0 => Arc::new(Noise::new(Shape { rows: 1, ..shape })),
            _ => column.clone(),
        };
        Ok(forecast(&Sorting { columns: self.sorting.columns.iter().map(priced).collect(), ..self.sorting.clone() }))
    }

    fn phase(&self) -> Option<Phase> {
        match self.progress {
            Progress::Unsorted => Some(Phase::Iterating),
            Progress::InRuns(_) | Progress::Empty => Some(Phase::Writing),
            Progress::Written => None,
        }
    }

    fn step(&mut self, devices: &mut dyn Sweep) -> Result<()> {
        let columns = &self.sorting.columns;
        self.progress = match &self.progress {
            Progress::Unsorted => {
                let runs = Runs::make(&self.sorting, Reader::of(Form::AsStored, Some(&*columns[0]))?.room, devices)?;
                columns.iter().try_for_each(|column| column.check_unchanged())?;
                Progress::InRuns(runs)
            }
            Progress::InRuns(runs) => {
                runs.finish(Arc::new(self.create_files()?), devices).map(|()| Progress::Written)?
            }
            Progress::Empty => self.create_files()?.flush().map(|()| Progress::Written)?,
            Progress::Written => Progress::Written,
        };
        Ok(())
    }

    fn summary(&self) -> Summary {
        let files = FILES.into_iter().zip(&self.sorting.columns);
        Summary::of_files(files.map(|(file, column)| (file.to_owned(), column.shape().rows)))
    }
}
