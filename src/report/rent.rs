//! What a plan costs, which devices to rent, and the frontier of cost against time.

use super::table;
use crate::plan::{Choice, Kind, Offer, Rental};

/// The JSON form has all.
const MOST_OFFERS: usize = 12;
const MOST_KINDS: usize = 4;

pub fn cost(Rental { price_per_hour, predicted_cost, .. }: &Rental) -> String {
    format!("Predicted cost {}, at {} an hour.", money(*predicted_cost), money(*price_per_hour))
}

pub fn choice(choice: &Choice, chosen: usize) -> String {
    let Choice { deadline_seconds, offered_devices, rented_devices: rented } = choice;
    let advice = match (*rented, chosen - rented) {
        (0, own) => format!("Rent nothing, and use {own} of your own devices"),
        (_, 0) => format!("Rent {rented} of the {offered_devices} devices"),
        (_, own) => format!("Rent {rented} of the {offered_devices} devices, and use {own} of your own"),
    };
    format!("{advice}: these meet the deadline of {deadline_seconds} at the least cost.")
}

pub fn frontier(rental: &Rental) -> Vec<String> {
    let Some(search) = rental.search.as_ref().filter(|search| search.compared_subsets > 1) else { return Vec::new() };
    let (shown, all) = (shown(&search.frontier), search.frontier.len());
    let heading = format!(
        "Of {} {} subsets{}, no other is both cheaper and quicker than these{}:",
        if search.exhaustive { "all" } else { "the" },
        search.compared_subsets,
        if search.exhaustive { "" } else { " that were compared" },
        if shown.len() < all { format!(" ({} of {all}; --json has all)", shown.len()) } else { String::new() }
    );
    let row = |offer: &&Offer| {
        let [cost, price] = [offer.predicted_cost, offer.price_per_hour].map(money);
        vec![cost, offer.predicted_total_seconds.to_string(), price, devices(offer)]
    };
    let offers = table(&[">cost", ">total", ">an hour", "devices"], shown.iter().map(row));
    vec![String::new(), heading, String::new(), offers]
}

/// The cheapest, the quickest, and evenly many between them.
pub fn shown(frontier: &[Offer]) -> Vec<&Offer> {
    let count = frontier.len().min(MOST_OFFERS);
    (0..count).map(|index| &frontier[index * (frontier.len() - 1) / (count - 1).max(1)]).collect()
}

pub fn devices(Offer { devices, hosts, .. }: &Offer) -> String {
    let kind =
        |Kind { device, count, rented }: &Kind| format!("{count} x {device}{}", if *rented { "" } else { " (own)" });
    let mut kinds = Vec::from_iter(devices.iter().take(MOST_KINDS).map(kind));
    let others: usize = devices.iter().skip(MOST_KINDS).map(|kind| kind.count).sum();
    kinds.extend((others > 0).then(|| format!("{others} others")));
    kinds.join(" + ") + &if *hosts > 1 { format!(" on {hosts} hosts") } else { String::new() }
}

/// Two decimals, or as many as show three digits.
pub fn money(sum: f64) -> String {
    let decimals = if sum > 0.0 { (2.0 - sum.log10().floor()).clamp(2.0, 9.0) } else { 0.0 };
    format!("{sum:.*}", decimals as usize)
}
