//! A job's `repeat`: when its loop ends, and what each step leaves for the next.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_saphyr::Spanned;

use super::declaration::Declaration;
use super::file::{RepeatEntry, Text};
use super::formula::Number;
use super::inputs::Job;
use super::outputs::Outputs;
use crate::data::{Noise, Shape, Source, Table};
use crate::error::{Error, Result};
use crate::launch::{Scalar, little_endian};
use crate::suggest::did_you_mean;
use crate::workload::Carried;

/// A setting with this value switches `times` or `until` off.
const NONE: &str = "none";
const MOST_STEPS: u64 = u32::MAX as u64;

type Comparison = fn(&f64, &f64) -> bool;
const COMPARISONS: [(&str, Comparison); 4] = [("<=", f64::le), (">=", f64::ge), ("<", f64::lt), (">", f64::gt)];

pub struct Repeat {
    pub times: Option<u64>,
    pub until: Option<Until>,
    /// Every concatenated output and every variable, by name.
    pub carried: BTreeMap<String, Arc<Carried>>,
}

#[derive(Clone)]
pub struct Until {
    /// A reduced output or a variable.
    pub name: String,
    element: Scalar,
    comparison: Comparison,
    limit: f64,
}

impl Repeat {
    pub fn of(job: &Job, outputs: &Outputs, entry: &Spanned<RepeatEntry>) -> Result<Self> {
        let (file, RepeatEntry { times, until, variables, update, .. }) = (&job.file, &entry.value);
        if variables.is_empty() != update.is_empty() {
            return Err(file.fault(entry, "`update` launches change `variables`, so give both or neither"));
        } else if variables.is_empty() && entry.value.carry.is_empty() {
            return Err(file.fault(entry, "every step would be the same: give `carry`, or `variables` and an `update`"));
        }
        let carried = carried(job, outputs, &entry.value)?;
        let count = |text: &Text| match file.count(text, &job.scope)? {
            steps @ 1..=MOST_STEPS => Ok(steps),
            steps => Err(file.fault(text, format!("`{}` is {steps}; a loop has 1 to 2^32 - 1 steps", text.value))),
        };
        let repeat = Self {
            times: times.as_ref().filter(|text| job.scope.value(&text.value) != NONE).map(count).transpose()?,
            until: until.as_ref().map(|text| Until::of(job, outputs, &carried, text)).transpose()?.flatten(),
            carried,
        };
        if repeat.times.is_none() && repeat.until.is_none() {
            let settings = times.iter().chain(until).filter_map(|text| text.value.rsplit(['<', '>', '=']).next());
            let ways = Vec::from_iter(settings.map(|name| format!("--set {}=VALUE", name.trim())));
            let way = if ways.is_empty() { "`times` or `until`".to_owned() } else { ways.join(" or ") };
            return Err(file.fault(entry, format!("the loop would never end; give {way}")));
        }
        Ok(repeat)
    }

    pub fn most_steps(&self) -> u64 {
        self.times.unwrap_or(MOST_STEPS)
    }

    pub fn variables(&self) -> impl Iterator<Item = (&String, &Arc<Carried>)> {
        self.carried.iter().filter(|(_, carried)| !carried.is_split)
    }
}

fn carried(job: &Job, outputs: &Outputs, entry: &RepeatEntry) -> Result<BTreeMap<String, Arc<Carried>>> {
    // An output that no step reads has no values before the first, so made-up ones stand in.
    let unread = |(name, shape): &(String, Shape)| (name.clone(), Arc::new(Noise::new(*shape)) as Arc<dyn Source>);
    let (file, mut first) = (&job.file, BTreeMap::from_iter(outputs.concatenated.iter().map(unread)));
    for (input, output) in &entry.carry {
        let (name, refuse) = (&output.value, |fault: String| Err(file.fault(output, fault)));
        let Some(source) = job.split.get(input) else {
            return refuse(format!("`{input}` is no split input{}", did_you_mean(input, job.split.keys())));
        };
        let Some(shape) = first.get(name).map(|output| output.shape()) else {
            return refuse(format!("`{name}` is no concatenated output{}", did_you_mean(name, first.keys())));
        };
        if shape != source.shape() {
            return refuse(format!("`{name}` is {shape}, so it cannot take the place of {}", source.shape()));
        } else if entry.carry.values().filter(|other| other.value == *name).count() > 1 {
            return refuse(format!("`{name}` can take the place of one input only"));
        }
        first.insert(name.clone(), source.clone());
    }
    let mut carried =
        BTreeMap::from_iter(first.into_iter().map(|(name, rows)| (name, Carried::new(rows, true, &job.room))));
    for (name, text) in &entry.variables {
        let declaration = Declaration::new(file, text);
        let first = match job.broadcasts.get(declaration.kind) {
            Some(broadcast) => broadcast.rows(name),
            None => {
                let (element, rows) = declaration.array(&job.scope)?;
                let shape = Shape::new(rows, 1, element).map_err(|error| declaration.fault(error))?;
                job.room.require(shape.bytes(), "the variables")?;
                Arc::new(Table::from_bytes(name, shape, &vec![0; shape.bytes() as usize]))
            }
        };
        carried.insert(name.clone(), Carried::new(first, false, &job.room));
    }
    Ok(carried)
}

impl Until {
    fn of(job: &Job, outputs: &Outputs, carried: &BTreeMap<String, Arc<Carried>>, text: &Text) -> Result<Option<Self>> {
        let fault = |message: &dyn std::fmt::Display| job.file.fault(text, message);
        let parts =
            COMPARISONS.into_iter().find_map(|(sign, comparison)| Some((text.value.split_once(sign)?, comparison)));
        let ((name, limit), comparison) = parts.ok_or_else(|| fault(&"write NAME <= LIMIT, or use <, > or >="))?;
        let (name, reduced) = (name.trim(), outputs.reduced.iter().map(|(name, each)| (name, each.element)));
        let variables =
            carried.iter().filter(|(_, each)| !each.is_split).map(|(name, each)| (name, each.shape().element));
        let Some((_, element)) = reduced.chain(variables).find(|(known, _)| *known == name) else {
            return Err(fault(&format!("`{name}` is neither a variable nor an output of `sum`, `min` or `max`")));
        };
        if job.scope.value(limit) == NONE {
            return Ok(None);
        }
        let limit = match job.scope.number(limit).map_err(|error| fault(&error))? {
            Number::Whole(limit) => limit as f64,
            Number::Real(limit) if limit.is_nan() => return Err(fault(&"the limit is not a number")),
            Number::Real(limit) => limit,
        };
        Ok(Some(Self { name: name.to_owned(), element, comparison, limit }))
    }

    /// Whether all these elements have passed the limit. A NaN never will, and so is an error.
    pub fn holds(&self, bytes: &[u8]) -> Result<bool> {
        let mut values = bytes.chunks(self.element.bytes()).map(|value| self.element.decode(little_endian(value)));
        match values.clone().any(f64::is_nan) {
            true => Err(Error::input(format!("`{}` has become NaN, and so will never pass its limit", self.name))),
            false => Ok(values.all(|value| (self.comparison)(&value, &self.limit))),
        }
    }
}
