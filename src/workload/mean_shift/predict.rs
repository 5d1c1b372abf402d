//! Labels new rows with the points that `mean-shift` or `mg` left.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::bandwidth::Bandwidth;
use super::nearest::Nearest;
use crate::data::{DISTANCES, Matrix, Operand, Source, Survey, checked_matrix};
use crate::error::{Error, Result};
use crate::flags::flags;
use crate::workload::census::Averaged;
use crate::workload::distances::Distances;
use crate::workload::input::preparation_of;
use crate::workload::{
    Descriptor, Forecast, HostWork, Input, LABEL_BYTES, LABELS, Labels, Named, Phase, Profile, Setting, Summary, Sweep,
    Workload,
};

const MOST_CLUSTERS: i32 = 1 << 30;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stored {
    pub bandwidth: Bandwidth,
    points: Operand,
    /// The file with each point's cluster, if that differs from the point's index.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    clusters: Option<Operand>,
}

impl Stored {
    pub fn new(bandwidth: &Bandwidth, result: &Operand, points: &str, clusters: Option<&str>) -> Self {
        let (points, clusters) = (result.join(points), clusters.map(|name| result.join(name)));
        let mut stored = Self { bandwidth: bandwidth.clone(), points, clusters };
        stored.operands().into_iter().for_each(Operand::make_absolute);
        stored
    }

    /// The points as these rows would have them, and their clusters.
    fn read(&self, rows: &dyn Source) -> Result<(Matrix, Vec<i32>)> {
        let dims = rows.shape().dims;
        let matrix = |file: &Operand| checked_matrix(&*file.rows()?);
        let (points, name) = (matrix(&self.points)?, &self.points);
        let clusters: Vec<i32> = match &self.clusters {
            Some(path) => matrix(path)?.values.into_iter().map(|cluster| cluster as i32).collect(),
            None => (0..points.len() as i32).collect(),
        };
        if points.dims != dims {
            return Err(Error::input(format!("{name} has {} columns, and the data has {dims}", points.dims)));
        }
        if clusters.len() != points.len() {
            return Err(Error::input(format!(
                "{name} has {} rows, and {} have a cluster",
                points.len(),
                clusters.len()
            )));
        }
        if let Some(cluster) = clusters.iter().find(|cluster| !(0..=MOST_CLUSTERS).contains(*cluster)) {
            return Err(Error::input(format!("{name} has a point of the cluster {cluster}")));
        }
        Ok((preparation_of(rows).standardized(points), clusters))
    }
}

flags! {
    pub struct NoFlags {}
}

/// Only `predict` asks for it.
impl Named for Stored {
    type Flags = NoFlags;
    type Predictor = Self;

    fn names() -> Vec<&'static str> {
        Vec::new()
    }

    fn from_flags(name: &str, _: NoFlags) -> Result<Self> {
        Err(Error::input(format!("`{name}` is not a workload")))
    }

    fn predictor(&self, _: &Operand) -> Result<Option<Self>> {
        Ok(Some(self.clone()))
    }
}

impl Descriptor for Stored {
    fn files(&self) -> Result<Vec<String>> {
        Ok(vec![LABELS.into()])
    }

    fn forecast(&self, input: &Input) -> Result<Forecast> {
        let shape = input.shape();
        let pass = Nearest::expected(input, &self.bandwidth.scales(shape.dims)?, &self.read(&*input.rows())?.0)?;
        Ok(Forecast {
            passes: vec![pass],
            items: "rows",
            host: HostWork::default(),
            written_bytes: vec![shape.rows * LABEL_BYTES],
        })
    }

    fn start(&self, source: Arc<dyn Source>, setting: &Setting) -> Result<Box<dyn Workload>> {
        Ok(Box::new(Predict::new(self, source, setting)?))
    }

    fn answers(&self) -> &'static [&'static str] {
        if self.clusters.is_none() { &[DISTANCES] } else { &[] }
    }

    fn reads(&self) -> Result<Vec<PathBuf>> {
        Ok([&self.points].into_iter().chain(&self.clusters).flat_map(Operand::paths).collect())
    }

    fn operands(&mut self) -> Vec<&mut Operand> {
        [&mut self.points].into_iter().chain(&mut self.clusters).collect()
    }
}

impl fmt::Display for Stored {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "nearest point, bandwidth {}", self.bandwidth)
    }
}

struct Predict {
    stored: Stored,
    source: Arc<dyn Source>,
    stage: Arc<Nearest>,
    points: Arc<Matrix>,
    /// Of each point.
    names: Vec<i32>,
    survey: Survey,
    /// Once the rows are labelled.
    profile: Option<Profile>,
    setting: Setting,
}

impl Predict {
    pub fn new(stored: &Stored, source: Arc<dyn Source>, setting: &Setting) -> Result<Self> {
        let dims = source.shape().dims;
        let (points, names) = stored.read(&*source)?;
        let survey = setting.survey(&*source)?;
        setting.depend_on(bytemuck::cast_slice(&points.values));
        setting.depend_on(bytemuck::cast_slice(&names));
        let stage = Nearest::new(&source, &stored.bandwidth.scales(dims)?, &points, Some(&names))?;
        let (stored, setting) = (stored.clone(), setting.clone());
        Ok(Self { stored, source, stage, points: points.into(), names, survey, profile: None, setting })
    }
}

impl Workload for Predict {
    fn forecast(&self) -> Result<Forecast> {
        self.stored.forecast(&Input::Rows(self.source.clone()))
    }

    fn phase(&self) -> Option<Phase> {
        self.profile.is_none().then_some(Phase::Writing)
    }

    fn step(&mut self, devices: &mut dyn Sweep) -> Result<()> {
        let clusters = self.names.iter().max().map_or(0, |last| *last as usize + 1);
        let labels = Labels::create(&self.setting, &self.source, clusters, Averaged::Named)?;
        let labels =
            Arc::new(Labels { distances: Distances::if_asked(&self.setting, &self.source, &self.points)?, ..labels });
        devices.sweep(self.stage.clone(), labels.clone())?;
        let model = self.stored.clusters.is_none().then_some((&*self.points, &self.survey));
        labels.census.finish(&self.setting, model).map(|profile| self.profile = Some(profile))
    }

    fn summary(&self) -> Summary {
        let clusters = std::collections::HashSet::<&i32>::from_iter(&self.names).len();
        Summary { clusters, profile: self.profile.clone(), ..Summary::default() }
    }

    fn spans_ranks(&self) -> bool {
        true
    }
}
