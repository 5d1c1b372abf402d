//! The centres laid out for a screen of float32 multiply-adds, on the CPU or a card. A score is |c|^2 - 2 x.c.

use rayon::prelude::*;

use super::offsets::{Offsets, VALUES_PER_TASK};
use super::tolerance::{Errors, Reach, Tolerance};

/// Centres that are scored together.
pub const GROUP: usize = 16;

pub const RANGE: Reach = Reach { least_length: 1.0 / (1u64 << 60) as f32, most_reach: (1u64 << 59) as f32 };
/// The score of padding, and of centres too far out to screen. It is finite, and above any score that is trusted.
pub const NEVER: f32 = (1u128 << 126) as f32;

pub struct FloatScreen {
    /// For each group a line of |c|^2, then a line of -2 c for each column.
    pub lines: Vec<[f32; GROUP]>,
    pub tolerance: Tolerance,
}

impl FloatScreen {
    pub fn new(offsets: &Offsets) -> Self {
        let dims = offsets.dims();
        let mut lines = vec![[0.0; GROUP]; offsets.clusters().div_ceil(GROUP) * (dims + 1)];
        let groups = lines.par_chunks_mut(dims + 1).enumerate().with_min_len(VALUES_PER_TASK.div_ceil(GROUP * dims));
        groups.for_each(|(group, lines)| {
            lines[0] = [NEVER; GROUP];
            for (place, centre) in (group * GROUP..offsets.clusters()).take(GROUP).enumerate() {
                if offsets.lengths_squared[centre].sqrt() < 2.0 * f64::from(RANGE.most_reach) {
                    lines[0][place] = offsets.lengths_squared[centre] as f32;
                    lines[1..]
                        .iter_mut()
                        .zip(offsets.of(centre))
                        .for_each(|(line, offset)| line[place] = -2.0 * offset as f32);
                }
            }
        });
        // One roundoff for each multiply-add, a few for rounding the inputs, and two for each value of the index that a
        // card packs into a score's last bits.
        let roundoffs = (dims + 4 + 2 * GROUP) as f32;
        let errors = Errors { centre: roundoffs, cross: roundoffs, span: 0.0 };
        Self { lines, tolerance: Tolerance::new(errors, RANGE, dims, offsets.longest()) }
    }
}
