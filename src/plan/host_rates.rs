//! The host's figures that differ most between machines. A plan for this machine's own cards times them, once.

use std::io::Write;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::platform::Platform;
use super::usual_host::{CARD_CLOSING, CARD_OPENING, DRIVER_START, WRITING};
use crate::backend::OpeningTimes;
use crate::device::{PriceKey, host};
use crate::error::Error;
use crate::units::{BytesPerSecond, MIB, Seconds};

const TIMED_MIB: u64 = 128;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct HostRates {
    pub card: OpeningTimes,
    /// A file, into the system's cache.
    pub writing: BytesPerSecond,
}

impl HostRates {
    pub const USUAL: Self = Self {
        card: OpeningTimes { driver: DRIVER_START, opening: CARD_OPENING, closing: CARD_CLOSING },
        writing: WRITING,
    };

    /// Those that were timed since the machine started. If there are none and it `may_time` them, they are timed now.
    pub fn here(platform: &Platform, may_time: bool) -> Self {
        let mut cards = platform.local_members().map(|index| &platform.members[index]);
        let Some(member) = cards.find(|member| member.hardware.card.is_some()) else { return Self::USUAL };
        let time = || {
            let card = may_time.then(|| member.backend().time_opening(member))??;
            Some(Self { card, writing: time_writing().unwrap_or(WRITING) })
        };
        let key = PriceKey::of(("the host's rates", host::machine(), &member.hardware.description));
        platform.resources.prices.get(key, || time().ok_or(Error::failure("not timed"))).unwrap_or(Self::USUAL)
    }
}

fn time_writing() -> std::io::Result<BytesPerSecond> {
    let (mut file, block, start) = (tempfile::tempfile_in("/dev/shm")?, vec![1; MIB as usize], Instant::now());
    (0..TIMED_MIB).try_for_each(|_| file.write_all(&block))?;
    Ok(BytesPerSecond((TIMED_MIB * MIB) as f64 / Seconds::since(start).0))
}
