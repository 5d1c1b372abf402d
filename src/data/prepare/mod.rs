//! Makes a file's rows ready for clustering as they are read: missing cells, one-hot columns, scaling and weights.

mod rows;
mod rules;
mod study;
mod weigh;

use std::sync::Arc;

use super::{Dropped, Missing, Origin, Precision, Preparation, Shape, Source};
use crate::error::Result;
use crate::ranks::Ranks;
use rows::Prepared;
use rules::Rules;
use study::Study;

/// A stream's preparation is learned from this many of its first rows.
const LEARNED_ROWS_OF_A_STREAM: u64 = 1 << 14;

/// How many rows of a stream must have arrived before [`prepare`] is called.
pub fn rows_to_prepare_from(stream: &dyn Source) -> u64 {
    let learns = |origin: &Origin| origin.options.model_preparation.is_none() && origin.options.need_statistics();
    if stream.origin().is_some_and(|origin| origin.provenance.shards.is_empty() && learns(origin)) {
        LEARNED_ROWS_OF_A_STREAM
    } else {
        0
    }
}

/// The rows as their options and any stored model ask for them. `weights` is a file of weights. All ranks call this.
pub fn prepare(raw: Arc<dyn Source>, weights: Option<&dyn Source>, ranks: &Ranks) -> Result<Arc<dyn Source>> {
    let name = raw.name();
    let Some(origin) = raw.origin() else { return Ok(raw) };
    let options = &origin.options;
    let (is_stream, has_weight_column) = (origin.provenance.shards.is_empty(), options.weight_column.is_some());
    let mut weights = match weights {
        Some(file) => Some(weigh::of_file(file, raw.shape().rows, origin).map_err(|error| error.at("--weights"))?),
        None => has_weight_column.then(|| weigh::of_last_column(&*raw, origin)).transpose()?,
    };
    let dims = raw.shape().dims - usize::from(has_weight_column);
    let stored = options.model_preparation.as_deref();
    let missing = options.missing.or(stored.map(|stored| stored.missing)).unwrap_or_default();
    let plain = Preparation::plain(&origin.provenance.columns, dims, missing);
    let known = match stored {
        Some(stored) => {
            let repeated = stored.repeated(plain.clone(), &origin.categories, options.standardize);
            Some(repeated.map_err(|error| error.at(&name))?)
        }
        // The first rows of a stream are as many as happened to arrive, so nothing is learned from them unasked.
        None => (!options.need_statistics() && (is_stream || missing != Missing::Drop)).then(|| plain.clone()),
    };
    if known.as_ref().is_some_and(Preparation::changes_nothing) && !has_weight_column {
        weights.map_or(Ok(()), |weights| origin.weigh(weights))?;
        return Ok(raw);
    }

    let dropped = Arc::new(Dropped::new(&origin.room));
    let learned_rows = match known {
        Some(_) => 0,
        None if is_stream => LEARNED_ROWS_OF_A_STREAM,
        None => u64::MAX,
    };
    let study = Study { raw: &*raw, origin, dims, missing, weights: weights.as_deref(), learned_rows };
    let preparation = match known {
        Some(known) if missing != Missing::Drop => Ok(known),
        Some(known) => study.run(&dropped, ranks).map(|_| known),
        None => study.run(&dropped, ranks).and_then(|statistics| statistics.preparation(plain, origin)),
    };
    let preparation = preparation.map_err(|error| error.at(&name))?;
    let rows = raw.shape().rows - dropped.count();
    weights.iter_mut().try_for_each(|weights| dropped.remove_from(weights))?;

    // One-hot columns are decoded as float64, whatever was asked for.
    let element = options.dtype.filter(|_| !origin.categories.is_empty());
    let element = element.map_or(raw.shape().element, |asked| Precision::holding(asked).scalar());
    let shape = Shape { rows, dims: Shape::checked_dims(preparation.width() as u64)?, element };
    let rules = Arc::new(Rules::new(&preparation, raw.shape(), &origin.monitor));
    let mut provenance = origin.provenance.clone();
    (provenance.columns, provenance.preparation) = (preparation.names(), Some(preparation.into()));
    let dropped = (missing == Missing::Drop).then_some(dropped);
    let origin = Origin { provenance, dropped, weights: Default::default(), ..origin.clone() };
    weights.filter(|_| rows > 0).map_or(Ok(()), |weights| origin.weigh(weights))?;
    Ok(Arc::new(Prepared { raw, shape, rules, origin }))
}
