//! Groups a fleet's alike devices into ladders, so that subsets which differ only in names are compared once.

use super::alike::numbered;
use super::planner::Plan;
use super::platform::Platform;
use super::search::{self, Ladder};
use crate::backend::Member;

impl Plan {
    /// Sets of ladders to search, and whether they give every subset that differs. If those are too many, alike hosts
    /// give up their devices in a fixed order, either packed or spread.
    pub(super) fn orders_of_renting(&self) -> (Vec<Vec<Ladder>>, bool) {
        let host_of = |member: usize| self.platform.members[member].host;
        let by_host = self.ladders(host_of, false);
        if search::is_few(&by_host) {
            return (vec![by_host], true);
        }
        let alike = self.alike_hosts();
        ([false, true].map(|spread| self.ladders(|member| alike[host_of(member)], spread)).into(), false)
    }

    /// What tells a member from others, on its host or on an alike one: its name, its price and what it shares.
    fn traits(&self) -> Vec<usize> {
        let Platform { members, shared, .. } = &self.platform;
        let mut places = vec![Vec::new(); members.len()];
        let mut counted = vec![0; self.platform.hosts.len()];
        for resource in shared.iter().filter(|resource| !resource.members.is_empty()) {
            let place = &mut counted[members[resource.members[0]].host];
            resource.members.iter().for_each(|member| places[*member].push((*place, resource.bandwidth.0.to_bits())));
            *place += 1;
        }
        numbered(members.iter().map(|member| member.spec.to_string()).zip(places))
    }

    fn alike_hosts(&self) -> Vec<usize> {
        let traits = self.traits();
        numbered(self.platform.hosts.iter().enumerate().map(|(index, host)| {
            let members = Vec::from_iter(self.platform.members_of(index).map(|member| traits[member]));
            let figures = [host.storage.0, host.startup.0, host.least_billed.0].map(f64::to_bits);
            (host.memory, figures, host.price.map(f64::to_bits), members)
        }))
    }

    /// A ladder of the alike members in each `place`: host after host, or if `spread` one of each host in turn.
    fn ladders(&self, place: impl Fn(usize) -> usize, spread: bool) -> Vec<Ladder> {
        let (members, main) = (&self.platform.members, &self.sweeps[0]);
        let even_share = main.shape.rows.div_ceil(members.len() as u64);
        let mut ladders: Vec<Ladder> = Vec::new();
        let (traits, fit) = (self.traits(), || main.costs.remaining());
        for (index, kind) in fit().zip(numbered(fit().map(|member| (place(member), traits[member])))) {
            if kind == ladders.len() {
                let Member { spec, host, .. } = &members[index];
                let of_host = self.platform.hosts[*host].price.unwrap_or(0.0);
                let price = spec.price.unwrap_or(0.0) + of_host / self.platform.members_of(*host).count() as f64;
                let speed = 1.0 / main.costs.devices[index].own_seconds(even_share);
                ladders.push(Ladder { members: Vec::new(), price, speed });
            }
            ladders[kind].members.push(index);
        }
        for Ladder { members: rungs, .. } in ladders.iter_mut().filter(|_| spread) {
            let packed = rungs.clone();
            let turn = |of: &usize| {
                packed.partition_point(|other| other < of)
                    - packed.partition_point(|other| members[*other].host < members[*of].host)
            };
            rungs.sort_by_key(turn);
        }
        ladders
    }
}
