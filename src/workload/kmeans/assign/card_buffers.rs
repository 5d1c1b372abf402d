//! The buffers of the stage on a card.

use std::sync::Arc;

use super::on_card::{OnCard, Screening};
use super::stage::Purpose;
use crate::data::{Precision, Source};
use crate::workload::kmeans::card_bounds::CardBounds;
use crate::workload::kmeans::hopper::CANDIDATE_BYTES;
use crate::workload::{Chunk, Declared, Distribution, Initial, Lifetime, PassBuffer, broadcast_of};

/// The buffers with an entry for each row of the data, and those into which a batch's entries are packed.
pub const PACKED: [(&str, &str); 2] = [("rows", "packed rows"), ("weights", "packed weights")];

impl OnCard<'_> {
    pub fn declare(&self) -> Declared {
        let (stage, shape) = (self.stage, self.stage.source.shape());
        let mut declared = Declared { buffers: stage.results().buffers(&self.kept_rows()), ..Declared::default() };
        let (buffers, common) = (&mut declared.buffers, |buffer: PassBuffer| buffer.lasting(Lifetime::Pass));
        if let Some(weights) = &stage.weights {
            buffers.add(PassBuffer::kept_rows("weights", &(weights.clone() as Arc<dyn Source>)));
        }
        for (all, packed) in PACKED.into_iter().filter(|_| stage.batch.is_some()) {
            buffers.index_of(all).map(|all| buffers.add(PassBuffer::split(packed, buffers[all].bytes(1))));
        }
        if self.widens() {
            buffers.add(PassBuffer::split("widened rows", shape.row_bytes()));
        }

        let (scale, table) = match &self.screening {
            Screening::Fused(_, screen) => (screen.scale, PassBuffer::holding("table", screen.table.clone())),
            Screening::Hopper(hopper) => {
                (hopper.scale, PassBuffer::whole("table", hopper.table_bytes()).starting(Initial::Zeros))
            }
        };
        let origin = Vec::from_iter(stage.offsets.origin.iter().map(|value| value * f64::from(scale)));
        let centres = broadcast_of(stage.offsets.centres.clone(), |centres| &centres.values);
        buffers.add(common(table));
        buffers.add(common(PassBuffer::holding("centres", centres)));
        buffers.add(common(PassBuffer::holding("origin", shape.precision().encoded(&origin).into())));
        let own = match &stage.purpose {
            Purpose::Accumulate { limbs, .. } => Some(("scales", shape.precision().encoded(&limbs.scales))),
            Purpose::Weigh(weighing) => Some(("float64 scales", Precision::F64.encoded(&weighing.scales))),
            Purpose::Rivals(bounds) => Some(("bounds", Precision::F64.encoded(bounds))),
            Purpose::Measure | Purpose::Total { .. } => None,
        };
        own.map(|(name, bytes)| buffers.add(common(PassBuffer::holding(name, bytes.into()))));

        if let Screening::Hopper(hopper) = &self.screening {
            buffers.add(PassBuffer::split("candidates", CANDIDATE_BYTES));
            buffers.add(PassBuffer::whole("rounded rows", 0));
            if let Some(bounds) = self.bounds {
                bounds.declare(buffers);
                declared.bound_bytes = bounds.row_bytes();
                buffers.add(common(match self.bounds_in_use() {
                    Some(_) => {
                        let order = stage.table_order.of(&stage.offsets.centres, bounds.centres_a_group());
                        PassBuffer::holding("order", broadcast_of(order, |order| order))
                    }
                    None => PassBuffer::whole("order", (hopper.clusters * size_of::<u32>()) as u64),
                }));
                if stage.sample.is_some() {
                    declared.unpriced = [bounds.begin_pass(buffers), bounds.sift(1, buffers)].concat();
                }
            }
            declared.setup = self.laying_out(hopper, "centres", buffers);
            stage.onward.iter().zip(stage.limbs()).for_each(|(onward, limbs)| onward.declare(limbs, &mut declared));
        }
        declared
    }

    /// A batch's rows are packed by the host if they stream, and else by the card.
    pub fn fit_buffers(&self, chunk: &mut Chunk) {
        CardBounds::fit_buffers(chunk);
        let mut rows = chunk.len();
        if let Some(batch) = self.stage.batch {
            rows = batch.most_among(rows);
            for buffer in chunk.buffers.iter_mut().filter(|buffer| buffer.row_bytes().is_some()) {
                let is_packed = PACKED.iter().any(|(_, packed)| **packed == *buffer.name);
                match (buffer.source(), chunk.is_streamed) {
                    (Some(all), true) => buffer.initial = Initial::Rows(batch.of(&all)),
                    (None, true) if is_packed => buffer.distribution = Distribution::Whole { bytes: 0 },
                    (None, false) if !buffer.is_memo() => {
                        buffer.distribution = Distribution::Whole { bytes: buffer.bytes(rows) };
                    }
                    _ => {}
                }
            }
            if chunk.is_streamed {
                chunk.window = batch.among(&chunk.rows);
            }
        }
        if let (Screening::Hopper(hopper), Some(rounded)) = (&self.screening, chunk.buffers.index_of("rounded rows")) {
            chunk.buffers[rounded].distribution = Distribution::Whole { bytes: hopper.rounded_bytes(rows) };
        }
    }
}
