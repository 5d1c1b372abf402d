//! A program's estimates: its time on each device, and where that goes.

use maud::{Markup, html};

use super::chart::{self, Lane};
use super::{Pictured, frame, section};
use crate::program::{KernelTotal, ProgramEstimate, ProgramEstimates};
use crate::report::Report;
use crate::report::program::{basis, copy_name, figures, headline, limit, longest_and_rest, short_name};

const FROM_CODE: usize = 0;
const SCALED: usize = 1;
const COPY: usize = 2;
const MEASURED: usize = 3;

impl Pictured for ProgramEstimates {
    fn page(&self) -> String {
        let predicted = self.estimates.iter().map(|each| {
            (format!("{}, predicted", each.device), each.seconds, ink(each.percent_priced_from_code < 50.0))
        });
        let measured = (format!("{}, measured", self.recorded_on.join(", ")), self.measured_seconds, MEASURED);
        let times = Vec::from_iter(predicted.chain([measured]));
        let longest = times.iter().map(|(_, time, _)| time.0).fold(0.0, f64::max);
        let lanes = times.iter().map(|(name, time, ink)| Lane::filled(name, time.0, *ink, time));
        let pictures = html! {
            (section("GPU time", "", chart::lanes(lanes, longest, chart::seconds)))
            @for estimate in &self.estimates { (section(&headline(estimate), "", parts(estimate))) }
        };
        frame(&format!("Estimate of {}", self.program), pictures, &self.text())
    }
}

fn ink(is_scaled: bool) -> usize {
    if is_scaled { SCALED } else { FROM_CODE }
}

fn parts(estimate: &ProgramEstimate) -> Markup {
    let (kernels, copies, (shown, rest)) = (&estimate.kernels, &estimate.copies, longest_and_rest(estimate));
    let largest =
        kernels.iter().map(|each| each.percent).chain(copies.iter().map(|each| each.percent)).fold(0.0, f64::max);
    let cells = |figures: [String; 4], percent: f64, ink: usize| {
        html! {
            td { .track { i class={ "ink" (ink) } style=(format!("width:{:.1}%", 100.0 * percent / largest)) {} } }
            @for figure in figures { td { (figure) } }
        }
    };
    let rows = |kernels: &[KernelTotal]| {
        html! {
            @for each in kernels {
                tr {
                    td.words { (kernel(each)) }
                    (cells(figures(each.launches, each.seconds, each.percent, each.measured_seconds), each.percent, ink(each.reason.is_some())))
                    td.words { (limit(each)) }
                }
            }
        }
    };
    let copy_rows = html! {
        @for each in copies {
            tr {
                td.words { (copy_name(each)) }
                (cells(figures(each.count, each.seconds, each.percent, each.measured_seconds), each.percent, COPY))
                td {}
            }
        }
    };
    let has = |is_scaled| kernels.iter().any(|each| each.reason.is_some() == is_scaled);
    let legend = [
        (has(false), FROM_CODE, "priced from its code"),
        (has(true), SCALED, "scaled from its measurement"),
        (!copies.is_empty(), COPY, "copies"),
    ];
    html! {
        .legend { @for (_, ink, name) in legend.iter().filter(|each| each.0) { span { i class={ "ink" (ink) } {} (name) } } }
        (table(html! { (rows(shown)) (copy_rows) }))
        @if !rest.is_empty() {
            details {
                summary { (rest.len()) " other kernels, " (format!("{:.1}%", rest.iter().map(|each| each.percent).sum::<f64>())) }
                (table(rows(rest)))
            }
        }
        dl { @for (label, sentence) in basis(estimate) { dt { (label) } dd { (sentence) } } }
    }
}

fn table(rows: Markup) -> Markup {
    html! {
        .wide {
            table.profile.kernels {
                thead {
                    tr {
                        th.words { "kernel (open one for its advice)" }
                        @for heading in ["", "launches", "time", "share", "recorded"] { th { (heading) } }
                        th.words { "limited by" }
                    }
                }
                tbody { (rows) }
            }
        }
    }
}

fn kernel(kernel: &KernelTotal) -> Markup {
    html! {
        details {
            summary { (short_name(&kernel.kernel)) }
            @if !kernel.advice.is_empty() { p { (kernel.advice) } }
            @if let Some(reason) = &kernel.reason { p { "Scaled from its measurement: " (reason) "." } }
            @if kernel.is_from_library { p { "A library chose it for the recorded card." } }
            p { code { (kernel.kernel) } }
        }
    }
}
