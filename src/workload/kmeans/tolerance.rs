//! Bounds the error of a screen's scores, and so decides when its choice can be trusted. docs/kmeans.md has the proof.

/// Half the gap between neighbouring float32 values, relative to them.
pub const ROUNDOFF: f32 = f32::EPSILON / 2.0;

/// A screen's relative errors, counted in units of `ROUNDOFF`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Errors {
    /// The error relative to |c|^2.
    pub centre: f32,
    /// The error relative to 2 |x| |c|.
    pub cross: f32,
    /// The error relative to (|x| + |c|)^2.
    pub span: f32,
}

/// The lengths between which a screen's number format neither underflows nor overflows.
#[derive(Debug, Clone, Copy)]
pub struct Reach {
    /// Added to every length, which covers what underflow loses.
    pub least_length: f32,
    /// A row is not screened if a possible winner could be this long. Centres twice as long are left out of the table.
    pub most_reach: f32,
}

/// Mirrors `Tolerance` in kernels/kmeans/problem.cuh.
#[derive(Debug, Clone, Copy, bytemuck::NoUninit)]
#[repr(C)]
pub struct Tolerance {
    centre_error: f32,
    cross_error: f32,
    span_error: f32,
    longest_centre: f32,
    least_length: f32,
    most_reach: f32,
}

impl Tolerance {
    /// For pricing only: its margins are negative, so that no row is ever in doubt.
    pub const BLIND: Self = Self {
        centre_error: 0.0,
        cross_error: 0.0,
        span_error: -1.0,
        longest_centre: 0.0,
        least_length: 1.0,
        most_reach: f32::INFINITY,
    };

    pub fn new(errors: Errors, range: Reach, dims: usize, longest_centre: f64) -> Self {
        // A safety factor, since the bound and the lengths in it are themselves computed in float32.
        const SLACK: f32 = 1.02;
        let rule_error = (dims + 2) as f32 * (f64::EPSILON / 2.0) as f32;
        Self {
            centre_error: SLACK * errors.centre * ROUNDOFF,
            cross_error: SLACK * errors.cross * ROUNDOFF,
            span_error: SLACK * (errors.span * ROUNDOFF + rule_error),
            longest_centre: longest_centre as f32,
            least_length: range.least_length,
            most_reach: range.most_reach,
        }
    }

    /// Whether the centre that scored `best` is certain to be the exact rule's choice, given that no other scored below
    /// `second`. Mirrors `margin` in kernels/kmeans/rule.cuh.
    #[inline(always)]
    pub fn is_clear(&self, best: f32, second: f32, row_length_squared: f32) -> bool {
        let row = row_length_squared.sqrt() + self.least_length;
        let reach = 1.25 * (2.0 * row + best.max(0.0).sqrt());
        let centre = reach.min(self.longest_centre) + self.least_length;
        let error = centre * (self.centre_error * centre + 2.0 * self.cross_error * row)
            + self.span_error * (row + centre) * (row + centre);
        (reach < self.most_reach) & (second - best > 2.0 * error)
    }
}
