//! What devices and their hosts cost.

use super::platform::Platform;
use crate::backend::Member;
use crate::units::Seconds;

const HOUR: Seconds = Seconds(3600.0);

impl Platform {
    /// An hour, with all of its host's price. None if neither has one.
    pub fn price_of(&self, member: &Member) -> Option<f64> {
        [member.spec.price, self.hosts[member.host].price].into_iter().flatten().reduce(|sum, price| sum + price)
    }

    /// A device that costs nothing is the user's own.
    pub fn is_rented(&self, member: &Member) -> bool {
        self.price_of(member).is_some_and(|price| price > 0.0)
    }

    pub fn has_prices(&self) -> bool {
        self.members.iter().any(|member| self.price_of(member).is_some())
    }

    pub fn price_per_hour(&self) -> f64 {
        (0..self.hosts.len()).map(|host| self.price_of_host(host)).sum()
    }

    /// Each host is held for the whole run, and is billed for no less than its least time.
    pub fn cost(&self, run: Seconds) -> f64 {
        let bill = |host: usize| self.price_of_host(host) * (run.max(self.hosts[host].least_billed) / HOUR);
        (0..self.hosts.len()).map(bill).sum()
    }

    /// An hour, with its devices.
    fn price_of_host(&self, host: usize) -> f64 {
        let devices = self.members[self.members_of(host)].iter().filter_map(|member| member.spec.price);
        devices.fold(self.hosts[host].price.unwrap_or(0.0), |sum, price| sum + price)
    }
}
