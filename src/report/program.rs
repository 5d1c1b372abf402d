//! A recorded program: what was kept of it, and its estimates.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

use super::estimate::{labelled, signed};
use super::{Report, table};
use crate::program::{CopyTotal, KernelTotal, ProgramEstimate, ProgramEstimates};
use crate::units::{Bytes, Seconds};

/// The text shows this many kernels, and the advice of this many. The page and the JSON have all.
const SHOWN: usize = 20;
const ADVISED: usize = 5;
const LONGEST_NAME: usize = 64;

#[derive(Serialize)]
pub struct Recorded {
    pub out: PathBuf,
    pub launches: usize,
    pub kernels: usize,
    pub copies: usize,
    pub measured_seconds: Seconds,
    /// Of the whole recording, and of the program's memory in it.
    pub bytes: Bytes,
    pub memory_bytes: Bytes,
}

impl Report for Recorded {
    fn text(&self) -> String {
        let Self { out, launches, kernels, copies, measured_seconds, bytes, memory_bytes } = self;
        let [launches, kernels, copies] =
            [(launches, "launch", "launches"), (kernels, "kernel", "kernels"), (copies, "copy", "copies")]
                .map(|(count, one, several)| format!("{count} {}", if *count == 1 { one } else { several }));
        format!(
            "recorded {launches} of {kernels} and {copies}, {measured_seconds} of GPU time\n\
             wrote {} ({bytes}), which holds {memory_bytes} of the program's memory",
            out.display()
        )
    }
}

impl Report for ProgramEstimates {
    fn text(&self) -> String {
        let heading =
            format!("{}: {} measured on {}", self.program, self.measured_seconds, self.recorded_on.join(", "));
        let comparison = (self.estimates.len() > 1).then(|| self.comparison());
        let sections = [heading].into_iter().chain(comparison).chain(self.estimates.iter().flat_map(sections));
        Vec::from_iter(sections).join("\n\n")
    }
}

impl ProgramEstimates {
    fn comparison(&self) -> String {
        let row = |each: &ProgramEstimate| {
            let times = [each.seconds, each.kernel_seconds, each.copy_seconds].map(|time| time.to_string());
            let others =
                [format!("{:.2}x", each.seconds / self.measured_seconds), percent(each.percent_priced_from_code)];
            [each.device.clone()].into_iter().chain(times).chain(others).collect()
        };
        table(&["device", ">time", ">kernels", ">copies", ">of measured", ">from code"], self.estimates.iter().map(row))
    }
}

pub(super) fn headline(estimate: &ProgramEstimate) -> String {
    let ProgramEstimate { device, seconds, range_seconds: [low, high], .. } = estimate;
    let error = estimate.relative_error.map(|error| format!(", {} against the measurement", signed(error)));
    format!("{device}: {seconds} predicted ({low} to {high}){}", error.unwrap_or_default())
}

fn sections(estimate: &ProgramEstimate) -> [String; 3] {
    let (shown, rest) = longest_and_rest(estimate);
    let kernel = |(number, each): (usize, &KernelTotal)| {
        let figures = figures(each.launches, each.seconds, each.percent, each.measured_seconds);
        [
            &[number.to_string(), cut(&short_name(&each.kernel))][..],
            &figures,
            &[limit(each), each.priced_from.to_string()],
        ]
        .concat()
    };
    let total = |part: fn(&KernelTotal) -> f64| rest.iter().map(part).sum::<f64>();
    let others = (!rest.is_empty()).then(|| {
        let (seconds, measured) =
            (Seconds(total(|each| each.seconds.0)), Seconds(total(|each| each.measured_seconds.0)));
        let figures =
            figures(rest.iter().map(|each| each.launches).sum(), seconds, total(|each| each.percent), measured);
        [&[String::new(), format!("{} other kernels", rest.len())][..], &figures].concat()
    });
    let copy = |each: &CopyTotal| {
        [&[String::new(), copy_name(each)][..], &figures(each.count, each.seconds, each.percent, each.measured_seconds)]
            .concat()
    };
    let rows = (1..).zip(shown).map(kernel).chain(others).chain(estimate.copies.iter().map(copy));
    let headings = [">", "kernel", ">launches", ">time", ">share", ">recorded", "limited by", "priced from"];

    let advised = (1..).zip(shown).filter(|(_, each)| !each.advice.is_empty()).take(ADVISED);
    let advice = advised.map(|(number, each)| ("advice", format!("{number}: {}", each.advice)));
    [headline(estimate), table(&headings, rows), labelled(advice.chain(basis(estimate)))]
}

