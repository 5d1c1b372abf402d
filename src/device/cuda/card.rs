//! Finds the cards that CUDA can see.

use std::sync::LazyLock;
use std::time::Instant;

use cudarc::driver::result;
use cudarc::driver::sys::{self, CUdevice_attribute};

use super::Doing;
use super::driver::{self, NoCards, Version};
use crate::error::{Error, Result};
use crate::units::{Bytes, Seconds};

/// The compute capability that our kernels are compiled for.
const OLDEST_CARD: (u32, u32) = (7, 0);

static FOUND: LazyLock<Result<Found, NoCards>> = LazyLock::new(Found::search);

/// A whole card, or a MIG slice of one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Card {
    /// CUDA's index, after `CUDA_VISIBLE_DEVICES`.
    pub index: u32,
    pub name: String,
    /// As NVML and `nvidia-smi` spell it. Each MIG slice has its own.
    pub uuid: String,
    pub compute_capability: (u32, u32),
    pub sms: u32,
    pub memory: Bytes,
    /// Whether a launch is killed after a few seconds, because the card drives a display.
    pub has_watchdog: bool,
    /// That of the card which a slice is part of, and otherwise the same as `uuid`.
    pub board_uuid: String,
    pub(super) driver: Version,
    pub(super) handle: sys::CUdevice,
}

#[derive(Default)]
struct Found {
    cards: Vec<Card>,
    /// The cards that the driver counts and cannot describe, by index.
    unreadable: Vec<(u32, Error)>,
    took: Seconds,
}

impl Found {
    fn search() -> Result<Self, NoCards> {
        let (start, driver, mut found) = (Instant::now(), driver::start()?, Self::default());
        for index in 0..result::device::get_count().doing("counting the cards").map_err(NoCards::Broken)? as u32 {
            match Card::describe(index, driver) {
                Ok(card) => found.cards.push(card),
                Err(error) => found.unreadable.push((index, error)),
            }
        }
        Ok(Self { took: Seconds::since(start), ..found })
    }

    fn get() -> Result<&'static Self> {
        FOUND.as_ref().map_err(|none| {
            let cause = match none {
                NoCards::Absent(cause) => Error::device(cause),
                NoCards::Broken(error) => error.clone(),
            };
            cause.followed_by("use `--device cpu`, or `sim:h100` to emulate a card")
        })
    }
}

impl Card {
    /// Every card that the driver can describe, or why there is none.
    pub fn all() -> Result<&'static [Card]> {
        Ok(&Found::get()?.cards)
    }

    /// The cards that are missing from [`Self::all`], by index, with the cause.
    pub fn unreadable() -> &'static [(u32, Error)] {
        FOUND.as_ref().map_or(&[], |found| &found.unreadable)
    }

    /// What is wrong with the driver, if there is one and we cannot use it.
    pub fn driver_fault() -> Option<&'static Error> {
        if let Err(NoCards::Broken(error)) = &*FOUND { Some(error) } else { None }
    }

    /// What it took to start the driver and find the cards.
    pub fn driver_start() -> Seconds {
        FOUND.as_ref().map_or(Seconds(0.0), |found| found.took)
    }

    /// Whether anything in this process holds its primary context.
    pub fn is_open(&self) -> bool {
        let (mut flags, mut active) = (0, 0);
        // SAFETY: the handle came from the driver, and both outputs outlive the call.
        _ = unsafe { sys::cuDevicePrimaryCtxGetState(self.handle, &mut flags, &mut active) };
        active != 0
    }

    pub fn at(index: u32) -> Result<&'static Card> {
        let Found { cards, unreadable, .. } = Found::get()?;
        if let Some((_, error)) = unreadable.iter().find(|(other, _)| *other == index) {
            return Err(error.clone());
        }
        cards.iter().find(|card| card.index == index).ok_or_else(|| {
            let count = cards.len() + unreadable.len();
            Error::input(format!("no such card: CUDA sees {count}, counted from 0; see `warpplan devices`"))
        })
    }

    /// Refuses a card that cannot load our kernels.
    pub fn check_generation(&self) -> Result<()> {
        if self.compute_capability >= OLDEST_CARD {
            return Ok(());
        }
        let [has, needs] = [self.compute_capability, OLDEST_CARD].map(|(major, minor)| format!("{major}.{minor}"));
        Err(Error::device(format!("the card has compute capability {has}, and {needs} is needed")))
    }

    pub fn attribute(&self, attribute: CUdevice_attribute) -> Result<u32> {
        read_attribute(self.handle, attribute)
    }

    fn describe(index: u32, driver: Version) -> Result<Self> {
        use CUdevice_attribute::*;
        let handle = result::device::get(index as i32).doing("finding a card")?;
        // SAFETY: the handle came from the driver.
        let memory = unsafe { result::device::total_mem(handle) }.doing("reading a card's memory size")?;
        // Only the second version of the call tells a MIG slice from its card.
        let (board, own) = (read_uuid(handle, sys::cuDeviceGetUuid)?, read_uuid(handle, sys::cuDeviceGetUuid_v2)?);
        Ok(Self {
            index,
            name: result::device::get_name(handle).doing("reading a card's name")?,
            uuid: format!("{}-{own}", if own == board { "GPU" } else { "MIG" }),
            compute_capability: (
                read_attribute(handle, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
                read_attribute(handle, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            ),
            sms: read_attribute(handle, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            memory: Bytes(memory as u64),
            has_watchdog: read_attribute(handle, CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT)? != 0,
            board_uuid: format!("GPU-{board}"),
            driver,
            handle,
        })
    }
}

fn read_attribute(handle: sys::CUdevice, attribute: CUdevice_attribute) -> Result<u32> {
    // SAFETY: the handle came from the driver.
    let value = unsafe { result::device::get_attribute(handle, attribute) };
    value.map(|value| value as u32).doing("reading a card's properties")
}

type UuidCall = unsafe fn(*mut sys::CUuuid, sys::CUdevice) -> sys::CUresult;

fn read_uuid(handle: sys::CUdevice, call: UuidCall) -> Result<String> {
    let mut uuid = sys::CUuuid { bytes: [0; 16] };
    // SAFETY: the handle came from the driver, and `uuid` outlives the call.
    unsafe { call(&mut uuid, handle) }.doing("reading a card's UUID")?;
    let hex: String = uuid.bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    Ok([&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-"))
}
