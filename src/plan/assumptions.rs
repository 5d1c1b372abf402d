//! What a plan's total takes for granted, as sentences.

use super::chores::Chores;
use super::planner::Plan;
use super::platform::HostLimits;
use super::usual_host::CORES;
use crate::backend::{Member, Nature};
use crate::workload::Input;

impl Plan {
    pub fn assumptions(&self, chores: &Chores, input: &Input, has_cpu_bounds: bool) -> Vec<String> {
        let (hosts, members, passes) = (&self.platform.hosts, &self.platform.members, self.sweeps[0].times);
        let any_host = |is: fn(&HostLimits) -> bool| hosts.iter().any(is);
        let any_member = |is: fn(&Member) -> bool| members.iter().any(is);
        let is_priced = |member: &Member| self.platform.price_of(member).is_some();
        let (storage, is_rented) =
            (HostLimits::USUAL_STORAGE, members.iter().any(|each| self.platform.is_rented(each)));
        let is_storage_assumed = any_host(|host| !host.is_storage_stated);
        let sentences = [
            (passes > 1, format!("The run makes {passes} passes, and does not converge sooner.")),
            (
                has_cpu_bounds,
                "The CPU's bounds save nothing. On most data its later passes are quicker than this.".into(),
            ),
            (matches!(input, Input::Shape(..)), "The rows are like random noise, and are stored as one .npy.".into()),
            (
                any_host(|host| host.memory.is_none()),
                "Host memory is unlimited, so the rows are read from storage only once; see --host-memory.".into(),
            ),
            (
                is_storage_assumed && !chores.is_in_memory,
                format!("Storage reads and writes {storage} on each host that does not say; see --storage."),
            ),
            (
                is_storage_assumed && chores.is_in_memory,
                "The result is written to a file system in memory, as the data is; see --storage.".into(),
            ),
            (chores.is_reading_timed, "The run finds the rows as quick to read as they were just now.".into()),
            (!chores.is_here, format!("Each host has {CORES} cores, as fast as those of the Xeon that we measured.")),
            (
                !chores.is_here && any_member(|member| member.is(Nature::Host)),
                "Each `cpu` is as fast as this machine's cores were when this work was first planned on it.".into(),
            ),
            (
                any_member(|member| member.model().is_some()),
                "The driver has compiled the kernels in an earlier run, and keeps the cards initialised.".into(),
            ),
            (
                hosts.len() > 1 && self.platform.network.is_none(),
                "The hosts are joined by 10 Gbit/s Ethernet; a fleet file's `network` can say otherwise.".into(),
            ),
            (
                members.iter().any(is_priced) && !members.iter().all(is_priced),
                "A device with no price is your own, and costs nothing.".into(),
            ),
            (
                is_rented && !any_host(|host| host.startup.0 > 0.0 || host.least_billed.0 > 0.0),
                "Rented hosts are up at once, and are billed by the second; see `startup` and `least_billed`.".into(),
            ),
        ];
        let mut all =
            Vec::from_iter(sentences.into_iter().filter_map(|(applies, sentence)| applies.then_some(sentence)));
        for sentence in members.iter().flat_map(|member| &member.hardware.assumptions) {
            if !all.contains(sentence) {
                all.push(sentence.clone());
            }
        }
        all
    }
}