/// A single kernel more takes no more room than a line for the rest.
pub(super) fn longest_and_rest(ProgramEstimate { kernels, .. }: &ProgramEstimate) -> (&[KernelTotal], &[KernelTotal]) {
    kernels.split_at(if kernels.len() > SHOWN + 1 { SHOWN } else { kernels.len() })
}

/// What the estimate rests on, as labelled sentences.
pub(super) fn basis(estimate: &ProgramEstimate) -> impl Iterator<Item = (&'static str, String)> {
    let from_code = format!("{} of the kernels' measured time", percent(estimate.percent_priced_from_code));
    let scaled = reasons(estimate).into_iter().take(ADVISED).map(|reason| ("scaled", reason));
    let assumed = estimate.assumptions.iter().map(|assumption| ("assumes", assumption.clone()));
    [("from code", from_code)].into_iter().chain(scaled).chain(assumed)
}

pub(super) fn figures(count: u64, seconds: Seconds, share: f64, measured: Seconds) -> [String; 4] {
    [count.to_string(), seconds.to_string(), format!("{share:.1}%"), measured.to_string()]
}

/// Why kernels are scaled from their measurements, with the reason that touches most time first.
fn reasons(estimate: &ProgramEstimate) -> Vec<String> {
    let mut shares: BTreeMap<&str, f64> = BTreeMap::new();
    for (reason, share) in estimate.kernels.iter().filter_map(|each| Some((each.reason.as_deref()?, each.percent))) {
        *shares.entry(reason).or_default() += share;
    }
    let mut shares = Vec::from_iter(shares);
    shares.sort_by(|a, b| b.1.total_cmp(&a.1));
    shares.into_iter().map(|(reason, share)| format!("{share:.1}% of the time: {reason}")).collect()
}

/// Rounded down, so that 100% means all.
fn percent(share: f64) -> String {
    format!("{}%", (share + 1e-9).floor())
}

pub(super) fn limit(kernel: &KernelTotal) -> String {
    kernel.bottleneck.map_or("not known".to_owned(), |resource| resource.to_string())
}

pub(super) fn copy_name(copy: &CopyTotal) -> String {
    format!("{}{}, {}", copy.direction, if copy.is_pageable { " (pageable)" } else { "" }, copy.bytes)
}

/// Without namespaces and parameter lists, which make up most of a name in PyTorch.
pub(super) fn short_name(name: &str) -> String {
    let (mut short, mut depth) = (String::new(), 0);
    for letter in name.replace("unsigned ", "u").replace(['\n', ' '], "").replace("::operator()", "").chars() {
        match letter {
            '(' | '{' => depth += 1,
            ')' | '}' => depth -= 1,
            _ if depth == 0 => short.push(letter),
            _ => {}
        }
    }
    let unqualified = |part: &str| {
        let (path, end) = part.split_at(part.trim_end_matches(['<', '>', ',']).len());
        path.rsplit("::")
            .find(|word| !word.is_empty() && *word != "const")
            .unwrap_or_default()
            .trim_end_matches("const")
            .to_owned()
            + end
    };
    short.split_inclusive(['<', '>', ',']).map(unqualified).collect()
}

fn cut(name: &str) -> String {
    match name.char_indices().nth(LONGEST_NAME) {
        Some(_) => name.chars().take(LONGEST_NAME - 3).chain("...".chars()).collect(),
        None => name.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::{cut, short_name};

    #[test]
    fn a_short_name_keeps_what_tells_kernels_apart() {
        let name = "lib::(anonymous namespace)::each<8, lib::copy(lib::Iterator&)::{lambda()#3}::operator()() const, std::half, unsigned int>";
        assert_eq!(short_name(name), "each<8,copy,half,uint>");
        assert_eq!(cut(&"é".repeat(99)).chars().count(), 64);
    }
}
