//! A card's raw readings, and the model that follows from them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::fitter::{Fitter, Scale};
use super::host_link::HostLink;
use super::probe::{Probe, Reading};
use super::runner::{ProbeBuffers, ProbeRunner};
use super::stated::{STATED, stated_figures};
use crate::device::cuda::{Card, Context};
use crate::error::{Error, Result};
use crate::model::{Figures, GpuModel, Group, ModelFile, Origin};
use crate::store::Format;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    pub product: String,
    pub figures: Figures,
    pub scale: Scale,
    pub readings: BTreeMap<String, Reading>,
}

impl Calibration {
    /// Runs every probe. No setting of the card is changed.
    pub fn measure(card: &Card) -> Result<Self> {
        card.check_generation()?;
        let (whole, stated) = (Context::whole(card)?, stated_figures(card)?);
        let (data_bytes, flush_bytes) = Scale::buffer_bytes(stated.l2_size, whole.free_memory()?)?;
        let link = HostLink::measure(&whole)?;
        let figures = Figures { host_to_device: link.to_device.0, device_to_host: link.to_host.0, ..stated };
        // Where the driver gives no partition, what a multiprocessor can do alone is taken from the whole card.
        let (partition, partition_sms) = match Context::partitions(card, &[16]).map(|mut one| one.pop()) {
            Ok(Some(partition)) => (partition, 16),
            _ => (whole.clone(), card.sms),
        };
        let buffers = ProbeBuffers::new(&whole, data_bytes, flush_bytes)?;
        let mut benches = [ProbeRunner::new(whole, &buffers)?, ProbeRunner::new(partition, &buffers)?];
        let scale = Scale { partition_sms, data_bytes };
        Self { product: card.name.clone(), figures, scale, readings: BTreeMap::new() }
            .fit(|probe| benches[usize::from(probe.on_partition)].read(probe))
    }

    /// Works the figures out again from the readings, with no card.
    pub fn refit(self) -> Result<Self> {
        self.figures.check()?;
        let Scale { partition_sms, data_bytes } = self.scale;
        let is_a_size = data_bytes.is_power_of_two() && Scale::data_sizes(self.figures.l2_size).contains(&data_bytes);
        if !is_a_size || !(1..=self.figures.multiprocessors).contains(&partition_sms) {
            return Err(Error::input("`scale` is not one that `calibrate` writes"));
        }
        self.fit(|_| Err(Error::input("there is no such reading; calibrate the card again")))
    }

    /// Fits the figures, calling `run` for each reading that has not been recorded.
    fn fit(mut self, mut run: impl FnMut(&Probe) -> Result<Reading>) -> Result<Self> {
        let mut instrument = |probe: &Probe| {
            let key = probe.to_string();
            let known = self.readings.get(&key).copied();
            let reading = known.map_or_else(|| run(probe), Ok).map_err(|error| error.at(format!("probe `{key}`")))?;
            self.readings.insert(key, reading);
            Ok(reading)
        };
        let mut fitter = Fitter { figures: self.figures, scale: self.scale, instrument: &mut instrument };
        fitter.fit_clock_and_launches()?;
        fitter.fit_pipes()?;
        fitter.fit_control()?;
        fitter.fit_on_chip_memory()?;
        fitter.fit_dram()?;
        fitter.fit_l2()?;
        fitter.fit_link()?;
        fitter.fit_tensor_cores()?;
        self.figures = fitter.figures;
        Ok(self)
    }

    pub fn model(&self) -> Result<GpuModel> {
        let values = self.figures.spelled().into_iter().map(|(name, value)| (name.to_owned(), value));
        let (stated, measured) = values.partition(|(name, _)| STATED.contains(&name.as_str()));
        let figures = vec![
            Group { origin: Origin::Datasheet, source: "the driver's device attributes".into(), values: stated },
            Group { origin: Origin::Measured, source: "warpplan calibrate".into(), values: measured },
        ];
        let (name, product) = (short_name(&self.product), Some(self.product.clone()));
        GpuModel::from_file(ModelFile { format: Format, name, product, borrows_from: None, figures })
            .map_err(|error| error.at("the readings make no model"))
    }
}

/// `NVIDIA GeForce RTX 4090` becomes `rtx-4090`, and a card that has a built-in model takes its name.
fn short_name(product: &str) -> String {
    if let Some(known) = GpuModel::of_product(product) {
        return known.name().to_owned();
    }
    let lower = product.to_lowercase();
    let words = lower.split_whitespace().filter(|word| !["nvidia", "geforce", "tesla"].contains(word));
    words.collect::<Vec<_>>().join("-")
}
