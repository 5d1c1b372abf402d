//! A mixture as three arrays, in the shapes that scikit-learn gives them.

use super::mixture::{Component, Covariance, Mixture};
use crate::data::{Operand, checked_matrix};
use crate::error::{Error, Result};
use crate::launch::{Scalar, little_endian};
use crate::workload::{LABELS, Setting};

const WEIGHTS: &str = "weights.npy";
const MEANS: &str = "means.npy";
const COVARIANCES: &str = "covariances.npy";
pub const FILES: &[&str] = &[WEIGHTS, MEANS, COVARIANCES, LABELS];

impl Mixture {
    /// In the data's own units.
    pub fn save(&self, setting: &Setting) -> Result<()> {
        let own = self.clone().in_own_units(&setting.preparation);
        let shape = [self.len(), self.dims(), self.dims()].map(|length| length as u64);
        let save = |name, axes: usize, part: fn(&Component) -> &[f64]| {
            let values: Vec<f64> = own.components.iter().flat_map(part).copied().collect();
            setting.save(name, Scalar::F64, &shape[..axes], bytemuck::cast_slice(&values))
        };
        save(WEIGHTS, 1, |component| std::slice::from_ref(&component.weight))?;
        save(MEANS, 2, |component| &component.mean)?;
        save(COVARIANCES, if self.covariance == Covariance::Full { 3 } else { 2 }, |component| &component.covariance)
    }

    pub fn read(folder: &Operand) -> Result<Self> {
        folder.load(|| Self::from_files(folder))
    }

    fn from_files(folder: &Operand) -> Result<Self> {
        let matrix = |name| checked_matrix(&*folder.join(name).rows()?);
        let (weights, means) = (matrix(WEIGHTS)?.values, matrix(MEANS)?);
        // Rows have two axes, so the reader of rows takes diagonal covariances and refuses full ones.
        let (covariance, values) = match folder.join(COVARIANCES).rows() {
            Ok(variances) => (Covariance::Diag, checked_matrix(&*variances)?.values),
            Err(_) => {
                let (element, bytes) = folder.join(COVARIANCES).elements()?;
                let decode = |value: &[u8]| element.decode(little_endian(value));
                (Covariance::Full, bytes.chunks(element.bytes()).map(decode).collect())
            }
        };
        let each = covariance.entries(means.dims).count();
        if weights.len() != means.len() || values.len() != means.len() * each {
            return Err(Error::input(format!(
                "{}: {} weights and {} {covariance} covariance values do not go with {} means of {} columns",
                folder,
                weights.len(),
                values.len(),
                means.len(),
                means.dims
            )));
        }
        let parts = weights.into_iter().zip(means.rows()).zip(values.chunks(each));
        let components = parts.map(|((weight, mean), covariance)| Component {
            weight,
            mean: mean.into(),
            covariance: covariance.into(),
        });
        let mixture = Self { covariance, components: components.collect() };
        mixture.check().map(|()| mixture).map_err(|error| error.at(folder))
    }

    /// With its columns in this order.
    pub fn with_columns(mut self, order: &[usize]) -> Self {
        let (form, dims) = (self.covariance, order.len());
        let place =
            |(i, j): (usize, usize)| if form == Covariance::Full { order[i] * dims + order[j] } else { order[i] };
        for component in &mut self.components {
            component.mean = order.iter().map(|column| component.mean[*column]).collect();
            component.covariance = form.entries(dims).map(|entry| component.covariance[place(entry)]).collect();
        }
        self
    }

    /// For a mixture from a file.
    pub fn check(&self) -> Result<()> {
        let (dims, total) = (self.dims(), self.components.iter().map(|component| component.weight).sum::<f64>());
        let entries: Vec<_> = self.covariance.entries(dims).collect();
        for (index, component) in self.components.iter().enumerate() {
            let Component { weight, mean, covariance } = component;
            let is_mirrored = |&(i, j): &(usize, usize)| {
                let scale = (covariance[i * dims + i].sqrt() * covariance[j * dims + j].sqrt()).abs();
                (covariance[i * dims + j] - covariance[j * dims + i]).abs() <= 1e-5 * scale
            };
            let fault = if mean.len() != dims || covariance.len() != entries.len() {
                "has another size than the first"
            } else if !mean.iter().chain(covariance).all(|value| value.is_finite()) || *weight < 0.0 {
                "has a negative weight, or a value that is not finite"
            } else if component.root().is_none() {
                "has a covariance that is not positive definite"
            } else if !entries.iter().filter(|(i, j)| i != j).all(is_mirrored) {
                "has a covariance that is not symmetric"
            } else {
                continue;
            };
            return Err(Error::input(format!("component {index} (counted from 0) {fault}")));
        }
        match (total - 1.0).abs() < 1e-4 {
            true => Ok(()),
            false => Err(Error::input(format!("the weights add up to {total}, not 1"))),
        }
    }
}
