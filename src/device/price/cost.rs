//! What a pass costs one device, in seconds, for any number of rows.

use serde::{Deserialize, Serialize};

use crate::timing::PricedFrom;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct DeviceCost {
    /// Paid if the device takes any row.
    pub fixed: f64,
    /// The part of that in which broadcasts and sums cross the link.
    pub exchange: f64,
    /// Paid too if it streams any: the part of the pipeline that cannot overlap.
    pub fill: f64,
    pub compute: PerRow,
    pub upload: PerRow,
    pub download: PerRow,
    pub resident_capacity: u64,
    /// Of a card. It is PTX if any of the pass's kernels was priced from that.
    pub priced_from: Option<PricedFrom>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct PerRow {
    pub resident: f64,
    pub streamed: f64,
}

impl PerRow {
    pub fn always(seconds: f64) -> Self {
        Self { resident: seconds, streamed: seconds }
    }

    pub fn when_streamed(seconds: f64) -> Self {
        Self { resident: 0.0, streamed: seconds }
    }

    pub fn times(self, factor: f64) -> Self {
        Self { resident: self.resident * factor, streamed: self.streamed * factor }
    }
}

impl DeviceCost {
    pub fn resident_rows(&self, rows: u64) -> u64 {
        rows.min(self.resident_capacity)
    }

    pub fn seconds(&self, cost: PerRow, rows: u64) -> f64 {
        let resident = self.resident_rows(rows);
        cost.resident * resident as f64 + cost.streamed * (rows - resident) as f64
    }

    /// Compute, and the two directions of the link, overlap.
    pub fn activities(&self) -> [PerRow; 3] {
        [self.compute, self.upload, self.download]
    }

    pub fn transfer_seconds(&self, rows: u64) -> f64 {
        self.seconds(self.upload, rows).max(self.seconds(self.download, rows))
    }

    /// When the device would finish if it shared nothing.
    pub fn own_seconds(&self, rows: u64) -> f64 {
        if rows == 0 {
            return 0.0;
        }
        let fill = if rows > self.resident_capacity { self.fill } else { 0.0 };
        self.fixed + fill + self.seconds(self.compute, rows).max(self.transfer_seconds(rows))
    }

    /// The same device, taking `factor` times as long over each row.
    pub fn slowed(self, factor: f64) -> Self {
        let [compute, upload, download] = self.activities().map(|cost| cost.times(factor));
        Self { fill: self.fill * factor, compute, upload, download, ..self }
    }
}
