//! A recorded program's GPU time on any card, in all and by kernel. `docs/recording.md` has the method.

mod assumptions;
mod cache;
mod copies;
mod estimate;
mod price;
mod scale;
mod table;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

pub use estimate::*;
use price::{Price, Subject};
use rayon::prelude::*;

use crate::error::Result;
use crate::model::GpuModel;
use crate::monitor::{Activity, Amount, Monitor};
use crate::recording::{Card, Class, Classes, Code, Recording, Survey};

/// Each device comes with the name that the user gave it.
pub fn estimate(
    recording: &Recording,
    code: &Code,
    devices: &[(String, GpuModel)],
    monitor: &Monitor,
) -> Result<ProgramEstimates> {
    let (classes, recorded) =
        (Classes::of(recording), recording.cards.iter().map(Card::model).collect::<Result<Vec<_>>>()?);
    let _task = monitor.start(Activity::Planning, Amount::AtMost((classes.classes.len() * (devices.len() + 1)) as u64));
    let survey = |class: &Class| {
        let survey = Survey::take(recording, code, class.launch, class.seconds, &recorded[class.card]);
        monitor.proceed(1).map(|()| survey)
    };
    let surveys: Vec<Result<Survey>> = classes.classes.par_iter().map(survey).collect::<Result<_>>()?;

    let as_recorded = cache::follow(recording, &classes, &surveys, |card| recorded[card].figures());
    let subject = |((class, survey), resident)| Subject::new(recording, code, class, survey, &recorded, resident);
    let subjects = Vec::from_iter(classes.classes.iter().zip(&surveys).zip(as_recorded.resident).map(subject));
    let on = |(device, model): &(String, GpuModel)| {
        let cache = cache::follow(recording, &classes, &surveys, |_| model.figures());
        let price = |(subject, resident): (&Subject, _)| monitor.proceed(1).map(|()| subject.price(model, resident));
        let prices: Vec<Price> =
            subjects.par_iter().zip(cache.resident).with_max_len(1).map(price).collect::<Result<_>>()?;
        let times = table::Times { recording, classes: &classes, prices: &prices, written_back: &cache.written_back };
        Ok(times.summarise(device, model, &recorded))
    };

    Ok(ProgramEstimates {
        program: recording.program.clone(),
        recorded_on: Vec::from_iter(BTreeSet::from_iter(recording.cards.iter().map(Card::to_string))),
        measured_seconds: recording.measured_seconds(),
        estimates: devices.iter().map(on).collect::<Result<_>>()?,
    })
}
