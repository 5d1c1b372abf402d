//! The speed of copies between pinned host memory and a card, which depends on the slot as much as on the card.

use std::time::{Duration, Instant};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::device::cuda::{Context, DeviceMemory, PinnedMemory, Stream};
use crate::device::{SpinWait, host};
use crate::error::Result;
use crate::store::Format;
use crate::units::{BytesPerSecond, MIB, Spelled};

/// Large enough to hide a copy's fixed cost.
const COPY: usize = 16 * MIB as usize;
/// Enough to outgrow the host's cache, and to be pinned in about 20 ms.
const COPIES: usize = 16;
const BLOCK: usize = COPY / 64;
/// How long the copying threads stay awake, which must cover the whole measurement.
const AWAKE: Duration = Duration::from_millis(200);

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct HostLink {
    pub format: Format,
    pub to_device: Spelled<BytesPerSecond>,
    pub to_host: Spelled<BytesPerSecond>,
    /// The rate of both directions together, while the cores fill half of the uploaded data. It may be little more than
    /// that of one direction.
    pub both_ways: Spelled<BytesPerSecond>,
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    In,
    Out,
    Both,
}

impl HostLink {
    pub fn measure(context: &Context) -> Result<Self> {
        let copies = (host::memory().0 as usize / 8 / COPY).clamp(2, COPIES);
        let mut host = PinnedMemory::new(context, copies * COPY)?;
        let device = DeviceMemory::new(context, 2 * COPY as u64)?;
        let (inward, outward) = (Stream::new(context)?, Stream::new(context)?);
        let pageable = vec![1; copies.div_ceil(4) * COPY];
        let mut seconds = |way: Direction| {
            let start = Instant::now();
            for (index, part) in host.chunks_mut(COPY).enumerate() {
                let goes_in = way == Direction::In || (way == Direction::Both && index % 2 == 1);
                if way == Direction::Both && index % 4 == 1 {
                    let blocks = part.par_chunks_mut(BLOCK).zip(pageable[index / 4 * COPY..].par_chunks(BLOCK));
                    blocks.for_each(|(to, from)| to.copy_from_slice(from));
                }
                // SAFETY: both streams are waited for, here or by their drop, which comes before that of `host`.
                unsafe {
                    match goes_in {
                        true => inward.start_write(device.address(), part)?,
                        false => outward.start_read(device.address() + COPY as u64, part)?,
                    }
                }
            }
            inward.wait().and(outward.wait()).map(|()| start.elapsed().as_secs_f64())
        };
        // The median of a few, since an idle link starts slowly.
        let mut rate = |way| -> Result<_> {
            let mut times = (0..5).map(|_| seconds(way)).collect::<Result<Vec<_>>>()?;
            times.sort_by(f64::total_cmp);
            Ok(Spelled(BytesPerSecond((copies * COPY) as f64 / times[times.len() / 2])))
        };
        let (to_device, to_host, spin_wait) = (rate(Direction::In)?, rate(Direction::Out)?, SpinWait::new(AWAKE));
        spin_wait.extend(None, 0);
        Ok(Self { format: Format, to_device, to_host, both_ways: rate(Direction::Both)? })
    }
}
