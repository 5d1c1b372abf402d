//! What NVML knows of a card and CUDA does not. The two order cards differently, so they are matched by UUID.

use std::sync::OnceLock;

use nvml_wrapper::Nvml;

use super::Card;
use crate::error::{Error, Result};
use crate::units::Bytes;

/// A desktop's compositor stays below this.
const BUSY_PERCENT: u32 = 10;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Status {
    pub free_memory: Bytes,
    /// The PCI address, which names the slot.
    pub slot: String,
    /// The PCIe generation and lanes that card and slot allow, where the driver tells.
    pub link: Option<(u32, u32)>,
    /// Whether the card has worked in the last second. Our own work counts, so ask before starting any.
    /// Where NVML cannot tell, as for a MIG slice, any process counts as work.
    pub busy: bool,
    /// Processes that compute on the card, ours among them once it has a context.
    pub processes: usize,
}

impl Status {
    pub fn of(card: &Card) -> Result<Self> {
        static NVML: OnceLock<Result<Nvml>> = OnceLock::new();
        let failed = |cause| Error::device(format!("NVML cannot describe gpu:{}: {cause}", card.index));
        let nvml = NVML.get_or_init(|| Nvml::init().map_err(failed)).as_ref().map_err(Clone::clone)?;
        let device = nvml.device_by_uuid(card.uuid.as_str()).map_err(failed)?;
        // A MIG slice has its own memory and processes, and its card's slot.
        let board = nvml.device_by_uuid(card.board_uuid.as_str()).map_err(failed)?;
        let processes = device.running_compute_processes().map_or(0, |processes| processes.len());
        Ok(Self {
            free_memory: Bytes(device.memory_info().map_err(failed)?.free),
            slot: board.pci_info().map_err(failed)?.bus_id,
            link: board.max_pcie_link_gen().ok().zip(board.current_pcie_link_width().ok()),
            busy: device.utilization_rates().map_or(processes > 0, |rates| rates.gpu > BUSY_PERCENT),
            processes,
        })
    }
}
