//! Cost against time, for the subsets of a fleet that no other beats in both.

use maud::{Markup, html};

use super::chart::{self, Axis, Plot, plain, seconds};
use super::section;
use crate::plan::{Offer, PlanSummary};
use crate::report::rent;

/// Times that differ by more than this factor get a logarithmic axis.
const WIDE_RANGE: f64 = 20.0;

pub fn picture(plan: &PlanSummary) -> Option<Markup> {
    let rental = plan.rental.as_ref()?;
    let search = rental.search.as_ref().filter(|search| search.compared_subsets > 1)?;
    let (frontier, deadline) = (&search.frontier, search.choice.as_ref().map(|choice| choice.deadline_seconds.0));
    let point = |offer: &Offer| [offer.predicted_total_seconds.0, offer.predicted_cost];
    let planned = [plan.predicted_total_seconds.0, rental.predicted_cost];
    let points = Vec::from_iter(frontier.iter().map(point).chain([planned]));
    let (times, costs) = (points.iter().map(|[time, _]| *time), points.iter().map(|[_, cost]| *cost));
    let x = match times.clone().fold(0.0, f64::max) / times.clone().fold(f64::MAX, f64::min) > WIDE_RANGE {
        true => Axis::logarithmic("predicted total time", seconds, 10.0, times),
        false => Axis::linear("predicted total time", seconds, times.map(|time| 1.05 * time).chain([0.0])),
    };
    let highest = costs.fold(0.0, f64::max);
    let y = Axis::linear("predicted cost", plain, [0.0, 1.1 * highest]);
    let plot = Plot { x, y, height: 320.0 };
    let marks = html! {
        // A deadline that even the slowest subset meets lies off the axis.
        @if let Some(deadline) = deadline.filter(|deadline| points.iter().any(|[time, _]| time > deadline)) {
            @let ([x, bottom], [_, top]) = (plot.place([deadline, 0.0]), plot.place([deadline, 1.1 * highest]));
            g.ink2 { polyline points={ (x) "," (bottom) " " (x) "," (top) } {} text x=(x + 6.0) y=(bottom - 8.0) { "deadline" } }
        }
        g.ink1 {
            @let [x, y] = plot.place(planned);
            circle cx=(x) cy=(y) r="7" { title { "this plan" } }
        }
        g.ink0 {
            polyline points={ @for [x, y] in frontier.iter().map(|offer| plot.place(point(offer))) { (x) "," (y) " " } } {}
            @for offer in rent::shown(frontier) {
                @let [x, y] = plot.place(point(offer));
                circle cx=(x) cy=(y) r="3.5" {
                    title { (rent::devices(offer)) ": " (rent::money(offer.predicted_cost)) " for " (offer.predicted_total_seconds) }
                }
            }
        }
    };
    let body = html! { (chart::legend(["the frontier", "this plan"])) (plot.frame(marks)) };
    let explanation = "No subset that was compared is both cheaper and quicker. The report names each dot's devices.";
    Some(section("Cost against time", explanation, body))
}
