//! Which device takes which rows of a pass, as that changes with their speeds and their faults.
//!
//! Every rank holds one, tells it the same things and so gets the same answers.

use super::balance::{Balancer, Observed};
use super::placement::Placement;
use crate::data::Shape;
use crate::error::Result;
use crate::plan::{Slabs, Strategy, Sweeping};
use crate::units::Seconds;

pub struct Shares {
    /// The plan's, with the splits that faults have left.
    pub sweeps: Vec<Sweeping>,
    /// Of the main pass's rows.
    placement: Placement,
    /// Applied when the main pass next runs, since only it repays the move.
    correction: Option<Vec<u64>>,
    balancer: Option<Balancer>,
    /// Whether each device keeps to one run of rows. In a loop, every further run would need halos in every step.
    is_contiguous: bool,
}

impl Shares {
    pub fn new(sweeps: &[Sweeping], strategy: Strategy, is_contiguous: bool) -> Self {
        let main = &sweeps[0];
        Self {
            sweeps: sweeps.to_vec(),
            placement: Placement::new(&main.split, main.granule),
            correction: None,
            balancer: (strategy == Strategy::Planned && main.split.len() > 1)
                .then(|| Balancer::new(main, is_contiguous)),
            is_contiguous,
        }
    }

    /// The forecast pass that this one is most like, or failing that the main one.
    pub fn planned(&self, kind: &str, shape: Shape) -> &Sweeping {
        let alike = self.sweeps.iter().filter(|sweep| sweep.kind == kind);
        alike.min_by_key(|sweep| sweep.shape.rows.abs_diff(shape.rows)).unwrap_or(&self.sweeps[0])
    }

    /// A pass over more or fewer rows than were forecast is split in the same proportions.
    pub fn place(&self, kind: &str, shape: Shape) -> Placement {
        if shape == self.sweeps[0].shape {
            return self.placement.clone();
        }
        let planned = self.planned(kind, shape);
        let weights = Vec::from_iter(planned.split.iter().map(|rows| *rows as f64));
        Placement::new(&Slabs::of(shape, planned.granule).in_proportion(&weights), planned.granule)
    }

    pub fn is_corrected(&self) -> bool {
        self.balancer.is_some()
    }

    /// Takes the times of a steady main pass.
    pub fn observe(&mut self, times: &[Option<Seconds>], done: &[u64]) -> Result<()> {
        let split = self.placement.split();
        if let Some(balancer) = &mut self.balancer {
            self.correction = balancer.observe(&split, &Observed::new(&split, times, done))?;
        }
        Ok(())
    }

    /// Takes the times of the devices that were steady while rows moved to others.
    pub fn observe_partial_pass(&mut self, times: &[Option<Seconds>], done: &[u64]) -> Result<()> {
        let split = self.placement.split();
        if let Some(balancer) = &mut self.balancer {
            self.correction = balancer.observe_partial_pass(&split, &Observed::new(&split, times, done))?;
        }
        Ok(())
    }

    /// Whether there was a correction to apply.
    pub fn correct(&mut self) -> bool {
        self.correction.take().map(|split| self.change_to(&split)).is_some()
    }

    fn change_to(&mut self, split: &[u64]) {
        match self.is_contiguous {
            true => self.placement = Placement::new(split, self.sweeps[0].granule),
            false => self.placement.change_to(split),
        }
    }

    /// Returns whether any device is left.
    pub fn lose(&mut self, device: usize) -> bool {
        self.sweeps.iter_mut().for_each(|sweep| _ = sweep.costs.lost.insert(device));
        self.sweeps[0].costs.lost.len() < self.sweeps[0].split.len()
    }

    pub fn limit(&mut self, device: usize, resident_capacity: u64) {
        for cost in self.sweeps.iter_mut().map(|sweep| &mut sweep.costs.devices[device]) {
            cost.resident_capacity = cost.resident_capacity.min(resident_capacity);
        }
    }

    /// Solves every split again, after `lose` or `limit`.
    pub fn replan(&mut self) -> Result<()> {
        for sweep in &mut self.sweeps {
            sweep.split = sweep.slabs().best_split(&sweep.costs)?;
        }
        self.change_to(&self.sweeps[0].split.clone());
        self.correction = None;
        self.balancer.iter_mut().for_each(|balancer| *balancer = Balancer::new(&self.sweeps[0], self.is_contiguous));
        Ok(())
    }
}
