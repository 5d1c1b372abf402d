//! The driver spreads a card's streams over eight queues, in which one partition's work would wait behind another's
//! long kernels. More queues make every command slower to start, so they are asked for only where they help.

use crate::device::OUTPUT_LANES;
use crate::model::Fleet;

const VARIABLE: &str = "CUDA_DEVICE_MAX_CONNECTIONS";
const MOST_QUEUES: usize = 32;

/// # Safety
/// The process must have no other thread yet.
pub unsafe fn ask_for(fleet: &Fleet) {
    let partitions = fleet.hosts.iter().map(|host| host.devices().filter(|spec| spec.sms.is_some()).count());
    if let Some(partitions @ 2..) = partitions.max().filter(|_| std::env::var_os(VARIABLE).is_none()) {
        // SAFETY: the caller vouches that nothing reads the environment meanwhile.
        unsafe { std::env::set_var(VARIABLE, (partitions * OUTPUT_LANES).min(MOST_QUEUES).to_string()) };
    }
}
